//! Which events the stream in Redis has yet to get.

use sqlx::PgConnection;
use uuid::Uuid;

use super::OutboxEvent;
use crate::Result;

/// "OFEV": the class of the advisory lock that lets one scheduler publish at a time.
const LOCK: i32 = 0x4f46_4556;

/// Takes the turn to publish, unless another scheduler has it. Without turns, one scheduler could make a lost stream
/// anew while another marked as published the events that were lost with it.
pub(crate) async fn take_turn(tx: &mut PgConnection) -> Result<bool> {
    Ok(sqlx::query_scalar("SELECT pg_try_advisory_xact_lock($1, 0)").bind(LOCK).fetch_one(tx).await?)
}

/// Marks the oldest unpublished events as published, and gives them. The caller commits once Redis has them.
pub(crate) async fn take(tx: &mut PgConnection, limit: usize) -> Result<Vec<OutboxEvent>> {
    let query = sqlx::query_as(
        "WITH taken AS (
             UPDATE events SET published_at = now() WHERE number = ANY (ARRAY(
                 SELECT number FROM events WHERE published_at IS NULL ORDER BY number LIMIT $1
                 FOR NO KEY UPDATE SKIP LOCKED))
             RETURNING *)
         SELECT * FROM taken ORDER BY number",
    );
    Ok(query.bind(limit as i64).fetch_all(tx).await?)
}

/// Has the last hour's events published again, since Redis may have lost them before they were read. It
/// gives false if there were none.
pub(crate) async fn repeat_recent(tx: &mut PgConnection) -> Result<bool> {
    let recent = "UPDATE events SET published_at = NULL WHERE published_at > now() - interval '1 hour'";
    Ok(sqlx::query(recent).execute(tx).await?.rows_affected() > 0)
}

/// Has the latest `run.ended` or `run.held` of a run published again. It gives false if that is no longer stored.
pub(crate) async fn repeat_outcome(tx: &mut PgConnection, run: Uuid) -> Result<bool> {
    let latest = "UPDATE events SET published_at = NULL WHERE number = (
        SELECT max(number) FROM events WHERE run_id = $1 AND type IN ('run.ended', 'run.held'))";
    Ok(sqlx::query(latest).bind(run).execute(tx).await?.rows_affected() > 0)
}
