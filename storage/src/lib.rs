//! The only access to storage: local disk, S3, GCS and Azure. Every key is relative to the root.
//!
//! [`Store`] reaches each provider through one trait, `Backend`. Only this file chooses between providers.

mod azure;
mod backend;
mod bucket;
mod change;
mod disk;
mod error;
mod gcs;
mod options;
mod removal;
mod retention;
mod rights;
mod s3;
mod small_file;
mod survey;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use offcut_rules::change::Change;
use offcut_rules::layout::{directories_around, in_own_folder};
use offcut_rules::root::{Key, Provider, Root};

use crate::azure::Azure;
use crate::backend::Backend;
use crate::bucket::{Bucket, Cloud};
use crate::disk::Disk;
use crate::error::Result;
use crate::gcs::Gcs;
use crate::options::{INTERACTIVE_TIMEOUT, OptionKind};
use crate::removal::Ledger;
use crate::s3::S3;

pub use backend::File;
pub use change::{Ability, Hidden, SCRATCH};
pub use error::StorageError;
pub use removal::{Admission, Direction, End, Gate, Move, OldVersion, Removal, Target};
pub use retention::Retention;
pub use rights::{Needs, Rights};
pub use small_file::SmallFile;
pub use survey::{Content, Measure, Survey};

/// Refuses unknown keys and, in options that will be `stored`, a literal secret. Does no I/O.
pub fn check_options(root: &Root, options: &BTreeMap<String, String>, stored: bool) -> Result<()> {
    let kind_of = match root.provider() {
        Provider::Local => |_: &str| OptionKind::Refused("does not apply: local disk takes no options"),
        Provider::S3 => S3::option_kind,
        Provider::Gcs => Gcs::option_kind,
        Provider::Azure => Azure::option_kind,
    };
    options::check(options, kind_of, stored)
}

/// The least that credentials must be allowed, for a root with these options. Does no I/O.
pub fn least_rights(root: &Root, options: &BTreeMap<String, String>, needs: &Needs) -> Rights {
    match root.provider() {
        Provider::Local => Rights {
            policy: serde_json::json!({ "directory": format!("/{}", root.prefix()), "mode": "rwx" }),
            notes: vec!["The account needs this on the root and on each directory in it.".into()],
        },
        Provider::S3 => s3::rights::least(root, options, needs),
        Provider::Gcs => gcs::rights::least(root, options, needs),
        Provider::Azure => azure::rights::least(root, needs),
    }
}

/// Everything below one root. Cheap to clone.
#[derive(Clone)]
pub struct Store {
    root: Arc<Root>,
    backend: Arc<dyn Backend>,
}

impl Store {
    /// Resolves `env:NAME` options, and reuses this process's client for them. Sends no request.
    pub async fn open(root: &Root, options: &BTreeMap<String, String>) -> Result<Store> {
        check_options(root, options, false)?;
        let root = Arc::new(root.clone());
        let backend: Arc<dyn Backend> = match root.provider() {
            Provider::Local => Arc::new(Disk::new(root.clone())),
            Provider::S3 => Arc::new(Bucket::open::<S3>(root.clone(), options).await?),
            Provider::Gcs => Arc::new(Bucket::open::<Gcs>(root.clone(), options).await?),
            Provider::Azure => Arc::new(Bucket::open::<Azure>(root.clone(), options).await?),
        };
        Ok(Self { root, backend })
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    /// A store for each directory around the root, the nearest first. On disk those are the directories that really
    /// hold the root, whatever links lead to it. Sends no request.
    pub async fn surrounding(&self) -> Result<Vec<Store>> {
        let root = self.backend.real_root().await?;
        let top = &root.url()[..root.url().len() - root.prefix().len()];
        let prefixes =
            (!root.prefix().is_empty()).then_some("").into_iter().chain(directories_around(root.prefix()));
        // The whole file system is no root, and is left out here.
        let roots = prefixes.filter_map(|prefix| Root::parse(&format!("{top}{prefix}")).ok()).map(Arc::new);
        let mut stores =
            Vec::from_iter(roots.map(|root| Self { backend: self.backend.at(root.clone()), root }));
        stores.reverse();
        Ok(stores)
    }

    /// One cheap read, which shows within seconds that the root is there and can be listed.
    pub async fn check(&self) -> Result<()> {
        self.clock().await.map(drop)
    }

    /// Every file below `prefix`, which is empty or ends in `/`, in pages and in no promised order.
    ///
    /// On disk the walk goes on after an error. In a bucket an error ends the stream. Offcut's own folders are left
    /// out, so nothing in them is counted, or taken for a backup or a leftover.
    pub fn files(&self, prefix: &str) -> BoxStream<'static, Result<Vec<File>>> {
        let others = |mut files: Vec<File>| {
            files.retain(|file| !in_own_folder(file.key.as_str()));
            files
        };
        self.backend.files(prefix).map_ok(others).boxed()
    }

    /// The directories directly below `prefix`, sorted. A link is not one, and neither is Offcut's own folder.
    pub async fn directories(&self, prefix: &str) -> Result<Vec<Key>> {
        let mut directories = self.backend.directories(prefix).await?;
        directories.retain(|directory| !in_own_folder(directory.as_str()));
        directories.sort_unstable();
        directories.dedup();
        Ok(directories)
    }

    /// What each key holds now, in order. A key that cannot be read gives an error, and never `Missing`.
    pub async fn survey(&self, keys: &[Key]) -> Vec<Result<Survey>> {
        self.backend.survey(keys).await
    }

    /// For each key with its survey, in order, why the store would not give up all its files now, if it tells.
    pub async fn locks(&self, surveyed: &[(&Key, &Survey)]) -> Vec<Result<Option<&'static str>>> {
        self.backend.locks(surveyed).await
    }

    /// Deletes the targets for as long as the gate allows. One answer per target, in order.
    ///
    /// Clippy allows this call only in the `Delete` action, which needs the executor's proof.
    pub async fn remove(&self, targets: Vec<Target>, gate: &dyn Gate) -> Vec<Removal> {
        let ledger = Arc::new(Ledger::new(targets.iter()));
        self.backend.remove(targets, &ledger, gate).await;
        ledger.removals()
    }

    /// Moves files for as long as the gate allows. One answer per move, in order. A move that stops can be repeated.
    ///
    /// In a bucket, each object is copied by the server, and deleted once the copy is seen to be whole. Clippy allows
    /// this call only in the actions of the trash.
    pub async fn relocate(&self, moves: Vec<Move>, gate: &dyn Gate) -> Vec<Removal> {
        let ledger = Arc::new(Ledger::new(moves.iter().map(|one| &one.from)));
        self.backend.relocate(moves, &ledger, gate).await;
        ledger.removals()
    }

    /// The old versions and delete markers of an object, or of all in a directory. A store with no versions has none.
    pub async fn old_versions(&self, key: &Key) -> Result<Vec<OldVersion>> {
        self.backend.old_versions(key).await
    }

    /// Deletes the old versions and delete markers of each target, and never its present content. It counts no file,
    /// since each was counted when it stopped being the present one. Clippy allows this call only in an action.
    pub async fn remove_old_versions(&self, targets: Vec<Target>, gate: &dyn Gate) -> Vec<Removal> {
        let ledger = Ledger::new(targets.iter());
        self.backend.remove_old_versions(targets, &ledger, gate).await;
        ledger.removals()
    }

    /// What each change has still to do at its key, in order. The measure counts objects, versions or uploads.
    pub async fn survey_changes(&self, changes: &[(Key, &Change)]) -> Vec<Result<Survey>> {
        self.backend.survey_changes(changes).await
    }

    /// Does what [`Self::survey_changes`] found, for as long as the gate allows. One answer per target, in order.
    ///
    /// Clippy allows this call only in the `MakeChange` action, which needs the executor's proof.
    pub async fn change(&self, targets: Vec<Target>, gate: &dyn Gate) -> Vec<Removal> {
        let ledger = Ledger::new(targets.iter());
        self.backend.change(targets, &ledger, gate).await;
        ledger.removals()
    }

    /// The keys that have an unfinished upload which began by this time, sorted.
    pub async fn upload_keys(&self, begun_by: DateTime<Utc>) -> Result<Vec<Key>> {
        self.backend.upload_keys(begun_by).await
    }

    /// All the old versions and delete markers under the root, whoever left them.
    pub async fn hidden_versions(&self) -> Result<Hidden> {
        self.backend.hidden_versions().await
    }

    /// All the unfinished uploads under the root. The size is that of the first thousand.
    pub async fn hidden_uploads(&self) -> Result<Hidden> {
        self.backend.hidden_uploads().await
    }

    /// Fails if the store would refuse an ability. It asks about a key that does not exist, and so changes nothing.
    pub async fn require(&self, ability: Ability<'_>) -> Result<()> {
        self.backend.require(ability).await
    }

    /// All of a file that something else wrote. `None` if there is no such file, and an error if it is over `limit` bytes.
    pub async fn read(&self, key: &Key, limit: usize) -> Result<Option<Vec<u8>>> {
        match self.backend.read(key, limit + 1).await? {
            Some(bytes) if bytes.len() > limit => Err(StorageError::permanent(format!(
                "{} is larger than the limit of {limit} bytes",
                self.root.locate(key)
            ))),
            bytes => Ok(bytes),
        }
    }

    /// The first few kilobytes of a file. `None` if there is no such file.
    pub async fn read_small(&self, key: &Key) -> Result<Option<SmallFile>> {
        self.backend.read_small(key).await
    }

    /// Writes a file if it is still as `replaces` was read or, with `None`, if there is none. Says whether it did.
    ///
    /// Clippy allows this call only in the executor, for the owner file and the doctor's scratch files.
    pub async fn write_small(&self, key: &Key, text: &str, replaces: Option<&SmallFile>) -> Result<bool> {
        // A write whose reply was lost is sent again, and then fails its own condition.
        Ok(self.backend.write_small(key, text, replaces).await?
            || self.read_small(key).await?.is_some_and(|file| file.bytes == text.as_bytes()))
    }

    /// Why deleted bytes are not yet freed, where the store tells.
    pub async fn retention(&self) -> Option<String> {
        self.retention_settings().await.cause()
    }

    pub async fn retention_settings(&self) -> Retention {
        tokio::time::timeout(INTERACTIVE_TIMEOUT, self.backend.retention()).await.unwrap_or_default()
    }

    /// The time by the clock that dates the store's objects. `None` on disk.
    pub async fn clock(&self) -> Result<Option<DateTime<Utc>>> {
        let time = self.backend.check_time();
        tokio::time::timeout(time, self.backend.clock()).await.unwrap_or_else(|_| {
            Err(StorageError::transient(format!(
                "{} gave no answer in {} s: check its endpoint or mount, and the network. For a bucket that is only \
                 slow to list, raise the storage option timeout",
                self.root,
                time.as_secs()
            )))
        })
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({})", self.root)
    }
}
