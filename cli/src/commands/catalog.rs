use anyhow::Result;
use chrono::{DateTime, Utc};
use offcut_service::ownership::Adoption;

use crate::context::{Context, Exit};
use crate::render::{self, count};

/// The catalog itself: whether it is a copy, and adopting one
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut catalog adopt")]
pub enum Command {
    /// Say whether the catalog is a copy, and how old its last entry is
    #[command(after_help = "Example: offcut catalog show")]
    Show,
    /// Let a restored, moved or upgraded catalog delete again. Never adopt a copy whose original still runs
    #[command(after_help = "Example: offcut catalog adopt --keep-modes")]
    Adopt {
        /// Pause no environment, as after an upgrade that lost nothing
        #[arg(long)]
        keep_modes: bool,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    let Command::Adopt { keep_modes, yes } = command else {
        let status = operations.catalog_status().await?;
        return context.show(&status, || {
            let verdict =
                status.copied_because.as_deref().map_or("The catalog is the original.".into(), copied);
            format!("{verdict} {}", last_entry(status.last_entry_at, status.last_entry_age_seconds))
        });
    };
    if !yes {
        let status = operations.preview_adoption().await?;
        context.tell(&format!(
            "{} {}\nAdopting lets it delete again{}, and gives every claim and dropped table its full time. If the \
             original still runs, both will delete.",
            copied(status.copied_because.as_deref().unwrap_or_default()),
            last_entry(status.last_entry_at, status.last_entry_age_seconds),
            if keep_modes { " at once" } else { ", pauses every environment" },
        ));
        context.confirm("Adopt this catalog?")?;
    }
    let adoption = operations.adopt_catalog(keep_modes).await?;
    context.show(&adoption, || describe(&adoption))
}

fn copied(cause: &str) -> String {
    format!("The catalog is a copy: {cause}.")
}

fn last_entry(at: Option<DateTime<Utc>>, age_seconds: Option<i64>) -> String {
    let Some((at, seconds)) = at.zip(age_seconds) else { return "It has no entry.".into() };
    let units = [(86_400, "days"), (3600, "hours"), (60, "minutes")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, "s"));
    format!("Its last entry is {} {unit} old, from {}.", seconds.max(0) / length, render::time(at))
}

fn describe(adoption: &Adoption) -> String {
    let mut text = format!(
        "Adopted the catalog. {}\nGave {} and {} their full time again.",
        last_entry(adoption.last_entry_at, adoption.last_entry_age_seconds),
        count(adoption.claims_renewed, "claim"),
        count(adoption.dropped_tables_renewed, "dropped table"),
    );
    if !adoption.paused.is_empty() {
        text += "\nRecord again the backups, holds, tables, policies and sites' policies that have changed since. Read \
                 each plan, and then resume:";
    }
    for paused in &adoption.paused {
        text += &format!("\n  offcut env update {} --mode {}", paused.name, paused.previous_mode);
    }
    text
}
