//! The one planner. It has each cleanup plan its pages, and passes what they propose through the guards.

mod excerpt;
pub(crate) mod screen;

use std::collections::VecDeque;

use offcut_shared::Result;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::queue::progress::Findings;
use offcut_shared::records::sites;
use offcut_shared::safety::deletions::{self, Pending};

use crate::executor::{Cleanup, Cleanups, Depth};
use crate::ownership::{Ownership, preview};
use crate::plan::{Item, Kind, Plan, Reason, Section};
use crate::scope::Scope;
use crate::sources;

pub use excerpt::{Bookmark, Excerpt};

/// Plans one page of a cleanup, and writes nothing.
pub async fn plan_page(
    scope: &Scope,
    cleanup: &dyn Cleanup,
    page: &[Subject],
    depth: Depth,
) -> Result<Section> {
    let mut section = cleanup.plan(scope, page, depth).await?;
    for item in &mut section.items {
        item.counted_as = cleanup.brake();
        item.to_trash = item.going().is_some_and(|proposal| scope.trashes(proposal));
    }
    if depth != Depth::Count {
        if depth != Depth::Preview {
            log(&section.findings);
        }
        screen::check(scope, &mut section, depth).await?;
        if depth == Depth::Preview {
            preview::keep_nested(Ownership::of(scope), &mut section.items).await?;
        }
        screen::measure(scope, &mut section, depth).await;
    }
    Ok(section)
}

/// Has each cleanup look at the whole environment, unless the plan is of some sites alone.
pub(crate) async fn gather(scope: &Scope, cleanups: Cleanups, sites: &[String]) -> Result<()> {
    for cleanup in cleanups.iter().filter(|_| sites.is_empty()) {
        cleanup.gather(scope).await?;
    }
    Ok(())
}

enum Part {
    /// A page of the cleanup with this index.
    Page(usize, Vec<Subject>),
    /// Deletions that failed, and that a run tries again.
    Unfinished(Vec<Pending>),
    /// What the sync of the sources turned up.
    Warnings(Vec<String>),
}

fn unfinished(scope: &Scope, Pending { proposal, note, trashed_until, .. }: Pending) -> Item {
    let (kind, site, name) = match proposal.cause {
        Cause::ExpiredBackup | Cause::ErasedBackup => (Kind::Backup, proposal.name.clone(), None),
        Cause::EmptiedTrash => (Kind::Trash, None, proposal.name.clone()),
        Cause::DroppedTable | Cause::AbandonedClaim => (Kind::Table, None, proposal.name.clone()),
        Cause::UnreferencedFile | Cause::UnreachedFile => (Kind::Unreferenced, None, None),
        _ => (Kind::Leftover, None, None),
    };
    let item = Item::new(
        kind,
        proposal.shown(&scope.environment.root).into(),
        Reason::Unfinished(note.unwrap_or_default()),
    );
    Item {
        site,
        name,
        proposal: Some(proposal.into()),
        is_started: true,
        to_trash: trashed_until.is_some(),
        ..item
    }
}

/// A plan, a section at a time. It writes nothing to storage or to the audit log.
pub struct Preview<'a> {
    scope: &'a Scope,
    cleanups: Cleanups,
    parts: VecDeque<Part>,
}

impl<'a> Preview<'a> {
    /// With `sites`, the plan is of those sites alone.
    pub async fn begin(scope: &'a Scope, cleanups: Cleanups, sites: &[String]) -> Result<Self> {
        let mut warnings = sources::refresh(scope).await?;
        warnings.extend(preview::warning(scope).await?);
        sites::require(&scope.catalog, &scope.environment, sites).await?;
        gather(scope, cleanups, sites).await?;
        let mut preview = Self::of_refreshed(scope, cleanups, sites).await?;
        preview.parts.extend((!warnings.is_empty()).then_some(Part::Warnings(warnings)));
        Ok(preview)
    }

    pub(crate) async fn of_refreshed(scope: &'a Scope, cleanups: Cleanups, sites: &[String]) -> Result<Self> {
        let mut parts = VecDeque::new();
        for (index, cleanup) in cleanups.iter().enumerate() {
            let pages = Subject::pages(cleanup.subjects(scope, sites).await?);
            parts.extend(pages.into_iter().map(|page| Part::Page(index, page)));
        }
        let failed =
            deletions::failed(&mut *scope.catalog.connection().await?, scope.environment.id, sites).await?;
        parts.extend((!failed.is_empty()).then_some(Part::Unfinished(failed)));
        Ok(Self { scope, cleanups, parts })
    }

    pub fn pages_left(&self) -> usize {
        self.parts.len()
    }

    /// A site is never split between sections.
    pub async fn next(&mut self) -> Result<Option<Section>> {
        let mut section = Section::default();
        match self.parts.pop_front() {
            None => return Ok(None),
            Some(Part::Page(index, page)) => {
                section = plan_page(self.scope, self.cleanups[index], &page, Depth::Preview).await?
            }
            Some(Part::Unfinished(failed)) => {
                section.items.extend(failed.into_iter().map(|failed| unfinished(self.scope, failed)));
                screen::check(self.scope, &mut section, Depth::Preview).await?;
            }
            Some(Part::Warnings(warnings)) => section.findings.warnings = warnings,
        }
        Ok(Some(section))
    }

    /// Reads the rest, and keeps at most `limit` of its items. The totals count them all.
    pub async fn collect(mut self, limit: usize) -> Result<Plan> {
        let mut plan = Plan { as_of: self.scope.as_of, ..Plan::default() };
        while let Some(section) = self.next().await? {
            let items = plan.count(section);
            plan.items.extend(items.into_iter().take(limit - plan.items.len()));
        }
        Ok(plan)
    }
}

/// A command prints its findings itself, so it turns this target off.
pub(crate) fn log(findings: &Findings) {
    findings.warnings.iter().for_each(|warning| tracing::warn!(target: "findings", "{warning}"));
    findings.failures.iter().for_each(|failure| tracing::error!(target: "findings", "{failure}"));
}
