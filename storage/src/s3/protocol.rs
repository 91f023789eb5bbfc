//! The requests of S3's API, which GCS's XML API shares.

use std::collections::HashMap;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::Method;
use md5::{Digest, Md5};
use object_store::client::HttpRequest;
use offcut_rules::versions::Version;
use quick_xml::escape::escape;

use crate::bucket::client::{Client, Reply, header, http_date, request};
use crate::bucket::xml::{Element, garbled};
use crate::bucket::{
    Abilities, Answer, Condition, ListReply, ListRequest, ListedVersion, Protocol, VersionPage, class_name,
};
use crate::error::{Kind, Result, StorageError};
use crate::retention::{Retention, Versioning};
use crate::survey::Object;

pub struct S3Protocol;

#[async_trait]
impl Protocol for S3Protocol {
    fn abilities(&self) -> Abilities {
        Abilities { bulk_size: 1000, lists_after: true, has_folders: false, has_uploads: true }
    }

    async fn list(&self, client: &Client, listing: &ListRequest) -> Result<ListReply> {
        let limit = listing.limit.to_string();
        let mut query = vec![("list-type", "2"), ("max-keys", &limit), ("prefix", &listing.prefix)];
        query.extend(client.encoding());
        query.extend(listing.shallow.then_some(("delimiter", "/")));
        let from = listing.token.as_deref().map(|token| ("continuation-token", token));
        query.extend(from.or(listing.after.as_deref().map(|after| ("start-after", after))));
        let reply = client.get_with(&client.url, &query, client.cloud.listing_headers()).await?;
        let result = Element::parse(reply.body(), "ListBucketResult")?;

        let object = |entry: &Element| {
            Ok(Object {
                key: result.key(entry.get("Key"))?,
                bytes: entry.number("Size").ok_or_else(|| garbled("an entry with no size"))?,
                modified: entry.time("LastModified"),
                folder: false,
                tag: entry.get("ETag").map(Into::into),
                generation: entry.get("Generation").map(Into::into),
                is_leased: false,
                class: class_name(entry.get("StorageClass")).map(Into::into),
                class_changed_at: None,
            })
        };
        let next = match (result.get("IsTruncated"), result.get("NextContinuationToken")) {
            (Some("false"), _) => None,
            (_, Some(token)) => Some(token.to_owned()),
            (_, None) => return Err(garbled("a listing that neither ends nor says how it goes on")),
        };
        Ok(ListReply {
            objects: result.all("Contents").map(object).collect::<Result<_>>()?,
            directories: result
                .all("CommonPrefixes")
                .map(|entry| result.key(entry.get("Prefix")))
                .collect::<Result<_>>()?,
            next,
            date: http_date(header(&reply, "date")),
        })
    }

    /// GCS answers with other names than S3, and calls a version a generation.
    async fn list_versions(
        &self,
        client: &Client,
        prefix: &str,
        from: &[(&'static str, String)],
    ) -> Result<VersionPage> {
        let mut query = vec![("versions", client.cloud.versions_flag()), ("prefix", prefix)];
        query.extend(client.encoding());
        query.extend(from.iter().map(|(name, value)| (*name, value.as_str())));
        let reply = client.get_with(&client.url, &query, client.cloud.listing_headers()).await?;
        let result = Element::parse(reply.body(), "ListVersionsResult")
            .or_else(|_| Element::parse(reply.body(), "ListBucketResult"))?;
        if result.child("Contents").is_some() {
            return Err(StorageError::new(
                Kind::Unsupported,
                "the store listed objects when it was asked for versions",
            ));
        }
        let mut page = VersionPage::default();
        for entry in result.children().filter(|entry| entry.is("Version") || entry.is("DeleteMarker")) {
            let (is_marker, is_latest) = (entry.is("DeleteMarker"), entry.get("IsLatest") != Some("false"));
            let id = entry.get("VersionId").or(entry.get("Generation"));
            let version = Version {
                id: id.ok_or_else(|| garbled("a version with no id"))?.into(),
                is_marker,
                is_present: is_latest && !is_marker,
                bytes: entry.number("Size").unwrap_or_default(),
                class: class_name(entry.get("StorageClass")).map(Into::into),
                written_at: entry.time("LastModified"),
            };
            page.versions.push(ListedVersion { key: result.key(entry.get("Key"))?, is_latest, version });
        }
        if result.get("IsTruncated") == Some("true") {
            let key = match result.get("NextKeyMarker") {
                Some(key) => ("key-marker", result.key(Some(key))?),
                None => ("marker", result.key(result.get("NextMarker"))?),
            };
            let ids =
                [("version-id-marker", "NextVersionIdMarker"), ("generation-marker", "NextGenerationMarker")];
            page.next.push(key);
            page.next
                .extend(ids.into_iter().filter_map(|(name, field)| Some((name, result.get(field)?.into()))));
        }
        Ok(page)
    }

    /// XML cannot carry most control characters, and a store that trims text would delete another key.
    fn fits_in_bulk(&self, key: &str) -> bool {
        key.trim() == key && !key.contains(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'))
    }

    async fn bulk_request(
        &self,
        client: &Client,
        keys: &[(String, Option<Condition>)],
    ) -> Result<HttpRequest> {
        let mut body = String::from(r#"<Delete xmlns="http://s3.amazonaws.com/doc/2006-03-01/">"#);
        for (key, condition) in keys {
            let tag = condition.as_ref().map(|(_, tag)| format!("<ETag>{}</ETag>", escape(tag)));
            body.extend(["<Object><Key>", &escape(key), "</Key>", &tag.unwrap_or_default(), "</Object>"]);
        }
        body.push_str("</Delete>");
        let digest = BASE64_STANDARD.encode(Md5::digest(&body));
        let headers = [("content-type", "application/xml"), ("content-md5", &digest)];
        request(Method::POST, &format!("{}?delete", client.url), &headers, body)
    }

    /// A 200 says nothing by itself: a key is deleted only if the reply names it as deleted.
    fn bulk_reply(&self, client: &Client, keys: &[String], reply: &Reply) -> Result<Vec<Result<Answer>>> {
        let result = Element::parse(reply.body(), "DeleteResult")?;
        let mut answers = HashMap::new();
        answers.extend(result.all("Deleted").map(|entry| (entry.get("Key"), Ok(Answer::Deleted))));
        for entry in result.all("Error") {
            let [code, message] = ["Code", "Message"].map(|field| entry.get(field).unwrap_or_default());
            let answer = Answer::of_code(code).ok_or_else(|| client.refusal(None, code, message));
            answers.insert(entry.get("Key"), answer);
        }
        let answer = |key: &String| answers.get(&Some(key.as_str())).cloned();
        Ok(keys
            .iter()
            .map(|key| answer(key).unwrap_or_else(|| Err(garbled("no word on this key"))))
            .collect())
    }
}

async fn setting(client: &Client, query: &str, document: &str, field: &str) -> Option<String> {
    let reply = client.get(&client.url, &[(query, "")]).await.ok()?;
    Element::parse(reply.body(), document).ok()?.get(field).map(Into::into)
}

pub async fn retention(client: &Client) -> Retention {
    let versioning = match setting(client, "versioning", "VersioningConfiguration", "Status").await.as_deref()
    {
        Some("Enabled") => Versioning::On,
        Some("Suspended") => Versioning::Suspended,
        _ => Versioning::Off,
    };
    let has_object_lock = versioning == Versioning::On
        && setting(client, "object-lock", "ObjectLockConfiguration", "ObjectLockEnabled").await.as_deref()
            == Some("Enabled");
    Retention { versioning, soft_delete: None, has_object_lock }
}
