use anyhow::Result;
use offcut_shared::records::holds::{Hold, HoldTarget};

use crate::arguments::ListLimit;
use crate::context::{Context, Exit};
use crate::render;

/// Holds: nothing that overlaps a held location is deleted
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut hold add prod shop/ --reason 'legal hold'")]
pub enum Command {
    /// Hold a file, a directory or a site. It stops a deletion that has started there at its next batch
    #[command(after_help = "Example: offcut hold add prod shop/ --reason 'legal hold'")]
    Add {
        env: String,
        #[command(flatten)]
        target: Target,
        /// Why, for whoever finds the hold later
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Remove a hold. The next run deletes whatever is due there
    #[command(after_help = "Example: offcut hold remove prod shop/")]
    Remove {
        env: String,
        #[command(flatten)]
        target: Target,
    },
    /// List an environment's holds
    #[command(after_help = "Example: offcut hold list prod")]
    List {
        env: String,
        #[command(flatten)]
        limit: ListLimit,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    location: Option<String>,
    /// All the backups of this site, present and future
    #[arg(long)]
    site: Option<String>,
}

impl From<Target> for HoldTarget {
    fn from(Target { location, site }: Target) -> Self {
        site.map_or_else(|| Self::Location(location.unwrap_or_default()), Self::Site)
    }
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    match command {
        Command::Add { env, target, reason } => {
            let hold = operations.add_hold(&env, &target.into(), &reason).await?;
            context.show(&hold, || added(&env, &hold))
        }
        Command::Remove { env, target } => {
            let hold = operations.remove_hold(&env, &target.into()).await?;
            context.show(&hold, || format!("Removed the hold on {}.", held(&hold)))
        }
        Command::List { env, limit } => {
            let fetch = async |cursor: &_| operations.holds(&env, cursor).await;
            let row = |hold: Hold| {
                [
                    hold.location.clone().unwrap_or_else(|| held(&hold)),
                    render::time(hold.created_at),
                    hold.principal,
                    hold.reason,
                ]
            };
            limit.print(context, ("hold", ["LOCATION", "SINCE", "BY", "REASON"]), fetch, row).await
        }
    }
}

fn held(hold: &Hold) -> String {
    match &hold.site {
        Some(site) => format!("the site {}", render::word(site)),
        None => render::word(hold.location.as_deref().unwrap_or_default()),
    }
}

fn added(env: &str, hold: &Hold) -> String {
    let mut text = format!("Holding {}.", held(hold));
    if let Some(covers) = hold.covers.filter(|covers| covers.records > 0 || covers.files == Some(true)) {
        let files = match covers.files {
            Some(true) => ", and files in storage",
            Some(false) => ", but no file in storage",
            None => "",
        };
        text += &format!(" It covers {}{files}.", render::count(covers.records, "record"));
    }
    text += &render::notes("Warning", hold.warning.as_slice(), 1);
    if let Some(meant) = &hold.suggestion {
        let meant = match meant {
            HoldTarget::Location(location) => render::word(location),
            HoldTarget::Site(site) => format!("--site {}", render::word(site)),
        };
        text +=
            &format!("\nDid you mean: offcut hold add {env} {meant} --reason {}", render::word(&hold.reason));
    }
    text
}
