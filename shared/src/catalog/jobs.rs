//! Jobs: pages of work, and when a message is owed for each. Who holds one is in [`super::leases`].

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, types::Json};
use uuid::Uuid;

use super::{Catalog, calls::Call, column, named_enum};
use crate::Result;

/// The version of a message, and of [`Work`]. A worker leaves any other to one that knows it.
pub const VERSION: i32 = 1;

named_enum! {
    Lane { Manual, Scheduled }
}

impl Lane {
    pub const BY_PRIORITY: [Self; 2] = [Self::Manual, Self::Scheduled];
}

#[derive(Debug, Clone, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Work {
    /// Counts the plan, applies the brake, and splits the rest into pages.
    Plan,
    SweepSites {
        ids: Vec<i64>,
    },
    SweepTables {
        ids: Vec<i64>,
    },
    /// Carries out the deletions that name this job.
    Delete,
    /// After every page, carries out the deletions that waited for one in another page.
    DeleteTangled,
    Scan,
    Call(Call),
}

impl Work {
    pub fn kind(&self) -> &'static str {
        self.into()
    }
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Job {
    pub id: Uuid,
    pub environment_id: i64,
    pub run_id: Option<Uuid>,
    #[sqlx(json)]
    pub work: Work,
    pub lane: Lane,
    pub turn: DateTime<Utc>,
    pub attempts: i32,
}

impl Job {
    /// The first job of a round of a run.
    pub(super) fn plan(environment_id: i64, run: Uuid, round: i32, lane: Lane, now: DateTime<Utc>) -> Self {
        let id = Uuid::new_v5(&run, format!("plan/{round}").as_bytes());
        Self { id, environment_id, run_id: Some(run), work: Work::Plan, lane, turn: now, attempts: 0 }
    }

    /// A job that follows from this one. Each page waits a second longer, so that the first pages of other
    /// environments come before the last of a large one.
    pub fn then(&self, work: Work, page: usize) -> Self {
        let id = Uuid::new_v5(&self.id, format!("{}/{page}", work.kind()).as_bytes());
        Self { id, work, turn: self.turn + TimeDelta::seconds(page as i64), attempts: 0, ..self.clone() }
    }

    /// The run's one job of this kind.
    pub fn of_whole_run(&self, work: Work) -> Self {
        let id = Uuid::new_v5(&self.run_id.unwrap_or(self.id), work.kind().as_bytes());
        Self { id, work, attempts: 0, ..self.clone() }
    }
}

/// Adds the jobs that do not exist yet, and counts them.
pub async fn add(tx: &mut PgConnection, jobs: &[Job]) -> Result<u64> {
    let insert = sqlx::query(
        "INSERT INTO jobs (version, send_at, id, environment_id, run_id, work, lane, turn)
         SELECT $1, now(), * FROM unnest($2::uuid[], $3::bigint[], $4::uuid[], $5::jsonb[], $6::text[], $7::timestamptz[])
         ON CONFLICT DO NOTHING",
    )
    .bind(VERSION)
    .bind(column(jobs, |job| job.id))
    .bind(column(jobs, |job| job.environment_id))
    .bind(column(jobs, |job| job.run_id))
    .bind(column(jobs, |job| Json(&job.work)))
    .bind(column(jobs, |job| job.lane.to_string()))
    .bind(column(jobs, |job| job.turn));
    Ok(insert.execute(tx).await?.rows_affected())
}

/// The id, version and delivery number of jobs that are owed a message. Each is owed another after half a
/// lease, unless a worker has taken it by then.
pub(crate) async fn take_unsent(catalog: &Catalog, lane: Lane, room: i64) -> Result<Vec<(Uuid, i32, i32)>> {
    let query = sqlx::query_as(
        "WITH sent AS (
             UPDATE jobs SET deliveries = deliveries + 1, send_at = now() + make_interval(secs => $3)
             WHERE id = ANY (ARRAY(SELECT id FROM jobs WHERE lane = $1 AND ended_at IS NULL AND send_at <= now()
                                   ORDER BY turn LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED))
             RETURNING id, version, deliveries, turn)
         SELECT id, version, deliveries FROM sent ORDER BY turn",
    );
    Ok(query
        .bind(lane)
        .bind(room)
        .bind(catalog.lease().as_secs_f64() / 2.0)
        .fetch_all(catalog.pool())
        .await?)
}
