//! The pieces that several pages are made of.

use chrono::{DateTime, Utc};
use maud::{Markup, html};
use offcut_rules::policy::Policy;
use offcut_service::report::summary::Figure;
use offcut_shared::protocol::environment::{Environment, Mode};
use offcut_shared::protocol::text::printable;
use offcut_shared::queue::runs::RunState;
use offcut_shared::{Class, Code, Error};

use crate::{links, words};

/// How many warnings or failures one list names.
const NOTES: usize = 100;

/// Renders each value as a cell of a table's row.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$(maud::Render::render(&$value)),*] };
}
pub(crate) use cells;

#[derive(Clone, Copy)]
pub enum Column<'a> {
    /// What a row is about. On a narrow screen it is the heading of the row's card.
    Subject(&'a str),
    Words(&'a str),
    /// A date or a state, which stays on one line.
    Short(&'a str),
    Number(&'a str),
}

impl<'a> Column<'a> {
    fn class_and_heading(self) -> (&'static str, &'a str) {
        match self {
            Self::Subject(heading) => ("subject", heading),
            Self::Words(heading) => ("words", heading),
            Self::Short(heading) => ("short", heading),
            Self::Number(heading) => ("number", heading),
        }
    }
}

pub fn table(columns: &[Column], rows: impl IntoIterator<Item = Vec<Markup>>) -> Markup {
    let columns = Vec::from_iter(columns.iter().map(|column| column.class_and_heading()));
    let rows = Vec::from_iter(rows);
    html! {
        table {
            thead { tr { @for (class, heading) in &columns { th class=(class) scope="col" { (heading) } } } }
            tbody { @for row in rows { tr {
                @for ((class, heading), cell) in columns.iter().zip(row) {
                    td class=(class) data-label=(heading) { (cell) }
                }
            } } }
        }
    }
}

pub fn link(address: &str, label: &str) -> Markup {
    html! { a href=(address) { (label) } }
}

/// `tone` is `good`, `warn`, `bad`, `info` or `quiet`.
pub fn badge(tone: &str, label: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (label) } }
}

pub fn mode(environment: &Environment) -> Markup {
    match environment.mode {
        _ if environment.deleted_at.is_some() => badge("bad", "Deleted"),
        Mode::Enforce => badge("good", "Enforcing"),
        Mode::Report => badge("info", "Reporting only"),
        Mode::Paused => badge("warn", "Paused"),
    }
}

pub fn run_state(state: RunState, report_only: bool) -> Markup {
    match state {
        RunState::Succeeded if report_only => badge("info", "Reported"),
        RunState::Succeeded => badge("good", "Succeeded"),
        RunState::Queued => badge("info", "Queued"),
        RunState::Running => badge("info", "Running"),
        RunState::Held => badge("warn", "Held"),
        RunState::Partial => badge("bad", "Failed in part"),
        RunState::Failed => badge("bad", "Failed"),
        RunState::Cancelled => badge("quiet", "Cancelled"),
    }
}

pub fn time(at: DateTime<Utc>) -> Markup {
    html! { time datetime=(at.format("%Y-%m-%dT%H:%M:%SZ").to_string()) { (words::time(at)) } }
}

/// A dash where there is no value.
pub fn optional(value: Option<impl maud::Render>) -> Markup {
    value.map_or_else(|| html! { span.note { "–" } }, |value| value.render())
}

pub fn figures(figures: &[Figure]) -> Markup {
    html! {
        dl.figures { @for figure in figures {
            div { dt { (figure.label) } dd.value { (figure.value) } dd.note { (figure.note) } }
        } }
    }
}

/// Labels with their values. One with no value is left out.
pub fn facts(facts: Vec<(&str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts {
            @for (label, value) in facts { @if let Some(value) = value { dt { (label) } dd { (value) } } }
        }
    }
}

pub fn policy(rules: &Policy) -> Markup {
    html! { ul.bullets { @for sentence in words::policy(rules) { li { (sentence) } } } }
}

/// What a list says when it has nothing: what is missing, and what to do next.
pub fn empty(what: &str, next: Markup) -> Markup {
    html! { section.empty { h2 { (what) } p { (next) } } }
}

pub fn next_page(address: &str, after: Option<&str>) -> Markup {
    html! {
        @if let Some(after) = after {
            p.more { a href=(links::with(address, &[("after", after)])) { "Next page" } }
        }
    }
}

/// Warnings or failures, of which there are `total`.
pub fn notes(tone: &str, noun: &str, notes: &[String], total: u64) -> Markup {
    let named = &notes[..notes.len().min(NOTES)];
    html! {
        @if !named.is_empty() {
            section class=(tone) {
                h2 { (words::count(total.max(notes.len() as u64), noun)) }
                ul.bullets { @for note in named { li { (note) } } }
                @if total > named.len() as u64 { p.note { "These are the first " (named.len()) "." } }
            }
        }
    }
}

/// With no total, the bar only shows that work is going on. A browser with no script loads the page again.
pub fn progress(doing: &str, done: u64, total: u64) -> Markup {
    html! {
        label.progress {
            span {
                (doing) "…" @if let Some(share) = (done.min(total) * 100).checked_div(total) { " " (share) "%" }
            }
            @if total == 0 { progress {} } @else { progress value=(done) max=(total) {} }
        }
        noscript { meta http-equiv="refresh" content="2"; }
    }
}

/// The buttons of a question: the one that acts, and the way out.
pub fn answers(tone: &str, yes: &str, way_out: &str) -> Markup {
    html! { div.actions { button class=(tone) { (yes) } a.button href=(way_out) { "Go back" } } }
}

/// A box to tick, labelled with what it chooses.
pub fn choice(name: &str, value: &str, label: &str) -> Markup {
    html! { label.choice { input type="checkbox" name=(name) value=(value); span { (label) } } }
}

pub fn choose_all() -> Markup {
    html! { label.choice.all { input type="checkbox" data-choose-all; span { "Choose all on this page" } } }
}

/// What the message has between backticks is shown as code.
pub fn problem(error: &Error) -> Markup {
    if matches!(error.class(), Class::Unavailable | Class::Failed) {
        tracing::warn!("A page failed: {}", printable(&error.message));
    }
    let remedy = match error.code {
        Code::EmptyCatalog => " Register the live tables first.",
        Code::NoBackupRecords => " Record the backups first, with offcut backup import.",
        Code::SchemaOutdated => " Run offcut migrate.",
        _ => "",
    };
    let message = words::capitalised(error.message.trim_end_matches('.'));
    let is_marked_up = message.matches('`').count().is_multiple_of(2);
    html! {
        p.notice.bad role="alert" {
            @if is_marked_up {
                @for (at, piece) in message.split('`').enumerate() {
                    @if at % 2 == 1 { code { (piece) } } @else { (piece) }
                }
            } @else { (message) }
            "." (remedy)
        }
    }
}
