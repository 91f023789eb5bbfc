use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use chrono::{DateTime, Utc};
use offcut_api::client::Client;
use offcut_service::audit;
use offcut_shared::audit::{AuditEntry, Filter};
use offcut_shared::folding::needs::Need;
use offcut_shared::folding::{Folding, exports};
use offcut_shared::protocol::paging::Cursor;
use serde_json::json;
use uuid::Uuid;

use crate::arguments::{self, ListLimit};
use crate::context::{Context, Exit};
use crate::render::{self, count};

/// An export holds only this many entries in memory.
const ENTRIES_AT_ONCE: u32 = 1000;

/// The audit log: every change, and every deletion with its cause
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut audit list --env prod")]
pub enum Command {
    /// List entries, newest first
    #[command(after_help = "Example: offcut audit list --env prod --event LOCATION_DELETED")]
    List {
        #[command(flatten)]
        selection: Selection,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Write entries as JSON Lines, newest first
    #[command(after_help = "Example: offcut audit export --env prod --checkpoint --file audit.jsonl")]
    Export {
        #[command(flatten)]
        selection: Selection,
        /// Write to this new file, and not to standard output
        #[arg(long, value_name = "FILE")]
        file: Option<PathBuf>,
        /// Write all from the environment's last checkpoint until an hour ago, and then move the checkpoint there
        #[arg(long, requires_all = ["env", "file"], conflicts_with_all = ["event", "run", "since", "until"])]
        checkpoint: bool,
    },
    /// Fold what is older than an environment's --history into daily totals now. Schedulers do so daily
    #[command(after_help = "Example: offcut audit fold prod")]
    Fold { env: String },
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only this environment's, even if it has been forgotten
    #[arg(long)]
    env: Option<String>,
    /// Only events of this name
    #[arg(long, value_name = "NAME")]
    event: Option<String>,
    /// Only the entries about this run
    #[arg(long, value_name = "ID")]
    run: Option<Uuid>,
    /// Only from this time on
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    since: Option<DateTime<Utc>>,
    /// Only before this time
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    until: Option<DateTime<Utc>>,
}

impl Selection {
    fn filter(self) -> Result<Filter> {
        let Self { env, event, run, since, until } = self;
        let event = event.as_deref().map(audit::event).transpose()?;
        Ok(Filter { environment: env, environment_id: None, event, run, since, until })
    }
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    match command {
        Command::List { selection, limit } => list(context, selection.filter()?, limit).await,
        Command::Export { selection, file, checkpoint } => {
            export(context, selection.filter()?, file.as_deref(), checkpoint).await
        }
        Command::Fold { env } => {
            let operations = context.client().await?;
            let mut folding = operations.fold_history(&env, None).await?;
            while let Some(after) = folding.next.take() {
                folding.add(operations.fold_history(&env, Some(after)).await?);
            }
            context.show(&folding, || describe(&env, &folding))
        }
    }
}

async fn list(context: &Context, filter: Filter, limit: ListLimit) -> Result<Exit> {
    let operations = context.client().await?;
    let row = |AuditEntry { at, event, environment, principal, detail, .. }| {
        [render::time(at), event, render::optional(environment), principal, detail.to_string()]
    };
    let columns = ("entry", ["AT", "EVENT", "ENVIRONMENT", "BY", "DETAIL"]);
    limit
        .print(context, columns, async |cursor| operations.audit_log(filter.clone(), cursor).await, row)
        .await
}

async fn export(
    context: &Context,
    mut filter: Filter,
    path: Option<&Path>,
    checkpoint: bool,
) -> Result<Exit> {
    let operations = context.client().await?;
    let checkpointed = filter.environment.clone().filter(|_| checkpoint);
    if let Some(env) = &checkpointed {
        filter.since = operations.environment(env).await?.history_exported_until;
        filter.until = Some(exports::settled_by(operations.now().await?));
    }
    let Some(path) = path else {
        let print = |line: &str| {
            render::print(line);
            Ok(())
        };
        return read_lines(&operations, &filter, print).await.map(|_| Exit::Done);
    };
    let entries = write_file(&operations, &filter, path).await?;
    let Filter { since, until, .. } = filter;
    let mut text = format!("Wrote {} to {}.", count(entries, "entry"), path.display());
    if let Some((env, until)) = checkpointed.zip(until) {
        operations.note_export(&env, since, until).await?;
        text += &format!(" The checkpoint of {env} is now {}.", render::time(until));
    }
    context.show(&json!({ "entries": entries, "since": since, "until": until }), || text)
}

/// The file is on the disk when this returns. An earlier export may be the only copy of its entries, so no file is
/// ever replaced.
async fn write_file(operations: &Client, filter: &Filter, path: &Path) -> Result<u64> {
    // A refusal must leave no file.
    operations.audit_log(filter.clone(), &Cursor::first(1)).await?;
    let unwritable = || format!("cannot write the new file {}", path.display());
    let mut file = std::io::BufWriter::new(File::create_new(path).with_context(unwritable)?);
    let entries =
        read_lines(operations, filter, |line| writeln!(file, "{line}").with_context(unwritable)).await?;
    file.flush().and_then(|()| file.get_ref().sync_all()).with_context(unwritable)?;
    let directory = std::path::absolute(path)?.with_file_name(".");
    File::open(directory).and_then(|directory| directory.sync_all()).with_context(unwritable)?;
    Ok(entries)
}

/// Hands over each entry as one line of JSON, and counts them.
async fn read_lines(
    operations: &Client,
    filter: &Filter,
    mut take: impl FnMut(&str) -> Result<()>,
) -> Result<u64> {
    let (mut entries, mut after) = (0, None);
    loop {
        let page = operations.audit_log(filter.clone(), &Cursor { after, limit: ENTRIES_AT_ONCE }).await?;
        for entry in &page.items {
            take(&serde_json::to_string(entry)?)?;
            entries += 1;
        }
        after = page.next;
        if after.is_none() {
            return Ok(entries);
        }
    }
}

fn describe(env: &str, Folding { before, deletions, entries, kept, .. }: &Folding) -> String {
    let Some(before) = before else {
        return format!(
            "Nothing was folded: {env} requires an export first.\nNext: offcut audit export --env {env} --checkpoint --file FILE"
        );
    };
    let (deletions, entries) = (count(*deletions, "deletion"), count(*entries, "audit entry"));
    let mut lines = vec![format!("Folded {deletions} and {entries} from before {}.", render::time(*before))];
    lines.extend(kept.iter().map(|(need, number)| {
        let reason = match need {
            Need::Trash => "still in the trash",
            Need::Run => "of a run that is not over, or of the usual nights with which plans are compared",
            Need::Hold => "under a hold",
            Need::FilesLeft => "that left files, which an erasure would look for",
            Need::OldVersions => "whose old versions may still be in the store: see --old-versions",
            Need::SharedLocation => "at a location that has also been another site's",
        };
        format!("Kept {} {reason}.", count(*number, "deletion"))
    }));
    lines.join("\n")
}
