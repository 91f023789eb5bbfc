use anyhow::Result;
use offcut_api::client::Client;
use offcut_service::plans::Totals;
use offcut_shared::monitoring::scans::Scan;
use offcut_shared::queue::runs::{Run, RunState};
use serde_json::json;
use uuid::Uuid;

use super::trash;
use crate::arguments::ListLimit;
use crate::context::{Context, Exit};
use crate::render::{self, count, run_state, size};

/// Past and present runs
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut runs list prod")]
pub enum Command {
    /// List runs, newest first
    #[command(after_help = "Example: offcut runs list prod --limit 7")]
    List {
        env: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show what a run did, with its warnings and its scan
    #[command(after_help = "Example: offcut runs show ID")]
    Show { id: Uuid },
    /// Lift the brake of a held run, which then plans again
    #[command(after_help = "Example: offcut runs approve ID --wait")]
    Approve(Again),
    /// Stop a run. Deletions under way stop at their next batch
    #[command(after_help = "Example: offcut runs cancel ID")]
    Cancel { id: Uuid },
    /// Have a failed, partial or cancelled run plan again
    #[command(after_help = "Example: offcut runs retry ID --inline")]
    Retry(Again),
    /// Bring back all that a run put in the trash, with its records and source rows, and hold it
    #[command(after_help = "Example: offcut runs undo ID")]
    Undo {
        id: Uuid,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Lift the holds that undoing a run made
    #[command(after_help = "Example: offcut runs release ID")]
    Release { id: Uuid },
}

#[derive(clap::Args)]
pub struct Again {
    id: Uuid,
    /// Follow the run to its end
    #[arg(long)]
    wait: bool,
    /// Do its jobs in this process, with no Redis or worker
    #[arg(long)]
    inline: bool,
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = &context.client().await?;
    let (run, again) = match command {
        Command::Show { id } => return show(context, operations, &operations.run(id).await?).await,
        Command::Cancel { id } => {
            return show(context, operations, &operations.cancel_run(id).await?).await;
        }
        Command::Undo { id, yes } => {
            if !yes {
                context
                    .confirm(&format!("Bring back {}?", trash::amount(operations.trash_of_run(id).await?)))?;
            }
            let restored = operations.undo_run(id, &context.stop()?, render::progress()).await?;
            return trash::show_restoration(
                context,
                &restored,
                &format!("Once the cause is mended: offcut runs release {id}"),
            );
        }
        Command::Release { id } => {
            let release = operations.release_run(id).await?;
            let holds = count(release.released, "hold");
            return context
                .show(&release, || format!("Lifted {holds}. The next run judges what they kept afresh."));
        }
        Command::Approve(again) => (operations.approve_run(again.id).await?, again),
        Command::Retry(again) => (operations.retry_run(again.id).await?, again),
        Command::List { env, limit } => {
            let headings = ["ID", "ENVIRONMENT", "TRIGGER", "AS OF", "STATE", "RECORDS", "FILES", "SIZE"];
            let fetch = async |cursor: &_| operations.runs(env.as_deref(), cursor).await;
            return limit.print(context, ("run", headings), fetch, row).await;
        }
    };
    let run = if again.wait || again.inline {
        super::run::follow(context, operations, run, again.inline).await?
    } else {
        run
    };
    show(context, operations, &run).await?;
    Ok(super::run::exit(&run))
}

fn row(run: Run) -> [String; 8] {
    let (records, files) = (render::number(run.records_deleted), render::number(run.files_deleted));
    let (id, trigger, as_of) = (run.id.to_string(), run.trigger.to_string(), render::time(run.as_of));
    [id, run.environment.clone(), trigger, as_of, run_state(&run), records, files, size(run.bytes_deleted)]
}

pub async fn show(context: &Context, operations: impl Into<Client>, run: &Run) -> Result<Exit> {
    let scan = operations.into().scan_of_run(run.id).await?;
    let mut value = json!(run);
    value["scan"] = json!(scan);
    context.show(&value, || describe(run, scan.as_ref()))
}

fn describe(run: &Run, scan: Option<&Scan>) -> String {
    let (id, name) = (run.id, &run.environment);
    let planned = run.plan.clone().and_then(|totals| serde_json::from_value::<Totals>(totals).ok());
    let deleted = format!(
        "{} and {} ({})",
        count(run.records_deleted, "record"),
        count(run.files_deleted, "file"),
        size(run.bytes_deleted)
    );
    let found = |number: fn(&Scan) -> i64| scan.filter(|scan| number(scan) > 0);
    let fields = render::fields([
        ("Run", Some(format!("{id} of {name}, as of {}", render::time(run.as_of)))),
        ("State", Some(run_state(run))),
        ("Key", run.key.clone()),
        ("Sites", (!run.sites.is_empty()).then(|| run.sites.join(", "))),
        ("Held because", run.held_because.clone().filter(|_| run.state == RunState::Held)),
        ("Retrying because", run.retrying_because.clone()),
        (
            "Planned",
            planned.map(|totals| {
                format!("keep {}, delete {}", render::number(totals.keep), render::number(totals.delete))
            }),
        ),
        ("Deleted", Some(deleted)),
        (
            "Trashed",
            run.trashed_until
                .map(|_| format!("{} ({})", count(run.files_trashed, "file"), size(run.bytes_trashed))),
        ),
        (
            "Moved",
            (run.files_moved > 0)
                .then(|| format!("{} ({})", count(run.files_moved, "file"), size(run.bytes_moved))),
        ),
        (
            "Old versions",
            (run.versions_deleted > 0).then(|| format!("{} deleted", render::number(run.versions_deleted))),
        ),
        (
            "Stale uploads",
            (run.uploads_aborted > 0).then(|| format!("{} aborted", render::number(run.uploads_aborted))),
        ),
        ("Missing", (run.missing > 0).then(|| count(run.missing, "kept backup"))),
        ("Suspect", (run.suspect > 0).then(|| count(run.suspect, "kept backup"))),
        ("Not yet freed", run.not_freed_because.clone().filter(|_| run.files_deleted > 0)),
        ("Stored", scan.map(|scan| format!("{} ({})", count(scan.files, "file"), size(scan.bytes)))),
        (
            "Unrecorded",
            found(|scan| scan.unrecorded_files).map(|scan| {
                let (files, bytes) = (count(scan.unrecorded_files, "file"), size(scan.unrecorded_bytes));
                format!("{files} ({bytes}): see offcut backup unrecorded {name} --prefix .")
            }),
        ),
        (
            "Orphaned",
            found(|scan| scan.orphaned_directories).map(|scan| {
                let (directories, bytes) =
                    (count(scan.orphaned_directories, "table directory"), size(scan.orphaned_bytes));
                format!("{directories} ({bytes}): see offcut env orphaned-locations {name}")
            }),
        ),
    ]);
    let next = match run.state {
        RunState::Held => {
            format!("\nSee the plan with `offcut plan {name}`. To go on: offcut runs approve {id}")
        }
        RunState::Failed | RunState::Partial => {
            format!("\nThe next run tries again, or: offcut runs retry {id}")
        }
        RunState::Queued | RunState::Running => format!("\nTo see how far it is: offcut runs show {id}"),
        RunState::Succeeded | RunState::Cancelled => String::new(),
    };
    let warnings = render::notes("Warning", &run.warnings, run.warning_count as usize);
    let failures = render::notes("Failed", &run.failures, run.failure_count as usize);
    format!("{fields}{warnings}{failures}{next}{}", way_back(run))
}

fn way_back(run: &Run) -> String {
    match (run.trashed_until.map(render::time), run.files_deleted) {
        (Some(until), 0) => format!("\nTo undo it, until {until}: offcut runs undo {}", run.id),
        (Some(until), _) => {
            format!(
                "\nThe deleted files cannot be brought back. To undo the rest, until {until}: offcut runs undo {}",
                run.id
            )
        }
        (None, files) if files + run.records_deleted + run.versions_deleted + run.uploads_aborted > 0 => {
            "\nThis cannot be undone.".into()
        }
        (None, _) => String::new(),
    }
}
