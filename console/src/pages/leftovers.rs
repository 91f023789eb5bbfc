//! Files and table directories that have no record: choosing among them, and deleting exactly those.

use axum::response::Response;
use maud::{Markup, html};
use offcut_service::leftovers::{DEFAULT_OLDER_THAN_DAYS, Leftover, Query, Search};
use offcut_shared::{Code, Result};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::frame::{self, Tab};
use crate::links;
use crate::parts::Column::{self, Number, Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::Visit;
use crate::words::{self, amount, number, size};

/// How many leftovers one page lists.
const LISTED: usize = 500;
const DAYS: &str = "Older than, in days";
const COLUMNS: [Column; 5] =
    [Subject("Location"), Number("Files"), Number("Size"), Short("Newest file"), Words("State")];

/// A browser rewrites the line breaks in a form's values, which would name another file.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

/// A leftover as a form carries it, with the size that the list showed.
struct Choice {
    location: String,
    bytes: u64,
}

impl Choice {
    fn write(location: &str, bytes: u64) -> String {
        format!("{bytes} {}", utf8_percent_encode(location, ESCAPED))
    }

    fn all(visit: &Visit) -> Result<Vec<Self>> {
        let read = |value: &str| {
            let (bytes, location) = value.split_once(' ')?;
            Some(Self {
                bytes: bytes.parse().ok()?,
                location: percent_decode_str(location).decode_utf8().ok()?.into(),
            })
        };
        let choices: Option<_> = visit.fields.all("chosen").into_iter().map(read).collect();
        choices.ok_or_else(|| Code::InvalidInput.error("the choice is not one that the list offered"))
    }
}

fn noun(visit: &Visit) -> &'static str {
    if is_of_directories(visit) { "directory" } else { "file" }
}

fn is_of_directories(visit: &Visit) -> bool {
    visit.fields.text("kind") == "directories"
}

fn query(visit: &Visit) -> Result<Query> {
    let prefix = visit.fields.given("folder").unwrap_or(".").into();
    Ok(Query {
        search: if is_of_directories(visit) { Search::Orphans } else { Search::Unrecorded { prefix } },
        older_than_days: visit.fields.parsed("days", DAYS)?.unwrap_or(DEFAULT_OLDER_THAN_DAYS),
        time_limit: Some(visit.console.time_limit),
        after: visit.fields.given("after").map(Into::into),
        trust_source: false,
    })
}

/// An address under the environment that carries the visit's search.
fn address(visit: &Visit, rest: &str) -> Result<String> {
    let search = ["kind", "folder", "days"].map(|name| (name, visit.fields.text(name)));
    Ok(links::with(&links::environment(visit.env()?, rest), &search))
}

fn row(leftover: &Leftover, subject: Markup) -> Vec<Markup> {
    let state = match &leftover.kept_because {
        Some(cause) => format!("Kept: {cause}"),
        None if leftover.recent => "Kept: too new".into(),
        None if leftover.deleted && leftover.trashed_until.is_some() => "In the trash".into(),
        None if leftover.deleted => "Deleted".into(),
        None => "Can go".into(),
    };
    let newest = parts::optional(leftover.newest_file_at.map(parts::time));
    cells![subject, number(leftover.files), size(leftover.bytes), newest, state]
}

pub async fn list(visit: &Visit) -> Result<Response> {
    let (visit, found) = match query(visit) {
        Ok(query) => {
            (visit.clone(), visit.slowly("Looking through the storage", |visit, _| found(visit, query)).await)
        }
        Err(error) => (visit.refused(error), html! {}),
    };
    let content = html! {
        section { form.filters action=(links::environment(visit.env()?, "/leftovers")) {
            div.field {
                label for="kind" { "Look for" }
                select #kind name="kind" {
                    option value="files" { "Files with no record" }
                    option value="directories" selected[is_of_directories(&visit)] {
                        "Orphaned table directories"
                    }
                }
            }
            (visit.input("folder", "Files in the folder", "Empty for the whole root."))
            (visit.input("days", DAYS, &format!("Empty for {DEFAULT_OLDER_THAN_DAYS}.")))
            button { "Look" }
        } }
        (found)
    };
    frame::page(&visit, Tab::Leftovers, "Leftovers", content)
}

async fn found(visit: Visit, query: Query) -> Result<Markup> {
    let mut found = visit.operations.leftovers(visit.env()?, query).await?;
    found.locations.sort_by_key(|leftover| !leftover.is_deletable());
    let (all, list) = (&found.locations, address(&visit, "/leftovers")?);
    let bytes = all.iter().fold(0_u64, |sum, leftover| sum.saturating_add(leftover.bytes));
    let subject = |leftover: &Leftover| match leftover.is_deletable() {
        true => {
            parts::choice("chosen", &Choice::write(&leftover.location, leftover.bytes), &leftover.location)
        }
        false => html! { (leftover.location) },
    };
    let root = visit.environment()?.root.url();
    let choices = html! {
        input type="hidden" name="root" value=(root);
        @if all.iter().any(Leftover::is_deletable) {
            div.beside.toolbar { (parts::choose_all()) button { "Delete the chosen" } }
        }
        (parts::table(&COLUMNS, all.iter().take(LISTED).map(|leftover| row(leftover, subject(leftover)))))
        @if all.len() > LISTED {
            p.note { "These are the first " (LISTED) ". Others appear once these have gone." }
        }
    };
    Ok(html! {
        (parts::notes("warn", "warning", &found.warnings, found.warnings.len() as u64))
        @if !found.complete {
            p.notice.warn {
                "The search stopped at its time limit, so there may be more."
                @if found.next.is_none() { " Name a folder to look in." }
            }
        }
        @if !all.is_empty() {
            section {
                h2 { (amount(all.len(), noun(&visit), bytes)) " with no record" } (visit.form(&list, choices))
            }
        } @else if found.complete {
            (parts::empty("No leftovers", html! {
                "Everything here has a record. Try the other kind, or another folder."
            }))
        }
        (parts::next_page(&list, found.next.as_deref()))
    })
}

pub async fn ask_to_delete(visit: &Visit) -> Result<Response> {
    let (chosen, list, trash) =
        (Choice::all(visit)?, address(visit, "/leftovers")?, visit.environment()?.trash);
    if chosen.is_empty() {
        return self::list(
            &visit.refused(Code::InvalidInput.error("nothing is chosen: tick what should go")),
        )
        .await;
    }
    let bytes = chosen.iter().fold(0_u64, |sum, choice| sum.saturating_add(choice.bytes));
    let deed = format!("Delete {}", amount(chosen.len(), noun(visit), bytes));
    let answers = html! {
        @for choice in &chosen {
            input type="hidden" name="chosen" value=(Choice::write(&choice.location, choice.bytes));
        }
        input type="hidden" name="root" value=(visit.fields.text("root"));
        input type="hidden" name="trash" value=(trash.map(String::from).unwrap_or_default());
        (parts::answers("danger", &deed, &list))
    };
    let rows = chosen.iter().map(|choice| cells![choice.location, size(choice.bytes)]);
    let content = html! {
        section.stack {
            p { (words::way_back(trash)) " Each is checked again, and stays if it is newer or in use by then." }
            (visit.form(&address(visit, "/leftovers/delete")?, answers))
        }
        section { (parts::table(&[Subject("Location"), Number("Size")], rows)) }
    };
    frame::page(visit, Tab::Leftovers, &format!("{deed}?"), content)
}

pub async fn delete(visit: &Visit) -> Result<Response> {
    let (operations, env, stop) =
        (visit.operations.clone(), visit.env()?.to_owned(), visit.console.stop.clone());
    let query = query(visit)?;
    let terms = (visit.fields.text("root").to_owned(), visit.fields.parsed("trash", "The trash")?);
    let shown = Vec::from_iter(Choice::all(visit)?.into_iter().map(|choice| choice.location));
    let asked = shown.len();
    // The call keeps its own time limit. In a task of its own, it writes its event even if the browser leaves.
    let call = async move { operations.delete_leftovers_as_shown(&env, query, shown, terms, &stop).await };
    let done = match visit.console.tasks.spawn(call).await? {
        Ok(done) => done,
        // What was chosen under another root has to be chosen again.
        Err(error) if visit.environment()?.root.url() != visit.fields.text("root") => return Err(error),
        Err(error) => return ask_to_delete(&visit.refused(error)).await,
    };
    let gone = Vec::from_iter(done.locations.iter().filter(|leftover| leftover.deleted));
    let bytes: u64 = gone.iter().map(|leftover| leftover.bytes_deleted + leftover.bytes_trashed).sum();
    let content = html! {
        @if !done.complete { p.notice.warn { "That is as far as one request goes. Choose the rest again." } }
        @else if gone.len() < asked {
            p.notice.warn { (number(asked - gone.len())) " of the chosen stayed, or had gone already." }
        }
        @if let Some(cause) = &done.not_freed_because {
            p.notice.info { "The store goes on billing the files, because " (cause) "." }
        }
        (parts::notes("warn", "warning", &done.warnings, done.warnings.len() as u64))
        @if !done.locations.is_empty() {
            section {
                (parts::table(&COLUMNS, done.locations.iter().map(|leftover| row(leftover, html! {
                    (leftover.location)
                }))))
            }
        }
        p { (parts::link(&address(visit, "/leftovers")?, "Back to the leftovers")) }
    };
    frame::page(
        visit,
        Tab::Leftovers,
        &format!("Deleted {}", amount(gone.len(), noun(visit), bytes)),
        content,
    )
}
