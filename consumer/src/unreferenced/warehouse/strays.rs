//! Metadata files that no live table reaches. Most are old, but one may be another catalog's, or newer than this
//! catalog knows. So each is read for what it would claim.

use std::collections::{BTreeMap, HashSet};

use futures::{FutureExt, StreamExt, stream};
use offcut_rules::root::Root;
use offcut_rules::unreferenced::{Terms, iceberg_table, name_of};
use offcut_shared::protocol::census::Census;
use offcut_shared::records::iceberg_tables::KnownTable;

use super::{Claimant, Treatment, WARNED, Warehouse};
use crate::iceberg::{AT_ONCE, Metadata, Reader, Table};
use crate::unreferenced::inventory::Inventory;

/// What a metadata file that no live table reaches says of itself.
pub(super) struct Stray {
    key: String,
    last_updated_ms: i64,
    parent: Option<String>,
    directories: Vec<String>,
    allows_deleting: bool,
}

impl Warehouse {
    /// Spares the table that a metadata file seems to lie in.
    fn spare_around(&mut self, key: &str, words: String) {
        let directory = iceberg_table(key).unwrap_or(&key[..key.len() - name_of(key).len()]);
        self.treat(directory.into(), directory, Treatment::Spared(words));
    }

    /// Reads the metadata files that no live table reaches, and groups them by their tables' UUIDs.
    pub(super) async fn strays(
        &mut self,
        root: &Root,
        reader: &Reader,
        inventory: &mut Inventory,
        census: &mut Census,
    ) -> Vec<(Option<String>, Vec<Stray>)> {
        let mut keys = std::mem::take(&mut inventory.metadata_files);
        keys.retain(|key| self.positions(reader, key).next().is_none());
        let read = |key: String| async move { (reader.metadata(&format!("{root}{key}")).await, key) }.boxed();
        let (mut reads, mut tables) =
            (stream::iter(keys).map(read).buffered(AT_ONCE), BTreeMap::<_, Vec<_>>::new());
        while let Some((metadata, key)) = reads.next().await {
            match metadata {
                Ok(None) => {}
                Ok(Some(metadata)) => {
                    // A table with no UUID is known only by its location.
                    let location =
                        metadata.directories().into_iter().next().filter(|_| metadata.uuid().is_none());
                    tables.entry((metadata.uuid(), location)).or_default().push(Stray::of(key, &metadata));
                }
                Err(cause) => {
                    let words = format!("it lies beside metadata that cannot be read: {cause}");
                    if census.warnings.len() < WARNED {
                        census.warnings.push(format!("the files around {key} are kept: {cause}"));
                    }
                    self.spare_around(&key, words);
                }
            }
        }
        tables.into_iter().map(|((uuid, _), strays)| (uuid, strays)).collect()
    }

    /// Decides what the stray metadata files of one table keep.
    pub(super) async fn weigh(
        &mut self,
        root: &Root,
        terms: &Terms,
        reader: &Reader,
        uuid: Option<String>,
        departed: Option<&KnownTable>,
        mut strays: Vec<Stray>,
    ) {
        strays.sort_by_key(|stray| stray.last_updated_ms);
        let Some(newest) = strays.last() else { return };
        let live = uuid.and_then(|uuid| self.live(&uuid));
        let (name, is_dead, may_be_current) = match (live, departed) {
            (Some(live), _) => (live.name.clone(), false, may_be_behind(&live.table, &strays)),
            (_, Some(gone))
                if newest.last_updated_ms <= gone.left_at.unwrap_or_default().timestamp_millis() =>
            {
                (gone.name.clone(), newest.allows_deleting, !newest.allows_deleting)
            }
            _ => {
                let is_dead = newest.allows_deleting && terms.is_abandoned(&newest.key);
                (iceberg_table(&newest.key).unwrap_or(&newest.key).to_owned(), is_dead, !is_dead)
            }
        };
        let is_live = live.is_some();
        let words = match newest.allows_deleting {
            true => format!(
                "no catalog lists the table of {}, and it was not seen to leave one: if it is dead, list its directory in `abandoned`",
                newest.key
            ),
            false => format!("the table of {} has gc.enabled=false", newest.key),
        };
        for stray in strays.iter().rev() {
            match iceberg_table(&stray.key) {
                Some(directory) if is_dead && terms.is_abandoned(&stray.key) => {
                    self.treat(directory.into(), &name, Treatment::Cleaned)
                }
                // A copy or a shallow clone of a table has its UUID, lies elsewhere, and may use its files.
                Some(directory) if !self.directories.contains_key(directory) => {
                    self.spare_around(&stray.key, words.clone());
                    if !(may_be_current && stray.key == newest.key) {
                        let (name, pointer) = (directory.to_owned(), format!("{root}{}", stray.key));
                        let words = format!("{} uses it, and may be a clone of its table", stray.key);
                        let table = reader.table(&pointer, None).await;
                        self.claimants.extend(table.map(|table| Claimant {
                            name,
                            is_live: false,
                            words,
                            pointer,
                            table,
                        }));
                    }
                }
                _ => {}
            }
        }
        if !may_be_current {
            return;
        }
        let pointer = format!("{root}{}", newest.key);
        let table = reader.table(&pointer, None).await;
        let words = match &table {
            _ if !is_live => words,
            Ok(_) => format!("{} uses it, and is of a commit that the catalog does not know", newest.key),
            Err(cause) => format!("its table has a commit that the catalog does not know, and {cause}"),
        };
        if !is_live || table.is_err() {
            self.treat_all(root, &newest.directories, &name, Treatment::Spared(words.clone())).await;
            self.spare_around(&newest.key, words.clone());
        }
        self.claimants.extend(table.map(|table| Claimant { name, is_live: false, words, pointer, table }));
    }
}

impl Stray {
    fn of(key: String, metadata: &Metadata) -> Self {
        Self {
            key,
            last_updated_ms: metadata.last_updated_ms,
            parent: metadata.log().last().map(|entry| name_of(&entry.metadata_file).to_owned()),
            directories: metadata.directories(),
            allows_deleting: metadata.allows_deleting(),
        }
    }
}

/// Whether a table's stray metadata shows commits that its catalog does not know of, as after a restore of the
/// catalog, or when another catalog has the table too. A commit that failed leaves one file, and nothing builds on it.
fn may_be_behind(table: &Table, strays: &[Stray]) -> bool {
    let beside = Vec::from_iter(strays.iter().filter(|stray| stray.last_updated_ms > table.log_begins_ms));
    let names = HashSet::<&str>::from_iter(beside.iter().map(|stray| name_of(&stray.key)));
    beside.iter().any(|stray| {
        stray.last_updated_ms > table.last_updated_ms
            || stray.parent.as_deref().is_some_and(|parent| names.contains(parent))
    })
}
