//! Whether a search of a database is to be believed, given the searches before it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::evidence::{Fall, History, Sighting};

/// A column that alone kept fewer files than this may lose them all.
const LEAST_FILES: u64 = 20;

/// What one search found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    pub database: String,
    pub files_in_use: u64,
    /// For each column that keeps any file, how many nothing else keeps.
    pub only_in: BTreeMap<String, u64>,
}

/// What the searches have found since a person last set the source.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Precedent {
    last: Option<Finding>,
    history: History,
    /// The first contradiction. It stays even if the rows come back, since nobody knows that they all did.
    pub contradiction: Option<String>,
}

impl Precedent {
    /// Adds a search that was made `at` a time. `since` is when the undo period that ends then began.
    pub fn after(self, found: Finding, at: DateTime<Utc>, since: DateTime<Utc>) -> Self {
        let history =
            self.history.after(Sighting { count: found.files_in_use as i64, deleted: 0, at, since });
        let change = self.last.and_then(|last| found.contradicts(&last));
        let fall = history.fall.map(|Fall { from, to }| format!("the files in use fell from {from} to {to}"));
        Self { contradiction: self.contradiction.or(change).or(fall), last: Some(found), history }
    }
}

impl Finding {
    fn contradicts(&self, last: &Self) -> Option<String> {
        if self.database != last.database {
            return Some(format!("the database was {:?} and is now {:?}", last.database, self.database));
        }
        // A column that was only renamed keeps its files under its new name.
        let lost = last.files_in_use.saturating_sub(self.files_in_use);
        let is_emptied = |(column, files): &(&String, &u64)| {
            **files >= LEAST_FILES && !self.only_in.contains_key(*column) && lost * 2 >= **files
        };
        let (column, files) = last.only_in.iter().find(is_emptied)?;
        Some(format!("{column} kept {files} files and now keeps none"))
    }
}
