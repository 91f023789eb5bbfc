//! The one path to a change in storage. For each batch of deletions, the executor:
//!
//! 1. measures the locations;
//! 2. reads the owner files, and has the journal change their tokens ([`owner_file`]), and leaves out what the store
//!    has locked;
//! 3. has the journal gather the facts under its lock, rules on them, and has the journal mark those that pass;
//! 4. has each source give up the rows that the marked records only mirrored ([`release`]);
//! 5. applies the action with no lock held, through a gate that can stop it between requests ([`gate`]);
//! 6. has the journal record the outcomes.
//!
//! Where the trash is on, the mark also makes an entry. In step 5 a record's files then stay where they are, and files
//! with no record move into the trash. [`restore`] moves those back.
//!
//! A proposal may be of a change that leaves the present files: a move to another class, the deletion of old versions,
//! or the abort of uploads. It takes the same steps, and what is measured is what it has still to change.

mod action;
mod attempt;
mod billing;
pub mod check;
mod cleanup;
mod crowds;
mod gate;
mod journal;
pub mod owner_file;
mod release;
mod remount;
pub(crate) mod restore;
pub mod scratch;

pub use action::{Action, Cleared};
pub(crate) use attempt::{Attempt, Fate};
pub use cleanup::{Cleanup, Cleanups, Depth};
pub(crate) use gate::{Stops, TimeLimit};
pub(crate) use journal::CatalogJournal;

use std::collections::BTreeSet;

use self::action::{ClearedMoves, Relocate};
use self::gate::Watch;
use async_trait::async_trait;
use offcut_rules::guards::{self, Facts};
use offcut_shared::protocol::cause::Cause;
use offcut_shared::safety::place::Place;
use offcut_shared::{Class, Result};
use offcut_storage::Store;

use crate::ownership::{self, Held, OwnerSurveys, Ownership};
use crate::plan::Objection;
use crate::scope::storage_error;

/// Locations measured and removed together: as many as one bulk request takes.
pub(crate) const BATCH: usize = 1000;
/// Locations checked in one hold of the lock, while writers in the same bucket wait.
pub(crate) const LOCKED_BATCH: usize = 250;
pub(crate) const LEFT_TO_ANOTHER: &str = "its files belong to another record too, and go when that one does";
pub(crate) const REWRITTEN: &str =
    "it was written again or changed while it was in the trash, so only its entry goes";

/// Where the executor gets its facts, and writes down what it does. That is the catalog, except for `prune`.
#[async_trait]
pub(crate) trait Journal: Sync {
    /// While this is held, the facts stay true.
    type Lock: Send;

    /// The action of the cleanup that owns a cause.
    fn action(&self, cause: &Cause) -> Option<&'static dyn Action>;

    /// Whose deletions these are. With no catalog, only the installation's name is compared.
    fn ownership<'a>(&'a self, store: &'a Store) -> Ownership<'a> {
        Ownership::by_name(store)
    }

    /// Does whatever else shows that the root is this journal's, given the owner files that allow deleting in it.
    async fn confirm_root(&self, _files: Vec<Held>, _attempts: &mut [&mut Attempt]) -> Result<()> {
        Ok(())
    }

    /// Takes the lock, and gives the facts about each attempt, in order. It may instead give the fate of them all.
    async fn facts(
        &self,
        attempts: &[&mut Attempt],
    ) -> Result<(Self::Lock, Result<Vec<Facts<Objection>>, Fate>)>;

    /// Records the start of the attempts that have passed, and lets go of the lock.
    async fn mark(&self, lock: Self::Lock, attempts: &mut [&mut Attempt]) -> Result<()>;

    /// Whether a request to the store may be sent at this instant.
    fn is_open(&self) -> bool;

    /// How many attempts are ruled on together.
    fn locked_batch(&self) -> usize {
        LOCKED_BATCH
    }

    /// Gives a fate to each marked attempt that must not go on to its files.
    async fn release(&self, _attempts: &mut [Attempt]) -> Result<()> {
        Ok(())
    }

    /// Says what has to stop before a batch of so many requests is sent for these places. It may wait.
    async fn stops(&self, _places: &[&Place], _requests: u32) -> Result<Stops> {
        Ok(Stops::default())
    }

    async fn end(&self, _attempts: &mut [Attempt]) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Executor<'a, J> {
    pub store: &'a Store,
    pub journal: &'a J,
    pub time_limit: Option<TimeLimit>,
}

impl<J: Journal> Executor<'_, J> {
    /// Gives every attempt its fate. After an error, those that were marked stay started for the next attempt.
    pub async fn carry_out(&self, mut attempts: Vec<Attempt>) -> Result<Vec<Attempt>> {
        let owner_surveys = self.measure(&mut attempts).await;
        let mut open = Vec::from_iter(attempts.iter_mut().filter(|attempt| attempt.fate.is_none()));
        match self.check_owners(&mut open, owner_surveys).await {
            Err(refusal) if refusal.class() == Class::Refused => return Err(refusal),
            Err(error) => {
                // What was measured may have been another root.
                for attempt in open {
                    (attempt.measure, attempt.fate) = (None, Some(Fate::Failed(error.clone())));
                }
            }
            Ok(()) => {}
        }
        self.confirm_absences(&mut attempts).await;
        self.keep_locked(&mut attempts).await;
        for attempts in attempts.chunks_mut(self.journal.locked_batch()) {
            self.clear(attempts.iter_mut().filter(|attempt| attempt.fate.is_none()).collect()).await?;
        }
        self.journal.release(&mut attempts).await?;
        self.trash(&mut attempts).await;
        for cause in BTreeSet::from_iter(attempts.iter().map(|attempt| attempt.cause().clone())) {
            self.act(&cause, &mut attempts).await;
        }
        self.journal.end(&mut attempts).await?;
        Ok(attempts)
    }

    /// It gives what the same listings showed of owner files.
    async fn measure(&self, attempts: &mut [Attempt]) -> OwnerSurveys {
        let unmeasured = attempts.iter_mut().filter(|attempt| attempt.measure.is_none());
        let (changing, deleting): (Vec<_>, Vec<_>) =
            unmeasured.filter(|attempt| attempt.key.is_some()).partition(|attempt| attempt.is_change());
        let keys = Vec::from_iter(deleting.iter().filter_map(|attempt| attempt.key.clone()));
        let changes = Vec::from_iter(
            changing
                .iter()
                .filter_map(|attempt| attempt.key.clone().zip(attempt.pending.proposal.change.as_deref())),
        );
        let owner_files = ownership::files_beside(self.store, &keys);
        let mut surveys = self.store.survey(&[&keys[..], &owner_files].concat()).await;
        let owner_surveys = owner_files.into_iter().zip(surveys.split_off(keys.len())).collect();
        surveys.extend(self.store.survey_changes(&changes).await);
        for (attempt, survey) in deleting.into_iter().chain(changing).zip(surveys) {
            match survey {
                Ok(survey) => attempt.set_survey(survey),
                Err(error) => attempt.fate = Some(Fate::Failed(storage_error(error))),
            }
        }
        owner_surveys
    }

    /// This comes after the measuring, so that a root which was swapped before that cannot pass for an empty location.
    async fn check_owners(&self, attempts: &mut [&mut Attempt], seen: OwnerSurveys) -> Result<()> {
        if attempts.is_empty() {
            return Ok(());
        }
        let ownership = self.journal.ownership(self.store);
        self.journal.confirm_root(ownership.require().await?, attempts).await?;
        let guarded = attempts
            .iter_mut()
            .filter(|attempt| !attempt.pending.proposal.is_trash_folder(self.store.root()));
        let (keys, attempts): (Vec<_>, Vec<_>) =
            guarded.filter_map(|attempt| Some((attempt.key.clone()?, attempt))).unzip();
        for (attempt, objection) in
            attempts.into_iter().zip(ownership.objections(&Vec::from_iter(&keys), seen).await?)
        {
            let inside =
                attempt.measure.filter(|measure| measure.holds_own_folder).map(|_| ownership::own_folder());
            let fate = objection
                .map_or_else(|error| Some(Fate::Failed(error)), |found| found.or(inside).map(Fate::Kept));
            attempt.fate = attempt.fate.take().or(fate);
        }
        Ok(())
    }

    /// A resumed deletion counts as gone whatever it no longer finds, so a measure that was wrong must be dropped.
    async fn confirm_absences(&self, attempts: &mut [Attempt]) {
        let absent = attempts.iter_mut().filter(|attempt| attempt.measure.is_some_and(|own| own.files == 0));
        for attempt in remount::found_again(self.store, absent.collect()).await {
            (attempt.measure, attempt.fate) = (None, Some(Fate::Failed(remount::error())));
        }
    }

    /// This comes before the mark, so that what the store has locked keeps its record and its source's row.
    async fn keep_locked(&self, attempts: &mut [Attempt]) {
        let (places, surveyed): (Vec<_>, Vec<_>) = attempts
            .iter()
            .enumerate()
            .filter_map(|(at, attempt)| Some((at, attempt.files_to_go()?)))
            .unzip();
        if surveyed.is_empty() {
            return;
        }
        let locks = self.store.locks(&surveyed).await;
        for (at, lock) in places.into_iter().zip(locks) {
            attempts[at].fate = match lock {
                Ok(reason) => reason.map(|reason| Fate::Kept(Objection::Doubt(reason.into()))),
                Err(error) => Some(Fate::Failed(storage_error(error))),
            };
        }
    }

    /// The re-check. An attempt that it leaves with no fate is marked, and may lose its files.
    async fn clear(&self, mut attempts: Vec<&mut Attempt>) -> Result<()> {
        let (lock, facts) = self.journal.facts(&attempts).await?;
        let fates = match facts {
            Ok(facts) => guards::rule(&facts)
                .into_iter()
                .zip(&attempts)
                .map(|(ruling, attempt)| attempt.fate_under(ruling))
                .collect(),
            Err(fate) => vec![Some(fate); attempts.len()],
        };
        attempts.iter_mut().zip(fates).for_each(|(attempt, fate)| attempt.fate = fate);
        self.journal.mark(lock, &mut attempts).await?;
        attempts.into_iter().for_each(|attempt| attempt.marked = attempt.has_passed());
        Ok(())
    }

    /// Gives their fates to the marked attempts that go into the trash, so that no cleanup's action is applied to them.
    async fn trash(&self, attempts: &mut [Attempt]) {
        attempts.iter_mut().for_each(Attempt::leave_in_place);
        let moving =
            attempts.iter_mut().filter_map(|attempt| Some((attempt.take_move(self.store.root())?, attempt)));
        let (moves, moving): (Vec<_>, Vec<_>) = moving.unzip();
        if !moves.is_empty() {
            let watch = Watch::new(
                self.journal,
                moving.iter().map(|attempt| &attempt.place).collect(),
                self.time_limit,
            );
            let removals = Relocate.apply(self.store, ClearedMoves(moves), &watch).await;
            watch.into_stops().settle(moving, removals);
        }
    }

    async fn act(&self, cause: &Cause, attempts: &mut [Attempt]) {
        let cleared = attempts
            .iter_mut()
            .filter(|attempt| attempt.cause() == cause && attempt.pending.trashed_until.is_none());
        let (targets, cleared): (Vec<_>, Vec<_>) =
            cleared.filter_map(|attempt| Some((attempt.take_target()?, attempt))).unzip();
        let Some(action) = self.journal.action(cause).filter(|_| !targets.is_empty()) else { return };
        let watch =
            Watch::new(self.journal, cleared.iter().map(|attempt| &attempt.place).collect(), self.time_limit);
        let removals = action.apply(self.store, Cleared(targets), &watch).await;
        watch.into_stops().settle(cleared, removals);
    }
}
