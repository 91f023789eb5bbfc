//! What an environment's runs and audit log hold about a shared root, and a tenant must not see.

use offcut_shared::audit::AuditEntry;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::census::Census;
use offcut_shared::protocol::event::Event;

use crate::operations::Operations;

impl Operations {
    pub(crate) fn audience(&self) -> Audience {
        if self.confined_to().is_some() { Audience::Tenant } else { Audience::Instance }
    }

    /// A census names folders and files that have no record to say whose they are.
    pub(crate) fn shown_census(&self, census: Option<Census>) -> Option<Census> {
        census.filter(|_| self.audience() == Audience::Instance)
    }

    /// Leftovers have no record to say whose they were, so a tenant sees only their numbers.
    pub(crate) fn redact_entry(&self, entry: &mut AuditEntry) {
        let cause = entry.detail["cause"].as_str().map(|name| Cause::from(name.to_owned()));
        let of_leftovers = cause.is_some_and(|cause| cause.is_of_leftovers())
            || (matches!(entry.event.parse(), Ok(Event::SiteErased)) && entry.detail["prefix"].is_string())
            || matches!(
                entry.event.parse(),
                Ok(Event::OrphanedLocationsDeleted
                    | Event::UnrecordedFilesDeleted
                    | Event::TrashEmptied
                    | Event::TrashRestored)
            );
        let is_total = matches!(entry.event.parse(), Ok(Event::HistoryFolded));
        let hidden = of_leftovers && !is_total && self.audience() == Audience::Tenant;
        if let Some(detail) = entry.detail.as_object_mut().filter(|_| hidden) {
            detail.retain(|field, value| value.is_number() || value.is_boolean() || field == "cause");
        }
    }
}
