//! The words and tables of a report, which the terminal and the page both show.

use std::collections::BTreeSet;

use offcut_service::report::words::{self, dollars, number, size};
use offcut_service::report::{EnvironmentReport, Report};
use offcut_shared::queue::runs::Run;

use crate::render::run_state;

pub use offcut_service::report::summary::{figures, headline};

pub struct Table {
    pub title: &'static str,
    /// The columns from `figures_from` on hold figures.
    pub columns: &'static [&'static str],
    pub figures_from: usize,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// Users' text is not escaped yet.
    pub cells: Vec<String>,
    /// What a bar beside the row shows.
    pub bytes: i64,
}

fn row<const N: usize>(bytes: i64, cells: [String; N]) -> Row {
    Row { cells: cells.into(), bytes }
}

pub fn causes(report: &Report) -> Table {
    let rows = report.causes.iter().map(|cause| {
        let (files, bytes) = (cause.deleted.files_deleted, cause.deleted.bytes_deleted);
        row(bytes, [words::cause(&cause.cause).into(), number(files), size(bytes)])
    });
    Table {
        title: "What was deleted",
        columns: &["Cause", "Files", "Size"],
        figures_from: 1,
        rows: rows.collect(),
    }
}

/// It has no rows while all that is billed is in the standard class.
pub fn classes(Report { bill, .. }: &Report) -> Table {
    let mut rows = Vec::from_iter(
        bill.classes
            .iter()
            .map(|own| row(own.bytes, [own.name.clone(), size(own.bytes), dollars(own.monthly_usd)])),
    );
    let hidden = [
        ("Old versions", bill.old_version_bytes, bill.old_versions_usd),
        ("Unfinished uploads", bill.unfinished_upload_bytes, bill.unfinished_uploads_usd),
    ];
    for (name, bytes, usd) in hidden.into_iter().filter(|(_, bytes, _)| *bytes > 0) {
        rows.push(row(bytes, [name.into(), size(bytes), dollars(usd)]));
    }
    if rows.iter().all(|row| row.cells[0] == "standard") {
        rows.clear();
    }
    Table { title: "Stored by class", columns: &["Class", "Size", "A month"], figures_from: 1, rows }
}

pub fn kept(report: &Report) -> Table {
    let rows = report.kept.iter().map(|kept| {
        let bytes = if kept.bytes > 0 { size(kept.bytes) } else { "-".into() };
        row(kept.bytes, [words::rule(&kept.rule).into(), number(kept.count), bytes])
    });
    let columns = &["Reason", "Count", "Size"];
    Table { title: "What is kept, and why", columns, figures_from: 1, rows: rows.collect() }
}

pub fn sites(report: &Report) -> Table {
    let rows = report.largest_sites.iter().map(|site| {
        let policy = site.policy.clone().unwrap_or_else(|| "none".into());
        row(
            site.bytes,
            [site.site.clone(), site.environment.clone(), policy, number(site.backups), size(site.bytes)],
        )
    });
    let columns = &["Site", "Environment", "Policy", "Backups", "Size"];
    Table { title: "Largest sites", columns, figures_from: 3, rows: rows.collect() }
}

pub fn environments(report: &Report) -> Table {
    let cells = |environment: &EnvironmentReport| {
        let unrecorded = environment.unrecorded.bytes + environment.unrecorded.orphaned_bytes;
        let scanned = |bytes: i64| environment.stored_bytes.map_or_else(|| "-".into(), |_| size(bytes));
        row(
            0,
            [
                environment.name.clone(),
                environment.mode.map_or_else(|| "forgotten".into(), |mode| mode.to_string()),
                scanned(environment.stored_bytes.unwrap_or_default()),
                scanned(unrecorded),
                size(environment.deleted.bytes_deleted),
                dollars(environment.monthly_savings_usd),
            ],
        )
    };
    let columns = &["Environment", "Mode", "Stored", "No record", "Deleted", "Monthly saving"];
    Table {
        title: "Environments",
        columns,
        figures_from: 2,
        rows: report.environments.iter().map(cells).collect(),
    }
}

pub fn runs(report: &Report) -> Table {
    let cells = |run: &Run| {
        let started = run.started_at.unwrap_or(run.created_at).format("%-d %b %Y, %H:%M");
        let (files, bytes) = (number(run.files_deleted), size(run.bytes_deleted));
        row(0, [started.to_string(), run.environment.clone(), run_state(run), files, bytes])
    };
    let columns = &["Started (UTC)", "Environment", "Result", "Files", "Deleted"];
    Table { title: "Last runs", columns, figures_from: 3, rows: report.runs.iter().map(cells).collect() }
}

/// The latest days first.
pub fn days(report: &Report, count: usize) -> Table {
    let rows = report.days.iter().rev().take(count).map(|day| {
        let [stored, without] =
            [day.stored_bytes, day.without_cleanup_bytes].map(|bytes| bytes.map_or_else(|| "-".into(), size));
        row(0, [day.day.to_string(), stored, without, size(day.deleted.bytes_deleted)])
    });
    let columns = &["Day", "Stored", "Without cleanup", "Deleted"];
    Table { title: "Last days", columns, figures_from: 1, rows: rows.collect() }
}

/// How the savings are worked out, with the prices used. `None` without an environment.
pub fn prices(report: &Report) -> Option<String> {
    const NAMED: usize = 5;
    let prices = report.environments.iter().filter_map(|environment| environment.price);
    let prices = BTreeSet::from_iter(prices.map(|price| {
        format!("${}{}", price.usd_per_gb_month, if price.default { " (a default)" } else { "" })
    }));
    let more = if prices.len() > NAMED { " and others" } else { "" };
    (!prices.is_empty()).then(|| {
        format!(
            "Savings are estimates, and leave out what versioning still holds. A month of 2³⁰ bytes, the \
             providers' GB, is priced at {}{more} in the standard class.",
            Vec::from_iter(prices.into_iter().take(NAMED)).join(", ")
        )
    })
}
