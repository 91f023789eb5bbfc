//! A report in one sentence and a few figures, as the terminal, its page and the console give it.

use super::Report;
use super::words::{count, dollars, size};

pub fn headline(report: &Report) -> String {
    let due: i64 = report.environments.iter().map(|environment| environment.bytes_due).sum();
    let deeds = match (report.deleted.bytes_deleted, report.bill.bytes_moved) {
        (0, 0) if due > 0 => return format!("Nothing has been deleted yet, and {} is due to go.", size(due)),
        (0, 0) => return "Nothing has been deleted yet.".into(),
        (deleted, 0) => format!("deleted {}", size(deleted)),
        (0, moved) => format!("moved {} to colder classes", size(moved)),
        (deleted, moved) => format!("deleted {} and moved {} to colder classes", size(deleted), size(moved)),
    };
    match report.monthly_savings_usd {
        usd @ ..-0.005 => format!(
            "Cleanup has {deeds}, which costs about {} a month until the originals go.",
            dollars(-usd)
        ),
        ..0.005 => format!("Cleanup has {deeds}."),
        usd => format!("Cleanup has {deeds}, which saves about {} a month.", dollars(usd)),
    }
}

pub struct Figure {
    pub label: &'static str,
    pub value: String,
    pub note: String,
}

pub fn figures(report: &Report) -> Vec<Figure> {
    let (deleted, unrecorded) = (report.deleted, report.unrecorded);
    let stored = match (report.stored_bytes, unrecorded.bytes + unrecorded.orphaned_bytes) {
        (None, _) => ("Unknown".into(), "until the first run".into()),
        (Some(bytes), 0) => (size(bytes), "as last measured".into()),
        (Some(bytes), loose) => (size(bytes), format!("{} had no record at the last scan", size(loose))),
    };
    let mut files = count(deleted.files_deleted, "file");
    if deleted.bytes_not_freed > 0 {
        files += &format!(", and the store held on to {}", size(deleted.bytes_not_freed));
    }
    let mut estimate = "an estimate".to_owned();
    if report.early_deletion_usd > 0.0 {
        estimate +=
            &format!(", before one-off early-deletion charges of {}", dollars(report.early_deletion_usd));
    }
    if report.bill.files_moved > 0 {
        let (saved, cost) = (dollars(report.bill.move_savings_usd), dollars(report.bill.move_cost_usd));
        estimate += &format!(", with {saved} from moves that cost {cost} once");
    }
    let mut figures = vec![
        Figure { label: "Stored now", value: stored.0, note: stored.1 },
        Figure { label: "Deleted so far", value: size(deleted.bytes_deleted), note: files },
        Figure { label: "Monthly saving", value: dollars(report.monthly_savings_usd), note: estimate },
    ];
    figures.extend((report.trash_files > 0).then(|| Figure {
        label: "In the trash",
        value: size(report.trash_bytes),
        note: format!("{}, not yet saved", count(report.trash_files, "file")),
    }));
    figures.extend(report.projection.points.last().map(|point| Figure {
        label: "In 12 months",
        value: dollars(point.monthly_savings_usd),
        note: format!(
            "a month, projected, with {} stored instead of {}",
            size(point.stored_bytes),
            size(point.without_cleanup_bytes)
        ),
    }));
    figures
}
