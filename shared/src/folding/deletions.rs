//! Finding old deletions, and replacing their rows with what the report and an undo still ask of them.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::BATCH;
use crate::Result;

/// The next batch of deletions that started, and ended for good before a time. Each is given by its end and its id.
pub(super) async fn ended(
    tx: &mut PgConnection,
    environment: i64,
    before: DateTime<Utc>,
    after: (DateTime<Utc>, i64),
) -> Result<Vec<(DateTime<Utc>, i64)>> {
    let query = sqlx::query_as(
        "SELECT ended_at, id FROM deletions
         WHERE environment_id = $1 AND state IN ('done', 'discarded') AND started_at IS NOT NULL
           AND ended_at < $2 AND (ended_at, id) > ($3, $4)
         ORDER BY ended_at, id LIMIT $5",
    );
    Ok(query.bind(environment).bind(before).bind(after.0).bind(after.1).bind(BATCH).fetch_all(tx).await?)
}

/// Gives how many rows went. Their fences came down long ago, since a span of history is longer than any fence.
pub(super) async fn fold(tx: &mut PgConnection, ids: &[i64]) -> Result<u64> {
    if ids.is_empty() {
        return Ok(0);
    }
    let query = sqlx::query_scalar(
        "WITH gone AS (
             DELETE FROM deletions WHERE id = ANY ($1)
             RETURNING environment_id, run_id, bytes_deleted, seconds_old(started_at, record, cutoff) AS seconds,
                 trashed_until IS NOT NULL AND restored_at IS NULL AS is_lost, record IS NOT NULL AS has_record
         ), unfenced AS (
             DELETE FROM fences WHERE deletion_id = ANY ($1)
         ), aged AS (
             INSERT INTO folded_ages AS t
             SELECT environment_id, greatest(0, floor(seconds / 86400)), sum(bytes_deleted), sum(bytes_deleted * seconds)
             FROM gone WHERE bytes_deleted > 0 AND seconds IS NOT NULL GROUP BY 1, 2
             ON CONFLICT (environment_id, days) DO UPDATE
                 SET bytes = t.bytes + excluded.bytes, byte_seconds = t.byte_seconds + excluded.byte_seconds
         ), of_runs AS (
             INSERT INTO folded_runs AS t
             SELECT run_id, count(*) FILTER (WHERE is_lost), count(*) FILTER (WHERE is_lost AND has_record)
             FROM gone WHERE run_id IS NOT NULL GROUP BY 1
             ON CONFLICT (run_id) DO UPDATE
                 SET lost = t.lost + excluded.lost, lost_with_record = t.lost_with_record + excluded.lost_with_record
         )
         SELECT count(*) FROM gone",
    );
    let count: i64 = query.bind(ids).fetch_one(tx).await?;
    Ok(count.unsigned_abs())
}
