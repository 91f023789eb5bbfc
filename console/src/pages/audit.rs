//! The audit log, with its filters.

use axum::response::Response;
use chrono::{NaiveDate, NaiveTime};
use maud::{Markup, html};
use offcut_shared::Result;
use offcut_shared::audit::{AuditEntry, Filter};
use offcut_shared::protocol::event::Event;
use serde_json::Value;
use strum::VariantNames;

use crate::frame::{self, Tab};
use crate::parts::Column::{Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::Visit;
use crate::{links, words};

/// The page cuts a longer value short, and leaves out those that are empty or zero. The export has everything.
const MAX_VALUE_CHARS: usize = 200;

/// A page of one environment has that one's entries, unless the query asks for another's.
pub fn filter(visit: &Visit) -> Result<Filter> {
    let fields = &visit.fields;
    let own = visit.environment.as_ref().map(|own| own.name.as_str());
    Ok(Filter {
        environment: fields.given("environment").or(own).map(Into::into),
        event: fields.given("event").map(offcut_service::audit::event).transpose()?,
        run: fields.parsed("run", "Run")?,
        since: fields
            .parsed::<NaiveDate>("since", "Since")?
            .map(|day| day.and_time(NaiveTime::MIN).and_utc()),
        ..Filter::default()
    })
}

fn event_name(event: &str) -> String {
    words::capitalised(&event.to_lowercase().replace('_', " "))
}

fn path(visit: &Visit) -> String {
    visit.environment.as_ref().map_or("/audit".into(), |own| links::environment(&own.name, "/audit"))
}

pub async fn show(visit: &Visit) -> Result<Response> {
    let (visit, entries) = match filter(visit) {
        Ok(filter) => {
            (visit.clone(), visit.slowly("Reading the log", |visit, _| entries(visit, filter)).await)
        }
        Err(error) => (visit.refused(error), html! {}),
    };
    let content = html! {
        section { form.filters action=(path(&visit)) {
            @if visit.environment.is_none() { (visit.input("environment", "Environment", "Empty for all.")) }
            div.field {
                label for="event" { "Event" }
                select #event name="event" {
                    option value="" { "All" }
                    @for event in Event::VARIANTS {
                        option value=(event) selected[event.eq_ignore_ascii_case(visit.fields.text("event"))] {
                            (event_name(event))
                        }
                    }
                }
            }
            (visit.input("run", "Run", "A run's id."))
            div.field {
                label for="since" { "Since" } input #since type="date"
                name="since" value=(visit.fields.text("since"));
            }
            button { "Filter" }
        } }
        (entries)
    };
    frame::page(&visit, Tab::Audit, "Audit log", content)
}

async fn entries(visit: Visit, filter: Filter) -> Result<Markup> {
    let environment = filter.environment.clone().unwrap_or_default();
    let page = visit.operations.audit_log(filter, &visit.fields.cursor()).await?;
    if page.items.is_empty() {
        let next =
            html! { "Every change is entered here. " a href=(path(&visit)) { "Clear the filters" } "." };
        return Ok(parts::empty("No entry matches", next));
    }
    let mut query = ["event", "run", "since"].map(|name| (name, visit.fields.text(name))).to_vec();
    query.push(("environment", &environment));
    let columns = [Short("When"), Subject("Event"), Short("Environment"), Short("Who"), Words("Details")];
    Ok(html! {
        section {
            div.beside.toolbar {
                h2 { "Newest first" } a.button href=(links::with("/audit.csv", &query))
                download { "Export as CSV" }
            }
            (parts::table(&columns, page.items.iter().map(row)))
            (parts::next_page(&links::with(&path(&visit), &query), page.next.as_deref()))
        }
    })
}

fn row(entry: &AuditEntry) -> Vec<Markup> {
    let (before, after) = (&entry.detail["before"], &entry.detail["after"]);
    let is_change = before.is_object() && after.is_object();
    let changes =
        after.as_object().into_iter().flatten().filter(|(name, value)| is_change && before[*name] != **value);
    let is_told = |name: &str, value: &Value| {
        let is_blank = value.is_null() || *value == 0 || value.as_array().is_some_and(Vec::is_empty);
        !(is_blank || is_change && ["before", "after"].contains(&name))
    };
    let mut others = Vec::from_iter(
        entry.detail.as_object().into_iter().flatten().filter(|(name, value)| is_told(name, value)),
    );
    others.sort_by_key(|(name, _)| !["location", "site", "policy", "state"].contains(&name.as_str()));
    let details = html! {
        @for (name, value) in others {
            span.detail { span.note { (name.replace('_', " ")) } " " (shown(name, value)) } " "
        }
        @for (name, value) in changes {
            span.detail {
                span.note { (name.replace('_', " ")) } " "
                (shown(name, &before[name])) " → " (shown(name, value))
            }
            " "
        }
    };
    cells![
        parts::time(entry.at),
        event_name(&entry.event),
        parts::optional(entry.environment.as_ref()),
        entry.principal,
        details
    ]
}

fn shown(name: &str, value: &Value) -> Markup {
    let text = match (value, value.as_u64()) {
        (Value::String(text), _) if name == "until" || name.ends_with("_at") => {
            text.parse().map_or(text.clone(), words::time)
        }
        (Value::String(text), _) => text.clone(),
        (Value::Null, _) => "none".into(),
        (_, Some(bytes)) if name.starts_with("bytes") => words::size(bytes),
        _ => value.to_string(),
    };
    match (text.parse(), text.char_indices().nth(MAX_VALUE_CHARS)) {
        (Ok(run), _) if name == "run" => parts::link(&links::run(run, ""), &text[..8]),
        (_, Some((end, _))) => html! { (text[..end]) "…" },
        _ => html! { (text) },
    }
}
