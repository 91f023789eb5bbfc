//! The audit log. An entry is written in the transaction that makes its change. Only
//! [folding](crate::folding) removes any.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::Result;
use crate::catalog::Catalog;
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page, parsed};

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct AuditEntry {
    pub id: i64,
    pub at: DateTime<Utc>,
    /// The name of an [`Event`]. It is text, so that the entries of a later release can be read too.
    pub event: String,
    pub environment: Option<String>,
    pub principal: String,
    #[schema(value_type = Object)]
    pub detail: Value,
}

pub async fn record(
    tx: &mut PgConnection,
    event: Event,
    environment: Option<&Environment>,
    principal: &str,
    detail: Value,
) -> Result<()> {
    sqlx::query("INSERT INTO audit (event, environment_id, environment, principal, detail) VALUES ($1, $2, $3, $4, $5)")
        .bind(event)
        .bind(environment.map(|environment| environment.id))
        .bind(environment.map(|environment| &environment.name))
        .bind(principal)
        .bind(detail)
        .execute(tx)
        .await?;
    Ok(())
}

#[derive(Debug, Default, Clone)]
pub struct Filter {
    /// A name, which also finds the entries of a forgotten environment.
    pub environment: Option<String>,
    /// Leaves out an earlier environment of the same name.
    pub environment_id: Option<i64>,
    pub event: Option<Event>,
    pub run: Option<Uuid>,
    pub since: Option<DateTime<Utc>>,
    /// Entries of this time itself are left out.
    pub until: Option<DateTime<Utc>>,
}

/// Newest first.
pub async fn list(catalog: &Catalog, filter: &Filter, cursor: &Cursor) -> Result<Page<AuditEntry>> {
    let [before] = cursor.parts()?;
    let entries = sqlx::query_as(
        "SELECT * FROM audit
         WHERE ($1::text IS NULL OR environment = $1) AND ($2::bigint IS NULL OR environment_id = $2)
           AND ($3::text IS NULL OR event = $3) AND ($4::timestamptz IS NULL OR at >= $4)
           AND ($5::bigint IS NULL OR id < $5) AND ($7::text IS NULL OR detail->>'run' = $7)
           AND ($8::timestamptz IS NULL OR at < $8)
         ORDER BY id DESC LIMIT $6",
    )
    .bind(&filter.environment)
    .bind(filter.environment_id)
    .bind(filter.event)
    .bind(filter.since)
    .bind(parsed::<i64>(before)?)
    .bind(cursor.fetch())
    .bind(filter.run.map(|run| run.to_string()))
    .bind(filter.until)
    .fetch_all(catalog.pool())
    .await?;
    Ok(cursor.page(entries, |entry: &AuditEntry| entry.id.to_string()))
}
