//! Sites: series of backups, each under one policy.

mod dependants;
mod history;
mod retirement;
mod trashed;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

pub use self::dependants::{Forgotten, forgotten, has_links, still_needed};
pub use self::history::{Entry, Family, History, families, histories};
pub use self::retirement::{ended, retire, unretire};
pub use self::trashed::with_trash;
use super::environments::{self, RowLock};
use super::policies;
use crate::catalog::Catalog;
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page};
use crate::protocol::text;
use crate::{Code, Error, Result, audit};

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Site {
    pub name: String,
    /// While this is null or names no policy, the site keeps everything.
    pub policy: Option<String>,
    pub backups: i64,
    /// The sum of the recorded sizes.
    pub bytes: i64,
    pub newest_backup_at: Option<DateTime<Utc>>,
    /// The backups taken up to this time count as sound, however small they are.
    pub size_accepted_until: Option<DateTime<Utc>>,
    /// When it was retired. Null while it is in service.
    pub retired_at: Option<DateTime<Utc>>,
    /// When a retired site loses all its backups.
    pub ends_at: Option<DateTime<Utc>>,
}

macro_rules! select_sites {
    ($rest:literal) => {
        concat!(
            "SELECT s.name, s.policy, s.size_accepted_until, s.retired_at, s.ends_at, b.* FROM sites s, LATERAL (
                 SELECT count(*) AS backups, least(coalesce(sum(bytes), 0), 9e18)::bigint AS bytes,
                        max(taken_at) AS newest_backup_at
                 FROM backups WHERE site_id = s.id) b
             WHERE s.environment_id = $1 AND ",
            $rest
        )
    };
}

pub async fn list(catalog: &Catalog, environment: &Environment, cursor: &Cursor) -> Result<Page<Site>> {
    let [after] = cursor.parts()?;
    let query = sqlx::query_as(select_sites!("s.name > $2 ORDER BY s.name LIMIT $3")).bind(environment.id);
    let found = query.bind(after.unwrap_or_default()).bind(cursor.fetch()).fetch_all(catalog.pool()).await?;
    Ok(cursor.page(found, |site: &Site| site.name.clone()))
}

fn missing(environment: &Environment, site: &str) -> Error {
    let name = &environment.name;
    Code::SiteNotFound.error_in(name, format!("environment {name} has no site {site:?}"))
}

pub async fn get(catalog: &Catalog, environment: &Environment, name: &str) -> Result<Site> {
    let query = sqlx::query_as(select_sites!("s.name = $2")).bind(environment.id).bind(name);
    query.fetch_optional(catalog.pool()).await?.ok_or_else(|| missing(environment, name))
}

pub async fn id(catalog: &Catalog, environment: &Environment, name: &str) -> Result<Option<i64>> {
    let query = sqlx::query_scalar("SELECT id FROM sites WHERE environment_id = $1 AND name = $2");
    Ok(query.bind(environment.id).bind(name).fetch_optional(catalog.pool()).await?)
}

/// Refuses the first name that is not a site of the environment.
pub async fn require(catalog: &Catalog, environment: &Environment, names: &[String]) -> Result<()> {
    let unknown: Option<String> = sqlx::query_scalar(
        "SELECT given FROM unnest($2::text[]) given
         WHERE NOT EXISTS (SELECT FROM sites WHERE environment_id = $1 AND name = given) LIMIT 1",
    )
    .bind(environment.id)
    .bind(names)
    .fetch_optional(catalog.pool())
    .await?;
    unknown.map_or(Ok(()), |name| Err(missing(environment, &name)))
}

/// Gives a site its policy, and creates the site if it is new.
pub async fn set(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    name: &str,
    policy: &str,
) -> Result<Site> {
    text::check("the site's name", name)?;
    let mut tx = catalog.begin().await?;
    environments::locked(&mut tx, environment.id, RowLock::Writer).await?;
    super::sources::refuse_mirrored_site(&mut tx, environment, name).await?;
    let known = sqlx::query_scalar("SELECT name FROM policies WHERE name = $1 FOR SHARE")
        .bind(policies::canonical(policy));
    let policy: String = known
        .fetch_optional(&mut *tx)
        .await?
        .ok_or_else(|| Code::UnknownPolicy.error(policies::unknown(policy)))?;
    let present = sqlx::query_scalar(
        "SELECT policy FROM sites WHERE environment_id = $1 AND name = $2 FOR NO KEY UPDATE",
    );
    let before: Option<Option<String>> =
        present.bind(environment.id).bind(name).fetch_optional(&mut *tx).await?;
    if assign(&mut tx, environment.id, &[(name, Some(&policy))]).await? > 0 {
        audit::record(
            &mut tx,
            Event::SiteSet,
            Some(environment),
            principal,
            json!({ "site": name, "policy": policy, "before": before }),
        )
        .await?;
    }
    tx.commit().await?;
    get(catalog, environment, name).await
}

/// Takes a site's backups so far as sound, however small, and its newest as the standard for later ones.
pub async fn accept_size(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    name: &str,
) -> Result<Site> {
    get(catalog, environment, name).await?;
    let mut tx = catalog.begin().await?;
    let accept = sqlx::query_scalar(
        "UPDATE sites s SET size_accepted_until = (
             SELECT max(taken_at) FROM backups WHERE site_id = s.id AND status = 'done' AND taken_at <= now())
         WHERE environment_id = $1 AND name = $2 RETURNING size_accepted_until",
    );
    let until: Option<DateTime<Utc>> =
        accept.bind(environment.id).bind(name).fetch_optional(&mut *tx).await?.flatten();
    let nothing = || {
        Code::InvalidInput.error(format!("the site {name:?} has no done backup whose size could be accepted"))
    };
    let detail = json!({ "site": name, "until": until.ok_or_else(nothing)? });
    audit::record(&mut tx, Event::SiteSizeAccepted, Some(environment), principal, detail).await?;
    tx.commit().await?;
    get(catalog, environment, name).await
}

/// Creates sites or changes their policies, and counts those that changed. The names are distinct.
pub(crate) async fn assign(
    tx: &mut PgConnection,
    environment: i64,
    sites: &[(&str, Option<&str>)],
) -> Result<u64> {
    let changed = sqlx::query(
        "INSERT INTO sites (environment_id, name, policy) SELECT $1, * FROM unnest($2::text[], $3::text[])
         ON CONFLICT (environment_id, name) DO UPDATE SET policy = excluded.policy, revision = sites.revision + 1
         WHERE sites.policy IS DISTINCT FROM excluded.policy",
    )
    .bind(environment)
    .bind(crate::catalog::column(sites, |site| site.0))
    .bind(crate::catalog::column(sites, |site| site.1));
    Ok(changed.execute(tx).await?.rows_affected())
}

/// Forgets a site that has no backups.
pub async fn remove(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    name: &str,
) -> Result<Site> {
    let site = get(catalog, environment, name).await?;
    if site.backups > 0 {
        return Err(
            Code::SiteHasBackups.error(format!("the site {name:?} still has {} backups", site.backups))
        );
    }
    let mut tx = catalog.begin().await?;
    let remove = sqlx::query("DELETE FROM sites WHERE environment_id = $1 AND name = $2");
    remove.bind(environment.id).bind(name).execute(&mut *tx).await?;
    audit::record(&mut tx, Event::SiteRemoved, Some(environment), principal, json!({ "site": name })).await?;
    tx.commit().await?;
    Ok(site)
}

/// Which sites to read. Each part that is given narrows it.
#[derive(Debug, Default, Clone, Copy)]
pub struct Selection<'a> {
    pub environment: Option<i64>,
    pub names: &'a [String],
    pub policy: Option<&'a str>,
}

#[derive(Debug, sqlx::FromRow)]
pub struct Size {
    pub id: i64,
    pub environment_id: i64,
    pub name: String,
    pub backups: i64,
}

/// The next sites in order of environment and name, which keeps neighbouring keys together.
pub async fn sizes(
    catalog: &Catalog,
    selection: Selection<'_>,
    after: (i64, &str),
    limit: i64,
) -> Result<Vec<Size>> {
    let query = sqlx::query_as(
        "SELECT id, environment_id, name, (SELECT count(*) FROM backups WHERE site_id = s.id) AS backups FROM sites s
         WHERE ($1::bigint IS NULL OR environment_id = $1) AND (cardinality($2::text[]) = 0 OR name = ANY ($2))
           AND ($3::text IS NULL OR policy = $3) AND (environment_id, name) > ($4, $5)
         ORDER BY environment_id, name LIMIT $6",
    );
    let query = query.bind(selection.environment).bind(selection.names).bind(selection.policy);
    Ok(query.bind(after.0).bind(after.1).bind(limit).fetch_all(catalog.pool()).await?)
}

/// The sites that these backups belong to.
pub async fn of_backups(connection: &mut PgConnection, backups: &[i64]) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar("SELECT DISTINCT site_id FROM backups WHERE id = ANY ($1)");
    Ok(query.bind(backups).fetch_all(connection).await?)
}

/// The revisions of sites and their policies, which cannot change until the transaction ends.
pub async fn pin_revisions(
    tx: &mut PgConnection,
    environment: i64,
    names: &[&str],
) -> Result<HashMap<String, (i64, Option<i64>)>> {
    let query = sqlx::query_as(
        "SELECT name, revision, (SELECT revision FROM policies WHERE name = s.policy FOR SHARE) FROM sites s
         WHERE environment_id = $1 AND name = ANY ($2) FOR SHARE",
    );
    let found: Vec<(String, i64, Option<i64>)> = query.bind(environment).bind(names).fetch_all(tx).await?;
    Ok(found.into_iter().map(|(name, site, policy)| (name, (site, policy))).collect())
}

/// For each of these backups that is done, the locations of its site's other done backups of the same time, and of
/// the rest of its set in a listing.
/// They matter only to holds, so none is given while the catalog has no hold.
pub async fn twins(connection: &mut PgConnection, backups: &[i64]) -> Result<Vec<(i64, String)>> {
    let query = sqlx::query_as(
        "WITH given AS MATERIALIZED (SELECT * FROM backups WHERE id = ANY ($1) AND status = 'done'
                                                           AND EXISTS (SELECT FROM holds)),
              rest AS MATERIALIZED (
                  SELECT * FROM backups WHERE site_id = ANY (ARRAY(SELECT DISTINCT site_id FROM given)))
         SELECT given.id, rest.location FROM given JOIN rest USING (site_id, taken_at, status)
         WHERE rest.id <> given.id
         UNION ALL SELECT given.id, mate.location FROM given, LATERAL (
             SELECT location FROM backups
             WHERE links #> '{listed,keeps}' ? given.location AND environment_id = given.environment_id OFFSET 0) mate",
    );
    Ok(query.bind(backups).fetch_all(connection).await?)
}
