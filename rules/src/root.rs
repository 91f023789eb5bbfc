//! Exact addresses: an environment's root, and the keys below it.
//!
//! Nothing here is generous. A [`Key`] is byte for byte what the store is asked to delete.

use std::fmt;

use serde::Serialize;

/// The longest location, in bytes. S3, GCS and Azure stop at 1,024 for the key alone.
pub const MAX_LOCATION_BYTES: usize = 2048;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Local,
    S3,
    Gcs,
    Azure,
}

impl Provider {
    pub(crate) fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme.to_ascii_lowercase().as_str() {
            "file" => Some(Self::Local),
            "s3" | "s3a" | "s3n" => Some(Self::S3),
            "gs" | "gcs" => Some(Self::Gcs),
            "az" | "abfs" | "abfss" | "wasb" | "wasbs" => Some(Self::Azure),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LocationError {
    #[error("the location is empty")]
    Empty,
    #[error("the location is {0} bytes long, and the limit is {MAX_LOCATION_BYTES}")]
    TooLong(usize),
    #[error("the location holds a NUL character")]
    Nul,
    #[error(
        "{0:?} is not a storage address: use an absolute path, s3://BUCKET, gs://BUCKET or az://CONTAINER (another host goes in the storage option endpoint=URL)"
    )]
    NotStorage(String),
    #[error("{0:?} is relative or names a host: write file:///an/absolute/path, with three slashes")]
    NotAbsolute(String),
    #[error("{0:?} does not name a bucket or container (credentials do not belong in it)")]
    BadBucket(String),
    #[error(
        "a storage URL takes no settings, and this one has {0:?} after its `?`: give each as a storage option"
    )]
    Setting(String),
    #[error("the whole file system cannot be a root: name a directory")]
    WholeDisk,
    #[error("{0:?} has a `.` or `..` part: write the location without it")]
    DotSegment(String),
    #[error("{location:?} is outside the root {root}")]
    Outside { location: String, root: String },
    #[error("{0:?} is the root itself: name something inside it")]
    IsRoot(String),
}

/// Refuses text that no store or catalog could hold as a location.
pub fn check_location(text: &str) -> Result<(), LocationError> {
    if text.trim().is_empty() {
        Err(LocationError::Empty)
    } else if text.len() > MAX_LOCATION_BYTES {
        Err(LocationError::TooLong(text.len()))
    } else if text.contains('\0') {
        Err(LocationError::Nul)
    } else {
        Ok(())
    }
}

/// Splits `scheme://rest` or `file:rest` at the colon. Any other colon is part of a name.
pub(crate) fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let well_formed = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    (well_formed && (rest.starts_with("//") || scheme.eq_ignore_ascii_case("file"))).then_some((scheme, rest))
}

/// The absolute path that a local location names, if it names exactly one.
pub fn local_path(text: &str) -> Option<&str> {
    let path = match split_scheme(text) {
        None => text,
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
            rest.strip_prefix("//").unwrap_or(rest)
        }
        Some(_) => return None,
    };
    path.starts_with('/').then_some(path)
}

/// A place strictly inside a root: one object, or a directory if it ends in `/`. Never empty.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Key(String);

impl Key {
    /// A key exactly as a listing gave it, relative to the root. `None` for the root itself.
    pub fn listed(key: impl Into<String>) -> Option<Self> {
        Some(key.into()).filter(|key| !key.is_empty()).map(Self)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_directory(&self) -> bool {
        self.0.ends_with('/')
    }

    /// The directory of the same name.
    pub fn into_directory(mut self) -> Self {
        if !self.is_directory() {
            self.0.push('/');
        }
        self
    }

    /// Whether deleting this key deletes everything that `other` names.
    pub fn covers(&self, other: &Self) -> bool {
        self == other || (self.is_directory() && other.0.starts_with(&self.0))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An absolute location, taken apart without changing its path.
struct Address<'a> {
    provider: Provider,
    scheme: &'a str,
    authority: &'a str,
    /// Without the slash that follows the authority.
    path: &'a str,
}

impl<'a> Address<'a> {
    fn parse(text: &'a str) -> Result<Self, LocationError> {
        if let Some(path) = local_path(text) {
            return Ok(Self { provider: Provider::Local, scheme: "file", authority: "", path: &path[1..] });
        }
        let not_storage = || LocationError::NotStorage(without_password(text));
        let (scheme, rest) = split_scheme(text).ok_or_else(not_storage)?;
        let provider = Provider::of_scheme(scheme).ok_or_else(not_storage)?;
        if provider == Provider::Local {
            return Err(LocationError::NotAbsolute(text.into()));
        }
        let (authority, path) = rest[2..].split_once('/').unwrap_or((&rest[2..], ""));
        let allowed = |c: char| {
            c.is_ascii_alphanumeric() || "-._$".contains(c) || (c == '@' && provider == Provider::Azure)
        };
        if authority.is_empty() || authority.starts_with('@') || !authority.chars().all(allowed) {
            return Err(LocationError::BadBucket(without_password(text)));
        }
        Ok(Self { provider, scheme, authority, path })
    }

    fn bucket(&self) -> &'a str {
        self.authority.split('@').next().unwrap_or_default()
    }

    fn account(&self) -> Option<&'a str> {
        self.authority.split_once('@')?.1.split('.').next()
    }
}

fn without_password(text: &str) -> String {
    match (text.split_once("://"), text.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, rest))) => format!("{scheme}://…@{rest}"),
        _ => text.into(),
    }
}

/// On disk, `a//b` and `a/./b` are `a/b`. In a bucket they are other keys, and stay as they are.
fn exact_path(provider: Provider, path: &str, whole: &str) -> Result<String, LocationError> {
    let local = provider == Provider::Local;
    if path.split('/').any(|part| part == ".." || (part == "." && !local)) {
        return Err(LocationError::DotSegment(whole.into()));
    }
    if !local {
        return Ok(path.into());
    }
    let mut exact = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/");
    if path.ends_with('/') && !exact.is_empty() {
        exact.push('/');
    }
    Ok(exact)
}

/// Where an environment keeps its files. Its URL is absolute and ends in `/`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Root {
    url: String,
    provider: Provider,
    bucket: String,
    account: Option<String>,
    prefix: String,
}

impl Root {
    /// Reads an absolute path, or a `file`, S3, GCS or Azure URL.
    pub fn parse(text: &str) -> Result<Self, LocationError> {
        check_location(text)?;
        let address = Address::parse(text)?;
        let mut prefix = exact_path(address.provider, address.path.trim_end_matches('/'), text)?;
        if !prefix.is_empty() {
            prefix.push('/');
        } else if address.provider == Provider::Local {
            return Err(LocationError::WholeDisk);
        }
        let url = format!("{}://{}/{prefix}", address.scheme.to_ascii_lowercase(), address.authority);
        check_location(&url)?;
        Ok(Self {
            url,
            provider: address.provider,
            bucket: address.bucket().into(),
            account: address.account().map(Into::into),
            prefix,
        })
    }

    /// Reads a root that a person gives. What follows a `?` would be taken for part of the prefix, so a setting there
    /// is refused. The error leaves out its value, which may be a secret.
    pub fn given(text: &str) -> Result<Self, LocationError> {
        let query = split_scheme(text).and_then(|(_, rest)| rest.split_once('?'));
        match query.and_then(|(_, query)| query.split_once('=')) {
            Some((name, _)) => Err(LocationError::Setting(name.into())),
            None => Self::parse(text),
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn provider(&self) -> Provider {
        self.provider
    }

    /// The bucket or container. Empty on local disk.
    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// The Azure storage account, where the URL names one.
    pub fn account(&self) -> Option<&str> {
        self.account.as_deref()
    }

    /// The path below the bucket, or below `/` on disk: empty, or ending in `/`.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// The absolute location of a key.
    pub fn locate(&self, key: &Key) -> String {
        format!("{}{key}", self.url)
    }

    /// The key of a location that is relative to this root, or absolute and strictly inside it.
    pub fn key_of(&self, location: &str) -> Result<Key, LocationError> {
        check_location(location)?;
        let key = if is_absolute(location) {
            let outside =
                || LocationError::Outside { location: without_password(location), root: self.url.clone() };
            let address = Address::parse(location).map_err(|_| outside())?;
            let other_account = address.account().zip(self.account()).is_some_and(|(a, b)| a != b);
            if address.provider != self.provider || address.bucket() != self.bucket || other_account {
                return Err(outside());
            }
            let path = exact_path(self.provider, address.path, location)?;
            match path.strip_prefix(&self.prefix) {
                Some(key) => key.to_owned(),
                None if self.prefix.strip_suffix('/') == Some(&path) => String::new(),
                None => return Err(outside()),
            }
        } else {
            exact_path(self.provider, location.strip_prefix("./").unwrap_or(location), location)?
        };
        if key.bytes().all(|byte| byte == b'/') {
            return Err(LocationError::IsRoot(location.into()));
        }
        match self.url.len() + key.len() {
            length if length > MAX_LOCATION_BYTES => Err(LocationError::TooLong(length)),
            _ => Ok(Key(key)),
        }
    }

    /// A location as written, joined to this root if it is relative. It may lie anywhere.
    pub fn join(&self, location: &str) -> Result<String, LocationError> {
        check_location(location)?;
        let joined = match location {
            _ if is_absolute(location) => location.to_owned(),
            "." => self.url.clone(),
            _ => format!("{}{}", self.url, location.strip_prefix("./").unwrap_or(location)),
        };
        check_location(&joined)?;
        Ok(joined)
    }

    /// A location as people see it: relative to this root if it is inside.
    pub fn shorten<'a>(&self, location: &'a str) -> &'a str {
        let relative = location.strip_prefix(&self.url);
        relative.filter(|key| !key.is_empty() && !is_absolute(key)).unwrap_or(location)
    }
}

impl Serialize for Root {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.url)
    }
}

impl<'de> serde::Deserialize<'de> for Root {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&<String as serde::Deserialize>::deserialize(deserializer)?)
            .map_err(serde::de::Error::custom)
    }
}

fn is_absolute(location: &str) -> bool {
    location.starts_with('/') || split_scheme(location).is_some()
}

impl fmt::Display for Root {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(root: &str, location: &str) -> Result<String, LocationError> {
        Root::parse(root).unwrap().key_of(location).map(|key| key.0)
    }

    #[test]
    fn a_key_is_exactly_what_was_written() {
        assert_eq!(key("s3://b/p", "a%20b//c#1").unwrap(), "a%20b//c#1");
        assert_eq!(key("s3://b/p", "s3a://b/p/dir/").unwrap(), "dir/");
        assert_eq!(key("/srv/x/", "./a//b").unwrap(), "a/b");
        assert_eq!(key("/srv/x", "file:/srv/x/db:12.tar").unwrap(), "db:12.tar");
        assert_eq!(key("abfs://c@acct.dfs.core.windows.net", "az://c/k").unwrap(), "k");
    }

    #[test]
    fn only_what_is_strictly_inside_has_a_key() {
        for location in ["s3://b/p2/a", "s3://b/P/a", "s3://c/p/a", "gs://b/p/a", "/p/a", "hdfs://b/p/a"] {
            assert!(matches!(key("s3://b/p", location), Err(LocationError::Outside { .. })), "{location}");
        }
        for location in ["s3://b/p", "s3://b/p/", "s3://b/p//", "./"] {
            assert!(matches!(key("s3://b/p", location), Err(LocationError::IsRoot(_))), "{location}");
        }
        assert!(matches!(key("/srv/x", "a/../../y"), Err(LocationError::DotSegment(_))));
        assert!(matches!(key("/srv/x", "."), Err(LocationError::IsRoot(_))));
        assert!(matches!(key("/srv/x", &"k".repeat(100_000)), Err(LocationError::TooLong(_))));
    }

    #[test]
    fn a_root_is_absolute_and_holds_no_secret() {
        assert_eq!(Root::parse("/srv//x/").unwrap().url(), "file:///srv/x/");
        assert_eq!(Root::parse("S3://b").unwrap().url(), "s3://b/");
        for root in ["/", "data", "file://data/x", "s3://", "ftp://h/x", "/srv/../x"] {
            assert!(Root::parse(root).is_err(), "{root}");
        }
        assert!(!Root::parse("s3://id:hunter2@b/x").unwrap_err().to_string().contains("hunter2"));
    }
}
