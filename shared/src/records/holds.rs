//! Holds: a person's word that nothing overlapping a location may be deleted.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use offcut_rules::root::Root;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

use crate::catalog::{Catalog, Transaction, column};
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page, parsed};
use crate::protocol::text;
use crate::safety::deletions::history;
use crate::safety::lock::Shared;
use crate::safety::place::Place;
use crate::safety::protections::{self, Probes, ProtectionKind};
use crate::safety::{fences, trash};
use crate::{Code, Result, audit};

/// What a hold is on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum HoldTarget {
    Location(String),
    /// All the site's backups, present and future.
    Site(String),
}

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Hold {
    #[serde(skip)]
    id: i64,
    /// Empty for a hold on a site.
    #[serde(serialize_with = "or_empty", deserialize_with = "unless_empty")]
    #[schema(value_type = String, required)]
    pub location: Option<String>,
    pub site: Option<String>,
    pub reason: String,
    pub principal: String,
    pub created_at: DateTime<Utc>,
    /// Set when a new hold covers nothing, or came after a deletion had started there.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// What a new hold overlaps.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub covers: Option<Covers>,
    /// What a new hold that covers nothing was probably meant for.
    #[sqlx(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<HoldTarget>,
}

/// Programs rely on a hold's location being text.
fn unless_empty<'de, D: serde::Deserializer<'de>>(reader: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(reader)?).filter(|location| !location.is_empty()))
}

fn or_empty<S: serde::Serializer>(location: &Option<String>, writer: S) -> Result<S::Ok, S::Error> {
    writer.serialize_str(location.as_deref().unwrap_or_default())
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Covers {
    /// The environment's backups, tables and source rows.
    pub records: i64,
    /// Whether storage has any file there. Null if Offcut could not look.
    pub files: Option<bool>,
}

impl HoldTarget {
    /// The absolute location and the site, of which one is set.
    fn columns(&self, environment: &Environment) -> Result<(Option<String>, Option<&str>)> {
        match self {
            Self::Location(location) => Ok((Some(environment.root.join(location)?), None)),
            Self::Site(site) => text::check("the site's name", site).map(|()| (None, Some(site.as_str()))),
        }
    }
}

impl Hold {
    fn shortened(mut self, environment: &Environment) -> Self {
        self.location = self.location.map(|location| environment.root.shorten(&location).to_owned());
        self
    }
}

/// A hold is never refused for the state of anything. Adding it again replaces its reason.
pub async fn add(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    target: &HoldTarget,
    reason: &str,
) -> Result<Hold> {
    text::check("the reason", reason)?;
    let (location, site) = target.columns(environment)?;
    let mut places = vec![Place::of(location.as_deref().unwrap_or(environment.root.url())).await?];
    let mut tx = catalog.begin().await?;
    let mut lock = Shared::take(&mut tx, &places).await?;
    let upsert = match site {
        None => {
            "INSERT INTO holds (environment_id, location, site, reason, principal) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (environment_id, location)
                 DO UPDATE SET reason = $4, principal = $5, is_of_restore = false, run_id = NULL RETURNING *"
        }
        Some(_) => {
            "INSERT INTO holds (environment_id, location, site, reason, principal) VALUES ($1, $2, $3, $4, $5)
                    ON CONFLICT (environment_id, site) DO UPDATE SET reason = $4, principal = $5 RETURNING *"
        }
    };
    let upsert = sqlx::query_as(upsert).bind(environment.id).bind(&location).bind(site).bind(reason);
    let hold: Hold = upsert.bind(principal).fetch_one(&mut *lock).await?;
    match site {
        None => {
            sqlx::query("DELETE FROM uses WHERE owner = $1").bind(hold.id).execute(&mut *lock).await?;
        }
        // A backup that is being deleted, or is in the trash, has no record any more and is held by its location.
        Some(site) => {
            let mut locations = history::unfinished_of_site(&mut lock, environment.id, site).await?;
            locations.extend(trash::locations_of_site(&mut lock, environment.id, site).await?);
            places = Place::all(locations).await?
        }
    }
    protections::add(
        &mut lock,
        environment.id,
        column(&places, |place| (ProtectionKind::Hold, hold.id, place, None)),
    )
    .await?;
    cover_sites(&mut lock, environment.id, None).await?;

    let mut hold = hold.shortened(environment);
    if fences::any_unfinished(&mut lock, &places).await? {
        let warning =
            "a deletion had already started there: it stops at its next batch, but some files may have gone";
        hold.warning = Some(warning.into());
    }
    audit::record(&mut tx, Event::HoldAdded, Some(environment), principal, json!(hold)).await?;
    tx.commit().await?;
    let records = match site {
        None => records_under(catalog, environment, &places[0]).await?,
        Some(site) => {
            let count = sqlx::query_scalar(
                "SELECT count(*) FROM backups WHERE site_id = (SELECT id FROM sites WHERE environment_id = $1 AND name = $2)",
            );
            count.bind(environment.id).bind(site).fetch_one(catalog.pool()).await?
        }
    };
    Ok(Hold { covers: Some(Covers { records, files: None }), ..hold })
}

async fn records_under(catalog: &Catalog, environment: &Environment, place: &Place) -> Result<i64> {
    let probes = Probes::new([place]);
    let count = sqlx::query_scalar(
        "SELECT count(DISTINCT owner) FROM unnest($1::text[], $2::text[]) p (low, high), LATERAL (
             SELECT owner FROM uses WHERE reading >= p.low AND reading < p.high AND environment_id = $3
               AND kind IN ('backup', 'table', 'row', 'reference', 'trash') OFFSET 0) found",
    );
    Ok(count.bind(&probes.from).bind(&probes.to).bind(environment.id).fetch_one(catalog.pool()).await?)
}

/// Gives every hold on a site the locations of that site's backups, or only of these, where it lacks them. Each
/// check then finds such a hold as it finds any other, and a location stays held if its record is forgotten.
pub async fn cover_sites(lock: &mut Shared<'_>, environment: i64, backups: Option<&[i64]>) -> Result<()> {
    let cover = sqlx::query(
        "WITH held AS MATERIALIZED (
             SELECT h.id, s.id AS site_id FROM holds h JOIN sites s ON (s.environment_id, s.name) = (h.environment_id, h.site)
             WHERE h.environment_id = $1 FOR KEY SHARE OF h)
         INSERT INTO uses (reading, owner, environment_id, kind, linked, location)
         SELECT u.reading, held.id, $1, 'hold', u.linked, u.location FROM held JOIN backups b USING (site_id),
             LATERAL (SELECT * FROM uses WHERE owner = b.id OFFSET 0) u
         WHERE ($2::bigint[] IS NULL OR b.id = ANY ($2))
           AND (SELECT true FROM uses WHERE kind = 'hold' AND reading = u.reading AND owner + 0 = held.id LIMIT 1) IS NULL",
    );
    cover.bind(environment).bind(backups).execute(&mut **lock).await?;
    Ok(())
}

/// Extends the environment's holds on sites to the backups that have been recorded since.
pub async fn cover_new_backups(catalog: &Catalog, environment: i64, root: &Place) -> Result<()> {
    let any = sqlx::query("SELECT FROM holds WHERE environment_id = $1 AND site IS NOT NULL LIMIT 1");
    if any.bind(environment).fetch_optional(catalog.pool()).await?.is_some() {
        let mut tx = catalog.begin().await?;
        cover_sites(&mut Shared::take(&mut tx, std::slice::from_ref(root)).await?, environment, None).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// Those of these absolute locations that are held because they were restored from the trash.
pub async fn of_restored(
    connection: &mut PgConnection,
    environment: i64,
    locations: &[&str],
) -> Result<HashSet<String>> {
    let query =
        "SELECT location FROM holds WHERE environment_id = $1 AND location = ANY ($2) AND is_of_restore";
    Ok(sqlx::query_scalar(query)
        .bind(environment)
        .bind(locations)
        .fetch_all(connection)
        .await?
        .into_iter()
        .collect())
}

/// The names of the sites that have a hold.
pub async fn held_sites(connection: &mut sqlx::PgConnection, environment: i64) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT site FROM holds WHERE environment_id = $1 AND site IS NOT NULL");
    Ok(query.bind(environment).fetch_all(connection).await?)
}

/// The held sites that have had backups, and now have none. A source may have given them other names.
pub async fn on_emptied_sites(catalog: &Catalog, environment: i64) -> Result<Vec<String>> {
    let query = sqlx::query_scalar(
        "SELECT site FROM holds h WHERE environment_id = $1 AND site IS NOT NULL
           AND EXISTS (SELECT FROM uses WHERE owner = h.id)
           AND NOT EXISTS (SELECT FROM sites s JOIN backups ON site_id = s.id WHERE s.environment_id = $1 AND name = h.site)
           AND NOT EXISTS (SELECT FROM trash WHERE environment_id = $1 AND name = h.site) ORDER BY site",
    );
    Ok(query.bind(environment).fetch_all(catalog.pool()).await?)
}

/// Holds under a new root each key that is held under the old one, since a person may have moved the files.
pub(crate) async fn follow_root(tx: &mut Transaction, old: &Root, environment: &Environment) -> Result<()> {
    let mut lock = Shared::take(tx, &[Place::of(environment.root.url()).await?]).await?;
    let copy = sqlx::query_as(
        "INSERT INTO holds (environment_id, location, reason, principal)
         SELECT $1, $3 || substr(location, length($2) + 1), reason, principal FROM holds
         WHERE environment_id = $1 AND starts_with(location, $2) AND NOT starts_with($2, $3) AND NOT starts_with($3, $2)
         ON CONFLICT DO NOTHING RETURNING id, location",
    );
    let copies: Vec<(i64, String)> =
        copy.bind(environment.id).bind(old.url()).bind(environment.root.url()).fetch_all(&mut *lock).await?;
    let places = Place::all(column(&copies, |copy| copy.1.clone())).await?;
    let protections =
        copies.iter().zip(&places).map(|(copy, place)| (ProtectionKind::Hold, copy.0, place, None));
    protections::add(&mut Shared::take(tx, &places).await?, environment.id, Vec::from_iter(protections)).await
}

/// The reason of the hold on a site, if it has one.
pub async fn on_site(catalog: &Catalog, environment: i64, site: &str) -> Result<Option<String>> {
    let query = sqlx::query_scalar("SELECT reason FROM holds WHERE environment_id = $1 AND site = $2");
    Ok(query.bind(environment).bind(site).fetch_optional(catalog.pool()).await?)
}

/// Things that a mistyped hold may have been meant for: each site with one of its backups, the tables, and the
/// backups from `near` on.
pub async fn likely_targets(
    catalog: &Catalog,
    environment: i64,
    near: &str,
) -> Result<Vec<(Option<String>, Option<String>)>> {
    let query = sqlx::query_as(
        "(SELECT name, (SELECT location FROM backups WHERE site_id = s.id ORDER BY taken_at DESC LIMIT 1)
          FROM sites s WHERE environment_id = $1 LIMIT 20000)
         UNION ALL (SELECT NULL, location FROM tables WHERE environment_id = $1 LIMIT 20000)
         UNION ALL (SELECT NULL, location FROM backups WHERE environment_id = $1 AND location >= $2 ORDER BY location LIMIT 1000)",
    );
    Ok(query.bind(environment).bind(near).fetch_all(catalog.pool()).await?)
}

/// Removes the hold on a site, or on exactly one location, written with or without a final slash.
pub async fn remove(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    target: &HoldTarget,
) -> Result<Hold> {
    let name = &environment.name;
    let mut tx = catalog.begin().await?;
    let query = sqlx::query_as::<_, Hold>(
        "DELETE FROM holds WHERE id = (
             SELECT id FROM holds WHERE environment_id = $1 AND (site = $3 OR location IN ($2, $2 || '/', rtrim($2, '/')))
             ORDER BY location <> $2 LIMIT 1)
         RETURNING *",
    );
    let (location, site) = target.columns(environment)?;
    let (HoldTarget::Location(given) | HoldTarget::Site(given)) = target;
    let removed = query.bind(environment.id).bind(location).bind(site).fetch_optional(&mut *tx).await?;
    let missing =
        || Code::HoldNotFound.error_in(name, format!("environment {name} has no hold on {given:?}"));
    let hold = removed.ok_or_else(missing)?.shortened(environment);
    audit::record(&mut tx, Event::HoldRemoved, Some(environment), principal, json!(hold)).await?;
    tx.commit().await?;
    Ok(hold)
}

pub async fn list(catalog: &Catalog, environment: &Environment, cursor: &Cursor) -> Result<Page<Hold>> {
    let [after] = cursor.parts()?;
    let query =
        sqlx::query_as("SELECT * FROM holds WHERE environment_id = $1 AND id > $2 ORDER BY id LIMIT $3");
    let query = query.bind(environment.id).bind(parsed(after)?.unwrap_or(0_i64)).bind(cursor.fetch());
    let found: Vec<Hold> = query.fetch_all(catalog.pool()).await?;
    Ok(cursor.page(found.into_iter().map(|hold| hold.shortened(environment)).collect(), |hold| {
        hold.id.to_string()
    }))
}
