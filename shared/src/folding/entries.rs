//! Replacing the audit entries of folded deletions with one entry for each day, event and cause.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use super::BATCH;
use crate::Result;
use crate::protocol::environment::Environment;

/// The ids of those of the environment's next batch of entries that are older than a time. Ids rise with time, so the
/// search is over when a batch has none.
pub(super) async fn written(
    tx: &mut PgConnection,
    environment: &Environment,
    before: DateTime<Utc>,
    after: i64,
) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM (SELECT id, at FROM audit WHERE environment = $1 AND id > $2 ORDER BY id LIMIT $3) batch
         WHERE at < $4 ORDER BY id",
    );
    Ok(query.bind(&environment.name).bind(after).bind(BATCH).bind(before).fetch_all(tx).await?)
}

/// Folds those of these entries that are about one location, and whose deletion has no row any more. It gives how many.
/// The entry by which an adoption tells the catalog's age always stays.
pub(super) async fn fold(
    tx: &mut PgConnection,
    environment: &Environment,
    principal: &str,
    ids: &[i64],
) -> Result<u64> {
    let query = sqlx::query_scalar(
        "WITH gone AS (
             DELETE FROM audit a WHERE id = ANY ($1) AND environment_id = $2
               AND event IN ('LOCATION_DELETED', 'LOCATION_TRASHED', 'LOCATION_MOVED', 'VERSIONS_DELETED', 'UPLOADS_ABORTED')
               AND id < (SELECT id FROM last_audit_entry)
               AND NOT EXISTS (
                   SELECT FROM unnest(ARRAY['', $4]) root, unnest(ARRAY['', '/']) ending, LATERAL (
                       SELECT FROM deletions WHERE location = root || (a.detail ->> 'location') || ending
                         AND environment_id = $2 AND started_at <= a.at AND (ended_at < a.at) IS NOT TRUE LIMIT 1) own
                   OFFSET 0)
             RETURNING at, event, detail
         ), added AS (
             INSERT INTO audit AS t (event, environment_id, environment, principal, detail)
             SELECT 'HISTORY_FOLDED', $2, $3, $5, jsonb_build_object(
                 'day', at::date, 'event', event, 'cause', detail ->> 'cause', 'count', count(*),
                 'files', sum((detail ->> 'files')::numeric), 'bytes', sum((detail ->> 'bytes')::numeric))
             FROM gone GROUP BY at::date, event, detail ->> 'cause' ORDER BY at::date, event, detail ->> 'cause'
             ON CONFLICT (environment_id, (detail ->> 'day'), (detail ->> 'event'), (detail ->> 'cause'))
                 WHERE event = 'HISTORY_FOLDED'
             DO UPDATE SET detail = t.detail || (
                 SELECT jsonb_object_agg(field, (t.detail ->> field)::numeric + (excluded.detail ->> field)::numeric)
                 FROM unnest(ARRAY['count', 'files', 'bytes']) field)
         )
         SELECT count(*) FROM gone",
    );
    let query = query.bind(ids).bind(environment.id).bind(&environment.name).bind(environment.root.url());
    let count: i64 = query.bind(principal).fetch_one(tx).await?;
    Ok(count.unsigned_abs())
}
