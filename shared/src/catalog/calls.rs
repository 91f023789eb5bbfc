//! Calls: deletions that a person asked for directly. Each is a leased job, so that whoever finishes it, its
//! own process or a worker, writes its one audit event.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sqlx::PgConnection;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{
    Catalog, audit, endings,
    environments::{self, Environment},
    jobs::{Job, Lane, Work},
    leases::Lease,
};
use crate::Result;

/// How many locations an event names.
pub(super) const NAMED: i32 = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub principal: String,
    pub as_of: DateTime<Utc>,
    pub event: String,
    /// What the event says besides the tally.
    pub detail: Map<String, Value>,
}

pub async fn begin(
    catalog: &Catalog,
    environment: &Environment,
    call: Call,
    stop: &CancellationToken,
) -> Result<Lease> {
    let (id, turn, environment_id) = (Uuid::new_v4(), call.as_of, environment.id);
    let job = Job {
        id,
        environment_id,
        run_id: None,
        work: Work::Call(call),
        lane: Lane::Manual,
        turn,
        attempts: 1,
    };
    Lease::create(catalog, job, stop).await
}

pub async fn count_kept(tx: &mut PgConnection, job: &Job, kept: usize) -> Result<()> {
    sqlx::query("UPDATE jobs SET kept = kept + $2 WHERE id = $1")
        .bind(job.id)
        .bind(kept as i64)
        .execute(tx)
        .await?;
    Ok(())
}

/// Ends the call and writes its event.
pub async fn finish(lease: &Lease, call: &Call, complete: bool, error: Option<String>) -> Result<()> {
    let mut tx = lease.begin().await?;
    let environment = environments::by_id(&mut tx, lease.job.environment_id).await?;
    let note = error.as_deref().unwrap_or("the call ended first");
    endings::abandon(&mut tx, &environment, &call.principal, &lease.job, note).await?;
    let tally: sqlx::types::Json<Map<String, Value>> = sqlx::query_scalar(
        "DELETE FROM jobs WHERE id = $1 RETURNING jsonb_build_object(
             'count', deleted, 'files', files_deleted, 'bytes', bytes_deleted, 'kept', kept,
             'locations', locations, 'more_locations', deleted - cardinality(locations))",
    )
    .bind(lease.job.id)
    .fetch_one(&mut *tx)
    .await?;
    let mut detail = call.detail.clone();
    detail.extend(tally.0);
    detail.insert("complete".into(), complete.into());
    detail.extend(error.map(|error| ("error".into(), error.into())));
    audit::record(&mut tx, &call.event, Some(&environment), &call.principal, detail.into()).await?;
    Ok(tx.commit().await?)
}
