//! The requests of Azure's Blob API.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use http::Method;
use object_store::client::HttpRequest;
use offcut_rules::versions::Version;
use percent_encoding::percent_decode_str;

use crate::bucket::client::{Client, Reply, fits_in_url, header, http_date, request, with_query};
use crate::bucket::xml::{Element, garbled};
use crate::bucket::{
    Abilities, Answer, Condition, ListReply, ListRequest, ListedVersion, Protocol, VersionPage, class_name,
};
use crate::error::Result;
use crate::survey::Object;

#[derive(Default)]
pub struct BlobProtocol {
    /// Set once a listing shows a hierarchical namespace, or a blob that stands for a directory.
    has_folders: AtomicBool,
}

pub async fn enumerate(client: &Client, listing: &ListRequest) -> Result<(Element, Reply)> {
    let limit = listing.limit.to_string();
    let mut query =
        vec![("restype", "container"), ("comp", "list"), ("include", "metadata"), ("maxresults", &limit)];
    query.extend((!listing.prefix.is_empty()).then_some(("prefix", listing.prefix.as_str())));
    query.extend(listing.shallow.then_some(("delimiter", "/")));
    query.extend(listing.token.as_deref().map(|token| ("marker", token)));
    let reply = client.get(&client.url, &query).await?;
    Ok((Element::parse(reply.body(), "EnumerationResults")?, reply))
}

#[async_trait]
impl Protocol for BlobProtocol {
    fn abilities(&self) -> Abilities {
        Abilities {
            bulk_size: 256,
            lists_after: false,
            has_folders: self.has_folders.load(Ordering::Relaxed),
            has_uploads: false,
        }
    }

    async fn list(&self, client: &Client, listing: &ListRequest) -> Result<ListReply> {
        let (result, reply) = enumerate(client, listing).await?;
        let blobs = result.child("Blobs").ok_or_else(|| garbled("a listing with no list of blobs"))?;
        let mut entries = blobs.all("Blob").chain(blobs.all("BlobPrefix"));
        let has_type =
            |entry: &Element| entry.child("Properties").is_some_and(|all| all.get("ResourceType").is_some());
        if entries.any(|entry| has_type(entry) || stands_for_folder(entry)) {
            self.has_folders.store(true, Ordering::Relaxed);
        }

        let object = |entry: &Element| {
            let property = |name| entry.child("Properties")?.get(name);
            let folder = property("ResourceType") == Some("directory") || stands_for_folder(entry);
            let bytes = property("Content-Length").and_then(|size| size.parse().ok());
            Ok(Object {
                key: name(entry)? + if folder { "/" } else { "" },
                bytes: if folder { 0 } else { bytes.ok_or_else(|| garbled("an entry with no size"))? },
                modified: http_date(property("Last-Modified")),
                folder,
                tag: property("Etag").map(Into::into),
                generation: None,
                is_leased: property("LeaseStatus") == Some("locked"),
                class: class(entry),
                class_changed_at: http_date(property("AccessTierChangeTime")),
            })
        };
        Ok(ListReply {
            objects: blobs.all("Blob").map(object).collect::<Result<_>>()?,
            directories: blobs.all("BlobPrefix").map(name).collect::<Result<_>>()?,
            next: result.get("NextMarker").map(Into::into),
            date: http_date(header(&reply, "date")),
        })
    }

    async fn list_versions(
        &self,
        client: &Client,
        prefix: &str,
        from: &[(&'static str, String)],
    ) -> Result<VersionPage> {
        let mut query =
            vec![("restype", "container"), ("comp", "list"), ("include", "versions"), ("prefix", prefix)];
        query.extend(from.iter().map(|(name, value)| (*name, value.as_str())));
        let result = Element::parse(client.get(&client.url, &query).await?.body(), "EnumerationResults")?;
        let blobs = result.child("Blobs").ok_or_else(|| garbled("a listing with no list of blobs"))?;
        let version = |entry: &Element| {
            let id = entry.get("VersionId");
            let is_present = id.is_none() || entry.get("IsCurrentVersion") == Some("true");
            let properties = entry.child("Properties");
            let version = Version {
                id: id.unwrap_or_default().into(),
                is_marker: false,
                is_present,
                bytes: properties.and_then(|all| all.number("Content-Length")).unwrap_or_default(),
                class: class(entry),
                // A version's id is the time at which it was made.
                written_at: entry.time("VersionId"),
            };
            Ok(ListedVersion { key: name(entry)?, is_latest: is_present, version })
        };
        Ok(VersionPage {
            versions: blobs.all("Blob").map(version).collect::<Result<_>>()?,
            next: Vec::from_iter(result.get("NextMarker").map(|marker| ("marker", marker.into()))),
        })
    }

    fn fits_in_bulk(&self, key: &str) -> bool {
        fits_in_url(key)
    }

    /// A batch is a multipart body of whole requests, each signed by itself.
    async fn bulk_request(
        &self,
        client: &Client,
        keys: &[(String, Option<Condition>)],
    ) -> Result<HttpRequest> {
        let boundary = format!("batch_{}", uuid::Uuid::new_v4());
        let mut body = String::new();
        for (id, (key, condition)) in keys.iter().enumerate() {
            let mut headers = vec![("content-length", "0")];
            headers.extend(condition.as_ref().map(|(name, value)| (*name, value.as_str())));
            let delete = request(Method::DELETE, &client.object_url(key)?, &headers, String::new())?;
            let delete = client.sign(delete).await?;
            let path = delete.uri().path_and_query().map_or("", |path| path.as_str());
            let _ = write!(
                body,
                "--{boundary}\r\nContent-Type: application/http\r\nContent-Transfer-Encoding: binary\r\n\
             Content-ID: {id}\r\n\r\nDELETE {path} HTTP/1.1\r\n"
            );
            for (name, value) in delete.headers() {
                body.extend([&capitalised(name.as_str()), ": ", value.to_str().unwrap_or_default(), "\r\n"]);
            }
            body.push_str("\r\n\r\n");
        }
        body.extend(["--", &boundary, "--\r\n"]);
        let (kind, length) = (format!("multipart/mixed; boundary={boundary}"), body.len().to_string());
        let url = with_query(&client.url, &[("restype", "container"), ("comp", "batch")]);
        request(Method::POST, &url, &[("content-type", &kind), ("content-length", &length)], body)
    }

    fn bulk_reply(&self, client: &Client, keys: &[String], reply: &Reply) -> Result<Vec<Result<Answer>>> {
        let boundary = header(reply, "content-type").and_then(|kind| kind.split_once("boundary="));
        let (_, boundary) = boundary.ok_or_else(|| garbled("a batch reply with no parts"))?;
        let mut answers = vec![Err(garbled("no word on this key")); keys.len()];
        for part in String::from_utf8_lossy(reply.body()).split(&format!("--{boundary}")) {
            let field = |name: &str| {
                let mut fields = part.lines().filter_map(|line| line.split_once(':'));
                fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
            };
            let status = part.lines().find_map(|line| line.strip_prefix("HTTP/1.1 ")?.get(..3)?.parse().ok());
            let answer = match (status, field("x-ms-error-code").unwrap_or_default()) {
                (None, _) => continue,
                (Some(200..300), _) => Ok(Answer::Deleted),
                (status, code) => Answer::of_code(code).ok_or_else(|| client.refusal(status, code, "")),
            };
            match field("content-id").and_then(|id| answers.get_mut(id.parse::<usize>().ok()?)) {
                Some(slot) => *slot = answer,
                // A part with no id speaks for the whole batch.
                None => _ = answer?,
            }
        }
        Ok(answers)
    }
}

/// Hadoop's driver and AzCopy write an empty blob with this metadata for each directory.
fn stands_for_folder(entry: &Element) -> bool {
    let flag = entry.child("Metadata").and_then(|all| all.get("hdi_isfolder").or(all.get("Hdi_isfolder")));
    flag.is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
        && entry.child("Properties").and_then(|all| all.get("Content-Length")) == Some("0")
}

/// Only a block blob has a tier, so any other gets its type for a class.
fn class(entry: &Element) -> Option<String> {
    let properties = entry.child("Properties")?;
    let other_type = properties.get("BlobType").filter(|kind| *kind != "BlockBlob");
    other_type.or(class_name(properties.get("AccessTier"))).map(Into::into)
}

fn name(entry: &Element) -> Result<String> {
    match entry.child("Name") {
        Some(name) if name.encoded => Ok(percent_decode_str(&name.text).decode_utf8_lossy().into_owned()),
        Some(name) => Ok(name.text.clone()),
        None => Err(garbled("an entry with no name")),
    }
}

/// Inside a batch, Azure minds the case of a header's name.
fn capitalised(name: &str) -> String {
    let word = |word: &str| word[..1].to_ascii_uppercase() + &word[1..];
    name.split('-').map(word).collect::<Vec<_>>().join("-")
}
