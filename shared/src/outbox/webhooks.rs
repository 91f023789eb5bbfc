//! Webhooks: where events are sent. A URL is often a secret, so only the names of variables are stored.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

use super::EventType;
use crate::catalog::Catalog;
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page};
use crate::protocol::{named_enum, text};
use crate::{Code, Error, Result, audit};

/// Every event is written once for each webhook that wants it.
const MAX_WEBHOOKS: i64 = 1000;

const MAX_VARIABLE_BYTES: usize = 200;

named_enum! {
    #[derive(Default)]
    WebhookFormat {
        /// The whole event, signed as Standard Webhooks specifies if there is a secret.
        #[default]
        Json,
        /// A sentence for a person, as Slack's incoming webhooks take it.
        Slack,
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    #[schema(example = "on-call")]
    pub name: String,
    /// The name of the variable that holds the URL, in each scheduler's environment.
    #[schema(example = "ON_CALL_URL")]
    pub url_env: String,
    /// The name of the variable that holds the signing secret.
    pub secret_env: Option<String>,
    #[serde(default)]
    pub format: WebhookFormat,
    /// The types of event that it gets. Empty for all of them.
    #[serde(default)]
    pub events: Vec<String>,
    /// The one environment whose events it gets. Null for all of them.
    pub environment: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Webhook {
    pub name: String,
    pub url_env: String,
    pub secret_env: Option<String>,
    pub format: WebhookFormat,
    /// Empty for every type.
    pub events: Vec<String>,
    /// Null for every environment.
    pub environment: Option<String>,
    pub created_at: DateTime<Utc>,
    pub last_success_at: Option<DateTime<Utc>>,
    /// Null unless its last delivery failed.
    pub failing_since: Option<DateTime<Utc>>,
    pub last_error: Option<String>,
    /// The events that it has yet to receive.
    pub waiting: i64,
    /// The events that it did not accept in a day of attempts.
    pub given_up: i64,
}

impl Webhook {
    pub fn settings(self) -> WebhookSettings {
        let Self { name, url_env, secret_env, format, events, environment, .. } = self;
        WebhookSettings { name, url_env, secret_env, format, events, environment }
    }
}

impl WebhookSettings {
    /// Checks the settings, and spells them as they are stored. A refusal's subject is the setting at fault.
    pub fn checked(mut self) -> Result<Self> {
        text::check_plain("a webhook's name", &self.name)?;
        check_variable("url_env", &self.url_env)?;
        self.secret_env.iter().try_for_each(|name| check_variable("secret_env", name))?;
        if self.secret_env.is_some() && self.format == WebhookFormat::Slack {
            return Err(Code::InvalidInput
                .error_in("secret_env", "a message for Slack is not signed: give no secret"));
        }
        for name in &mut self.events {
            let kind = EventType::named(name).map_err(|error| error.code.error_in("event", error.message))?;
            *name = kind.to_string();
        }
        self.events.sort_unstable();
        self.events.dedup();
        Ok(self)
    }
}

/// The message leaves the text out, in case the URL or the secret itself was given.
fn check_variable(setting: &str, name: &str) -> Result<()> {
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_name && name.len() <= MAX_VARIABLE_BYTES && !name.starts_with("whsec_") {
        return Ok(());
    }
    let cause =
        format!("{setting} is a variable's name, and not its value: letters, digits and `_`, with no `$`");
    Err(Code::InvalidInput.error_in(setting, cause))
}

macro_rules! select_webhooks {
    ($rest:literal) => {
        concat!(
            "SELECT w.*, (SELECT name FROM environments WHERE id = w.environment_id) AS environment,
                 (SELECT count(*) FROM webhook_deliveries WHERE webhook_id = w.id) AS waiting
             FROM webhooks w WHERE ",
            $rest
        )
    };
}

fn missing(name: &str) -> Error {
    Code::WebhookNotFound.error(format!("there is no webhook {name:?}"))
}

pub async fn find(connection: &mut PgConnection, name: &str) -> Result<Option<Webhook>> {
    Ok(sqlx::query_as(select_webhooks!("name = $1")).bind(name).fetch_optional(connection).await?)
}

pub async fn get(catalog: &Catalog, name: &str) -> Result<Webhook> {
    find(&mut *catalog.connection().await?, name).await?.ok_or_else(|| missing(name))
}

pub(super) async fn by_id(catalog: &Catalog, id: i64) -> Result<Option<Webhook>> {
    Ok(sqlx::query_as(select_webhooks!("id = $1")).bind(id).fetch_optional(catalog.pool()).await?)
}

pub async fn list(catalog: &Catalog, cursor: &Cursor) -> Result<Page<Webhook>> {
    let [after] = cursor.parts()?;
    let query = sqlx::query_as(select_webhooks!("name > $1 ORDER BY name LIMIT $2"));
    let found = query.bind(after.unwrap_or_default()).bind(cursor.fetch()).fetch_all(catalog.pool()).await?;
    Ok(cursor.page(found, |webhook: &Webhook| webhook.name.clone()))
}

pub async fn all(catalog: &Catalog) -> Result<Vec<Webhook>> {
    Ok(list(catalog, &Cursor::first(u32::MAX)).await?.items)
}

pub async fn add(catalog: &Catalog, principal: &str, settings: WebhookSettings) -> Result<Webhook> {
    let (settings, mut tx) = (settings.checked()?, catalog.begin().await?);
    let name = &settings.name;
    if find(&mut tx, name).await?.is_some() {
        return Err(Code::WebhookExists.error_in(name, format!("a webhook named {name} exists")));
    }
    set(&mut tx, principal, &settings).await?;
    let webhook = find(&mut tx, name).await?.ok_or_else(|| missing(name))?;
    tx.commit().await?;
    Ok(webhook)
}

/// Adds a webhook, or replaces its settings, which the caller has checked. Its waiting deliveries stay.
pub async fn set(tx: &mut PgConnection, principal: &str, settings: &WebhookSettings) -> Result<()> {
    let environment = environment_of(tx, settings).await?;
    sqlx::query(
        "INSERT INTO webhooks (name, url_env, secret_env, format, events, environment_id) VALUES ($1, $2, $3, $4, $5, $6)
         ON CONFLICT (name) DO UPDATE SET url_env = $2, secret_env = $3, format = $4, events = $5, environment_id = $6",
    )
    .bind(&settings.name)
    .bind(&settings.url_env)
    .bind(&settings.secret_env)
    .bind(settings.format)
    .bind(&settings.events)
    .bind(environment.map(|environment| environment.id))
    .execute(&mut *tx)
    .await?;
    let count: i64 = sqlx::query_scalar("SELECT count(*) FROM webhooks").fetch_one(&mut *tx).await?;
    if count > MAX_WEBHOOKS {
        return Err(Code::InvalidInput.error(format!("there can be up to {MAX_WEBHOOKS} webhooks")));
    }
    audit::record(tx, Event::WebhookSet, None, principal, json!(settings)).await
}

async fn environment_of(tx: &mut PgConnection, settings: &WebhookSettings) -> Result<Option<Environment>> {
    let Some(name) = &settings.environment else { return Ok(None) };
    let found = sqlx::query_as("SELECT * FROM environments WHERE name = $1").bind(name).fetch_optional(tx);
    let missing = || Code::EnvironmentNotFound.error(format!("there is no environment {name:?}"));
    found.await?.ok_or_else(missing).map(Some)
}

/// Removes a webhook, with the deliveries that wait for it.
pub async fn remove(catalog: &Catalog, principal: &str, name: &str) -> Result<Webhook> {
    let mut tx = catalog.begin().await?;
    let webhook = find(&mut tx, name).await?.ok_or_else(|| missing(name))?;
    sqlx::query("DELETE FROM webhooks WHERE name = $1").bind(name).execute(&mut *tx).await?;
    audit::record(&mut tx, Event::WebhookRemoved, None, principal, json!(webhook)).await?;
    tx.commit().await?;
    Ok(webhook)
}
