//! Looking for every file's name in the source's database, and for paths there that no file has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use futures::StreamExt;
use offcut_rules::unreferenced::dangling::Likeness;
use offcut_rules::unreferenced::mentions::{ColumnSet, Mention, Mentions, Names};
use offcut_rules::unreferenced::precedent::Finding;
use offcut_rules::unreferenced::{Terms, name_of};
use offcut_shared::Result;
use offcut_shared::protocol::census::{Census, KeepingColumn, MissingFile};

use super::inventory::{Inventory, Pass};
use crate::sources::texts::{SearchedColumn, Text, WholeDatabase};
use crate::sources::{Definition, ReferenceSource};

/// How many missing files, and how many columns, a census names.
pub(super) const NAMED: usize = 100;

/// No more missing files than this are told apart and counted.
const MAX_MISSING: usize = 1_000_000;

/// Where the database has each name.
pub(super) struct FoundNames {
    database: String,
    mentions: Mentions,
    columns: Vec<SearchedColumn>,
    /// How many of the listed files each set of columns keeps.
    kept: HashMap<ColumnSet, u64>,
    missing: Missing,
}

/// The paths in the database that look like those of uploads, and that no file has.
#[derive(Default)]
struct Missing {
    salt: RandomState,
    paths: HashSet<u64>,
    /// For the hash of a directory's name, how many of the paths pass through it.
    through: HashMap<u64, u32>,
}

impl Missing {
    fn add(&mut self, path: &[u8], column: &SearchedColumn, census: &mut Census) {
        if self.paths.len() == MAX_MISSING || !self.paths.insert(self.salt.hash_one(path)) {
            return;
        }
        let path = String::from_utf8_lossy(path).replace(['\\', '\0'], "");
        for directory in path.split('/').rev().skip(1) {
            *self.through.entry(self.salt.hash_one(directory)).or_default() += 1;
        }
        census.missing_count += 1;
        if census.missing.len() < NAMED {
            census.missing.push(MissingFile { named_by: column.name.clone(), path });
        }
    }
}

pub(super) async fn look_for(
    definition: &Definition,
    terms: &Terms,
    inventory: &mut Inventory,
    census: &mut Census,
) -> Result<FoundNames> {
    let (mut names, mut likeness, mut has_numbers, mut pass) =
        (Names::default(), Likeness::default(), false, Pass::default());
    while let Some(page) = inventory.next(&mut pass).await? {
        for file in &page {
            let (name, folder) = (name_of(&file.key), terms.folder(&file.key));
            names.add(name);
            likeness.add(
                &file.key,
                if folder.is_empty() { name_of(terms.prefix.trim_end_matches('/')) } else { folder },
            );
            has_numbers |= name.bytes().all(|byte| byte.is_ascii_digit() || b"-.".contains(&byte));
        }
    }
    let mentions = tokio::task::spawn_blocking(|| names.into_mentions()).await?;
    let mut database = WholeDatabase::open(definition).await?;
    database.reads_numbers = has_numbers;
    census.not_searched.append(&mut database.not_searched);
    census.warnings.append(&mut database.warnings);
    let (columns, kept, missing) = (database.columns(), HashMap::new(), Missing::default());
    let mut found = FoundNames { database: database.name().into(), mentions, columns, kept, missing };
    let read = found.read(&mut database, &likeness, census).await;
    database.close().await;
    read.map(|()| found)
}

impl FoundNames {
    async fn read(
        &mut self,
        source: &mut dyn ReferenceSource<Text>,
        likeness: &Likeness,
        census: &mut Census,
    ) -> Result<()> {
        let mut pages = source.references();
        while let Some(page) = pages.next().await.transpose()? {
            for Text { column, value } in page {
                let searched = &self.columns[column as usize];
                self.mentions.read(column, &value, |stretch| {
                    if let Some(path) = likeness.path_in(&value, stretch).filter(|_| searched.is_own) {
                        self.missing.add(path, searched, census);
                    }
                });
            }
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Where a key's name appears. Only the URL's own database makes a mention firm.
    pub fn mention(&mut self, key: &str) -> Option<Mention> {
        let mention = self.mentions.of(name_of(key))?;
        Some(Mention { is_firm: mention.is_firm && self.is_own(mention.columns), ..mention })
    }

    fn columns_of(&self, set: ColumnSet) -> impl Iterator<Item = &SearchedColumn> {
        self.mentions.columns(set).iter().map(|column| &self.columns[*column as usize])
    }

    fn is_own(&self, set: ColumnSet) -> bool {
        self.columns_of(set).any(|column| column.is_own)
    }

    pub fn count(&mut self, mention: Mention) {
        *self.kept.entry(mention.columns).or_default() += 1;
    }

    pub fn words(&self, mention: Mention) -> String {
        match Vec::from_iter(self.columns_of(mention.columns).map(|column| column.name.as_str())) {
            columns if columns.is_empty() => "its name has nothing in it that can be searched for".into(),
            columns => format!("its name appears in {}", columns.join(", ")),
        }
    }

    /// How many of the database's paths through a folder of this name have no file.
    pub fn missing_in(&self, folder: &str) -> u32 {
        self.missing.through.get(&self.missing.salt.hash_one(folder)).copied().unwrap_or_default()
    }

    /// Adds the columns that keep the counted files to a census, and gives what the next search is compared with.
    pub fn finding(&self, census: &mut Census) -> Finding {
        let (mut columns, mut files_in_use) = (BTreeMap::<&str, (u64, u64)>::new(), 0);
        for (&set, &files) in &self.kept {
            files_in_use += if self.is_own(set) { files } else { 0 };
            for column in self.columns_of(set) {
                let (all, only) = columns.entry(&column.name).or_default();
                (*all, *only) =
                    (*all + files, *only + if self.mentions.columns(set).len() == 1 { files } else { 0 });
            }
        }
        let keeping = columns.iter().map(|(name, &(files, only_here))| KeepingColumn {
            column: (*name).into(),
            files,
            only_here,
        });
        census.kept_by = keeping.collect();
        census.kept_by.sort_by_key(|column| Reverse((column.only_here, column.files)));
        census.kept_by.truncate(NAMED);
        let only_in = columns.into_iter().map(|(name, (_, only))| (name.to_owned(), only)).collect();
        Finding { database: self.database.clone(), files_in_use, only_in }
    }
}
