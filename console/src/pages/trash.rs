//! The trash: choosing entries, and restoring or deleting exactly those.

use axum::response::Response;
use maud::{Markup, html};
use offcut_service::trash::{Entry, Restoration};
use offcut_shared::{Code, Result};

use crate::frame::{self, Tab};
use crate::links;
use crate::parts::Column::{self, Number, Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::{Right, Visit};
use crate::words::{self, amount, count, size};

const COLUMNS: [Column; 5] =
    [Subject("Location"), Words("Why it went"), Number("Size"), Short("Trashed"), Short("Goes for good")];

fn row(entry: &Entry, subject: Markup) -> Vec<Markup> {
    cells![subject, entry.reason, size(entry.bytes), parts::time(entry.trashed_at), parts::time(entry.until)]
}

fn back(visit: &Visit) -> Result<Markup> {
    Ok(parts::link(&links::environment(visit.env()?, "/trash"), "Back to the trash"))
}

pub async fn list(visit: &Visit) -> Result<Response> {
    frame::page(
        visit,
        Tab::Trash,
        "Trash",
        visit.slowly("Looking in the trash", |visit, _| entries(visit)).await,
    )
}

async fn entries(visit: Visit) -> Result<Markup> {
    let (env, may_choose) = (visit.env()?, visit.may(Right::Admin));
    let page = visit.operations.trash(env, &visit.fields.cursor()).await?;
    if page.items.is_empty() {
        return Ok(match visit.environment()?.trash {
            Some(time) => parts::empty(
                "The trash is empty",
                html! {
                    "What is deleted waits here for " (words::span(time)) ". "
                    a href=(links::environment(env, "/plan")) { "See what is due" } "."
                },
            ),
            None => parts::empty(
                "The trash is off",
                html! {
                    "Nothing that is deleted can be brought back. To turn it on: "
                    code { "offcut env update " (env) " --trash 7d" }
                },
            ),
        });
    }
    let all = visit.operations.trash_contents(env).await?;
    let subject = |entry: &Entry| match may_choose {
        true => parts::choice("id", &entry.id.to_string(), &entry.location),
        false => parts::link(&links::why(env, &entry.location), &entry.location),
    };
    Ok(html! {
        p {
            "The trash has " (amount(all.entries, "item", all.bytes))
            ", which can be brought back, and is billed until it goes for good."
        }
        section { form action=(links::environment(env, "/trash/restore")) {
            @if may_choose {
                div.beside.toolbar {
                    (parts::choose_all())
                    div.actions {
                        button { "Restore the chosen" }
                        button formaction=(links::environment(env, "/trash/delete")) { "Delete the chosen" }
                    }
                }
            }
            (parts::table(&COLUMNS, page.items.iter().map(|entry| row(entry, subject(entry)))))
            (parts::next_page(&links::environment(env, "/trash"), page.next.as_deref()))
        } }
    })
}

fn chosen(visit: &Visit) -> Result<Vec<i64>> {
    let ids = visit.fields.all("id").into_iter().map(str::parse).collect::<Result<_, _>>();
    ids.map_err(|_| Code::InvalidInput.error("an entry of the trash is named by its number"))
}

/// `question` gives the title, the consequence and the button's tone for an amount. The answer names the entries that
/// this page lists.
async fn ask(
    visit: &Visit,
    rest: &str,
    question: fn(&str) -> (String, &'static str, &'static str),
) -> Result<Response> {
    let env = visit.env()?;
    let entries = visit.operations.chosen_trash(env, &chosen(visit)?).await?;
    if entries.is_empty() {
        let next = html! {
            "Tick what you mean. What was chosen earlier may have left the trash since. " (back(visit)?)
        };
        return frame::page(visit, Tab::Trash, "Trash", parts::empty("Nothing in the trash is chosen", next));
    }
    let bytes = entries.iter().fold(0_i64, |sum, entry| sum.saturating_add(entry.bytes));
    let (deed, consequence, tone) = question(&amount(entries.len(), "item", bytes));
    let ids = Vec::from_iter(entries.iter().map(|entry| entry.id.to_string()));
    let action = links::with(
        &links::environment(env, rest),
        &Vec::from_iter(ids.iter().map(|id| ("id", id.as_str()))),
    );
    let content = html! {
        section.stack {
            p { (consequence) }
            (visit.form(&action, parts::answers(tone, &deed, &links::environment(env, "/trash"))))
        }
        section { (parts::table(&COLUMNS, entries.iter().map(|entry| row(entry, html! { (entry.location) })))) }
    };
    frame::page(visit, Tab::Trash, &format!("{deed}?"), content)
}

pub async fn ask_to_restore(visit: &Visit) -> Result<Response> {
    const CONSEQUENCE: &str = "They come back with any backup in the trash that they build on, and are put on hold. \
        Nothing is overwritten.";
    ask(visit, "/trash/restore", |amount| (format!("Restore {amount}"), CONSEQUENCE, "primary")).await
}

pub async fn ask_to_delete(visit: &Visit) -> Result<Response> {
    const CONSEQUENCE: &str = "This cannot be undone. Whatever is held or in use stays.";
    ask(visit, "/trash/delete", |amount| (format!("Delete {amount} for good"), CONSEQUENCE, "danger")).await
}

pub async fn restore(visit: &Visit) -> Result<Response> {
    let (operations, env, ids) = (visit.operations.clone(), visit.env()?.to_owned(), chosen(visit)?);
    let call = |stop| async move { operations.restore_chosen(&env, &ids, &stop).await };
    let restoration = visit.console.within_limit(call).await?;
    show_restoration(visit, Tab::Trash, &restoration, back(visit)?)
}

/// Offers to send the same form again, after a call that stopped at its time limit.
fn go_on(visit: &Visit, is_complete: bool) -> Markup {
    html! {
        @if !is_complete {
            section.warn.beside {
                p { "That is as far as one request goes. The rest is still in the trash." }
                (visit.form(&visit.address, html! { button.primary { "Continue" } }))
            }
        }
    }
}

pub fn show_restoration(
    visit: &Visit,
    tab: Tab,
    restoration: &Restoration,
    back: Markup,
) -> Result<Response> {
    let content = html! {
        @if restoration.restored > 0 {
            p.notice.good { "What came back is on hold, so no run deletes it again until an admin lifts that." }
        }
        (go_on(visit, restoration.complete))
        (parts::notes("bad", "failure", &restoration.failures, restoration.failure_count))
        p { (back) }
    };
    let title = format!("Restored {}", amount(restoration.restored, "item", restoration.bytes_restored));
    frame::page(visit, tab, &title, content)
}

pub async fn delete(visit: &Visit) -> Result<Response> {
    let (operations, env, ids) = (visit.operations.clone(), visit.env()?.to_owned(), chosen(visit)?);
    let emptied = visit
        .console
        .within_limit(|stop| async move { operations.empty_chosen(&env, &ids, &stop).await })
        .await?;
    let content = html! {
        @if let Some(cause) = &emptied.not_freed_because {
            p.notice.info { "The store goes on billing the files, because " (cause) "." }
        }
        (go_on(visit, emptied.complete))
        @if !emptied.kept.is_empty() {
            section.warn {
                h2 { (count(emptied.kept_count, "item")) " stayed" }
                @let rows = emptied.kept.iter().map(|kept| cells![kept.location, kept.reason]);
                (parts::table(&[Subject("Location"), Words("Why")], rows))
            }
        }
        p { (back(visit)?) }
    };
    frame::page(
        visit,
        Tab::Trash,
        &format!("Deleted {} for good", amount(emptied.emptied, "item", emptied.bytes_deleted)),
        content,
    )
}
