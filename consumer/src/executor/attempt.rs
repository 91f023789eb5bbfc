//! One attempt at one deletion: what became of it, and what it counts.

use offcut_rules::classes::Stored;
use offcut_rules::guards::Ruling;
use offcut_rules::root::{Key, Root};
use offcut_rules::trash::Identity;
use offcut_rules::versions::Originals;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::queue::progress::Findings;
use offcut_shared::safety::deletions::outcomes::Outcome;
use offcut_shared::safety::deletions::{DeletionState, Pending, Proposal};
use offcut_shared::safety::mandate::Halt;
use offcut_shared::safety::place::Place;
use offcut_shared::{Code, Error, Result};
use offcut_storage::{Direction, Measure, Move, Survey, Target};

use super::{LEFT_TO_ANOTHER, REWRITTEN};
use crate::plan::Objection;

#[derive(Debug, Clone)]
pub(crate) enum Fate {
    Gone,
    /// Only the record went, for this reason.
    Spared(String),
    Kept(Objection),
    /// Other deletions are in the way. A run tries again after all its pages, and anything else keeps the location.
    Waiting(Objection),
    Halted(Halt),
    OutOfTime,
    /// The deletion stopped at this key, which is newer than its cutoff.
    Newer(Key),
    Failed(Error),
    /// The source kept the original, so the mark was undone and the deletion has ended.
    Undone {
        reason: String,
        is_failure: bool,
    },
}

pub(crate) struct Attempt {
    pub pending: Pending,
    /// `None` until something ends the attempt.
    pub fate: Option<Fate>,
    /// Whether the deletion is left as it is for the job's next attempt.
    pub postponed: bool,
    pub(super) place: Place,
    /// `None` if no file is to go.
    pub(super) key: Option<Key>,
    survey: Option<Survey>,
    pub measure: Option<Measure>,
    /// The measure, by class.
    pub(super) stored: Vec<Stored>,
    /// What was at the location when it was measured.
    pub(super) identity: Option<Identity>,
    pub(super) marked: bool,
    /// Whether the action was applied.
    pub(super) was_sent: bool,
    /// The files and bytes that are known to have gone.
    pub removed: (u64, u64),
    /// What a move to another class copied.
    pub(super) originals: Originals,
    /// Whether more may have gone than that.
    unsure: bool,
}

impl Attempt {
    pub async fn all(root: &Root, pending: Vec<Pending>) -> Result<Vec<Self>> {
        let places =
            Place::all(pending.iter().map(|pending| pending.proposal.location.clone()).collect()).await?;
        let attempt = |(pending, place): (Pending, Place)| {
            let Proposal { location, takes_files, .. } = &pending.proposal;
            let key = pending.proposal.key(root);
            let outside = || Code::JobFailed.error(format!("{location} is no longer inside the root {root}"));
            let fate = (*takes_files && key.is_none()).then(outside).map(Fate::Failed);
            let (postponed, survey, measure, identity, marked, was_sent, removed, unsure) =
                Default::default();
            let mut attempt = Self {
                pending,
                fate,
                postponed,
                place,
                key,
                survey,
                measure,
                stored: Vec::new(),
                originals: Originals::new(),
                identity,
                marked,
                was_sent,
                removed,
                unsure,
            };
            // An object's present content is no part of its old versions, so it is neither measured nor counted.
            if *attempt.cause() == Cause::ErasedVersions {
                attempt.set_survey(Survey::default());
            }
            attempt
        };
        Ok(pending.into_iter().zip(places).map(attempt).collect())
    }

    pub(super) fn cause(&self) -> &Cause {
        &self.pending.proposal.cause
    }

    pub(super) fn is_change(&self) -> bool {
        self.pending.proposal.change.is_some()
    }

    pub(super) fn is_resumed(&self) -> bool {
        self.pending.started_at.is_some()
    }

    pub(super) fn has_passed(&self) -> bool {
        matches!(self.fate, None | Some(Fate::Spared(_)))
    }

    /// Whether the location now holds other files than those that the proposal is for.
    pub(crate) fn is_rewritten(&self) -> bool {
        let both = self.pending.proposal.identity.zip(self.identity);
        both.is_some_and(|(proposed, found)| proposed.is_replaced_by(found, self.is_resumed()))
    }

    /// The key and its survey, if nothing has ended the attempt and it would delete files that are there.
    pub(super) fn files_to_go(&self) -> Option<(&Key, &Survey)> {
        let deletes = self.fate.is_none() && !self.is_change() && !self.is_rewritten();
        self.key.as_ref().zip(self.survey.as_ref()).filter(|(_, survey)| deletes && survey.measure.files > 0)
    }

    /// `None` if the ruling lets the files go.
    pub(super) fn fate_under(&self, ruling: Ruling<Objection>) -> Option<Fate> {
        let never_to_go = || match (&self.pending.note, self.cause()) {
            (Some(note), _) => note.clone(),
            (None, Cause::EmptiedTrash) => "only its record was in the trash".into(),
            (None, _) => "the files of an external table are never deleted".into(),
        };
        Some(match (ruling, &self.key) {
            (Ruling::Delete, _) => return None,
            (Ruling::Keep(objection), _) => Fate::Kept(objection),
            (Ruling::Wait(objection), _) => Fate::Waiting(objection),
            (Ruling::InTableDirectory, _) => Fate::Kept(Objection::InTableDirectory),
            (Ruling::TooNew, Some(key)) => Fate::Newer(key.clone()),
            (Ruling::RecordOnly, Some(_)) if self.is_rewritten() => Fate::Spared(REWRITTEN.into()),
            (Ruling::RecordOnly, Some(_)) => Fate::Spared(LEFT_TO_ANOTHER.into()),
            (Ruling::TooNew | Ruling::RecordOnly, None) => Fate::Spared(never_to_go()),
        })
    }

    /// What the action is to be applied to, if the attempt is marked and nothing has ended it.
    pub(super) fn take_target(&mut self) -> Option<Target> {
        let key = self.key.clone().filter(|_| self.marked && self.fate.is_none())?;
        Some(Target { key, survey: self.survey.take()?, cutoff: self.pending.proposal.cutoff })
    }

    /// Ends a marked attempt whose files are to wait in the trash where they are.
    pub(super) fn leave_in_place(&mut self) {
        if let Some(Target { survey, .. }) =
            self.pending.waits_in_place().then(|| self.take_target()).flatten()
        {
            (self.fate, self.removed) = (Some(Fate::Gone), (survey.measure.files, survey.measure.bytes));
        }
    }

    /// The move into the trash, if the attempt is of that kind, is marked, and nothing has ended it.
    pub(super) fn take_move(&mut self, root: &Root) -> Option<Move> {
        let to = Key::listed(format!(
            "{}{}",
            root.shorten(self.pending.trash_folder.as_ref()?),
            self.key.as_ref()?
        ))?;
        Some(Move { from: self.take_target()?, to, direction: Direction::IntoTrash })
    }

    pub fn set_survey(&mut self, mut survey: Survey) {
        self.stored = std::mem::take(&mut survey.stored);
        let proposal = &mut self.pending.proposal;
        proposal.cutoff = proposal.identity.map(Identity::cutoff).or(proposal.cutoff);
        self.identity = Some(survey.identity());
        (self.measure, self.survey) = (Some(survey.measure), Some(survey));
    }

    /// Takes what a second look found after a failure, if it got an answer.
    pub(super) fn set_rest(&mut self, rest: Option<Measure>) {
        let (Some(before), Some(rest)) = (self.measure, rest) else { return self.unsure = true };
        self.removed.0 = self.removed.0.max(before.files.saturating_sub(rest.files));
        self.removed.1 = self.removed.1.max(before.bytes.saturating_sub(rest.bytes));
    }

    /// The files and bytes measured when the deletion started, less what remains and what is counted already.
    pub fn counted(&self) -> (u64, u64) {
        let Some(measure) = self.measure else { return (0, 0) };
        let count = |earlier: Option<i64>, measured: u64, removed: u64| {
            let before = earlier.unwrap_or_default().unsigned_abs().saturating_sub(measured);
            before + if matches!(self.fate, Some(Fate::Gone)) { measured.max(removed) } else { removed }
        };
        (
            count(self.pending.files, measure.files, self.removed.0),
            count(self.pending.bytes, measure.bytes, self.removed.1),
        )
    }

    /// `None` while the deletion stays open.
    pub(super) fn outcome(&self) -> Option<Outcome> {
        use DeletionState::{Discarded, Done, Failed, Started};
        let fate = self.fate.as_ref().filter(|_| !self.postponed)?;
        let started = self.marked || self.is_resumed();
        // Once the record is gone, the deletion's row is all that remembers the files, so it has to be tried again.
        let stopped = if started && self.pending.proposal.record_id.is_some() { Failed } else { Discarded };
        let (state, note) = match fate {
            Fate::Waiting(_) | Fate::Undone { .. } => return None,
            Fate::Gone => (Done, None),
            Fate::Spared(reason) => (Done, Some(reason.clone())),

            Fate::Halted(reason) => (stopped, Some(reason.to_string())),
            Fate::Kept(objection) => (stopped, Some(objection.words(Audience::Tenant))),
            Fate::OutOfTime => (stopped, Some("the call reached its time limit".into())),
            Fate::Failed(error) if error.is_interrupted() => {
                (stopped, Some("the call was interrupted".into()))
            }
            Fate::Failed(error) => {
                (if started && !self.is_change() { Failed } else { Discarded }, Some(error.to_string()))
            }
            Fate::Newer(key) => (Discarded, Some(format!("{key} is too new to delete, or of unknown age"))),
        };
        let left = |measured: u64, removed: u64| measured.saturating_sub(removed) as i64;
        let uncounted = match self.measure {
            _ if state != Failed => None,
            None => self.pending.files.zip(self.pending.bytes),
            Some(m) => self.unsure.then(|| (left(m.files, self.removed.0), left(m.bytes, self.removed.1))),
        };
        let ((files, bytes), was_started) = (self.counted(), self.marked || self.pending.state == Started);
        Some(Outcome {
            id: self.pending.id,
            state,
            was_started,
            files,
            bytes,
            uncounted,
            note,
            is_of_change: self.is_change(),
            originals: self.originals.clone(),
        })
    }

    /// Tells the run's reader about anything but a plain success.
    pub(super) fn report(&self, root: &Root, findings: &mut Findings) {
        // In a shared root an upload may be anyone's, and a tenant may read these findings.
        let shown = if *self.cause() == Cause::StaleUpload {
            "an unfinished upload"
        } else {
            self.pending.proposal.shown(root)
        };
        let report = |objection: &Objection| objection.report(self.cause(), shown);
        match &self.fate {
            Some(Fate::Kept(Objection::Stale(reason))) => {
                tracing::debug!("Discarded the nomination of {shown}: {reason}")
            }
            Some(Fate::Kept(objection)) => findings.warnings.push(report(objection)),
            Some(Fate::Newer(key)) => findings
                .warnings
                .push(report(&Objection::Doubt(format!("{key} was written after its deletion began")))),
            Some(Fate::Spared(reason)) if self.is_rewritten() => {
                findings.warnings.push(report(&Objection::Doubt(reason.clone())))
            }
            Some(Fate::Failed(error)) if !self.postponed => {
                let verb = match self.cause() {
                    Cause::ClassMove => "move",
                    Cause::OldVersions => "delete the old versions of",
                    Cause::StaleUpload => "abort",
                    _ => "delete",
                };
                tracing::error!("Could not {verb} {shown}: {error}");
                findings.failures.push(format!("could not {verb} {shown}: {error}"));
            }
            Some(Fate::Undone { reason, is_failure }) => {
                let list = if *is_failure { &mut findings.failures } else { &mut findings.warnings };
                list.push(report(&Objection::Doubt(reason.clone())));
            }
            _ => {}
        }
    }
}
