//! The parts of a table's or a view's metadata file that name other files. The names are the specification's.

use std::collections::HashMap;
use std::io::Read;

use flate2::read::MultiGzDecoder;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::files::MAX_FILE_BYTES;

const GZIP: [u8; 2] = [0x1f, 0x8b];

const METADATA_PATH: &str = "write.metadata.path";

/// The properties that say where writers put files. Older writers use the last two.
const PATHS: [&str; 4] =
    ["write.data.path", METADATA_PATH, "write.object-storage.path", "write.folder-storage.path"];

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Metadata {
    format_version: u32,
    /// Version 1 may have none.
    table_uuid: Option<String>,
    view_uuid: Option<String>,
    location: Option<String>,
    #[serde(default)]
    pub last_updated_ms: i64,
    properties: Option<HashMap<String, Value>>,
    current_snapshot_id: Option<i64>,
    refs: Option<HashMap<String, SnapshotReference>>,
    snapshots: Option<Vec<Snapshot>>,
    metadata_log: Option<Vec<LogEntry>>,
    statistics: Option<Vec<Statistics>>,
    partition_statistics: Option<Vec<Statistics>>,
    encryption_keys: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct SnapshotReference {
    snapshot_id: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    snapshot_id: i64,
    pub manifest_list: Option<String>,
    /// Version 1 may name the manifests here, and have no list.
    pub manifests: Option<Vec<String>>,
    summary: Option<Summary>,
    key_id: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Summary {
    total_data_files: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct LogEntry {
    pub metadata_file: String,
    #[serde(default)]
    pub timestamp_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Statistics {
    statistics_path: String,
}

impl Snapshot {
    pub fn has_data_files(&self) -> bool {
        let total = self.summary.as_ref().and_then(|summary| summary.total_data_files.as_ref());
        total.is_some_and(|total| total.parse::<i64>().is_ok_and(|total| total > 0))
    }
}

impl Metadata {
    /// An error continues a sentence that begins with the file's location.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let mut unpacked = Vec::new();
        if bytes.starts_with(&GZIP) {
            let reading = MultiGzDecoder::new(bytes).take(MAX_FILE_BYTES as u64).read_to_end(&mut unpacked);
            reading.map_err(|error| format!("cannot be unpacked ({error})"))?;
        }
        let json = if unpacked.is_empty() { bytes } else { &unpacked };
        serde_json::from_slice(json).map_err(|error| format!("is not a table's metadata ({error})"))
    }

    /// Fails unless all that the table uses can be known from this.
    pub(super) fn check(&self) -> Result<(), String> {
        let newest = if self.view_uuid.is_some() { 1 } else { 3 };
        let is_encrypted = self.encryption_keys.as_ref().is_some_and(|keys| !keys.is_empty())
            || self.property("encryption.key-id").is_some()
            || self.snapshots().any(|snapshot| snapshot.key_id.is_some());
        let referenced = self.refs.iter().flatten().map(|(_, reference)| reference.snapshot_id);
        // Older writers give -1 for no snapshot.
        let mut needed = referenced.chain(self.current_snapshot_id).filter(|id| *id != -1);
        if !(1..=newest).contains(&self.format_version) {
            Err(format!("has format version {}, which this release does not know", self.format_version))
        } else if is_encrypted {
            Err("is of an encrypted table".into())
        } else if self.location.is_none() {
            Err("gives no location".into())
        } else if let Some(id) = needed.find(|id| !self.snapshots().any(|own| own.snapshot_id == *id)) {
            Err(format!("lacks its own snapshot {id}"))
        } else if self.snapshots().any(|own| own.manifest_list.is_none() && own.manifests.is_none()) {
            Err("has a snapshot that names no manifests".into())
        } else {
            Ok(())
        }
    }

    pub fn uuid(&self) -> Option<String> {
        self.table_uuid.as_ref().or(self.view_uuid.as_ref()).map(|uuid| uuid.to_ascii_lowercase())
    }

    fn property(&self, name: &str) -> Option<String> {
        let value = self.properties.as_ref()?.get(name).filter(|value| !value.is_null())?;
        Some(value.as_str().map_or_else(|| value.to_string(), Into::into)).filter(|text| !text.is_empty())
    }

    /// Its location first. None ends in a slash.
    pub fn directories(&self) -> Vec<String> {
        let all =
            self.location.clone().into_iter().chain(PATHS.iter().filter_map(|name| self.property(name)));
        all.map(|directory| directory.trim_end_matches('/').to_owned()).collect()
    }

    /// Iceberg reads any value but `true` as false.
    pub fn allows_deleting(&self) -> bool {
        self.property("gc.enabled").is_none_or(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(super) fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.snapshots.iter().flatten()
    }

    /// The metadata files before this one, oldest first.
    pub fn log(&self) -> &[LogEntry] {
        self.metadata_log.as_deref().unwrap_or_default()
    }

    /// The files that it uses, and that name no others or are not followed. The table can be read without them.
    pub(super) fn side_files(&self) -> Vec<String> {
        let statistics = self.statistics.iter().chain(&self.partition_statistics).flatten();
        let statistics = statistics.map(|file| file.statistics_path.clone());
        let usual = self.directories().first().map(|location| format!("{location}/metadata"));
        let folders = usual.into_iter().chain(self.property(METADATA_PATH));
        let hints = folders.map(|folder| format!("{}/version-hint.text", folder.trim_end_matches('/')));
        self.log().iter().map(|entry| entry.metadata_file.clone()).chain(statistics).chain(hints).collect()
    }
}
