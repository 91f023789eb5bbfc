//! An entry of the trash is garbage when its time is up, nothing holds it, and no backup that stays needs it. Its
//! files go only while they are still those that were put there.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use offcut_rules::policy::Policy;
use offcut_rules::retention::Verdict;
use offcut_shared::Result;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::records::{backups, sites};
use offcut_shared::safety::deletions::{Pending, Proposal};
use offcut_shared::safety::lock::Exclusive;
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections::{self, Protection, ProtectionKind};
use offcut_shared::safety::trash::{self, Entry, Selection};
use sqlx::PgConnection;

use super::unreferenced;
use crate::actions::Delete;
use crate::executor::{Action, Cleanup, Depth, REWRITTEN};
use crate::plan::{Item, Kind, Objection, Reason, Section};
use crate::scope::Scope;

pub struct DueTrash;

#[async_trait]
impl Cleanup for DueTrash {
    fn name(&self) -> &'static str {
        "trash"
    }

    fn owns(&self, cause: &Cause) -> bool {
        *cause == Cause::EmptiedTrash
    }

    fn action(&self) -> &'static dyn Action {
        &Delete
    }

    /// The brake had its say when each of these went into the trash.
    fn brake(&self) -> Option<&'static str> {
        None
    }

    async fn subjects(&self, scope: &Scope, sites: &[String]) -> Result<Vec<(Subject, usize)>> {
        let due = Selection {
            sites,
            due_by: Some(scope.as_of),
            ..Selection::all(scope.environment.id, Audience::Instance)
        };
        Ok(due.ids(&scope.catalog).await?.into_iter().map(|id| (Subject::Id(id), 1)).collect())
    }

    async fn plan(&self, scope: &Scope, page: &[Subject], depth: Depth) -> Result<Section> {
        if matches!(depth, Depth::Sweep { .. }) {
            unreferenced::search_for_entries(scope, &Subject::ids(page)).await?;
        }
        let mut connection = scope.catalog.connection().await?;
        let entries = trash::by_ids(&mut connection, &Subject::ids(page)).await?;
        let reasons = reasons_to_keep(&mut connection, scope, &entries).await?;
        drop(connection);
        let mut section = Section::default();
        for (entry, reason) in entries.iter().zip(reasons) {
            let mut item = item(scope, entry);
            if let (Some(Reason::InUse(objection)), Depth::Count) = (&reason, depth) {
                let shown =
                    item.going().map(|proposal| proposal.shown(&scope.environment.root)).unwrap_or_default();
                section.findings.warnings.push(objection.report(&Cause::EmptiedTrash, shown));
            }
            reason.into_iter().for_each(|reason| item.decide(reason, scope.audience));
            section.items.push(item);
        }
        if depth == Depth::Preview {
            note_rewritten(scope, &mut section.items).await;
        }
        Ok(section)
    }

    async fn prepare(&self, scope: &Scope, deletions: &[&Pending]) -> Result<()> {
        let ids = Vec::from_iter(deletions.iter().filter_map(|deletion| deletion.record()));
        unreferenced::search_for_entries(scope, &ids).await
    }

    async fn veto(
        &self,
        scope: &Scope,
        lock: &mut Exclusive,
        deletions: &[&Pending],
    ) -> Result<Vec<Option<Objection>>> {
        let ids = Vec::from_iter(deletions.iter().filter_map(|deletion| deletion.record()));
        let entries = trash::by_ids(lock.connection(), &ids).await?;
        let reasons = reasons_to_keep(lock.connection(), scope, &entries).await?;
        let mut reasons: HashMap<_, _> = entries.iter().map(|entry| entry.id).zip(reasons).collect();
        let veto = |deletion: &&Pending| match reasons.remove(&deletion.record()?)?? {
            Reason::Held(objection) | Reason::InUse(objection) => Some(objection),
            other => Some(Objection::Doubt(other.words(scope.audience))),
        };
        Ok(deletions.iter().map(veto).collect())
    }
}

fn item(scope: &Scope, entry: &Entry) -> Item {
    let mut item =
        Item::new(Kind::Trash, entry.shown(&scope.environment.root).into(), Reason::TrashDue(entry.until));
    (item.name, item.record, item.bytes) = (entry.name.clone(), Some(entry.id), Some(entry.bytes));
    item.propose(Proposal {
        takes_files: entry.owns_files || entry.folder.is_some(),
        identity: entry.identity,
        ..Proposal::new(Cause::EmptiedTrash, entry.folder.clone().unwrap_or(entry.location.clone()))
    });
    item
}

/// Shows what the executor would decide.
async fn note_rewritten(scope: &Scope, items: &mut [Item]) {
    let waiting =
        |item: &Item| item.going().and_then(|due| due.key(&scope.environment.root).zip(due.identity));
    let (found, items): (Vec<_>, Vec<_>) =
        items.iter_mut().filter_map(|item| Some((waiting(item)?, item))).unzip();
    let (keys, identities): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    for ((survey, identity), item) in scope.store.survey(&keys).await.into_iter().zip(identities).zip(items) {
        if survey.is_ok_and(|survey| identity.is_replaced_by(survey.identity(), false)) {
            (item.reason, item.bytes) = (format!("{}; {REWRITTEN}", item.reason), Some(0));
        }
    }
}

/// For each place, the protections that overlap it.
pub(super) async fn protections_of(
    connection: &mut PgConnection,
    scope: &Scope,
    locations: Vec<String>,
) -> Result<Vec<Vec<Arc<Protection>>>> {
    let places = Place::all(locations).await?;
    protections::overlapping(
        connection,
        scope.asker(false),
        &Vec::from_iter(places.iter().map(|place| (place, None))),
    )
    .await
}

/// The hold, if there is one, on each of these absolute locations.
pub(crate) async fn holds_on(
    connection: &mut PgConnection,
    scope: &Scope,
    locations: &[String],
) -> Result<Vec<Option<Objection>>> {
    let mut holds = Vec::with_capacity(locations.len());
    for locations in locations.chunks(1000) {
        for (location, all) in
            locations.iter().zip(protections_of(connection, scope, locations.to_vec()).await?)
        {
            holds.push(all.iter().find(|by| by.kind == ProtectionKind::Hold).map(Objection::namer(
                scope,
                location,
                &[],
            )));
        }
    }
    Ok(holds)
}

/// What keeps each entry, apart from what the guards find where its files wait.
async fn reasons_to_keep(
    connection: &mut PgConnection,
    scope: &Scope,
    entries: &[Entry],
) -> Result<Vec<Option<Reason>>> {
    use ProtectionKind::{Backup, Hold, Reference, Row, Table};

    let all = protections_of(connection, scope, entries.iter().map(|entry| entry.location.clone()).collect())
        .await?;
    let backups = Vec::from_iter(all.iter().flatten().filter(|by| by.kind == Backup).map(|by| by.owner));
    let taken_at = backups::times(connection, &backups).await?;
    let mut needed = needed_by_what_stays(connection, scope, entries).await?;
    let ids = Vec::from_iter(entries.iter().filter(|entry| entry.cause.is_of_search()).map(|entry| entry.id));
    needed.extend(unreferenced::reasons_to_keep_entries(connection, scope, &ids).await?);
    let reason = |(entry, all): (&Entry, Vec<Arc<Protection>>)| {
        let naming = Objection::namer(scope, &entry.location, &[]);
        // Whatever has come to name the place of files that moved may be missing them. A later backup is another file.
        let misses_it = |by: &&Arc<Protection>| match by.kind {
            Backup => taken_at.get(&by.owner).is_none_or(|taken_at| *taken_at <= entry.trashed_at),
            _ if entry.cause == Cause::UnreachedFile && by.is_cataloged_by(scope.environment.id) => false,
            kind => matches!(kind, Table | Row | Reference),
        };
        let hold = all.iter().find(|by| by.kind == Hold).map(&naming).map(Reason::Held);
        let user =
            all.iter().filter(|_| entry.folder.is_some()).find(misses_it).map(&naming).map(Reason::InUse);
        hold.or(user).or(needed.remove(&entry.id))
    };
    Ok(entries.iter().zip(all).map(reason).collect())
}

/// Those of these entries that a backup needs which has a record, is held, or is not yet due.
async fn needed_by_what_stays(
    connection: &mut PgConnection,
    scope: &Scope,
    entries: &[Entry],
) -> Result<HashMap<i64, Reason>> {
    let of_backups = entries.iter().filter(|entry| entry.cause == Cause::ExpiredBackup);
    let names = Vec::from_iter(BTreeSet::from_iter(of_backups.filter_map(|entry| entry.name.as_deref())));
    let (family, until) = sites::with_trash(connection, scope.environment.id, &names).await?;
    let backups = Vec::from_iter(family.entries());
    let due = Vec::from_iter(
        backups.iter().filter(|backup| until.get(&backup.id).is_some_and(|until| *until <= scope.as_of)),
    );
    let holds =
        holds_on(connection, scope, &Vec::from_iter(due.iter().map(|backup| backup.location.clone())))
            .await?;
    let going = HashSet::<i64>::from_iter(
        due.iter().zip(holds).filter(|(_, hold)| hold.is_none()).map(|(backup, _)| backup.id),
    );

    let decision =
        family.for_rules(|at| !going.contains(&backups[at].id)).decide(&Policy::default(), scope.as_of);
    let verdicts = backups.iter().zip(decision.verdicts());
    let needed =
        verdicts.filter(|(_, verdict)| matches!(verdict, Verdict::Needed { .. } | Verdict::InSet { .. }));
    let name = |at: usize| scope.environment.root.shorten(&backups[at].location);
    Ok(needed.map(|(backup, verdict)| (backup.id, Reason::of_verdict(*verdict, name))).collect())
}
