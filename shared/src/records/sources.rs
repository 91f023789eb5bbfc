//! Each environment's source: its definition, and how its last sync went. What was read is in
//! [`super::mirror`].

use chrono::{DateTime, Utc};
use offcut_rules::location::Reading;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::catalog::Catalog;
use crate::protocol::environment::Environment;
use crate::safety::place::Place;
use crate::safety::protections::FOLLOWED;
use crate::{Code, Error, Result};

#[derive(Debug, Clone, Default, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Source {
    #[serde(skip)]
    pub environment_id: i64,
    #[serde(skip)]
    pub environment_uid: Uuid,
    pub environment: String,
    #[schema(value_type = Object)]
    pub definition: Value,
    pub set_at: DateTime<Utc>,
    /// When the sync that is mirrored began.
    pub read_at: DateTime<Utc>,
    /// Whether the environment's root has changed since.
    #[serde(skip)]
    pub moved: bool,
    /// The buckets that it is known to point into.
    #[serde(skip)]
    pub spaces: Vec<String>,
    /// Rows and files that cannot be judged, and so are kept.
    pub problem_count: i64,
    /// The first of them.
    pub problems: Vec<String>,
    /// What else its last sync had to say.
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub doubts: Vec<String>,
}

impl Source {
    /// Each reason, apart from its parts' counts, why nothing without a record is deleted in its buckets.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        self.doubts.iter().map(|doubt| {
            format!(
                "nothing without a record is deleted in the buckets of environment {}, because {doubt}",
                self.environment
            )
        })
    }

    /// Whether it is known to point into the bucket of a root.
    pub fn points_at(&self, root: &Place) -> bool {
        root.readings().any(|root| self.spaces.iter().any(|space| space == root.space()))
    }
}

/// How much of a source is mirrored.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
#[schema(as = SourceCounts)]
pub struct Counts {
    pub sites: i64,
    pub backups: i64,
    pub references: i64,
}

macro_rules! select_sources {
    ($rest:literal) => {
        concat!(
            "SELECT s.environment_id, e.name AS environment, s.definition, s.set_at, s.read_at,
                    s.root <> e.root AS moved, s.problem_count, s.problems, s.warnings, e.uid AS environment_uid,
                    s.lasting_doubts || s.doubts AS doubts,
                    s.spaces || ARRAY(SELECT split_part(reading, '/', 1) COLLATE \"default\" FROM uses
                                      WHERE owner = e.id AND kind = 'root') AS spaces
             FROM sources s JOIN environments e ON e.id = s.environment_id ",
            $rest
        )
    };
}

pub async fn all(catalog: &Catalog) -> Result<Vec<Source>> {
    Ok(sqlx::query_as(select_sources!("ORDER BY e.id")).fetch_all(catalog.pool()).await?)
}

/// The sources that have any of their own [`Source::doubts`].
pub async fn in_doubt(connection: &mut PgConnection) -> Result<Vec<Source>> {
    let query = sqlx::query_as(select_sources!("WHERE s.lasting_doubts || s.doubts <> '{}' ORDER BY e.id"));
    Ok(query.fetch_all(connection).await?)
}

pub async fn find(connection: &mut PgConnection, environment: i64) -> Result<Option<Source>> {
    let query = sqlx::query_as(select_sources!("WHERE e.id = $1")).bind(environment);
    Ok(query.fetch_optional(connection).await?)
}

pub async fn get(catalog: &Catalog, environment: &Environment) -> Result<Source> {
    find(&mut *catalog.connection().await?, environment.id).await?.ok_or_else(|| missing(environment))
}

pub(crate) fn missing(environment: &Environment) -> Error {
    let name = &environment.name;
    Code::SourceNotFound.error_in(name, format!("environment {name} has no source"))
}

pub async fn counts(catalog: &Catalog, environment: &Environment) -> Result<Counts> {
    let query = sqlx::query_as(
        "SELECT count(DISTINCT site_id) AS sites, count(*) AS backups,
                (SELECT count(*) FROM source_locations
                 WHERE environment_id = $1 AND kind = 'reference' AND vanished_at IS NULL AND note <> $2) AS \"references\"
         FROM backups WHERE environment_id = $1 AND origin <> ''",
    );
    Ok(query.bind(environment.id).bind(FOLLOWED).fetch_one(catalog.pool()).await?)
}

/// Whether an environment's own source names any location as a reference.
pub async fn has_references(connection: &mut PgConnection, environment: i64) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM source_locations
        WHERE environment_id = $1 AND kind = 'reference' AND vanished_at IS NULL)";
    Ok(sqlx::query_scalar(query).bind(environment).fetch_one(connection).await?)
}

/// The policies that a source has given to sites, each with how many.
pub async fn policies(catalog: &Catalog, environment: &Environment) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "SELECT policy, count(*) FROM sites JOIN policies p ON p.name = policy
         WHERE environment_id = $1 AND from_source GROUP BY policy",
    );
    Ok(query.bind(environment.id).fetch_all(catalog.pool()).await?)
}

/// Notes that a person means to give an environment its first source. Only the success of that, or the source's
/// removal, takes the note away, so it also outlasts a process that is killed.
/// It gives false, and notes nothing, if the environment has a source.
pub async fn note_attempt(catalog: &Catalog, environment: &Environment) -> Result<bool> {
    let note = "INSERT INTO source_attempts SELECT $1 WHERE NOT EXISTS (SELECT FROM sources WHERE environment_id = $1)
        ON CONFLICT (environment_id) DO UPDATE SET at = now()";
    Ok(sqlx::query(note).bind(environment.id).execute(catalog.pool()).await?.rows_affected() > 0)
}

/// When a person last failed to give an environment a source, if it still has none.
pub async fn attempted_at(catalog: &Catalog, environment: &Environment) -> Result<Option<DateTime<Utc>>> {
    let query = sqlx::query_scalar("SELECT at FROM source_attempts WHERE environment_id = $1");
    Ok(query.bind(environment.id).fetch_optional(catalog.pool()).await?)
}

/// The ids and names of the environments that still lack their first source, and whose roots overlap this one.
pub async fn attempts_at(connection: &mut PgConnection, root: &Place) -> Result<Vec<(i64, String)>> {
    let query = sqlx::query_as(
        "SELECT e.id, e.name FROM source_attempts a JOIN environments e ON e.id = a.environment_id
         WHERE NOT EXISTS (SELECT FROM sources WHERE environment_id = e.id)
           AND EXISTS (SELECT FROM uses, unnest($1::text[]) asked
                       WHERE owner = e.id AND kind = 'root' AND (reading ^@ asked OR asked ^@ reading) OFFSET 0)
         ORDER BY e.id",
    );
    Ok(query.bind(Vec::from_iter(root.readings().map(Reading::as_str))).fetch_all(connection).await?)
}

/// Refuses a change to a policy that the next sync would silently undo.
pub(crate) async fn refuse_mirrored_site(
    tx: &mut PgConnection,
    environment: &Environment,
    site: &str,
) -> Result<()> {
    let query = sqlx::query("SELECT FROM sites WHERE environment_id = $1 AND name = $2 AND from_source");
    if query.bind(environment.id).bind(site).fetch_optional(tx).await?.is_none() {
        return Ok(());
    }
    Err(Code::SiteFromSource.error_in(
        &environment.name,
        format!("the site {site:?} takes its policy from the source: change it there"),
    ))
}
