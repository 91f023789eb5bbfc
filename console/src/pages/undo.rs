//! Undoing a run, and lifting the holds that this makes.

use axum::response::Response;
use maud::{Markup, html};
use offcut_shared::Result;

use super::{go_to, trash};
use crate::frame::{self, Tab};
use crate::visit::{Right, Visit};
use crate::words::{self, amount};
use crate::{links, parts};

/// The part of a run's page that says what can still be brought back, and what has been.
pub async fn way_back(visit: Visit) -> Result<Markup> {
    let (id, may_act) = (visit.run()?.id, visit.may(Right::Admin));
    let (waiting, held) =
        (visit.operations.trash_of_run(id).await?, visit.operations.held_by_undoing(id).await?);
    Ok(html! {
        @if let Some(until) = waiting.first_due_at {
            section.beside {
                div {
                    h2 { "This run can be undone" }
                    p {
                        "The trash has " (amount(waiting.entries, "item", waiting.bytes))
                        " of it, until " (parts::time(until)) "."
                    }
                }
                @if may_act { a.button href=(links::run(id, "/undo")) { "Undo" } }
            }
        }
        @if held.count > 0 {
            section.beside {
                div {
                    h2 { "This run was undone" }
                    p {
                        (amount(held.count, "item", held.bytes))
                        " came back on hold, so that no run repeats the mistake."
                    }
                }
                @if may_act { a.button href=(links::run(id, "/release")) { "Lift the holds" } }
            }
        } @else if waiting.entries == 0 {
            p.notice.info { "Nothing of this run is left in the trash." }
        }
    })
}

pub async fn ask_to_undo(visit: &Visit) -> Result<Response> {
    let run = visit.run()?;
    let waiting = visit.operations.trash_of_run(run.id).await?;
    let deed = format!("Bring back {}", amount(waiting.entries, "item", waiting.bytes));
    let question = html! {
        p {
            "The files and their records come back, and nothing is overwritten. "
            "They are then on hold until you lift that."
        }
        @if run.files_deleted > 0 {
            p {
                "It also deleted " (amount(run.files_deleted, "file", run.bytes_deleted))
                " for good, which cannot come back."
            }
        }
        (visit.form(&visit.address, parts::answers("primary", &deed, &links::run(run.id, ""))))
    };
    let title = format!("Undo the run of {}?", words::time(run.created_at));
    frame::page(visit, Tab::Runs, &title, html! { section.stack { (question) } })
}

pub async fn undo(visit: &Visit) -> Result<Response> {
    let (id, operations) = (visit.run()?.id, visit.operations.clone());
    let call = |stop| async move { operations.undo_run(id, &stop, |_, _| ()).await };
    let restoration = visit.console.within_limit(call).await?;
    trash::show_restoration(
        visit,
        Tab::Runs,
        &restoration,
        parts::link(&links::run(id, ""), "Back to the run"),
    )
}

pub async fn ask_to_release(visit: &Visit) -> Result<Response> {
    let id = visit.run()?.id;
    let held = visit.operations.held_by_undoing(id).await?;
    let what = amount(held.count, "item", held.bytes);
    let answers = html! {
        input type="hidden" name="shown" value=(held.count);
        (parts::answers("danger", &format!("Lift the holds on {what}"), &links::run(id, "")))
    };
    let content = html! {
        section.stack {
            p {
                "The next run judges " (what)
                " afresh, and deletes whatever is still due. Mend the cause first."
            }
            (visit.form(&visit.address, answers))
        }
    };
    frame::page(visit, Tab::Runs, "Lift the holds that undoing made?", content)
}

pub async fn release(visit: &Visit) -> Result<Response> {
    let id = visit.run()?.id;
    match visit.operations.release_as_shown(id, visit.fields.required("shown", "The number shown")?).await {
        Ok(_) => go_to(&links::run(id, "")),
        Err(error) => ask_to_release(&visit.refused(error)).await,
    }
}
