//! Why something is deleted or changed.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    ExpiredBackup,
    DroppedTable,
    AbandonedClaim,
    OrphanedLocation,
    UnrecordedFile,
    /// No search of the source's database found the file's name.
    UnreferencedFile,
    /// No Iceberg table reaches the file.
    UnreachedFile,
    /// An entry of the trash is deleted for good.
    EmptiedTrash,
    ErasedBackup,
    /// A file with no record, under the prefix of a site that is erased.
    ErasedFile,
    /// The old versions of an object, but not its present content.
    ErasedVersions,
    /// A kept backup moves to a colder class.
    ClassMove,
    /// The old versions that one of Offcut's deletions or moves left.
    OldVersions,
    StaleUpload,
    /// The cause of a cleanup that is not built in.
    #[serde(untagged)]
    #[strum(transparent)]
    Other(String),
}

impl Cause {
    /// Whether its locations are table directories, which people write without the final slash.
    pub fn is_of_tables(&self) -> bool {
        matches!(self, Self::DroppedTable | Self::AbandonedClaim | Self::OrphanedLocation)
    }

    /// One of its locations, as people write it.
    pub fn shown<'a>(&self, location: &'a str) -> &'a str {
        if self.is_of_tables() { location.trim_end_matches('/') } else { location }
    }

    /// Whether its files were found by a search for what nothing refers to.
    pub fn is_of_search(&self) -> bool {
        matches!(self, Self::UnreferencedFile | Self::UnreachedFile)
    }

    /// Whether it deletes for good even where the trash is on.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::EmptiedTrash | Self::ErasedBackup | Self::ErasedFile | Self::ErasedVersions)
    }

    /// Whether its locations had no record to say whose they were. A tenant is not shown them.
    pub fn is_of_leftovers(&self) -> bool {
        matches!(
            self,
            Self::OrphanedLocation
                | Self::UnrecordedFile
                | Self::UnreferencedFile
                | Self::UnreachedFile
                | Self::ErasedFile
                | Self::ErasedVersions
                | Self::OldVersions
                | Self::StaleUpload
        )
    }
}

impl From<String> for Cause {
    fn from(name: String) -> Self {
        Self::deserialize(Value::from(name.as_str())).unwrap_or(Self::Other(name))
    }
}
