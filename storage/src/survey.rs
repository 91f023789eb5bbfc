//! What a key holds.

use chrono::{DateTime, Utc};
use md5::{Digest, Md5};
use offcut_rules::classes::Stored;
use offcut_rules::root::Key;
use offcut_rules::trash::Identity;
use offcut_rules::versions::Version;

/// The files under a key. A link is one file; directories and their markers are none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Measure {
    pub files: u64,
    pub bytes: u64,
    pub newest: Option<DateTime<Utc>>,
    pub unknown_age: bool,
    /// Whether Offcut's own folder lies somewhere under the key, which is then another root or a copy of one.
    pub holds_own_folder: bool,
}

/// What a restore would find.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    /// Nothing, or a dangling link.
    #[default]
    Missing,
    /// Something with no data in it: an empty file, or a directory that holds no byte.
    Empty,
    Present,
}

impl Content {
    pub(crate) fn of_size(bytes: u64) -> Self {
        if bytes == 0 { Self::Empty } else { Self::Present }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Survey {
    pub measure: Measure,
    pub content: Content,
    /// The size of the file that the key leads to, if it is a link. No deletion frees those bytes.
    pub linked_bytes: u64,
    /// Whether a file in the directory says that its backup failed or is unfinished.
    pub is_marked_failed: bool,
    /// The files by their classes. It is empty on disk.
    pub stored: Vec<Stored>,
    /// The file that a cutoff would stop at first: one of unknown age, or else the newest.
    pub(crate) youngest: Option<Key>,
    pub(crate) digest: u64,
    pub(crate) remembered: Remembered,
}

/// What a survey saw in a bucket, so that a removal need not list the key again.
#[derive(Debug, Clone, Default)]
pub(crate) struct Remembered {
    /// Everything under the key, unless there was too much to remember.
    pub objects: Option<Vec<Object>>,
    pub deepest_marker: Option<usize>,
    pub has_lease: bool,
    /// What a change has to do, in order.
    pub pieces: Vec<Piece>,
}

/// One step of a change. A key here is relative to the root.
#[derive(Debug, Clone)]
pub(crate) enum Piece {
    Move { object: Object, to: String },
    Version { key: Key, version: Version },
    Upload { key: Key, id: String, idle_since: DateTime<Utc> },
}

/// An entry of a bucket's listing: a file, or a directory's marker.
#[derive(Debug, Clone)]
pub(crate) struct Object {
    pub key: String,
    pub bytes: u64,
    pub modified: Option<DateTime<Utc>>,
    /// Whether this is a real directory, as in a hierarchical namespace, or Hadoop's stand-in for one.
    /// Its `key` was given a closing `/`.
    pub folder: bool,
    /// The entity tag, as the store wrote it. It changes with the content.
    pub tag: Option<String>,
    /// GCS's number for this content.
    pub generation: Option<String>,
    /// Whether somebody holds a lease on it, as only Azure allows.
    pub is_leased: bool,
    /// `None` for the standard class.
    pub class: Option<String>,
    /// When it entered its class, if that was not by being written.
    pub class_changed_at: Option<DateTime<Utc>>,
}

impl Object {
    pub fn stored(&self) -> Stored {
        Stored::one(self.class.as_deref(), self.bytes, self.class_changed_at.or(self.modified))
    }

    pub fn is_marker(&self) -> bool {
        self.bytes == 0 && self.key.ends_with('/')
    }

    pub fn depth(&self) -> usize {
        self.key.matches('/').count()
    }
}

impl Survey {
    pub fn identity(&self) -> Identity {
        let Measure { files, newest, unknown_age, .. } = self.measure;
        Identity { files, newest: newest.filter(|_| !unknown_age), digest: self.digest }
    }

    pub(crate) fn add_file(
        &mut self,
        name: &[u8],
        bytes: u64,
        modified: Option<DateTime<Utc>>,
        tag: Option<&str>,
        key: impl FnOnce() -> Option<Key>,
    ) {
        // The trash stores this digest, so the way in which it is made must never change.
        let time = modified.and_then(|time| time.timestamp_nanos_opt()).unwrap_or_default();
        let hash = Md5::new()
            .chain_update(bytes.to_be_bytes())
            .chain_update(time.to_be_bytes())
            .chain_update(tag.unwrap_or_default())
            .chain_update(name);
        self.digest = self.digest.wrapping_add(u128::from_be_bytes(hash.finalize().into()) as u64);
        let measure = &mut self.measure;
        if !measure.unknown_age && (modified.is_none() || modified > measure.newest) {
            self.youngest = key();
        }
        measure.files += 1;
        measure.bytes = measure.bytes.saturating_add(bytes);
        measure.newest = measure.newest.max(modified);
        measure.unknown_age |= modified.is_none();
    }

    pub(crate) fn add_piece(&mut self, stored: Stored, piece: Piece) {
        self.measure.files += 1;
        self.measure.bytes = self.measure.bytes.saturating_add(stored.bytes);
        stored.add_to(&mut self.stored);
        self.remembered.pieces.push(piece);
    }

    /// A file that is newer than the cutoff, or may be.
    pub(crate) fn newer_than(&self, cutoff: Option<DateTime<Utc>>) -> Option<&Key> {
        let modified = self.measure.newest.filter(|_| !self.measure.unknown_age);
        self.youngest.as_ref().filter(|_| is_newer(modified, cutoff))
    }
}

/// Whether a cutoff keeps a file. An unknown age is never old enough.
pub(crate) fn is_newer(modified: Option<DateTime<Utc>>, cutoff: Option<DateTime<Utc>>) -> bool {
    cutoff.is_some_and(|cutoff| modified.is_none_or(|modified| modified > cutoff))
}
