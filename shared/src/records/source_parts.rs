//! A source's `[backups]` and `[[references]]` parts, each counted alone, and what storage had of each.

use std::fmt;

use chrono::{DateTime, Utc};
use offcut_rules::evidence::{self, Fall, History, Sighting};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;
use crate::catalog::{Catalog, column};
use crate::safety::place::Place;

/// The number of the `[backups]` part. The `[[references]]` parts follow it.
pub const BACKUPS: i32 = 0;

/// The `[iceberg]` parts count from this number.
pub const FIRST_ICEBERG: i32 = 1_000_001;

/// What one sync counted in a part.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub number: i32,
    pub table: String,
    pub rows: i64,
    pub located: i64,
    pub inside_root: i64,
    pub sample: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
#[schema(as = SourcePart)]
pub struct Part {
    #[serde(skip)]
    pub source_id: i64,
    /// The environment whose source it is a part of.
    #[serde(skip)]
    pub environment: String,
    /// 0 is `[backups]`, the `[[references]]` parts count from 1, and the `[iceberg]` parts from 1,000,001.
    pub number: i32,
    pub table: String,
    pub rows: i64,
    /// The rows that name a location.
    pub located: i64,
    pub inside_root: i64,
    /// How many of the locations inside the root were last looked for in storage. A large part is sampled.
    pub looked_for: i64,
    pub found: i64,
    pub missing_examples: Vec<String>,
    #[serde(skip)]
    #[sqlx(json)]
    history: History,
}

impl Part {
    pub fn name(&self) -> String {
        match self.number {
            BACKUPS => format!("[backups] ({})", self.table),
            FIRST_ICEBERG.. => format!("[iceberg] ({})", self.table),
            number => format!("[[references]] {number} ({})", self.table),
        }
    }

    /// Says how the part has shrunk, if a person has to confirm that.
    pub fn fall(&self) -> Option<String> {
        let Fall { from, to } = self.history.fall?;
        Some(format!(
            "in the source of environment {}, {} fell from {from} rows with a location to {to}, so nothing \
             without a record is deleted in its buckets until the source is set again",
            self.environment,
            self.name()
        ))
    }

    /// Says how storage contradicts the part, if it does.
    pub fn absence(&self) -> Option<String> {
        evidence::is_mostly_missing(self.looked_for, self.found).then(|| {
            format!(
                "in the source of environment {}, {} names locations that are not in storage ({} of the {} looked \
                 for, such as {}), so nothing without a record is deleted here until `location` or the root is \
                 corrected, or the source is trusted",
                self.environment,
                self.name(),
                self.looked_for - self.found,
                self.looked_for,
                self.missing_examples.join(", ")
            )
        })
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, inside_root, found, looked_for, .. } = self;
        let name = self.name();
        write!(
            f,
            "{name}: rows {rows}, inside the root {inside_root}, found in storage {found} of {looked_for}"
        )
    }
}

/// `$1` is the environment in whose root the parts were looked for.
macro_rules! select_parts {
    ($condition:literal) => {
        concat!(
            "SELECT p.environment_id AS source_id, e.name AS environment, p.number, p.table_name AS \"table\", p.rows,
                    p.located, p.inside_root, p.history, coalesce(l.looked_for, 0) AS looked_for,
                    coalesce(l.found, 0) AS found, coalesce(l.missing_examples, '{}') AS missing_examples
             FROM source_parts p JOIN environments e ON e.id = p.environment_id
             LEFT JOIN source_lookups l ON (l.environment_id, l.source_id, l.number) = ($1, p.environment_id, p.number)
             WHERE ",
            $condition,
            " ORDER BY p.environment_id <> $1, p.environment_id, p.number"
        )
    };
}

/// The parts of an environment's own source.
pub async fn of(connection: &mut PgConnection, environment: i64) -> Result<Vec<Part>> {
    Ok(sqlx::query_as(select_parts!("p.environment_id = $1")).bind(environment).fetch_all(connection).await?)
}

/// The parts of every source that is known to point into the bucket of an environment's root.
pub async fn pointing_at(connection: &mut PgConnection, environment: i64, root: &Place) -> Result<Vec<Part>> {
    // OFFSET keeps the look at `uses` a probe of its index, which matters under the exclusive lock.
    let query = sqlx::query_as(select_parts!(
        "l.source_id IS NOT NULL
         OR EXISTS (SELECT FROM sources WHERE environment_id = p.environment_id AND spaces && $2)
         OR EXISTS (SELECT FROM uses WHERE owner = p.environment_id AND split_part(reading, '/', 1) = ANY ($2) OFFSET 0)"
    ));
    let spaces = Vec::from_iter(root.readings().map(|reading| reading.space()));
    Ok(query.bind(environment).bind(spaces).fetch_all(connection).await?)
}

pub async fn sample(catalog: &Catalog, part: &Part) -> Result<Vec<String>> {
    let query =
        sqlx::query_scalar("SELECT sample FROM source_parts WHERE environment_id = $1 AND number = $2");
    Ok(query.bind(part.source_id).bind(part.number).fetch_optional(catalog.pool()).await?.unwrap_or_default())
}

/// Records what an environment's root had of a part's sample.
pub async fn record_lookup(catalog: &Catalog, environment: i64, part: &Part) -> Result<()> {
    sqlx::query(
        "INSERT INTO source_lookups SELECT $1, environment_id, number, $4, $5, $6
         FROM source_parts WHERE environment_id = $2 AND number = $3 FOR KEY SHARE
         ON CONFLICT (environment_id, source_id, number)
         DO UPDATE SET looked_for = $4, found = $5, missing_examples = $6",
    )
    .bind(environment)
    .bind(part.source_id)
    .bind(part.number)
    .bind(part.looked_for)
    .bind(part.found)
    .bind(&part.missing_examples)
    .execute(catalog.pool())
    .await?;
    Ok(())
}

/// What a sync knows beyond its tallies.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    pub at: DateTime<Utc>,
    /// When the undo period that ends now began.
    pub since: DateTime<Utc>,
    /// The rows of `[backups]` that Offcut has deleted since the sync before.
    pub deleted: i64,
    /// Those of them that this sync still saw.
    pub leaving: i64,
}

/// Forgets the parts' histories, because a person has vouched for the source as it is now.
pub(super) async fn forget(tx: &mut PgConnection, environment: i64) -> Result<()> {
    sqlx::query("DELETE FROM source_parts WHERE environment_id = $1").bind(environment).execute(tx).await?;
    Ok(())
}

/// Forgets the parts that a new definition no longer has.
pub(super) async fn forget_others(tx: &mut PgConnection, environment: i64, tallies: &[Tally]) -> Result<()> {
    let forget = sqlx::query(
        "DELETE FROM source_parts WHERE environment_id = $1
             AND (number, table_name) NOT IN (SELECT * FROM unnest($2::integer[], $3::text[]))",
    );
    let (numbers, tables) =
        (column(tallies, |tally| tally.number), column(tallies, |tally| tally.table.as_str()));
    forget.bind(environment).bind(numbers).bind(tables).execute(tx).await?;
    Ok(())
}

/// Starts the histories of a source that an earlier release mirrored, from what that release left.
pub(super) async fn start_from_mirror(
    tx: &mut PgConnection,
    environment: i64,
    tallies: &[Tally],
) -> Result<()> {
    sqlx::query(
        "INSERT INTO source_parts
         SELECT $1, number, name, 0, 0, 0, '{}', jsonb_build_object('peaks', '[]'::jsonb, 'count', CASE number
             WHEN 0 THEN (SELECT count(*) FROM backups WHERE environment_id = $1 AND origin <> '')
             ELSE (SELECT count(*) FROM source_locations WHERE environment_id = $1 AND kind = 'reference' AND note = name)
                 / count(*) OVER (PARTITION BY name, number = 0) END)
         FROM unnest($2::integer[], $3::text[]) given (number, name) ON CONFLICT DO NOTHING",
    )
    .bind(environment)
    .bind(column(tallies, |tally| tally.number))
    .bind(column(tallies, |tally| tally.table.as_str()))
    .execute(tx)
    .await?;
    Ok(())
}

/// Adds a sync's tallies to the parts' histories.
pub(super) async fn record(
    tx: &mut PgConnection,
    environment: i64,
    tallies: &[Tally],
    Circumstances { at, since, deleted, leaving }: Circumstances,
) -> Result<()> {
    let before = of(tx, environment).await?;
    for tally in tallies {
        let (deleted, leaving) = if tally.number == BACKUPS { (deleted, leaving) } else { (0, 0) };
        let earlier = before.iter().find(|part| part.number == tally.number);
        let history = earlier.map(|part| part.history.clone()).unwrap_or_default();
        sqlx::query(
            "INSERT INTO source_parts VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (environment_id, number)
             DO UPDATE SET rows = $4, located = $5, inside_root = $6, sample = $7, history = $8",
        )
        .bind(environment)
        .bind(tally.number)
        .bind(&tally.table)
        .bind(tally.rows)
        .bind(tally.located)
        .bind(tally.inside_root)
        .bind(&tally.sample)
        .bind(Json(history.after(Sighting { count: tally.located - leaving, deleted, at, since })))
        .execute(&mut *tx)
        .await?;
    }
    Ok(())
}
