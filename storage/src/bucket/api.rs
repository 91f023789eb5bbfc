//! What differs between the providers of buckets.

use async_trait::async_trait;
use chrono::{DateTime, TimeDelta, Utc};
use object_store::client::HttpRequest;
use offcut_rules::root::Root;
use offcut_rules::versions::Version;

use super::ClassMove;
use super::client::{Client, Reply};
use super::connect::Endpoint;
use crate::backend::PAGE_SIZE;
use crate::change::{Ability, Step};
use crate::error::Result;
use crate::options::{OptionKind, Options};
use crate::retention::Retention;
use crate::survey::Object;

/// A provider's options, credentials and settings.
#[async_trait]
pub trait Cloud: Send + Sync {
    fn option_kind(name: &str) -> OptionKind
    where
        Self: Sized;
    /// The provider's environment variables, named as options.
    fn variables() -> Options
    where
        Self: Sized;
    async fn connect(root: &Root, options: &Options, variables: &Options) -> Result<Endpoint>
    where
        Self: Sized;
    async fn sign(&self, client: &Client, request: &mut HttpRequest) -> Result<()>;
    /// The bucket's settings that keep deleted bytes under `prefix`.
    async fn retention(&self, client: &Client, prefix: &str) -> Retention;
    /// How the bucket's locks can be seen. What the credentials may not ask counts as unlocked.
    async fn locking(&self, client: &Client) -> Result<Locking>;
    /// Whether a lock is on the object of this name or, with [`Locking::EachKey`], on any in this directory.
    async fn has_lock(&self, client: &Client, name: &str) -> Result<bool>;
    /// The header that makes a delete conditional on the object being as it was listed.
    fn if_unchanged(&self, object: &Object) -> Option<Condition> {
        object.tag.as_ref().map(|tag| ("if-match", format!("\"{}\"", tag.trim_matches('"'))))
    }
    /// Whether a bulk delete can carry that condition for each key.
    fn has_bulk_conditions(&self) -> bool {
        true
    }
    /// The header that makes a write conditional on there being no such object.
    fn if_absent(&self) -> (&'static str, &'static str) {
        ("if-none-match", "*")
    }
    /// What else a write of a whole object must say.
    fn write_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    /// The headers that make a write a copy of the object `key`, provided that it still has the entity tag `tag`.
    async fn copy_headers(
        &self,
        client: &Client,
        bucket: &str,
        key: &str,
        tag: Option<&str>,
    ) -> Result<Vec<(&'static str, String)>>;
    /// The parameter by which a request names one version of an object, and a well-formed value for it.
    fn version_parameter(&self) -> (&'static str, &'static str);
    /// The value of the parameter that asks S3's protocol for versions. S3's own has none.
    fn versions_flag(&self) -> &'static str {
        ""
    }
    /// Whether deleting an object in a versioned bucket puts a marker on top of its versions.
    fn writes_delete_markers(&self) -> bool {
        false
    }
    /// What a listing must say to be told each object's class.
    fn listing_headers(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }
    /// Gives an object another class, if it is still as it was listed. All else about it stays.
    async fn move_class(&self, client: &Client, job: ClassMove<'_>) -> Result<Step>;
    /// Sends the requests of a move for an object that does not exist, and fails if they are not allowed.
    async fn try_moving(&self, client: &Client, bucket: &str, name: &str, to: &str) -> Result<()>;
    /// The rights that an ability needs, in the provider's words.
    fn rights(&self, ability: Ability<'_>) -> &'static str;
    /// Fails with a better remedy than the general one, if the provider knows one for this refusal.
    fn diagnose(&self, _refusal: &Reply) -> Result<()> {
        Ok(())
    }
}

/// The requests that list and delete. A key here is an object's whole name in the bucket. Nothing is retried.
#[async_trait]
pub trait Protocol: Send + Sync {
    fn abilities(&self) -> Abilities;
    async fn list(&self, client: &Client, request: &ListRequest) -> Result<ListReply>;
    /// One page of every version under any start of a key. `from` is the `next` of the page before.
    async fn list_versions(
        &self,
        client: &Client,
        prefix: &str,
        from: &[(&'static str, String)],
    ) -> Result<VersionPage>;
    fn fits_in_bulk(&self, key: &str) -> bool;
    async fn bulk_request(
        &self,
        client: &Client,
        keys: &[(String, Option<Condition>)],
    ) -> Result<HttpRequest>;
    fn bulk_reply(&self, client: &Client, keys: &[String], reply: &Reply) -> Result<Vec<Result<Answer>>>;
}

pub struct Abilities {
    /// The most keys in one bulk delete.
    pub bulk_size: usize,
    /// Whether a listing can begin after a given key.
    pub lists_after: bool,
    /// Whether a listing has shown that the bucket's directories are real, and not only parts of names.
    pub has_folders: bool,
    /// Whether it has multipart uploads that can be listed and aborted.
    pub has_uploads: bool,
}

/// A request for one page of a listing.
#[derive(Clone)]
pub struct ListRequest {
    /// Any start of a key, not only a directory.
    pub prefix: String,
    /// Whether to stop at the next `/`, and name the directories there.
    pub shallow: bool,
    pub limit: usize,
    /// Asks to skip the keys up to this one. A store may ignore this.
    pub after: Option<String>,
    pub token: Option<String>,
}

impl ListRequest {
    pub fn deep(prefix: &str) -> Self {
        Self { prefix: prefix.into(), shallow: false, limit: PAGE_SIZE, after: None, token: None }
    }

    pub fn shallow(prefix: &str) -> Self {
        Self { shallow: true, ..Self::deep(prefix) }
    }
}

#[derive(Default)]
pub struct ListReply {
    pub objects: Vec<Object>,
    pub directories: Vec<String>,
    /// `None` only when the store said that the listing is complete.
    pub next: Option<String>,
    pub date: Option<DateTime<Utc>>,
}

pub struct ListedVersion {
    pub key: String,
    /// Whether it is the key's newest entry, which may be a marker.
    pub is_latest: bool,
    pub version: Version,
}

#[derive(Default)]
pub struct VersionPage {
    pub versions: Vec<ListedVersion>,
    /// The parameters that ask for the next page. There are none after the last.
    pub next: Vec<(&'static str, String)>,
}

/// A header and its value.
pub type Condition = (&'static str, String);

/// The store's answer for one key of a delete request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Deleted,
    Absent,
    /// The condition failed, which some stores also say of an object that is not there.
    Differs,
}

impl Answer {
    /// The answer that an error's code amounts to, if it is no failure.
    pub fn of_code(code: &str) -> Option<Self> {
        match code {
            "NoSuchKey" | "BlobNotFound" => Some(Self::Absent),
            "PreconditionFailed" | "ConditionNotMet" | "ConditionalRequestConflict" => Some(Self::Differs),
            _ => None,
        }
    }
}

pub enum Locking {
    Nothing,
    /// Every object must stay, for this reason.
    Everything(&'static str),
    /// Every object is locked for so long after it is written.
    Lasts(TimeDelta),
    /// Each object has to be asked about.
    EachObject,
    /// One question answers for a whole directory.
    EachKey,
}
