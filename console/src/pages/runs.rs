//! An environment's runs.

use axum::response::Response;
use maud::{Markup, html};
use offcut_shared::Result;
use offcut_shared::queue::runs::Run;

use crate::frame::{self, Tab};
use crate::links;
use crate::parts::Column::{Number, Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::Visit;
use crate::words::{number, size};

pub async fn list(visit: &Visit) -> Result<Response> {
    let env = visit.env()?;
    let runs = visit.operations.runs(Some(env), &visit.fields.cursor()).await?;
    let columns = [
        Subject("Run"),
        Short("State"),
        Words("Started by"),
        Number("Records"),
        Number("Deleted"),
        Number("Trashed"),
        Number("Warnings"),
        Number("Failures"),
    ];
    let content = html! {
        @if runs.items.is_empty() {
            (parts::empty("No run yet", html! {
                a href=(links::environment(env, "/plan")) { "See what one would do" } "."
            }))
        } @else {
            section {
                (parts::table(&columns, runs.items.iter().map(row)))
                (parts::next_page(&links::environment(env, "/runs"), runs.next.as_deref()))
            }
        }
    };
    frame::page(visit, Tab::Runs, "Runs", content)
}

fn row(run: &Run) -> Vec<Markup> {
    cells![
        html! { a href=(links::run(run.id, "")) { (parts::time(run.created_at)) } },
        parts::run_state(run.state, run.report_only),
        run.principal,
        number(run.records_deleted),
        size(run.bytes_deleted),
        size(run.bytes_trashed),
        number(run.warning_count),
        number(run.failure_count),
    ]
}
