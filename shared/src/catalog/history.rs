//! What was stored and deleted over time. Days are UTC days.

use super::{Catalog, deletions::Cause, scans::Scan};
use crate::Result;

/// Everything that one environment has deleted for one cause.
#[derive(Debug, sqlx::FromRow)]
pub struct Deleted {
    pub environment_id: i64,
    /// The environment may have been forgotten since.
    pub environment: String,
    pub cause: Cause,
    pub files: i64,
    pub bytes: i64,
    pub bytes_not_freed: i64,
}

pub async fn deleted(catalog: &Catalog, environment: Option<i64>) -> Result<Vec<Deleted>> {
    let query = sqlx::query_as(
        "SELECT environment_id, environment, cause, sum(files)::bigint AS files, sum(bytes)::bigint AS bytes,
             sum(bytes_not_freed)::bigint AS bytes_not_freed
         FROM daily_totals WHERE $1::bigint IS NULL OR environment_id = $1 GROUP BY 1, 2, 3 ORDER BY 2, 1, 3",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

#[derive(Debug, sqlx::FromRow)]
pub struct LatestScan {
    pub environment_id: i64,
    pub environment: String,
    #[sqlx(flatten)]
    pub scan: Scan,
}

pub async fn latest_scans(catalog: &Catalog, environment: Option<i64>) -> Result<Vec<LatestScan>> {
    let query = sqlx::query_as(
        "SELECT e.name AS environment, s.* FROM environments e,
             LATERAL (SELECT * FROM scans WHERE environment_id = e.id ORDER BY at DESC LIMIT 1) s
         WHERE $1::bigint IS NULL OR e.id = $1",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}
