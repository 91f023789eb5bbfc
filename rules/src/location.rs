//! Generous comparison: every place that a written location could mean.
//!
//! Two locations overlap when a reading of one is a prefix of a reading of the other. Readings only
//! ever protect. What gets deleted is a [`crate::root::Key`].

use std::borrow::Cow;

use caseless::Caseless;
use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

use crate::root::{Provider, local_path, split_scheme};

/// The space that all of local disk shares.
pub const LOCAL_SPACE: &str = "file:";

/// A Postgres index entry holds about 2,700 bytes. A longer reading is cut back to an ancestor,
/// which overlaps everything that the whole would.
const MAX_READING_BYTES: usize = 2400;

/// One meaning of a location: `<space>/<part>/<part>/`, folded, and always ending in `/`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reading(String);

impl Reading {
    /// Takes back a reading that [`Self::as_str`] gave to the catalog.
    pub fn stored(text: String) -> Self {
        Self(text)
    }

    fn new(space: &str, path: &str) -> Self {
        let mut text = String::with_capacity(space.len() + path.len() + 2);
        text.extend([space, "/"]);
        // Most paths are ASCII, and folding one whole is far quicker than folding each of its parts.
        let folded = path.is_ascii().then(|| fold(path));
        for part in folded.as_deref().unwrap_or(path).split('/').filter(|part| !matches!(*part, "" | ".")) {
            let part = if folded.is_some() { part.into() } else { fold(part) };
            if text.len() + part.len() >= MAX_READING_BYTES {
                break;
            }
            text.push_str(&part);
            text.push('/');
        }
        Self(text)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The bucket, container or local disk. Each space has its own lock.
    pub fn space(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }

    /// Whether this is `other`, or lies around it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    /// The readings that lie strictly around this one, outermost first.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        self.0[..self.0.len() - 1].match_indices('/').map(|(at, _)| &self.0[..=at])
    }
}

pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    // With no early exit, the compiler checks many bytes at once.
    if text
        .bytes()
        .fold(true, |is_plain, byte| is_plain & matches!(byte, 1..=127) & !byte.is_ascii_uppercase())
    {
        text.into()
    } else if text.is_ascii() && !text.contains('\0') {
        text.to_ascii_lowercase().into()
    } else {
        // An escape can decode to NUL, which Postgres cannot store.
        let folded = text.nfd().default_case_fold().nfc();
        folded.map(|c| if c == '\0' { '\u{fffd}' } else { c }).collect()
    }
}

fn resolve_parents(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

fn decode(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

fn space(family: &str, bucket: &str) -> String {
    format!("{family}:{}", fold(bucket).chars().take(255).collect::<String>())
}

/// The bucket and path that an `http(s)` address names.
fn web_places<'a>(authority: &str, path: &'a str) -> Vec<(String, &'a str)> {
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = host.split(':').next().unwrap_or_default().trim_end_matches('.').to_ascii_lowercase();
    let path_style = |family: &str, path: &'a str| {
        let path = path.trim_start_matches('/');
        let (bucket, rest) = path.split_once('/').unwrap_or((path, ""));
        (space(family, bucket), rest)
    };
    if host.contains(".blob.") || host.contains(".dfs.") {
        return vec![path_style("az", path)];
    }
    if let Some(bucket) = host.strip_suffix(".storage.googleapis.com") {
        return vec![(space("gs", bucket), path)];
    }
    if host == "storage.googleapis.com" || host == "storage.cloud.google.com" {
        let json_api = path.split_once("storage/v1/b/").and_then(|(_, rest)| rest.split_once("/o/"));
        let json_api = json_api.map(|(bucket, object)| (space("gs", bucket), object));
        return json_api.into_iter().chain([path_style("gs", path)]).collect();
    }
    if [".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu"].iter().any(|domain| host.ends_with(domain)) {
        return match host.rfind(".s3.").or_else(|| host.rfind(".s3-")) {
            Some(at) => vec![(space("s3", &host[..at]), path)],
            None => vec![path_style("s3", path)],
        };
    }
    // Any other host may be an S3-compatible endpoint, addressed in either style.
    vec![path_style("s3", path), (space("s3", host.split('.').next().unwrap_or_default()), path)]
}

/// Every reading of a location, apart from those through symbolic links. Never empty.
pub fn readings(location: &str) -> Vec<Reading> {
    let mut all = Vec::new();
    let mut add = |space: &str, path: &str| {
        all.push(Reading::new(space, path));
        if path.contains('%') || path.contains("..") {
            let resolved = resolve_parents(path);
            for decoded in [decode(path), decode(&resolved)] {
                all.push(Reading::new(space, &resolve_parents(&decoded)));
                all.push(Reading::new(space, &decoded));
            }
            all.push(Reading::new(space, &resolved));
        }
    };
    match split_scheme(location) {
        Some((scheme, rest)) if !scheme.eq_ignore_ascii_case("file") => {
            let (authority, path) = rest[2..].split_once('/').unwrap_or((&rest[2..], ""));
            let bucket = authority.rsplit('@').next().unwrap_or_default();
            match Provider::of_scheme(scheme) {
                Some(Provider::S3) => add(&space("s3", bucket), path),
                Some(Provider::Gcs) => add(&space("gs", bucket), path),
                Some(_) => add(&space("az", authority.split('@').next().unwrap_or_default()), path),
                None if matches!(scheme.to_ascii_lowercase().as_str(), "http" | "https") => {
                    for (space, path) in web_places(authority, path) {
                        let without_query = path.split(['?', '#']).next().unwrap_or_default();
                        for path in [path, without_query, &without_query.replace('+', " ")] {
                            add(&space, path);
                        }
                    }
                }
                None => add(&space(&fold(&scheme[..scheme.len().min(64)]), bucket), path),
            }
        }
        // Relative, or with a host, it could mean anything on disk: the empty path overlaps it all.
        _ => add(LOCAL_SPACE, local_path(location).unwrap_or_default()),
    }
    all.sort_unstable();
    all.dedup();
    all
}

/// The paths on disk whose links have to be resolved for a location: as written, and decoded.
pub fn disk_paths(location: &str) -> Vec<String> {
    let Some(path) = local_path(location) else { return Vec::new() };
    let decoded = path.contains('%').then(|| decode(path)).filter(|decoded| decoded != path);
    [path.to_owned()].into_iter().chain(decoded).collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    /// As written, one is, contains or lies inside the other.
    Plain,
    OtherReading,
    None,
}

pub fn overlaps_plainly(a: &str, b: &str) -> bool {
    let (a, b) = (a.strip_suffix('/').unwrap_or(a), b.strip_suffix('/').unwrap_or(b));
    let around = |outer: &str, inner: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    around(a, b) || around(b, a)
}

pub fn overlap(a: &str, b: &str) -> Overlap {
    let theirs = readings(b);
    if !readings(a).iter().any(|ours| theirs.iter().any(|r| r.contains(ours) || ours.contains(r))) {
        Overlap::None
    } else if overlaps_plainly(a, b) {
        Overlap::Plain
    } else {
        Overlap::OtherReading
    }
}
