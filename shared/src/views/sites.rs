//! What a site has lost, and which sites have a policy.

use chrono::{DateTime, Utc};
use uuid::Uuid;

use crate::Result;
use crate::catalog::Catalog;

/// A backup whose record a deletion took.
#[derive(Debug, sqlx::FromRow)]
pub struct FormerBackup {
    pub location: String,
    pub taken_at: DateTime<Utc>,
    pub kind: Option<String>,
    pub bytes: i64,
    pub reason: String,
    pub run: Option<Uuid>,
    pub deleted_at: DateTime<Utc>,
    /// Set while it is in the trash.
    pub trashed_until: Option<DateTime<Utc>>,
}

/// The latest to go come first. Those that were brought back are left out.
pub async fn former_backups(
    catalog: &Catalog,
    environment: i64,
    site: &str,
    limit: i64,
) -> Result<Vec<FormerBackup>> {
    let query = sqlx::query_as(
        "SELECT location, (record ->> 'taken_at')::timestamptz AS taken_at, record #>> '{links,kind}' AS kind,
             bytes_deleted + bytes_trashed AS bytes, reason, run_id AS run, ended_at AS deleted_at,
             (SELECT until FROM trash WHERE deletion_id = d.id) AS trashed_until
         FROM deletions d WHERE environment_id = $1 AND name = $2 AND state = 'done'
             AND cause IN ('expired_backup', 'erased_backup') AND restored_at IS NULL AND record ? 'taken_at'
         ORDER BY id DESC LIMIT $3",
    );
    Ok(query.bind(environment).bind(site).bind(limit).fetch_all(catalog.pool()).await?)
}

/// How many sites of one environment have one policy.
#[derive(Debug, sqlx::FromRow)]
pub struct PolicyUse {
    pub policy: String,
    pub environment: String,
    pub sites: i64,
}

pub async fn policy_uses(catalog: &Catalog, environment: Option<i64>) -> Result<Vec<PolicyUse>> {
    let query = sqlx::query_as(
        "SELECT policy, e.name AS environment, count(*) AS sites FROM sites s JOIN environments e ON e.id = s.environment_id
         WHERE policy IS NOT NULL AND ($1::bigint IS NULL OR e.id = $1) GROUP BY 1, 2 ORDER BY 1, 2",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}
