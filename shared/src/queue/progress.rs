//! How jobs move a run along: plan, then pages of sweep and delete, then tangled deletions, then the scan.

use serde_json::{Value, json};
use sqlx::PgConnection;
use uuid::Uuid;

use super::runs::{self, Run, RunState};
use super::{announcements, approvals, jobs};
use crate::catalog::Transaction;
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::job::{Job, Work};
use crate::records::environments;
use crate::safety::deletions::{self, outcomes};
use crate::safety::mandate::Halt;
use crate::{Result, audit};

/// How many warnings, and how many failures, a run keeps. The log has them all.
pub(crate) const SHOWN: usize = 100;

/// What a person should hear about. A failure makes the run partial.
#[derive(Debug, Default)]
pub struct Findings {
    pub warnings: Vec<String>,
    pub failures: Vec<String>,
}

impl Findings {
    pub fn absorb(&mut self, other: Self) {
        self.warnings.extend(other.warnings);
        self.failures.extend(other.failures);
    }
}

pub async fn note(tx: &mut PgConnection, job: &Job, findings: &Findings) -> Result<()> {
    let Findings { warnings, failures } = findings;
    if warnings.is_empty() && failures.is_empty() {
        return Ok(());
    }
    sqlx::query(
        "UPDATE runs SET warnings = (warnings || $2)[:$6], warning_count = warning_count + $3,
             failures = (failures || $4)[:$6], failure_count = failure_count + $5 WHERE id = $1",
    )
    .bind(job.run_id)
    .bind(&warnings[..warnings.len().min(SHOWN)])
    .bind(warnings.len() as i64)
    .bind(&failures[..failures.len().min(SHOWN)])
    .bind(failures.len() as i64)
    .bind(SHOWN as i32)
    .execute(tx)
    .await?;
    Ok(())
}

/// What the plan job found.
pub struct Planned {
    pub totals: Value,
    pub report_only: bool,
    pub held_because: Option<String>,
    pub not_freed_because: Option<String>,
}

pub async fn set_plan(tx: &mut PgConnection, run: Uuid, planned: Planned) -> Result<()> {
    sqlx::query("UPDATE runs SET plan = $2, report_only = $3, held_because = $4, not_freed_because = $5 WHERE id = $1")
        .bind(run)
        .bind(planned.totals)
        .bind(planned.report_only)
        .bind(planned.held_because)
        .bind(planned.not_freed_because)
        .execute(tx)
        .await?;
    Ok(())
}

/// Ends a run's job in a transaction that has confirmed its lease. `halt` cancels the run, and says why.
/// Gives the run if this was its last job.
pub async fn finish(
    mut tx: Transaction,
    job: &Job,
    findings: &Findings,
    halt: Option<Halt>,
) -> Result<Option<Run>> {
    let Some(run_id) = job.run_id else { return Ok(None) };
    note(&mut tx, job, findings).await?;
    let run = runs::locked(&mut tx, run_id).await?;
    let environment = environments::by_id(&mut tx, job.environment_id).await?;
    let left = halt.map(|halt| halt.to_string()).or(findings.failures.last().cloned());
    let left = left.as_deref().unwrap_or("its job ended first");
    outcomes::abandon(&mut tx, &environment, &run.principal, job, left).await?;
    let end = "UPDATE jobs SET ended_at = now(), lease = NULL WHERE id = $1";
    sqlx::query(end).bind(job.id).execute(&mut *tx).await?;
    let mut ended = None;
    if run.state == RunState::Cancelled {
        wind_down(&mut tx, &environment, &run, "the run was cancelled").await?;
    } else if let Some(reason) = halt {
        let warnings = vec![format!("the run stopped because {reason}")];
        note(&mut tx, job, &Findings { warnings, failures: Vec::new() }).await?;
        cancel(&mut tx, &run, &run.principal, &reason.to_string()).await?;
    } else if !has_open_jobs(&mut tx, run_id).await? && !add_next_stage(&mut tx, &run, job).await? {
        ended = Some(close(&mut tx, &environment, run).await?);
    }
    tx.commit().await?;
    Ok(ended)
}

pub(crate) async fn has_open_jobs(tx: &mut PgConnection, run: Uuid) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM jobs WHERE run_id = $1 AND ended_at IS NULL)";
    Ok(sqlx::query_scalar(query).bind(run).fetch_one(tx).await?)
}

async fn add_next_stage(tx: &mut PgConnection, run: &Run, last: &Job) -> Result<bool> {
    let tangled = last.of_whole_run(Work::DeleteTangled);
    if !deletions::of_job(tx, tangled.id, false).await?.is_empty() && jobs::add(tx, &[tangled]).await? > 0 {
        return Ok(true);
    }
    Ok(run.plan.is_some() && jobs::add(tx, &[last.of_whole_run(Work::Scan)]).await? > 0)
}

async fn close(tx: &mut PgConnection, environment: &Environment, mut run: Run) -> Result<Run> {
    run.state = match run {
        Run { plan: None, .. } => RunState::Failed,
        Run { held_because: Some(_), .. } => RunState::Held,
        Run { failure_count: 0, .. } => RunState::Succeeded,
        _ => RunState::Partial,
    };
    if run.state != RunState::Held {
        approvals::release(tx, &[run.id]).await?;
    }
    let close = "WITH trimmed AS (DELETE FROM jobs WHERE run_id = $1)
        UPDATE runs SET state = $2, ended_at = clock_timestamp() WHERE id = $1";
    sqlx::query(close).bind(run.id).bind(run.state).execute(&mut *tx).await?;
    let detail = json!({
        "run": run.id, "state": run.state, "records_deleted": run.records_deleted,
        "files_deleted": run.files_deleted, "bytes_deleted": run.bytes_deleted,
        "files_trashed": run.files_trashed, "bytes_trashed": run.bytes_trashed, "files_moved": run.files_moved,
        "versions_deleted": run.versions_deleted, "uploads_aborted": run.uploads_aborted,
    });
    audit::record(tx, Event::RunEnded, Some(environment), &run.principal, detail).await?;
    announcements::missing_backups(tx, &run).await?;
    announcements::outcome(tx, run.id).await?;
    Ok(run)
}

/// Cancels a run that the caller has locked.
pub(crate) async fn cancel(tx: &mut PgConnection, run: &Run, principal: &str, reason: &str) -> Result<()> {
    let cancel = "UPDATE runs SET state = 'cancelled', ended_at = clock_timestamp() WHERE id = $1";
    sqlx::query(cancel).bind(run.id).execute(&mut *tx).await?;
    approvals::release(tx, &[run.id]).await?;
    let environment = environments::by_id(tx, run.environment_id).await?;
    let detail = json!({ "run": run.id, "reason": reason });
    audit::record(tx, Event::RunCancelled, Some(&environment), principal, detail).await?;
    wind_down(tx, &environment, run, reason).await?;
    announcements::outcome(tx, run.id).await
}

/// Removes the jobs of a cancelled run that nobody holds. A worker that holds one calls this again when it is done.
async fn wind_down(tx: &mut PgConnection, environment: &Environment, run: &Run, reason: &str) -> Result<()> {
    let idle = "DELETE FROM jobs WHERE id IN (
        SELECT id FROM jobs WHERE run_id = $1 AND lease IS NULL FOR UPDATE SKIP LOCKED) RETURNING *";
    let mut jobs: Vec<Job> = sqlx::query_as(idle).bind(run.id).fetch_all(&mut *tx).await?;
    if !has_open_jobs(tx, run.id).await? {
        jobs.extend(jobs.first().map(|job| job.of_whole_run(Work::DeleteTangled)));
    }
    for job in jobs.iter().filter(|job| matches!(job.work, Work::Delete | Work::DeleteTangled)) {
        outcomes::abandon(tx, environment, &run.principal, job, reason).await?;
    }
    Ok(())
}

/// Notes why a scan could not read parts of the root. Each cause counts as a warning.
pub async fn note_unreadable(tx: &mut PgConnection, job: &Job, causes: &[String]) -> Result<()> {
    let note =
        sqlx::query("UPDATE runs SET unreadable = $2, warning_count = warning_count + $3 WHERE id = $1");
    note.bind(job.run_id)
        .bind(&causes[..causes.len().min(SHOWN)])
        .bind(causes.len() as i64)
        .execute(tx)
        .await?;
    Ok(())
}

/// Notes how many of the backups that a run keeps are missing, and how many are suspect.
pub async fn note_keepers(tx: &mut PgConnection, job: &Job, missing: usize, suspect: usize) -> Result<()> {
    let note = sqlx::query("UPDATE runs SET missing = $2, suspect = $3 WHERE id = $1");
    note.bind(job.run_id).bind(missing as i64).bind(suspect as i64).execute(tx).await?;
    Ok(())
}
