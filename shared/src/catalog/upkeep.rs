//! Keeping the catalog small and its statistics fresh. The audit log and started deletions are never trimmed.

use sqlx::PgConnection;

use super::{Catalog, fences::standing};
use crate::Result;

/// Rows removed by one statement, so that none holds its locks for long.
const BATCH: u64 = 20_000;

/// Fewer new rows than this cannot mislead the query planner for long: autovacuum sees to them.
const MANY_ROWS: u64 = 5000;

/// Removes fences that no longer stand, and nominations that were discarded over a day ago.
/// A deletion with files yet to count keeps its fence's rows, by which others find it.
pub async fn trim(catalog: &Catalog) -> Result<()> {
    let fences = concat!(
        "DELETE FROM fences WHERE ctid = ANY (ARRAY(
             SELECT f.ctid FROM fences f JOIN deletions d ON d.id = f.deletion_id WHERE NOT ",
        standing!(),
        " AND (d.files > 0) IS NOT TRUE LIMIT $1 FOR UPDATE OF f, d SKIP LOCKED))"
    );
    let nominations = "DELETE FROM deletions WHERE id = ANY (ARRAY(
        SELECT id FROM deletions WHERE state = 'discarded' AND started_at IS NULL AND ended_at < now() - interval '1 day'
        LIMIT $1 FOR UPDATE SKIP LOCKED))";
    for statement in [fences, nominations] {
        while sqlx::query(statement).bind(BATCH as i64).execute(catalog.pool()).await?.rows_affected()
            == BATCH
        {}
    }
    Ok(())
}

/// A run often follows an import at once, long before autovacuum has seen the new rows.
pub(super) async fn analyse_after(tx: &mut PgConnection, added: u64) -> Result<()> {
    if added >= MANY_ROWS {
        sqlx::query("ANALYZE (SKIP_LOCKED) sites, backups, tables, uses").execute(tx).await?;
    }
    Ok(())
}
