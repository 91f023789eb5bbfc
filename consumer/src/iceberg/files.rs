//! Reading the files that a table names, with an environment's own credentials.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use offcut_rules::root::{Provider, Root};
use offcut_shared::protocol::environment::Environment;
use offcut_storage::{StorageError, Store};
use tokio::sync::Semaphore;

use super::AT_ONCE;

/// The limit for a metadata file, also once it is unpacked, and for a manifest.
pub(super) const MAX_FILE_BYTES: usize = 256 << 20;

pub(super) struct Files {
    root: Root,
    options: BTreeMap<String, String>,
    turns: Semaphore,
    /// Once the store has stopped answering, no other file waits as long again.
    outage: OnceLock<String>,
}

impl Files {
    pub fn of(environment: &Environment) -> Self {
        let (root, options) = (environment.root.clone(), environment.options.clone());
        Self { root, options, turns: Semaphore::new(AT_ONCE), outage: OnceLock::new() }
    }

    /// Reads and decodes a file. `None` if there is no such file.
    pub async fn decode<T: Send + 'static>(
        &self,
        location: &str,
        decode: impl FnOnce(&[u8]) -> Result<T, String> + Send + 'static,
    ) -> Result<Option<T>, String> {
        let _turn = self.turn().await;
        self.decode_in_turn(location, decode).await
    }

    /// The turns bound the requests under way, and the memory that their files take.
    pub async fn turn(&self) -> impl Send + '_ {
        self.turns.acquire().await
    }

    /// For a caller that keeps its [`Self::turn`] until it is done with what was decoded.
    pub async fn decode_in_turn<T: Send + 'static>(
        &self,
        location: &str,
        decode: impl FnOnce(&[u8]) -> Result<T, String> + Send + 'static,
    ) -> Result<Option<T>, String> {
        let Some(bytes) = self.read(location).await? else { return Ok(None) };
        let decoded = tokio::task::spawn_blocking(move || decode(&bytes)).await;
        let decoded = decoded.unwrap_or_else(|_| Err("is damaged".into()));
        decoded.map(Some).map_err(|cause| format!("{location} {cause}"))
    }

    async fn read(&self, location: &str) -> Result<Option<Vec<u8>>, String> {
        if let Some(outage) = self.outage.get() {
            return Err(outage.clone());
        }
        let root = self.root_for(location)?;
        let key = root.key_of(location).map_err(|error| error.to_string())?;
        let reading = async { Store::open(&root, &self.options).await?.read(&key, MAX_FILE_BYTES).await };
        reading.await.map_err(|error| self.explain(&error))
    }

    /// A location comes from someone else's file, so it chooses only the bucket and the key, and never the host that
    /// the credentials are sent to.
    fn root_for(&self, location: &str) -> Result<Root, String> {
        let directory = location.rsplit_once('/').map_or("", |(directory, _)| directory);
        let there = Root::parse(directory).map_err(|error| format!("{location} cannot be read: {error}"))?;
        let is_other_account = there.account().zip(self.root.account()).is_some_and(|(a, b)| a != b);
        if there.provider() != self.root.provider() || is_other_account {
            return Err(format!("{location} is in another store than the root {}", self.root));
        }
        if there.provider() == Provider::Local {
            return Ok(there);
        }
        let top = &self.root.url()[..self.root.url().len() - self.root.prefix().len()];
        let top = top.replacen(&format!("//{}", self.root.bucket()), &format!("//{}", there.bucket()), 1);
        Root::parse(&top).map_err(|error| error.to_string())
    }

    fn explain(&self, error: &StorageError) -> String {
        if error.is_transient() {
            return self.outage.get_or_init(|| error.to_string()).clone();
        }
        let right = match self.root.provider() {
            Provider::Local => return error.to_string(),
            Provider::S3 => "s3:GetObject",
            Provider::Gcs => "storage.objects.get",
            Provider::Azure => "the role Storage Blob Data Reader",
        };
        format!("{error} (reading a table's metadata needs {right})")
    }
}
