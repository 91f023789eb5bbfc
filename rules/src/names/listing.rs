//! Turns the files of a listing, in any order, into backups.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use chrono_tz::Tz;

use super::{
    TimeFrom, Undated, series,
    stamp::{self, Moment, Precision, Stamp},
    suffix,
};
use crate::root::MAX_LOCATION_BYTES;

/// A file or a dated directory. The parts and checksums of one archive each have an entry, with the same
/// series and time, so that retention gives them one verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedBackup {
    pub series: String,
    /// A directory's ends in `/`.
    pub key: String,
    pub taken_at: DateTime<Utc>,
    pub files: u64,
    pub bytes: u64,
    /// The newest modification, or `None` if that of any file is unknown.
    pub modified: Option<DateTime<Utc>>,
    /// False for an unfinished file, or a checksum with no archive: it must not stand in for a backup.
    pub complete: bool,
    /// A checksum or signature, whose presence proves nothing about its archive.
    pub sidecar: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UndatedKey {
    pub key: String,
    pub bytes: u64,
    pub reason: Undated,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// By series, then time, then key.
    pub backups: Vec<ListedBackup>,
    /// By key.
    pub undated: Vec<UndatedKey>,
}

/// Collects a listing. A dated directory takes one entry however many files it holds, once any of them
/// shows that it is a single backup.
pub struct Listing {
    time_from: TimeFrom,
    zone: Tz,
    files: Vec<ListedBackup>,
    directories: HashMap<String, Directory>,
    undated: Vec<UndatedKey>,
}

struct Directory {
    whole: ListedBackup,
    moment: Result<Moment, Undated>,
    /// Its files, for as long as it may be only a day's folder: its name is just a date, and each file
    /// repeats that date in its own.
    filed: Option<Vec<ListedBackup>>,
    /// Whether its date is spread over several levels, as in `2026/03/04/`.
    is_tree: bool,
}

impl Listing {
    /// A date that names no zone is in `zone`.
    pub fn new(time_from: TimeFrom, zone: Tz) -> Self {
        Self { time_from, zone, files: Vec::new(), directories: HashMap::new(), undated: Vec::new() }
    }

    /// Adds one file. A directory marker is no evidence of a backup, and is passed over.
    pub fn add(&mut self, key: &str, bytes: u64, modified: Option<DateTime<Utc>>) {
        if key.ends_with('/') {
            return;
        }
        let file = ListedBackup {
            series: String::new(),
            key: key.to_owned(),
            taken_at: DateTime::UNIX_EPOCH,
            files: 1,
            bytes,
            modified,
            complete: suffix::unfinished(key).is_none(),
            sidecar: suffix::sidecar(suffix::unfinished(key).unwrap_or(key)).is_some(),
        };
        if let Err(reason) = self.place(key, file) {
            self.undated.push(UndatedKey { key: key.to_owned(), bytes, reason });
        }
    }

    fn place(&mut self, key: &str, file: ListedBackup) -> Result<(), Undated> {
        let stamps = stamp::find(key, self.zone).or_else(|too_long| {
            // It goes with a dated directory above it, so it must be counted there and not called kept.
            let start = &key[..key.floor_char_boundary(MAX_LOCATION_BYTES)];
            let stamps = stamp::find(start.trim_end_matches(|c| c != '/'), self.zone)?;
            if stamps.is_empty() { Err(too_long) } else { Ok(stamps) }
        })?;
        let (backup, own, _) = stamp::split_at_directory(key, &stamps);
        if backup != key {
            let time_from = self.time_from;
            let entry = self.directories.entry(backup.to_owned());
            entry.or_insert_with(|| Directory::new(backup, own, time_from)).add(file, &stamps, own.len());
            return Ok(());
        }
        let taken_at = match self.time_from {
            TimeFrom::Name => stamp::agree(own)?.at,
            TimeFrom::Mtime => file.modified.ok_or(Undated::NoModificationTime)?,
        };
        let series = series::name(key, own);
        let series = if own.is_empty() { series::without_counter(&series) } else { series };
        self.files.push(ListedBackup { series, taken_at, ..file });
        Ok(())
    }

    pub fn finish(self) -> Found {
        let Self { time_from, zone, files: mut backups, directories, mut undated } = self;
        if time_from == TimeFrom::Mtime {
            share_newest_time(&mut backups, |file| suffix::archive(&file.key));
        }
        for Directory { whole, moment, filed, is_tree } in directories.into_values() {
            if let Some(mut files) = filed {
                // `2026-03-04/` may be one backup in several pieces, so a series in it goes or stays whole.
                if !is_tree {
                    share_newest_time(&mut files, |file| file.series.clone());
                }
                backups.append(&mut files);
                continue;
            }
            let taken_at = match time_from {
                TimeFrom::Name => moment.map(|moment| moment.at),
                TimeFrom::Mtime => whole.modified.ok_or(Undated::NoModificationTime),
            };
            match taken_at {
                Ok(taken_at) => {
                    let is_finished = suffix::archive(&whole.key) == whole.key;
                    backups.push(ListedBackup { taken_at, complete: whole.complete && is_finished, ..whole });
                }
                Err(reason) => undated.push(UndatedKey { key: whole.key, bytes: whole.bytes, reason }),
            }
        }
        backups.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        mark_unfinished_sets(&mut backups);
        pair_sidecars(&mut backups, zone);
        backups
            .sort_unstable_by(|a, b| (&a.series, a.taken_at, &a.key).cmp(&(&b.series, b.taken_at, &b.key)));
        undated.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        Found { backups, undated }
    }
}

impl Directory {
    fn new(key: &str, stamps: &[Stamp], time_from: TimeFrom) -> Self {
        let moment = stamp::agree(stamps);
        let date = &stamps[0].span;
        let is_only_a_day = moment.is_ok_and(|moment| moment.precision == Precision::Day)
            && (date.start == 0 || key[..date.start].ends_with(['/', '=']))
            && date.end + 1 == key.len();
        Self {
            whole: ListedBackup {
                series: series::name(key, stamps),
                key: key.to_owned(),
                taken_at: DateTime::UNIX_EPOCH,
                files: 0,
                bytes: 0,
                modified: Some(DateTime::<Utc>::MIN_UTC),
                complete: false,
                sidecar: false,
            },
            moment,
            filed: (is_only_a_day && time_from == TimeFrom::Name).then(Vec::new),
            is_tree: key[date.clone()].contains('/'),
        }
    }

    /// `stamps` are those of the file's whole key, of which the first `own` are this directory's.
    fn add(&mut self, file: ListedBackup, stamps: &[Stamp], own: usize) {
        let whole = &mut self.whole;
        whole.files += 1;
        whole.bytes = whole.bytes.saturating_add(file.bytes);
        whole.modified = whole.modified.zip(file.modified).map(|(a, b)| a.max(b));
        whole.complete |= file.complete && (!file.sidecar || suffix::may_be_archive(&file.key));

        for inner in stamps[own..].iter().filter_map(|stamp| stamp.moment) {
            let Ok(moment) = &mut self.moment else { break };
            // Older dates are a backup's contents, and the next day's is a job that ran past midnight. A
            // later one shows that the directory's date is not when it was filled.
            if (inner.date - moment.date).num_days() > 1 {
                self.moment = Err(Undated::LaterInside);
            } else if inner.date == moment.date && moment.precision == Precision::Day {
                moment.at = moment.at.max(inner.at);
            }
        }

        let is_dated_itself =
            stamps.get(own).is_some_and(|first| !file.key[first.span.start..].contains('/'));
        match (&mut self.filed, stamp::agree(stamps)) {
            (Some(files), Ok(moment)) if is_dated_itself => {
                files.push(ListedBackup {
                    series: series::name(&file.key, stamps),
                    taken_at: moment.at,
                    ..file
                });
            }
            _ => self.filed = None,
        }
    }
}

/// Gives the files of each group the time of its newest. A checksum may be written long after its archive,
/// so its own time counts for nothing.
fn share_newest_time(files: &mut [ListedBackup], group: impl Fn(&ListedBackup) -> String) {
    let mut groups: HashMap<String, Vec<&mut ListedBackup>> = HashMap::new();
    for file in files.iter_mut().filter(|file| !file.sidecar) {
        groups.entry(group(file)).or_default().push(file);
    }
    for files in groups.into_values() {
        let newest = files.iter().map(|file| file.taken_at).max().unwrap_or_default();
        files.into_iter().for_each(|file| file.taken_at = newest);
    }
}

fn position(by_key: &[ListedBackup], key: &str) -> Option<usize> {
    by_key.binary_search_by(|backup| backup.key.as_str().cmp(key)).ok()
}

/// A split archive is incomplete while one of its parts exists only as an unfinished file.
fn mark_unfinished_sets(by_key: &mut [ListedBackup]) {
    let unfinished: BTreeSet<_> = by_key
        .iter()
        .filter(|backup| !backup.complete)
        .filter_map(|backup| suffix::unfinished(&backup.key))
        .filter(|part| position(by_key, part).is_none())
        .filter_map(suffix::whole)
        .collect();
    if !unfinished.is_empty() {
        for backup in by_key {
            backup.complete &= suffix::whole(&backup.key).is_none_or(|whole| !unfinished.contains(&whole));
        }
    }
}

/// The entry named `stem`, or else up to two whose names only add extensions to it.
fn named_after<'a, T>(entries: &'a BTreeMap<String, T>, stem: &str) -> Vec<(&'a String, &'a T)> {
    match entries.get_key_value(stem) {
        Some(exact) => vec![exact],
        // `/` follows `.` in byte order, so this is every name that starts with the stem and a dot.
        None => entries.range(format!("{stem}.")..format!("{stem}/")).take(2).collect(),
    }
}

fn pair_sidecars(backups: &mut [ListedBackup], zone: Tz) {
    if !backups.iter().any(|backup| backup.sidecar) {
        return;
    }
    let (mut archives, mut all_series) = (BTreeMap::new(), BTreeMap::new());
    for (index, backup) in backups.iter().enumerate().filter(|(_, backup)| !backup.sidecar) {
        let name = suffix::archive(&backup.key);
        let known = archives.entry(name.trim_end_matches('/').to_owned()).or_insert(index);
        if backup.complete {
            *known = index;
        }
        all_series.insert(backup.series.clone(), ());
    }
    for index in 0..backups.len() {
        let file = &backups[index];
        if !file.sidecar {
            continue;
        }
        backups[index] = match named_after(&archives, &suffix::archive(&file.key))[..] {
            [(_, &archive)] if backups[archive].complete || !suffix::may_be_archive(&file.key) => {
                let ListedBackup { series, taken_at, complete, .. } = backups[archive].clone();
                ListedBackup { series, taken_at, complete: complete && file.complete, ..file.clone() }
            }
            [] if !suffix::may_be_archive(&file.key) => {
                let series = match named_after(&all_series, &file.series)[..] {
                    [(series, ())] => series.clone(),
                    _ => file.series.clone(),
                };
                ListedBackup { series, complete: false, ..file.clone() }
            }
            // It serves several archives, or may be one: in a series of its own it outlasts them all.
            _ => {
                let stamps = stamp::find(&file.key, zone).unwrap_or_default();
                ListedBackup {
                    series: series::with_placeholders(&file.key, &stamps),
                    sidecar: false,
                    ..file.clone()
                }
            }
        };
    }
}
