//! The ruling on proposed deletions. Every cleanup, preview and `prune` is ruled on here.
//!
//! A location may go when everything that overlaps it goes together with it. The caller gathers the facts. `O` is
//! the caller's own type for an objection, which the ruling only passes on.

pub mod identity;
pub mod owner;

use std::collections::HashSet;

use chrono::{DateTime, Utc};

use crate::layout::table_directory;

/// The facts about a location stop at this many protections. With so many it stays, whatever they are.
pub const MAX_PROTECTIONS: usize = 1000;

/// What entitles Offcut to delete a location.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grounds {
    /// The record with this id is due, and goes with the files.
    Record(i64),
    /// An earlier attempt began to delete the location, and removed its record.
    Resumed,
    /// The location is a table directory that never had a record.
    Orphan,
    /// The location is any other that never had a record.
    Unrecorded,
    /// The location is a file in the directories of an Iceberg table, and no table reaches it.
    Unreached,
    /// The files of the record with this id move to another class. Nothing is deleted.
    Move(i64),
    /// Only old versions go.
    Versions,
    /// Only unfinished uploads go.
    Uploads,
}

impl Grounds {
    fn leave_present_files(self) -> bool {
        matches!(self, Self::Move(_) | Self::Versions | Self::Uploads)
    }
}

/// Everything that the ruling on one location depends on.
#[derive(Debug, Clone)]
pub struct Facts<O> {
    /// Relative to the root. A directory ends in `/`.
    pub key: String,
    pub grounds: Grounds,
    /// False if only the record is to go.
    pub takes_files: bool,
    /// An objection from the cleanup, or a doubt about the grounds.
    pub veto: Option<O>,
    /// Set if another deletion has been at work on the location since it was measured.
    pub rival: Option<O>,
    /// Whether the location holds a file that its cutoff keeps.
    pub is_too_new: bool,
    /// Whatever overlaps the location, apart from its own record.
    pub protections: Vec<Protection<O>>,
}

/// One thing that overlaps a location.
#[derive(Debug, Clone)]
pub struct Protection<O> {
    pub owner: i64,
    /// Whether the owner belongs to another environment.
    pub is_foreign: bool,
    /// Whether the owner is a record that is due itself.
    pub is_due: bool,
    /// Whether deleting the owner would delete every file of the location.
    pub takes_all: bool,
    pub objection: O,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ruling<O> {
    Delete,
    /// The record goes, and the files are left to another record or were never to go.
    RecordOnly,
    /// Only other deletions are in the way, so the location can go together with them or after them.
    Wait(O),
    Keep(O),
    TooNew,
    /// A file with no record lies in a table directory, and such a directory only ever goes whole.
    InTableDirectory,
}

impl<O> Facts<O> {
    /// The facts about a location against which nothing is known yet.
    pub fn new(key: &str, grounds: Grounds) -> Self {
        let (veto, rival, is_too_new, protections) = Default::default();
        Self { key: key.into(), grounds, takes_files: true, veto, rival, is_too_new, protections }
    }

    /// The record that goes with the files, unless a protection keeps them.
    fn proposed_record(&self) -> Option<i64> {
        let may_go = self.takes_files && self.veto.is_none() && self.rival.is_none() && !self.is_too_new;
        if let (Grounds::Record(id), true) = (self.grounds, may_go) { Some(id) } else { None }
    }
}

/// Whether a cutoff keeps files whose newest has this time. An unknown time is never old enough.
pub fn is_too_new(newest: Option<DateTime<Utc>>, cutoff: Option<DateTime<Utc>>) -> bool {
    cutoff.is_some_and(|cutoff| newest.is_none_or(|newest| newest > cutoff))
}

/// Whether deleting exactly `outer` deletes all of `inner`.
pub fn takes(outer: &str, inner: &str) -> bool {
    outer == inner || (outer.ends_with('/') && inner.starts_with(outer))
}

/// Gives one ruling for each location of a batch, in order.
pub fn rule<O: Clone>(batch: &[Facts<O>]) -> Vec<Ruling<O>> {
    let proposed: HashSet<i64> = batch.iter().filter_map(Facts::proposed_record).collect();
    let leaving = leaving(batch, proposed.clone());
    let mut rulings = Vec::from_iter(batch.iter().map(|facts| rule_on(facts, &proposed, &leaving)));
    leave_to_the_outermost(batch, &mut rulings);
    rulings
}

fn is_blocked<O>(facts: &Facts<O>, leaving: &HashSet<i64>) -> bool {
    facts.protections.len() >= MAX_PROTECTIONS
        || facts.protections.iter().any(|by| !leaving.contains(&by.owner))
}

/// The proposed records that really leave. A record that has to stay may block its neighbours in turn.
fn leaving<O>(batch: &[Facts<O>], mut leaving: HashSet<i64>) -> HashSet<i64> {
    loop {
        let before = leaving.len();
        for facts in batch {
            if let Some(record) = facts.proposed_record().filter(|_| is_blocked(facts, &leaving)) {
                leaving.remove(&record);
            }
        }
        if leaving.len() == before {
            return leaving;
        }
    }
}

fn rule_on<O: Clone>(facts: &Facts<O>, proposed: &HashSet<i64>, leaving: &HashSet<i64>) -> Ruling<O> {
    match facts {
        Facts { veto: Some(veto), .. } => return Ruling::Keep(veto.clone()),
        Facts { takes_files: false, .. } => return Ruling::RecordOnly,
        Facts { rival: Some(rival), .. } => return Ruling::Wait(rival.clone()),
        Facts { is_too_new: true, .. } => return Ruling::TooNew,
        _ if is_blocked(facts, leaving) => {}
        Facts { grounds: Grounds::Unrecorded, key, .. } if table_directory(key).is_some() => {
            return Ruling::InTableDirectory;
        }
        _ => return Ruling::Delete,
    }
    let staying = || facts.protections.iter().filter(|by| !leaving.contains(&by.owner));
    let lasting = staying().find(|by| !by.is_due && !proposed.contains(&by.owner));
    // A record of this batch might itself lose only its record, and then nobody would take the files.
    let is_covered = facts.protections.len() < MAX_PROTECTIONS
        && staying().any(|by| by.takes_all && !proposed.contains(&by.owner));
    match (facts.grounds, lasting) {
        (Grounds::Resumed, _) | (Grounds::Record(_), None) if is_covered => Ruling::RecordOnly,
        _ => match lasting.or(staying().find(|by| by.is_foreign)) {
            Some(by) => Ruling::Keep(by.objection.clone()),
            None => Ruling::Wait(staying().next().unwrap_or(&facts.protections[0]).objection.clone()),
        },
    }
}

/// Of locations that go together, one inside another would have its files counted twice.
fn leave_to_the_outermost<O>(batch: &[Facts<O>], rulings: &mut [Ruling<O>]) {
    let mut going = Vec::from_iter((0..rulings.len()).filter(|&at| matches!(rulings[at], Ruling::Delete)));
    going.retain(|&at| !batch[at].grounds.leave_present_files());
    going.sort_by_key(|&at| &batch[at].key);
    let mut outer = "";
    for at in going {
        if takes(outer, &batch[at].key) { rulings[at] = Ruling::RecordOnly } else { outer = &batch[at].key }
    }
}
