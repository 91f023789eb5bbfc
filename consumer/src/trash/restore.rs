//! Bringing entries back. For each batch: the holds, then the files, then a source's rows, then the records.
//!
//! Every step can be repeated, and none replaces anything. An entry that fails a step stays in the trash.

use std::collections::BTreeSet;

use futures::stream::{self, StreamExt};
use offcut_rules::policy::Policy;
use offcut_rules::retention::Verdict;
use offcut_rules::root::{Key, Provider};
use offcut_rules::trash::Change;
use offcut_shared::catalog::identity;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::event::Event;
use offcut_shared::records::restoring::{self, Claim, Returning};
use offcut_shared::records::{sites, sources};
use offcut_shared::safety::deletions::DeletionState;
use offcut_shared::safety::place::Place;
use offcut_shared::safety::trash::{self, Entry, Selection};
use offcut_shared::{Code, Result, audit};
use offcut_storage::{End, Removal};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::executor::BATCH;
use crate::executor::restore::{self, Return};
use crate::manual::NAMED;
use crate::ownership::Ownership;
use crate::scope::{Scope, storage_error};
use crate::sources::row_copies::{self, Copied};

/// Batches that are restored at once, where their order does not matter.
const AT_ONCE: usize = 3;
/// Sites whose chains are read at once.
const SITES: usize = 100;

#[derive(Debug, Clone, Copy)]
pub enum Wanted<'a> {
    Run(Uuid),
    /// The entries at this location or inside it.
    Location(&'a str),
    /// Those of these entries that the environment still has.
    Entries(&'a [i64]),
}

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Restoration {
    pub environment: String,
    /// How many entries are back, each with its files, its record and its source's row.
    pub restored: u64,
    pub files_restored: u64,
    pub bytes_restored: u64,
    pub failure_count: u64,
    /// The first 1,000 things that could not be brought back, each with its cause.
    pub failures: Vec<String>,
    /// False if it stopped before the end.
    pub complete: bool,
}

impl Restoration {
    fn fail(&mut self, shown: &str, cause: &str) {
        self.failure_count += 1;
        self.failures.extend((self.failures.len() < NAMED).then(|| format!("{shown}: {cause}")));
    }
}

/// Restores what is wanted, with any backup in the trash that it builds on. `progress` gets how many of how many
/// entries are done.
pub async fn restore(
    scope: &Scope,
    principal: &str,
    wanted: Wanted<'_>,
    stop: &CancellationToken,
    mut progress: impl FnMut(usize, usize),
) -> Result<Restoration> {
    let (catalog, environment) = (&scope.catalog, &scope.environment);
    identity::require_original(&mut *catalog.connection().await?).await?;
    scope.store.check().await.map_err(storage_error)?;
    Ownership::of(scope).require().await?;
    let run = if let Wanted::Run(run) = wanted { Some(run) } else { None };
    let mut ids = select(scope, wanted).await?;
    let has_chains = add_bases(scope, &mut ids).await?;
    let has_source = sources::find(&mut *catalog.connection().await?, environment.id).await?.is_some();

    let mut restoration = Restoration { environment: environment.name.clone(), ..Restoration::default() };
    // The last to go comes back first, so a backup comes back after those that it builds on.
    let batches =
        Vec::from_iter(ids.rchunks(BATCH).map(|ids| Batch::restore(scope, principal, run, ids, stop)));
    let mut batches = stream::iter(batches).buffered(if has_chains || has_source { 1 } else { AT_ONCE });
    let (mut done, mut outcome) = (0, Ok(()));
    while let Some(batch) = batches.next().await {
        match batch {
            Ok(batch) => done += batch.count(scope, &mut restoration),
            Err(error) => {
                outcome = Err(error);
                break;
            }
        }
        progress(done, ids.len());
    }
    drop(batches);
    restoration.complete = outcome.is_ok() && !stop.is_cancelled();
    if let Some(run) = run.filter(|_| restoration.complete) {
        add_lost(scope, run, &mut restoration).await?;
    }
    let Restoration { restored, files_restored, bytes_restored, failure_count, complete, .. } = restoration;
    let (event, location) = match wanted {
        Wanted::Run(_) => (Event::RunUndone, None),
        Wanted::Location(location) => (Event::TrashRestored, Some(location)),
        Wanted::Entries(_) => (Event::TrashRestored, None),
    };
    let detail = json!({
        "run": run, "location": location, "restored": restored, "files": files_restored, "bytes": bytes_restored,
        "failures": failure_count, "complete": complete,
    });
    audit::record(&mut *catalog.connection().await?, event, Some(environment), principal, detail).await?;
    outcome.map(|()| restoration)
}

async fn select(scope: &Scope, wanted: Wanted<'_>) -> Result<Vec<i64>> {
    let (root, name) = (&scope.environment.root, &scope.environment.name);
    let all = Selection::all(scope.environment.id, scope.audience);
    let location = match wanted {
        Wanted::Run(run) => return Selection { run: Some(run), ..all }.ids(&scope.catalog).await,
        Wanted::Entries(ids) => return Selection { ids: Some(ids), ..all }.ids(&scope.catalog).await,
        Wanted::Location(location) => location,
    };
    // A key that was listed may be one that nobody could record, so it is tried as it was typed too.
    let typed = format!("{}{location}", root.url());
    let read = root.key_of(location).map(|key| root.locate(&key)).or_else(|_| root.join(location));
    for within in [Ok(typed), read] {
        let ids = Selection { within: Some(&within?), ..all }.ids(&scope.catalog).await?;
        if !ids.is_empty() {
            return Ok(ids);
        }
    }
    let around = trash::around(&scope.catalog, &scope.environment, &root.join(location)?).await?;
    Err(Code::NotInTrash.error_in(
        name,
        match around.filter(|_| scope.audience == Audience::Instance) {
            Some(around) => {
                format!("{location:?} went into the trash as part of {:?}: restore that", around.location)
            }
            None => format!("the trash of environment {name} has nothing at {location:?}"),
        },
    ))
}

/// Adds the entries that these need, in order, and says whether any is in a chain or a set.
async fn add_bases(scope: &Scope, ids: &mut Vec<i64>) -> Result<bool> {
    let mut connection = scope.catalog.connection().await?;
    let names = restoring::linked_sites(&mut connection, ids).await?;
    let mut bases = BTreeSet::new();
    for names in names.chunks(SITES) {
        let names = Vec::from_iter(names.iter().map(String::as_str));
        let (family, trashed) = sites::with_trash(&mut connection, scope.environment.id, &names).await?;
        let backups = Vec::from_iter(family.entries().map(|backup| backup.id));
        let history = family.for_rules(|at| ids.binary_search(&backups[at]).is_ok());
        for (id, verdict) in backups.iter().zip(history.decide(&Policy::default(), scope.as_of).verdicts()) {
            if trashed.contains_key(id) && matches!(verdict, Verdict::Needed { .. } | Verdict::InSet { .. }) {
                bases.insert(*id);
            }
        }
    }
    ids.extend(bases);
    ids.sort_unstable();
    Ok(!names.is_empty())
}

async fn add_lost(scope: &Scope, run: Uuid, restoration: &mut Restoration) -> Result<()> {
    let lost = restoring::lost(&scope.catalog, run, scope.audience, NAMED).await?;
    for (location, is_recorded) in lost.locations.iter().zip(lost.are_recorded) {
        let cause = match is_recorded {
            true => "a backup has been recorded there since, and is left as it is",
            false => "it is no longer in the trash",
        };
        restoration.fail(scope.environment.root.shorten(location), cause);
    }
    restoration.failure_count += lost.count.unsigned_abs() - lost.locations.len() as u64;
    let folded = || format!("{} that the history no longer names: they left the trash long ago", lost.folded);
    restoration.failures.extend((lost.folded > 0 && restoration.failures.len() < NAMED).then(folded));
    Ok(())
}

/// One entry on its way back.
struct Step {
    entry: Entry,
    place: Place,
    claim: Claim,
    /// Why it stays in the trash.
    failure: Option<String>,
    /// What did not come back with it.
    gaps: Vec<String>,
}

struct Batch {
    /// The last to go first.
    steps: Vec<Step>,
    size: usize,
}

impl Batch {
    async fn restore(
        scope: &Scope,
        principal: &str,
        run: Option<Uuid>,
        ids: &[i64],
        stop: &CancellationToken,
    ) -> Result<Self> {
        if stop.is_cancelled() {
            return Ok(Self { steps: Vec::new(), size: 0 });
        }
        let entries = trash::by_ids(&mut *scope.catalog.connection().await?, ids).await?;
        let places = Place::all(entries.iter().map(|entry| entry.location.clone()).collect()).await?;
        let claims =
            restoring::hold(&scope.catalog, principal, scope.environment.id, run, &entries, &places).await?;
        let step = |((entry, place), claim): ((Entry, Place), Option<Claim>)| {
            let claim = claim?;
            let failure = match claim.state {
                DeletionState::Nominated | DeletionState::Started => {
                    Some("its deletion is still under way: try again later")
                }
                _ if claim.is_in_the_way => {
                    Some("another deletion has been at work there within the hour: try again later")
                }
                _ => None,
            };
            Some(Step { entry, place, claim, failure: failure.map(Into::into), gaps: Vec::new() })
        };
        let steps = entries.into_iter().zip(places).zip(claims).rev().filter_map(step).collect();
        let mut batch = Self { steps, size: ids.len() };
        batch.files(scope, stop).await?;
        batch.rows(scope).await;
        batch.records(scope).await?;
        Ok(batch)
    }

    fn open(&mut self) -> impl Iterator<Item = &mut Step> {
        self.steps.iter_mut().filter(|step| step.failure.is_none())
    }

    /// Files that waited in place must be unchanged. The others move back.
    async fn files(&mut self, scope: &Scope, stop: &CancellationToken) -> Result<()> {
        let root = &scope.environment.root;
        let waiting_at = |Entry { location, folder, identity, .. }: &Entry| match folder {
            Some(folder) => Key::listed(format!("{}{}", root.shorten(folder), root.shorten(location))),
            None => identity.and(root.key_of(location).ok()),
        };
        let (keys, steps): (Vec<_>, Vec<_>) =
            self.open().filter_map(|step| Some((waiting_at(&step.entry)?, step))).unzip();
        let (mut returns, mut moving) = (Vec::new(), Vec::new());
        for ((survey, in_trash), step) in scope.store.survey(&keys).await.into_iter().zip(keys).zip(steps) {
            step.failure =
                match (survey, step.entry.identity, Key::listed(root.shorten(&step.entry.location))) {
                    (Err(error), ..) => Some(error.to_string()),
                    (Ok(survey), Some(identity), _) => match identity.change_to(survey.identity()) {
                        Change::None => None,
                        Change::Lost => Some("something else has deleted its files, or some of them".into()),
                        Change::Rewritten => {
                            Some("it has been written again since, and is left as it is".into())
                        }
                    },
                    (Ok(survey), None, to) => {
                        let leaves_copy = step.leaves_copy(scope);
                        returns.extend(to.clone().map(|to| Return { in_trash, survey, to, leaves_copy }));
                        moving.extend(to.map(|to| (to, step)));
                        continue;
                    }
                };
        }
        let moves = restore::move_back(scope, returns, stop).await?;
        // An empty folder in the trash means a move that an earlier call finished only if the files are in their place.
        let back = scope.store.survey(&Vec::from_iter(moving.iter().map(|(key, _)| key.clone()))).await;
        for (((_, step), Removal { files, bytes, end, .. }), back) in moving.into_iter().zip(moves).zip(back)
        {
            // A deletion that was killed has not counted what it moved.
            (step.entry.files, step.entry.bytes) =
                (step.entry.files.max(files as i64), step.entry.bytes.max(bytes as i64));
            step.failure = match (end, back) {
                (End::Gone, Ok(back)) if back.measure.files >= step.entry.files.unsigned_abs() => None,
                (End::Gone, Ok(_)) => {
                    Some("something else has deleted its files from the trash, or some of them".into())
                }
                (End::Failed(error), _) | (End::Gone, Err(error)) => Some(error.to_string()),
                (End::Newer(key), _) => {
                    let folder = root.shorten(step.entry.folder.as_deref().unwrap_or_default());
                    Some(format!(
                        "another file is at {key} now, and is left as it is. The earlier one stays under {folder}"
                    ))
                }
                (End::Stopped | End::Kept(_), _) => Some("the call ended first".into()),
            };
        }
        Ok(())
    }

    async fn rows(&mut self, scope: &Scope) {
        let steps = Vec::from_iter(self.open().filter(|step| step.claim.source_row.is_some()));
        let copies = Vec::from_iter(steps.iter().map(|Step { claim, .. }| Copied {
            origin: claim.origin.as_deref().unwrap_or_default(),
            fingerprint: claim.fingerprint.as_deref().unwrap_or_default(),
            copy: claim.source_row.as_deref().unwrap_or_default(),
        }));
        let answers = row_copies::insert(scope, &copies).await;
        for (step, answer) in steps.into_iter().zip(answers) {
            match answer {
                Ok(gaps) => step.gaps = gaps,
                Err(cause) => step.failure = Some(cause),
            }
        }
    }

    async fn records(&mut self, scope: &Scope) -> Result<()> {
        let open = self.steps.iter().filter(|step| step.failure.is_none());
        let returning = open.map(|step| Returning {
            entry: &step.entry,
            place: &step.place,
            leaves_copy: step.leaves_copy(scope),
        });
        let restored =
            restoring::finish(&scope.catalog, scope.environment.id, &Vec::from_iter(returning)).await?;
        // An entry that is neither restored nor still there was restored by another call meanwhile.
        let others =
            Vec::from_iter(self.open().map(|step| step.entry.id).filter(|id| !restored.contains(id)));
        let left = trash::by_ids(&mut *scope.catalog.connection().await?, &others).await?;
        for step in
            self.open().filter(|step| left.binary_search_by_key(&step.entry.id, |entry| entry.id).is_ok())
        {
            step.failure =
                Some("another record has its location or its name now, and is left as it is".into());
        }
        Ok(())
    }

    /// Adds what became of the batch to the answer, and gives its size.
    fn count(self, scope: &Scope, restoration: &mut Restoration) -> usize {
        for Step { entry, failure, gaps, .. } in self.steps {
            if failure.is_none() {
                restoration.restored += 1;
                restoration.files_restored += entry.files.unsigned_abs();
                restoration.bytes_restored += entry.bytes.unsigned_abs();
            }
            failure
                .iter()
                .chain(&gaps)
                .for_each(|cause| restoration.fail(entry.shown(&scope.environment.root), cause));
        }
        self.size
    }
}

impl Step {
    /// A worker that froze while it moved an object may yet send its delete, so the bucket's trash keeps its copy.
    fn leaves_copy(&self, scope: &Scope) -> bool {
        self.claim.is_fenced && scope.environment.root.provider() != Provider::Local
    }
}
