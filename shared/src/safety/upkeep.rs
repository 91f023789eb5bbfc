//! Keeping the catalog small. The audit log and started deletions are left to [folding](crate::folding).

use super::fences::{fence_seconds, is_raised};
use crate::Result;
use crate::catalog::Catalog;

/// Rows removed by one statement, so that none holds its locks for long.
const BATCH: u64 = 20_000;

/// Removes fences that are no longer up, nominations that were discarded over a day ago, and what is remembered of
/// rows that left a source 90 days ago, unless a hold may be keeping their bases. An event goes a day after it was
/// delivered, or after 30 days in which no scheduler did that.
/// A deletion with files yet to count keeps its fence's rows, by which others find it.
pub async fn trim(catalog: &Catalog) -> Result<()> {
    let fences = concat!(
        "DELETE FROM fences WHERE ctid = ANY (ARRAY(
             SELECT f.ctid FROM fences f JOIN deletions d ON d.id = f.deletion_id WHERE NOT ",
        is_raised!(),
        " AND (d.files > 0) IS NOT TRUE LIMIT $1 FOR UPDATE OF f, d SKIP LOCKED))"
    );
    let nominations = "DELETE FROM deletions WHERE id = ANY (ARRAY(
        SELECT id FROM deletions WHERE state = 'discarded' AND started_at IS NULL AND ended_at < now() - interval '1 day'
        LIMIT $1 FOR UPDATE SKIP LOCKED))";
    let rows = "DELETE FROM forgotten_backups WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM forgotten_backups f WHERE was_row AND forgotten_at < now() - interval '90 days'
          AND (links IS NULL OR NOT EXISTS (SELECT FROM holds WHERE environment_id = f.environment_id)) LIMIT $1))";
    let events = "DELETE FROM events WHERE number = ANY (ARRAY(
        SELECT number FROM events WHERE at < now() - interval '30 days' OR published_at < now() - interval '1 day'
          AND NOT EXISTS (SELECT FROM webhook_deliveries WHERE event_number = number) LIMIT $1 FOR UPDATE SKIP LOCKED))";
    for statement in [fences, nominations, rows, events] {
        while sqlx::query(statement).bind(BATCH as i64).execute(catalog.pool()).await?.rows_affected()
            == BATCH
        {}
    }
    Ok(())
}
