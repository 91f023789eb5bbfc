//! The tables and keys of `offcut.toml`. They are the flags' names with underscores, and are a released format.

use std::collections::BTreeMap;
use std::io::Read;

use chrono_tz::Tz;
use offcut_consumer::sources::Definition;
use offcut_consumer::toml_file::{Purpose, TomlFile};
use offcut_rules::classes::Tier;
use offcut_rules::policy::{Count, OnExpiry, Pick, Policy, SuspectBelow};
use offcut_rules::root::Root;
use offcut_rules::span::Span;
use offcut_shared::outbox::webhooks::{WebhookFormat, WebhookSettings};
use offcut_shared::protocol::environment::{HistoryExport, Mode, StorageClass};
use offcut_shared::records::environments::Settings;
use offcut_shared::{Code, Result};
use serde::Deserialize;

use super::values::{choice, flag, list, number_or_off, or_off, pairs, zone};

/// Reads the text of a file, and does not parse it yet.
pub fn read(input: impl Read) -> Result<TomlFile> {
    TomlFile::read(
        input,
        Purpose { noun: "a configuration file", max_mebibytes: 4, code: Code::InvalidConfiguration },
    )
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Configuration {
    pub policies: BTreeMap<String, PolicyTable>,
    pub environments: BTreeMap<String, EnvironmentTable>,
    pub webhooks: BTreeMap<String, WebhookTable>,
}

/// Declares a policy's table. A new rule fails to compile until it is listed below.
macro_rules! policy_table {
    (optional: $($rule:ident: $kind:ty),*; with_default: $($setting:ident: $its_kind:ty = $reader:literal),*) => {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "a table such as [policies.NAME]")]
        pub(super) struct PolicyTable {
            $(#[serde(deserialize_with = "flag")] $rule: Option<$kind>,)*
            $(#[serde(deserialize_with = $reader)] $setting: Option<$its_kind>,)*
        }

        impl From<PolicyTable> for Policy {
            fn from(table: PolicyTable) -> Self {
                Self { $($rule: table.$rule,)* $($setting: table.$setting.unwrap_or_default(),)* }
            }
        }
    };
}

policy_table! {
    optional: keep_within: Span, keep_last: Count, keep_hourly: Count, keep_daily: Count, keep_weekly: Count,
        keep_monthly: Count, keep_yearly: Count, max_age: Span, cool_after: Span, cold_after: Span, archive_after: Span;
    with_default: pick: Pick = "flag", timezone: Tz = "zone", suspect_below: SuspectBelow = "flag",
        on_expiry: OnExpiry = "flag"
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [environments.NAME]")]
pub(super) struct EnvironmentTable {
    root: Option<Root>,
    #[serde(alias = "options", deserialize_with = "pairs")]
    option: BTreeMap<String, String>,
    #[serde(deserialize_with = "or_off")]
    schedule: Option<Option<String>>,
    #[serde(deserialize_with = "zone")]
    timezone: Option<Tz>,
    #[serde(deserialize_with = "choice")]
    mode: Option<Mode>,
    #[serde(deserialize_with = "number_or_off")]
    brake: Option<Option<u8>>,
    #[serde(deserialize_with = "flag")]
    undo: Option<Span>,
    #[serde(deserialize_with = "or_off")]
    trash: Option<Option<Span>>,
    #[serde(deserialize_with = "number_or_off")]
    delete_rate: Option<Option<i32>>,
    #[serde(deserialize_with = "number_or_off")]
    price_per_gb_month: Option<Option<f64>>,
    #[serde(deserialize_with = "choice")]
    storage_class: Option<StorageClass>,
    #[serde(alias = "classes", deserialize_with = "pairs")]
    class: BTreeMap<Tier, String>,
    #[serde(deserialize_with = "or_off")]
    old_versions: Option<Option<Span>>,
    #[serde(deserialize_with = "or_off")]
    stale_uploads: Option<Option<Span>>,
    #[serde(deserialize_with = "or_off")]
    history: Option<Option<Span>>,
    #[serde(deserialize_with = "choice")]
    history_export: Option<HistoryExport>,
    source: Option<Definition>,
}

impl EnvironmentTable {
    pub fn into_parts(self) -> (Settings, Option<Definition>) {
        let settings = Settings {
            root: self.root,
            options: self.option,
            schedule: self.schedule,
            timezone: self.timezone,
            mode: self.mode,
            brake: self.brake,
            undo: self.undo,
            trash: self.trash,
            delete_rate: self.delete_rate,
            price_per_gb_month: self.price_per_gb_month,
            storage_class: self.storage_class,
            classes: self.class,
            old_versions: self.old_versions,
            stale_uploads: self.stale_uploads,
            history: self.history,
            history_export: self.history_export,
        };
        (settings, self.source)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as [webhooks.NAME]")]
pub(super) struct WebhookTable {
    url_env: String,
    secret_env: Option<String>,
    #[serde(default, deserialize_with = "choice")]
    format: Option<WebhookFormat>,
    #[serde(default, alias = "events", deserialize_with = "list")]
    event: Vec<String>,
    #[serde(alias = "environment")]
    env: Option<String>,
}

impl WebhookTable {
    pub fn named(self, name: &str) -> WebhookSettings {
        let Self { url_env, secret_env, format, event, env } = self;
        let format = format.unwrap_or_default();
        WebhookSettings { name: name.into(), url_env, secret_env, format, events: event, environment: env }
    }
}
