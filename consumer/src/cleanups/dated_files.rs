//! A file or directory with a date is garbage when the policy no longer keeps it among the others of its series, and
//! nothing that stays needs it, is in its set or links to it. This is the cleanup of `prune`, which has a listing in
//! place of a catalog.

use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use chrono::{DateTime, SubsecRound, Utc};
use futures::StreamExt;
use offcut_rules::folder::{Inventory, Options, Repository};
use offcut_rules::history::Decision;
use offcut_rules::policy::Policy;
use offcut_rules::proof::Archive;
use offcut_rules::root::{Key, Provider, Root};
use offcut_shared::Result;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::safety::deletions::Proposal;
use offcut_storage::Store;

use super::aliases::Staying;
use super::{family, warnings};
use crate::actions::Delete;
use crate::executor::{Action, Cleanup, Depth};
use crate::ownership::Ownership;
use crate::plan::{Item, Kind, Objection, Reason, Section};
use crate::scope::storage_error;
use crate::sources::listing::{AsListed, Sorted, Sorter};

/// A folder may have a series for each of its files, so only this many warnings about series are worded.
const MAX_WARNINGS: usize = 10_000;

pub struct Request {
    pub root: Root,
    /// The store's options.
    pub options: BTreeMap<String, String>,
    pub policy: Policy,
    pub names: Options,
}

/// A root that has been listed and judged. An index is into the inventory's backups, and then its unjudged files.
pub(crate) struct JudgedRoot {
    pub root: Root,
    pub store: Store,
    pub inventory: Inventory,
    pub decision: Decision,
    /// Why backups stay that the rules would let go.
    reasons: HashMap<usize, Reason>,
    pub failures: Vec<String>,
    /// By the host's clock.
    pub as_of: DateTime<Utc>,
}

impl JudgedRoot {
    pub async fn list(Request { root, options, policy, names }: Request) -> Result<Self> {
        policy.check()?;
        let mut sorter = Sorter::with_options(&root, "", names)?;
        let store = Store::open(&root, &options).await.map_err(storage_error)?;
        store.check().await.map_err(storage_error)?;
        let mut pages = store.files("");
        while let Some(page) = pages.next().await {
            sorter.add(page)?;
        }
        drop(pages);
        let as_of = Utc::now().trunc_subsecs(6);
        let Sorted { inventory, history, left_out, unreadable, is_plain } = sorter.sort(as_of);
        let decision = history.decide(&policy, as_of);
        let mut judged =
            Self { root, store, inventory, decision, reasons: HashMap::new(), failures: unreadable, as_of };
        judged.prove(is_plain).await;
        judged.keep_what_others_own().await?;
        judged.keep_what_is_in_use(&left_out, is_plain).await?;
        Ok(judged)
    }

    /// A bucket's listing says all that there is to know. On disk a link may dangle, and a directory be unreadable.
    /// So where every file was plain, only the directories need a second look.
    async fn prove(&mut self, is_plain: bool) {
        let (backups, mut archives) = (self.inventory.backups(), self.inventory.archives());
        let mut errors = BTreeMap::new();
        for start in (0..backups.len())
            .step_by(family::SURVEY_BATCH)
            .filter(|_| self.root.provider() == Provider::Local)
        {
            let batch = (start..).zip(&backups[start..]).take(family::SURVEY_BATCH);
            let batch = batch.filter(|(_, backup)| !is_plain || backup.key.ends_with('/'));
            let (indexes, keys): (Vec<_>, Vec<_>) =
                batch.filter_map(|(at, backup)| Some((at, Key::listed(&backup.key)?))).unzip();
            for (at, survey) in indexes.into_iter().zip(self.store.survey(&keys).await) {
                archives[at] = survey.map_or_else(
                    |error| {
                        errors.insert(at, error);
                        Archive::Missing
                    },
                    |survey| family::archive(&survey),
                );
            }
        }
        for series in self.inventory.series() {
            let is_due = |at: &usize| !self.decision.verdicts()[*at].keeps();
            let mut unseen = errors.range(series.clone());
            match unseen.clone().find(|(at, _)| !is_due(at)) {
                Some((_, error)) if series.clone().any(|at| is_due(&at)) => {
                    self.failures
                        .push(format!("site {:?} is left alone: {error}", backups[series.start].series));
                    let doubt =
                        Reason::Doubt(format!("a backup that the site keeps could not be seen: {error}"));
                    self.reasons.extend(series.filter(is_due).map(|at| (at, doubt.clone())));
                }
                Some(_) => {}
                None => unseen.by_ref().for_each(|(&at, error)| {
                    self.failures.push(error.to_string());
                    self.reasons.insert(at, Reason::Doubt(error.to_string()));
                }),
            }
        }
        self.decision.prove(&archives);
        self.decision.spare(self.reasons.keys().copied());
    }

    /// Says beforehand what the owner files forbid. The executor reads them again.
    async fn keep_what_others_own(&mut self) -> Result<()> {
        let (ownership, backups) = (Ownership::by_name(&self.store), self.inventory.backups());
        let due = Vec::from_iter((0..backups.len()).filter(|&at| !self.decision.verdicts()[at].keeps()));
        if let Err(refusal) = ownership.require().await {
            let reason = Reason::InUse(Objection::Doubt(refusal.message.clone()));
            self.reasons.extend(due.iter().map(|&at| (at, reason.clone())));
            self.failures.push(refusal.message);
        } else {
            // Only a directory can have an owner file of its own.
            let nested = Vec::from_iter(due.into_iter().filter(|&at| backups[at].key.contains('/')));
            for batch in nested.chunks(family::SURVEY_BATCH) {
                let (indexes, keys): (Vec<_>, Vec<_>) =
                    batch.iter().filter_map(|&at| Some((at, Key::listed(&backups[at].key)?))).unzip();
                let objections = ownership.objections(&Vec::from_iter(&keys), Default::default()).await?;
                // An owner file that could not be read here is reported by the deletion.
                let kept =
                    indexes.into_iter().zip(objections).filter_map(|(at, ruling)| Some((at, ruling.ok()??)));
                self.reasons.extend(kept.map(|(at, objection)| (at, Reason::InUse(objection))));
            }
        }
        self.decision.spare(self.reasons.keys().copied());
        Ok(())
    }

    /// Keeping a backup may keep others that it needs, and those may be links in turn.
    async fn keep_what_is_in_use(&mut self, left_out: &[String], is_plain: bool) -> Result<()> {
        let (backups, unjudged) = (self.inventory.backups(), &self.inventory.unjudged);
        let key = |at: usize| match at.checked_sub(backups.len()) {
            None => backups[at].key.as_str(),
            Some(at) => {
                unjudged.get(at).map_or_else(|| left_out[at - unjudged.len()].as_str(), |file| &file.key)
            }
        };
        let (mut staying, mut due) =
            (Staying::new(!is_plain), Vec::from_iter(0..backups.len() + unjudged.len() + left_out.len()));
        loop {
            let verdicts = &self.decision.verdicts()[..backups.len()];
            let kept = Vec::from_iter(
                due.extract_if(.., |at| verdicts.get(*at).is_none_or(|verdict| verdict.keeps())),
            );
            if due.is_empty() || kept.is_empty() {
                return Ok(());
            }
            staying.add(&self.root, &kept, key).await?;
            let protected = staying.protecting(&self.root, &due, key).await?;
            let reason = |owner: usize| Reason::InUse(Objection::Alias(key(owner).to_owned()));
            self.reasons.extend(protected.iter().map(|&(at, owner)| (at, reason(owner))));
            self.decision.spare(protected.into_iter().map(|(at, _)| at));
        }
    }

    pub fn item_count(&self) -> usize {
        self.inventory.backups().len() + self.inventory.unjudged.len()
    }

    /// A backup's record is its index.
    pub fn item(&self, at: usize) -> Item {
        let backups = self.inventory.backups();
        let Some(backup) = backups.get(at) else {
            let file = &self.inventory.unjudged[at - backups.len()];
            let item = Item::new(Kind::Leftover, file.key.clone(), Reason::Unjudged(file.reason));
            return Item { bytes: file.bytes.try_into().ok(), ..item };
        };
        let verdict = || Reason::of_verdict(self.decision.verdicts()[at], |other| self.inventory.key(other));
        Item {
            site: Some(backup.series.to_string()),
            bytes: backup.bytes.try_into().ok(),
            taken_at: Some(backup.taken_at),
            record: Some(at as i64),
            ..Item::new(
                Kind::Backup,
                backup.key.clone(),
                self.reasons.get(&at).cloned().unwrap_or_else(verdict),
            )
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let Inventory { repositories, suggestions, .. } = &self.inventory;
        let (backups, of_series) = (self.inventory.backups(), self.decision.warnings(self.as_of));
        let word = |&(start, warning): &(usize, _)| {
            let backup = |at: usize| (&backups[start + at].key, backups[start + at].taken_at);
            warnings::word(&backups[start].series, warning, backup, || {
                "set the policy's suspect-below to off".into()
            })
        };
        let repository = |Repository { prefix, tool }: &Repository| {
            let place = if prefix.is_empty() { "the folder" } else { prefix };
            format!(
                "{place} is a repository of {}, and is left whole: prune it with `{}`",
                tool.name, tool.command
            )
        };
        let unworded = of_series.len().saturating_sub(MAX_WARNINGS);
        let mut all = Vec::from_iter(
            repositories.iter().map(repository).chain(suggestions.iter().map(ToString::to_string)),
        );
        all.extend(of_series.iter().take(MAX_WARNINGS).map(word));
        all.extend((unworded > 0).then(|| format!("{unworded} more warnings about series are left out")));
        all
    }
}

pub(crate) struct DatedFiles;

#[async_trait]
impl Cleanup<JudgedRoot> for DatedFiles {
    fn name(&self) -> &'static str {
        "dated_files"
    }

    fn owns(&self, cause: &Cause) -> bool {
        *cause == Cause::ExpiredBackup
    }

    fn action(&self) -> &'static dyn Action {
        &Delete
    }

    /// The backups that are due, in the order in which they may go.
    async fn subjects(&self, judged: &JudgedRoot, _: &[String]) -> Result<Vec<(Subject, usize)>> {
        let (verdicts, waves) = (judged.decision.verdicts(), judged.decision.waves());
        let mut due = Vec::from_iter((0..verdicts.len()).filter(|&at| !verdicts[at].keeps()));
        due.sort_by_key(|&at| waves[at]);
        Ok(due.into_iter().map(|at| (Subject::Id(at as i64), 1)).collect())
    }

    async fn plan(&self, judged: &JudgedRoot, page: &[Subject], _: Depth) -> Result<Section> {
        let item = |id: i64| {
            let (mut item, backup) = (judged.item(id as usize), &judged.inventory.backups()[id as usize]);
            let proposal = Proposal::new(Cause::ExpiredBackup, format!("{}{}", judged.root, backup.key));
            item.propose(Proposal { cutoff: Some(AsListed::of(backup).cutoff), ..proposal });
            item
        };
        Ok(Subject::ids(page).into_iter().map(item).collect())
    }
}
