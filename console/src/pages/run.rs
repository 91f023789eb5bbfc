//! One run: its progress and findings, the review of a held one, and approving, cancelling and retrying it.

use axum::response::Response;
use maud::{Markup, html};
use offcut_service::plans::Totals;
use offcut_shared::queue::runs::{Run, RunState};
use offcut_shared::{Class, Result};

use super::{go_to, review, undo};
use crate::frame::{self, Tab};
use crate::visit::{Right, Visit};
use crate::words::{self, amount, count};
use crate::{links, parts};

fn can_be_retried(run: &Run) -> bool {
    matches!(run.state, RunState::Failed | RunState::Partial | RunState::Cancelled)
}

async fn review_of(visit: &Visit) -> Result<Markup> {
    let run = Some(visit.run()?.clone());
    Ok(visit.slowly("Planning", |visit, progress| review::render(visit, run, progress)).await)
}

pub async fn show(visit: &Visit) -> Result<Response> {
    let run = visit.run()?;
    let planned: Option<Totals> = run.plan.clone().and_then(|totals| serde_json::from_value(totals).ok());
    let next = match run.state {
        RunState::Queued | RunState::Running => progress(run, planned.as_ref()),
        RunState::Held => review_of(visit).await?,
        _ if run.trashed_until.is_some() => {
            visit.slowly("Looking in the trash", |visit, _| undo::way_back(visit)).await
        }
        _ => html! {},
    };
    let (title, is_held) = (format!("Run of {}", words::time(run.created_at)), run.state == RunState::Held);
    let content = html! {
        (frame::refusal(visit))
        div #run .stack data-live=[run.state.is_active().then(|| links::run(run.id, ""))] {
            div.beside {
                h1 { (title) " " (parts::run_state(run.state, run.report_only)) }
                @if visit.may(Right::Admin) && (is_held || run.state.is_active()) {
                    (visit.form(&links::run(run.id, "/cancel"), html! { button { "Cancel the run" } }))
                } @else if visit.may(Right::Admin) && can_be_retried(run) {
                    a.button href=(links::run(run.id, "/retry")) { "Retry" }
                }
            }
            @if let (Some(cause), true) = (&run.held_because, is_held) {
                p.notice.warn { "The brake holds this run, because " (cause) "." }
            }
            @if let Some(cause) = &run.retrying_because {
                p.notice.warn { "A job failed, and is tried again: " (cause) }
            }
            @if run.report_only {
                p.notice.info {
                    "This run only planned and measured. "
                    a href=(links::environment(&run.environment, "/plan")) { "See what a run would do now" } "."
                }
            }
            (next)
            (parts::notes("bad", "failure", &run.failures, run.failure_count.unsigned_abs()))
            (parts::notes("warn", "warning", &run.warnings, run.warning_count.unsigned_abs()))
            section { h2 { "Details" } (details(run, planned.as_ref())) }
        }
    };
    Ok(frame::around(visit, Tab::Runs, &title, content))
}

fn progress(run: &Run, planned: Option<&Totals>) -> Markup {
    let (done, total) = (run.records_deleted.unsigned_abs(), planned.map_or(0, |totals| totals.delete));
    html! {
        section {
            @match planned {
                _ if run.state == RunState::Queued => {
                    (parts::progress("Waiting for a worker", 0, 0))
                    p.note { "If none takes it soon, start one: " code { "offcut worker" } }
                }
                None => { (parts::progress("Planning", 0, 0)) }
                Some(_) if run.report_only || done >= total => { (parts::progress("Finishing", 0, 0)) }
                Some(_) => {
                    @let doing = format!("Deleting: {} of {} done", words::number(done), words::number(total));
                    (parts::progress(&doing, done, total))
                }
            }
        }
    }
}

fn details(run: &Run, planned: Option<&Totals>) -> Markup {
    let unless_none = |many: i64, text: String| (many > 0).then(|| html! { (text) });
    let site = |name: &String| parts::link(&links::site(&run.environment, name, ""), name);
    let log = links::with(&links::environment(&run.environment, "/audit"), &[("run", &run.id.to_string())]);
    let plan = |totals: &Totals| {
        html! {
            "Delete " (review::going(totals)) ", and keep " (amount(totals.keep, "item", totals.bytes_kept))
        }
    };
    parts::facts(vec![
        ("Started by", Some(html! { (run.principal) })),
        ("Decided as of", Some(parts::time(run.as_of))),
        ("Ended", run.ended_at.filter(|_| run.state != RunState::Held).map(parts::time)),
        (
            "Only the sites",
            (!run.sites.is_empty()).then(|| html! { @for name in &run.sites { (site(name)) " " } }),
        ),
        ("Planned", planned.map(plan)),
        ("Records removed", unless_none(run.records_deleted, words::number(run.records_deleted))),
        (
            "Put in the trash",
            unless_none(run.files_trashed, amount(run.files_trashed, "file", run.bytes_trashed)),
        ),
        ("Deleted for good", Some(html! { (amount(run.files_deleted, "file", run.bytes_deleted)) })),
        (
            "Still billed, because",
            run.not_freed_because.as_ref().filter(|_| run.files_deleted > 0).map(|cause| html! { (cause) }),
        ),
        ("Moved", unless_none(run.files_moved, amount(run.files_moved, "file", run.bytes_moved))),
        ("Old versions deleted", unless_none(run.versions_deleted, words::number(run.versions_deleted))),
        ("Uploads aborted", unless_none(run.uploads_aborted, words::number(run.uploads_aborted))),
        ("Missing from storage", unless_none(run.missing, count(run.missing, "kept backup"))),
        ("Suspect", unless_none(run.suspect, count(run.suspect, "kept backup"))),
        ("Id", Some(html! { code { (run.id.to_string()) } })),
        ("Every change", Some(parts::link(&log, "This run in the audit log"))),
    ])
}

pub async fn ask_to_retry(visit: &Visit) -> Result<Response> {
    let run = visit.run()?;
    if !can_be_retried(run) {
        return go_to(&links::run(run.id, ""));
    }
    let title = format!("Retry the run of {}?", words::time(run.created_at));
    frame::page(visit, Tab::Runs, &title, review_of(visit).await?)
}

/// Approves a held run, or retries one that has ended. A refusal shows the run as it is now.
pub async fn reopen(visit: &Visit) -> Result<Response> {
    let run = visit.run()?;
    match visit.operations.reopen_as_shown(&visit.session, run.id, visit.fields.text("shown")).await {
        Ok(_) => go_to(&links::run(run.id, "")),
        Err(error) if error.class() == Class::Refused => {
            let mut visit = visit.refused(error);
            visit.address = links::run(run.id, "");
            show(&visit).await
        }
        Err(error) => Err(error),
    }
}

pub async fn cancel(visit: &Visit) -> Result<Response> {
    go_to(&links::run(visit.operations.cancel_run(visit.run()?.id).await?.id, ""))
}
