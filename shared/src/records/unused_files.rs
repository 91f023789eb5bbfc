//! The files that every search for some time has found unused. A file that is in use has no row.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::Result;
use crate::catalog::{Catalog, column};
use crate::protocol::census::{Amount, Census, Folder};

/// A file that one search found unused.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Unused {
    /// Relative to the root.
    pub key: String,
    pub bytes: i64,
    pub modified: DateTime<Utc>,
    /// The row of the census that counts it.
    pub folder: String,
    /// The Iceberg table in whose directories it lies.
    pub table_name: Option<String>,
    /// When it, and every file of its family, is old enough.
    pub old_at: DateTime<Utc>,
    /// What keeps it for now, such as a hold.
    pub waits_for: Option<String>,
}

/// An unused file, with what the searches before have added.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Sighting {
    pub id: i64,
    #[sqlx(flatten)]
    pub file: Unused,
    pub unused_since: DateTime<Utc>,
    pub grace_ends_at: DateTime<Utc>,
}

impl Sighting {
    /// A search that begins at this time or later, and finds the file still unused, condemns it.
    pub fn due_at(&self) -> DateTime<Utc> {
        self.grace_ends_at.max(self.file.old_at)
    }
}

/// In the order of their keys.
pub async fn ids(catalog: &Catalog, environment: i64) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar("SELECT id FROM unused_files WHERE environment_id = $1 ORDER BY key");
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

pub async fn by_ids(connection: &mut PgConnection, ids: &[i64]) -> Result<Vec<Sighting>> {
    let query = sqlx::query_as(
        "SELECT f.* FROM unnest($1::bigint[]) given (id), LATERAL (SELECT * FROM unused_files WHERE id = given.id LIMIT 1) f
         ORDER BY key",
    );
    Ok(query.bind(ids).fetch_all(connection).await?)
}

pub async fn by_keys(
    connection: &mut PgConnection,
    environment: i64,
    keys: &[&str],
) -> Result<Vec<Sighting>> {
    let query = sqlx::query_as(
        "SELECT f.* FROM unnest($2::text[]) given (key), LATERAL (
             SELECT * FROM unused_files WHERE environment_id = $1 AND key = given.key LIMIT 1) f",
    );
    Ok(query.bind(environment).bind(keys).fetch_all(connection).await?)
}

/// Forgets files that have gone, or have come into use.
pub async fn forget(connection: &mut PgConnection, environment: i64, keys: &[&str]) -> Result<()> {
    let delete = sqlx::query("DELETE FROM unused_files WHERE environment_id = $1 AND key = ANY ($2)");
    delete.bind(environment).bind(keys).execute(connection).await?;
    Ok(())
}

/// Gives every file its whole grace again, because an adopted catalog may have missed a search that found it in use.
pub(super) async fn restart_all(tx: &mut PgConnection) -> Result<()> {
    sqlx::query("DELETE FROM unused_files").execute(tx).await?;
    Ok(())
}

/// Counts again what is waiting and what is due in each folder of a census. After a doubted search, all of it waits.
pub(super) async fn count_into(
    catalog: &Catalog,
    environment: i64,
    as_of: DateTime<Utc>,
    census: &mut Census,
) -> Result<()> {
    if census.doubt.is_some() {
        return Ok(());
    }
    census.folders.iter_mut().for_each(|folder| folder.waiting = Amount::default());
    let query = sqlx::query_as(
        "SELECT folder, waits_for IS NULL AND greatest(grace_ends_at, old_at) <= $2, count(*), sum(bytes)::bigint
         FROM unused_files WHERE environment_id = $1 GROUP BY 1, 2",
    );
    let rows: Vec<(String, bool, i64, i64)> =
        query.bind(environment).bind(as_of).fetch_all(catalog.pool()).await?;
    let mut folders: HashMap<String, &mut Folder> =
        census.folders.iter_mut().map(|folder| (folder.name.clone(), folder)).collect();
    for (name, is_due, files, bytes) in rows {
        if let Some(folder) = folders.get_mut(&name) {
            let amount = if is_due { &mut folder.due } else { &mut folder.waiting };
            amount.add(Amount { files: files as u64, bytes: bytes as u64 });
        }
    }
    Ok(())
}

pub(super) async fn begin_staging(tx: &mut PgConnection) -> Result<()> {
    let staging = r#"CREATE TEMP TABLE seen_unused (key text COLLATE "C", bytes bigint, modified timestamptz,
        folder text, table_name text, old_at timestamptz, waits_for text) ON COMMIT DROP"#;
    sqlx::raw_sql(staging).execute(tx).await?;
    Ok(())
}

pub(super) async fn stage(tx: &mut PgConnection, files: &[Unused]) -> Result<()> {
    sqlx::query(
        "INSERT INTO seen_unused SELECT * FROM unnest($1::text[], $2::bigint[], $3::timestamptz[], $4::text[],
             $5::text[], $6::timestamptz[], $7::text[])",
    )
    .bind(column(files, |file| file.key.as_str()))
    .bind(column(files, |file| file.bytes))
    .bind(column(files, |file| file.modified))
    .bind(column(files, |file| file.folder.as_str()))
    .bind(column(files, |file| file.table_name.as_deref()))
    .bind(column(files, |file| file.old_at))
    .bind(column(files, |file| file.waits_for.as_deref()))
    .execute(tx)
    .await?;
    Ok(())
}

/// Forgets each file that was not staged, or has been written again.
pub(super) async fn drop_unstaged(tx: &mut PgConnection, environment: i64) -> Result<()> {
    // Stale statistics could make Postgres choose a nested loop, whose time would grow with the square of the rows.
    sqlx::raw_sql("ANALYZE seen_unused; SET LOCAL enable_nestloop = off").execute(&mut *tx).await?;
    let delete = "DELETE FROM unused_files f WHERE environment_id = $1 AND NOT EXISTS (
        SELECT FROM seen_unused s WHERE (s.key, s.bytes, s.modified) = (f.key, f.bytes, f.modified))";
    sqlx::query(delete).bind(environment).execute(tx).await?;
    Ok(())
}

/// Writes only the rows that are new or have changed.
pub(super) async fn store_staged(
    tx: &mut PgConnection,
    environment: i64,
    now: DateTime<Utc>,
    grace_ends_at: DateTime<Utc>,
) -> Result<()> {
    let store = sqlx::query(
        "INSERT INTO unused_files (environment_id, key, bytes, modified, folder, table_name, old_at, waits_for,
             unused_since, grace_ends_at)
         SELECT DISTINCT ON (key) $1, s.*, $2, $3 FROM seen_unused s WHERE NOT EXISTS (
             SELECT FROM unused_files f WHERE f.environment_id = $1 AND f.key = s.key
               AND (f.folder, f.table_name, f.old_at, f.waits_for)
                   IS NOT DISTINCT FROM (s.folder, s.table_name, s.old_at, s.waits_for))
         ON CONFLICT (environment_id, key) DO UPDATE SET folder = excluded.folder, table_name = excluded.table_name,
             old_at = excluded.old_at, waits_for = excluded.waits_for",
    );
    store.bind(environment).bind(now).bind(grace_ends_at).execute(tx).await?;
    Ok(())
}
