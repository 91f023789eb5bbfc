//! Multipart uploads that were begun and never finished. S3 and GCS bill their parts, and Azure has none.

use chrono::{DateTime, Utc};
use futures::stream::{self, StreamExt, TryStreamExt};
use http::Method;
use offcut_rules::classes::Stored;
use offcut_rules::layout::in_own_folder;
use offcut_rules::root::Key;

use super::client::{Reply, header, with_query};
use super::xml::{Element, garbled};
use super::{Bucket, Permit};
use crate::change::{Ability, Hidden, Step};
use crate::error::{Result, StorageError};
use crate::survey::{Piece, Survey};

/// A scan weighs so many uploads, which takes a request for each. It counts them all.
const WEIGHED: usize = 1000;
const AT_ONCE: usize = 16;

struct Upload {
    key: Key,
    id: String,
    begun_at: Option<DateTime<Utc>>,
}

impl Upload {
    fn began_by(&self, time: DateTime<Utc>) -> bool {
        self.begun_at.is_some_and(|begun_at| begun_at <= time)
    }
}

struct Parts {
    bytes: u64,
    /// A part of unknown age counts as the newest that there can be.
    newest: DateTime<Utc>,
}

impl Bucket {
    /// A message may be shown to one tenant of a shared root, so it names no upload's key.
    fn upload_error(&self, action: &str, error: StorageError) -> StorageError {
        self.explain(error, Ability::AbortUploads).during(action, self.root.url())
    }

    /// The unfinished uploads under any start of a key.
    async fn uploads(&self, prefix: &str) -> Result<Vec<Upload>> {
        let (client, mut name, mut all) = (&self.client, self.name(prefix), Vec::new());
        if !client.protocol.abilities().has_uploads {
            return Ok(all);
        }
        let failed = |error| self.upload_error("list the unfinished uploads in", error);
        let mut from = (String::new(), String::new());
        loop {
            let markers = [("key-marker", from.0.as_str()), ("upload-id-marker", from.1.as_str())];
            let given =
                [("prefix", name.as_str())].into_iter().chain(markers).filter(|(_, value)| !value.is_empty());
            let query = Vec::from_iter([("uploads", "")].into_iter().chain(client.encoding()).chain(given));
            let reply = client
                .send(Method::GET, &with_query(&client.url, &query), &[], "", |_| false)
                .await
                .map_err(failed)?;
            // MinIO takes a prefix for a whole key. With none it may name other buckets' uploads too, which are told
            // apart when each is asked for by its key.
            if prefix.is_empty() && !name.is_empty() && header(&reply, "server") == Some("MinIO") {
                name.clear();
                continue;
            }
            let page = Element::parse(reply.body(), "ListMultipartUploadsResult").map_err(failed)?;
            for entry in page.all("Upload") {
                let key = page.key(entry.get("Key")).map_err(failed)?;
                let id = entry.get("UploadId").ok_or_else(|| failed(garbled("an upload with no id")))?;
                let key = key.strip_prefix(self.root.prefix()).filter(|key| key.starts_with(prefix));
                let key = key.filter(|key| !in_own_folder(key)).and_then(Key::listed);
                all.extend(key.map(|key| Upload { key, id: id.into(), begun_at: entry.time("Initiated") }));
            }
            if page.get("IsTruncated") != Some("true") {
                return Ok(all);
            }
            let key = page.key(page.get("NextKeyMarker")).map_err(failed)?;
            let next = (key, page.get("NextUploadIdMarker").unwrap_or_default().to_owned());
            if std::mem::replace(&mut from, next) == from {
                return Err(failed(garbled("a page that leads back to itself")));
            }
        }
    }

    /// `None` if the upload has been finished or aborted.
    async fn upload_parts(&self, key: &Key, id: &str) -> Result<Option<Parts>> {
        let failed = |error| self.upload_error("list the parts of an upload in", error);
        let url = self.client.object_url(&self.name(key.as_str())).map_err(failed)?;
        let (mut parts, mut from) = (Parts { bytes: 0, newest: DateTime::<Utc>::MIN_UTC }, 0_u32);
        loop {
            let marker = from.to_string();
            let query = [("uploadId", id), ("part-number-marker", &marker)];
            let url = with_query(&url, &query[..if from == 0 { 1 } else { 2 }]);
            let is_gone = |reply: &Reply| reply.status() == 404;
            let reply = self.client.send(Method::GET, &url, &[], "", is_gone).await.map_err(failed)?;
            if is_gone(&reply) {
                return Ok(None);
            }
            let page = Element::parse(reply.body(), "ListPartsResult").map_err(failed)?;
            for part in page.all("Part") {
                parts.bytes = parts.bytes.saturating_add(part.number("Size").unwrap_or_default());
                parts.newest =
                    parts.newest.max(part.time("LastModified").unwrap_or(DateTime::<Utc>::MAX_UTC));
            }
            if page.get("IsTruncated") != Some("true") {
                return Ok(Some(parts));
            }
            let next = page.number("NextPartNumberMarker").filter(|next| *next > from);
            from = next.ok_or_else(|| failed(garbled("a list of parts that does not say how it goes on")))?;
        }
    }

    pub(super) async fn list_upload_keys(&self, begun_by: DateTime<Utc>) -> Result<Vec<Key>> {
        let old = self.uploads("").await?.into_iter().filter(|upload| upload.began_by(begun_by));
        let mut keys = Vec::from_iter(old.map(|upload| upload.key));
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }

    pub(super) async fn measure_uploads(&self) -> Result<Hidden> {
        let uploads = self.uploads("").await?;
        let looks = Vec::from_iter(
            uploads.iter().take(WEIGHED).map(|upload| self.upload_parts(&upload.key, &upload.id)),
        );
        let parts: Vec<_> = stream::iter(looks).buffered(AT_ONCE).try_collect().await?;
        let bytes = parts.iter().flatten().map(|parts| parts.bytes).fold(0, u64::saturating_add);
        let gone = parts.iter().filter(|parts| parts.is_none()).count();
        Ok(Hidden { count: (uploads.len() - gone) as u64, bytes, ..Hidden::default() })
    }

    pub(super) async fn survey_uploads(
        &self,
        key: &Key,
        idle_since: DateTime<Utc>,
        found: &mut Survey,
    ) -> Result<()> {
        for upload in self.uploads(key.as_str()).await? {
            if upload.key == *key
                && upload.began_by(idle_since)
                && let Some(parts) =
                    self.upload_parts(key, &upload.id).await?.filter(|parts| parts.newest <= idle_since)
            {
                let piece = Piece::Upload { key: upload.key, id: upload.id, idle_since };
                found.add_piece(Stored::one(None, parts.bytes, upload.begun_at), piece);
            }
        }
        Ok(())
    }

    /// No abort is conditional, so the parts are listed once more just before it.
    pub(super) async fn abort_if_idle(
        &self,
        key: &Key,
        id: &str,
        idle_since: DateTime<Utc>,
        permit: Permit<'_>,
    ) -> Result<Step> {
        let Some(parts) = self.upload_parts(key, id).await?.filter(|parts| parts.newest <= idle_since) else {
            return Ok(Step::Overtaken);
        };
        let url = with_query(&self.client.object_url(&self.name(key.as_str()))?, &[("uploadId", id)]);
        self.delete_at(&url, parts.bytes, permit)
            .await
            .map_err(|error| self.upload_error("abort an upload in", error))
    }

    pub(super) async fn try_uploads(&self, key: &str) -> Result<()> {
        self.uploads(key).await?;
        for method in
            [Method::GET, Method::DELETE].into_iter().filter(|_| self.client.protocol.abilities().has_uploads)
        {
            self.try_request(method, key, ("uploadId", "none")).await?;
        }
        Ok(())
    }
}
