//! The audit log.

use chrono::{DateTime, Utc};
use offcut_shared::audit::{self, AuditEntry, Filter};
use offcut_shared::folding::{self, Folding, exports};
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::event::Event;
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::{Code, Result};
use strum::VariantNames;

use crate::operations::Operations;

/// Finds the event of this name, in any case.
pub fn event(name: &str) -> Result<Event> {
    let unknown = |_| format!("there is no event {name:?}: the events are {}", Event::VARIANTS.join(", "));
    name.parse().map_err(|error| Code::UnknownEvent.error(unknown(error)))
}

impl Operations {
    pub async fn audit_log(&self, mut filter: Filter, cursor: &Cursor) -> Result<Page<AuditEntry>> {
        filter.environment = self.narrow(filter.environment.as_deref())?.map(Into::into);
        filter.environment_id = self.confined_to();
        let mut page = audit::list(&self.catalog, &filter, cursor).await?;
        page.items.iter_mut().for_each(|entry| self.redact_entry(entry));
        Ok(page)
    }

    /// Folds old history for a few seconds. `after` is the `next` of the call before.
    pub async fn fold_history(&self, env: &str, after: Option<String>) -> Result<Folding> {
        folding::fold(&self.catalog, &self.principal, self.environment(env).await?.id, after).await
    }

    /// Moves an environment's checkpoint to the end of an export that the caller has stored.
    pub async fn note_export(
        &self,
        env: &str,
        since: Option<DateTime<Utc>>,
        until: DateTime<Utc>,
    ) -> Result<Environment> {
        exports::note(&self.catalog, &self.principal, self.environment(env).await?.id, since, until).await
    }
}
