use std::collections::BTreeSet;

use anyhow::Result;
use offcut_rules::policy::{OnExpiry, Policy};
use offcut_rules::span::Span;
use offcut_service::report::{Comparison, Forecast};
use offcut_shared::records::policies::NamedPolicy;

use crate::arguments::{ListLimit, Rules};
use crate::context::{Context, Exit};
use crate::render::{self, count, dollars, number, size};

/// Policies: which of a site's backups stay
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut policy set weekly --keep-daily 7 --keep-weekly 8")]
pub enum Command {
    /// Create a policy, or replace all its rules. It asks if that expires more backups
    #[command(
        after_help = "Example: offcut policy set basic --keep-within 14d --keep-monthly 6 --pick first"
    )]
    Set {
        name: String,
        #[command(flatten)]
        rules: RulesAndMoves,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Show what an environment would keep and cost over a year if all its sites had other rules. It changes nothing
    #[command(
        after_help = "Example: offcut policy compare prod --keep-within 14d --keep-monthly 12 --cold-after 14d"
    )]
    Compare {
        env: String,
        /// Compare with this policy, in place of rules
        #[arg(long, value_name = "NAME", conflicts_with_all = ["Rules", "Moves"])]
        policy: Option<String>,
        #[command(flatten)]
        rules: RulesAndMoves,
    },
    /// List policies
    #[command(after_help = "Example: offcut policy list")]
    List(ListLimit),
    /// Show a policy's rules
    #[command(after_help = "Example: offcut policy show express")]
    Show { name: String },
    /// Remove a policy that no site uses
    #[command(after_help = "Example: offcut policy remove basic")]
    Remove { name: String },
}

#[derive(clap::Args)]
pub struct RulesAndMoves {
    #[command(flatten)]
    rules: Rules,
    #[command(flatten)]
    moves: Moves,
}

#[derive(clap::Args)]
struct Moves {
    /// Move a kept backup of this age to the cool class, if it will stay long enough to gain
    #[arg(long, value_name = "SPAN")]
    cool_after: Option<Span>,
    /// Likewise to the cold class
    #[arg(long, value_name = "SPAN")]
    cold_after: Option<Span>,
    /// Likewise to the archive class. On S3 and Azure, reading from there takes hours
    #[arg(long, value_name = "SPAN")]
    archive_after: Option<Span>,
    /// With `archive`, what no rule keeps is archived and stays recorded [default: delete]
    #[arg(long, value_name = "delete|archive")]
    on_expiry: Option<OnExpiry>,
}

impl RulesAndMoves {
    fn policy(self) -> Result<Policy> {
        let Moves { cool_after, cold_after, archive_after, on_expiry } = self.moves;
        Ok(Policy {
            cool_after,
            cold_after,
            archive_after,
            on_expiry: on_expiry.unwrap_or_default(),
            ..self.rules.policy()?
        })
    }
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    let row = |policy: NamedPolicy| [policy.name, policy.rules.to_string()];
    let policy = match command {
        Command::Set { name, rules, yes } => {
            let rules = rules.policy()?;
            context
                .confirming(yes, async |yes| operations.set_policy(&name, rules.clone(), yes).await)
                .await?
        }
        Command::Compare { env, policy, rules } => {
            let rules = match policy {
                Some(name) => operations.policy(&name).await?.rules,
                None => rules.policy()?,
            };
            let comparison =
                render::spinning("Simulating", operations.compare_policy(&env, rules.clone())).await?;
            return context.show(&comparison, || describe(&comparison, &rules));
        }
        Command::Show { name } => operations.policy(&name).await?,
        Command::Remove { name } => {
            let removed = operations.remove_policy(&name).await?;
            return context.show(&removed, || format!("Removed the policy {}.", render::word(&removed.name)));
        }
        Command::List(limit) => {
            let fetch = async |cursor: &_| operations.policies(cursor).await;
            return limit.print(context, ("policy", ["NAME", "RULES"]), fetch, row).await;
        }
    };
    context.show(&policy, || render::table(&["NAME", "RULES"], [row(policy.clone())]))
}

fn describe(comparison: &Comparison, rules: &Policy) -> String {
    let Comparison { environment, present, proposed, newly_expired, assumptions, .. } = comparison;
    let row = |label: &str, figure: &dyn Fn(&Forecast) -> String| {
        vec![label.into(), figure(present), figure(proposed)]
    };
    let mut rows = vec![
        row("Backups kept today", &|own| number(own.backups_kept)),
        row("Stored today", &|own| size(own.bytes_kept)),
        row("Backups in a year", &|own| number(own.backups_in_a_year)),
        row("Stored in a year", &|own| size(own.bytes_in_a_year)),
    ];
    let classes = BTreeSet::from_iter(present.bytes_by_class.keys().chain(proposed.bytes_by_class.keys()));
    rows.extend(classes.iter().filter(|_| classes.len() > 1).map(|class| {
        row(&format!("  in {class}"), &|own| {
            size(own.bytes_by_class.get(*class).copied().unwrap_or_default())
        })
    }));
    rows.extend([
        row("The year's bill", &|own| dollars(own.year_usd)),
        row("  storage", &|own| dollars(own.storage_usd)),
        row("  moves", &|own| dollars(own.move_cost_usd)),
        row("  early deletion", &|own| dollars(own.early_deletion_usd)),
    ]);
    let left_out = match comparison.sites_left_out {
        0 => String::new(),
        sites => format!(
            "\nWarning: the table leaves out {} of unknown size. A run measures them.",
            count(sites, "site")
        ),
    };
    format!(
        "If every site of {environment} had {rules}{left_out}\n\n{}\n\nThese rules would expire {} that the present ones keep. \
         Nothing was changed.\nThe rest are estimates. {}",
        render::aligned(&["", "PRESENT", "PROPOSED"], rows.into_iter(), |at| at > 0),
        count(*newly_expired, "backup"),
        assumptions.join(" ")
    )
}
