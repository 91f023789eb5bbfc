//! `prune`: one cleanup of a root with no servers, through the same ruling and the same executor as a run.

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use offcut_rules::folder::Suggestion;
use offcut_rules::guards::{Facts, Grounds};
use offcut_rules::history::Decision;
use offcut_shared::Result;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::safety::deletions::Pending;
use serde::{Serialize, Serializer};
use tokio_util::sync::CancellationToken;

pub use crate::cleanups::dated_files::Request;
use crate::cleanups::dated_files::{DatedFiles, JudgedRoot};
use crate::executor::{Action, Attempt, BATCH, Cleanup, Depth, Executor, Fate, Journal};
use crate::plan::{Item, Objection, Plan, Totals};
use crate::sources::listing::AsListed;

/// Names that differ only in their date.
#[derive(Debug, Serialize)]
pub struct Series {
    pub name: String,
    pub keep: u64,
    pub delete: u64,
    pub bytes_to_delete: u64,
    pub oldest: DateTime<Utc>,
    pub newest: DateTime<Utc>,
}

#[derive(Debug, Default, Serialize)]
pub struct Deleted {
    /// Items of the plan that are gone.
    pub deleted: u64,
    pub files_deleted: u64,
    pub bytes_deleted: u64,
    pub not_freed_because: Option<String>,
}

/// A plan, and the only way to carry it out. So nothing is deleted that the plan did not show.
pub struct Pruning {
    /// All but the plan's items. There may be millions, so [`Self::items`] makes them as they are wanted.
    pub plan: Plan,
    pub series: Vec<Series>,
    pub done: Deleted,
    judged: JudgedRoot,
}

impl Pruning {
    /// Lists the root and decides. It writes nothing.
    pub async fn plan(request: Request) -> Result<Self> {
        let judged = JudgedRoot::list(request).await?;
        let (warnings, failures) = (judged.warnings(), judged.failures.clone());
        let mut plan = Plan { as_of: judged.as_of, warnings, failures, ..Plan::default() };
        (0..judged.item_count()).for_each(|at| plan.totals.add(&judged.item(at)));
        let series = judged.inventory.series().map(|series| Series::of(&judged, series)).collect();
        Ok(Self { plan, series, done: Deleted::default(), judged })
    }

    /// The backups by series and time, and then what is not judged.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        (0..self.judged.item_count()).map(|at| self.judged.item(at))
    }

    pub fn suggestions(&self) -> &[Suggestion] {
        &self.judged.inventory.suggestions
    }

    /// Deletes what the plan says: a backup before those that it needs, and otherwise oldest first within a series.
    /// `progress` is told of each batch's size.
    pub async fn delete(&mut self, stop: &CancellationToken, progress: impl Fn(u64)) {
        let mut left = self.plan.totals.delete;
        if let Err(error) = self.delete_in_waves(stop, progress, &mut left).await {
            self.plan.failures.push(error.to_string());
        }
        if left > 0 {
            self.plan.failures.push(format!("interrupted with {left} left to delete: run it again"));
        }
        if self.done.files_deleted > 0 {
            self.done.not_freed_because = self.judged.store.retention().await;
        }
    }

    async fn delete_in_waves(
        &mut self,
        stop: &CancellationToken,
        progress: impl Fn(u64),
        left: &mut u64,
    ) -> Result<()> {
        let Self { plan, done, judged, .. } = self;
        let journal = ListingJournal { judged, stop };
        let executor = Executor { store: &judged.store, journal: &journal, time_limit: None };
        let due = DatedFiles.subjects(judged, &[]).await?.into_iter().map(|(subject, _)| subject);
        let (due, waves) = (Subject::ids(&Vec::from_iter(due)), judged.decision.waves());
        // The decision as it stands once the backups that did not go are kept too.
        let mut amended: Option<Decision> = None;
        for wave in due.chunk_by(|a, b| waves[*a as usize] == waves[*b as usize]) {
            let mut stayed = Vec::new();
            for batch in wave.chunks(BATCH).take_while(|_| !stop.is_cancelled()) {
                let mut page = Vec::new();
                for &id in batch {
                    match amended
                        .as_ref()
                        .map(|amended| amended.verdicts()[id as usize])
                        .filter(|now| now.keeps())
                    {
                        Some(verdict) => {
                            let key = |at: usize| judged.inventory.key(at);
                            plan.warnings.push(format!(
                                "kept {}: {}",
                                key(id as usize),
                                verdict.explain(key)
                            ));
                            *left -= 1;
                        }
                        None => page.push(Subject::Id(id)),
                    }
                }
                let items = DatedFiles.plan(judged, &page, Depth::Sweep { may_retry: false }).await?.items;
                let pending = items.iter().filter_map(Item::going).cloned().map(Pending::unsaved).collect();
                for attempt in executor.carry_out(Attempt::all(&judged.root, pending).await?).await? {
                    let key = attempt.pending.proposal.shown(&judged.root);
                    done.files_deleted += attempt.removed.0;
                    done.bytes_deleted += attempt.removed.1;
                    match &attempt.fate {
                        Some(Fate::Gone) => done.deleted += 1,
                        Some(Fate::Failed(error)) if error.is_interrupted() => continue,
                        Some(Fate::Failed(error)) => {
                            plan.failures.push(format!("could not delete {key}: {error}"))
                        }
                        Some(Fate::Kept(objection)) => {
                            plan.warnings.push(format!("kept {key}: {}", objection.words(Audience::Instance)))
                        }
                        _ => plan.warnings.push(format!("kept {key}: it changed after it was listed")),
                    }
                    *left -= 1;
                    let is_gone = matches!(attempt.fate, Some(Fate::Gone));
                    stayed.extend(attempt.pending.record().filter(|_| !is_gone).map(|at| at as usize));
                }
                progress(batch.len() as u64);
            }
            if !stayed.is_empty() {
                amended.get_or_insert_with(|| judged.decision.clone()).spare(stayed);
            }
        }
        Ok(())
    }
}

impl Serialize for Pruning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn items<S: Serializer>(pruning: &&Pruning, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(pruning.items())
        }
        #[derive(Serialize)]
        struct Shown<'a> {
            as_of: &'a DateTime<Utc>,
            totals: &'a Totals,
            warnings: &'a [String],
            failures: &'a [String],
            #[serde(serialize_with = "items")]
            items: &'a Pruning,
            series: &'a [Series],
            #[serde(flatten)]
            done: &'a Deleted,
        }
        let Self { plan: Plan { as_of, totals, warnings, failures, .. }, series, done, .. } = self;
        Shown { as_of, totals, warnings, failures, items: self, series, done }.serialize(serializer)
    }
}

/// The listing as the executor's journal. It has no lock and records nothing, and its one fact is whether each
/// backup is still as it was listed.
struct ListingJournal<'a> {
    judged: &'a JudgedRoot,
    stop: &'a CancellationToken,
}

#[async_trait]
impl Journal for ListingJournal<'_> {
    type Lock = ();

    fn action(&self, cause: &Cause) -> Option<&'static dyn Action> {
        DatedFiles.owns(cause).then(|| DatedFiles.action())
    }

    async fn facts(&self, attempts: &[&mut Attempt]) -> Result<((), Result<Vec<Facts<Objection>>, Fate>)> {
        let facts = |attempt: &&mut Attempt| {
            let record = attempt.pending.record().unwrap_or_default();
            let listed = &self.judged.inventory.backups()[record as usize];
            let is_too_new = !attempt.measure.is_some_and(|now| AsListed::of(listed).covers(&now));
            Facts { is_too_new, ..Facts::new(&listed.key, Grounds::Record(record)) }
        };
        Ok(((), Ok(attempts.iter().map(facts).collect())))
    }

    async fn mark(&self, (): (), _: &mut [&mut Attempt]) -> Result<()> {
        Ok(())
    }

    fn is_open(&self) -> bool {
        !self.stop.is_cancelled()
    }
}

impl Series {
    fn of(judged: &JudgedRoot, series: std::ops::Range<usize>) -> Self {
        let backups = &judged.inventory.backups()[series.clone()];
        let due = || {
            backups
                .iter()
                .zip(&judged.decision.verdicts()[series.clone()])
                .filter(|(_, verdict)| !verdict.keeps())
        };
        Self {
            name: backups[0].series.to_string(),
            keep: (backups.len() - due().count()) as u64,
            delete: due().count() as u64,
            bytes_to_delete: due().map(|(backup, _)| backup.bytes).fold(0, u64::saturating_add),
            oldest: backups[0].taken_at,
            newest: backups[backups.len() - 1].taken_at,
        }
    }
}
