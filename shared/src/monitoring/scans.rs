//! What each run's scan measured.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use uuid::Uuid;

use super::history;
use crate::Result;
use crate::catalog::Catalog;
use crate::protocol::job::Job;

#[derive(Debug, Default, Clone, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Scan {
    pub at: DateTime<Utc>,
    /// Everything under the root, whoever owns it.
    pub files: i64,
    pub bytes: i64,
    /// Files outside table directories that no record accounts for.
    pub unrecorded_files: i64,
    pub unrecorded_bytes: i64,
    pub orphaned_directories: i64,
    pub orphaned_bytes: i64,
    /// False if part of the root could not be read.
    pub complete: bool,
    /// The part of `bytes` in each class but the standard one.
    #[sqlx(json)]
    pub classes: BTreeMap<String, i64>,
    /// Old versions and delete markers, whoever left them. These are no part of `bytes`, and null if the bucket is
    /// not versioned or would not tell.
    pub old_versions: Option<i64>,
    pub old_version_bytes: Option<i64>,
    #[sqlx(json)]
    pub old_version_classes: BTreeMap<String, i64>,
    pub unfinished_uploads: Option<i64>,
    pub unfinished_upload_bytes: Option<i64>,
}

pub async fn record(tx: &mut PgConnection, job: &Job, scan: &Scan) -> Result<()> {
    let earlier = history::deleted_under_root(tx, job.environment_id, scan.at.date_naive()).await?;
    sqlx::query(
        "INSERT INTO scans (environment_id, run_id, at, files, bytes, unrecorded_files, unrecorded_bytes,
             orphaned_directories, orphaned_bytes, complete, bytes_deleted_earlier, classes, old_versions,
             old_version_bytes, unfinished_uploads, unfinished_upload_bytes, old_version_classes)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17) ON CONFLICT DO NOTHING",
    )
    .bind(job.environment_id)
    .bind(job.run_id)
    .bind(scan.at)
    .bind(scan.files)
    .bind(scan.bytes)
    .bind(scan.unrecorded_files)
    .bind(scan.unrecorded_bytes)
    .bind(scan.orphaned_directories)
    .bind(scan.orphaned_bytes)
    .bind(scan.complete)
    .bind(earlier)
    .bind(sqlx::types::Json(&scan.classes))
    .bind(scan.old_versions)
    .bind(scan.old_version_bytes)
    .bind(scan.unfinished_uploads)
    .bind(scan.unfinished_upload_bytes)
    .bind(sqlx::types::Json(&scan.old_version_classes))
    .execute(tx)
    .await?;
    Ok(())
}

/// Notes that nothing but soft delete holds what an environment has deleted, and for how long. Days that have a date
/// keep it, since a new period applies only to later deletions.
pub async fn note_soft_delete(catalog: &Catalog, environment: i64, period: TimeDelta) -> Result<()> {
    let note = "UPDATE daily_totals SET freed_on = day + 1 + ceil($2::bigint / 86400.0)::integer
        WHERE environment_id = $1 AND bytes_not_freed > 0 AND freed_on IS NULL";
    sqlx::query(note).bind(environment).bind(period.num_seconds()).execute(catalog.pool()).await?;
    Ok(())
}

pub async fn of_run(catalog: &Catalog, run: Uuid) -> Result<Option<Scan>> {
    let query = sqlx::query_as("SELECT * FROM scans WHERE run_id = $1 ORDER BY at DESC LIMIT 1");
    Ok(query.bind(run).fetch_optional(catalog.pool()).await?)
}
