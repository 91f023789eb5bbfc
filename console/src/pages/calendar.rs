//! A site's backups as a calendar: a line for each month, and a square for each day.

use chrono::{Datelike, NaiveDate};
use chrono_tz::Tz;
use maud::{Markup, html};
use offcut_service::views::calendar::{Backup, Fate};

use crate::{links, words};

pub struct Month<'a> {
    pub first_day: NaiveDate,
    /// Oldest first.
    pub backups: &'a [Backup],
}

impl Month<'_> {
    /// How an address names it.
    pub fn key(&self) -> String {
        self.first_day.format("%Y-%m").to_string()
    }
}

fn day_of(backup: &Backup, zone: Tz) -> NaiveDate {
    backup.taken_at.with_timezone(&zone).date_naive()
}

/// The months that have or had a backup, newest first.
pub fn months(backups: &[Backup], zone: Tz) -> Vec<Month<'_>> {
    let first_day = |backup: &Backup| day_of(backup, zone).with_day(1).unwrap_or_default();
    let months = backups.chunk_by(|a, b| first_day(a) == first_day(b)).rev();
    months.map(|backups| Month { first_day: first_day(&backups[0]), backups }).collect()
}

pub fn tone_and_name(fate: Fate) -> (&'static str, &'static str) {
    match fate {
        Fate::Held => ("info", "Held"),
        Fate::Kept => ("good", "Kept"),
        Fate::Needed => ("good needed", "Needed"),
        Fate::Due => ("warn", "Due"),
        Fate::Trashed(_) => ("quiet trashed", "In the trash"),
        Fate::Deleted(_) => ("quiet", "Deleted"),
    }
}

pub fn render(months: &[Month], chosen: &Month, address: &str, zone: Tz) -> Markup {
    let all = || months.iter().flat_map(|month| month.backups);
    let at_any_time = Default::default();
    let fates = [
        Fate::Kept,
        Fate::Needed,
        Fate::Held,
        Fate::Due,
        Fate::Trashed(at_any_time),
        Fate::Deleted(at_any_time),
    ];
    html! {
        div.calendar {
            div.month aria-hidden="true" {
                span {}
                span.days.numbers { @for day in 1..=31 { span { @if day == 1 || day % 5 == 0 { (day) } } } }
            }
            @for month in months {
                @let present = month.backups.iter().filter(|backup| backup.record.is_some()).count();
                a.month href={ (links::with(address, &[("month", &month.key())])) "#backups" }
                    aria-current=[(month.first_day == chosen.first_day).then_some("true")] {
                    span { (month.first_day.format("%b %Y").to_string()) }
                    span.days aria-hidden="true" { (days(month, zone)) }
                    span.tally {
                        " " (words::number(present)) " of " (words::number(month.backups.len())) " left"
                    }
                }
            }
        }
        ul.key {
            @for (tone, name) in fates.map(tone_and_name) {
                @if all().any(|backup| tone_and_name(backup.fate).0 == tone) {
                    li { span class={ "day " (tone) } {} (name) }
                }
            }
            @if all().any(|backup| backup.class.is_some()) {
                li { span.day.good.colder {} "In a colder class" }
            }
            @if all().any(|backup| backup.is_missing) { li { span.day.bad {} "File missing" } }
            @if all().any(|backup| backup.kind.is_some()) {
                li.letters { "F full, D differential, I incremental" }
            }
        }
    }
}

/// A day with several backups shows the safest of them.
fn days(month: &Month, zone: Tz) -> Markup {
    let mut days: Vec<Option<&Backup>> = vec![None; month.first_day.num_days_in_month().into()];
    for backup in month.backups {
        let day = &mut days[day_of(backup, zone).day0() as usize];
        *day = day.iter().copied().chain([backup]).min_by_key(|own| (own.is_missing, own.fate));
    }
    html! {
        @for day in days {
            @if let Some(backup) = day {
                @let (tone, name) = if backup.is_missing { ("bad", "File missing") } else {
                    tone_and_name(backup.fate)
                };
                span class={ "day " (tone) @if backup.class.is_some() { " colder" } }
                    title={ (day_of(backup, zone).format("%-d %b").to_string()) ". " (name) ": " (backup.reason) } {
                    @if let Some(kind) = backup.kind { (kind.name()[..1].to_uppercase()) }
                }
            } @else { span.day {} }
        }
    }
}
