//! Adopting a catalog that was copied or restored. Such a catalog has missed whatever happened since its last entry,
//! so every deadline in it starts again.

use chrono::{DateTime, Utc};
use offcut_rules::span::Span;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

use crate::catalog::{self, Catalog, column, identity, schema};
use crate::protocol::environment::{Environment, Mode};
use crate::protocol::event::Event;
use crate::records::tables::DEFAULT_TTL;
use crate::{Code, Error, Result, audit};

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct CatalogStatus {
    /// Why the catalog is taken for a copy. Null for the original.
    pub copied_because: Option<String>,
    /// The time of the audit log's last entry, apart from the ends of runs, which a copy goes on writing.
    pub last_entry_at: Option<DateTime<Utc>>,
    pub last_entry_age_seconds: Option<i64>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Adoption {
    pub copied_because: String,
    pub last_entry_at: Option<DateTime<Utc>>,
    pub last_entry_age_seconds: Option<i64>,
    /// The environments that adopting paused, each with the mode that it had.
    pub paused: Vec<PausedEnvironment>,
    pub claims_renewed: u64,
    pub dropped_tables_renewed: u64,
}

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct PausedEnvironment {
    pub name: String,
    pub previous_mode: Mode,
}

pub async fn status(connection: &mut PgConnection) -> Result<CatalogStatus> {
    let last = "SELECT at FROM last_audit_entry";
    let last_entry_at: Option<DateTime<Utc>> =
        sqlx::query_scalar(last).fetch_optional(&mut *connection).await?;
    let now = catalog::now(connection).await?;
    Ok(CatalogStatus {
        copied_because: identity::difference(connection).await?.map(|difference| difference.to_string()),
        last_entry_at,
        last_entry_age_seconds: last_entry_at.map(|at| (now - at).num_seconds()),
    })
}

pub fn nothing_to_adopt() -> Error {
    Code::CatalogNotCopied.error("the catalog is the original, so there is nothing to adopt")
}

/// `other_sign` is the caller's own evidence of a copy, for one that has kept its identity.
pub async fn adopt(
    catalog: &Catalog,
    principal: &str,
    keep_modes: bool,
    other_sign: Option<String>,
) -> Result<Adoption> {
    let mut tx = catalog.begin().await?;
    schema::require_current(&mut tx).await?;
    sqlx::query("LOCK TABLE identity IN EXCLUSIVE MODE").execute(&mut *tx).await?;
    let CatalogStatus { copied_because, last_entry_at, last_entry_age_seconds } = status(&mut tx).await?;
    let copied_because = copied_because.or(other_sign).ok_or_else(nothing_to_adopt)?;

    let all = "SELECT * FROM environments ORDER BY name FOR NO KEY UPDATE";
    let environments: Vec<Environment> = sqlx::query_as(all).fetch_all(&mut *tx).await?;
    let pause = sqlx::query_as(
        "WITH changed AS (UPDATE environments SET mode = 'paused' WHERE mode <> 'paused' AND NOT $1 RETURNING id)
         SELECT name, mode AS previous_mode FROM environments JOIN changed USING (id) ORDER BY name",
    );
    let paused = pause.bind(keep_modes).fetch_all(&mut *tx).await?;
    let now = catalog::now(&mut tx).await?;
    let adoption = Adoption {
        copied_because,
        last_entry_at,
        last_entry_age_seconds,
        paused,
        claims_renewed: renew_claims(&mut tx, now).await?,
        dropped_tables_renewed: renew_undo_periods(&mut tx, &environments, now).await?,
    };
    crate::safety::trash::renew(&mut tx, &environments, now).await?;
    super::unused_files::restart_all(&mut tx).await?;
    identity::record(&mut tx).await?;
    audit::record(&mut tx, Event::CatalogAdopted, None, principal, json!(adoption)).await?;
    tx.commit().await?;
    Ok(adoption)
}

async fn renew_claims(tx: &mut PgConnection, now: DateTime<Utc>) -> Result<u64> {
    let spans = "SELECT DISTINCT coalesce(ttl, $1) FROM tables WHERE state IN ('claimed', 'abandoned')";
    let spans: Vec<String> = sqlx::query_scalar(spans).bind(DEFAULT_TTL).fetch_all(&mut *tx).await?;
    let end = |span: &String| Ok(now + span.parse::<Span>()?.duration());
    let ends: Vec<DateTime<Utc>> = spans.iter().map(end).collect::<Result<_>>()?;
    let renew = sqlx::query(
        "UPDATE tables t SET purge_after = greatest(purge_after, n.until)
         FROM unnest($2::text[], $3::timestamptz[]) n (ttl, until)
         WHERE t.state IN ('claimed', 'abandoned') AND coalesce(t.ttl, $1) = n.ttl",
    );
    Ok(renew.bind(DEFAULT_TTL).bind(spans).bind(ends).execute(tx).await?.rows_affected())
}

/// A deleted environment gets its time again too, since restoring it is what brings its tables back.
async fn renew_undo_periods(
    tx: &mut PgConnection,
    environments: &[Environment],
    now: DateTime<Utc>,
) -> Result<u64> {
    let renew = sqlx::query(
        "WITH n AS (SELECT * FROM unnest($1::bigint[], $2::timestamptz[]) n (id, until)),
              deleted AS (UPDATE environments e SET restorable_until = greatest(restorable_until, n.until)
                          FROM n WHERE e.id = n.id AND e.deleted_at IS NOT NULL)
         UPDATE tables t SET purge_after = greatest(purge_after, n.until)
         FROM n WHERE t.environment_id = n.id AND t.state = 'dropped'",
    )
    .bind(column(environments, |environment| environment.id))
    .bind(column(environments, |environment| environment.undo.after(now, environment.timezone)));
    Ok(renew.execute(tx).await?.rows_affected())
}
