//! The report as one page, with no script and nothing to fetch.

use std::path::Path;

use anyhow::Context;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use offcut_console::charts;
use offcut_service::report::{Attention, Report, Urgency};
use offcut_shared::protocol::text::printable;

use crate::census;
use crate::sections::{self, Table};

/// What is longer folds away after this many rows.
const UNFOLDED_ROWS: usize = 10;
const UNFOLDED_ATTENTION: usize = 6;

/// `notice` stands out at the top, for a page whose data is not real.
pub fn write(report: &Report, notice: Option<&str>, file: &Path) -> anyhow::Result<()> {
    let page = page(report, notice)?.into_string();
    std::fs::write(file, page).with_context(|| format!("cannot write the report to {}", file.display()))
}

fn page(report: &Report, notice: Option<&str>) -> anyhow::Result<Markup> {
    let scope =
        report.environment.as_ref().map_or("All environments".into(), |name| format!("Environment {name}"));
    let bars = charts::deleted_each_day(report)?;
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { "Storage cleanup report, " (report.generated_at.format("%-d %B %Y")) }
                style { (PreEscaped(charts::STYLE)) (PreEscaped(include_str!("page.css"))) }
            }
            body { main {
                header {
                    p.scope {
                        strong { "Storage cleanup report" }
                        span { (scope) }
                        span { (report.generated_at.format("%-d %B %Y, %H:%M UTC")) }
                        @if let Some(notice) = notice { mark { (notice) } }
                    }
                    h1 { (unbroken(&sections::headline(report))) }
                }
                dl.figures {
                    @for figure in sections::figures(report) {
                        div { dt { (figure.label) } dd.value { (figure.value) } dd.note { (unbroken(&figure.note)) } }
                    }
                }
                (over_time(report)?)
                (attention(&report.attention))
                div.pair { (section(sections::causes(report))) (section(sections::kept(report))) }
                (section(sections::classes(report)))
                @if let Some(bars) = bars { section { h2 { "Deleted each day" } (bars) } }
                (section(sections::environments(report)))
                @for table in census::of_report(report) { (section(table)) }
                (section(sections::sites(report)))
                (section(sections::runs(report)))
                (method(report))
            } }
        }
    })
}

/// Keeps each number on one line with its unit.
fn unbroken(text: &str) -> String {
    ["B", "kB", "MB", "GB", "TB", "PB"]
        .iter()
        .fold(text.into(), |text, unit| text.replace(&format!(" {unit}"), &format!("\u{a0}{unit}")))
}

fn over_time(report: &Report) -> anyhow::Result<Markup> {
    let chart = charts::storage_over_time(report)?;
    Ok(html! {
        section #storage {
            h2 { "Storage over time" }
            @if let Some(chart) = chart {
                (chart)
            } @else {
                p { "Nothing has been measured yet. Each run measures its environment, and adds to a chart here." }
                ol.steps {
                    li { "Record your backups and their policies." code { "offcut backup import ENV backups.csv" } }
                    li { "See what would go, and why. This deletes nothing." code { "offcut plan ENV" } }
                    li { "Clean up, after it has asked." code { "offcut run ENV" } }
                }
            }
        }
    })
}

fn attention(all: &[Attention]) -> Markup {
    let list = |items: &[Attention]| {
        html! {
            ul.attention { @for item in items {
                li {
                    @match item.urgency {
                        Urgency::Problem => span.tag.problem { "Problem" },
                        Urgency::Advice => span.tag { "Advice" },
                    }
                    p {
                        @if let Some(name) = &item.environment { strong { (name) } ": " }
                        (printable(&item.message))
                        @if let Some(command) = &item.command { code { (command) } }
                    }
                }
            } }
        }
    };
    let problems = all.iter().filter(|item| item.urgency == Urgency::Problem).count();
    let (shown, folded) =
        all.split_at(problems.clamp(UNFOLDED_ATTENTION, 2 * UNFOLDED_ATTENTION).min(all.len()));
    html! {
        section {
            h2 { "Needs attention" }
            @if all.is_empty() { p.note { "Nothing." } } @else { (list(shown)) }
            @if !folded.is_empty() { details { summary { (folded.len()) " more" } (list(folded)) } }
        }
    }
}

fn section(table: Table) -> Markup {
    let most = table.rows.iter().map(|row| row.bytes).max().unwrap_or_default();
    let rows = |rows: &[sections::Row]| {
        html! {
            table.many[table.columns.len() > 3] {
                thead { tr { @for (at, column) in table.columns.iter().enumerate() {
                    th.figure[at >= table.figures_from] scope="col" { (column) }
                } } }
                tbody { @for row in rows { tr { @for (at, cell) in row.cells.iter().enumerate() {
                    td.figure[at >= table.figures_from] data-label=(table.columns[at]) {
                        (printable(cell))
                        @if at == 0 && row.bytes > 0 {
                            span.share style=(format!("width:{:.1}%", row.bytes as f64 / most as f64 * 100.0)) {}
                        }
                    }
                } } } }
            }
        }
    };
    let (shown, folded) = table.rows.split_at(UNFOLDED_ROWS.min(table.rows.len()));
    html! {
        @if !shown.is_empty() {
            section {
                h2 { (table.title) }
                (rows(shown))
                @if !folded.is_empty() { details { summary { (folded.len()) " more" } (rows(folded)) } }
            }
        }
    }
}

fn method(report: &Report) -> Markup {
    html! {
        footer {
            h2 { "How these figures are made" }
            p {
                "Deletions are added up from Offcut's audit log. Stored sizes are measured at the end of each run. "
                "“Without cleanup” adds back everything deleted."
            }
            @if let Some(prices) = sections::prices(report) { p { (prices) } }
            @if !report.projection.assumptions.is_empty() {
                p { "The projection applies each site's policy month by month. " (report.projection.assumptions.join(" ")) }
            }
        }
    }
}
