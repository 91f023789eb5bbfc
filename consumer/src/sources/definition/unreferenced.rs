//! The source file's `[unreferenced]` part.

use std::slice;

use offcut_rules::folder::Filter;
use offcut_rules::root::{LocationError, Root};
use offcut_rules::span::Span;
use offcut_rules::unreferenced::{Abandoned, Terms};
use serde::{Deserialize, Serialize};

use super::{Fault, one_or_many};

const WEEK: Span = Span::days(7);

/// The most entries in `derived` and in `exclude`. Files are compared with each.
const MAX_PATTERNS: usize = 20;
const MAX_GLOBS: usize = 500;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [unreferenced] part")]
pub(in crate::sources) struct Unreferenced {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
    #[serde(alias = "older-than", skip_serializing_if = "Option::is_none")]
    older_than: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    grace: Option<Span>,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    derived: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    exclude: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    abandoned: Vec<String>,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub skip: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<bool>,
}

impl Unreferenced {
    pub fn terms(&self, root: &Root) -> Result<Terms, Fault> {
        let prefix = match self.prefix.as_deref().map(str::trim) {
            None | Some("" | "." | "./" | "/") => String::new(),
            Some(prefix) => match root.key_of(prefix) {
                Err(LocationError::IsRoot(_)) => String::new(),
                Err(error) => return Err(Fault::at("unreferenced.prefix", error.to_string())),
                Ok(key) => key.into_directory().to_string(),
            },
        };
        self.terms_under(prefix)
    }

    /// Checks all that can be checked without the root.
    pub(super) fn terms_under(&self, prefix: String) -> Result<Terms, Fault> {
        let fault =
            |key: &str, cause: &dyn ToString| Fault::at(&format!("unreferenced.{key}"), cause.to_string());
        if self.grace.is_some_and(Span::is_zero) {
            return Err(fault("grace", &"`grace` is the time between two searches, so it cannot be zero"));
        } else if self.derived.len() > MAX_PATTERNS {
            return Err(fault("derived", &format!("`derived` takes at most {MAX_PATTERNS} patterns")));
        } else if self.exclude.len() > MAX_GLOBS {
            return Err(fault("exclude", &format!("`exclude` takes at most {MAX_GLOBS} globs")));
        }
        let derived: Result<_, _> = self.derived.iter().map(|pattern| pattern.parse()).collect();
        let filter = |glob: &String| Filter::new(&[], slice::from_ref(glob)).map(|own| (glob.clone(), own));
        let exclude: Result<_, _> = self.exclude.iter().map(filter).collect();
        Ok(Terms {
            prefix,
            older_than: self.older_than.unwrap_or(WEEK),
            grace: self.grace.unwrap_or(WEEK),
            derived: derived.map_err(|error| fault("derived", &error))?,
            exclude: exclude.map_err(|error| fault("exclude", &error))?,
            abandoned: Abandoned::new(&self.abandoned).map_err(|error| fault("abandoned", &error))?,
        })
    }
}
