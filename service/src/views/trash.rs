//! Acting on exactly the entries of the trash that a person chose. An id is never used again, so a choice that has
//! gone stale can only name fewer entries.

use offcut_consumer::trash::{self as actions, Emptied, Restoration, Wanted};
use offcut_shared::Result;
use offcut_shared::safety::trash::{self, Entry, Selection};
use tokio_util::sync::CancellationToken;

use crate::operations::Operations;

impl Operations {
    /// Those of these entries that are still in the trash, and that the caller may see.
    pub async fn chosen_trash(&self, env: &str, ids: &[i64]) -> Result<Vec<Entry>> {
        let environment = self.environment(env).await?;
        let chosen = Selection { ids: Some(ids), ..Selection::all(environment.id, self.audience()) };
        let ids = chosen.ids(&self.catalog).await?;
        let entries = trash::by_ids(&mut *self.catalog.connection().await?, &ids).await?;
        let shortened = |entry: Entry| Entry { location: entry.shown(&environment.root).into(), ..entry };
        Ok(entries.into_iter().map(shortened).collect())
    }

    /// Brings these entries back, with any that they build on, and holds them.
    pub async fn restore_chosen(
        &self,
        env: &str,
        ids: &[i64],
        stop: &CancellationToken,
    ) -> Result<Restoration> {
        let scope = self.scope(env, None).await?;
        actions::restore(&scope, &self.principal, Wanted::Entries(ids), stop, |_, _| ()).await
    }

    pub async fn empty_chosen(&self, env: &str, ids: &[i64], stop: &CancellationToken) -> Result<Emptied> {
        actions::empty(&self.scope(env, None).await?, &self.principal, None, Some(ids), stop, |_, _| ()).await
    }
}
