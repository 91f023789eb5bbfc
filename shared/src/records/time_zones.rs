//! The time zones that are in use, by Postgres's own rules for them.

use chrono::{DateTime, Utc};

use crate::Result;
use crate::catalog::Catalog;

/// For those of these zones that Postgres knows, the seconds that each is ahead of UTC at each of some times.
pub async fn offsets(
    catalog: &Catalog,
    zones: &[&str],
    times: &[DateTime<Utc>],
) -> Result<Vec<(String, DateTime<Utc>, i32)>> {
    let query = sqlx::query_as(
        "SELECT name, at, extract(epoch FROM (at AT TIME ZONE name) - (at AT TIME ZONE 'UTC'))::integer
         FROM pg_timezone_names, unnest($2::timestamptz[]) at WHERE name = ANY ($1) AND name LIKE '%/%' ORDER BY name, at",
    );
    Ok(query.bind(zones).bind(times).fetch_all(catalog.pool()).await?)
}
