//! Emptying the trash now. Each entry is made due, and then passes the same checks as in a run.

use chrono::{DateTime, Utc};
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::event::Event;
use offcut_shared::protocol::job::{Call, Subject};
use offcut_shared::queue::manual_deletions;
use offcut_shared::safety::trash::{self, Selection};
use offcut_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Map;
use tokio_util::sync::CancellationToken;

use crate::cleanups::trash::{DueTrash, holds_on};
use crate::executor::BATCH;
use crate::manual::{self, NAMED, Remaining, Sweeper};
use crate::ownership::preview;
use crate::plan::Reason;
use crate::scope::Scope;
use crate::{jobs, sources};

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Emptied {
    pub environment: String,
    /// How many entries have gone for good.
    pub emptied: u64,
    pub files_deleted: u64,
    pub bytes_deleted: u64,
    /// Set if the store still holds and bills what was deleted.
    pub not_freed_because: Option<String>,
    pub kept_count: usize,
    /// The first 1,000 entries whose files stay, each with its reason.
    pub kept: Vec<Remaining>,
    /// How many of those stay because something went wrong.
    pub failure_count: u64,
    /// False if it stopped before the end.
    pub complete: bool,
}

/// Empties the entries that were made by `trashed_by`, or by now. With `chosen`, it empties no others.
/// `progress` gets how many of how many are done.
pub async fn empty(
    scope: &Scope,
    principal: &str,
    trashed_by: Option<DateTime<Utc>>,
    chosen: Option<&[i64]>,
    stop: &CancellationToken,
    mut progress: impl FnMut(usize, usize),
) -> Result<Emptied> {
    let (catalog, environment) = (&scope.catalog, &scope.environment);
    manual::prepare(catalog, environment, stop).await?;
    sources::refresh(scope).await?;
    preview::require_right_to_delete(scope).await?;
    let all = Selection::all(environment.id, scope.audience);
    let ids = Selection { trashed_by, ids: chosen, ..all }.ids(catalog).await?;
    let not_freed_because = scope.store.retention().await;

    let call = Call {
        principal: principal.into(),
        as_of: scope.as_of,
        event: Event::TrashEmptied,
        detail: Map::new(),
    };
    let lease = manual_deletions::begin(catalog, environment, call.clone(), stop).await?;
    let mut sweeper = Sweeper::new(scope, &lease, principal, not_freed_because.is_none());
    let working = async {
        let is_own = |name: &Option<String>| scope.audience == Audience::Instance || name.is_some();
        if chosen.is_none() {
            sweeper
                .retry(|failed| failed.proposal.cause == Cause::EmptiedTrash && is_own(&failed.proposal.name))
                .await?;
        }
        empty_entries(&mut sweeper, &ids, |done| progress(done, ids.len())).await
    };
    let outcome = jobs::until_stopped(&lease, jobs::DRAIN, working).await;
    manual_deletions::finish(&lease, &call, outcome.is_ok(), outcome.as_ref().err().map(Error::to_string))
        .await?;
    Ok(Emptied {
        environment: environment.name.clone(),
        emptied: sweeper.done,
        files_deleted: sweeper.files,
        bytes_deleted: sweeper.bytes,
        not_freed_because,
        kept_count: sweeper.kept.len(),
        kept: sweeper
            .kept
            .into_iter()
            .take(NAMED)
            .map(|(location, reason)| Remaining { location, reason })
            .collect(),
        failure_count: sweeper.failed,
        complete: manual::is_complete(outcome)?,
    })
}

/// An entry that is held keeps its time, so that it does not go the moment its hold is lifted.
pub(crate) async fn empty_entries(
    sweeper: &mut Sweeper<'_>,
    ids: &[i64],
    mut progress: impl FnMut(usize),
) -> Result<()> {
    let (scope, mut due) = (sweeper.scope, Vec::new());
    for ids in ids.chunks(BATCH) {
        let mut connection = scope.catalog.connection().await?;
        let entries = trash::by_ids(&mut connection, ids).await?;
        let holds = holds_on(
            &mut connection,
            scope,
            &Vec::from_iter(entries.iter().map(|entry| entry.location.clone())),
        )
        .await?;
        drop(connection);
        let first = due.len();
        for (entry, hold) in entries.iter().zip(holds) {
            match hold.map(|hold| Reason::Held(hold).words(scope.audience)) {
                Some(reason) => {
                    drop(sweeper.kept.insert(entry.shown(&scope.environment.root).into(), reason))
                }
                None => due.push(entry.id),
            }
        }
        trash::hasten(&scope.catalog, &due[first..], scope.as_of).await?;
    }
    let mut done = ids.len() - due.len();
    for page in due.chunks(BATCH) {
        sweeper.sweep(&DueTrash, &Vec::from_iter(page.iter().copied().map(Subject::Id))).await?;
        done += page.len();
        progress(done);
    }
    Ok(())
}
