//! What every provider does. Each method has the contract of its namesake on [`crate::Store`].

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::stream::BoxStream;
use offcut_rules::change::Change;
use offcut_rules::root::{Key, Root};

use crate::change::{Ability, Hidden};
use crate::error::Result;
use crate::options::INTERACTIVE_TIMEOUT;
use crate::removal::{End, Gate, Ledger, Move, OldVersion, Target};
use crate::retention::Retention;
use crate::small_file::SmallFile;
use crate::survey::Survey;

/// The most files in one page of a listing. S3 and GCS give no more.
pub(crate) const PAGE_SIZE: usize = 1000;

/// An object, a file or a link. Never a directory or its marker.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct File {
    pub key: Key,
    pub bytes: u64,
    pub modified: Option<DateTime<Utc>>,
    /// Whether a survey would show no more than this. False for a link, and for a name that may not be UTF-8.
    pub is_plain: bool,
    /// `None` for the standard class, and on disk.
    pub class: Option<String>,
}

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn clock(&self) -> Result<Option<DateTime<Utc>>>;
    fn files(&self, prefix: &str) -> BoxStream<'static, Result<Vec<File>>>;
    /// The directories may come in any order, and more than once.
    async fn directories(&self, prefix: &str) -> Result<Vec<Key>>;
    async fn survey(&self, keys: &[Key]) -> Vec<Result<Survey>>;
    /// Writes what becomes of each target in the ledger.
    async fn remove(&self, targets: Vec<Target>, ledger: &Arc<Ledger>, gate: &dyn Gate);
    async fn relocate(&self, moves: Vec<Move>, ledger: &Arc<Ledger>, gate: &dyn Gate);
    async fn old_versions(&self, key: &Key) -> Result<Vec<OldVersion>>;
    async fn remove_old_versions(&self, targets: Vec<Target>, ledger: &Ledger, gate: &dyn Gate);
    async fn read(&self, key: &Key, limit: usize) -> Result<Option<Vec<u8>>>;
    async fn read_small(&self, key: &Key) -> Result<Option<SmallFile>>;
    async fn write_small(&self, key: &Key, text: &str, replaces: Option<&SmallFile>) -> Result<bool>;
    /// The root with no link in its path.
    async fn real_root(&self) -> Result<Arc<Root>>;
    /// The same provider and credentials, for another root in the same bucket or on disk.
    fn at(&self, root: Arc<Root>) -> Arc<dyn Backend>;
    async fn retention(&self) -> Retention;

    fn check_time(&self) -> Duration {
        INTERACTIVE_TIMEOUT
    }

    // The defaults are those of a store with no locks, classes, versions or uploads.
    async fn locks(&self, surveyed: &[(&Key, &Survey)]) -> Vec<Result<Option<&'static str>>> {
        vec![Ok(None); surveyed.len()]
    }
    async fn survey_changes(&self, changes: &[(Key, &Change)]) -> Vec<Result<Survey>> {
        vec![Ok(Survey::default()); changes.len()]
    }
    async fn change(&self, targets: Vec<Target>, ledger: &Ledger, _gate: &dyn Gate) {
        (0..targets.len()).for_each(|target| ledger.end(target, End::Gone));
    }
    async fn upload_keys(&self, _begun_by: DateTime<Utc>) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }
    async fn hidden_versions(&self) -> Result<Hidden> {
        Ok(Hidden::default())
    }
    async fn hidden_uploads(&self) -> Result<Hidden> {
        Ok(Hidden::default())
    }
    async fn require(&self, _ability: Ability<'_>) -> Result<()> {
        Ok(())
    }
}
