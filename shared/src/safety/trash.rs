//! The trash: one entry for each deletion that can still be undone.
//!
//! The mark that removes a record makes its entry, so a record is always in one place or the other. An entry whose
//! files wait in place protects them as the record did. To the executor it is itself a record, which falls due at its
//! time, and whose deletion empties it.

use chrono::{DateTime, Utc};
use offcut_rules::root::Root;
use offcut_rules::trash::Identity;
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;
use uuid::Uuid;

use super::deletions::Mark;
use super::lock::{Exclusive, Shared};
use super::protections::{self, ProtectionKind};
use crate::Result;
use crate::catalog::{Catalog, column};
use crate::protocol::Audience;
use crate::protocol::cause::Cause;
use crate::protocol::environment::Environment;
use crate::protocol::job::Job;
use crate::protocol::paging::{Cursor, Page, parsed};

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
#[schema(as = TrashEntry)]
pub struct Entry {
    #[serde(skip)]
    pub id: i64,
    /// Where it was. In a list, that is relative to the root.
    pub location: String,
    /// Why it was deleted.
    #[sqlx(try_from = "String")]
    #[schema(value_type = String)]
    pub cause: Cause,
    pub reason: String,
    /// Its site or table. Null if it had no record.
    pub name: Option<String>,
    /// Null if a person's call deleted it.
    #[sqlx(rename = "run_id")]
    pub run: Option<Uuid>,
    pub files: i64,
    pub bytes: i64,
    pub trashed_at: DateTime<Utc>,
    /// The first run after this time deletes it for good, unless something keeps it.
    pub until: DateTime<Utc>,
    /// The folder that its files have moved to. Null if they wait in place.
    pub folder: Option<String>,
    #[serde(skip)]
    pub deletion_id: i64,
    #[serde(skip)]
    #[sqlx(json(nullable))]
    pub identity: Option<Identity>,
    #[serde(skip)]
    pub owns_files: bool,
}

macro_rules! select_entries {
    ($rest:literal) => {
        concat!(
            "SELECT id, location, cause, reason, name, run_id, files, bytes, trashed_at, until, folder, deletion_id,
                    identity, owns_files FROM trash WHERE ",
            $rest
        )
    };
}

impl Entry {
    /// The location as people see it: relative to the root, and a table's directory without its final slash.
    pub fn shown<'a>(&'a self, root: &Root) -> &'a str {
        self.cause.shown(root.shorten(&self.location))
    }
}

/// Which of an environment's entries are meant. Each part that is given narrows them.
#[derive(Debug, Clone, Copy)]
pub struct Selection<'a> {
    pub environment: i64,
    /// A tenant is shown only the entries that had a record.
    pub audience: Audience,
    pub run: Option<Uuid>,
    pub sites: &'a [String],
    /// An absolute location, with all that lies in it.
    pub within: Option<&'a str>,
    pub due_by: Option<DateTime<Utc>>,
    pub trashed_by: Option<DateTime<Utc>>,
    pub ids: Option<&'a [i64]>,
}

/// The condition that a [`Selection`] makes, and the query that it is bound to.
macro_rules! selected {
    ($query:path, $columns:literal, $end:literal, $selection:expr) => {{
        let Selection { environment, audience, run, sites, within, due_by, trashed_by, ids } = $selection;
        $query(concat!(
            "SELECT ",
            $columns,
            " FROM trash t WHERE environment_id = $1 AND (record IS NOT NULL OR $2) AND ($3::uuid IS NULL OR run_id = $3)
              AND (cardinality($4::text[]) = 0 OR cause = 'expired_backup' AND name = ANY ($4))
              AND ($5::text IS NULL OR location = $5 OR location ^@ (rtrim($5, '/') || '/'))
              AND ($6::timestamptz IS NULL OR until <= $6
                   AND (SELECT state FROM deletions WHERE id = t.deletion_id) IN ('done', 'discarded'))
              AND ($7::timestamptz IS NULL OR trashed_at <= $7) AND ($8::bigint[] IS NULL OR id = ANY ($8)) ",
            $end
        ))
        .bind(environment)
        .bind(audience == Audience::Instance)
        .bind(run)
        .bind(sites)
        .bind(within)
        .bind(due_by)
        .bind(trashed_by)
        .bind(ids)
    }};
}

impl Selection<'_> {
    pub fn all(environment: i64, audience: Audience) -> Self {
        let (run, sites, within, due_by, trashed_by, ids) = Default::default();
        Self { environment, audience, run, sites, within, due_by, trashed_by, ids }
    }

    /// In the order in which they were made, so a backup comes before those that it needs.
    pub async fn ids(self, catalog: &Catalog) -> Result<Vec<i64>> {
        Ok(selected!(sqlx::query_scalar, "id", "ORDER BY id", self).fetch_all(catalog.pool()).await?)
    }

    pub async fn contents(self, catalog: &Catalog) -> Result<Contents> {
        let query = selected!(
            sqlx::query_as,
            "count(*) AS entries, coalesce(sum(files), 0)::bigint AS files, coalesce(sum(bytes), 0)::bigint AS bytes,
                    min(until) AS first_due_at",
            "",
            self
        );
        Ok(query.fetch_one(catalog.pool()).await?)
    }
}

/// What some entries come to.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
#[schema(as = TrashContents)]
pub struct Contents {
    pub entries: i64,
    pub files: i64,
    /// These are still stored and billed, so they never count as saved.
    pub bytes: i64,
    /// When the first of them falls due.
    pub first_due_at: Option<DateTime<Utc>>,
}

/// Those of these entries that still exist, oldest first.
pub async fn by_ids(connection: &mut PgConnection, ids: &[i64]) -> Result<Vec<Entry>> {
    Ok(sqlx::query_as(select_entries!("id = ANY ($1) ORDER BY id")).bind(ids).fetch_all(connection).await?)
}

/// In order of location.
pub async fn list(
    catalog: &Catalog,
    environment: &Environment,
    audience: Audience,
    cursor: &Cursor,
) -> Result<Page<Entry>> {
    let [id, after] = cursor.parts()?;
    let query = sqlx::query_as(select_entries!(
        "environment_id = $1 AND (record IS NOT NULL OR $2) AND location >= $3 AND (location, id) > ($3, $4)
         ORDER BY location, id LIMIT $5"
    ));
    let query =
        query.bind(environment.id).bind(audience == Audience::Instance).bind(after.unwrap_or_default());
    let found =
        query.bind(parsed(id)?.unwrap_or(0_i64)).bind(cursor.fetch()).fetch_all(catalog.pool()).await?;
    let mut page = cursor.page(found, |entry: &Entry| format!("{}:{}", entry.id, entry.location));
    page.items = page.items.into_iter().map(|entry| shortened(entry, &environment.root)).collect();
    Ok(page)
}

fn shortened(entry: Entry, root: &Root) -> Entry {
    let folder = entry.folder.as_deref().map(|folder| root.shorten(folder).to_owned());
    Entry { location: entry.shown(root).to_owned(), folder, ..entry }
}

/// The latest entry at an absolute location, or at a directory around it.
pub async fn around(catalog: &Catalog, environment: &Environment, location: &str) -> Result<Option<Entry>> {
    let directory = format!("{}/", location.trim_end_matches('/'));
    let around =
        Vec::from_iter(directory.match_indices('/').map(|(at, _)| &directory[..=at]).chain([location]));
    let query = sqlx::query_as(select_entries!(
        "environment_id = $1 AND location = ANY ($2) ORDER BY id DESC LIMIT 1"
    ));
    let found = query.bind(environment.id).bind(around).fetch_optional(catalog.pool()).await?;
    Ok(found.map(|entry| shortened(entry, &environment.root)))
}

/// Where the files are, in any environment's trash, that have moved from these absolute locations or from under a prefix.
pub async fn moved_from(
    catalog: &Catalog,
    locations: &[String],
    prefix: Option<&str>,
) -> Result<Vec<(String, String)>> {
    let query = sqlx::query_as(
        "SELECT location, folder FROM trash WHERE folder IS NOT NULL AND (location IN (SELECT unnest($1::text[])) OR location ^@ $2)",
    );
    Ok(query.bind(locations).bind(prefix).fetch_all(catalog.pool()).await?)
}

pub(crate) async fn locations_of_site(
    tx: &mut PgConnection,
    environment: i64,
    site: &str,
) -> Result<Vec<String>> {
    let query =
        "SELECT location FROM trash WHERE environment_id = $1 AND name = $2 AND cause = 'expired_backup'";
    Ok(sqlx::query_scalar(query).bind(environment).bind(site).fetch_all(tx).await?)
}

/// Makes an entry for each deletion into the trash that has just had its first mark. One that is resumed gets its
/// whole time again, since part of it may go in only now.
pub(super) async fn enter(lock: &mut Exclusive, job: &Job, marks: &[Mark<'_>]) -> Result<()> {
    let marks = Vec::from_iter(marks.iter().filter(|mark| mark.pending.trashed_until.is_some()));
    if marks.is_empty() {
        return Ok(());
    }
    let made: Vec<(i64, i64)> = sqlx::query_as(
        "WITH marked AS MATERIALIZED (
             SELECT d.*, m.at, m.is_new, m.found FROM unnest($1::bigint[], $2::boolean[], $3::jsonb[])
                 WITH ORDINALITY m (id, is_new, found, at), LATERAL (SELECT * FROM deletions WHERE id = m.id LIMIT 1) d
         ), resumed AS (
             UPDATE trash SET until = greatest(until, trashed_until), run_id = marked.run_id FROM marked
             WHERE deletion_id = marked.id AND NOT is_new
         ), made AS (
             INSERT INTO trash (environment_id, deletion_id, run_id, cause, reason, name, location, folder, record,
                 identity, owns_files, files, bytes, until)
             SELECT environment_id, id, run_id, cause, reason, name, location, trash_folder, record,
                 found, takes_files, files, bytes, trashed_until
             FROM marked WHERE is_new ORDER BY at RETURNING id, deletion_id, identity
         )
         SELECT made.id, at FROM made JOIN marked ON marked.id = deletion_id WHERE made.identity IS NOT NULL",
    )
    .bind(column(&marks, |mark| mark.pending.id))
    .bind(column(&marks, |mark| mark.pending.started_at.is_none()))
    .bind(column(&marks, |mark| mark.identity.filter(|_| mark.pending.waits_in_place()).map(Json)))
    .fetch_all(lock.connection())
    .await?;
    let protection =
        |&(entry, at): &(i64, i64)| (ProtectionKind::Trash, entry, marks[at as usize - 1].place, None);
    protections::add(&mut lock.as_shared(), job.environment_id, column(&made, protection)).await
}

/// Keeps the copies of source rows, each given with its deletion. This must commit before the source does.
pub async fn save_rows(catalog: &Catalog, rows: &[(i64, String)]) -> Result<()> {
    sqlx::query("UPDATE trash SET source_row = r.copy FROM unnest($1::bigint[], $2::text[]) r (id, copy) WHERE deletion_id = r.id")
        .bind(column(rows, |row| row.0))
        .bind(column(rows, |row| row.1.as_str()))
        .execute(catalog.pool())
        .await?;
    Ok(())
}

/// Ends the entries whose files have been recorded again. Those that are being restored are left to that, since two
/// rows of a source may share a file, and come back one after the other.
pub(crate) async fn end_where_recorded(
    lock: &mut Shared<'_>,
    environment: i64,
    locations: &[&str],
) -> Result<()> {
    let end = "DELETE FROM trash t WHERE environment_id = $1 AND location = ANY ($2) AND folder IS NULL
        AND NOT EXISTS (SELECT FROM holds WHERE environment_id = $1 AND location = t.location AND is_of_restore)";
    sqlx::query(end).bind(environment).bind(locations).execute(&mut **lock).await?;
    Ok(())
}

/// Makes entries due by a time.
pub async fn hasten(catalog: &Catalog, ids: &[i64], to: DateTime<Utc>) -> Result<()> {
    let hasten = sqlx::query("UPDATE trash SET until = $2 WHERE id = ANY ($1) AND until > $2");
    hasten.bind(ids).bind(to).execute(catalog.pool()).await?;
    Ok(())
}

/// Gives every entry its time again, because an adopted catalog may have missed an undo. Where the trash has been
/// turned off, that time is the undo period.
pub(crate) async fn renew(
    tx: &mut PgConnection,
    environments: &[Environment],
    now: DateTime<Utc>,
) -> Result<()> {
    sqlx::query(
        "UPDATE trash t SET until = n.until FROM unnest($1::bigint[], $2::timestamptz[]) n (id, until)
         WHERE t.environment_id = n.id AND t.until < n.until",
    )
    .bind(column(environments, |environment| environment.id))
    .bind(column(environments, |own| own.trash.unwrap_or(own.undo).after(now, own.timezone)))
    .execute(tx)
    .await?;
    Ok(())
}
