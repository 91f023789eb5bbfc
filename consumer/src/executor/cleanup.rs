//! What a kind of cleanup has to supply. Everything else is done for it.

use async_trait::async_trait;
use offcut_shared::Result;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::safety::deletions::Pending;
use offcut_shared::safety::lock::Exclusive;
use sqlx::PgConnection;

use super::Action;
use crate::plan::{FILE, Objection, Section};
use crate::scope::Scope;

/// The cleanups that a process knows, in the order of a plan.
pub type Cleanups = &'static [&'static dyn Cleanup];

/// How much work a plan is worth.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The plan is only counted, so it may leave out any slow step that can only keep more. It may also leave out
    /// changes, and say only that there may be some.
    Count,
    /// The plan is shown to a person.
    Preview,
    /// The plan is carried out. If `may_retry`, an error of the store's gets the job another attempt.
    Sweep { may_retry: bool },
}

/// A kind of garbage. It only proposes: the guards and the executor decide and act.
///
/// `S` is what it looks at. That is an environment, except for `prune`, which has no catalog.
#[async_trait]
pub trait Cleanup<S: Sync = Scope>: Sync {
    /// The name that its jobs are stored under.
    fn name(&self) -> &'static str;

    /// Whether a deletion with this cause is one of its own.
    fn owns(&self, cause: &Cause) -> bool;

    fn action(&self) -> &'static dyn Action;

    /// What the brake calls one of its items. With `None`, its items go even while a run is held.
    fn brake(&self) -> Option<&'static str> {
        Some(FILE)
    }

    /// Gathers what it knows only by looking at the whole environment. This comes once before each plan of all sites.
    async fn gather(&self, _scope: &S) -> Result<()> {
        Ok(())
    }

    /// All that a run should look at, in order, each with about how many items it has. `sites` narrows a run to
    /// those sites, unless it is empty.
    async fn subjects(&self, scope: &S, sites: &[String]) -> Result<Vec<(Subject, usize)>>;

    /// Says of everything in a page of subjects whether it stays or goes, and proposes to delete what goes.
    async fn plan(&self, scope: &S, page: &[Subject], depth: Depth) -> Result<Section>;

    /// Brings up to date what its veto rests on, just before each batch and with no lock held. An error stops the batch.
    async fn prepare(&self, _scope: &S, _deletions: &[&Pending]) -> Result<()> {
        Ok(())
    }

    /// Its last word on its own deletions, under the exclusive lock: an objection or none for each, in order.
    async fn veto(
        &self,
        _scope: &S,
        _lock: &mut Exclusive,
        deletions: &[&Pending],
    ) -> Result<Vec<Option<Objection>>> {
        Ok(vec![None; deletions.len()])
    }

    /// Drops what it has stored about locations that have gone, in the transaction that records their going.
    async fn forget(&self, _scope: &S, _tx: &mut PgConnection, _gone: &[&Pending]) -> Result<()> {
        Ok(())
    }
}
