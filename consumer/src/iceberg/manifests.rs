//! Manifest lists and manifests, which are Avro files. The names are the specification's.
//!
//! An Avro file that is cut off between two blocks still reads, so each manifest is checked against its list.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::avro;

/// The status of an entry whose file its snapshot has removed.
const DELETED: i32 = 2;

/// An entry of a manifest list. Version 1 has no need of the counts, and older writers name them otherwise.
#[derive(Default, Deserialize)]
pub(super) struct ListedManifest {
    pub manifest_path: String,
    #[serde(alias = "added_data_files_count")]
    added_files_count: Option<i32>,
    #[serde(alias = "existing_data_files_count")]
    existing_files_count: Option<i32>,
    key_metadata: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ManifestEntry {
    status: i32,
    data_file: ContentFile,
}

/// A data file, a delete file, or the file that holds a deletion vector.
#[derive(Deserialize)]
struct ContentFile {
    file_path: String,
}

fn records<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, String> {
    avro::records(bytes).map_err(|error| format!("is damaged ({error})"))
}

impl ListedManifest {
    pub fn at(manifest_path: &str) -> Self {
        Self { manifest_path: manifest_path.into(), ..Self::default() }
    }

    /// The least number of live files that the manifest has.
    pub fn live_files(&self) -> usize {
        [self.added_files_count, self.existing_files_count]
            .into_iter()
            .flatten()
            .map(|n| n.max(0) as usize)
            .sum()
    }
}

/// An error continues a sentence that begins with the file's location.
pub(super) fn parse_list(bytes: &[u8], has_data_files: bool) -> Result<Vec<ListedManifest>, String> {
    match records::<ListedManifest>(bytes)? {
        all if all.is_empty() && has_data_files => Err("is empty, though its snapshot has files".into()),
        all if all.iter().any(|one| one.key_metadata.is_some()) => Err("names an encrypted manifest".into()),
        all => Ok(all),
    }
}

/// The locations of a manifest's live files, of which its list says that there are `expected`.
pub(super) fn parse_manifest(bytes: &[u8], expected: usize) -> Result<Vec<String>, String> {
    let live = records::<ManifestEntry>(bytes)?.into_iter().filter(|entry| entry.status != DELETED);
    match Vec::from_iter(live.map(|entry| entry.data_file.file_path)) {
        files if files.len() < expected => {
            Err(format!("has {} files, and should have {expected}", files.len()))
        }
        files => Ok(files),
    }
}
