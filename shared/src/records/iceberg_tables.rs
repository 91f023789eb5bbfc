//! The tables of a source's Iceberg catalogs, remembered from one sync to the next.
//!
//! A table's absence from a catalog may only mean that the account cannot see it. So a table has *left* only if a sync
//! missed it while its namespace, and another table of its catalog, were still there, and no table had gone back to an
//! earlier version, as after a restore of the catalog. Any other is forgotten.

use chrono::{DateTime, Utc};
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;
use crate::catalog::Catalog;
use crate::safety::protections::FOLLOWED;

#[derive(Debug, Clone, Serialize, sqlx::FromRow)]
pub struct KnownTable {
    pub uuid: String,
    pub name: String,
    pub catalog: String,
    pub namespace: String,
    /// Absolute.
    pub directories: Vec<String>,
    pub last_updated_ms: i64,
    pub left_at: Option<DateTime<Utc>>,
}

/// What one sync saw in all of a source's catalogs.
#[derive(Default)]
pub struct SeenTables {
    pub tables: Vec<KnownTable>,
    /// Each namespace, after its catalog.
    pub namespaces: Vec<(String, String)>,
    /// Whether a table could not be read, so that its UUID is not known.
    pub has_unreadable: bool,
}

/// Records a sync that began `at` a time, and gives the namespaces that had tables and have vanished.
pub(super) async fn record(
    tx: &mut PgConnection,
    environment: i64,
    seen: &SeenTables,
    at: DateTime<Utc>,
) -> Result<Vec<String>> {
    let (catalogs, namespaces): (Vec<_>, Vec<_>) = seen.namespaces.iter().cloned().unzip();
    let uuids = Vec::from_iter(seen.tables.iter().map(|table| table.uuid.as_str()));
    let vanished = sqlx::query_scalar(
        "WITH missed AS (
             SELECT uuid, namespace, (catalog, namespace) IN (SELECT * FROM unnest($3::text[], $4::text[])) AS is_listed,
                    catalog IN (SELECT catalog FROM iceberg_tables
                                JOIN unnest($2::text[], $7::bigint[]) seen (uuid, updated_ms) USING (uuid)
                                WHERE environment_id = $1
                                GROUP BY catalog HAVING bool_and(updated_ms >= last_updated_ms)) AS has_witness
             FROM iceberg_tables
             WHERE environment_id = $1 AND left_at IS NULL AND NOT $5 AND uuid NOT IN (SELECT unnest($2::text[]))
         ), departed AS (
             UPDATE iceberg_tables t SET left_at = $6 FROM missed m
             WHERE environment_id = $1 AND t.uuid = m.uuid AND is_listed AND has_witness
         ), forgotten AS (
             DELETE FROM iceberg_tables t USING missed m
             WHERE environment_id = $1 AND t.uuid = m.uuid AND NOT (is_listed AND has_witness))
         SELECT DISTINCT namespace FROM missed WHERE NOT is_listed ORDER BY 1",
    );
    let vanished = vanished.bind(environment).bind(uuids).bind(catalogs).bind(namespaces);
    let updated = Vec::from_iter(seen.tables.iter().map(|table| table.last_updated_ms));
    let vanished = vanished.bind(seen.has_unreadable).bind(at).bind(updated).fetch_all(&mut *tx).await?;
    let store = sqlx::query(
        "INSERT INTO iceberg_tables AS t SELECT DISTINCT ON (uuid) $1, * FROM jsonb_to_recordset($2)
             AS seen (uuid text, name text, catalog text, namespace text, directories text[], last_updated_ms bigint)
         ON CONFLICT (environment_id, uuid) DO UPDATE SET name = excluded.name, catalog = excluded.catalog,
             namespace = excluded.namespace, directories = excluded.directories,
             last_updated_ms = excluded.last_updated_ms, left_at = NULL
         WHERE t IS DISTINCT FROM excluded",
    );
    store.bind(environment).bind(Json(&seen.tables)).execute(tx).await?;
    Ok(vanished)
}

/// The tables that were seen to leave their catalogs.
pub async fn departed(catalog: &Catalog, environment: i64) -> Result<Vec<KnownTable>> {
    let query =
        sqlx::query_as("SELECT * FROM iceberg_tables WHERE environment_id = $1 AND left_at IS NOT NULL");
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

/// Forgets that tables have left, so that no run deletes in their directories.
pub async fn forget(catalog: &Catalog, environment: i64, uuids: &[&str]) -> Result<()> {
    let delete =
        "DELETE FROM iceberg_tables WHERE environment_id = $1 AND uuid = ANY ($2) AND left_at IS NOT NULL";
    sqlx::query(delete).bind(environment).bind(uuids).execute(catalog.pool()).await?;
    Ok(())
}

/// Whether a `[[references]]` part of the source names an Iceberg table that lies outside any `managed/` folder.
pub async fn any_followed_elsewhere(connection: &mut PgConnection, environment: i64) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM source_locations
        WHERE environment_id = $1 AND kind = 'reference' AND note = $2 AND location NOT LIKE '%/managed/%')";
    Ok(sqlx::query_scalar(query).bind(environment).bind(FOLLOWED).fetch_one(connection).await?)
}
