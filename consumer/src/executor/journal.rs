//! The catalog as the executor's journal. The facts and the mark share one transaction under the exclusive lock.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use offcut_rules::guards::Facts;
use offcut_rules::trash;
use offcut_shared::catalog::schema;
use offcut_shared::monitoring::class_totals;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Work;
use offcut_shared::queue::progress::{self, Findings};
use offcut_shared::queue::rates;
use offcut_shared::records::holds;
use offcut_shared::safety::deletions::outcomes::{self, Account};
use offcut_shared::safety::deletions::{self, DeletionState, Mark, Pending};
use offcut_shared::safety::fences;
use offcut_shared::safety::holds::Holds;
use offcut_shared::safety::leases::Lease;
use offcut_shared::safety::lock::Exclusive;
use offcut_shared::safety::mandate::Mandate;
use offcut_shared::safety::place::Place;
use offcut_shared::{Class, Code, Error, Result};
use offcut_storage::{Measure, Store, Survey};
use uuid::Uuid;

use super::check::{self, Candidate};
use super::{
    Action, Attempt, BATCH, Cleanup, Cleanups, Executor, Fate, Journal, LOCKED_BATCH, Stops, TimeLimit,
    billing, owner_file, release, remount,
};
use crate::ownership::{Held, Ownership, absence};
use crate::plan::Objection;
use crate::scope::Scope;

/// The journal of one batch of a job.
pub(crate) struct CatalogJournal<'a> {
    scope: &'a Scope,
    cleanups: Cleanups,
    lease: &'a Lease,
    principal: &'a str,
    /// False if the store goes on holding what is deleted.
    frees: bool,
    /// The catalog's time before the first location of the batch was measured.
    measured_at: DateTime<Utc>,
    /// The batch's first re-check saw every hold up to this one.
    newest_hold: OnceLock<i64>,
    /// The owner files that allowed the batch, the nearest first.
    owner_files: OnceLock<Vec<Held>>,
}

#[async_trait]
impl Journal for CatalogJournal<'_> {
    type Lock = Exclusive;

    fn action(&self, cause: &Cause) -> Option<&'static dyn Action> {
        self.cleanups.iter().find(|cleanup| cleanup.owns(cause)).map(|cleanup| cleanup.action())
    }

    fn locked_batch(&self) -> usize {
        if matches!(self.lease.job.work, Work::DeleteTangled) { BATCH } else { LOCKED_BATCH }
    }

    fn ownership<'a>(&'a self, _: &'a Store) -> Ownership<'a> {
        Ownership::of(self.scope)
    }

    /// Each job changes the token before its first batch. So a copy that was made with deletions nominated or started
    /// cannot go on with them once the original has.
    async fn confirm_root(&self, files: Vec<Held>, attempts: &mut [&mut Attempt]) -> Result<()> {
        let (scope, files) = (self.scope, self.owner_files.get_or_init(|| files));
        if !files.is_empty() && !scope.has_changed_tokens.load(Ordering::Relaxed) {
            // The re-check is about to halt such a job, which must write nothing.
            if Mandate::of(&mut *scope.catalog.connection().await?, &self.lease.job).await?.halt().is_some() {
                return Ok(());
            }
            owner_file::change_tokens(scope, files).await?;
            scope.has_changed_tokens.store(true, Ordering::Relaxed);
        }
        for is_resumed in [false, true] {
            let absent = Vec::from_iter(attempts.iter_mut().filter(|attempt| {
                // The rules have had their say about a backup whose files are missing.
                let is_unproven = attempt.cause().is_of_tables() || *attempt.cause() == Cause::EmptiedTrash;
                let proposal = &attempt.pending.proposal;
                let is_of_record = is_unproven
                    && proposal.record_id.is_some()
                    && proposal.identity.is_none_or(|had| had.files > 0);
                is_of_record
                    && attempt.is_resumed() == is_resumed
                    && attempt.measure.is_some_and(|found| found.files == 0)
            }));
            if !absent.is_empty()
                && let Some(doubt) = absence::doubt(scope, is_resumed).await?
            {
                absent.into_iter().for_each(|attempt| attempt.fate = Some(Fate::Kept(doubt.clone())));
            }
        }
        Ok(())
    }

    async fn facts(
        &self,
        attempts: &[&mut Attempt],
    ) -> Result<(Exclusive, Result<Vec<Facts<Objection>>, Fate>)> {
        let scope = self.scope;
        let mut lock = Exclusive::take(&scope.catalog, &scope.root).await?;
        self.lease.confirm(lock.connection()).await?;
        schema::require_current(lock.connection()).await?;
        let mandate = Mandate::of(lock.connection(), &self.lease.job).await?;
        self.newest_hold.get_or_init(|| mandate.newest_hold);
        let (now, before) = (&mandate.environment, &scope.environment);
        if !now.acts_like(before) {
            return Err(Code::EnvironmentChanged
                .error("the environment's root, options, trash, classes or spans changed meanwhile"));
        }
        if let Some(halt) = mandate.halt() {
            return Ok((lock, Err(Fate::Halted(halt))));
        }

        let pending = Vec::from_iter(attempts.iter().map(|attempt| &attempt.pending));
        let records = Vec::from_iter(pending.iter().filter_map(|pending| pending.record()));
        if mandate.newest_hold > 0 {
            holds::cover_sites(&mut lock.as_shared(), scope.environment.id, Some(&records)).await?;
        }
        let vetoes = self.vetoes(&mut lock, &pending).await?;
        let places = Vec::from_iter(attempts.iter().map(|attempt| &attempt.place));
        let own = Vec::from_iter(
            pending
                .iter()
                .filter(|pending| pending.state != DeletionState::Started)
                .map(|pending| pending.id),
        );
        let disturbed = fences::disturbed(lock.connection(), &places, &own, self.measured_at).await?;
        let candidates = Vec::from_iter(attempts.iter().map(|attempt| Candidate {
            place: &attempt.place,
            grounds: attempt.pending.proposal.grounds(attempt.is_resumed()),
            waits_in_place: attempt.pending.proposal.record_id.is_some() && self.trashes(attempt),
        }));
        let mut facts = check::facts(lock.connection(), scope, &candidates).await?;
        for (at, (facts, veto)) in facts.iter_mut().zip(vetoes).enumerate() {
            let (Pending { proposal, state, .. }, attempt) = (pending[at], &attempts[at]);
            facts.takes_files = proposal.takes_files && !attempt.is_rewritten();
            facts.veto = veto.or(facts.veto.take());
            facts.rival =
                (disturbed[at] && *state != DeletionState::Started).then_some(Objection::AnotherDeletion);
            // A resumed deletion meets its cutoff in the store, which names the file that is too new.
            facts.is_too_new = !attempt.is_resumed()
                && attempt.measure.is_some_and(|measure| check::is_too_new(&measure, proposal));
        }
        Ok((lock, Ok(facts)))
    }

    async fn mark(&self, mut lock: Exclusive, attempts: &mut [&mut Attempt]) -> Result<()> {
        let (job, mut waiting) = (&self.lease.job, Vec::new());
        for attempt in attempts.iter_mut() {
            match (&attempt.fate, &job.work, attempt.pending.state) {
                (Some(Fate::Waiting(_)), Work::Delete, DeletionState::Nominated) => {
                    waiting.push(attempt.pending.id)
                }
                (Some(Fate::Waiting(objection)), ..) => attempt.fate = Some(Fate::Kept(objection.clone())),
                _ => {}
            }
        }
        if !waiting.is_empty() {
            let tangled = job.of_whole_run(Work::DeleteTangled);
            deletions::hand_over(lock.connection(), &waiting, DeletionState::Nominated, &tangled).await?;
        }
        attempts
            .iter_mut()
            .filter(|attempt| attempt.has_passed())
            .for_each(|attempt| self.make_room_in_trash(attempt));
        let passed = attempts.iter().filter(|attempt| attempt.has_passed());
        let marks = Vec::from_iter(passed.map(|attempt| {
            let spared =
                if let Some(Fate::Spared(reason)) = &attempt.fate { Some(reason.as_str()) } else { None };
            let Measure { files, bytes, newest, .. } =
                attempt.measure.filter(|_| spared.is_none()).unwrap_or_default();
            Mark {
                pending: &attempt.pending,
                place: &attempt.place,
                spared,
                files,
                bytes,
                newest,
                identity: attempt.identity,
            }
        }));
        deletions::mark(&mut lock, job, &marks).await?;
        lock.commit().await
    }

    async fn release(&self, attempts: &mut [Attempt]) -> Result<()> {
        release::release(self.scope, self.lease, attempts).await
    }

    async fn stops(&self, places: &[&Place], requests: u32) -> Result<Stops> {
        let Self { scope, lease, .. } = self;
        let mut connection = scope.catalog.connection().await?;
        let mut mandate = Mandate::of(&mut connection, &lease.job).await?;
        if let Some(rate) = mandate.environment.delete_rate {
            let wait = rates::book(&mut connection, scope.environment.id, rate, requests).await?;
            drop(connection);
            lease
                .stop()
                .run_until_cancelled(tokio::time::sleep(wait))
                .await
                .ok_or_else(Error::interrupted)?;
            connection = scope.catalog.connection().await?;
            mandate = Mandate::of(&mut connection, &lease.job).await?;
        }
        let mut stops = Stops { all: mandate.halt().map(Fate::Halted), ..Stops::default() };
        let seen = self.newest_hold.get().copied().unwrap_or_default();
        if mandate.newest_hold > seen {
            let holds = Holds::load(&mut connection, &scope.root, seen).await?;
            stops.held.extend(
                (0..places.len()).filter_map(|at| Some((at, Objection::of_hold(scope, &holds, places[at])?))),
            );
        }
        drop(connection);
        if stops.all.is_none() {
            self.renew_owner_files().await?;
        }
        Ok(stops)
    }

    fn is_open(&self) -> bool {
        self.lease.is_held()
    }

    async fn end(&self, attempts: &mut [Attempt]) -> Result<()> {
        let Self { scope, lease, principal, frees, .. } = *self;
        self.doubt_absences(attempts).await;
        attempts.iter_mut().for_each(|attempt| attempt.postponed = self.postpones(attempt));
        // A request that failed may still have deleted something.
        let failed = attempts.iter_mut().filter(|attempt| {
            attempt.was_sent
                && !attempt.postponed
                && !attempt.is_change()
                && matches!(attempt.fate, Some(Fate::Failed(_)))
        });
        let (keys, failed): (Vec<_>, Vec<_>) =
            failed.filter_map(|attempt| Some((attempt.key.clone()?, attempt))).unzip();
        let is_own_root = async || keys.is_empty() || self.renew_owner_files().await.is_ok();
        let (was_own_root, rests) = (is_own_root().await, scope.store.survey(&keys).await);
        let is_same_root = was_own_root && is_own_root().await;
        for (attempt, rest) in failed.into_iter().zip(rests) {
            attempt.set_rest(rest.ok().filter(|_| is_same_root).map(|rest| rest.measure));
        }

        let (ended, mut findings) =
            (Vec::from_iter(attempts.iter().filter_map(Attempt::outcome)), Findings::default());
        if lease.job.run_id.is_some() {
            attempts.iter().for_each(|attempt| attempt.report(&scope.environment.root, &mut findings));
        }
        let mut tx = lease.begin().await?;
        let account = Account { environment: &scope.environment, principal, job: &lease.job, frees };
        outcomes::record(&mut tx, account, &ended).await?;
        let billed = attempts.iter().filter(|attempt| attempt.outcome().is_some());
        let totals =
            billed.flat_map(|attempt| billing::totals(&scope.environment, attempt, self.measured_at));
        class_totals::add(&mut tx, &Vec::from_iter(totals)).await?;
        // What waits in place needs no request, and nobody but a first attempt can have begun its move.
        let at_rest = attempts.iter().filter(|Attempt { pending, fate, .. }| {
            let is_alone =
                pending.waits_in_place() || (pending.trashed_until.is_some() && pending.started_at.is_none());
            is_alone && matches!(fate, Some(Fate::Gone | Fate::Spared(_)))
        });
        fences::lower(&mut tx, &Vec::from_iter(at_rest.map(|attempt| (attempt.pending.id, &attempt.place))))
            .await?;
        let gone = attempts.iter().filter(|attempt| matches!(attempt.fate, Some(Fate::Gone)));
        for (cleanup, own) in self.by_cleanup(gone.map(|attempt| &attempt.pending)) {
            cleanup.forget(scope, &mut tx, &own).await?;
        }
        progress::note(&mut tx, &lease.job, &findings).await?;
        tx.commit().await?;
        self.outrun_copies(attempts).await;
        Ok(())
    }
}

impl<'a> CatalogJournal<'a> {
    /// Begins a batch. Its locations must be measured after this.
    pub async fn new(
        scope: &'a Scope,
        cleanups: Cleanups,
        lease: &'a Lease,
        principal: &'a str,
        frees: bool,
    ) -> Result<Self> {
        let measured_at = scope.catalog.now().await?;
        Ok(Self {
            scope,
            cleanups,
            lease,
            principal,
            frees,
            measured_at,
            newest_hold: OnceLock::new(),
            owner_files: OnceLock::new(),
        })
    }

    /// Hands the batch to the executor. A caller that has measured the locations itself gives their `surveys`.
    pub async fn carry_out(
        self,
        pending: Vec<Pending>,
        surveys: Vec<Survey>,
        time_limit: Option<TimeLimit>,
    ) -> Result<Vec<Attempt>> {
        for (cleanup, own) in self.by_cleanup(pending.iter()) {
            cleanup.prepare(self.scope, &own).await?;
        }
        let mut attempts = Attempt::all(&self.scope.environment.root, pending).await?;
        attempts.iter_mut().zip(surveys).for_each(|(attempt, survey)| attempt.set_survey(survey));
        Executor { store: &self.scope.store, journal: &self, time_limit }.carry_out(attempts).await
    }

    /// Each cleanup that owns any of these deletions, with those that it owns.
    fn by_cleanup<'p>(
        &self,
        all: impl Iterator<Item = &'p Pending> + Clone,
    ) -> Vec<(&'static dyn Cleanup, Vec<&'p Pending>)> {
        let with_own = |cleanup: &&'static dyn Cleanup| {
            (*cleanup, Vec::from_iter(all.clone().filter(|pending| cleanup.owns(&pending.proposal.cause))))
        };
        self.cleanups.iter().map(with_own).filter(|(_, own)| !own.is_empty()).collect()
    }

    /// A deletion goes on as it began, even if the trash has been turned on or off since.
    fn trashes(&self, attempt: &Attempt) -> bool {
        match attempt.is_resumed() {
            true => attempt.pending.trashed_until.is_some(),
            false => self.scope.trashes(&attempt.pending.proposal),
        }
    }

    /// Says until when, and where, an attempt's location is to wait in the trash.
    fn make_room_in_trash(&self, attempt: &mut Attempt) {
        let environment = &self.scope.environment;
        let Some(span) = environment.trash.filter(|_| self.trashes(attempt)) else { return };
        let pending = &mut attempt.pending;
        pending.trashed_until =
            pending.trashed_until.max(Some(span.after(self.measured_at, environment.timezone)));
        if pending.proposal.record_id.is_none() && pending.trash_folder.is_none() {
            let folder = trash::new_folder(Uuid::new_v4().as_u128());
            pending.trash_folder = Some(format!("{}{folder}", environment.root.url()));
        }
    }

    async fn renew_owner_files(&self) -> Result<()> {
        for held in self.owner_files.get().into_iter().flatten() {
            Ownership::of(self.scope).renew(held).await?;
        }
        Ok(())
    }

    /// Files that were measured and then not found have gone only if the root is still the same.
    async fn doubt_absences(&self, attempts: &mut [Attempt]) {
        let absent = Vec::from_iter(attempts.iter_mut().filter(|attempt| {
            matches!(attempt.fate, Some(Fate::Gone))
                && attempt.measure.is_some_and(|measure| attempt.removed.0 < measure.files)
        }));
        if absent.is_empty() {
            return;
        }
        let (doubted, error) = match self.renew_owner_files().await {
            Ok(()) => (remount::found_again(&self.scope.store, absent).await, remount::error()),
            Err(error) => (absent, error),
        };
        doubted.into_iter().for_each(|attempt| attempt.fate = Some(Fate::Failed(error.clone())));
    }

    /// A copy that was made during the batch has not heard of the hold or the pause that stopped part of it. So the
    /// token changes once more.
    async fn outrun_copies(&self, attempts: &[Attempt]) {
        let was_stopped =
            attempts.iter().any(|attempt| matches!(attempt.fate, Some(Fate::Kept(_) | Fate::Halted(_))));
        let may_write = self.scope.has_changed_tokens.load(Ordering::Relaxed);
        let Some(files) = self.owner_files.get().filter(|_| was_stopped && may_write) else { return };
        if let Err(error) = owner_file::change_tokens(self.scope, files).await {
            tracing::warn!("The owner file keeps its token until the next run: {error}");
        }
    }

    /// A deletion needs its record to be there and due, enough evidence, and no objection from its own cleanup.
    async fn vetoes(&self, lock: &mut Exclusive, pending: &[&Pending]) -> Result<Vec<Option<Objection>>> {
        let mut vetoes =
            vec![
                Some(Objection::Doubt("no cleanup of this release deletes for its cause".into()));
                pending.len()
            ];
        for cause in BTreeSet::from_iter(pending.iter().map(|pending| &pending.proposal.cause)) {
            let Some(cleanup) = self.cleanups.iter().find(|cleanup| cleanup.owns(cause)) else { continue };
            let (places, own): (Vec<_>, Vec<_>) =
                pending.iter().copied().enumerate().filter(|(_, own)| own.proposal.cause == *cause).unzip();
            let lack = match check::require_evidence(lock.connection(), self.scope, cause).await {
                Err(error) if error.class() == Class::Refused => Some(Objection::Doubt(error.message)),
                enough => enough.map(|()| None)?,
            };
            for (at, veto) in places.into_iter().zip(cleanup.veto(self.scope, lock, &own).await?) {
                vetoes[at] = veto.or(lack.clone().filter(|_| pending[at].started_at.is_none()));
            }
        }
        let records = Vec::from_iter(pending.iter().filter_map(|pending| pending.record()));
        let mut due = deletions::due_records(lock, &records, self.scope.as_of).await?;
        for (pending, veto) in pending.iter().zip(&mut vetoes) {
            if pending.record().is_some_and(|record| !due.remove(&record)) {
                *veto = Some(Objection::Stale("its record is gone, or no longer due"));
            }
        }
        Ok(vetoes)
    }

    /// A run's job leaves to its next attempt whatever that may mend. A manual deletion has only one attempt.
    fn postpones(&self, attempt: &Attempt) -> bool {
        let Some(Fate::Failed(error)) = &attempt.fate else { return false };
        self.lease.job.run_id.is_some()
            && (error.is_interrupted() || (error.is_transient() && !self.lease.is_last_attempt()))
    }
}
