//! Runs side by side, and what a run has bound or held.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::Result;
use crate::catalog::Catalog;
use crate::queue::runs::RunState;

/// How many runs make a usual night.
const NIGHTS: i64 = 7;

/// A run in a line.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Brief {
    pub id: Uuid,
    pub environment: String,
    pub state: RunState,
    pub report_only: bool,
    pub created_at: DateTime<Utc>,
    pub held_because: Option<String>,
    pub bytes_to_delete: i64,
}

/// The latest run of each of these environments, and every held one. The newest come first.
pub async fn latest_and_held(catalog: &Catalog, environments: &[i64]) -> Result<Vec<Brief>> {
    let query = sqlx::query_as(
        "SELECT r.id, e.name AS environment, state, report_only, r.created_at, held_because,
             least(coalesce((plan ->> 'bytes_to_delete')::numeric, 0), 9e18)::bigint AS bytes_to_delete
         FROM environments e, LATERAL (
             (SELECT id FROM runs WHERE environment_id = e.id ORDER BY number DESC LIMIT 1)
             UNION SELECT id FROM runs WHERE environment_id = e.id AND state = 'held') chosen JOIN runs r USING (id)
         WHERE e.id = ANY ($1) ORDER BY number DESC",
    );
    Ok(query.bind(environments).fetch_all(catalog.pool()).await?)
}

/// The items that a held run may delete once it is approved.
pub async fn bound_items(catalog: &Catalog, run: Uuid) -> Result<HashSet<String>> {
    let query = sqlx::query_scalar("SELECT location FROM shown_items WHERE run_id = $1");
    Ok(query.bind(run).fetch_all(catalog.pool()).await?.into_iter().collect())
}

/// The latest runs of a whole environment before a time that deleted as planned, and needed no approval. They end
/// at the first whose deletions are folded, which would seem to have deleted less than it did.
pub async fn usual_nights(catalog: &Catalog, environment: i64, before: DateTime<Utc>) -> Result<Vec<Uuid>> {
    let query = sqlx::query_as(
        "SELECT id, EXISTS (SELECT FROM folded_runs WHERE run_id = id)
         FROM runs WHERE environment_id = $1 AND created_at < $2 AND state = 'succeeded' AND sites = '{}'
             AND NOT report_only AND NOT approved ORDER BY number DESC LIMIT $3",
    );
    let nights: Vec<(Uuid, bool)> =
        query.bind(environment).bind(before).bind(NIGHTS).fetch_all(catalog.pool()).await?;
    Ok(nights.into_iter().map_while(|(run, is_folded)| (!is_folded).then_some(run)).collect())
}

/// What some runs deleted of one site for one reason. Both are null for all that was no backup.
#[derive(Debug, sqlx::FromRow)]
pub struct Deleted {
    pub site: Option<String>,
    pub reason: Option<String>,
    pub count: i64,
    pub bytes: i64,
}

pub async fn deleted_by(catalog: &Catalog, runs: &[Uuid]) -> Result<Vec<Deleted>> {
    if runs.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "SELECT CASE WHEN cause = 'expired_backup' THEN name END AS site,
             CASE WHEN cause = 'expired_backup' THEN reason END AS reason,
             count(*), least(sum(bytes_deleted + bytes_trashed), 9e18)::bigint AS bytes
         FROM deletions WHERE run_id = ANY ($1) AND state = 'done' AND change IS NULL GROUP BY 1, 2",
    );
    Ok(query.bind(runs).fetch_all(catalog.pool()).await?)
}

/// How many holds undoing a run has left, and the size of what came back under them.
pub async fn held_by_undoing(catalog: &Catalog, environment: i64, run: Uuid) -> Result<(i64, i64)> {
    let query = sqlx::query_as(
        "SELECT count(*), least(coalesce(sum((
             SELECT max(bytes_trashed) FROM deletions
             WHERE location = h.location AND started_at IS NOT NULL AND run_id = $2)), 0), 9e18)::bigint
         FROM holds h WHERE environment_id = $1 AND run_id = $2",
    );
    Ok(query.bind(environment).bind(run).fetch_one(catalog.pool()).await?)
}
