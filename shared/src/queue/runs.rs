//! Runs, as people start, read and steer them. How jobs move a run along is in [`super::progress`].

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::PgConnection;
use uuid::Uuid;

use super::{announcements, approvals, jobs, progress};
use crate::catalog::{Catalog, Transaction, column, identity, schema};
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::job::{Job, Lane};
use crate::protocol::paging::{Cursor, Page, parsed};
use crate::protocol::{Audience, named_enum};
use crate::records::environments;
use crate::{Code, Error, Result, audit};

named_enum! {
    Trigger { Schedule, Manual, Queue }
}

named_enum! {
    RunState { Queued, Running, Held, Succeeded, Partial, Failed, Cancelled }
}

impl RunState {
    pub fn is_active(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Run {
    pub id: Uuid,
    #[serde(skip)]
    number: i64,
    #[serde(skip)]
    pub environment_id: i64,
    pub environment: String,
    pub trigger: Trigger,
    /// The key that its request gave. Null for a scheduled run, and for one that was given none.
    pub key: Option<String>,
    pub slot: Option<DateTime<Utc>>,
    pub as_of: DateTime<Utc>,
    pub state: RunState,
    pub principal: String,
    /// Empty for the whole environment.
    pub sites: Vec<String>,
    #[serde(skip)]
    pub requested_approval: bool,
    /// Whether the brake is lifted.
    pub approved: bool,
    /// Whether it may delete only the items that a person was shown.
    #[serde(skip)]
    pub is_bound: bool,
    /// It only planned and scanned, because of the environment's mode.
    pub report_only: bool,
    pub held_because: Option<String>,
    /// The totals that it counted before its first deletion.
    #[schema(value_type = Option<Object>)]
    pub plan: Option<Value>,
    pub records_deleted: i64,
    pub files_deleted: i64,
    pub bytes_deleted: i64,
    /// What it put in the trash. None of that is counted as deleted until the trash is emptied.
    pub files_trashed: i64,
    pub bytes_trashed: i64,
    /// Until this time all that it put in the trash can be brought back. Null if it put nothing there.
    pub trashed_until: Option<DateTime<Utc>>,
    /// What it moved to colder classes.
    pub files_moved: i64,
    pub bytes_moved: i64,
    /// Old versions and delete markers. None of them is counted as a deleted file.
    pub versions_deleted: i64,
    pub uploads_aborted: i64,
    /// How many of the done backups that it keeps are not in storage.
    pub missing: i64,
    /// How many of the backups that it keeps look broken.
    pub suspect: i64,
    /// Set if the store still holds and bills what was deleted.
    pub not_freed_because: Option<String>,
    pub warning_count: i64,
    /// The first 100.
    pub warnings: Vec<String>,
    /// Why the scan could not read parts of the root. [`Self::shown_to`] adds these to the warnings.
    #[serde(skip)]
    unreadable: Vec<String>,
    pub failure_count: i64,
    /// The first 100.
    pub failures: Vec<String>,
    /// Why one of its jobs is waiting for another attempt.
    pub retrying_because: Option<String>,
    pub created_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
}

impl Run {
    /// A scan reads the whole root, so what it could not read may be anyone's, and a tenant is not told.
    pub fn shown_to(mut self, audience: Audience) -> Self {
        self.warnings.extend(self.unreadable.drain(..).map(|cause| match audience {
            Audience::Instance => format!("the scan is incomplete: {cause}"),
            Audience::Tenant => "the scan is incomplete".into(),
        }));
        self.warnings.truncate(progress::SHOWN);
        self
    }
}

macro_rules! select_runs {
    ($rest:literal) => {
        concat!(
            "SELECT r.*, (SELECT name FROM environments WHERE id = r.environment_id) AS environment,
                 (SELECT error FROM jobs WHERE run_id = r.id AND ended_at IS NULL AND error IS NOT NULL LIMIT 1)
                     AS retrying_because
             FROM runs r WHERE ",
            $rest
        )
    };
}

fn missing(id: Uuid) -> Error {
    Code::RunNotFound.error(format!("there is no run {id}"))
}

pub async fn get(catalog: &Catalog, id: Uuid) -> Result<Run> {
    read(&mut *catalog.connection().await?, id).await
}

pub(super) async fn read(connection: &mut PgConnection, id: Uuid) -> Result<Run> {
    sqlx::query_as(select_runs!("id = $1"))
        .bind(id)
        .fetch_optional(connection)
        .await?
        .ok_or_else(|| missing(id))
}

pub(crate) async fn locked(tx: &mut PgConnection, id: Uuid) -> Result<Run> {
    let query = sqlx::query_as(select_runs!("id = $1 FOR NO KEY UPDATE"));
    query.bind(id).fetch_optional(tx).await?.ok_or_else(|| missing(id))
}

/// Newest first.
pub async fn list(
    catalog: &Catalog,
    environment: Option<&Environment>,
    cursor: &Cursor,
) -> Result<Page<Run>> {
    let [before] = cursor.parts()?;
    let query = sqlx::query_as(select_runs!(
        "($1::bigint IS NULL OR environment_id = $1) AND ($2::bigint IS NULL OR number < $2)
         ORDER BY number DESC LIMIT $3"
    ));
    let query = query.bind(environment.map(|environment| environment.id)).bind(parsed::<i64>(before)?);
    let found = query.bind(cursor.fetch()).fetch_all(catalog.pool()).await?;
    Ok(cursor.page(found, |run: &Run| run.number.to_string()))
}

/// Records one run for each slot that has none, and cancels the held runs that they replace.
pub async fn schedule(tx: &mut PgConnection, slots: &[(&Environment, DateTime<Utc>)]) -> Result<usize> {
    let id = |environment: &Environment, slot: DateTime<Utc>| {
        Uuid::new_v5(&environment.uid, format!("slot/{}", slot.timestamp()).as_bytes())
    };
    let added: Vec<(Uuid, i64, DateTime<Utc>, Vec<Uuid>)> = sqlx::query_as(
        "WITH added AS (
             INSERT INTO runs (trigger, principal, id, environment_id, slot, as_of)
             SELECT 'schedule', 'scheduler', *, slot FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[]) g (id, e, slot)
             ON CONFLICT DO NOTHING RETURNING id, environment_id, created_at
         ), replaced AS (
             UPDATE runs SET state = 'cancelled'
             WHERE state = 'held' AND environment_id = ANY (ARRAY(SELECT environment_id FROM added))
             RETURNING id, environment_id
         ), released AS (
             DELETE FROM shown_items WHERE run_id = ANY (ARRAY(SELECT id FROM replaced))
         ), logged AS (
             INSERT INTO audit (event, environment_id, environment, principal, detail)
             SELECT 'RUN_CANCELLED', e.id, e.name, 'scheduler', jsonb_build_object('run', r.id)
             FROM replaced r JOIN environments e ON e.id = r.environment_id
         )
         SELECT *, ARRAY(SELECT id FROM replaced WHERE environment_id = added.environment_id) FROM added",
    )
    .bind(column(slots, |(environment, slot)| id(environment, *slot)))
    .bind(column(slots, |(environment, _)| environment.id))
    .bind(column(slots, |(_, slot)| *slot))
    .fetch_all(&mut *tx)
    .await?;
    let plans =
        column(&added, |&(run, environment, now, _)| Job::plan(environment, run, 0, Lane::Scheduled, now));
    jobs::add(tx, &plans).await?;
    for &replaced in added.iter().flat_map(|(.., replaced)| replaced) {
        announcements::outcome(tx, replaced).await?;
    }
    Ok(added.len())
}

/// One key in one environment is one run, whoever sends it.
pub(super) fn id_of_key(environment: &Environment, key: &str) -> Uuid {
    Uuid::new_v5(&environment.uid, format!("key/{key}").as_bytes())
}

/// Records a run that a person asked for. If the key has one already, gives that.
pub async fn request(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    key: Option<&str>,
    sites: &[String],
    approve: bool,
    shown: Option<&[String]>,
) -> Result<Run> {
    let id = key.map_or_else(Uuid::new_v4, |key| id_of_key(environment, key));
    let mut tx = catalog.begin().await?;
    schema::require_current(&mut tx).await?;
    let insert = sqlx::query_scalar(
        "INSERT INTO runs (id, environment_id, trigger, as_of, principal, sites, requested_approval, approved, key)
         VALUES ($1, $2, 'manual', now(), $3, $4, $5, $5, $6) ON CONFLICT DO NOTHING RETURNING created_at",
    );
    let insert = insert.bind(id).bind(environment.id).bind(principal).bind(sites).bind(approve).bind(key);
    if let Some(now) = insert.fetch_optional(&mut *tx).await? {
        environment.refuse_if_paused()?;
        jobs::add(&mut tx, &[Job::plan(environment.id, id, 0, Lane::Manual, now)]).await?;
        let mut detail = json!({ "run": id, "sites": sites, "approved": approve });
        if let Some(shown) = shown {
            approvals::bind(&mut tx, id, shown).await?;
            detail["delete"] = shown.len().into();
        }
        audit::record(&mut tx, Event::RunRequested, Some(environment), principal, detail).await?;
    }
    commit(tx, id).await
}

async fn commit(mut tx: Transaction, id: Uuid) -> Result<Run> {
    let run = read(&mut tx, id).await?;
    tx.commit().await?;
    Ok(run)
}

/// Lifts the brake of a held run. The run plans again, and deletes only what was due when it was held.
pub async fn approve(catalog: &Catalog, principal: &str, id: Uuid) -> Result<Run> {
    reopen(catalog, principal, id, true, None).await
}

/// Has a run that failed, wholly or partly, or was cancelled, plan again as of the same time.
pub async fn retry(catalog: &Catalog, principal: &str, id: Uuid) -> Result<Run> {
    reopen(catalog, principal, id, false, None).await
}

/// Approves or retries a run. Given the items that a person was `shown`, with their bytes, it deletes no others.
pub async fn reopen(
    catalog: &Catalog,
    principal: &str,
    id: Uuid,
    approve: bool,
    shown: Option<(&[String], i64)>,
) -> Result<Run> {
    use RunState::{Cancelled, Failed, Held, Partial};
    let (states, event, rule): (&[_], _, _) = match approve {
        true => (&[Held], Event::RunApproved, "only a held run can be approved"),
        false => (
            &[Failed, Partial, Cancelled],
            Event::RunRetried,
            "only a failed, partial or cancelled run can be retried",
        ),
    };
    let mut tx = catalog.begin().await?;
    schema::require_current(&mut tx).await?;
    identity::require_original(&mut tx).await?;
    let run = locked(&mut tx, id).await?;
    if !states.contains(&run.state) {
        return Err(Code::WrongRunState.error(format!("run {id} is {}: {rule}", run.state)));
    }
    if progress::has_open_jobs(&mut tx, id).await? {
        return Err(Code::WrongRunState.error(format!("run {id} is still stopping: try again in a moment")));
    }
    let environment = environments::by_id(&mut tx, run.environment_id).await?;
    environment.refuse_if_paused()?;
    // An approval was for the plan of its time, so a retry meets the brake again.
    let (round, now): (i32, _) = sqlx::query_as(
        "UPDATE runs SET state = 'queued', round = round + 1, approved = $2, is_bound = is_bound AND $2,
             held_because = NULL, plan = NULL, awaits_turn = false,
             warnings = '{}', unreadable = '{}', warning_count = 0, failures = '{}', failure_count = 0, ended_at = NULL
         WHERE id = $1 RETURNING round, now()",
    )
    .bind(id)
    .bind(approve)
    .fetch_one(&mut *tx)
    .await?;
    jobs::add(&mut tx, &[Job::plan(environment.id, id, round, Lane::Manual, now)]).await?;
    let mut detail = json!({ "run": id });
    if let Some((items, bytes)) = shown {
        approvals::bind(&mut tx, id, items).await?;
        (detail["delete"], detail["bytes_to_delete"]) = (items.len().into(), bytes.into());
    } else if let Some(plan) = run.plan.filter(|_| approve) {
        (detail["delete"], detail["bytes_to_delete"]) =
            (plan["delete"].clone(), plan["bytes_to_delete"].clone());
    }
    audit::record(&mut tx, event, Some(&environment), principal, detail).await?;
    commit(tx, id).await
}

/// Discards what the run has nominated. Deletions under way stop at their next batch.
pub async fn cancel(catalog: &Catalog, principal: &str, id: Uuid) -> Result<Run> {
    let mut tx = catalog.begin().await?;
    let run = locked(&mut tx, id).await?;
    if !run.state.is_active() && run.state != RunState::Held {
        return Err(Code::WrongRunState.error(format!("run {id} has already ended: it is {}", run.state)));
    }
    progress::cancel(&mut tx, &run, principal, "the run was cancelled").await?;
    commit(tx, id).await
}
