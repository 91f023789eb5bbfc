//! What a search found under the prefix of a source's `[unreferenced]` part.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Census {
    pub searched_at: DateTime<Utc>,
    /// Relative to the root.
    pub prefix: String,
    /// Why nothing is deleted on the word of this search.
    pub doubt: Option<String>,
    /// Each folder directly under the prefix, and each Iceberg table. Those past the first 1,000 share one row.
    pub folders: Vec<Folder>,
    /// The columns that keep files, those that alone keep most first.
    pub kept_by: Vec<KeepingColumn>,
    /// How many files something names that are not in storage.
    pub missing_count: u64,
    /// The first 100 of them.
    pub missing: Vec<MissingFile>,
    /// What the search left out, and why.
    pub not_searched: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = CensusFolder)]
pub struct Folder {
    /// A folder's name with its final slash, `.` for the files that lie in no folder, or a table's name.
    pub name: String,
    pub in_use: Amount,
    /// Unused, but too young, in their grace, or held.
    pub waiting: Amount,
    pub due: Amount,
    /// Not known to be in use, and kept by a guard or by `exclude`.
    pub spared: Amount,
    /// What spares the first of those.
    pub spared_because: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = FileAmount)]
pub struct Amount {
    pub files: u64,
    pub bytes: u64,
}

impl Amount {
    pub fn add(&mut self, other: Self) {
        (self.files, self.bytes) = (self.files + other.files, self.bytes.saturating_add(other.bytes));
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct KeepingColumn {
    /// As `skip` takes it.
    pub column: String,
    pub files: u64,
    /// Those of the files whose names appear in no other column.
    pub only_here: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct MissingFile {
    /// The column, or the Iceberg table.
    pub named_by: String,
    pub path: String,
}

impl Census {
    pub fn total(&self, of: impl Fn(&Folder) -> Amount) -> Amount {
        let mut total = Amount::default();
        self.folders.iter().for_each(|folder| total.add(of(folder)));
        total
    }
}
