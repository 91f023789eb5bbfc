use std::path::PathBuf;

use anyhow::Result;
use offcut_service::report::{Report, Urgency};
use offcut_shared::protocol::text::printable;

use crate::census;
use crate::context::{Context, Exit};
use crate::sections::{self, Table};
use crate::{html, render};

/// The most rows of one table, and the most things that need attention.
const ROWS: usize = 20;
const DAYS: usize = 7;

/// Show what was saved, what is kept, and what needs attention. It lists no bucket
#[derive(clap::Args)]
#[command(after_help = "Example: offcut report prod --html report.html")]
pub struct Args {
    /// Only this environment
    env: Option<String>,
    /// Write it as one self-contained page, with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let report = context.client().await?.report(args.env.as_deref()).await?;
    let Some(file) = &args.html else { return context.show(&report, || text(&report)) };
    html::write(&report, None, file)?;
    context.show(&report, || {
        format!("{}\nWrote {}.", sections::headline(&report), printable(&file.to_string_lossy()))
    })
}

fn text(report: &Report) -> String {
    let figures =
        sections::figures(report).into_iter().map(|figure| [figure.label.into(), figure.value, figure.note]);
    let mut parts = vec![sections::headline(report), render::table(&[], figures)];
    let tables = [
        sections::environments(report),
        sections::classes(report),
        sections::causes(report),
        sections::kept(report),
        sections::sites(report),
        sections::days(report, DAYS),
        sections::runs(report),
    ];
    parts.extend(
        tables.into_iter().chain(census::of_report(report)).filter(|table| !table.rows.is_empty()).map(table),
    );
    if !report.attention.is_empty() {
        parts.push(attention(report));
    }
    parts.extend(sections::prices(report));
    let name = report.environment.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    parts.push(format!("For a page with charts: offcut report{name} --html report.html"));
    parts.join("\n\n")
}

fn table(Table { title, columns, figures_from, rows }: Table) -> String {
    let headings = Vec::from_iter(columns.iter().map(|column| column.to_uppercase()));
    let more = more(rows.len());
    let rows = rows.into_iter().take(ROWS).map(|row| row.cells);
    format!("{title}\n{}{more}", render::aligned(&headings, rows, |at| at >= figures_from))
}

fn attention(report: &Report) -> String {
    let mut text = "Needs attention".to_owned();
    for item in report.attention.iter().take(ROWS) {
        let urgency = if item.urgency == Urgency::Problem { "Problem" } else { "Advice " };
        let name = item.environment.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        text += &format!("\n{urgency}  {name}{}", printable(&item.message));
        text.extend(item.command.iter().map(|command| format!("\n           {command}")));
    }
    text + &more(report.attention.len())
}

fn more(total: usize) -> String {
    if total > ROWS { format!("\n... and {} more: see --output json", total - ROWS) } else { String::new() }
}
