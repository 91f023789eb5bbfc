//! The source file: its keys, and what must hold between them.

mod iceberg;
mod unreferenced;

use std::collections::BTreeMap;
use std::io::Read;

use chrono_tz::Tz;
use offcut_rules::folder::{Filter, Options};
use offcut_rules::names::{PatternError, TimeFrom};
use offcut_rules::root::Root;
use offcut_rules::span::Span;
use offcut_rules::unreferenced::Terms;
use offcut_shared::{Code, Error, Result};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

use super::template::Template;
use crate::toml_file::{Purpose, TomlFile, URL_IN_FILE};

pub(super) use iceberg::{Iceberg, Protocol};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Definition {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) database: Option<Database>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sites: Option<Sites>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) backups: Option<Backups>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) references: Vec<Reference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) listing: Option<Listing>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unreferenced: Option<unreferenced::Unreferenced>,
    #[serde(default, deserialize_with = "iceberg::parts", skip_serializing_if = "Vec::is_empty")]
    pub(super) iceberg: Vec<Iceberg>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [database] part with url_env")]
pub(super) struct Database {
    pub url_env: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [sites] part")]
pub(super) struct Sites {
    pub table: Option<String>,
    pub id: Option<String>,
    pub policy: Option<String>,
    pub default_policy: Option<String>,
    pub policies: Option<BTreeMap<String, String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired_at: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retire_after: Option<Span>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [backups] part")]
pub(super) struct Backups {
    pub table: String,
    pub id: String,
    pub site: String,
    pub taken_at: String,
    pub location: Template,
    #[serde(default, deserialize_with = "zone")]
    pub timezone: Option<Tz>,
    pub status: Option<String>,
    pub done: Option<Vec<Status>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_done: Vec<Status>,
    pub bytes: Option<String>,
    /// The column that holds the id of the backup that a row builds on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "a status is text, a whole number, true or false")]
pub(super) enum Status {
    Text(String),
    Number(i64),
    Flag(bool),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[references]] part")]
pub(super) struct Reference {
    pub table: String,
    pub location: Template,
    /// With `false`, an Iceberg table's metadata is not read, and only its directory is protected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow: Option<bool>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [listing] part")]
pub(super) struct Listing {
    #[serde(default)]
    pub prefix: String,
    pub policy: String,
    #[serde(default, alias = "time-from")]
    pub time_from: TimeFrom,
    #[serde(default, deserialize_with = "zone")]
    pub timezone: Option<Tz>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    #[serde(
        default,
        alias = "patterns",
        deserialize_with = "one_or_many",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub pattern: Vec<String>,
}

impl Listing {
    pub fn options(&self) -> Result<Options, Fault> {
        let bad_pattern = |error: PatternError| Fault::at("listing.pattern", error.to_string());
        let options = Options {
            time_from: self.time_from,
            zone: self.timezone.unwrap_or_default(),
            filter: Filter::new(&self.include, &self.exclude)
                .map_err(|error| Fault::at("listing", error.to_string()))?,
            patterns: self
                .pattern
                .iter()
                .map(|text| text.parse())
                .collect::<Result<_, _>>()
                .map_err(bad_pattern)?,
        };
        options.check().map_err(bad_pattern)?;
        Ok(options)
    }
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a string or an array of strings")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Given::deserialize(from)? {
        Given::One(one) => vec![one],
        Given::Many(many) => many,
    })
}

/// In any case, as on the command line.
fn zone<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Tz>, D::Error> {
    let parse = |name: String| {
        Tz::from_str_insensitive(name.trim()).map_err(|_| {
            de::Error::custom(format!("{name:?} is not a time zone: write one like UTC or Europe/Berlin"))
        })
    };
    Option::deserialize(input)?.map(parse).transpose()
}

/// An error, with the key of the source file that it is about, such as `references.0.table`.
#[derive(Debug)]
pub(super) struct Fault {
    key: Option<String>,
    pub error: Error,
}

impl Fault {
    pub fn at(key: &str, cause: impl Into<String>) -> Self {
        Self { key: Some(key.to_owned()), error: Code::InvalidSource.error(cause) }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self { key: None, error }
    }
}

impl Status {
    pub fn matches(&self, value: &str) -> bool {
        let value = value.trim().to_lowercase();
        match self {
            Self::Text(text) => text.trim().to_lowercase() == value,
            Self::Number(number) => number.to_string() == value,
            // MySQL's booleans are numbers.
            Self::Flag(flag) => flag.to_string() == value || u8::from(*flag).to_string() == value,
        }
    }
}

/// A source file that has been parsed and checked by itself.
pub struct SourceFile {
    toml: TomlFile,
    /// The keys that lead to the definition, if the file holds other things too.
    under: Vec<String>,
    pub(super) definition: Definition,
}

impl SourceFile {
    pub fn read(input: impl Read) -> Result<Self> {
        let purpose = Purpose { noun: "a source file", max_mebibytes: 1, code: Code::InvalidSource };
        let toml = TomlFile::read(input, purpose)?;
        Self::within(&toml, &[], toml.parse()?)
    }

    /// Checks a definition that was parsed from the table of `toml` that the keys `under` lead to.
    pub fn within(toml: &TomlFile, under: &[&str], definition: Definition) -> Result<Self> {
        let file =
            Self { toml: toml.clone(), under: under.iter().map(|key| key.to_string()).collect(), definition };
        file.definition.check().map_err(|fault| file.locate(fault))?;
        Ok(file)
    }

    pub fn text(&self) -> &str {
        self.toml.text()
    }

    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// Adds the line of a fault's key, or else of the part that lacks it.
    pub(super) fn locate(&self, fault: Fault) -> Error {
        let Some(key) = fault.key else { return fault.error };
        let path = Vec::from_iter(self.under.iter().map(String::as_str).chain(key.split('.')));
        fault.error.at_line(self.toml.line_of(&path))
    }
}

impl Definition {
    /// Takes back a definition from the catalog.
    pub fn stored(value: &Value) -> Result<Self> {
        Self::deserialize(value).map_err(|error| {
            Code::SourceRefused.error(format!("this release cannot read it ({error}): upgrade offcut"))
        })
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).unwrap_or_default()
    }

    /// Whether it takes a backup's time from its files.
    pub(crate) fn dates_by_modification(&self) -> bool {
        self.listing.as_ref().is_some_and(|listing| listing.time_from == TimeFrom::Mtime)
    }

    pub(crate) fn has_iceberg(&self) -> bool {
        !self.iceberg.is_empty()
    }

    pub fn has_unreferenced(&self) -> bool {
        self.unreferenced.is_some()
    }

    fn has_references(&self) -> bool {
        !self.references.is_empty() || self.has_iceberg()
    }

    /// What its `[unreferenced]` part asks for, if it has one.
    pub(crate) fn terms(&self, root: &Root) -> Result<Option<Terms>> {
        self.unreferenced.as_ref().map(|part| part.terms(root).map_err(|fault| fault.error)).transpose()
    }

    /// Whether a file is in use if its name appears anywhere in the database.
    pub(crate) fn searches_database(&self) -> bool {
        self.unreferenced.as_ref().is_some_and(|part| part.search.unwrap_or(!self.has_iceberg()))
    }

    /// Whether its locations may lie outside the bucket of its environment.
    pub(super) fn may_point_anywhere(&self) -> bool {
        self.has_references() || self.backups.as_ref().is_some_and(|part| !part.location.is_relative())
    }

    /// Each policy that the file names, with its key.
    pub(super) fn policies(&self) -> Vec<(&'static str, &String)> {
        let listing = self.listing.iter().map(|listing| ("listing.policy", &listing.policy));
        let sites = self.sites.iter().flat_map(|sites| {
            let mapped = sites.policies.iter().flatten().map(|(_, name)| ("sites.policies", name));
            mapped.chain(sites.default_policy.iter().map(|name| ("sites.default_policy", name)))
        });
        listing.chain(sites).collect()
    }

    fn check_searches(&self) -> Result<(), Fault> {
        for (number, part) in self.iceberg.iter().enumerate() {
            part.check(number, self.database.is_some())?;
        }
        let Some(part) = &self.unreferenced else { return Ok(()) };
        let refuse = |key, cause: &str| Err(Fault::at(key, cause));
        if part.prefix.is_none() && (!self.has_iceberg() || self.searches_database()) {
            refuse(
                "unreferenced",
                "[unreferenced] needs `prefix`, the folder to clean: \".\" is the whole root",
            )
        } else if self.searches_database() && self.database.is_none() {
            refuse("unreferenced", "[unreferenced] needs a [database] part with url_env")
        } else if !self.searches_database() && !self.has_references() {
            refuse(
                "unreferenced.search",
                "with search = false only references count, so it needs [[references]]",
            )
        } else {
            part.terms_under(String::new()).map(drop)
        }
    }

    fn check(&self) -> Result<(), Fault> {
        let has_records = self.sites.is_some() || self.backups.is_some();
        let has_tables = has_records || !self.references.is_empty() || self.searches_database();
        let refuse = |key, cause: &str| Err(Fault::at(key, cause));
        self.check_searches()?;
        match (&self.database, &self.listing) {
            (_, None) if !has_tables && !self.has_iceberg() => {
                return refuse(
                    "",
                    "it names nothing to read: add [backups], [[references]], [listing], [unreferenced] or [iceberg]",
                );
            }
            (None, _) if has_tables => return refuse("", "its tables need a [database] part with url_env"),
            (_, Some(_)) if has_records => {
                return refuse(
                    "listing",
                    "[listing] cannot go with [sites] or [backups]: use two environments",
                );
            }
            (Some(_), _) if !has_tables && !self.has_iceberg() => {
                return refuse("database", "[listing] needs no [database]: remove it");
            }
            (Some(Database { url_env }), _) if url_env.contains([':', '@']) => {
                return refuse("database.url_env", URL_IN_FILE);
            }
            (Some(Database { url_env }), _) if !is_variable(url_env) => {
                return refuse(
                    "database.url_env",
                    "url_env is a variable's name: letters, digits and `_`, with no `$`",
                );
            }
            _ => {}
        }
        if let Some(sites) = &self.sites {
            if sites.policy.is_some() == sites.default_policy.is_some() {
                return refuse(
                    "sites",
                    "[sites] takes either `policy`, a column, or `default_policy`, a name",
                );
            } else if sites.table.is_some() != sites.id.is_some()
                || (sites.policy.is_some() && sites.id.is_none())
            {
                return refuse("sites", "[sites] needs both `table` and `id`");
            } else if sites.retired_at.is_some() != sites.retire_after.is_some() {
                return refuse(
                    "sites",
                    "[sites] needs both `retired_at`, a column, and `retire_after`, a span such as \"30d\"",
                );
            } else if sites.retired_at.is_some() && sites.table.is_none() {
                return refuse(
                    "sites.retired_at",
                    "`retired_at` is a column, so [sites] needs `table` and `id`",
                );
            } else if sites.policies.is_some() && sites.policy.is_none() {
                return refuse(
                    "sites.policies",
                    "`policies` needs `policy`, the column whose values it names",
                );
            }
        }
        if let Some(backups) = &self.backups
            && backups.status.is_some() != backups.done.as_ref().is_some_and(|done| !done.is_empty())
        {
            let key = if backups.done.is_some() { "backups.done" } else { "backups.status" };
            return refuse(key, "`status` names a column and `done` its values for a good backup: give both");
        }
        if self
            .backups
            .as_ref()
            .is_some_and(|backups| backups.status.is_none() && !backups.not_done.is_empty())
        {
            return refuse("backups.not_done", "`not_done` needs `status`, the column whose values it names");
        }
        if let Some(Backups { id, parent: Some(parent), .. }) = &self.backups
            && id.eq_ignore_ascii_case(parent)
        {
            return refuse(
                "backups.parent",
                "`parent` names the column that holds another row's id, not `id` itself",
            );
        }
        if let Some(listing) = &self.listing {
            Filter::new(&listing.include, &[])
                .map_err(|error| Fault::at("listing.include", error.to_string()))?;
            Filter::new(&[], &listing.exclude)
                .map_err(|error| Fault::at("listing.exclude", error.to_string()))?;
            listing.options()?;
        }
        Ok(())
    }
}

fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
