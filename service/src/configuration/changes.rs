//! How a table of the file differs from the catalog.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Policy,
    Environment,
    Source,
    Webhook,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum ChangeAction {
    Create,
    Update,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Change {
    pub kind: ChangeKind,
    /// For a source, its environment's.
    pub name: String,
    pub action: ChangeAction,
    pub settings: Vec<ChangedSetting>,
    /// How many backups the policies keep before this change, or do not know of, and let go after it.
    pub newly_expired: u64,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ChangedSetting {
    /// Such as `keep_last`, or `backups.table`.
    pub key: String,
    /// Null if it was not set.
    pub before: Value,
    pub after: Value,
}

impl Change {
    /// `None` if the tables are the same.
    pub(super) fn between(kind: ChangeKind, name: &str, before: Option<Value>, after: Value) -> Option<Self> {
        let action = if before.is_some() { ChangeAction::Update } else { ChangeAction::Create };
        let (before, after) =
            (BTreeMap::from_iter(before.into_iter().flat_map(dotted)), BTreeMap::from_iter(dotted(after)));
        let changed = |key: &String| {
            let [before, after] = [&before, &after].map(|table| table.get(key).cloned().unwrap_or_default());
            (before != after).then(|| ChangedSetting { key: key.clone(), before, after })
        };
        let keys = BTreeSet::from_iter(before.keys().chain(after.keys()));
        let settings = Vec::from_iter(keys.into_iter().filter_map(changed));
        (!settings.is_empty()).then(|| Self { kind, name: name.into(), action, settings, newly_expired: 0 })
    }
}

/// Every value in a table and in the tables inside it, under its dotted key.
fn dotted(table: Value) -> Vec<(String, Value)> {
    let Value::Object(fields) = table else { return Vec::new() };
    let values = |(key, value): (String, Value)| match value.as_object() {
        Some(inner) if !inner.is_empty() => {
            dotted(value).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)).collect()
        }
        _ => vec![(key, value)],
    };
    fields.into_iter().flat_map(values).collect()
}
