//! Azure's immutable storage, which is set on a whole container or on each blob.

use chrono::TimeDelta;
use http::Method;

use crate::bucket::Locking;
use crate::bucket::client::{Client, header, with_query};
use crate::bucket::locks::{ask, is_ahead};
use crate::error::Result;

const UNKNOWN_PERIOD: &str = "its container has an immutability policy, whose period Azure does not tell: \
                              set the storage option immutability_days";

/// `period` is that of the container's policy, if a person has given it.
pub(super) async fn locking(client: &Client, period: Option<TimeDelta>) -> Result<Locking> {
    let container = ask(client, Method::GET, &with_query(&client.url, &[("restype", "container")])).await?;
    let says = |name| container.as_ref().is_some_and(|reply| header(reply, name) == Some("true"));
    Ok(match period {
        _ if says("x-ms-has-legal-hold") => Locking::Everything("its container has a legal hold"),
        _ if says("x-ms-immutable-storage-with-versioning-enabled") => Locking::EachObject,
        Some(period) => Locking::Lasts(period),
        None if says("x-ms-has-immutability-policy") => Locking::Everything(UNKNOWN_PERIOD),
        None => Locking::Nothing,
    })
}

pub(super) async fn has_lock(client: &Client, name: &str) -> Result<bool> {
    Ok(ask(client, Method::HEAD, &client.object_url(name)?).await?.is_some_and(|head| {
        header(&head, "x-ms-legal-hold") == Some("true")
            || is_ahead(header(&head, "x-ms-immutability-policy-until-date"))
    }))
}
