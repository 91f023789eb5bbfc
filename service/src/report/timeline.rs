//! Stored and deleted bytes, day by day.
//!
//! A scan counts everything under its root, so a root is counted once however many environments share it,
//! and not at all once a root around it has been scanned. Between scans, what was deleted is taken off.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, NaiveDate, Utc};
use offcut_shared::monitoring::history::{DeletedByDay, ScannedByDay};
use offcut_shared::protocol::cause::Cause;
use serde::{Deserialize, Serialize};

use super::{Deleted, Subject};

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Day {
    pub day: NaiveDate,
    /// At the end of the day. Null before the first scan.
    pub stored_bytes: Option<i64>,
    /// What is stored, plus everything deleted up to this day.
    pub without_cleanup_bytes: Option<i64>,
    #[serde(flatten)]
    pub deleted: Deleted,
    #[schema(value_type = BTreeMap<String, i64>)]
    pub bytes_by_cause: BTreeMap<Cause, i64>,
}

pub(super) struct Timeline {
    /// Every day from the first scan or deletion to today.
    pub days: Vec<Day>,
    /// What each scanned root holds now, by its extent.
    pub stored: HashMap<String, i64>,
}

/// A root, which ends in a slash, and the roots that could lie around it, outermost first.
fn surroundings(root: &str) -> impl Iterator<Item = &str> {
    root.match_indices('/').map(|(at, _)| &root[..=at])
}

/// One root's figures, indexed by day.
struct Series {
    /// The day's last scan: its time, the bytes that it found, and those deleted that day before it.
    scans: Vec<Option<(DateTime<Utc>, i64, i64)>>,
    deleted: Vec<i64>,
}

impl Series {
    fn levels(&self) -> Vec<Option<i64>> {
        let mut level = None;
        let next = |(scan, deleted): (&Option<(_, i64, i64)>, &i64)| {
            level = match scan {
                Some((_, bytes, earlier)) => Some(bytes - (deleted - earlier).max(0)),
                None => level.map(|level: i64| level - deleted),
            };
            level.map(|level| level.max(0))
        };
        self.scans.iter().zip(&self.deleted).map(next).collect()
    }
}

impl Timeline {
    pub fn new(
        subjects: &[Subject],
        scans: &[ScannedByDay],
        deletions: &[DeletedByDay],
        today: NaiveDate,
    ) -> Self {
        let known = scans.iter().flat_map(|scanned| &scanned.times).map(DateTime::date_naive);
        let known = known.chain(deletions.iter().flat_map(|deleted| &deleted.days).copied());
        let (Some(first), Some(last)) = (known.clone().min(), known.max()) else {
            return Self { days: Vec::new(), stored: HashMap::new() };
        };
        let index = |day: &NaiveDate| (*day - first).num_days() as usize;
        let blank = |day| Day {
            day,
            stored_bytes: None,
            without_cleanup_bytes: None,
            deleted: Deleted::default(),
            bytes_by_cause: BTreeMap::new(),
        };
        let mut days: Vec<_> = first.iter_days().take(index(&last.max(today)) + 1).map(blank).collect();

        let root_of: HashMap<_, _> = subjects.iter().map(|s| (s.environment.id, s.extent.as_str())).collect();
        let mut roots = HashMap::new();
        for scanned in scans {
            let Some(&root) = root_of.get(&scanned.environment_id) else { continue };
            let blank = || Series { scans: vec![None; days.len()], deleted: vec![0; days.len()] };
            let series = roots.entry(root).or_insert_with(blank);
            for (at, time) in scanned.times.iter().enumerate() {
                let last = &mut series.scans[index(&time.date_naive())];
                *last = (*last).max(Some((*time, scanned.bytes[at], scanned.bytes_deleted_earlier[at])));
            }
        }
        for deleted in deletions {
            for (at, day) in deleted.days.iter().enumerate() {
                let day = &mut days[index(day)];
                day.deleted += Deleted::on(deleted, at);
                *day.bytes_by_cause.entry(deleted.cause.clone()).or_default() += deleted.bytes[at];
            }
            for root in surroundings(root_of.get(&deleted.environment_id).unwrap_or(&"")) {
                let Some(series) = roots.get_mut(root) else { continue };
                for (day, bytes) in deleted.days.iter().zip(&deleted.bytes) {
                    series.deleted[index(day)] += bytes;
                }
            }
        }

        let levels: HashMap<_, _> = roots.iter().map(|(root, series)| (*root, series.levels())).collect();
        for (root, own) in &levels {
            let outer =
                surroundings(root).filter(|outer| outer != root).filter_map(|outer| levels.get(outer));
            let covered_from = outer.filter_map(|outer| outer.iter().position(Option::is_some)).min();
            for (day, level) in days.iter_mut().zip(own).take(covered_from.unwrap_or(usize::MAX)) {
                if let Some(level) = level {
                    *day.stored_bytes.get_or_insert(0) += level;
                }
            }
        }
        let mut gone = 0;
        for day in &mut days {
            gone += day.deleted.bytes_deleted;
            day.without_cleanup_bytes = day.stored_bytes.map(|stored| stored + gone);
        }
        let now = |(root, levels): (&str, Vec<Option<i64>>)| Some((root.to_owned(), (*levels.last()?)?));
        Self { days, stored: levels.into_iter().filter_map(now).collect() }
    }
}
