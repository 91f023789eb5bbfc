//! What `env orphaned-locations` and `backup unrecorded` share.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, ensure};
use offcut_api::client::Client;
use offcut_rules::span::Span;
use offcut_service::leftovers::{Consent, Leftover, Leftovers, MAX_OLDER_THAN_DAYS, Query, Search};

use crate::context::{Context, Exit};
use crate::questions;
use crate::render::{self, count, size};

#[derive(clap::Args)]
pub struct Flags {
    /// Keep whatever has a file newer than this: from 1d to 3650d
    #[arg(long, default_value = "30d", value_parser = days, value_name = "SPAN")]
    older_than: u32,
    /// Delete what is listed and not kept
    #[arg(long)]
    delete: bool,
    /// Go on even though most of the locations that a source names here are not in storage
    #[arg(long)]
    trust_source: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

/// A bare number is days.
fn days(text: &str) -> Result<u32> {
    let span = text.parse().map(Span::days).or_else(|_| text.parse::<Span>())?.duration().as_secs();
    let days = span / 86_400;
    let fits = span % 86_400 == 0 && (1..=MAX_OLDER_THAN_DAYS.into()).contains(&days);
    ensure!(fits, "the age is a whole number of days from 1 to {MAX_OLDER_THAN_DAYS}");
    Ok(days as u32)
}

pub struct Request {
    pub search: Search,
    /// The command as a person would type it again, without the shared flags.
    pub command: String,
    pub list_limit: Option<Duration>,
    pub delete_limit: Option<Duration>,
    pub allow_empty_catalog: bool,
    pub after: Option<String>,
}

pub async fn run(
    context: &Context,
    operations: &Client,
    env: &str,
    request: Request,
    flags: Flags,
) -> Result<Exit> {
    let noun = if request.search == Search::Orphans { "directory" } else { "file" };
    let allowance = if request.allow_empty_catalog { " --allow-empty-catalog" } else { "" };
    let trust = if flags.trust_source { " --trust-source" } else { "" };
    let command = format!("{} --older-than {}d{allowance}{trust}", request.command, flags.older_than);
    let Request { search, after, allow_empty_catalog, .. } = request;
    let query = Query {
        search,
        older_than_days: flags.older_than,
        time_limit: request.list_limit,
        after,
        trust_source: flags.trust_source,
    };
    let mut shown = None;
    if !(flags.delete && flags.yes) {
        let environment = operations.environment(env).await?;
        let listed = render::spinning("Looking", operations.leftovers(env, query.clone())).await?;
        let deletable = Vec::from_iter(listed.locations.iter().filter(|leftover| leftover.is_deletable()));
        let text = || {
            let bytes = size(deletable.iter().map(|leftover| leftover.bytes).sum::<u64>());
            let mut text =
                format!("{}; {} can go ({bytes}).", table(&listed, noun), render::number(deletable.len()));
            text += &render::notes("Warning", &listed.warnings, listed.warnings.len());
            if let Some(next) = &listed.next {
                text += &format!(
                    "\nIt reached its time limit. For the rest: {command} --after {}",
                    render::word(next)
                );
            }
            if !deletable.is_empty() && !flags.delete {
                text += &format!("\nTo delete them: {command} --delete");
            }
            text
        };
        if !flags.delete {
            return context.show(&listed, text).map(|_| exit(&listed));
        }
        context.tell(&text());
        if !deletable.is_empty() || !std::io::stdin().is_terminal() {
            let question = questions::deleting(&count(deletable.len(), noun), environment.trash);
            context.confirm_in(operations, &environment, &question).await?;
        }
        shown = Some(deletable.into_iter().map(|leftover| leftover.location.clone()).collect());
    }
    let (query, consent) =
        (Query { time_limit: request.delete_limit, ..query }, Consent { allow_empty_catalog, shown });
    let stop = context.stop()?;
    let done = render::spinning("Deleting", operations.delete_leftovers(env, query, consent, &stop)).await?;
    context.show(&done, || {
        let sum = |field: fn(&Leftover) -> u64| done.locations.iter().map(field).sum::<u64>();
        let until = done.locations.iter().filter_map(|leftover| leftover.trashed_until).min();
        let (deleted, files) =
            (count(sum(|l| l.deleted.into()), noun), sum(|l| l.files_deleted + l.files_trashed));
        let (verb, bytes) =
            (if until.is_some() { "Trashed" } else { "Deleted" }, sum(|l| l.bytes_deleted + l.bytes_trashed));
        let mut text =
            format!("{}.\n{verb} {deleted}: {}, {}.", table(&done, noun), count(files, "file"), size(bytes));
        text += &render::notes("Warning", &done.warnings, done.warnings.len());
        if let Some(cause) = &done.not_freed_because {
            text += &format!("\nThose bytes are not yet freed: {cause}");
        }
        if !done.complete {
            text += &format!("\nIt stopped before the end. To continue from there: {command} --delete");
        }
        match until.map(render::time) {
            Some(until) => {
                text + &format!("\nTo bring any back, until {until}: offcut trash restore {env} LOCATION")
            }
            None if files > 0 => text + "\nThis cannot be undone.",
            None => text,
        }
    })?;
    Ok(exit(&done))
}

fn exit(leftovers: &Leftovers) -> Exit {
    if leftovers.locations.iter().any(|leftover| leftover.failed) { Exit::Partial } else { Exit::Done }
}

/// The table, and the start of the line that adds it up.
fn table(leftovers: &Leftovers, noun: &str) -> String {
    let all = &leftovers.locations;
    let row = |leftover: &Leftover| {
        let status = match &leftover.kept_because {
            Some(reason) => format!("kept: {reason}"),
            None if leftover.recent => {
                format!("kept: recent, with a file newer than {} days", leftovers.older_than_days)
            }
            None if leftover.deleted && leftover.trashed_until.is_some() => "in the trash".into(),
            None if leftover.deleted => "deleted".into(),
            None if leftover.files_deleted > 0 => {
                format!("{} deleted so far", count(leftover.files_deleted, "file"))
            }
            None => String::new(),
        };
        let newest = render::optional(leftover.newest_file_at.map(render::time));
        [leftover.location.clone(), render::number(leftover.files), size(leftover.bytes), newest, status]
    };
    let table = render::table(&["LOCATION", "FILES", "SIZE", "NEWEST FILE", "STATUS"], all.iter().map(row));
    let (files, bytes) =
        all.iter().fold((0, 0), |sum, leftover| (sum.0 + leftover.files, sum.1 + leftover.bytes));
    let total =
        format!("{} with no record ({}, {})", count(all.len(), noun), count(files, "file"), size(bytes));
    if all.is_empty() { total } else { format!("{table}\n{total}") }
}
