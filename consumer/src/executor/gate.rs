//! What can stop a deletion after its mark: a hold, a pause, a cancellation, the time limit, or a lapsed lease.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use offcut_shared::Error;
use offcut_shared::safety::place::Place;
use offcut_storage::{Admission, End, Gate, Removal};
use tokio_util::sync::CancellationToken;

use super::{Attempt, Fate, Journal};
use crate::plan::Objection;
use crate::scope::storage_error;

#[derive(Debug, Clone, Copy)]
pub(crate) struct TimeLimit {
    pub deadline: Instant,
    /// A batch gets at least this long, however late it begins, so that every call gets further.
    pub grace: Duration,
}

#[derive(Default)]
pub(crate) struct Stops {
    /// The targets that a hold has stopped, by their index.
    pub held: HashMap<usize, Objection>,
    /// The fate of all the other targets, if they have to stop too.
    pub all: Option<Fate>,
}

impl Stops {
    /// Why the gate stopped a target. If it gave no reason, the lease ran out or the process is stopping.
    fn fate_of(&self, target: usize) -> Fate {
        let held = self.held.get(&target).cloned().map(Fate::Kept);
        held.or(self.all.clone()).unwrap_or(Fate::Failed(Error::interrupted()))
    }

    /// Gives each attempt the fate that the store's answer about its target means.
    pub(super) fn settle(&self, attempts: Vec<&mut Attempt>, removals: Vec<Removal>) {
        for (at, (attempt, removal)) in attempts.into_iter().zip(removals).enumerate() {
            (attempt.removed, attempt.originals) = ((removal.files, removal.bytes), removal.originals);
            attempt.fate = Some(match removal.end {
                End::Gone => Fate::Gone,
                End::Stopped => self.fate_of(at),
                End::Newer(key) => Fate::Newer(key),
                End::Kept(reason) => Fate::Kept(Objection::Doubt(reason.into())),
                End::Failed(error) => Fate::Failed(storage_error(error)),
            });
            attempt.was_sent = true;
        }
    }
}

pub(super) struct Watch<'a, J> {
    journal: &'a J,
    places: Vec<&'a Place>,
    deadline: Option<Instant>,
    stops: Mutex<Stops>,
}

impl<'a, J> Watch<'a, J> {
    pub fn new(journal: &'a J, places: Vec<&'a Place>, limit: Option<TimeLimit>) -> Self {
        let deadline = limit.map(|limit| limit.deadline.max(Instant::now() + limit.grace));
        Self { journal, places, deadline, stops: Mutex::default() }
    }

    pub fn into_stops(self) -> Stops {
        self.stops.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl<J: Journal> Gate for Watch<'_, J> {
    async fn admit(&self, requests: u32) -> Admission {
        let found = match self.deadline {
            Some(deadline) if Instant::now() > deadline => Err(Fate::OutOfTime),
            _ => self.journal.stops(&self.places, requests).await.map_err(Fate::Failed),
        };
        let found = found.unwrap_or_else(|fate| Stops { all: Some(fate), ..Stops::default() });
        let mut stops = self.stops.lock().unwrap_or_else(PoisonError::into_inner);
        stops.held.extend(found.held);
        stops.all = stops.all.take().or(found.all);
        match &stops.all {
            Some(_) => Admission::Nothing,
            None if stops.held.is_empty() => Admission::All,
            None => Admission::Except(stops.held.keys().copied().collect()),
        }
    }

    fn is_open(&self) -> bool {
        self.journal.is_open()
    }
}

/// The gate of work that has no job, and so no lease or mandate.
pub(super) struct UntilStopped<'a>(pub &'a CancellationToken);

#[async_trait]
impl Gate for UntilStopped<'_> {
    async fn admit(&self, _: u32) -> Admission {
        if self.is_open() { Admission::All } else { Admission::Nothing }
    }

    fn is_open(&self) -> bool {
        !self.0.is_cancelled()
    }
}
