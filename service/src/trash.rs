//! The trash, and undoing a run.

use chrono::{DateTime, Utc};
use offcut_consumer::trash::{self as actions, Wanted};
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::queue::runs::Run;
use offcut_shared::records::restoring;
use offcut_shared::safety::trash::{self, Selection};
use offcut_shared::{Code, Result};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::operations::Operations;

pub use offcut_consumer::manual::Remaining;
pub use offcut_consumer::trash::{Emptied, Restoration};
pub use offcut_shared::safety::trash::{Contents, Entry};

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Release {
    pub run: Uuid,
    /// How many holds were lifted.
    pub released: u64,
}

/// Each `progress` here is given how many of how many entries are done.
impl Operations {
    pub async fn trash(&self, env: &str, cursor: &Cursor) -> Result<Page<Entry>> {
        trash::list(&self.catalog, &self.environment(env).await?, self.audience(), cursor).await
    }

    pub async fn trash_contents(&self, env: &str) -> Result<Contents> {
        Selection::all(self.environment(env).await?.id, self.audience()).contents(&self.catalog).await
    }

    /// Brings back the entries at a location or inside it, and holds them.
    pub async fn restore_from_trash(
        &self,
        env: &str,
        location: &str,
        stop: &CancellationToken,
        progress: impl FnMut(usize, usize),
    ) -> Result<Restoration> {
        actions::restore(
            &self.scope(env, None).await?,
            &self.principal,
            Wanted::Location(location),
            stop,
            progress,
        )
        .await
    }

    /// With `trashed_by`, it leaves whatever went in later, which a person cannot have been shown.
    pub async fn empty_trash(
        &self,
        env: &str,
        trashed_by: Option<DateTime<Utc>>,
        stop: &CancellationToken,
        progress: impl FnMut(usize, usize),
    ) -> Result<Emptied> {
        actions::empty(&self.scope(env, None).await?, &self.principal, trashed_by, None, stop, progress).await
    }

    /// What undoing a run would bring back. It is refused as the undoing would be.
    pub async fn trash_of_run(&self, id: Uuid) -> Result<Contents> {
        let all = Selection::all(self.undoable(id).await?.environment_id, self.audience());
        Selection { run: Some(id), ..all }.contents(&self.catalog).await
    }

    /// Brings back all that a run put in the trash, and holds it until [`Self::release_run`].
    pub async fn undo_run(
        &self,
        id: Uuid,
        stop: &CancellationToken,
        progress: impl FnMut(usize, usize),
    ) -> Result<Restoration> {
        let scope = self.scope(&self.undoable(id).await?.environment, None).await?;
        actions::restore(&scope, &self.principal, Wanted::Run(id), stop, progress).await
    }

    pub async fn release_run(&self, id: Uuid) -> Result<Release> {
        let environment = self.environment(&self.run(id).await?.environment).await?;
        Ok(Release {
            run: id,
            released: restoring::release(&self.catalog, &self.principal, &environment, id).await?,
        })
    }

    async fn undoable(&self, id: Uuid) -> Result<Run> {
        let run = self.run(id).await?;
        if run.state.is_active() {
            return Err(Code::WrongRunState
                .error(format!("run {id} is still {}: wait for it, or cancel it first", run.state)));
        }
        let in_trash = Selection { run: Some(id), ..Selection::all(run.environment_id, self.audience()) };
        if run.trashed_until.is_some() || in_trash.contents(&self.catalog).await?.entries > 0 {
            return Ok(run);
        }
        let cause = match run.records_deleted + run.files_deleted {
            0 => format!("run {id} deleted nothing, so there is nothing to undo"),
            _ => format!("run {id} put nothing in the trash, and what it deleted cannot be brought back"),
        };
        Err(Code::NothingToUndo.error_in(&run.environment, cause))
    }
}
