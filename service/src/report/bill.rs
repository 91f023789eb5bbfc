//! What is stored and saved, at the price of each class.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use offcut_consumer::price::Prices;
use offcut_shared::monitoring::class_totals::{ClassTotal, Flow};
use offcut_shared::monitoring::history::DeletedByDay;
use offcut_shared::monitoring::scans::Scan;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Deleted, Subject};

/// What the last scans found, and what moves have done. Every figure in dollars is an estimate.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Bill {
    /// A month of all the classes, old versions and unfinished uploads.
    pub monthly_usd: f64,
    /// The largest first.
    pub classes: Vec<ClassReport>,
    /// What is billed though no listing shows it, and a month of each.
    pub old_version_bytes: i64,
    pub old_versions_usd: f64,
    pub unfinished_upload_bytes: i64,
    pub unfinished_uploads_usd: f64,
    pub files_moved: i64,
    pub bytes_moved: i64,
    /// Charged once.
    pub move_cost_usd: f64,
    /// The part of the monthly saving that moves make. It is below zero while their originals are still billed.
    pub move_savings_usd: f64,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ClassReport {
    /// As the store names it, or `standard`.
    pub name: String,
    pub bytes: i64,
    pub monthly_usd: f64,
}

impl Bill {
    pub(super) fn of(subjects: &[Subject]) -> Self {
        let mut bill = Self::default();
        for subject in subjects {
            bill.files_moved += subject.sum(Flow::MovedIn, |total| total.files as f64) as i64;
            bill.bytes_moved += subject.sum(Flow::MovedIn, |total| total.bytes as f64) as i64;
            bill.move_cost_usd += subject.sum(Flow::MovedIn, |total| total.charge_usd);
            bill.move_savings_usd += move_savings(subject);
        }
        let mut classes = BTreeMap::<&str, ClassReport>::new();
        for (subject, scan) in
            outermost(subjects).into_iter().filter_map(|own| Some((own, own.scan.as_ref()?)))
        {
            let prices = Prices::of(&subject.environment);
            for (class, bytes) in by_class(scan.bytes, &scan.classes) {
                let name = class.unwrap_or("standard");
                let row = classes
                    .entry(name)
                    .or_insert_with(|| ClassReport { name: name.into(), ..Default::default() });
                row.bytes += bytes;
                row.monthly_usd += prices.of_class(class).monthly(bytes as f64);
            }
            let uploads = scan.unfinished_upload_bytes.unwrap_or_default();
            bill.old_version_bytes += scan.old_version_bytes.unwrap_or_default();
            bill.old_versions_usd += of_old_versions(prices, scan);
            bill.unfinished_upload_bytes += uploads;
            bill.unfinished_uploads_usd += subject.price.monthly(uploads as f64);
        }
        bill.classes = classes.into_values().filter(|row| row.bytes > 0).collect();
        bill.classes.sort_by_key(|row| Reverse(row.bytes));
        bill.monthly_usd = bill.old_versions_usd
            + bill.unfinished_uploads_usd
            + bill.classes.iter().map(|row| row.monthly_usd).sum::<f64>();
        bill
    }
}

/// The bytes in each class, given their total and those in every class but the standard one.
fn by_class(total: i64, others: &BTreeMap<String, i64>) -> impl Iterator<Item = (Option<&str>, i64)> {
    let standard = (None, total - others.values().sum::<i64>());
    others.iter().map(|(class, bytes)| (Some(class.as_str()), *bytes)).chain([standard])
}

/// A month of the old versions that a scan found.
pub(super) fn of_old_versions(prices: Prices, scan: &Scan) -> f64 {
    let classes = by_class(scan.old_version_bytes.unwrap_or_default(), &scan.old_version_classes);
    classes.map(|(class, bytes)| prices.of_class(class).monthly(bytes as f64)).sum()
}

/// A scan counts everything under its root, so each root counts once, by its latest scan, unless one around it does.
fn outermost(subjects: &[Subject]) -> Vec<&Subject> {
    let mut scanned = Vec::from_iter(subjects.iter().filter(|subject| subject.scan.is_some()));
    scanned.sort_by_key(|subject| (&subject.extent, Reverse(subject.scan.as_ref().map(|scan| scan.at))));
    scanned.dedup_by(|inner, outer| inner.extent.starts_with(&outer.extent));
    scanned
}

/// A month of the bytes of one flow, each at the price of its class.
fn monthly(subject: &Subject, flow: Flow) -> f64 {
    let prices = Prices::of(&subject.environment);
    subject
        .sum(flow, |total: &ClassTotal| prices.of_class(total.class.as_deref()).monthly(total.bytes as f64))
}

fn move_savings(subject: &Subject) -> f64 {
    monthly(subject, Flow::MovedOut) - monthly(subject, Flow::MovedIn)
}

/// A backup that was moved and later deleted saves its first price: part by the move, and the rest by the deletion.
pub(super) fn monthly_savings(subject: &Subject, deleted: Deleted) -> f64 {
    let (all, not_freed) = (deleted.bytes_deleted as f64, deleted.bytes_not_freed as f64);
    let standard = all - subject.sum(Flow::Deleted, |total| total.bytes as f64);
    let of_deletions = (subject.price.monthly(standard) + monthly(subject, Flow::Deleted))
        * (all - not_freed)
        / all.max(1.0);
    of_deletions + move_savings(subject) + monthly(subject, Flow::Uploads)
}

/// Takes the old versions that an environment has since deleted off what the store held on to, the oldest days first.
pub(super) fn free_deleted_versions(subject: &Subject, deletions: &mut [DeletedByDay]) {
    let mut freed = subject.sum(Flow::OldVersions, |total| total.bytes as f64) as i64;
    if freed == 0 {
        return;
    }
    let own = deletions.iter_mut().filter(|deleted| deleted.environment_id == subject.environment.id);
    let mut held =
        Vec::from_iter(own.flat_map(|deleted| deleted.days.iter().zip(&mut deleted.bytes_not_freed)));
    held.sort_by_key(|(day, _)| **day);
    for (_, bytes) in held {
        let part = freed.min(*bytes);
        (*bytes, freed) = (*bytes - part, freed - part);
    }
}
