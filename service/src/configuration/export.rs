//! What the catalog holds, in the tables and keys of `offcut.toml`.

use offcut_consumer::sources::Definition;
use offcut_rules::policy::Policy;
use offcut_shared::outbox::webhooks::{self, WebhookSettings};
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::paging::Cursor;
use offcut_shared::records::{environments, policies, sources};
use offcut_shared::{Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::operations::Operations;

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Exported {
    /// The text of the file.
    pub toml: String,
}

impl Operations {
    /// Leaves out deleted environments, with their sources and webhooks.
    pub async fn export(&self) -> Result<Exported> {
        let (catalog, mut file) = (&self.catalog, json!({}));
        for policy in policies::list(catalog, &Cursor::first(u32::MAX)).await?.items {
            file["policies"][&policy.name] = of_policy(&policy.rules);
        }
        for environment in environments::all(catalog).await?.iter().filter(|own| own.deleted_at.is_none()) {
            file["environments"][&environment.name] = of_environment(environment);
        }
        for source in sources::all(catalog).await? {
            if let Some(table) = file.get_mut("environments").and_then(|all| all.get_mut(&source.environment))
            {
                table["source"] = of_source(&Definition::stored(&source.definition)?);
            }
        }
        for webhook in webhooks::all(catalog).await?.into_iter().map(webhooks::Webhook::settings) {
            if webhook
                .environment
                .iter()
                .all(|name| file.get("environments").is_some_and(|all| all.get(name).is_some()))
            {
                file["webhooks"][&webhook.name] = of_webhook(&webhook);
            }
        }
        let toml = toml::to_string(&file)
            .map_err(|error| Code::Internal.error(format!("cannot write TOML: {error}")))?;
        Ok(Exported { toml })
    }
}

/// TOML has no null.
fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            given.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(values) => values.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

pub(super) fn of_policy(rules: &Policy) -> Value {
    without_nulls(json!(rules))
}

pub(super) fn of_source(definition: &Definition) -> Value {
    without_nulls(json!(definition))
}

/// A setting that is off says so, since leaving it out would leave it as it is.
pub(super) fn of_environment(own: &Environment) -> Value {
    let or_off = |value: Value| if value.is_null() { json!("off") } else { value };
    without_nulls(json!({
        "root": own.root,
        "option": (!own.options.is_empty()).then_some(&own.options),
        "schedule": or_off(json!(own.schedule)),
        "timezone": own.timezone,
        "mode": own.mode,
        "brake": or_off(json!(own.brake)),
        "undo": own.undo,
        "trash": or_off(json!(own.trash)),
        "delete_rate": or_off(json!(own.delete_rate)),
        "price_per_gb_month": or_off(json!(own.price_per_gb_month)),
        "storage_class": own.storage_class,
        "class": (!own.classes.is_empty()).then_some(&own.classes),
        "old_versions": or_off(json!(own.old_versions)),
        "stale_uploads": or_off(json!(own.stale_uploads)),
        "history": or_off(json!(own.history)),
        "history_export": own.history_export,
    }))
}

pub(super) fn of_webhook(own: &WebhookSettings) -> Value {
    without_nulls(json!({
        "url_env": own.url_env,
        "secret_env": own.secret_env,
        "format": own.format,
        "event": (!own.events.is_empty()).then_some(&own.events),
        "env": own.environment,
    }))
}
