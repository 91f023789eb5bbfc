//! The backend for any bucket. S3, GCS and Azure each supply a [`Cloud`] and a [`Protocol`].
//!
//! object_store supplies options, credentials, signatures and the HTTP client. The listing and delete
//! requests are made here, because its `Path` cannot name every key: it reads the marker `d/` as the
//! object `d`, and fails a whole page on one `//`.

mod api;
mod bulk_size;
mod change;
mod class_move;
pub mod client;
pub mod connect;
pub mod host;
pub mod locks;
mod parallel_listing;
mod range_listing;
mod relocate;
mod remove;
mod retry;
mod small_file;
mod survey;
mod uploads;
mod versions;
pub mod xml;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use offcut_rules::change::Change;
use offcut_rules::root::{Key, Root};

use crate::backend::{Backend, File};
use crate::change::{Ability, Hidden};
use crate::error::{Result, StorageError};
use crate::options::{Options, resolve};
use crate::removal::{Gate, Ledger, Move, OldVersion, Target};
use crate::retention::Retention;
use crate::small_file::SmallFile;
use crate::survey::{Object, Survey};
pub use api::{
    Abilities, Answer, Cloud, Condition, ListReply, ListRequest, ListedVersion, Locking, Protocol,
    VersionPage,
};
pub use change::Permit;
pub use class_move::{ClassMove, class_name};
use client::Client;
use retry::Backoff;
pub use small_file::IF_GENERATION;

#[derive(Clone)]
pub struct Bucket {
    root: Arc<Root>,
    client: Arc<Client>,
}

impl Bucket {
    pub async fn open<C: Cloud>(root: Arc<Root>, options: &Options) -> Result<Self> {
        let client = connect::shared::<C>(&root, resolve(options)?).await;
        Ok(Self { client: client.map_err(|error| error.during("open", root.url()))?, root })
    }

    fn location(&self, key: &str) -> String {
        format!("{}{key}", self.root.url())
    }

    /// A key's whole name in the bucket.
    fn name(&self, key: &str) -> String {
        format!("{}{key}", self.root.prefix())
    }

    /// Fetches one page. It adds the root's prefix to the request, and takes it off the reply's keys.
    async fn page(&self, listing: &ListRequest, mut backoff: Backoff) -> Result<ListReply> {
        let root = self.root.prefix();
        let after = listing.after.as_ref().map(|after| format!("{root}{after}"));
        let absolute = ListRequest { prefix: format!("{root}{}", listing.prefix), after, ..listing.clone() };
        let failed = |error: StorageError| error.during("list", &self.location(&listing.prefix));
        let mut page = loop {
            match self.client.protocol.list(&self.client, &absolute).await {
                Ok(page) => break page,
                Err(error) if backoff.wait(&error).await => {}
                Err(error) => return Err(failed(error)),
            }
        };
        if page.next.is_some() && page.next == listing.token {
            return Err(failed(xml::garbled("a page that leads back to itself")));
        }
        for key in page.objects.iter_mut().map(|object| &mut object.key).chain(&mut page.directories) {
            if !key.starts_with(&absolute.prefix) {
                return Err(failed(xml::garbled("a key outside the prefix asked for")));
            }
            key.drain(..root.len());
        }
        Ok(page)
    }

    /// Every page of a listing. An error ends it.
    fn pages(&self, listing: ListRequest) -> BoxStream<'static, Result<ListReply>> {
        let turn = |(bucket, listing): (Self, Option<ListRequest>)| async move {
            let Some(listing) = listing else { return Ok(None) };
            let page = bucket.page(&listing, Backoff::patient()).await?;
            let next = page.next.clone().map(|token| ListRequest { token: Some(token), ..listing });
            Ok(Some((page, (bucket, next))))
        };
        stream::try_unfold((self.clone(), Some(listing)), turn).boxed()
    }

    /// A deep listing of `prefix` that includes the directory itself, also where that is a real folder.
    fn whole(&self, prefix: &str) -> ListRequest {
        let folder = prefix.strip_suffix('/').filter(|_| self.client.protocol.abilities().has_folders);
        ListRequest::deep(folder.unwrap_or(prefix))
    }
}

#[async_trait]
impl Backend for Bucket {
    async fn clock(&self) -> Result<Option<DateTime<Utc>>> {
        Ok(self.page(&ListRequest { limit: 1, ..ListRequest::shallow("") }, Backoff::brief()).await?.date)
    }

    fn files(&self, prefix: &str) -> BoxStream<'static, Result<Vec<File>>> {
        let file = |Object { key, bytes, modified, class, .. }| {
            Key::listed(key).filter(|key| !key.is_directory()).map(|key| File {
                key,
                bytes,
                modified,
                is_plain: true,
                class,
            })
        };
        let files = move |objects: Vec<Object>| objects.into_iter().filter_map(file).collect();
        let until_an_error = |failed: &mut bool, page: Result<_>| {
            std::future::ready((!std::mem::replace(failed, page.is_err())).then_some(page))
        };
        let objects = match self.client.lists_in_order {
            true => self.list_ranges(prefix),
            false => self.list_all(prefix.into(), 0),
        };
        objects.map_ok(files).scan(false, until_an_error).boxed()
    }

    async fn directories(&self, prefix: &str) -> Result<Vec<Key>> {
        let mut pages = self.pages(ListRequest::shallow(prefix));
        let mut directories = Vec::new();
        while let Some(page) = pages.try_next().await? {
            // Some stores give a lone marker as an object.
            let keys = page.objects.into_iter().map(|object| object.key).chain(page.directories);
            directories
                .extend(keys.filter(|key| key.ends_with('/') && key != prefix).filter_map(Key::listed));
        }
        Ok(directories)
    }

    async fn survey(&self, keys: &[Key]) -> Vec<Result<Survey>> {
        survey::survey(self, keys).await
    }

    async fn remove(&self, targets: Vec<Target>, ledger: &Arc<Ledger>, gate: &dyn Gate) {
        remove::remove(self, targets, ledger, gate).await;
    }

    async fn relocate(&self, moves: Vec<Move>, ledger: &Arc<Ledger>, gate: &dyn Gate) {
        relocate::relocate(self, moves, ledger, gate).await;
    }

    async fn old_versions(&self, key: &Key) -> Result<Vec<OldVersion>> {
        self.list_old_versions(key).await
    }

    async fn remove_old_versions(&self, targets: Vec<Target>, ledger: &Ledger, gate: &dyn Gate) {
        versions::remove(self, targets, ledger, gate).await;
    }

    async fn read(&self, key: &Key, limit: usize) -> Result<Option<Vec<u8>>> {
        let reply = self.get_object(key).await?;
        Ok(reply.map(|reply| reply.body()[..reply.body().len().min(limit)].to_vec()))
    }

    async fn read_small(&self, key: &Key) -> Result<Option<SmallFile>> {
        self.read_object(key).await
    }

    async fn write_small(&self, key: &Key, text: &str, replaces: Option<&SmallFile>) -> Result<bool> {
        self.write_object(key, text, replaces).await
    }

    async fn real_root(&self) -> Result<Arc<Root>> {
        Ok(self.root.clone())
    }

    fn at(&self, root: Arc<Root>) -> Arc<dyn Backend> {
        Arc::new(Self { root, client: self.client.clone() })
    }

    async fn retention(&self) -> Retention {
        self.client.cloud.retention(&self.client, self.root.prefix()).await
    }

    fn check_time(&self) -> Duration {
        self.client.check_time
    }

    async fn locks(&self, surveyed: &[(&Key, &Survey)]) -> Vec<Result<Option<&'static str>>> {
        locks::find(self, surveyed).await
    }

    async fn survey_changes(&self, changes: &[(Key, &Change)]) -> Vec<Result<Survey>> {
        change::survey_changes(self, changes).await
    }

    async fn change(&self, targets: Vec<Target>, ledger: &Ledger, gate: &dyn Gate) {
        change::apply(self, targets, ledger, gate).await;
    }

    async fn upload_keys(&self, begun_by: DateTime<Utc>) -> Result<Vec<Key>> {
        self.list_upload_keys(begun_by).await
    }

    async fn hidden_versions(&self) -> Result<Hidden> {
        self.measure_old_versions().await
    }

    async fn hidden_uploads(&self) -> Result<Hidden> {
        self.measure_uploads().await
    }

    async fn require(&self, ability: Ability<'_>) -> Result<()> {
        self.try_ability(ability).await
    }
}
