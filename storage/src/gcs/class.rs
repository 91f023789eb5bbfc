//! Changing an object's class on GCS, by rewriting it onto itself through the JSON API.

use http::Method;
use serde_json::{Map, Value, json};

use super::json_url;
use super::locks::is_locked;
use crate::bucket::ClassMove;
use crate::bucket::client::{Client, Reply, header, in_path, with_query};
use crate::bucket::xml::garbled;
use crate::change::Step;
use crate::error::{Result, StorageError};

/// A rewrite that is given any metadata copies none, so all of these are given again.
const CARRIED: [&str; 9] = [
    "acl",
    "cacheControl",
    "contentDisposition",
    "contentEncoding",
    "contentLanguage",
    "contentType",
    "contexts",
    "customTime",
    "metadata",
];

fn object_url(client: &Client, name: &str) -> String {
    format!("{}/o/{}", json_url(client), in_path(name).replace('/', "%2F"))
}

fn rewrite_url(client: &Client, bucket: &str, name: &str) -> String {
    format!("{}/rewriteTo/b/{bucket}/o/{}", object_url(client, name), in_path(name).replace('/', "%2F"))
}

/// `None` if the object has gone or changed.
async fn call(client: &Client, method: Method, url: &str, body: &str) -> Result<Option<Value>> {
    let has_changed = |reply: &Reply| matches!(reply.status().as_u16(), 404 | 412);
    let reply = client.send(method, url, &[("content-type", "application/json")], body, has_changed).await?;
    let read = || serde_json::from_slice(reply.body()).map_err(|_| garbled("a reply that is not JSON"));
    (!has_changed(&reply)).then(read).transpose()
}

pub(super) async fn move_class(client: &Client, job: ClassMove<'_>) -> Result<Step> {
    let Some(head) = job.unchanged(client).await? else { return Ok(Step::Overtaken) };
    let generation =
        header(&head, "x-goog-generation").ok_or_else(|| garbled("an object with no generation"))?;
    let url = with_query(
        &object_url(client, job.name),
        &[("ifGenerationMatch", generation), ("projection", "full")],
    );
    let Some(original) = call(client, Method::GET, &url, "").await? else { return Ok(Step::Overtaken) };
    if is_locked(&original) {
        return Ok(Step::LOCKED);
    }
    if original.get("customerEncryption").is_some() {
        return Ok(Step::Kept("it is encrypted with a key that only its owner has"));
    }
    let carried = CARRIED.into_iter().filter_map(|name| Some((name.to_owned(), original.get(name)?.clone())));
    let body =
        Value::from(Map::from_iter(carried.chain([("storageClass".into(), json!(job.to))]))).to_string();
    // The limit keeps each call within the timeout, and must be a whole number of MiB, as a part size is.
    let limit = client.part_size.to_string();
    let mut query = vec![
        ("ifGenerationMatch", generation),
        ("ifSourceGenerationMatch", generation),
        ("maxBytesRewrittenPerCall", &limit),
    ];
    query.extend(original["metageneration"].as_str().map(|number| ("ifSourceMetagenerationMatch", number)));
    let key = original["kmsKeyName"].as_str().and_then(|key| key.split("/cryptoKeyVersions/").next());
    query.extend(key.map(|key| ("destinationKmsKeyName", key)));

    let mut token = String::new();
    loop {
        let continued = (!token.is_empty()).then_some(("rewriteToken", token.as_str()));
        let url = with_query(
            &rewrite_url(client, job.bucket, job.name),
            &Vec::from_iter(query.iter().copied().chain(continued)),
        );
        let Some(progress) = call(client, Method::POST, &url, &body).await? else {
            // A call whose reply was lost is sent again, and then fails its own condition.
            let now = call(client, Method::GET, &object_url(client, job.name), "").await?;
            let has_moved =
                now.is_some_and(|now| now["storageClass"] == job.to && now["crc32c"] == original["crc32c"]);
            return Ok(if has_moved { job.copied(generation) } else { Step::Overtaken });
        };
        match progress["rewriteToken"].as_str() {
            _ if progress["done"] == true && progress["resource"]["storageClass"] == job.to => {
                return Ok(job.copied(generation));
            }
            _ if progress["done"] == true => return Err(job.not_moved()),
            Some(next) if job.permit.ask().await => token = next.into(),
            Some(_) => return Ok(Step::Stopped),
            None => {
                return Err(StorageError::transient(
                    "the store neither finished the rewrite nor said how it goes on",
                ));
            }
        }
    }
}

/// Rewrites a key that does not exist onto itself.
pub(super) async fn try_moving(client: &Client, bucket: &str, name: &str, to: &str) -> Result<()> {
    call(client, Method::POST, &rewrite_url(client, bucket, name), &json!({ "storageClass": to }).to_string())
        .await
        .map(drop)
}
