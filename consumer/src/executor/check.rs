//! Gathers from the catalog the facts that [`offcut_rules::guards`] rules on.
//!
//! Previews and sweeps ask here too, but the facts bind only while the exclusive lock is held.

use std::collections::HashSet;
use std::sync::Arc;

use offcut_rules::guards::{self, Facts, Grounds, MAX_PROTECTIONS};
use offcut_rules::retention;
use offcut_shared::access::tenant_boundary;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::records::{backups, sites, source_parts, sources};
use offcut_shared::safety::deletions::Proposal;
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections::{self, Protection, ProtectionKind};
use offcut_shared::{Code, Error, Result};
use offcut_storage::Measure;
use sqlx::PgConnection;

use super::crowds;
use crate::plan::Objection;
use crate::scope::Scope;

pub struct Candidate<'a> {
    pub place: &'a Place,
    pub grounds: Grounds,
    /// Whether its record would go into the trash, and its files stay where they are.
    pub waits_in_place: bool,
}

impl Candidate<'_> {
    fn record(&self) -> Option<i64> {
        if let Grounds::Record(id) | Grounds::Move(id) = self.grounds { Some(id) } else { None }
    }
}

/// Whether one of the environment's own protections has no say about a candidate.
fn yields(scope: &Scope, by: &Protection, candidate: &Candidate) -> bool {
    let had_record = matches!(candidate.grounds, Grounds::Record(_) | Grounds::Resumed);
    let is_due = by.until.is_some_and(|until| until <= scope.as_of);
    by.environment_id == scope.environment.id
        && match (candidate.grounds, by.kind) {
            // An upload is no part of any file.
            (Grounds::Uploads, kind) => kind != ProtectionKind::Hold,
            // A backup is the key's present content. The cleanup of old versions objects where it may be an old one.
            (Grounds::Versions, kind) => kind == ProtectionKind::Backup,
            // The search knows which files of the table's directories are in use.
            (Grounds::Unreached, ProtectionKind::Reference) => by.is_cataloged_by(scope.environment.id),
            // What waits in place takes no file from an entry. What had a record need not wait for an entry that is due.
            (_, ProtectionKind::Trash) => candidate.waits_in_place || (had_record && is_due),
            _ => false,
        }
}

/// Gives the facts about each candidate, in order.
pub async fn facts(
    connection: &mut PgConnection,
    scope: &Scope,
    candidates: &[Candidate<'_>],
) -> Result<Vec<Facts<Objection>>> {
    let own_areas = candidates
        .iter()
        .any(|candidate| matches!(candidate.grounds, Grounds::Unrecorded | Grounds::Unreached));
    let asked = Vec::from_iter(candidates.iter().map(|candidate| (candidate.place, candidate.record())));
    let mut protections = protections::overlapping(connection, scope.asker(own_areas), &asked).await?;
    crowds::thin(connection, scope, &asked, &mut protections).await?;
    for (candidate, all) in
        candidates.iter().zip(&mut protections).filter(|(_, all)| all.len() < MAX_PROTECTIONS)
    {
        all.retain(|by| !yields(scope, by, candidate));
    }
    let waiting = candidates.iter().filter(|candidate| candidate.waits_in_place);
    let waiting = HashSet::<i64>::from_iter(waiting.filter_map(Candidate::record));
    let doubts = tenant_boundary::doubts(connection, &scope.environment, &asked).await?;
    let of_records =
        candidates.iter().zip(&protections).filter(|(candidate, _)| candidate.record().is_some());
    let due = due_among(connection, scope, of_records.flat_map(|(_, all)| all).collect()).await?;

    let facts = |(candidate, all): (&Candidate, &Vec<Arc<Protection>>)| {
        let location = &candidate.place.location;
        // What has vanished from a source no longer owns the location, which is therefore listed as a leftover.
        let present = Vec::from_iter(all.iter().filter(|by| by.vanished_at.is_none()).cloned());
        let naming = Objection::namer(scope, location, &present);
        // A record that is due is evidence of its own, so it need not wait out a loss that a person has confirmed.
        let waives = candidate.record().is_some() && all.len() < MAX_PROTECTIONS;
        let protection = |by: &Arc<Protection>| guards::Protection {
            owner: by.owner,
            is_foreign: by.environment_id != scope.environment.id,
            is_due: due.contains(&by.owner),
            takes_all: takes_all(scope, by, location),
            objection: naming(by),
        };
        let veto = candidate.record().and_then(|record| doubts.get(&record)).cloned().map(Objection::Doubt);
        // A record that leaves for the trash in this very batch goes on needing its files.
        let in_trash = all.iter().find(|by| !candidate.waits_in_place && waiting.contains(&by.owner));
        let veto = veto.or(in_trash.map(&naming));
        let protections = all.iter().filter(|by| !(waives && by.is_confirmed)).map(protection).collect();
        Facts { veto, protections, ..Facts::new(scope.environment.root.shorten(location), candidate.grounds) }
    };
    Ok(candidates.iter().zip(&protections).map(facts).collect())
}

/// Whether a location holds a file that the proposal's cutoff keeps.
pub fn is_too_new(measure: &Measure, proposal: &Proposal) -> bool {
    measure.files > 0 && guards::is_too_new(measure.newest.filter(|_| !measure.unknown_age), proposal.cutoff)
}

/// Fails if a source is in doubt, or the catalog knows so little, that what is in use may look like garbage of
/// this cause.
pub async fn require_evidence(connection: &mut PgConnection, scope: &Scope, cause: &Cause) -> Result<()> {
    if cause.is_of_leftovers()
        && let Some(doubt) = source_doubts(connection, scope).await?.into_iter().next()
    {
        return Err(doubt);
    }
    require_records(connection, scope, cause).await
}

/// Every reason not to conclude, from the silence of the sources, that something in this root is unused.
pub async fn source_doubts(connection: &mut PgConnection, scope: &Scope) -> Result<Vec<Error>> {
    let own = scope.environment.id;
    let doubt = |id: i64, name: &str, words: String| match scope.audience {
        Audience::Tenant if id != own => {
            Code::SourceInDoubt.error("another environment's source is in doubt")
        }
        _ => Code::SourceInDoubt.error_in(name, words),
    };
    let mut doubts = Vec::new();
    for (id, name) in sources::attempts_at(connection, &scope.root).await? {
        let words = format!(
            "setting the first source of environment {name} has not succeeded, so nothing without a record is \
             deleted in its root until the source is set or removed"
        );
        doubts.push(doubt(id, &name, words));
    }
    for source in sources::in_doubt(connection).await?.iter().filter(|source| source.points_at(&scope.root)) {
        doubts.extend(source.doubts().map(|words| doubt(source.environment_id, &source.environment, words)));
    }
    for part in source_parts::pointing_at(connection, own, &scope.root).await? {
        let all = part.fall().into_iter().chain(part.absence().filter(|_| !scope.trusts_source));
        doubts.extend(all.map(|words| doubt(part.source_id, &part.environment, words)));
    }
    Ok(doubts)
}

/// Fails if the catalog knows so little that everything would look like garbage of this cause.
pub async fn require_records(connection: &mut PgConnection, scope: &Scope, cause: &Cause) -> Result<()> {
    let name = &scope.environment.name;
    match cause {
        Cause::OrphanedLocation
            if !scope.allows_empty_catalog && !protections::knows_any_table(connection).await? =>
        {
            Err(Code::EmptyCatalog
                .error("the catalog holds no table and no reference, so every directory looks orphaned"))
        }
        Cause::UnrecordedFile
            if !backups::any(connection, &scope.environment).await?
                && !sources::has_references(connection, scope.environment.id).await? =>
        {
            let cause = format!(
                "environment {name} has no backup records and no references, so every file would look unrecorded"
            );
            Err(Code::NoBackupRecords.error_in(name, cause))
        }
        _ => Ok(()),
    }
}

/// The records among these protections that are due themselves.
pub(super) async fn due_among(
    connection: &mut PgConnection,
    scope: &Scope,
    protections: Vec<&Arc<Protection>>,
) -> Result<HashSet<i64>> {
    let of_kind = |kind| protections.iter().filter(move |protection| protection.kind == kind);
    let tables =
        of_kind(ProtectionKind::Table).filter(|table| table.until.is_some_and(|until| until <= scope.as_of));
    let mut due: HashSet<i64> = tables.map(|table| table.owner).collect();
    let backups: HashSet<i64> = of_kind(ProtectionKind::Backup).map(|backup| backup.owner).collect();
    if backups.is_empty() {
        return Ok(due);
    }
    let sites = sites::of_backups(connection, &Vec::from_iter(backups)).await?;
    for site in sites::histories(connection, &sites).await? {
        if site.has_ended(scope.as_of) {
            due.extend(site.backups.iter().map(|backup| backup.id));
        }
        let Some(policy) = site.policy() else { continue };
        let history = Vec::from_iter(site.backups.iter().map(|backup| backup.for_rules(false)));
        let verdicts = site.backups.iter().zip(retention::decide(&policy, &history, scope.as_of));
        due.extend(verdicts.filter(|(_, verdict)| !verdict.keeps()).map(|(backup, _)| backup.id));
    }
    Ok(due)
}

/// Whether a protection is a record whose own deletion would take every file of a location.
fn takes_all(scope: &Scope, by: &Protection, location: &str) -> bool {
    let own = match (by.kind, by.managed) {
        (ProtectionKind::Backup, _) => by.location.clone(),
        (ProtectionKind::Table, Some(true)) => format!("{}/", by.location),
        _ => return false,
    };
    let root = &scope.environment.root;
    guards::takes(&root.key_of(&own).map_or(own, |key| root.locate(&key)), location)
}
