use anyhow::Result;
use offcut_service::trash::{Contents, Emptied, Entry, Remaining, Restoration};
use offcut_shared::{Code, Error};

use crate::arguments::ListLimit;
use crate::context::{Context, Exit};
use crate::render::{self, count, size};

/// What was deleted and can still be brought back
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut trash list prod")]
pub enum Command {
    /// List what is in the trash, and until when
    #[command(after_help = "Example: offcut trash list prod")]
    List {
        env: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Bring back what was at a location or inside it, with the backups that it builds on, and hold it
    #[command(after_help = "Example: offcut trash restore prod shop/2026-03-04.tar")]
    Restore {
        env: String,
        /// `.` is the whole root
        location: String,
    },
    /// Delete for good all that is in the trash and not held, without waiting for its time
    #[command(after_help = "Example: offcut trash empty prod")]
    Empty {
        env: String,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    match command {
        Command::List { env, limit } => {
            let headings = ["LOCATION", "SITE OR TABLE", "FILES", "SIZE", "UNTIL", "RUN"];
            let fetch = async |cursor: &_| operations.trash(&env, cursor).await;
            limit.print(context, ("item", headings), fetch, row).await
        }
        Command::Restore { env, location } => {
            let restored =
                operations.restore_from_trash(&env, &location, &context.stop()?, render::progress()).await?;
            show_restoration(context, &restored, &format!("To see those holds: offcut hold list {env}"))
        }
        Command::Empty { env, yes } => {
            let mut shown_at = None;
            if !yes {
                shown_at = Some(operations.now().await?);
                let contents = operations.trash_contents(&env).await?;
                context.tell(&format!("The trash of {env} holds {}.", amount(contents)));
                context.confirm("Delete all of it for good?")?;
            }
            let emptied =
                operations.empty_trash(&env, shown_at, &context.stop()?, render::progress()).await?;
            context.show(&emptied, || describe(&emptied))?;
            exit(emptied.complete, emptied.failure_count > 0)
        }
    }
}

fn row(entry: Entry) -> [String; 6] {
    let Entry { location, name, files, bytes, until, run, .. } = entry;
    [
        location,
        render::optional(name),
        render::number(files),
        size(bytes),
        render::time(until),
        render::optional(run),
    ]
}

pub fn amount(contents: Contents) -> String {
    format!(
        "{} ({}, {})",
        count(contents.entries, "item"),
        count(contents.files, "file"),
        size(contents.bytes)
    )
}

/// One line for each of the first things that stay.
pub fn remaining(label: &str, all: &[Remaining], total: usize) -> String {
    render::notes(
        label,
        &Vec::from_iter(all.iter().map(|one| format!("{}: {}", one.location, one.reason))),
        total,
    )
}

fn describe(emptied: &Emptied) -> String {
    let (items, files) = (count(emptied.emptied, "item"), count(emptied.files_deleted, "file"));
    format!("Emptied {items} ({files}, {}).", size(emptied.bytes_deleted))
        + &render::notes("Not freed yet", emptied.not_freed_because.as_slice(), 1)
        + &remaining("Kept", &emptied.kept, emptied.kept_count)
        + if emptied.emptied > 0 { "\nThis cannot be undone." } else { "" }
}

/// `next` says how the holds are lifted.
pub fn show_restoration(context: &Context, restoration: &Restoration, next: &str) -> Result<Exit> {
    let Restoration { restored, files_restored, bytes_restored, failures, failure_count, complete, .. } =
        restoration;
    context.show(restoration, || {
        let (items, files) = (count(*restored, "item"), count(*files_restored, "file"));
        format!("Restored {items} ({files}, {}).", size(*bytes_restored))
            + &render::notes("Failed", failures, *failure_count as usize)
            + &format!("\nWhatever the trash still had is held, so that no run deletes it again. {next}")
    })?;
    exit(*complete, *failure_count > 0)
}

pub fn exit(is_complete: bool, is_partial: bool) -> Result<Exit> {
    let stopped: Error =
        Code::Interrupted.error("it stopped before the end: run the same command again for the rest");
    is_complete.then_some(if is_partial { Exit::Partial } else { Exit::Done }).ok_or(stopped.into())
}
