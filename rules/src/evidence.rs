//! Whether a source is to be believed.
//!
//! A file with no record looks like garbage only because no source names it. So a source that contradicts storage,
//! or what it said yesterday, stops the deletion of such files.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::layout::{MANAGED, table_directory};
use crate::location::Reading;

/// A part that never had this many rows may lose most of them, as long as it keeps one.
const LEAST_PEAK: i64 = 20;

const HOUR: i64 = 3600;

/// How many rows of one part of a source have named a location, over the undo period.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub count: i64,
    /// Earlier counts that no later one has reached, oldest and highest first.
    peaks: Vec<Peak>,
    /// The first fall. It stays even if the rows come back, since nobody knows that they all did.
    pub fall: Option<Fall>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Peak {
    count: i64,
    /// The count may have been true until this time.
    until: DateTime<Utc>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fall {
    pub from: i64,
    pub to: i64,
}

/// What one sync saw of a part.
#[derive(Debug, Clone, Copy)]
pub struct Sighting {
    pub count: i64,
    /// The rows that Offcut itself has deleted since the sync before.
    pub deleted: i64,
    pub at: DateTime<Utc>,
    /// When the undo period that ends now began.
    pub since: DateTime<Utc>,
}

impl History {
    pub fn starting_at(count: i64) -> Self {
        Self { count, ..Self::default() }
    }

    /// Adds a sighting. The count before it is always compared with it, however long ago that was seen.
    pub fn after(mut self, seen: Sighting) -> Self {
        self.peaks.retain(|peak| peak.until >= seen.since && peak.count > self.count);
        match self.peaks.last_mut() {
            // One peak an hour bounds the history of a part that shrinks with every sync.
            Some(peak) if peak.until.timestamp() / HOUR == seen.at.timestamp() / HOUR => peak.until = seen.at,
            _ => self.peaks.push(Peak { count: self.count, until: seen.at }),
        }
        self.peaks.iter_mut().for_each(|peak| peak.count -= seen.deleted);
        let highest = self.peaks.first().map_or(0, |peak| peak.count);
        let has_fallen =
            (seen.count == 0 && highest > 0) || (highest >= LEAST_PEAK && seen.count * 2 < highest);
        let fall = self.fall.or(has_fallen.then_some(Fall { from: highest, to: seen.count }));
        Self { count: seen.count, fall, ..self }
    }
}

/// Whether storage contradicts a part, of whose locations so many were looked for and so many found.
pub fn is_mostly_missing(looked_for: i64, found: i64) -> bool {
    found * 2 < looked_for
}

/// Endings share an index with readings. Every space of a reading has a colon, so the two never meet.
pub const ENDING: &str = "ending/";

/// A path with its parts in reverse, so that "ends in" becomes "starts with".
fn ending(parts: &[&str]) -> String {
    parts.iter().rev().fold(ENDING.to_owned(), |text, part| text + part + "/")
}

pub fn is_ending(indexed: &str) -> bool {
    indexed.starts_with(ENDING)
}

/// What to index for a location outside the root: how it ends, and how any table directory around it does.
pub fn endings<'a>(readings: impl IntoIterator<Item = &'a Reading>) -> Vec<String> {
    let mut all = Vec::new();
    for reading in readings {
        let parts = Vec::from_iter(reading.as_str().split_terminator('/').skip(1));
        let is_table = |name: &str| table_directory(&format!("{MANAGED}{name}/")).is_some();
        let ends = (1..=parts.len()).filter(|&end| end == parts.len() || is_table(parts[end - 1]));
        all.extend(ends.map(|end| ending(&parts[..end])));
    }
    // A longer ending is found by every search that would find its beginning.
    all.sort_unstable_by(|a, b| b.cmp(a));
    all.dedup_by(|shorter, longer| longer.starts_with(shorter.as_str()));
    all
}

/// A location protects a candidate if one of its [`endings`] starts with one of these. They are the candidate's
/// path below the root, and that of each directory around the candidate.
pub fn protecting_endings(root: &Reading, candidate: &Reading) -> Vec<String> {
    let below = candidate.as_str().strip_prefix(root.as_str()).unwrap_or_default();
    let parts = Vec::from_iter(below.split_terminator('/'));
    (1..=parts.len()).map(|end| ending(&parts[..end])).collect()
}

/// Whether Iceberg gives this name to a file in a table's `metadata/` directory.
pub fn is_iceberg_metadata(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    match name.rsplit_once('.') {
        Some((stem, "json")) => {
            stem == "metadata" || stem.ends_with(".metadata") || stem.strip_prefix('v').is_some_and(is_number)
        }
        Some((stem, "avro")) => {
            stem.starts_with("snap-") || stem.rsplit_once("-m").is_some_and(|(_, number)| is_number(number))
        }
        Some((_, "puffin" | "stats")) => true,
        _ => name == "version-hint.text",
    }
}

/// Whether a status plainly says that a backup failed or has not finished, so that nobody need be asked.
pub fn is_plainly_not_done(status: &str) -> bool {
    const WORDS: &str = "0 false f no failed failure fail error errored aborted cancelled canceled timeout timedout \
        incomplete partial pending queued scheduled waiting new started starting running inprogress processing uploading";
    let status = status.to_lowercase().replace(['_', '-', ' '], "");
    WORDS.split(' ').any(|word| word == status)
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::location::readings;

    /// Each step is a day, a count, and the rows that Offcut deleted before it. The undo period is a week.
    fn fall(first: i64, steps: &[(i64, i64, i64)]) -> Option<(i64, i64)> {
        let step = |history: History, &(day, count, deleted): &(i64, i64, i64)| {
            let at = DateTime::UNIX_EPOCH + TimeDelta::days(day);
            history.after(Sighting { count, deleted, at, since: at - TimeDelta::days(7) })
        };
        steps.iter().fold(History::starting_at(first), step).fall.map(|fall| (fall.from, fall.to))
    }

    #[test]
    fn a_part_falls_when_it_empties_or_loses_over_half_of_twenty_or_more() {
        assert_eq!(fall(1, &[(1, 0, 0)]), Some((1, 0)));
        assert_eq!(fall(20, &[(1, 9, 0)]), Some((20, 9)));
        for (first, count) in [(20, 10), (19, 1), (0, 0), (0, 500)] {
            assert_eq!(fall(first, &[(1, count, 0)]), None, "{first} to {count}");
        }
    }

    #[test]
    fn a_part_is_compared_with_its_highest_count_in_the_undo_period() {
        assert_eq!(fall(10, &[(1, 100, 0), (2, 70, 0), (3, 49, 0)]), Some((100, 49)));
        assert_eq!(fall(100, &[(1, 70, 0), (1, 60, 0), (1, 49, 0)]), Some((100, 49)));
        assert_eq!(fall(100, &[(1, 70, 0), (9, 49, 0), (17, 25, 0)]), None);
        assert_eq!(fall(100, &[(400, 49, 0)]), Some((100, 49)));
    }

    #[test]
    fn a_fall_outlasts_the_undo_period_and_the_return_of_the_rows() {
        assert_eq!(fall(50, &[(1, 5, 0), (30, 5, 0), (31, 50, 0)]), Some((50, 5)));
    }

    #[test]
    fn rows_that_offcut_deleted_are_no_fall_and_hide_none() {
        assert_eq!(fall(100, &[(1, 10, 90), (2, 0, 10)]), None);
        assert_eq!(fall(100, &[(1, 90, 10), (2, 39, 10)]), Some((80, 39)));
    }

    #[test]
    fn a_part_that_shrinks_with_every_sync_keeps_a_short_history() {
        let step = |history: History, second| {
            let (at, since) = (DateTime::UNIX_EPOCH + TimeDelta::seconds(second), DateTime::UNIX_EPOCH);
            history.after(Sighting { count: 100_000 - second, deleted: 0, at, since })
        };
        assert_eq!((1..7200).fold(History::starting_at(100_000), step).peaks.len(), 2);
    }

    #[test]
    fn most_is_more_than_half() {
        assert!(is_mostly_missing(1, 0) && is_mostly_missing(5, 2));
        assert!(!is_mostly_missing(0, 0) && !is_mostly_missing(4, 2));
    }

    #[test]
    fn a_location_elsewhere_protects_the_path_that_it_ends_in() {
        let protects = |location: &str, key: &str| {
            let wanted = protecting_endings(&readings("/root")[0], &readings(&format!("/root/{key}"))[0]);
            let endings = endings(&readings(location));
            endings.iter().any(|ending| wanted.iter().any(|wanted| ending.starts_with(wanted)))
        };
        let table = format!("managed/t-{:032x}/", 1);
        for (location, key) in [
            ("/media/a.png", "a.png"),
            ("/media/a.png", "media/A.png"),
            ("https://cdn.example.com/a%20b.png?v=2", "a b.png"),
            ("s3://other/site/uploads/7/", "uploads/7/a.png"),
            (&format!("/mnt/{table}data/0.parquet"), &table),
        ] {
            assert!(protects(location, key), "{location} {key}");
        }
        for (location, key) in [("/media/ba.png", "a.png"), ("/media/a.png", "old/a.png"), ("/x/a/b", "a/c")]
        {
            assert!(!protects(location, key), "{location} {key}");
        }
    }

    #[test]
    fn only_icebergs_own_names_are_its_metadata() {
        for name in
            ["00001-ab.metadata.json", "v3.gz.metadata.json", "v1.json", "snap-1-0-ab.avro", "ab-m0.avro"]
        {
            assert!(is_iceberg_metadata(name), "{name}");
        }
        for name in ["a.xml", "a.json", "video.json", "a.avro", "a"] {
            assert!(!is_iceberg_metadata(name), "{name}");
        }
    }

    #[test]
    fn a_status_that_may_mean_a_good_backup_is_not_plain() {
        assert!(["FAILED", "in_progress", "0"].into_iter().all(is_plainly_not_done));
        assert!(!["archived", "success", "2", ""].into_iter().any(is_plainly_not_done));
    }
}
