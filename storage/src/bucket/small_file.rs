//! Reading a small object, and replacing it if it is still as it was read.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, StatusCode};
use md5::{Digest, Md5};
use offcut_rules::root::Key;

use super::Bucket;
use super::client::{Reply, error_of, has_changed, header, is_absent};
use crate::error::{Result, StorageError};
use crate::small_file::{MAX_SMALL_BYTES, SmallFile};

/// GCS states an object's generation in the first header, and takes it as a condition in the second.
const GENERATION: &str = "x-goog-generation";
pub const IF_GENERATION: &str = "x-goog-if-generation-match";

impl Bucket {
    pub(super) async fn get_object(&self, key: &Key) -> Result<Option<Reply>> {
        let failed = |error: StorageError| error.during("read", &self.location(key.as_str()));
        let reply = self.send(Method::GET, key, &[], "", is_absent).await.map_err(failed)?;
        Ok(Some(reply).filter(|reply| !is_absent(reply)))
    }

    pub(super) async fn read_object(&self, key: &Key) -> Result<Option<SmallFile>> {
        let Some(reply) = self.get_object(key).await? else { return Ok(None) };
        let stated = |name, condition| header(&reply, name).map(|value| (condition, value.to_owned()));
        let condition = stated(GENERATION, IF_GENERATION).or(stated("etag", "if-match"));
        Ok(Some(SmallFile { bytes: reply.body().iter().copied().take(MAX_SMALL_BYTES).collect(), condition }))
    }

    pub(super) async fn write_object(
        &self,
        key: &Key,
        text: &str,
        replaces: Option<&SmallFile>,
    ) -> Result<bool> {
        let failed = |error: StorageError| error.during("write", &self.location(key.as_str()));
        // A bucket with object lock refuses a write that has no digest.
        let (digest, length) = (BASE64_STANDARD.encode(Md5::digest(text)), text.len().to_string());
        let mut headers =
            vec![("content-type", "application/json"), ("content-md5", &digest), ("content-length", &length)];
        headers.extend(self.client.cloud.write_headers());
        let condition = match replaces {
            Some(file) => file.condition.as_ref().map(|(name, value)| (*name, value.as_str())),
            None => Some(self.client.cloud.if_absent()),
        };
        let conditional = Vec::from_iter(headers.iter().copied().chain(condition));
        let is_answer = |reply: &Reply| has_changed(reply) || reply.status() == StatusCode::NOT_IMPLEMENTED;
        let mut reply = self.send(Method::PUT, key, &conditional, text, is_answer).await.map_err(failed)?;
        if reply.status() == StatusCode::NOT_IMPLEMENTED {
            // This store has no conditional write, so the nearest thing is to look just before writing.
            if self.read_object(key).await?.as_ref() != replaces {
                return Ok(false);
            }
            reply = self.send(Method::PUT, key, &headers, text, has_changed).await.map_err(failed)?;
        }
        Ok(reply.status().is_success())
    }

    /// Sends a request until it succeeds, or gets a refusal that `is_answer` accepts.
    pub(super) async fn send(
        &self,
        method: Method,
        key: &Key,
        headers: &[(&str, &str)],
        body: &str,
        is_answer: impl Fn(&Reply) -> bool,
    ) -> Result<Reply> {
        let (client, url) = (&self.client, self.client.object_url(&self.name(key.as_str()))?);
        let needed = if method == Method::GET { "read" } else { "read and write" };
        let is_denied = |reply: &Reply| reply.status() == StatusCode::FORBIDDEN;
        let reply =
            client.send(method, &url, headers, body, |reply| is_answer(reply) || is_denied(reply)).await?;
        if is_denied(&reply) {
            return Err(StorageError::permanent(format!(
                "the store answered \"403 {}\": check that the credentials may {needed} this object",
                client.secrets.hide(error_of(&reply).0)
            )));
        }
        Ok(reply)
    }
}
