//! Environments and their settings. What a root keeps, and moving or deleting one, is in [`super::roots`].

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use offcut_rules::classes::{ClassError, Classes, Tier};
use offcut_rules::root::Root;
use offcut_rules::span::Span;
use serde_json::json;
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::roots;
use crate::catalog::{Catalog, Transaction};
use crate::protocol::environment::{Environment, HistoryExport, Mode, StorageClass};
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page};
use crate::protocol::text;
use crate::{Code, Error, Result, audit};

/// This is far longer than a fence, so no deletion is folded while its fence is up.
const SHORTEST_HISTORY: Span = Span::days(1);

/// What to change. `None` leaves a setting alone, and `Some(None)` turns it off.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub root: Option<Root>,
    /// Merged into the present options. An empty value removes one.
    pub options: BTreeMap<String, String>,
    pub schedule: Option<Option<String>>,
    pub timezone: Option<Tz>,
    pub mode: Option<Mode>,
    pub brake: Option<Option<u8>>,
    pub undo: Option<Span>,
    pub trash: Option<Option<Span>>,
    pub delete_rate: Option<Option<i32>>,
    pub price_per_gb_month: Option<Option<f64>>,
    pub storage_class: Option<StorageClass>,
    /// Merged into the present classes. An empty name gives a tier its default again.
    pub classes: BTreeMap<Tier, String>,
    pub old_versions: Option<Option<Span>>,
    pub stale_uploads: Option<Option<Span>>,
    pub history: Option<Option<Span>>,
    pub history_export: Option<HistoryExport>,
}

impl Settings {
    pub fn options_over(&self, present: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut options = present.clone();
        options.extend(self.options.clone());
        options.retain(|_, value| !value.is_empty());
        options
    }
}

impl Environment {
    /// Changes this value, and stores nothing. A refusal's subject is the setting at fault.
    pub fn apply(&mut self, settings: Settings, now: DateTime<Utc>) -> Result<()> {
        let timing = (self.schedule.clone(), self.timezone);
        self.options = settings.options_over(&self.options);
        self.root = settings.root.unwrap_or_else(|| self.root.clone());
        self.schedule = settings.schedule.unwrap_or_else(|| self.schedule.clone());
        self.timezone = settings.timezone.unwrap_or(self.timezone);
        self.mode = settings.mode.unwrap_or(self.mode);
        self.brake = settings.brake.unwrap_or(self.brake);
        self.undo = settings.undo.unwrap_or(self.undo);
        self.trash = settings.trash.unwrap_or(self.trash);
        self.delete_rate = settings.delete_rate.unwrap_or(self.delete_rate);
        self.price_per_gb_month = settings.price_per_gb_month.unwrap_or(self.price_per_gb_month);
        self.storage_class = settings.storage_class.unwrap_or(self.storage_class);
        for (tier, name) in settings.classes {
            match name.trim() {
                "" => self.classes.remove(&tier),
                name => self.classes.insert(tier, {
                    let unknown = |error: ClassError| Code::InvalidInput.error_in("class", error.to_string());
                    Classes::spell(self.vendor(), name).map_err(unknown)?
                }),
            };
        }
        self.old_versions = settings.old_versions.unwrap_or(self.old_versions);
        self.stale_uploads = settings.stale_uploads.unwrap_or(self.stale_uploads);
        self.history = settings.history.unwrap_or(self.history);
        self.history_export = settings.history_export.unwrap_or(self.history_export);
        if self.next_slot.is_none() || timing != (self.schedule.clone(), self.timezone) {
            let schedule =
                self.parsed_schedule().map_err(|error| error.code.error_in("schedule", error.message))?;
            self.next_slot = schedule.and_then(|schedule| schedule.next_after(now));
        }
        let (setting, cause) = if self.brake.is_some_and(|percent| percent > 100) {
            ("brake", "the brake is a percentage from 0 to 100, or off")
        } else if self.trash.is_some_and(Span::is_zero) {
            ("trash", "the trash keeps things for a span above zero, such as 7d, or is off")
        } else if self.stale_uploads.is_some_and(Span::is_zero) {
            (
                "stale_uploads",
                "with a span of zero every upload under way would be stale: give one such as 7d, or off",
            )
        } else if self.history.is_some_and(|span| span.duration() < SHORTEST_HISTORY.duration()) {
            ("history", "the history lasts at least 1d, or is off to keep it for ever")
        } else if self.delete_rate.is_some_and(|rate| rate < 1) {
            ("delete_rate", "the delete rate is at least 1 request a second, or off")
        } else if self.price_per_gb_month.is_some_and(|price| !(0.0..=1000.0).contains(&price)) {
            ("price_per_gb_month", "the price is from 0 to 1,000 US dollars for a GB-month")
        } else {
            return Ok(());
        };
        Err(Code::InvalidInput.error_in(setting, cause))
    }

    async fn save(&self, tx: &mut PgConnection) -> Result<()> {
        sqlx::query(
            "UPDATE environments SET root = $2, options = $3, schedule = $4, timezone = $5, next_slot = $6, mode = $7,
                 brake = $8, undo = $9, delete_rate = $10, price_per_gb_month = $11, storage_class = $12, trash = $13,
                 classes = $14, old_versions = $15, stale_uploads = $16, history = $17, history_export = $18
             WHERE id = $1",
        )
        .bind(self.id)
        .bind(self.root.url())
        .bind(Json(&self.options))
        .bind(&self.schedule)
        .bind(self.timezone.name())
        .bind(self.next_slot)
        .bind(self.mode)
        .bind(self.brake.map(i16::from))
        .bind(self.undo.to_string())
        .bind(self.delete_rate)
        .bind(self.price_per_gb_month)
        .bind(self.storage_class)
        .bind(self.trash.map(String::from))
        .bind(Json(&self.classes))
        .bind(self.old_versions.map(String::from))
        .bind(self.stale_uploads.map(String::from))
        .bind(self.history.map(String::from))
        .bind(self.history_export)
        .execute(tx)
        .await?;
        Ok(())
    }
}

/// The caller has checked the options against the store.
pub async fn create(
    catalog: &Catalog,
    principal: &str,
    name: &str,
    settings: Settings,
) -> Result<Environment> {
    let mut tx = catalog.begin().await?;
    let environment = create_in(&mut tx, principal, name, settings).await?;
    tx.commit().await?;
    Ok(environment)
}

pub async fn create_in(
    tx: &mut Transaction,
    principal: &str,
    name: &str,
    settings: Settings,
) -> Result<Environment> {
    text::check_plain("an environment's name", name)?;
    let root =
        settings.root.as_ref().ok_or_else(|| Code::InvalidInput.error("an environment needs a root"))?;
    let mut environment: Environment = sqlx::query_as(
        "INSERT INTO environments (uid, name, root, options, schedule, timezone, mode, brake, undo, storage_class)
         VALUES ($1, $2, $3, '{}', '@daily', 'UTC', 'report', 50, '7d', 'standard')
         ON CONFLICT (name) DO NOTHING RETURNING *",
    )
    .bind(Uuid::new_v4())
    .bind(name)
    .bind(root.url())
    .fetch_optional(&mut **tx)
    .await?
    .ok_or_else(|| Code::EnvironmentExists.error_in(name, format!("environment {name} exists")))?;
    environment.apply(settings, environment.created_at)?;
    environment.save(tx).await?;
    roots::occupy(tx, &environment).await?;
    audit::record(tx, Event::EnvironmentCreated, Some(&environment), principal, json!(environment)).await?;
    Ok(environment)
}

pub async fn update(catalog: &Catalog, principal: &str, id: i64, settings: Settings) -> Result<Environment> {
    let mut tx = catalog.begin().await?;
    let environment = update_in(&mut tx, principal, id, settings).await?;
    tx.commit().await?;
    Ok(environment)
}

pub async fn update_in(
    tx: &mut Transaction,
    principal: &str,
    id: i64,
    settings: Settings,
) -> Result<Environment> {
    // Only a move waits for writers: pausing must not queue behind an import.
    let hold = if settings.root.is_some() { RowLock::Sole } else { RowLock::Settings };
    let before = locked(tx, id, hold).await?;
    let mut environment = before.clone();
    environment.apply(settings, crate::catalog::now(tx).await?)?;
    environment.save(tx).await?;
    if environment.root != before.root {
        roots::relocate(tx, &before.root, &environment).await?;
    }
    let detail = json!({ "before": before, "after": environment });
    audit::record(tx, Event::EnvironmentUpdated, Some(&environment), principal, detail).await?;
    Ok(environment)
}

pub(crate) enum RowLock {
    /// Keeps the root where it is, and the environment from being deleted.
    Writer,
    Settings,
    /// Waits for every writer.
    Sole,
}

pub(crate) async fn locked(tx: &mut PgConnection, id: i64, lock: RowLock) -> Result<Environment> {
    let query = match lock {
        RowLock::Writer => "SELECT * FROM environments WHERE id = $1 FOR KEY SHARE",
        RowLock::Settings => "SELECT * FROM environments WHERE id = $1 FOR NO KEY UPDATE",
        RowLock::Sole => "SELECT * FROM environments WHERE id = $1 FOR UPDATE",
    };
    sqlx::query_as(query).bind(id).fetch_optional(tx).await?.ok_or_else(forgotten)
}

/// The environment as it is now, for a transaction that adds to it. A deleted one is refused.
pub(crate) async fn for_writing(tx: &mut PgConnection, id: i64) -> Result<Environment> {
    let environment = locked(tx, id, RowLock::Writer).await?;
    let name = &environment.name;
    match environment.deleted_at {
        Some(_) => Err(Code::EnvironmentDeleted.error_in(name, format!("environment {name} is deleted"))),
        None => Ok(environment),
    }
}

fn forgotten() -> Error {
    Code::EnvironmentNotFound.error("the environment has been forgotten")
}

pub async fn by_id(connection: &mut PgConnection, id: i64) -> Result<Environment> {
    let query = sqlx::query_as("SELECT * FROM environments WHERE id = $1").bind(id);
    query.fetch_optional(connection).await?.ok_or_else(forgotten)
}

pub async fn find(connection: &mut PgConnection, name: &str) -> Result<Option<Environment>> {
    Ok(sqlx::query_as("SELECT * FROM environments WHERE name = $1")
        .bind(name)
        .fetch_optional(connection)
        .await?)
}

pub async fn get(catalog: &Catalog, name: &str) -> Result<Environment> {
    let missing = || Code::EnvironmentNotFound.error(format!("there is no environment {name:?}"));
    find(&mut *catalog.connection().await?, name).await?.ok_or_else(missing)
}

pub async fn list(catalog: &Catalog, cursor: &Cursor) -> Result<Page<Environment>> {
    let [after] = cursor.parts()?;
    let query = sqlx::query_as("SELECT * FROM environments WHERE name > $1 ORDER BY name LIMIT $2");
    let found = query.bind(after.unwrap_or_default()).bind(cursor.fetch()).fetch_all(catalog.pool()).await?;
    Ok(cursor.page(found, |environment: &Environment| environment.name.clone()))
}

/// Every environment, in order of name.
pub async fn all(catalog: &Catalog) -> Result<Vec<Environment>> {
    Ok(sqlx::query_as("SELECT * FROM environments ORDER BY name").fetch_all(catalog.pool()).await?)
}

/// Locks environments whose slot has come and whose last run is over. Other schedulers skip them. A request that came
/// after the slot waits for the slot's run.
pub async fn take_due(tx: &mut PgConnection, limit: i64) -> Result<(DateTime<Utc>, Vec<Environment>)> {
    let due = sqlx::query_as(
        "SELECT * FROM environments e
         WHERE next_slot <= now()
           AND NOT EXISTS (SELECT FROM runs WHERE environment_id = e.id AND state IN ('queued', 'running')
                               AND (NOT awaits_turn OR created_at < e.next_slot))
         ORDER BY next_slot LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED",
    );
    let due = due.bind(limit).fetch_all(&mut *tx).await?;
    Ok((crate::catalog::now(tx).await?, due))
}

pub async fn set_next_slots(tx: &mut PgConnection, slots: &[(i64, Option<DateTime<Utc>>)]) -> Result<()> {
    sqlx::query(
        "UPDATE environments e SET next_slot = n.slot
         FROM unnest($1::bigint[], $2::timestamptz[]) n (id, slot) WHERE e.id = n.id",
    )
    .bind(crate::catalog::column(slots, |slot| slot.0))
    .bind(crate::catalog::column(slots, |slot| slot.1))
    .execute(tx)
    .await?;
    Ok(())
}
