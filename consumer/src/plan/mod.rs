//! What a plan is made of: items that stay or go, each with its reason.

mod item;
mod objection;
mod reason;

use chrono::{DateTime, Utc};
use offcut_shared::protocol::census::Census;
use offcut_shared::protocol::job::Subject;
use offcut_shared::queue::progress::Findings;
use serde::{Deserialize, Serialize};

pub(crate) use item::FILE;
pub use item::{Decision, Item, Kind, Share, Totals};
pub use objection::Objection;
pub use reason::Reason;

/// What a cleanup makes of one page of its subjects.
#[derive(Debug, Default)]
pub struct Section {
    pub items: Vec<Item>,
    pub findings: Findings,
    /// Subjects with nothing due, which a sweep may leave out.
    pub unaffected: Vec<Subject>,
    /// Whether a plan that was only counted may have changes that only the store can show.
    pub may_change: bool,
    /// What a search found under its prefix. Only the unused files are items.
    pub census: Option<Box<Census>>,
}

impl FromIterator<Item> for Section {
    fn from_iter<I: IntoIterator<Item = Item>>(items: I) -> Self {
        Self { items: items.into_iter().collect(), ..Self::default() }
    }
}

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Plan {
    pub as_of: DateTime<Utc>,
    pub totals: Totals,
    pub warnings: Vec<String>,
    /// What could not be looked at, and so is kept.
    pub failures: Vec<String>,
    /// What lies under the prefix of the source's `[unreferenced]` part. Null if it has none.
    pub unreferenced: Option<Census>,
    pub items: Vec<Item>,
}

impl Plan {
    /// Adds a section's totals and findings, and hands back its items.
    pub fn count(&mut self, section: Section) -> Vec<Item> {
        self.totals.add_section(&section);
        self.unreferenced = section.census.map(|census| *census).or(self.unreferenced.take());
        self.warnings.extend(section.findings.warnings);
        self.failures.extend(section.findings.failures);
        section.items
    }
}
