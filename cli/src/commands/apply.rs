use std::path::PathBuf;

use anyhow::{Context as _, Result};
use offcut_service::configuration::{self, Applied, Change, ChangeAction, ChangedSetting, Permission};
use offcut_shared::protocol::text::printable;
use offcut_shared::{Code, Error};
use serde_json::Value;

use crate::context::{Context, Exit};
use crate::render::{self, count};
use crate::{arguments, questions};

/// Make every change that a file asks for, or none. It asks if that expires more backups
#[derive(clap::Args)]
#[command(after_help = "Example: offcut apply --file offcut.toml --dry-run")]
pub struct Args {
    /// The file, in TOML, or - for standard input. What it leaves out stays
    #[arg(long, short)]
    file: PathBuf,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(Args { file: path, dry_run, yes }: Args, context: &Context) -> Result<Exit> {
    let refused = || format!("{} is refused, and nothing was changed", path.display());
    let file = configuration::read(arguments::input(&path)?).with_context(refused)?;
    let operations = context.client().await?;
    let apply = async |permission| render::spinning("Checking", operations.apply(&file, permission)).await;
    let permission =
        if dry_run { Permission::DryRun } else { Permission::ToExpire(if yes { u64::MAX } else { 0 }) };
    let outcome = match apply(permission).await {
        Err(Error { code: Code::ExpiresMore, .. }) => {
            let shown = apply(Permission::DryRun).await.with_context(refused)?;
            context.tell(&describe(&shown));
            context.confirm("Go ahead?")?;
            let now = apply(Permission::DryRun).await.with_context(refused)?;
            questions::require_unchanged("what the file would do", &shown.changes, &now.changes)?;
            apply(Permission::ToExpire(shown.newly_expired)).await
        }
        outcome => outcome,
    };
    // With no answer from a server, nobody knows whether the changes were made.
    let applied = match outcome {
        Err(
            error @ Error {
                code: Code::ServerUnavailable | Code::TimedOut | Code::CatalogUnavailable, ..
            },
        ) => return Err(error.into()),
        outcome => outcome.with_context(refused)?,
    };
    context.show(&applied, || {
        describe(&applied) + if dry_run { "\nThis was a dry run, and nothing was changed." } else { "" }
    })
}

fn describe(applied: &Applied) -> String {
    let warnings = render::notes("Warning", &applied.warnings, applied.warnings.len());
    if applied.changes.is_empty() {
        return format!("No changes: the catalog already agrees with the file.{warnings}");
    }
    let expiry = match applied.newly_expired {
        0 => "No more backups expire.".into(),
        more => format!("This expires {} that would stay. The next run deletes them.", count(more, "backup")),
    };
    format!(
        "{}\n{} {}. {expiry}{warnings}",
        String::from_iter(applied.changes.iter().map(lines)),
        if applied.dry_run { "It would make" } else { "Made" },
        count(applied.changes.len(), "change"),
    )
}

fn lines(Change { kind, name, action, settings, newly_expired }: &Change) -> String {
    let expiry = if *newly_expired > 0 {
        format!(", which expires {}", count(*newly_expired, "backup"))
    } else {
        String::new()
    };
    let value = |value: &Value| if value.is_null() { "(none)".into() } else { value.to_string() };
    let line = |ChangedSetting { key, before, after }: &ChangedSetting| {
        let before = if *action == ChangeAction::Create { String::new() } else { value(before) + " -> " };
        format!("  {}\n", printable(&format!("{key}: {before}{}", value(after))))
    };
    format!(
        "{action} {kind} {}{expiry}\n{}",
        render::word(name),
        String::from_iter(settings.iter().map(line))
    )
}
