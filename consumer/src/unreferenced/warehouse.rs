//! Which listed files the Iceberg tables reach, and in whose directories the others lie.
//!
//! Only the directories of a live table, or of one that is known to be dead, are cleaned.

mod strays;

use std::collections::HashSet;
use std::ops::Range;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use foldhash::HashMap;
use futures::{FutureExt, StreamExt, stream};
use offcut_rules::root::{LocationError, Root};
use offcut_rules::unreferenced::{Terms, checksummed};
use offcut_shared::Result;
use offcut_shared::protocol::census::{Census, MissingFile};
use offcut_shared::records::iceberg_tables::{self, KnownTable};

use super::inventory::{Inventory, Pass, around, real_key};
use super::names::NAMED;
use crate::iceberg::{Entry, Fingerprint, Reader, Table};
use crate::scope::Scope;

/// How many directories, and how many tables with missing files, the warnings name.
const WARNED: usize = 10;

/// What becomes of the unreached files in a directory. A later one prevails.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Treatment {
    /// Only what was written by this time, when the table left its catalog, can be the table's.
    Dropped(DateTime<Utc>),
    Cleaned,
    Waits(String),
    Spared(String),
}

/// A table that keeps files.
pub(super) struct Claimant {
    pub name: String,
    /// False if no catalog has this version of it.
    pub is_live: bool,
    /// Why a file that it reaches stays.
    pub words: String,
    pointer: String,
    table: Table,
}

#[derive(Default)]
pub(super) struct Warehouse {
    /// The live tables come first.
    claimants: Vec<Claimant>,
    /// Each fingerprint with the index of a claimant, in order.
    reach: Vec<(Fingerprint, u32)>,
    /// For each listed file, the index of the first claimant that reaches it, plus one.
    reached_by: Vec<u32>,
    /// For each table's directory, by its exact key, the table's name.
    directories: HashMap<String, (String, Treatment)>,
}

/// A directory's exact key. One that is only spelled alike may be another, and must not be cleaned for it.
async fn key_of(root: &Root, directory: &str) -> Option<String> {
    match root.key_of(directory) {
        Ok(key) => Some(key.into_directory().to_string()),
        Err(LocationError::IsRoot(_)) => Some(String::new()),
        Err(_) => real_key(root, directory).await.map(|key| if key.is_empty() { key } else { key + "/" }),
    }
}

impl Warehouse {
    async fn of_live(root: &Root, tables: Vec<(Entry, Result<Table, String>)>) -> Self {
        let mut warehouse = Self::default();
        for (entry, table) in tables.into_iter().filter_map(|(entry, table)| Some((entry, table.ok()?))) {
            let name = entry.full_name();
            let treatment = match table.allows_deleting {
                true => Treatment::Cleaned,
                false => Treatment::Spared(format!("the Iceberg table {name} has gc.enabled=false")),
            };
            warehouse.treat_all(root, &table.directories, &name, treatment).await;
            let words = format!("the Iceberg table {name} uses it");
            warehouse.claimants.push(Claimant { name, is_live: true, words, pointer: entry.pointer, table });
        }
        warehouse.index(0);
        warehouse
    }

    /// For each key, the words for one of these tables that reaches it or spares it.
    pub async fn keeping(
        root: &Root,
        reader: &Reader,
        tables: Vec<(Entry, Result<Table, String>)>,
        keys: &[&str],
    ) -> Vec<Option<String>> {
        let warehouse = Self::of_live(root, tables).await;
        let keeping = |key: &&str| match (warehouse.positions(reader, key).next(), warehouse.territory(key)) {
            (Some(at), _) => Some(warehouse.claimants[warehouse.reach[at].1 as usize].words.clone()),
            (_, Some((_, Treatment::Spared(words)))) => Some(words.clone()),
            _ => None,
        };
        keys.iter().map(keeping).collect()
    }

    pub async fn survey(
        scope: &Scope,
        terms: &Terms,
        reader: Reader,
        tables: Vec<(Entry, Result<Table, String>)>,
        mut departed: Vec<KnownTable>,
        inventory: &mut Inventory,
        census: &mut Census,
    ) -> Result<Self> {
        let (environment, root) = (&scope.environment, &scope.environment.root);
        let mut warehouse = Self::of_live(root, tables).await;
        let live = warehouse.claimants.len();
        departed.retain(|gone| warehouse.live(&gone.uuid).is_none());
        for gone in &departed {
            let left_at = gone.left_at.unwrap_or_default();
            let treatment = match environment.undo.after(left_at, Tz::UTC) > census.searched_at {
                true => Treatment::Waits(format!(
                    "the table {} was dropped, and its undo period has not ended",
                    gone.name
                )),
                false => Treatment::Dropped(left_at),
            };
            warehouse.treat_all(root, &gone.directories, &gone.name, treatment).await;
        }
        for (uuid, strays) in warehouse.strays(root, &reader, inventory, census).await {
            let gone = departed.iter().find(|gone| Some(&gone.uuid) == uuid.as_ref());
            warehouse.weigh(root, terms, &reader, uuid, gone, strays).await;
        }
        warehouse.index(live);

        let (missing, inhabited) = warehouse.compare(&reader, inventory).await?;
        warehouse.report_missing(root, reader, missing, census).await;
        let mut emptied = Vec::new();
        for gone in &departed {
            let keys = stream::iter(&gone.directories).then(|directory| key_of(root, directory).boxed());
            let is_empty = |key: &String| key.starts_with(&terms.prefix) && !inhabited.contains(key);
            if keys.collect::<Vec<_>>().await.iter().flatten().all(is_empty) {
                emptied.push(gone.uuid.as_str());
            }
        }
        iceberg_tables::forget(&scope.catalog, environment.id, &emptied).await?;
        warehouse.reach = Vec::new();
        Ok(warehouse)
    }

    fn live(&self, uuid: &str) -> Option<&Claimant> {
        self.claimants.iter().find(|own| own.is_live && own.table.uuid.as_deref() == Some(uuid))
    }

    /// Adds the reach of the claimants from this one on.
    fn index(&mut self, first: usize) {
        for (at, claimant) in (0..).zip(&self.claimants).skip(first) {
            self.reach.extend(claimant.table.fingerprints().map(|(fingerprint, _)| (fingerprint, at)));
        }
        self.reach.sort_unstable();
        self.reach.dedup_by_key(|(fingerprint, _)| *fingerprint);
    }

    /// A search of the whole would miss the processor's cache at each step, so it looks near its guess first.
    fn position(&self, fingerprint: Fingerprint) -> Option<usize> {
        let (count, guess) = (self.reach.len(), fingerprint.rank_among(self.reach.len()));
        let search = |range: Range<usize>| {
            let found = self.reach[range.clone()].binary_search_by_key(&fingerprint, |(own, _)| *own);
            found.ok().map(|at| range.start + at)
        };
        let margin = 2 * count.isqrt();
        search(guess.saturating_sub(margin)..count.min(guess + margin)).or_else(|| search(0..count))
    }

    /// Where a key is in `reach`, under each of its readings. A checksum is wherever its file is.
    fn positions(&self, reader: &Reader, key: &str) -> impl Iterator<Item = usize> {
        let mut fingerprints = reader.fingerprints(key);
        fingerprints.extend(checksummed(key).iter().flat_map(|file| reader.fingerprints(file)));
        fingerprints.into_iter().filter_map(|fingerprint| self.position(fingerprint))
    }

    fn treat(&mut self, key: String, name: &str, treatment: Treatment) {
        let (_, before) = self.directories.entry(key).or_insert((name.into(), treatment.clone()));
        *before = treatment.max(before.clone());
    }

    async fn treat_all(&mut self, root: &Root, directories: &[String], name: &str, treatment: Treatment) {
        for directory in directories {
            if let Some(key) = key_of(root, directory).await {
                self.treat(key, name, treatment.clone());
            }
        }
    }

    /// Finds what reaches each listed file. It gives the files that live tables need and the listing lacks, and the
    /// directories that hold any file.
    async fn compare(
        &mut self,
        reader: &Reader,
        inventory: &mut Inventory,
    ) -> Result<(HashSet<Fingerprint>, HashSet<String>)> {
        let (mut is_listed, mut inhabited, mut pass) =
            (vec![false; self.reach.len()], HashSet::new(), Pass::default());
        let mut last_directory = None;
        while let Some(page) = inventory.next(&mut pass).await? {
            for file in page {
                let positions = Vec::from_iter(self.positions(reader, &file.key));
                self.reached_by.push(positions.iter().map(|at| self.reach[*at].1 + 1).min().unwrap_or(0));
                if file.entry.is_none() && checksummed(&file.key).is_none() {
                    positions.into_iter().for_each(|at| is_listed[at] = true);
                }
                let directory = file.key.rsplit_once('/').map_or("", |(directory, _)| directory);
                if last_directory.as_deref() != Some(directory) {
                    inhabited.extend(
                        around(&file.key).filter(|own| self.directories.contains_key(*own)).map(String::from),
                    );
                    last_directory = Some(directory.to_owned());
                }
            }
        }
        let all = self.claimants.iter().filter(|own| own.is_live).flat_map(|own| own.table.fingerprints());
        let unlisted = self.reach.iter().zip(is_listed).filter(|(_, is_listed)| !is_listed);
        let unlisted = foldhash::HashSet::from_iter(unlisted.map(|((own, _), _)| *own));
        let missing = all.filter(|(own, is_needed)| *is_needed && unlisted.contains(own));
        Ok((missing.map(|(fingerprint, _)| fingerprint).collect(), inhabited))
    }

    /// A table that lacks files may have been restored, or be spelled otherwise than its files, so it loses none.
    async fn report_missing(
        &mut self,
        root: &Root,
        reader: Reader,
        missing: HashSet<Fingerprint>,
        census: &mut Census,
    ) {
        let lacking = |claimant: &Claimant| {
            let own =
                claimant.table.fingerprints().filter(|(own, is_needed)| *is_needed && missing.contains(own));
            let own = HashSet::<_>::from_iter(own.map(|(own, _)| own));
            let Claimant { name, pointer, table, is_live, .. } = claimant;
            (*is_live && !own.is_empty())
                .then(|| (name.clone(), pointer.clone(), table.directories.clone(), own))
        };
        let damaged = Vec::from_iter(self.claimants.iter().filter_map(lacking));
        let examples =
            damaged.iter().take(WARNED).flat_map(|(.., own)| own.iter().take(NAMED / WARNED).copied());
        let reader = reader.naming(examples.collect());
        for (at, (name, pointer, directories, own)) in damaged.into_iter().enumerate() {
            let words =
                format!("the Iceberg table {name} lacks {} of its files, so it loses no others", own.len());
            census.missing_count += own.len() as u64;
            if at < WARNED {
                census.warnings.push(words.clone());
                let table = reader.table(&pointer, None).await;
                let paths = HashSet::<&String>::from_iter(table.iter().flat_map(Table::named));
                let file =
                    |path: &String| MissingFile { named_by: name.clone(), path: root.shorten(path).into() };
                census.missing.extend(paths.into_iter().map(file));
            }
            self.treat_all(root, &directories, &name, Treatment::Spared(words)).await;
        }
    }

    /// The table that reaches the listed file with this number.
    pub fn claimant(&self, file: u32) -> Option<&Claimant> {
        Some(&self.claimants[self.reached_by[file as usize].checked_sub(1)? as usize])
    }

    /// The name of the innermost table in whose directories a key lies, and the strictest treatment of any.
    pub fn territory(&self, key: &str) -> Option<(&str, &Treatment)> {
        let all = around(key).filter_map(|directory| self.directories.get(directory));
        all.map(|(name, treatment)| (name.as_str(), treatment))
            .reduce(|outer, inner| (inner.0, inner.1.max(outer.1)))
    }

    /// A key's path below the outermost table's directory around it.
    pub fn path_in_table<'k>(&self, key: &'k str) -> &'k str {
        &key[around(key).find(|directory| self.directories.contains_key(*directory)).map_or(0, str::len)..]
    }
}
