//! Storage options: object_store's keys, with `env:NAME` in place of a secret.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use crate::error::{Result, StorageError};

pub(crate) type Options = BTreeMap<String, String>;

/// Every bucket takes these options, although object_store has none of them for every provider.
pub(crate) const NO_BULK: &str = "disable_bulk_delete";
pub(crate) const ENDPOINT: &str = "endpoint";
pub(crate) const NO_CONDITIONS: &str = "disable_conditional_delete";
pub(crate) const NO_ENCODING: &str = "disable_url_encoding";
pub(crate) const IN_ORDER: &str = "lists_in_order";
const BULK_SIZE: &str = "bulk_delete_size";
const PART_SIZE: &str = "copy_part_mib";

/// How long a question may take when a person is waiting for the answer.
pub(crate) const INTERACTIVE_TIMEOUT: Duration = Duration::from_secs(7);

/// Azure does not tell the period of a container's immutability policy to those who only use its blobs.
pub(crate) const IMMUTABLE_DAYS: &str = "immutability_days";

/// The options that are whole numbers. S3 takes parts of 5 MiB to 5 GiB, and Azure keeps a blob for up to 400 years.
const RANGES: [(&str, RangeInclusive<u32>); 3] =
    [(PART_SIZE, 5..=5120), (BULK_SIZE, 1..=1000), (IMMUTABLE_DAYS, 1..=146_000)];
/// A store copies this much well within a request's timeout.
const DEFAULT_PART_MIB: u32 = 128;

/// `None` if the option is not given, or is not one that takes a number.
pub(crate) fn number(options: &Options, name: &str) -> Result<Option<u32>> {
    let range = RANGES.into_iter().find(|(known, _)| *known == name);
    let (Some(text), Some((_, range))) = (options.get(name), range) else { return Ok(None) };
    text.trim().parse().ok().filter(|number| range.contains(number)).map(Some).ok_or_else(|| {
        let (least, most) = range.into_inner();
        StorageError::permanent(format!(
            "the storage option {name:?} must be a number from {least} to {most}"
        ))
    })
}

/// The most bytes that one request of a class move copies.
pub(crate) fn part_size(options: &Options) -> Result<u64> {
    Ok(u64::from(number(options, PART_SIZE)?.unwrap_or(DEFAULT_PART_MIB)) << 20)
}

/// The most keys in one bulk delete, for a store that takes up to `most`.
pub(crate) fn bulk_size(options: &Options, most: usize) -> Result<usize> {
    Ok(number(options, BULK_SIZE)?.map_or(most, |size| most.min(size as usize)))
}

/// How long the check of a root may take. Whoever has given requests more time has given it to that one too.
pub(crate) fn check_time(options: &Options) -> Duration {
    let chosen = options.get("timeout").and_then(|text| humantime::parse_duration(text).ok());
    chosen.unwrap_or_default().max(INTERACTIVE_TIMEOUT)
}

pub(crate) enum OptionKind {
    Plain,
    Secret,
    Refused(&'static str),
}

impl OptionKind {
    pub const IN_ROOT: Self = Self::Refused("is not needed: the root names the bucket");

    /// The kind of a name that is not among object_store's keys for the provider.
    pub fn of_other(name: &str) -> Self {
        match name {
            NO_BULK | NO_CONDITIONS | BULK_SIZE | ENDPOINT | PART_SIZE => Self::Plain,
            _ => Self::Refused("is not known: see docs/storage.md for this provider's options"),
        }
    }

    pub fn is_secret(&self, value: &str) -> bool {
        let url_with_secret = |url: url::Url| url.password().is_some() || url.query().is_some();
        matches!(self, Self::Secret) || value.parse().is_ok_and(url_with_secret)
    }
}

pub(crate) fn check(options: &Options, kind_of: fn(&str) -> OptionKind, stored: bool) -> Result<()> {
    for (name, value) in options {
        let refuse = |why: &str| Err(StorageError::permanent(format!("the storage option {name:?} {why}")));
        if let OptionKind::Refused(why) = kind_of(name) {
            return refuse(why);
        }
        match value.strip_prefix("env:") {
            Some(variable) if !is_variable(variable) => {
                return refuse("needs a variable's name after `env:`, in letters, digits and `_`");
            }
            None if stored && kind_of(name).is_secret(value) => {
                return refuse(&format!(
                    "holds a secret, and the catalog stores none: put it in a variable, and write {name}=env:NAME"
                ));
            }
            None => _ = number(options, name)?,
            Some(_) => {}
        }
    }
    Ok(())
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// A variable's value, without the line break that a mounted secret often ends in. Blank is unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The options, with each `env:NAME` replaced by its value.
pub(crate) fn resolve(options: &Options) -> Result<Options> {
    let resolve = |(name, value): (&String, &String)| {
        let Some(source) = value.strip_prefix("env:") else { return Ok((name.clone(), value.clone())) };
        let value = variable(source).ok_or_else(|| {
            StorageError::permanent(format!(
                "the storage option {name:?} reads the variable {source}, which is not set: set it wherever Offcut runs"
            ))
        })?;
        Ok((name.clone(), value))
    };
    options.iter().map(resolve).collect()
}

pub(crate) fn flag(name: &str, value: Option<&String>) -> Result<bool> {
    match value.map(|value| value.to_ascii_lowercase()).as_deref() {
        None | Some("false" | "0" | "no" | "off") => Ok(false),
        Some("true" | "1" | "yes" | "on") => Ok(true),
        Some(_) => Err(StorageError::permanent(format!("the storage option {name:?} must be true or false"))),
    }
}

/// The options that are among a provider's keys `K`.
pub(crate) fn given<K: FromStr + Eq + Hash>(options: &Options) -> HashMap<K, String> {
    options.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.clone()))).collect()
}

/// The variables that start with `prefix`, named as options.
pub(crate) fn ambient(prefix: &str) -> Options {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names
        .filter(|name| name.starts_with(prefix))
        .filter_map(|name| Some((name.to_ascii_lowercase(), variable(&name)?)))
        .collect()
}
