//! What needs a person, what was saved, and the state of each environment: for the instance, or for one environment.

use axum::response::Response;
use maud::{Markup, html};
use offcut_service::report::{Attention, Urgency, summary};
use offcut_service::views::overview::Brief;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::paging::Page;
use offcut_shared::queue::runs::RunState;
use offcut_shared::{Code, Result};

use crate::frame::{self, Tab};
use crate::parts::Column::{Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::{Right, Visit};
use crate::{charts, links, words};

/// Further things that need attention fold away.
const UNFOLDED: usize = 6;

pub async fn show(visit: &Visit) -> Result<Response> {
    let environments = match &visit.environment {
        Some(only) => Page { items: vec![only.clone()], next: None },
        None => visit.operations.environments(&visit.fields.cursor()).await?,
    };
    let title = if visit.environment.is_some() { "Overview" } else { "Home" };
    if environments.items.is_empty() {
        let next = html! {
            "Create one for the bucket or folder to clean: "
            code { "offcut env create prod --root s3://BUCKET" }
        };
        return frame::page(visit, Tab::Overview, title, parts::empty("There is no environment yet", next));
    }
    let runs = visit.operations.latest_and_held_runs(&environments.items).await?;
    let held = Vec::from_iter(runs.iter().filter(|run| run.state == RunState::Held).cloned());
    let waiting = html! { @for run in &held { (held_run(run)) } };
    let report = visit.slowly("Adding up the savings", |visit, _| report(visit, held)).await;
    let columns =
        [Subject("Environment"), Short("Mode"), Words("Last run"), Short("Next run"), Short("Trash")];
    let content = html! {
        (waiting)
        (report)
        section {
            h2 { @if visit.environment.is_some() { "This environment" } @else { "Environments" } }
            (parts::table(&columns, environments.items.iter().map(|own| row(own, &runs))))
            (parts::next_page("/", environments.next.as_deref()))
        }
    };
    frame::page(visit, Tab::Overview, title, content)
}

fn held_run(run: &Brief) -> Markup {
    html! {
        section.warn.beside {
            div {
                h2 { "A run of " (run.environment) " waits for approval" }
                p {
                    "The brake held it, because "
                    (run.held_because.as_deref().unwrap_or("it would delete unusually much"))
                    ". That is " (words::size(run.bytes_to_delete)) "."
                }
            }
            a.button.primary href=(links::run(run.id, "")) { "Review the run" }
        }
    }
}

fn row(environment: &Environment, runs: &[Brief]) -> Vec<Markup> {
    let last = runs.iter().find(|run| run.environment == environment.name).map(|run| {
        html! {
            (parts::run_state(run.state, run.report_only)) " "
            a href=(links::run(run.id, "")) { (parts::time(run.created_at)) }
        }
    });
    cells![
        html! {
            (parts::link(&links::environment(&environment.name, ""), &environment.name))
            small { (environment.root.url()) }
        },
        parts::mode(environment),
        last.unwrap_or_else(|| html! { "None yet" }),
        environment.next_slot.map_or_else(|| html! { "Not scheduled" }, parts::time),
        environment.trash.map_or("Off".into(), words::span),
    ]
}

/// The `held` runs are on the page already.
async fn report(visit: Visit, held: Vec<Brief>) -> Result<Markup> {
    let mut report = visit.operations.report(visit.environment.as_ref().map(|own| own.name.as_str())).await?;
    let is_shown = |note: &Attention| {
        note.message.starts_with("The brake holds")
            && held.iter().any(|run| note.environment.as_ref() == Some(&run.environment))
    };
    report.attention.retain(|note| !is_shown(note));
    let chart =
        charts::storage_over_time(&report).map_err(|error| Code::Internal.error(error.to_string()))?;
    let (first, rest) = report.attention.split_at(report.attention.len().min(UNFOLDED));
    let list =
        |notes: &[Attention]| html! { ul.attention { @for note in notes { (attention(&visit, note)) } } };
    Ok(html! {
        @if !first.is_empty() {
            section {
                h2 { "Needs attention" }
                (list(first))
                @if !rest.is_empty() { details { summary { (rest.len()) " more" } (list(rest)) } }
            }
        } @else if held.is_empty() {
            p.notice.good { "Nothing needs you." }
        }
        section {
            h2 { (summary::headline(&report)) }
            (parts::figures(&summary::figures(&report)))
            (chart.unwrap_or_else(|| html! {
                p.note { "The first run measures the storage, and starts a chart here." }
            }))
        }
    })
}

fn attention(visit: &Visit, note: &Attention) -> Markup {
    let page = note.command.as_deref().and_then(|command| page_for(visit, command));
    html! {
        li {
            (if note.urgency == Urgency::Problem { parts::badge("bad", "Problem") } else {
                parts::badge("quiet", "Advice")
            })
            p {
                @if let (Some(name), None) = (&note.environment, &visit.environment) {
                    strong { (name) ":" } " "
                }
                (note.message)
                @if let (Some(command), None) = (&note.command, &page) { " " code { (command) } }
            }
            @if let Some((address, label)) = page { (parts::link(&address, label)) }
        }
    }
}

/// The page that shows what a command of the report would, if there is one that the visitor may open.
fn page_for(visit: &Visit, command: &str) -> Option<(String, &'static str)> {
    let (env, rest, label) = match *command.split(' ').skip(1).collect::<Vec<_>>() {
        ["runs", "show", id] => return Some((links::run(id.parse().ok()?, ""), "See the run")),
        ["runs", "list", env] => (env, "/runs", "See the runs"),
        ["plan", env] => (env, "/plan", "See the plan"),
        ["site", "list", env] => (env, "/sites", "See the sites"),
        _ if !visit.may(Right::InstanceAdmin) => return None,
        ["backup", "unrecorded", env, ..] => (env, "/leftovers", "See the files"),
        ["env", "orphaned-locations", env] => (env, "/leftovers?kind=directories", "See the directories"),
        _ => return None,
    };
    Some((links::environment(env, rest), label))
}
