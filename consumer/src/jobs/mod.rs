//! One attempt at a job: doing it, and deciding what follows if that fails.

mod delete;
mod plan;
mod scan;
mod sweep;

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use offcut_shared::catalog::{Catalog, Transaction, schema};
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::job::Work;
use offcut_shared::queue::manual_deletions;
use offcut_shared::queue::progress::{self, Findings};
use offcut_shared::queue::runs::{self, Run, Trigger};
use offcut_shared::safety::leases::{Lease, MAX_ATTEMPTS};
use offcut_shared::safety::mandate::{Halt, Mandate};
use offcut_shared::{Code, Error, Result};
use tracing::{Instrument, field};

use crate::executor::Cleanups;
use crate::scope::Scope;

/// How long a process that is told to stop waits for the answers to delete requests that it has sent.
pub const DRAIN: Duration = Duration::from_secs(10);

/// Takes the job as far as it will go. If this process dies, the lease runs out and another worker goes on.
pub async fn attempt(catalog: &Catalog, cleanups: Cleanups, lease: Lease) {
    let job = &lease.job;
    let run = job.run_id.map(field::display);
    let span =
        tracing::warn_span!("job", kind = job.work.kind(), id = %job.id, run, environment = field::Empty);
    let attempt = async {
        let drain = if matches!(job.work, Work::Delete | Work::DeleteTangled | Work::Call(_)) {
            DRAIN
        } else {
            Duration::ZERO
        };
        let working = AssertUnwindSafe(Box::pin(work(catalog, cleanups, &lease))).catch_unwind();
        let working = working.map(|result| result.unwrap_or(Err(Code::Internal.error("the job panicked"))));
        let Err(error) = until_stopped(&lease, drain, working).await else { return };
        if let Err(trouble) = recover(catalog, &lease, &error).await {
            tracing::warn!("The job failed ({error}), and goes on when its lease ends ({trouble})");
        }
    };
    attempt.instrument(span).await;
}

/// Does `work` while the lease lasts, and for at most `drain` after the process is told to stop.
pub async fn until_stopped<T>(
    lease: &Lease,
    drain: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        result = lease.during(work) => result,
        () = lease.stop().cancelled().then(|()| tokio::time::sleep(drain)) => Err(Error::interrupted()),
    }
}

async fn work(catalog: &Catalog, cleanups: Cleanups, lease: &Lease) -> Result<()> {
    let job = &lease.job;
    if job.attempts > MAX_ATTEMPTS {
        return Err(Code::JobFailed.error("its workers stopped answering each time"));
    }
    let mandate = Mandate::of(&mut *catalog.connection().await?, job).await?;
    tracing::Span::current().record("environment", mandate.environment.name.as_str());
    let Some(run) = job.run_id else {
        return delete::adopt(catalog, cleanups, lease, mandate.environment).await;
    };
    let run = runs::get(catalog, run).await?;
    let halt = mandate.halt();
    // In report mode a run that no person started still plans and scans.
    let only_looks = matches!(job.work, Work::Plan | Work::Scan)
        && run.trigger != Trigger::Manual
        && run.state.is_active();
    if halt.is_some() && !only_looks {
        return finish(lease.begin().await?, lease, &Findings::default(), halt).await;
    }
    let mut scope = Scope::open(catalog, mandate.environment, run.as_of).await?;
    (scope.audience, scope.asked_at) = (Audience::Tenant, Some(job.turn));
    match &job.work {
        Work::Plan => plan::plan(&scope, cleanups, lease, &run, halt).await,
        Work::Sweep { ids, .. } => sweep::sweep(&scope, cleanups, lease, &run, ids).await,
        Work::Scan => scan::scan(&scope, lease, &run).await,
        Work::Delete | Work::DeleteTangled | Work::Call(_) => {
            delete::delete(&scope, cleanups, lease, &run).await
        }
    }
}

async fn finish(tx: Transaction, lease: &Lease, findings: &Findings, halt: Option<Halt>) -> Result<()> {
    if let Some(run) = progress::finish(tx, &lease.job, findings, halt).await? {
        let Run { state, records_deleted: records, files_deleted: files, bytes_deleted: bytes, .. } = run;
        tracing::info!(records, files, bytes, "The run ended: {state}");
    }
    Ok(())
}

async fn recover(catalog: &Catalog, lease: &Lease, error: &Error) -> Result<()> {
    if error.is_interrupted() {
        return lease.release().await;
    }
    if schema::require_current(&mut *catalog.connection().await?).await.is_err() {
        tracing::error!("{error}");
        return lease.release().await;
    }
    if error.is_transient() && !lease.is_last_attempt() {
        let backoff = lease.retry(error).await?;
        tracing::warn!("Attempt {} failed, and the next is in {backoff:.1?}: {error}", lease.job.attempts);
        return Ok(());
    }
    let failure = format!("a {} job failed: {error}", lease.job.work.kind());
    tracing::error!("{failure}");
    match &lease.job.work {
        Work::Call(call) => manual_deletions::finish(lease, call, false, Some(error.to_string())).await,
        _ => {
            finish(
                lease.begin().await?,
                lease,
                &Findings { failures: vec![failure], ..Findings::default() },
                None,
            )
            .await
        }
    }
}
