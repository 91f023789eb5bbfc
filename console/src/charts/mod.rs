//! The charts that the console and the report's page share. A page that shows one includes [`STYLE`].

mod drawing;

use maud::{Markup, PreEscaped, html};
use offcut_service::report::Report;

use drawing::Screen;

pub const STYLE: &str = include_str!("charts.css");

/// About a quarter, in which a bar for each day is still wide enough to see on a phone.
const BAR_DAYS: usize = 90;

/// What is stored, and would be without cleanup, with its legend. `None` if nothing is measured or projected.
pub fn storage_over_time(report: &Report) -> anyhow::Result<Option<Markup>> {
    let ahead = &report.projection.points;
    let label = "Stored bytes over time, with and without cleanup";
    Ok(figure(label, |screen| drawing::stored(&report.days, ahead, screen))?.map(|chart| {
        html! {
            ul.legend {
                li.with { "With cleanup" }
                li.without { "Without cleanup" }
                li.gap { "Deleted" }
                @if !ahead.is_empty() { li.ahead { "Projected" } }
            }
            (chart)
            @if ahead.is_empty() { p.note { "There is no projection, since no backup has a known size." } }
        }
    }))
}

/// `None` until there are two days to compare.
pub fn deleted_each_day(report: &Report) -> anyhow::Result<Option<Markup>> {
    let recent = &report.days[report.days.len().saturating_sub(BAR_DAYS)..];
    figure("Bytes deleted on each day", |screen| drawing::deleted(recent, screen))
}

/// A drawing holds only dates and sizes, and none of a user's text, so it needs no escaping.
fn figure(
    label: &str,
    draw: impl Fn(Screen) -> anyhow::Result<Option<String>>,
) -> anyhow::Result<Option<Markup>> {
    Ok(draw(Screen::Wide)?.zip(draw(Screen::Narrow)?).map(|(wide, narrow)| {
        html! {
            figure role="img" aria-label=(label) {
                div.wide { (PreEscaped(wide)) }
                div.narrow { (PreEscaped(narrow)) }
            }
        }
    }))
}
