//! What manual deletions share: those that a person asks for directly, outside any run.

use std::collections::BTreeMap;

use offcut_shared::catalog::{Catalog, identity};
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::job::Subject;
use offcut_shared::safety::deletions::{self, DeletionState, Pending};
use offcut_shared::safety::leases::{Lease, Wanted};
use offcut_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::cleanups::BUILT_IN;
use crate::executor::{Attempt, BATCH, CatalogJournal, Cleanup, Depth, Fate};
use crate::plan::Item;
use crate::scope::Scope;
use crate::{jobs, planner};

/// How many things an answer names in one list. It counts them all.
pub(crate) const NAMED: usize = 1000;

/// Something that was to go, and is still there.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Remaining {
    pub location: String,
    pub reason: String,
}

/// Refuses where nothing may be deleted, and finishes the calls whose processes died.
pub(crate) async fn prepare(
    catalog: &Catalog,
    environment: &Environment,
    stop: &CancellationToken,
) -> Result<()> {
    identity::require_original(&mut *catalog.connection().await?).await?;
    environment.refuse_if_paused()?;
    while let Some(lapsed) =
        Lease::take(catalog, Wanted::LapsedCall { environment: environment.id }, stop).await?
    {
        jobs::attempt(catalog, BUILT_IN, lapsed).await;
        if stop.is_cancelled() {
            return Err(Error::interrupted());
        }
    }
    Ok(())
}

/// Plans pages of cleanups, hands what goes to the executor, and keeps the tally.
pub(crate) struct Sweeper<'a> {
    pub scope: &'a Scope,
    lease: &'a Lease,
    principal: &'a str,
    frees: bool,
    /// How many deletions have run to their end.
    pub done: u64,
    pub files: u64,
    pub bytes: u64,
    /// Why each location that stayed did so.
    pub kept: BTreeMap<String, String>,
    /// How many of those stayed because something went wrong.
    pub failed: u64,
}

impl<'a> Sweeper<'a> {
    pub fn new(scope: &'a Scope, lease: &'a Lease, principal: &'a str, frees: bool) -> Self {
        Self { scope, lease, principal, frees, done: 0, files: 0, bytes: 0, kept: BTreeMap::new(), failed: 0 }
    }

    pub async fn sweep(&mut self, cleanup: &dyn Cleanup, page: &[Subject]) -> Result<()> {
        let section =
            planner::plan_page(self.scope, cleanup, page, Depth::Sweep { may_retry: false }).await?;
        self.failed += section.findings.failures.len() as u64;
        let (mut going, staying): (Vec<_>, Vec<_>) =
            section.items.into_iter().partition(|item| item.going().is_some());
        self.kept.extend(staying.into_iter().map(|item| (item.location, item.reason)));
        going.sort_by_key(|item| item.going().map(|proposal| proposal.wave));
        let mut tx = self.lease.begin().await?;
        let ids = deletions::nominate(
            &mut tx,
            &self.lease.job,
            &Vec::from_iter(going.iter().filter_map(Item::going)),
        )
        .await?;
        tx.commit().await?;
        self.carry_out(ids.into_iter().zip(going.into_iter().map(|item| item.location)).collect()).await
    }

    /// Tries again the failed deletions that `is_own` picks.
    pub async fn retry(&mut self, is_own: impl Fn(&Pending) -> bool) -> Result<()> {
        let (root, mut tx) = (&self.scope.environment.root, self.lease.begin().await?);
        let mut failed = deletions::failed(&mut tx, self.scope.environment.id, &[]).await?;
        failed.retain(is_own);
        let ids = Vec::from_iter(failed.iter().map(|pending| pending.id));
        let taken = deletions::hand_over(&mut tx, &ids, DeletionState::Failed, &self.lease.job).await?;
        tx.commit().await?;
        let mut shown = BTreeMap::from_iter(
            failed.iter().map(|pending| (pending.id, pending.proposal.shown(root).to_owned())),
        );
        self.carry_out(taken.into_iter().filter_map(|id| shown.remove_entry(&id)).collect()).await
    }

    /// Each deletion is given by its id, with its location as a person knows it.
    async fn carry_out(&mut self, all: Vec<(i64, String)>) -> Result<()> {
        for batch in all.chunks(BATCH) {
            let ids = Vec::from_iter(batch.iter().map(|one| one.0));
            let pending = deletions::pending(&mut *self.scope.catalog.connection().await?, &ids).await?;
            let mut shown = batch.iter().map(|one| &one.1);
            for wave in pending.chunk_by(|a, b| a.proposal.wave == b.proposal.wave) {
                self.go_on()?;
                let journal =
                    CatalogJournal::new(self.scope, BUILT_IN, self.lease, self.principal, self.frees).await?;
                for (attempt, shown) in
                    journal.carry_out(wave.to_vec(), Vec::new(), None).await?.iter().zip(&mut shown)
                {
                    self.count(attempt, shown);
                }
            }
        }
        self.go_on()
    }

    fn go_on(&self) -> Result<()> {
        self.lease.is_held().then_some(()).ok_or_else(Error::interrupted)
    }

    fn count(&mut self, attempt: &Attempt, shown: &str) {
        // A deletion into the trash that is only now finished has deleted nothing.
        let (files, bytes) = if attempt.pending.trashed_until.is_none() { attempt.counted() } else { (0, 0) };
        (self.files, self.bytes) = (self.files + files, self.bytes + bytes);
        let reason = match &attempt.fate {
            Some(Fate::Spared(reason)) if attempt.is_rewritten() => reason.clone(),
            Some(Fate::Gone | Fate::Spared(_)) => {
                self.done += 1;
                if attempt.pending.proposal.cause != Cause::ErasedVersions {
                    self.kept.remove(shown);
                }
                return;
            }
            Some(Fate::Kept(objection) | Fate::Waiting(objection)) => objection.words(self.scope.audience),
            Some(Fate::Halted(halt)) => halt.to_string(),
            Some(Fate::Newer(key)) => format!("{key} was written after its deletion began"),
            Some(Fate::Undone { reason, .. }) => reason.clone(),
            Some(Fate::Failed(error)) => error.to_string(),
            Some(Fate::OutOfTime) | None => "the call ended first".into(),
        };
        self.failed += u64::from(matches!(attempt.fate, Some(Fate::Failed(_) | Fate::Halted(_))));
        self.kept.insert(shown.into(), reason);
    }
}

/// Turns an interruption into `false`, so that the caller can still say what was done.
pub(crate) fn is_complete(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if error.is_interrupted() => Ok(false),
        other => other.map(|()| true),
    }
}
