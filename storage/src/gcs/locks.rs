//! GCS's holds and retention. Any object may have a hold, whatever its bucket's settings. The JSON API's listing shows
//! them all, the bucket's retention policy included, and needs only the right to list.

use http::Method;
use serde_json::Value;

use super::json_url;
use crate::bucket::client::{Client, with_query};
use crate::bucket::locks::{ask, is_ahead};
use crate::bucket::xml::garbled;
use crate::error::Result;

const FIELDS: &str =
    "nextPageToken,items(name,temporaryHold,eventBasedHold,retentionExpirationTime,retention)";

pub(super) async fn has_lock(client: &Client, name: &str) -> Result<bool> {
    let (is_directory, mut token) = (name.ends_with('/'), String::new());
    loop {
        // An object sorts before all the others whose names begin with its own.
        let size = if is_directory { "1000" } else { "1" };
        let mut query = vec![("prefix", name), ("maxResults", size), ("fields", FIELDS)];
        query.extend((!token.is_empty()).then_some(("pageToken", token.as_str())));
        let url = with_query(&format!("{}/o", json_url(client)), &query);
        let Some(reply) = ask(client, Method::GET, &url).await? else { return Ok(false) };
        let page: Value =
            serde_json::from_slice(reply.body()).map_err(|_| garbled("a reply that is not JSON"))?;
        let objects = page["items"].as_array().map_or(&[][..], Vec::as_slice);
        if objects.iter().any(|object| (is_directory || object["name"] == name) && is_locked(object)) {
            return Ok(true);
        }
        match page["nextPageToken"].as_str().filter(|_| is_directory || objects.is_empty()) {
            None => return Ok(false),
            Some(next) if next == token => return Err(garbled("a page that leads back to itself")),
            Some(next) => token = next.into(),
        }
    }
}

pub(super) fn is_locked(object: &Value) -> bool {
    object["temporaryHold"] == true
        || object["eventBasedHold"] == true
        || is_ahead(object["retentionExpirationTime"].as_str())
        || is_ahead(object["retention"]["retainUntilTime"].as_str())
}
