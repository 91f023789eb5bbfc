use anyhow::Result;
use offcut_service::plans::Kind;
use offcut_service::why::Explanation;
use offcut_shared::protocol::text::printable;
use offcut_shared::safety::deletions::DeletionState;
use offcut_shared::safety::deletions::history::Deletion;

use crate::context::{Context, Exit};
use crate::render;

/// Say what keeps a location and until when, or which run deleted it and why
#[derive(clap::Args)]
#[command(after_help = "Example: offcut why prod shop/2026-03-04.tar")]
pub struct Args {
    env: String,
    location: String,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let explanation = context.client().await?.why(&args.env, &args.location).await?;
    context.show(&explanation, || {
        let lines = Vec::from_iter(
            lines(&args.env, &explanation).iter().map(|line| format!("  {}", printable(line))),
        );
        format!("{}\n{}", printable(&explanation.location), lines.join("\n"))
    })
}

fn lines(env: &str, explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(item) = &explanation.record {
        let owner = match (&item.site, &item.name) {
            (Some(site), _) => format!("a backup of the site {site:?}"),
            _ if item.kind == Kind::Unreferenced => "a file that nothing is known to use".into(),
            (_, name) => format!("the table {:?}", name.as_deref().unwrap_or_default()),
        };
        lines.push(format!(
            "{}, as {owner}: {}.",
            if item.goes() { "Due for deletion" } else { "Kept" },
            item.reason
        ));
        lines.extend(explanation.problem.iter().map(|problem| format!("Warning: {problem}.")));
        let unless = if item.site.is_some() { ", unless a newer backup takes its place sooner" } else { "" };
        lines.extend(
            explanation.until.map(|until| format!("It stays until {}{unless}.", render::time(until))),
        );
    }
    lines.extend(explanation.in_trash.iter().map(|entry| {
        let (until, location) = (render::time(entry.until), render::word(&entry.location));
        format!("In the trash until {until}. To bring it back: offcut trash restore {env} {location}")
    }));
    lines.extend(explanation.used_by.iter().map(|user| format!("In use: {user}.")));
    lines.extend(explanation.deletions.iter().map(deletion));
    if lines.is_empty() {
        lines.push("It has no record and nothing uses it. No run deletes it.".into());
    }
    lines
}

fn deletion(deletion: &Deletion) -> String {
    let Deletion { location, reason, .. } = deletion;
    let by = deletion.run.map_or("a person's command".into(), |run| format!("run {run}"));
    let (what, at) = match (deletion.state, deletion.ended_at) {
        (DeletionState::Done, Some(ended)) if deletion.trashed_until.is_some() => ("Trashed", ended),
        (DeletionState::Done, Some(ended)) => ("Deleted", ended),
        (_, Some(ended)) => ("Stopped deleting", ended),
        (_, None) => ("Began deleting", deletion.started_at),
    };
    let amount = format!(
        "{}, {}",
        render::count(deletion.files_deleted + deletion.files_trashed, "file"),
        render::size(deletion.bytes_deleted + deletion.bytes_trashed)
    );
    let note = deletion.note.as_ref().map(|note| format!("; {note}")).unwrap_or_default();
    let restored = deletion
        .restored_at
        .map(|at| format!(" It was restored at {}.", render::time(at)))
        .unwrap_or_default();
    format!("{what} {location} at {}, by {by} ({amount}): {reason}{note}.{restored}", render::time(at))
}
