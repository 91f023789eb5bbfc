//! Finding what a person has pasted. `environment` confines a search to one.

use crate::Result;
use crate::catalog::{Catalog, column};

#[derive(Debug, sqlx::FromRow)]
pub struct SiteName {
    pub environment: String,
    pub site: String,
}

/// The sites whose names hold a text, in any case. Those with just that name come first.
pub async fn sites(
    catalog: &Catalog,
    environment: Option<i64>,
    text: &str,
    limit: i64,
) -> Result<Vec<SiteName>> {
    let query = sqlx::query_as(
        "SELECT e.name AS environment, s.name AS site FROM sites s JOIN environments e ON e.id = s.environment_id
         WHERE ($1::bigint IS NULL OR e.id = $1) AND (s.name = $2 OR strpos(lower(s.name), lower($2)) > 0)
         ORDER BY s.name <> $2, s.name, e.name LIMIT $3",
    );
    Ok(query.bind(environment).bind(text).bind(limit).fetch_all(catalog.pool()).await?)
}

/// For each environment and absolute location, whether it has a backup there or inside, or has deleted anything there.
pub async fn are_known(catalog: &Catalog, locations: &[(i64, String)]) -> Result<Vec<bool>> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM backups WHERE environment_id = g.environment AND location = g.location)
             OR EXISTS (SELECT FROM backups WHERE environment_id = g.environment
                        AND location >= bare || '/' AND location < bare || '0' OFFSET 0)
             OR EXISTS (SELECT FROM deletions WHERE location IN (g.location, bare || '/') AND started_at IS NOT NULL
                        AND environment_id = g.environment OFFSET 0)
         FROM unnest($1::bigint[], $2::text[]) WITH ORDINALITY g (environment, location, at), rtrim(g.location, '/') bare
         ORDER BY at",
    );
    let query = query.bind(column(locations, |pair| pair.0)).bind(column(locations, |pair| pair.1.as_str()));
    Ok(query.fetch_all(catalog.pool()).await?)
}
