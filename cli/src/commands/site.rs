use anyhow::Result;
use offcut_rules::span::Span;
use offcut_service::sites::{Extent, Receipt};
use offcut_shared::records::sites::Site;

use super::trash;
use crate::arguments::ListLimit;
use crate::context::{Context, Exit};
use crate::questions;
use crate::render::{self, count};

const HEADINGS: [&str; 5] = ["SITE", "POLICY", "BACKUPS", "SIZE", "NEWEST BACKUP"];

/// Sites: series of backups, each under one policy
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut site set prod shop --policy pro")]
pub enum Command {
    /// Give a site its policy, and create it if it is new. It asks if that expires more backups
    #[command(after_help = "Example: offcut site set prod shop --policy pro")]
    Set {
        env: String,
        site: String,
        /// express, pro, or one from `offcut policy list`
        #[arg(long, value_name = "NAME")]
        policy: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// List an environment's sites
    #[command(after_help = "Example: offcut site list prod")]
    List {
        env: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a site
    #[command(after_help = "Example: offcut site show prod shop")]
    Show { env: String, site: String },
    /// Take a site's backups so far as sound, although they are far smaller than its earlier ones
    #[command(after_help = "Example: offcut site accept-size prod shop")]
    AcceptSize { env: String, site: String },
    /// Have a site lose all its backups after a time. Until then its policy keeps them
    #[command(after_help = "Example: offcut site retire prod shop --after 30d")]
    Retire {
        env: String,
        site: String,
        /// How long from now its backups stay
        #[arg(long, value_name = "SPAN")]
        after: Span,
    },
    /// Put a retired site back in service
    #[command(after_help = "Example: offcut site unretire prod shop")]
    Unretire { env: String, site: String },
    /// Delete a site's backups now and for good, with their trash and old versions, and give a receipt
    #[command(after_help = "Example: offcut site erase prod shop --prefix sites/shop/")]
    Erase {
        env: String,
        site: String,
        /// Also delete every file in this folder that has no record
        #[arg(long)]
        prefix: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Forget a site that has no backups
    #[command(after_help = "Example: offcut site remove prod shop")]
    Remove { env: String, site: String },
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    let site = match command {
        Command::Set { env, site, policy, yes } => {
            context.confirming(yes, async |yes| operations.set_site(&env, &site, &policy, yes).await).await?
        }
        Command::Show { env, site } => operations.site(&env, &site).await?,
        Command::AcceptSize { env, site } => {
            let accepted = operations.accept_site_size(&env, &site).await?;
            let (site, until) =
                (render::word(&site), render::optional(accepted.size_accepted_until.map(render::time)));
            return context.show(&accepted, || {
                format!("The backups of {site} up to {until} count as sound, so larger ones before them may now expire.")
            });
        }
        Command::Retire { env, site, after } => operations.retire_site(&env, &site, after).await?,
        Command::Unretire { env, site } => operations.unretire_site(&env, &site).await?,
        Command::Erase { env, site, prefix, yes } => {
            let prefix = prefix.as_deref();
            if !yes {
                let look = || render::spinning("Looking", operations.extent_of_site(&env, &site, prefix));
                let extent = look().await?;
                context.tell(&warn_of(&site, prefix, &extent));
                context.confirm("Erase it for good?")?;
                questions::require_unchanged("what the site has", extent, look().await?)?;
            }
            let receipt =
                render::spinning("Erasing", operations.erase_site(&env, &site, prefix, &context.stop()?))
                    .await?;
            context.show(&receipt, || describe(&receipt))?;
            return trash::exit(receipt.complete, receipt.remaining_count > 0);
        }
        Command::Remove { env, site } => {
            let removed = operations.remove_site(&env, &site).await?;
            return context.show(&removed, || format!("Forgot the site {}.", render::word(&site)));
        }
        Command::List { env, limit } => {
            let fetch = async |cursor: &_| operations.sites(&env, cursor).await;
            return limit.print(context, ("site", HEADINGS), fetch, |site| row(&site)).await;
        }
    };
    let retired = |at| {
        format!("\nIt is retired, and loses all its backups at the first run after {}.", render::time(at))
    };
    context.show(&site, || {
        render::table(&HEADINGS, [row(&site)]) + &site.ends_at.map(retired).unwrap_or_default()
    })
}

fn warn_of(site: &str, prefix: Option<&str>, extent: &Extent) -> String {
    let (backups, in_trash) = (count(extent.backups, "backup"), count(extent.in_trash, "item"));
    let under = prefix.map(|prefix| {
        format!(" There are {} under {}.", count(extent.files_under_prefix, "file"), render::word(prefix))
    });
    format!(
        "The site {} has {backups}, and {in_trash} in the trash.{}",
        render::word(site),
        under.unwrap_or_default()
    )
}

fn describe(receipt: &Receipt) -> String {
    let fields = render::fields([
        ("Erased", Some(receipt.site.clone())),
        (
            "Prefix",
            receipt
                .prefix
                .as_ref()
                .map(|prefix| format!("{prefix}, which held {}", count(receipt.files_under_prefix, "file"))),
        ),
        ("At", Some(render::time(receipt.at))),
        ("By", Some(receipt.principal.clone())),
        (
            "Deleted",
            Some(format!(
                "{} ({})",
                count(receipt.files_deleted, "file"),
                render::size(receipt.bytes_deleted)
            )),
        ),
        ("Old versions", (receipt.versions_deleted > 0).then(|| render::number(receipt.versions_deleted))),
        (
            "Remaining",
            Some(if receipt.remaining.is_empty() {
                "nothing".into()
            } else {
                count(receipt.remaining_count, "item")
            }),
        ),
    ]);
    let remaining = trash::remaining("Remains", &receipt.remaining, receipt.remaining_count);
    format!("{fields}{remaining}\nThe audit log keeps this receipt. An erasure cannot be undone.")
}

fn row(site: &Site) -> [String; 5] {
    let newest = render::optional(site.newest_backup_at.map(render::time));
    let (backups, size) = (render::number(site.backups), render::size(site.bytes));
    let policy =
        render::optional(site.policy.as_ref()) + if site.retired_at.is_some() { " (retired)" } else { "" };
    [site.name.clone(), policy, backups, size, newest]
}
