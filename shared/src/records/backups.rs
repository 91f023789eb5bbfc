//! Backup records.

mod demotions;
mod parents;
mod rows;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use chrono::{DateTime, Datelike, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

use self::demotions::Demotions;
use self::parents::ParentCheck;
pub(crate) use self::rows::{Row, store_linked};
use super::{environments, policies, sites};
use crate::access::tenant_boundary::{self, TenantBoundary};
use crate::access::tokens::{Role, Token};
use crate::catalog::{Catalog, Transaction, column};
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page, parsed};
use crate::protocol::record::NewBackup;
use crate::protocol::text;
use crate::safety::fences;
use crate::safety::lock::Shared;
use crate::safety::place::Place;
use crate::{Code, Result, audit};

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Backup {
    #[serde(skip)]
    id: i64,
    pub site: String,
    /// Relative to the root. A directory ends in `/`.
    pub location: String,
    pub taken_at: DateTime<Utc>,
    pub status: String,
    pub bytes: Option<i64>,
    /// `full`, `differential` or `incremental`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The location of the backup that this one builds on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Recorded {
    pub added: u64,
    pub updated: u64,
    pub unchanged: u64,
}

/// Records backups, a batch at a time, in one transaction: all of them or none.
pub struct Recorder {
    tx: Transaction,
    environment: Environment,
    policies: HashSet<String>,
    counts: Recorded,
    sites_given_a_policy: u64,
    /// Records that a confined token had made, and that an admin of the instance has now made again.
    vouched_for: u64,
    first_location: Option<String>,
    parents: ParentCheck,
    demotions: Demotions,
    /// Set for a token that is not an admin of the instance.
    boundary: Option<(TenantBoundary, Role)>,
}

impl Recorder {
    pub async fn begin(catalog: &Catalog, environment: &Environment) -> Result<Self> {
        let mut tx = catalog.begin_bulk().await?;
        let environment = environments::for_writing(&mut tx, environment.id).await?;
        let policies =
            sqlx::query_scalar("SELECT name FROM policies").fetch_all(&mut *tx).await?.into_iter().collect();
        Ok(Self {
            tx,
            environment,
            policies,
            counts: Recorded::default(),
            sites_given_a_policy: 0,
            vouched_for: 0,
            first_location: None,
            parents: ParentCheck::default(),
            demotions: Demotions::default(),
            boundary: None,
        })
    }

    /// Refuses from here on whatever the token may not record.
    pub async fn on_behalf_of(mut self, token: &Token) -> Result<Self> {
        if !token.is_instance_admin() {
            self.boundary = Some((TenantBoundary::of(&mut self.tx, &self.environment).await?, token.role));
        }
        Ok(self)
    }

    /// Adds records, or updates those whose location is known. Of two for one location, the later wins.
    pub async fn add(&mut self, backups: Vec<NewBackup>) -> Result<()> {
        let given = backups.len() as u64;
        let checked = |backup: NewBackup| {
            let line = backup.line;
            self.checked(backup).map_err(|error| error.at_line(line))
        };
        let backups = backups.into_iter().map(checked).collect::<Result<Vec<_>>>()?;
        let places = Place::all(column(&backups, |backup| backup.location.clone())).await?;
        if let Some((boundary, role)) = &self.boundary {
            boundary.check_backups(&mut self.tx, *role, &backups, &places).await?;
        }
        let mut lock = Shared::take(&mut self.tx, &places).await?;
        if let Some((at, refusal)) = fences::first_refusal(&mut lock, &places).await? {
            return Err(refusal.at_line(backups[at].line));
        }
        let (sites, given_a_policy) = sites_of(&mut lock, &self.environment, &backups).await?;
        self.sites_given_a_policy += given_a_policy;
        let latest: BTreeMap<&str, usize> =
            places.iter().enumerate().map(|(at, p)| (p.location.as_str(), at)).collect();
        let row = |at: usize| Row {
            site: sites[&backups[at].site],
            place: &places[at],
            taken_at: backups[at].taken_at,
            status: &backups[at].status,
            bytes: backups[at].bytes,
            origin: "",
            fingerprint: None,
        };
        let rows: Vec<_> = latest.into_values().map(|at| (row(at), &backups[at].links)).collect();
        let rows = Vec::from_iter(rows.iter().map(|(row, links)| (row, *links)));
        self.demotions.note(&mut lock, &self.environment, &column(&rows, |(row, _)| *row)).await?;
        let (added, updated) = store_linked(&mut lock, self.environment.id, &rows).await?;
        self.parents.note(&backups, updated > 0);
        let confined = self.boundary.is_some();
        if confined || added < given {
            let marked = tenant_boundary::mark(&mut self.tx, self.environment.id, &places, confined).await?;
            self.vouched_for += if confined { 0 } else { marked };
        }
        self.counts.added += added;
        self.counts.updated += updated;
        self.counts.unchanged += given - added - updated;
        self.first_location =
            self.first_location.take().or(backups.into_iter().next().map(|backup| backup.location));
        Ok(())
    }

    fn checked(&self, mut backup: NewBackup) -> Result<NewBackup> {
        text::check("the site's name", &backup.site)?;
        text::check("the status", &backup.status)?;
        let root = &self.environment.root;
        backup.location = root.locate(&root.key_of(&backup.location)?);
        if let Some(parent) = &mut backup.links.parent {
            let key = root
                .key_of(parent)
                .map_err(|error| Code::InvalidParent.error(format!("its parent: {error}")))?;
            *parent = root.locate(&key);
        }
        backup.status = backup.status.trim().to_lowercase();
        backup.policy = backup.policy.as_deref().map(policies::canonical);
        match &backup.policy {
            Some(policy) if !self.policies.contains(policy) => {
                Err(Code::UnknownPolicy.error(policies::unknown(policy)))
            }
            _ if backup.links.parent.as_ref() == Some(&backup.location) => {
                Err(Code::InvalidParent.error("a backup cannot be its own parent"))
            }
            _ if backup.bytes.is_some_and(|bytes| bytes < 0) => {
                Err(Code::InvalidInput.error("the size is negative"))
            }
            _ if !(1971..=9999).contains(&backup.taken_at.year()) => Err(Code::InvalidInput
                .error(format!("{} is not a time at which a backup was taken", backup.taken_at))),
            _ => Ok(backup),
        }
    }

    /// Records one backup, and gives it as it is stored.
    pub async fn commit_one(mut self, principal: &str, backup: NewBackup) -> Result<Backup> {
        let location = backup.location.clone();
        self.add(vec![backup]).await?;
        let stored = find(&mut self.tx, &self.environment, &location).await?;
        self.commit(principal).await?;
        Ok(stored)
    }

    pub async fn commit(mut self, principal: &str) -> Result<Recorded> {
        self.parents.check(&mut self.tx, &self.environment).await?;
        let Recorded { added, updated, .. } = self.counts;
        if added + updated + self.sites_given_a_policy + self.vouched_for > 0 {
            let first =
                self.first_location.as_deref().map(|location| self.environment.root.shorten(location));
            let detail = json!({
                "added": added, "updated": updated, "sites_given_a_policy": self.sites_given_a_policy,
                "vouched_for": self.vouched_for, "first_location": first,
            });
            audit::record(&mut self.tx, Event::BackupsRecorded, Some(&self.environment), principal, detail)
                .await?;
        }
        self.demotions.audit(&mut self.tx, &self.environment, principal).await?;
        crate::catalog::analyse_after(&mut self.tx, added).await?;
        self.tx.commit().await?;
        Ok(self.counts)
    }
}

/// The id of each site named, which is created if it is new, and how many sites got their first policy.
async fn sites_of(
    tx: &mut PgConnection,
    environment: &Environment,
    backups: &[NewBackup],
) -> Result<(HashMap<String, i64>, u64)> {
    let names = Vec::from_iter(backups.iter().map(|backup| backup.site.as_str()).collect::<BTreeSet<_>>());
    let create =
        "INSERT INTO sites (environment_id, name) SELECT $1, unnest($2::text[]) ON CONFLICT DO NOTHING";
    sqlx::query(create).bind(environment.id).bind(&names).execute(&mut *tx).await?;
    let read =
        sqlx::query_as("SELECT name, id, policy FROM sites WHERE environment_id = $1 AND name = ANY ($2)");
    let found: Vec<(String, i64, Option<String>)> =
        read.bind(environment.id).bind(&names).fetch_all(&mut *tx).await?;
    let mut present: HashMap<&str, &str> =
        found.iter().filter_map(|(name, _, policy)| Some((name.as_str(), policy.as_deref()?))).collect();
    let mut new = Vec::new();
    for backup in backups {
        let (site, Some(policy)) = (backup.site.as_str(), backup.policy.as_deref()) else { continue };
        match present.insert(site, policy) {
            None => new.push((site, Some(policy))),
            Some(present) if present != policy => {
                let cause = format!("the site {site:?} has the policy {present:?}, not {policy:?}");
                return Err(Code::SiteHasAnotherPolicy.error(cause).at_line(backup.line));
            }
            Some(_) => {}
        }
    }
    let assigned = if new.is_empty() { 0 } else { sites::assign(tx, environment.id, &new).await? };
    Ok((found.into_iter().map(|(name, id, _)| (name, id)).collect(), assigned))
}

/// Records one backup, and gives it as it is stored.
pub async fn add(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    backup: NewBackup,
) -> Result<Backup> {
    Recorder::begin(catalog, environment).await?.commit_one(principal, backup).await
}

macro_rules! select_backups {
    ($rest:literal) => {
        concat!(
            "SELECT b.id, s.name AS site, b.location, b.taken_at, b.status, b.bytes,
                    b.links ->> 'kind' AS kind, b.links ->> 'parent' AS parent
             FROM sites s JOIN backups b ON b.site_id = s.id WHERE ",
            $rest
        )
    };
}

impl Backup {
    fn shortened(mut self, environment: &Environment) -> Self {
        self.location = environment.root.shorten(&self.location).to_owned();
        self.parent = self.parent.map(|parent| environment.root.shorten(&parent).to_owned());
        self
    }
}

/// The record that Offcut itself keeps for a location.
async fn find(tx: &mut PgConnection, environment: &Environment, location: &str) -> Result<Backup> {
    let (root, name) = (&environment.root, &environment.name);
    let spellings = [root.locate(&root.key_of(location)?), location.to_owned()];
    let query = select_backups!(
        "b.environment_id = $1 AND b.location = ANY ($2) AND b.origin = '' ORDER BY b.id DESC"
    );
    let found: Option<Backup> =
        sqlx::query_as(query).bind(environment.id).bind(spellings).fetch_optional(tx).await?;
    let missing = format!("no backup was added to {name} at {location:?}");
    found
        .map(|backup| backup.shortened(environment))
        .ok_or_else(|| Code::BackupNotFound.error_in(name, missing))
}

/// Forgets a record, and leaves its file.
pub async fn remove(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    location: &str,
) -> Result<Backup> {
    let mut tx = catalog.begin().await?;
    let mut lock = Shared::take(&mut tx, &[Place::of(environment.root.url()).await?]).await?;
    let backup = find(&mut lock, environment, location).await?;
    forget(&mut lock, &[backup.id]).await?;
    audit::record(&mut tx, Event::BackupRemoved, Some(environment), principal, json!(backup)).await?;
    tx.commit().await?;
    Ok(backup)
}

/// Removes records that may have been keepers, under the shared lock. Their files stay, so it remembers
/// where. A listed archive is forgotten only because it has gone.
pub(crate) async fn forget(lock: &mut Shared<'_>, ids: &[i64]) -> Result<()> {
    let forget = "WITH removed AS (DELETE FROM backups WHERE id = ANY ($1) RETURNING *), remembered AS (
            INSERT INTO forgotten_backups
            SELECT environment_id, (SELECT name FROM sites WHERE id = site_id), location, taken_at, links, origin <> ''
            FROM removed WHERE origin = '' OR origin LIKE 'row:%')
        UPDATE sites SET revision = revision + 1 WHERE id IN (SELECT site_id FROM removed)";
    sqlx::query(forget).bind(ids).execute(&mut **lock).await?;
    Ok(())
}

/// By site, oldest first.
pub async fn list(
    catalog: &Catalog,
    environment: &Environment,
    site: Option<&str>,
    cursor: &Cursor,
) -> Result<Page<Backup>> {
    let [micros, id, after_site] = cursor.parts()?;
    let found: Vec<Backup> = sqlx::query_as(select_backups!(
        "s.environment_id = $1 AND ($2::text IS NULL OR s.name = $2)
         AND ($3::text IS NULL OR (s.name >= $3 AND (s.name, b.taken_at, b.id) > ($3, $4, $5)))
         ORDER BY s.name, b.taken_at, b.id LIMIT $6"
    ))
    .bind(environment.id)
    .bind(site)
    .bind(after_site)
    .bind(parsed(micros)?.and_then(DateTime::from_timestamp_micros))
    .bind(parsed::<i64>(id)?)
    .bind(cursor.fetch())
    .fetch_all(catalog.pool())
    .await?;
    let found = found.into_iter().map(|backup| backup.shortened(environment)).collect();
    Ok(cursor.page(found, |backup| {
        format!("{}:{}:{}", backup.taken_at.timestamp_micros(), backup.id, backup.site)
    }))
}

pub async fn any(connection: &mut PgConnection, environment: &Environment) -> Result<bool> {
    let query = sqlx::query_scalar("SELECT EXISTS (SELECT FROM backups WHERE environment_id = $1)");
    Ok(query.bind(environment.id).fetch_one(connection).await?)
}

/// When each of these backups was taken.
pub async fn times(connection: &mut PgConnection, ids: &[i64]) -> Result<HashMap<i64, DateTime<Utc>>> {
    let query = sqlx::query_as("SELECT id, taken_at FROM backups WHERE id = ANY ($1)");
    Ok(query.bind(ids).fetch_all(connection).await?.into_iter().collect())
}
