//! One site: its policy in words, its calendar, and a month's backups with what becomes of each.

use std::collections::HashMap;

use axum::response::Response;
use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use maud::{Markup, html};
use offcut_service::views::calendar::{Backup, Calendar, Fate};
use offcut_shared::Result;

use super::calendar::{self, Month};
use crate::fields::ROWS;
use crate::frame::{self, Tab};
use crate::parts::Column::{Number, Short, Subject, Words};
use crate::parts::{self, cells};
use crate::visit::{Right, Visit};
use crate::{links, words};

pub async fn show(visit: &Visit) -> Result<Response> {
    let site = visit.operations.site(visit.env()?, visit.fields.text("name")).await?;
    let content = visit.slowly("Looking at the backups", |visit, _| contents(visit)).await;
    frame::page(visit, Tab::Sites, &site.name, content)
}

async fn contents(visit: Visit) -> Result<Markup> {
    let (env, name) = (visit.env()?, visit.fields.text("name"));
    let site = visit.operations.site_calendar(env, name).await?;
    let (address, zone) =
        (links::site(env, name, ""), site.policy.as_ref().map_or(Tz::UTC, |rules| rules.timezone));
    let months = calendar::months(&site.backups, zone);
    let chosen = months.iter().find(|month| month.key() == visit.fields.text("month")).or(months.first());
    let backups = match chosen {
        Some(month) => html! {
            section {
                h2 { "Calendar " span.note { "Choose a month to list its backups." } }
                (calendar::render(&months, month, &address, zone))
            }
            (of_month(&visit, &site, month, zone).await?)
        },
        None => parts::empty("No backup yet", html! { "Record one with " code { "offcut backup add" } "." }),
    };
    Ok(html! {
        @if let Some(reason) = &site.hold {
            p.notice.info { "This site is on hold, so none of its backups is deleted: " (reason) }
        }
        @if let Some(end) = site.site.ends_at {
            p.notice.warn { "This site is retired, and loses all its backups on " (parts::time(end)) "." }
        }
        section.beside {
            div {
                @match (&site.site.policy, &site.policy) {
                    (Some(policy), Some(rules)) => {
                        h2 { "Policy " (parts::link(&links::policy(policy), policy)) }
                        (parts::policy(rules))
                    }
                    _ => {
                        h2 { "No policy" }
                        p {
                            "The site keeps everything until "
                            code { "offcut site set" } " gives it one that exists."
                        }
                    }
                }
                p.note { "It has " (words::amount(site.site.backups, "backup", site.site.bytes)) "." }
            }
            (actions(&visit, env, &site))
        }
        (parts::notes("warn", "warning", &site.warnings, site.warnings.len() as u64))
        (backups)
    })
}

fn actions(visit: &Visit, env: &str, site: &Calendar) -> Markup {
    let at = |rest| links::site(env, &site.site.name, rest);
    html! {
        div.actions {
            @if site.hold.is_none() && visit.may(Right::Writer) { a.button href=(at("/hold")) { "Hold" } }
            @if visit.may(Right::Admin) {
                @if site.hold.is_some() { a.button href=(at("/lift-hold")) { "Lift the hold" } }
                @if site.site.retired_at.is_some() {
                    (visit.form(&at("/unretire"), html! { button { "Put back in service" } }))
                }
                @else { a.button href=(at("/retire")) { "Retire" } }
            }
        }
    }
}

async fn of_month(visit: &Visit, site: &Calendar, month: &Month<'_>, zone: Tz) -> Result<Markup> {
    let (env, skipped) =
        (visit.env()?, visit.fields.parsed::<usize>("after", "The page")?.unwrap_or_default());
    let shown = Vec::from_iter(month.backups.iter().rev().skip(skipped).take(ROWS as usize));
    let due = site.due_times(&shown).await?;
    let next = Some(skipped.saturating_add(shown.len())).filter(|next| *next < month.backups.len());
    let address = links::with(&links::site(env, &site.site.name, ""), &[("month", &month.key())]);
    let columns =
        [Subject("Backup"), Short("Taken"), Number("Size"), Short("State"), Words("Why"), Short("Goes")];
    Ok(html! {
        section #backups {
            h2 { "Backups of " (month.first_day.format("%B %Y").to_string()) }
            (parts::table(&columns, shown.iter().map(|backup| row(env, backup, &due, zone))))
            (parts::next_page(&address, next.map(|next| next.to_string()).as_deref()))
            p.note {
                "Times are in " (zone.name())
                ". Each date is as things stand, and a newer backup may change it."
            }
        }
    })
}

fn row(env: &str, backup: &Backup, due: &HashMap<i64, DateTime<Utc>>, zone: Tz) -> Vec<Markup> {
    let day = |at: DateTime<Utc>| at.with_timezone(&zone).format("%-d %b %Y").to_string();
    let goes = match backup.fate {
        Fate::Held => "Not while held".into(),
        Fate::Due => "In the next run".into(),
        Fate::Trashed(until) => format!("For good on {}", day(until)),
        Fate::Deleted(at) => format!("Went on {}", day(at)),
        Fate::Kept | Fate::Needed => match backup.record.and_then(|record| due.get(&record)) {
            Some(at) => day(*at),
            None => "No set date".into(),
        },
    };
    let traits = [
        backup.kind.map(|kind| words::capitalised(kind.name())),
        backup.parent.as_ref().map(|parent| format!("Builds on {parent}")),
        backup.class.as_ref().map(|class| format!("In {class}")),
        backup.move_to.map(|tier| format!("Moves to {tier} storage")),
    ];
    let (traits, (tone, state)) =
        (Vec::from_iter(traits.into_iter().flatten()), calendar::tone_and_name(backup.fate));
    cells![
        html! {
            (parts::link(&links::why(env, &backup.location), &backup.location))
            @if !traits.is_empty() { small { (traits.join(" · ")) } }
        },
        backup.taken_at.with_timezone(&zone).format("%-d %b, %H:%M").to_string(),
        parts::optional(backup.bytes.map(words::size)),
        html! {
            (parts::badge(tone, state)) @if backup.is_missing { " " (parts::badge("bad", "File missing")) }
        },
        html! {
            (backup.reason)
            @if let Some(run) = backup.run { " " (parts::link(&links::run(run, ""), "(its run)")) }
        },
        goes,
    ]
}
