//! What keeps a location and until when, or which run deleted it and why.

use axum::response::Response;
use maud::{Markup, html};
use offcut_service::why::Explanation;
use offcut_shared::Result;
use offcut_shared::safety::deletions::DeletionState;
use offcut_shared::safety::deletions::history::Deletion;

use crate::frame::{self, Tab};
use crate::parts::Column::{Number, Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::{Right, Visit};
use crate::{links, words};

/// The start of the line that stands, for a scoped token, in place of what other environments keep.
const NOT_TOLD: &str = "the root is shared";

pub async fn show(visit: &Visit) -> Result<Response> {
    let card = visit.slowly("Asking why", |visit, _| async move {
        card(&visit, visit.env()?, visit.fields.text("location")).await
    });
    frame::page(visit, Tab::Other, "Why it stays or went", card.await)
}

/// The tone and the words of the short answer.
fn verdict(why: &Explanation) -> (&'static str, &'static str) {
    let has_gone = |last: &Deletion| last.state == DeletionState::Done && last.restored_at.is_none();
    match &why.record {
        Some(item) if item.goes() => ("warn", "Due"),
        Some(_) => ("good", "Kept"),
        None if why.in_trash.is_some() => ("warn", "In the trash"),
        None if why.used_by.iter().any(|user| !user.starts_with(NOT_TOLD)) => ("good", "In use"),
        None if why.deletions.first().is_some_and(has_gone) => ("quiet", "Deleted"),
        None => ("quiet", "No record"),
    }
}

pub async fn card(visit: &Visit, env: &str, location: &str) -> Result<Markup> {
    let why = visit.operations.why(env, location).await?;
    let (record, (tone, verdict)) = (why.record.as_ref(), verdict(&why));
    let site = record.and_then(|item| item.site.as_ref());
    let stays = why.until.map(|until| {
        html! { (parts::time(until)) @if site.is_some() { ", unless a newer backup takes its place sooner" } }
    });
    let trashed = why.in_trash.as_ref().map(|entry| {
        let restore =
            links::with(&links::environment(env, "/trash/restore"), &[("id", &entry.id.to_string())]);
        html! {
            (parts::time(entry.until)) ". "
            @if visit.may(Right::Admin) {
                (parts::link(&restore, "Restore it"))
            } @else { "An admin can restore it." }
        }
    });
    let users =
        (!why.used_by.is_empty()).then(|| html! { ul { @for user in &why.used_by { li { (user) } } } });
    let facts = vec![
        ("Environment", Some(parts::link(&links::environment(env, ""), env))),
        ("Because", record.map(|item| html! { (words::capitalised(&item.reason)) })),
        ("Warning", why.problem.as_ref().map(|problem| html! { (words::capitalised(problem)) })),
        ("Stays until", stays),
        ("In the trash until", trashed),
        ("Site", site.map(|name| parts::link(&links::site(env, name, ""), name))),
        ("Name", record.and_then(|item| item.name.as_ref()).map(|name| html! { (name) })),
        ("Taken", record.and_then(|item| item.taken_at).map(parts::time)),
        ("Size", record.and_then(|item| item.bytes).map(|bytes| html! { (words::size(bytes)) })),
        ("Other uses", users),
    ];
    let columns = [Subject("Location"), Short("What happened"), Short("When"), Number("Size"), Words("Why")];
    Ok(html! {
        section.stack {
            h2 { (why.location) " " (parts::badge(tone, verdict)) }
            (parts::facts(facts))
            @if !why.deletions.is_empty() {
                (parts::table(&columns, why.deletions.iter().map(deletion)))
            } @else if record.is_none() && why.in_trash.is_none() && why.used_by.is_empty() {
                p {
                    "Offcut has no record here, knows of nothing that uses it, and has deleted nothing here. "
                    "Check the spelling, or search for the site."
                }
            }
        }
    })
}

fn deletion(deletion: &Deletion) -> Vec<Markup> {
    let (what, at) = match (deletion.state, deletion.ended_at) {
        (DeletionState::Done, Some(at)) if deletion.trashed_until.is_some() => ("Put in the trash", at),
        (DeletionState::Done, Some(at)) => ("Deleted", at),
        (_, Some(at)) => ("Stopped deleting", at),
        (_, None) => ("Began deleting", deletion.started_at),
    };
    cells![
        deletion.location,
        html! {
            (what) " by "
            @if let Some(run) = deletion.run {
                (parts::link(&links::run(run, ""), "a run"))
            } @else { "a person" }
            @if let Some(at) = deletion.restored_at { small { "Restored on " (parts::time(at)) } }
        },
        parts::time(at),
        words::size(deletion.bytes_deleted + deletion.bytes_trashed),
        html! { (deletion.reason) @if let Some(note) = &deletion.note { "; " (note) } },
    ]
}
