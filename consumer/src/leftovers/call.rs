//! A manual deletion: nominates the leftovers that it finds, and hands them to the executor.

use std::collections::{BTreeSet, HashMap};

use offcut_rules::layout::table_directory;
use offcut_rules::root::Key;
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::event::Event;
use offcut_shared::protocol::job::Call;
use offcut_shared::queue::manual_deletions;
use offcut_shared::records::positions;
use offcut_shared::safety::deletions::{self, DeletionState, Pending, Proposal};
use offcut_shared::safety::leases::Lease;
use offcut_shared::{Class, Code, Error, Result};
use serde_json::Map;
use tokio_util::sync::CancellationToken;

use super::{Candidates, Examiner, Leftover, Leftovers, Pace, Query, Search, iceberg_directories};
use crate::cleanups::BUILT_IN;
use crate::executor::{Attempt, CatalogJournal, Fate, TimeLimit, check};
use crate::ownership::preview;
use crate::scope::Scope;
use crate::{jobs, manual};

/// How many approved locations an audit event names. It counts them all.
const AUDITED: usize = 10_000;

#[derive(Debug, Default, Clone)]
pub struct Consent {
    /// Goes on even though the whole catalog holds no table and no reference.
    pub allow_empty_catalog: bool,
    /// Deletes nothing but these locations, which a person was shown.
    pub shown: Option<Vec<String>>,
}

impl Consent {
    /// The keys that may go, if a person chose any. A list may come from anywhere, so it is checked.
    fn approved(
        &self,
        environment: &Environment,
        query: &Query,
        is_of_any_layout: bool,
    ) -> Result<Option<BTreeSet<Key>>> {
        let prefix = query.prefix(&environment.root)?;
        let key = |location: &String| {
            let key = Key::listed(environment.root.shorten(location)).filter(|_| !location.contains('\0'));
            let key = match query.search {
                Search::Orphans => key
                    .map(Key::into_directory)
                    .filter(|key| is_of_any_layout || table_directory(key.as_str()) == Some(key.as_str())),
                Search::Unrecorded { .. } => key.filter(|key| {
                    !key.is_directory()
                        && prefix.as_ref().is_some_and(|prefix| key.as_str().starts_with(prefix))
                }),
            };
            let cause =
                || format!("{location:?} is not one that this search could list: give it as it was listed");
            key.ok_or_else(|| Code::InvalidLocation.error(cause()))
        };
        self.shown.as_ref().map(|shown| shown.iter().map(key).collect()).transpose()
    }
}

/// Deletes leftovers. Unless it is refused at the outset, it writes one audit event however it ends.
pub async fn delete(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    query: Query,
    consent: Consent,
    stop: &CancellationToken,
) -> Result<Leftovers> {
    query.check()?;
    let approved =
        consent.approved(environment, &query, query.is_of_any_layout(catalog, environment).await?)?;
    manual::prepare(catalog, environment, stop).await?;
    let pace = Pace::new(query.time_limit);
    let opening = open(catalog, environment, &query, consent.allow_empty_catalog, approved.as_ref());
    let opened = stop.run_until_cancelled(opening).await;
    let opened = match opened.unwrap_or(Err(Error::interrupted())) {
        Err(refusal) if matches!(refusal.class(), Class::Invalid | Class::Refused) => return Err(refusal),
        opened => opened,
    };
    let mut detail = Map::new();
    detail.insert("environment".into(), environment.name.clone().into());
    detail.insert("older_than_days".into(), query.older_than_days.into());
    if query.trust_source {
        detail.insert("trust_source".into(), true.into());
    }
    if let Some(approved) = &approved {
        let named = approved.iter().take(AUDITED).map(|key| key.as_str().trim_end_matches('/'));
        detail.insert("approved".into(), approved.len().into());
        detail.insert("approved_locations".into(), named.collect());
    }
    let event = match &query.search {
        Search::Orphans => Event::OrphanedLocationsDeleted,
        Search::Unrecorded { prefix } => {
            detail.insert("prefix".into(), prefix.clone().into());
            Event::UnrecordedFilesDeleted
        }
    };
    let call = Call { principal: principal.into(), as_of: catalog.now().await?, event, detail };
    let lease = manual_deletions::begin(catalog, environment, call.clone(), stop).await?;
    let mut leftovers = Leftovers::new(environment, &query);
    let working = async {
        let (scope, candidates) = opened?;
        leftovers.not_freed_because = scope.store.retention().await;
        sweep(&scope, &lease, principal, &query, candidates, pace, &mut leftovers).await
    };
    let result = jobs::until_stopped(&lease, jobs::DRAIN, working).await;
    manual_deletions::finish(&lease, &call, leftovers.complete, result.as_ref().err().map(Error::to_string))
        .await?;
    leftovers.locations.sort_by(|a, b| a.location.cmp(&b.location));
    result.map(|()| leftovers)
}

fn position_key(query: &Query) -> String {
    format!("orphans/{}", query.older_than_days)
}

async fn open(
    catalog: &Catalog,
    environment: &Environment,
    query: &Query,
    allows_empty_catalog: bool,
    approved: Option<&BTreeSet<Key>>,
) -> Result<(Scope, Candidates)> {
    let scope = query.open(catalog, environment, allows_empty_catalog).await?;
    preview::require_right_to_delete(&scope).await?;
    check::require_evidence(&mut *catalog.connection().await?, &scope, &query.cleanup().cause()).await?;
    let candidates = match approved {
        Some(keys) => {
            let mut keys = Vec::from_iter(keys.iter().rev().cloned());
            // No name shows that such a directory is a table's, so it has to be found again.
            let is_managed = |key: &Key| table_directory(key.as_str()) == Some(key.as_str());
            if query.search == Search::Orphans && !keys.iter().all(is_managed) {
                let found = iceberg_directories::find(&scope).await?;
                keys.retain(|key| is_managed(key) || found.binary_search(key).is_ok());
            }
            Candidates::Shown(keys)
        }
        None if query.time_limit.is_none() => query.candidates(&scope, None).await?,
        None => {
            query
                .candidates(&scope, positions::get(catalog, environment.id, &position_key(query)).await?)
                .await?
        }
    };
    Ok((scope, candidates))
}

async fn sweep(
    scope: &Scope,
    lease: &Lease,
    principal: &str,
    query: &Query,
    mut candidates: Candidates,
    mut pace: Pace,
    leftovers: &mut Leftovers,
) -> Result<()> {
    let frees = leftovers.not_freed_because.is_none();
    let failed =
        deletions::failed(&mut *scope.catalog.connection().await?, scope.environment.id, &[]).await?;
    let unrecorded = failed.into_iter().filter(|failed| failed.proposal.record_id.is_none());
    let failed: HashMap<String, i64> =
        unrecorded.map(|failed| (failed.proposal.location, failed.id)).collect();
    let mut examiner = Examiner::new(scope, query, &mut leftovers.warnings).await?;
    loop {
        let mut position = candidates.position();
        let found = candidates.next(&scope.store, pace.size, pace.deadline).await?;
        let (handed_out, journal) =
            (found.keys.clone(), CatalogJournal::new(scope, BUILT_IN, lease, principal, frees).await?);
        let (first, mut going, mut proposals, mut surveys) =
            (leftovers.locations.len(), Vec::new(), Vec::new(), Vec::new());
        for examined in examiner.examine(found, &mut leftovers.warnings).await? {
            if let Some((proposal, survey)) = examined.deletable {
                going.push(leftovers.locations.len());
                proposals.push(proposal);
                surveys.push(survey);
            }
            leftovers.locations.push(examined.leftover);
        }
        // Every call measures again, so deleting gets as long as that took.
        let limit = |(deadline, limit)| TimeLimit {
            deadline,
            grace: pace.batch_began.elapsed().clamp(limit / 4, limit),
        };
        let time_limit = pace.deadline.zip(pace.limit).map(limit);
        let mut unfinished = None;
        if !proposals.is_empty() {
            let pending = nominate(lease, &proposals, &failed).await?;
            for (attempt, at) in journal.carry_out(pending, surveys, time_limit).await?.iter().zip(going) {
                if !settle(scope, attempt, &mut leftovers.locations[at]) {
                    unfinished = unfinished.or(attempt.pending.proposal.key(&scope.environment.root));
                }
            }
        }
        leftovers.complete = unfinished.is_none() && candidates.is_spent();
        let mut tx = lease.begin().await?;
        let kept = leftovers.locations[first..]
            .iter()
            .filter(|leftover| leftover.recent || leftover.kept_because.is_some());
        manual_deletions::count_kept(&mut tx, &lease.job, kept.count()).await?;
        if position.is_some() {
            position = match &unfinished {
                Some(key) => handed_out.iter().rfind(|before| *before < key).map(Key::to_string).or(position),
                None => candidates.position().filter(|_| !leftovers.complete),
            };
            positions::set(&mut tx, scope.environment.id, &position_key(query), position.as_deref()).await?;
        }
        tx.commit().await?;
        if !leftovers.complete && lease.stop().is_cancelled() {
            return Err(Error::interrupted());
        }
        if leftovers.complete || unfinished.is_some() || !pace.goes_on() {
            return Ok(());
        }
    }
}

/// One deletion for each proposal, in order. One that failed earlier is taken up again, so it is counted once.
async fn nominate(
    lease: &Lease,
    proposals: &[Proposal],
    failed: &HashMap<String, i64>,
) -> Result<Vec<Pending>> {
    let mut tx = lease.begin().await?;
    let mut again = Vec::from_iter(proposals.iter().filter_map(|new| failed.get(&new.location).copied()));
    if !again.is_empty() {
        again = deletions::hand_over(&mut tx, &again, DeletionState::Failed, &lease.job).await?;
    }
    let taken_up = |new: &Proposal| failed.get(&new.location).copied().filter(|id| again.contains(id));
    let new = Vec::from_iter(proposals.iter().filter(|new| taken_up(new).is_none()));
    let mut added = deletions::nominate(&mut tx, &lease.job, &new).await?.into_iter();
    let ids = Vec::from_iter(proposals.iter().filter_map(|new| taken_up(new).or_else(|| added.next())));
    let pending = deletions::pending(&mut tx, &ids).await?;
    tx.commit().await?;
    Ok(pending)
}

/// Writes down what became of a leftover, and says whether the call is done with it.
fn settle(scope: &Scope, attempt: &Attempt, leftover: &mut Leftover) -> bool {
    leftover.trashed_until = attempt.pending.trashed_until;
    match leftover.trashed_until {
        Some(_) => (leftover.files_trashed, leftover.bytes_trashed) = attempt.counted(),
        None => (leftover.files_deleted, leftover.bytes_deleted) = attempt.counted(),
    }
    match &attempt.fate {
        Some(Fate::Gone) => leftover.deleted = true,
        Some(Fate::Newer(_)) => leftover.recent = true,
        Some(Fate::Kept(objection)) => leftover.kept_because = Some(objection.words(scope.audience)),
        Some(Fate::Spared(reason) | Fate::Undone { reason, .. }) => {
            leftover.kept_because = Some(reason.clone())
        }

        Some(Fate::Halted(reason)) => {
            leftover.kept_because = Some(reason.to_string());
            return false;
        }
        Some(Fate::OutOfTime | Fate::Waiting(_) | Fate::Failed(Error { code: Code::Interrupted, .. }))
        | None => return false,
        Some(Fate::Failed(error)) => leftover.fail(error.to_string()),
    }
    true
}
