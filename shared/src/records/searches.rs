//! Each environment's latest search for files that nothing refers to. What it found unused is in
//! [`super::unused_files`].
//!
//! A search counts only while its source has not been set again, and its environment has the same root.

use chrono::{DateTime, TimeDelta, Utc};
use offcut_rules::unreferenced::precedent::{Finding, Precedent};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::sources::Source;
use super::unused_files::{self, Unused};
use crate::catalog::{Catalog, Transaction, column};
use crate::protocol::census::Census;
use crate::protocol::environment::Environment;
use crate::{Code, Result};

#[derive(Debug, sqlx::FromRow)]
pub struct Search {
    pub environment_id: i64,
    pub searched_at: DateTime<Utc>,
    /// Why nothing may be deleted on its word.
    pub doubt: Option<String>,
    /// Whether the doubt is one that a person has to clear up.
    pub has_failed: bool,
    /// Its folders count every unused file as waiting.
    #[sqlx(json)]
    census: Census,
    now: DateTime<Utc>,
}

impl Search {
    /// How long before it was read it had begun.
    pub fn age(&self) -> TimeDelta {
        self.now - self.searched_at
    }
}

macro_rules! select_searches {
    ($rest:literal) => {
        concat!(
            "SELECT f.environment_id, f.searched_at, f.doubt, f.has_failed, f.census, clock_timestamp() AS now FROM searches f
             JOIN sources s ON (s.environment_id, s.set_at) = (f.environment_id, f.set_at)
             JOIN environments e ON (e.id, e.root) = (f.environment_id, f.root) ",
            $rest
        )
    };
}

pub async fn latest(connection: &mut PgConnection, environment: i64) -> Result<Option<Search>> {
    let query = sqlx::query_as(select_searches!("WHERE e.id = $1"));
    Ok(query.bind(environment).fetch_optional(connection).await?)
}

/// The census of one environment's latest search, or of each environment's, with what is due `as_of` a time.
pub async fn censuses(
    catalog: &Catalog,
    only: Option<i64>,
    as_of: DateTime<Utc>,
) -> Result<Vec<(i64, Census)>> {
    let query = sqlx::query_as(select_searches!("WHERE $1::bigint IS NULL OR e.id = $1"));
    let (searches, mut all): (Vec<Search>, _) =
        (query.bind(only).fetch_all(catalog.pool()).await?, Vec::new());
    for Search { environment_id, searched_at, doubt, census, .. } in searches {
        let mut census = Census { searched_at, doubt, ..census };
        unused_files::count_into(catalog, environment_id, as_of, &mut census).await?;
        all.push((environment_id, census));
    }
    Ok(all)
}

pub async fn census(catalog: &Catalog, environment: i64, as_of: DateTime<Utc>) -> Result<Option<Census>> {
    Ok(censuses(catalog, Some(environment), as_of).await?.pop().map(|(_, census)| census))
}

/// The versions of the Iceberg tables that the latest search read.
pub async fn table_versions(catalog: &Catalog, environment: i64) -> Result<Vec<String>> {
    let query = sqlx::query_scalar("SELECT table_versions FROM searches WHERE environment_id = $1");
    Ok(query.bind(environment).fetch_optional(catalog.pool()).await?.unwrap_or_default())
}

/// How a search ended.
#[derive(Default)]
pub struct Outcome {
    /// Its `searched_at` and `doubt` are those of the search.
    pub census: Census,
    pub has_failed: bool,
    /// Whether every file was judged. If not, what earlier searches found stays as it is.
    pub is_complete: bool,
    /// What the database was found to hold, if it was searched.
    pub finding: Option<Finding>,
    pub table_versions: Vec<String>,
    /// Each entry of the trash that was looked for, with what uses it.
    pub trash: Vec<(i64, Option<String>)>,
}

/// A search's unused files are staged, and then take the place of the last search's in one transaction.
pub struct Recording<'a> {
    tx: Transaction,
    environment: &'a Environment,
    source: &'a Source,
}

impl<'a> Recording<'a> {
    pub async fn begin(catalog: &Catalog, environment: &'a Environment, source: &'a Source) -> Result<Self> {
        let mut tx = catalog.begin_bulk().await?;
        unused_files::begin_staging(&mut tx).await?;
        Ok(Self { tx, environment, source })
    }

    pub async fn add(&mut self, files: &[Unused]) -> Result<()> {
        unused_files::stage(&mut self.tx, files).await
    }

    /// A file that is new among the unused begins a grace that ends at the time which `grace_from` gives for now.
    pub async fn commit(
        mut self,
        mut outcome: Outcome,
        grace_from: impl Fn(DateTime<Utc>) -> DateTime<Utc>,
    ) -> Result<()> {
        let (id, at) = (self.environment.id, outcome.census.searched_at);
        let (is_latest, mut precedent) = self.take_turn(at).await?;
        if let Some(finding) = outcome.finding.take().filter(|_| is_latest) {
            precedent = precedent.after(finding, at, self.environment.undo.before(at, chrono_tz::Tz::UTC));
        }
        if let Some(contradiction) = precedent.contradiction.as_ref().filter(|_| outcome.is_complete) {
            outcome.has_failed = true;
            outcome.census.doubt =
                Some(format!("{contradiction}: if that is right, set the source again to confirm it"));
        }
        if outcome.is_complete {
            // Even a search that is doubted, or was overtaken, ends the grace of whatever it found in use.
            unused_files::drop_unstaged(&mut self.tx, id).await?;
        }
        if is_latest {
            if outcome.census.doubt.is_none() {
                let now = crate::catalog::now(&mut self.tx).await?;
                unused_files::store_staged(&mut self.tx, id, now, grace_from(now)).await?;
            }
            self.store(&outcome, &precedent).await?;
        }
        Ok(self.tx.commit().await?)
    }

    /// Locks the environment's search. It says whether none has begun after `at`, and gives the precedent.
    async fn take_turn(&mut self, at: DateTime<Utc>) -> Result<(bool, Precedent)> {
        let (id, set_at, root) = (self.environment.id, self.source.set_at, self.environment.root.url());
        let current = "SELECT FROM sources s JOIN environments e ON e.id = s.environment_id
            WHERE e.id = $1 AND s.set_at = $2 AND e.root = $3 FOR KEY SHARE OF s";
        if sqlx::query(current)
            .bind(id)
            .bind(set_at)
            .bind(root)
            .fetch_optional(&mut *self.tx)
            .await?
            .is_none()
        {
            return Err(Code::EnvironmentChanged.error("the source or the root changed during the search"));
        }
        let outdated = "DELETE FROM searches WHERE environment_id = $1 AND (set_at, root) <> ($2, $3)";
        sqlx::query(outdated).bind(id).bind(set_at).bind(root).execute(&mut *self.tx).await?;
        let lock = "INSERT INTO searches (environment_id, set_at, root) VALUES ($1, $2, $3)
            ON CONFLICT (environment_id) DO UPDATE SET root = $3 RETURNING searched_at <= $4, precedent";
        let (is_latest, precedent): (bool, Option<Json<Precedent>>) =
            sqlx::query_as(lock).bind(id).bind(set_at).bind(root).bind(at).fetch_one(&mut *self.tx).await?;
        Ok((is_latest, precedent.map(|stored| stored.0).unwrap_or_default()))
    }

    async fn store(&mut self, outcome: &Outcome, precedent: &Precedent) -> Result<()> {
        sqlx::query(
            "WITH entries AS (
                 UPDATE trash SET searched_at = $2, used_by = found.used_by
                 FROM unnest($8::bigint[], $9::text[]) found (id, used_by) WHERE trash.id = found.id)
             UPDATE searches SET searched_at = $2, doubt = $3, has_failed = $4, census = $5, precedent = $6,
                 table_versions = $7 WHERE environment_id = $1",
        )
        .bind(self.environment.id)
        .bind(outcome.census.searched_at)
        .bind(&outcome.census.doubt)
        .bind(outcome.has_failed)
        .bind(Json(&outcome.census))
        .bind(Json(precedent))
        .bind(&outcome.table_versions)
        .bind(column(&outcome.trash, |entry| entry.0))
        .bind(column(&outcome.trash, |entry| entry.1.as_deref()))
        .execute(&mut *self.tx)
        .await?;
        Ok(())
    }
}

/// An entry of the trash that a search put there.
#[derive(Debug, sqlx::FromRow)]
pub struct Trashed {
    pub id: i64,
    /// Absolute.
    pub location: String,
    /// The latest search that looked for it again, and the use which that found.
    pub searched_at: Option<DateTime<Utc>>,
    pub used_by: Option<String>,
}

/// All such entries of an environment, or `only` those with some ids.
pub async fn trashed(
    connection: &mut PgConnection,
    environment: i64,
    only: Option<&[i64]>,
) -> Result<Vec<Trashed>> {
    let query = sqlx::query_as(
        "SELECT id, location, searched_at, used_by FROM trash WHERE environment_id = $1
           AND cause IN ('unreferenced_file', 'unreached_file') AND ($2::bigint[] IS NULL OR id = ANY ($2))",
    );
    Ok(query.bind(environment).bind(only).fetch_all(connection).await?)
}

/// Notes that something has come to use an entry of the trash since the latest search.
pub async fn note_trash_in_use(catalog: &Catalog, id: i64, used_by: &str) -> Result<()> {
    let update = sqlx::query("UPDATE trash SET used_by = $2 WHERE id = $1");
    update.bind(id).bind(used_by).execute(catalog.pool()).await?;
    Ok(())
}
