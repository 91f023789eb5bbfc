//! Deletions that have started, as people read about them.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::DeletionState;
use crate::Result;
use crate::catalog::Catalog;
use crate::protocol::cause::Cause;
use crate::protocol::environment::Environment;

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Deletion {
    pub location: String,
    pub state: DeletionState,
    #[sqlx(try_from = "String")]
    #[schema(value_type = String)]
    pub cause: Cause,
    pub reason: String,
    /// Null if a person's call made it.
    #[sqlx(rename = "run_id")]
    pub run: Option<Uuid>,
    pub files_deleted: i64,
    pub bytes_deleted: i64,
    pub files_trashed: i64,
    pub bytes_trashed: i64,
    /// Why it failed or stopped, or left the files.
    pub note: Option<String>,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    /// Set if it went into the trash. Emptying that is a later deletion.
    pub trashed_until: Option<DateTime<Utc>>,
    /// When it was brought back from the trash.
    pub restored_at: Option<DateTime<Utc>>,
}

/// The environment's latest deletions that started at an absolute location, inside it, or at a directory around it.
pub async fn at(catalog: &Catalog, environment: &Environment, location: &str) -> Result<Vec<Deletion>> {
    let directory = format!("{}/", location.trim_end_matches('/'));
    let around = directory.match_indices('/').map(|(at, _)| &directory[..=at]);
    let query = sqlx::query_as(
        "SELECT * FROM deletions WHERE environment_id = $1 AND started_at IS NOT NULL AND change IS NULL
           AND (location = ANY ($2) OR location >= $3 AND location < rtrim($3, '/') || '0')
         ORDER BY started_at DESC LIMIT 20",
    );
    let query = query.bind(environment.id).bind(Vec::from_iter(around.chain([location]))).bind(&directory);
    let mut found: Vec<Deletion> = query.fetch_all(catalog.pool()).await?;
    for deletion in &mut found {
        deletion.location = environment.root.shorten(&deletion.location).to_owned();
    }
    Ok(found)
}

pub(crate) async fn purged_table(tx: &mut PgConnection, environment: i64, name: &str) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM deletions
        WHERE environment_id = $1 AND name = $2 AND cause = 'dropped_table' AND started_at IS NOT NULL
          AND restored_at IS NULL)";
    Ok(sqlx::query_scalar(query).bind(environment).bind(name).fetch_one(tx).await?)
}

/// The locations of a site's backups whose deletion, or that of their old versions, has started and is not done.
pub(crate) async fn unfinished_of_site(
    tx: &mut PgConnection,
    environment: i64,
    site: &str,
) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT location FROM deletions
         WHERE environment_id = $1 AND name = $2 AND cause IN ('expired_backup', 'erased_backup', 'old_versions')
           AND started_at IS NOT NULL AND (state IN ('nominated', 'started') OR state = 'failed')",
    );
    Ok(query.bind(environment).bind(site).fetch_all(tx).await?)
}

/// Where a site's deleted and forgotten backups were, apart from any location that has been another's too.
pub async fn former_locations(catalog: &Catalog, environment: i64, site: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT location FROM (
             SELECT DISTINCT location FROM deletions WHERE environment_id = $1 AND name = $2
               AND cause IN ('expired_backup', 'erased_backup') AND started_at IS NOT NULL
             UNION SELECT location FROM forgotten_backups WHERE environment_id = $1 AND site = $2) own
         WHERE NOT EXISTS (SELECT FROM deletions WHERE location = own.location AND started_at IS NOT NULL
                             AND (environment_id <> $1 OR name <> $2) AND name IS NOT NULL AND restored_at IS NULL OFFSET 0)
           AND NOT EXISTS (SELECT FROM backups WHERE environment_id = $1 AND location = own.location OFFSET 0)
         ORDER BY location",
    );
    Ok(query.bind(environment).bind(site).fetch_all(catalog.pool()).await?)
}

/// The folders of the trash that anything under an absolute prefix was once moved to, and whose entries have gone.
pub async fn trash_folders(catalog: &Catalog, environment: i64, prefix: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT trash_folder FROM deletions WHERE environment_id = $1 AND started_at IS NOT NULL
           AND location ^@ $2 AND trash_folder IS NOT NULL AND NOT EXISTS (SELECT FROM trash WHERE deletion_id = deletions.id)",
    );
    Ok(query.bind(environment).bind(prefix).fetch_all(catalog.pool()).await?)
}
