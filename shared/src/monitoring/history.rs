//! What was stored and deleted over time. Days are UTC days.

use chrono::{DateTime, NaiveDate, Utc};
use serde_json::Value;
use sqlx::{FromRow, PgConnection, Row};
use uuid::Uuid;

use super::scans::Scan;
use crate::Result;
use crate::catalog::{Catalog, column};
use crate::protocol::cause::Cause;
use crate::protocol::environment::Environment;
use crate::queue::runs::RunState;
use crate::records::environments;

/// Everything that one environment has deleted for one cause.
#[derive(Debug, sqlx::FromRow)]
pub struct Deleted {
    pub environment_id: i64,
    /// The environment may have been forgotten since.
    pub environment: String,
    #[sqlx(try_from = "String")]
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

/// One environment's deletions for one cause, as columns with an entry for each day that had any.
#[derive(Debug, sqlx::FromRow)]
pub struct DeletedByDay {
    pub environment_id: i64,
    pub environment: String,
    #[sqlx(try_from = "String")]
    pub cause: Cause,
    pub days: Vec<NaiveDate>,
    pub files: Vec<i64>,
    pub bytes: Vec<i64>,
    pub bytes_not_freed: Vec<i64>,
}

pub async fn deleted_by_day(catalog: &Catalog, environment: Option<i64>) -> Result<Vec<DeletedByDay>> {
    let query = sqlx::query_as(
        "SELECT environment_id, environment, cause, array_agg(day) AS days, array_agg(files) AS files,
             array_agg(bytes) AS bytes,
             array_agg(CASE WHEN freed_on <= current_date THEN 0 ELSE bytes_not_freed END) AS bytes_not_freed
         FROM daily_totals WHERE $1::bigint IS NULL OR environment_id = $1 GROUP BY 1, 2, 3",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

/// Each day's last scan of one environment, as columns.
#[derive(Debug, sqlx::FromRow)]
pub struct ScannedByDay {
    pub environment_id: i64,
    pub times: Vec<DateTime<Utc>>,
    pub bytes: Vec<i64>,
    pub bytes_deleted_earlier: Vec<i64>,
}

pub async fn scanned_by_day(catalog: &Catalog, environment: Option<i64>) -> Result<Vec<ScannedByDay>> {
    let query = sqlx::query_as(
        "SELECT environment_id, array_agg(at) AS times, array_agg(bytes) AS bytes,
             array_agg(bytes_deleted_earlier) AS bytes_deleted_earlier
         FROM (SELECT DISTINCT ON (environment_id, at::date) * FROM scans
               WHERE $1::bigint IS NULL OR environment_id = $1 ORDER BY environment_id, at::date, at DESC) daily
         GROUP BY environment_id",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

/// A root in one spelling, which starts with that of every root around it, and ends in a slash.
///
/// This is for counting. Unlike the overlap that protects, it tells endpoints and accounts apart.
pub fn extent(environment: &Environment) -> String {
    let Environment { root, options, .. } = environment;
    let server = options.iter().filter(|(key, _)| key.ends_with("endpoint") || key.ends_with("account_name"));
    let server = Vec::from_iter(server.map(|(_, value)| value.trim_end_matches('/')).chain(root.account()));
    format!("{:?} {server:?} {}/{}", root.provider(), root.bucket(), root.prefix())
}

/// The bytes that any environment has deleted on a day under this one's root.
pub(crate) async fn deleted_under_root(
    tx: &mut PgConnection,
    environment: i64,
    day: NaiveDate,
) -> Result<i64> {
    let own = environments::by_id(tx, environment).await?;
    let query = sqlx::query(
        "SELECT e.*, t.bytes FROM environments e JOIN daily_totals t ON t.environment_id = e.id AND t.day = $1
         WHERE strpos(e.root, $2) > 0 AND strpos(e.root, $3) > 0",
    );
    let (root, mut bytes) = (extent(&own), 0);
    for row in query.bind(day).bind(own.root.bucket()).bind(own.root.prefix()).fetch_all(tx).await? {
        if extent(&Environment::from_row(&row)?).starts_with(&root) {
            bytes += row.try_get::<i64, _>("bytes")?;
        }
    }
    Ok(bytes)
}

/// The last run of a whole environment that has ended and was not cancelled.
#[derive(Debug, sqlx::FromRow)]
pub struct LatestRun {
    pub environment_id: i64,
    pub id: Uuid,
    pub state: RunState,
    pub as_of: DateTime<Utc>,
    pub report_only: bool,
    pub plan: Option<Value>,
    pub not_freed_because: Option<String>,
}

pub async fn latest_runs(catalog: &Catalog, environment: Option<i64>) -> Result<Vec<LatestRun>> {
    let query = sqlx::query_as(
        "SELECT r.* FROM environments e, LATERAL (
             SELECT environment_id, id, state, as_of, report_only, plan, not_freed_because FROM runs
             WHERE environment_id = e.id AND sites = '{}' AND state IN ('succeeded', 'partial', 'failed', 'held')
             ORDER BY number DESC LIMIT 1) r
         WHERE $1::bigint IS NULL OR e.id = $1",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct SiteTotal {
    pub id: i64,
    pub environment_id: i64,
    pub name: String,
    /// Null unless it names a policy that exists.
    pub policy: Option<String>,
    pub backups: i64,
    pub without_size: i64,
    pub bytes: i64,
}

/// Every site that has a backup, the largest first.
pub async fn site_totals(catalog: &Catalog, environment: Option<i64>) -> Result<Vec<SiteTotal>> {
    let query = sqlx::query_as(
        "SELECT s.id, s.environment_id, s.name, p.name AS policy, b.backups, b.without_size, b.bytes
         FROM (SELECT site_id, count(*) AS backups, count(*) - count(bytes) AS without_size,
                   least(coalesce(sum(bytes), 0), 9e18)::bigint AS bytes
               FROM backups WHERE $1::bigint IS NULL OR environment_id = $1 GROUP BY site_id) b
         JOIN sites s ON s.id = b.site_id LEFT JOIN policies p ON p.name = s.policy
         ORDER BY b.bytes DESC, b.backups DESC, s.id",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

/// For each environment and its minimum of days, the bytes deleted times the days by which they fell short.
///
/// A backup is as old as its record says, a table as its creation, and anything else as its cutoff.
pub async fn byte_days_early(catalog: &Catalog, minimums: &[(i64, i32)]) -> Result<Vec<(i64, f64)>> {
    if minimums.is_empty() {
        return Ok(Vec::new());
    }
    let query = sqlx::query_as(
        "WITH minimums AS (SELECT * FROM unnest($1::bigint[], $2::int[]) m (environment_id, minimum))
         SELECT environment_id, sum(byte_seconds)::float8 / 86400 FROM (
             SELECT environment_id, bytes_deleted * greatest(0, minimum * 86400 - seconds_old(started_at, record, cutoff))
             FROM deletions JOIN minimums USING (environment_id) WHERE bytes_deleted > 0
             UNION ALL SELECT environment_id, bytes * minimum * 86400 - byte_seconds
             FROM folded_ages JOIN minimums USING (environment_id) WHERE days < minimum
         ) early (environment_id, byte_seconds) GROUP BY environment_id",
    );
    let query = query.bind(column(minimums, |minimum| minimum.0)).bind(column(minimums, |minimum| minimum.1));
    Ok(query.fetch_all(catalog.pool()).await?)
}
