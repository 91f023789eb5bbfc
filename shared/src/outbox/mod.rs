//! The events that other programs hear of. Each is written in the transaction that causes it, and a scheduler then
//! delivers it at least once: to the stream in Redis, and to each webhook that wants it.

pub mod deliveries;
pub mod publishing;
pub mod webhooks;

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::PgConnection;
use strum::VariantNames;
use uuid::Uuid;

use crate::{Code, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(ascii_case_insensitive)]
pub enum EventType {
    #[strum(serialize = "run.ended")]
    RunEnded,
    #[strum(serialize = "run.held")]
    RunHeld,
    #[strum(serialize = "request.refused")]
    RequestRefused,
    #[strum(serialize = "backups.stopped")]
    BackupsStopped,
    #[strum(serialize = "backups.missing")]
    BackupsMissing,
}

impl EventType {
    pub fn named(name: &str) -> Result<Self> {
        name.trim().parse().map_err(|_| {
            let known = Self::VARIANTS.join(", ");
            Code::UnknownEvent.error(format!("there is no type of event {name:?}: the types are {known}"))
        })
    }
}

/// An event as it is delivered.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct OutboxEvent {
    /// It is the same in every delivery of the event.
    pub id: Uuid,
    pub at: DateTime<Utc>,
    /// The name of an [`EventType`]. It is text, so that the events of a later release are delivered too.
    #[sqlx(rename = "type")]
    pub kind: String,
    pub data: Value,
}

pub(crate) struct NewEvent {
    /// A second event with the same id is not recorded.
    pub id: Uuid,
    pub kind: EventType,
    pub environment: Option<i64>,
    pub run: Option<Uuid>,
    pub data: Value,
    pub is_for_webhooks: bool,
}

impl NewEvent {
    pub fn new(kind: EventType, environment: Option<i64>, data: Value) -> Self {
        Self { id: Uuid::new_v4(), kind, environment, run: None, data, is_for_webhooks: true }
    }

    pub async fn record(self, tx: &mut PgConnection) -> Result<()> {
        // The lock passes over a webhook that is being removed, whose foreign key would fail the transaction.
        sqlx::query(
            "WITH added AS (
                 INSERT INTO events (id, type, run_id, data) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING number
             ), wanting AS (
                 SELECT id FROM webhooks WHERE $6 AND (events = '{}' OR $2 = ANY (events))
                     AND (environment_id IS NULL OR environment_id = $5) FOR KEY SHARE
             )
             INSERT INTO webhook_deliveries (webhook_id, event_number) SELECT id, number FROM wanting, added",
        )
        .bind(self.id)
        .bind(self.kind.to_string())
        .bind(self.run)
        .bind(self.data)
        .bind(self.environment)
        .bind(self.is_for_webhooks)
        .execute(tx)
        .await?;
        Ok(())
    }
}
