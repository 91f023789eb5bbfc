//! S3's object lock. A delete of a locked object succeeds, and hides the object under a marker.

use http::Method;

use crate::bucket::Locking;
use crate::bucket::client::{Client, Reply, header, with_query};
use crate::bucket::locks::{ask, is_ahead};
use crate::bucket::xml::Element;
use crate::error::Result;

pub(super) async fn locking(client: &Client) -> Result<Locking> {
    let reply = ask(client, Method::GET, &with_query(&client.url, &[("object-lock", "")])).await?;
    let setting = reply.and_then(|reply| Element::parse(reply.body(), "ObjectLockConfiguration").ok());
    let is_on = setting.is_some_and(|setting| setting.get("ObjectLockEnabled") == Some("Enabled"));
    Ok(if is_on { Locking::EachObject } else { Locking::Nothing })
}

pub(super) async fn has_lock(client: &Client, name: &str) -> Result<bool> {
    Ok(ask(client, Method::HEAD, &client.object_url(name)?).await?.as_ref().is_some_and(shows_lock))
}

pub(super) fn shows_lock(head: &Reply) -> bool {
    header(head, "x-amz-object-lock-legal-hold") == Some("ON")
        || is_ahead(header(head, "x-amz-object-lock-retain-until-date"))
}
