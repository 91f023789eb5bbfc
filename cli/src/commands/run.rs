use std::time::{Duration, Instant};

use anyhow::Result;
use offcut_api::client::Client;
use offcut_service::plans::PlanRequest;
use offcut_service::runs::Request;
use offcut_shared::Code;
use offcut_shared::protocol::text::printable;
use offcut_shared::queue::runs::{Run, RunState};

use super::plan::{Detail, Summary};
use crate::context::{Context, Exit};
use crate::{questions, render};

/// A run that no worker has taken after this long probably has none.
const UNATTENDED: Duration = Duration::from_secs(3);

/// Clean up an environment now: show the plan, ask, and follow the run to its end
#[derive(clap::Args)]
#[command(after_help = "Example: offcut run prod --site shop --inline")]
pub struct Args {
    env: String,
    /// Only this site, and no tables or scan. May be repeated
    #[arg(long = "site", value_name = "SITE")]
    sites: Vec<String>,
    /// The same key gives the same run
    #[arg(long, value_name = "IDEMPOTENCY_KEY")]
    key: Option<String>,
    /// Do the jobs in this process, or in the server that --url names, with no Redis or worker
    #[arg(long, conflicts_with = "detach")]
    inline: bool,
    /// Return as soon as the run is queued
    #[arg(long)]
    detach: bool,
    /// Do not ask. The brake still applies
    #[arg(long, short)]
    yes: bool,
    /// Lift the brake for this run
    #[arg(long)]
    approve: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    let environment = operations.environment(&args.env).await?;
    if args.inline {
        operations.require_right_to_delete(&args.env).await?;
    } else {
        operations.require_queue().await?;
    }
    let mut shown = None;
    if !args.yes {
        environment.refuse_if_paused()?;
        let request = PlanRequest { sites: args.sites.clone(), as_of: None };
        let summary = Summary::of(&operations, &args.env, &request, Detail::Going).await?;
        context.tell(&summary.text(&args.env));
        let totals = &summary.outcome.plan.totals;
        let items = |number| render::count(number, "item");
        let question = match (totals.to_trash, totals.delete - totals.to_trash) {
            (0, 0) if totals.to_move > 0 => {
                format!("Move {} to colder classes?", render::count(totals.to_move, "backup"))
            }
            (0, for_good) => questions::deleting(&items(for_good), None),
            (to_trash, 0) => questions::deleting(&items(to_trash), environment.trash),
            (to_trash, for_good) => {
                format!("Put {} in the trash, and delete {} for good?", items(to_trash), items(for_good))
            }
        };
        context.confirm_in(&operations, &environment, &question).await?;
        shown = Some(summary.going);
    }
    // A person who saw the plan and answered yes has approved that plan, and nothing more.
    let request = Request { key: args.key, sites: args.sites, approve: args.approve || !args.yes, shown };
    let run = operations.start_run(&args.env, request).await?;
    let run = if args.detach { run } else { follow(context, &operations, run, args.inline).await? };
    super::runs::show(context, &operations, &run).await?;
    Ok(exit(&run))
}

pub fn exit(run: &Run) -> Exit {
    match run.state {
        RunState::Succeeded | RunState::Queued | RunState::Running => Exit::Done,
        RunState::Partial | RunState::Held => Exit::Partial,
        RunState::Failed | RunState::Cancelled => Exit::Failed,
    }
}

/// Waits for a run to end, with a progress bar. With `inline`, this process does its jobs.
pub async fn follow(context: &Context, operations: impl Into<Client>, run: Run, inline: bool) -> Result<Run> {
    let (operations, stop, id): (Client, _, _) = (operations.into(), context.stop()?, run.id);
    let (bar, began, mut said) = (render::bar(0), Instant::now(), None);
    let progress = |run: &Run| {
        bar.set_length(run.plan.as_ref().and_then(|totals| totals["delete"].as_u64()).unwrap_or_default());
        bar.set_position(run.records_deleted as u64);
        let unattended = run.state == RunState::Queued && began.elapsed() > UNATTENDED;
        let news = match &run.retrying_because {
            Some(cause) => format!("A job failed, and is tried again: {}", printable(cause)),
            None if unattended => "No worker has taken the run yet: start one with `offcut worker`.".into(),
            None => return,
        };
        if !inline && said.as_ref() != Some(&news) {
            bar.suspend(|| eprintln!("{news}"));
            said = Some(news);
        }
    };
    if inline {
        return Ok(operations.run_inline(run, &stop, progress).await?);
    }
    let left = || Code::Interrupted.error(format!("the run goes on: stop it with `offcut runs cancel {id}`"));
    Ok(stop.run_until_cancelled(operations.follow_run(run, progress)).await.ok_or_else(left)??)
}
