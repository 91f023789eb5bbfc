//! A run's first job: counts the plan, applies the brake, and splits the work into pages.

use std::collections::HashSet;

use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use offcut_shared::Result;
use offcut_shared::protocol::job::{Subject, Work};
use offcut_shared::queue::progress::{self, Findings, Planned};
use offcut_shared::queue::runs::{Run, Trigger};
use offcut_shared::queue::{approvals, jobs};
use offcut_shared::safety::deletions::{self, DeletionState};
use offcut_shared::safety::leases::Lease;
use offcut_shared::safety::mandate::Halt;
use serde_json::json;

use super::sweep;
use crate::executor::{Cleanup, Cleanups, Depth, owner_file};
use crate::ownership::Ownership;
use crate::plan::{Item, Plan, Section, Totals};
use crate::planner::{self, Preview};
use crate::scope::Scope;
use crate::sources;

/// Postgres reads one page while the last is decided.
const PAGES_AT_ONCE: usize = 2;

#[derive(Default)]
struct Count {
    totals: Totals,
    findings: Findings,
    /// The sweeps, each with whether the brake holds it back.
    sweeps: Vec<(Work, bool)>,
}

pub(super) async fn plan(
    scope: &Scope,
    cleanups: Cleanups,
    lease: &Lease,
    run: &Run,
    halt: Option<Halt>,
) -> Result<()> {
    let mut warnings = sources::refresh(scope).await?;
    let report_only = halt.is_some();
    match halt {
        None => owner_file::change_tokens(scope, &Ownership::of(scope).require().await?).await?,
        Some(halt @ Halt::Copied) => warnings.push(format!("the run only planned, because {halt}")),
        Some(_) => {}
    }
    planner::gather(scope, cleanups, &run.sites).await?;
    let brake = scope.environment.brake.filter(|_| !run.approved && !report_only);
    let mut count =
        if report_only { Count::default() } else { count(scope, cleanups, run, &run.sites).await? };
    let held_as_a_whole = match run.trigger {
        Trigger::Queue if !run.sites.is_empty() && !count.sweeps.is_empty() => {
            reason_to_hold_all_sites(scope, cleanups, run, brake).await?
        }
        _ => None,
    };
    let reason_to_hold = |totals: &Totals| totals.reason_to_hold(brake).or_else(|| held_as_a_whole.clone());
    // The store and the check can only keep more, so the records alone show that the brake is not reached.
    let mut shown = Vec::new();
    if report_only || reason_to_hold(&count.totals).is_some() {
        let (mut preview, mut plan) =
            (Preview::of_refreshed(scope, cleanups, &run.sites).await?, Plan::default());
        while let Some(section) = preview.next().await? {
            shown.extend(plan.count(section).iter().filter(|_| !report_only).filter_map(Item::approval));
        }
        count.totals = plan.totals;
        if report_only || reason_to_hold(&count.totals).is_some() {
            count.findings = Findings { warnings: plan.warnings, failures: plan.failures };
        }
    }
    let Count { totals, mut findings, sweeps } = count;
    findings.warnings.extend(warnings);
    planner::log(&findings);
    let held_because = reason_to_hold(&totals);
    if let Some(reason) = &held_because {
        tracing::warn!("The brake holds the run, because {reason}. To go on: offcut runs approve {}", run.id);
    }
    let sweeps = sweeps.into_iter().filter(|(_, is_braked)| !is_braked || held_because.is_none());
    let mut next = Vec::from_iter(sweeps.enumerate().map(|(page, (work, _))| lease.job.then(work, page)));
    let failed =
        deletions::failed(&mut *scope.catalog.connection().await?, scope.environment.id, &run.sites).await?;
    let deletes = totals.delete > 0 || !failed.is_empty();
    let not_freed_because = if deletes { scope.store.retention().await } else { None };

    let mut tx = lease.begin().await?;
    if !report_only && !failed.is_empty() {
        let (again, ids) =
            (lease.job.then(Work::Delete, 0), Vec::from_iter(failed.iter().map(|failed| failed.id)));
        deletions::hand_over(&mut tx, &ids, DeletionState::Failed, &again).await?;
        next.push(again);
    }
    jobs::add(&mut tx, &next).await?;
    if held_because.is_some() {
        approvals::bind(&mut tx, run.id, &shown).await?;
    }
    let planned = Planned { totals: json!(totals), report_only, held_because, not_freed_because };
    progress::set_plan(&mut tx, run.id, planned).await?;
    super::finish(tx, lease, &findings, None).await
}

/// Why the brake would hold a scheduled run. Without this, requests for one site after another would each stay under
/// the brake, and together delete all that it holds.
async fn reason_to_hold_all_sites(
    scope: &Scope,
    cleanups: Cleanups,
    run: &Run,
    brake: Option<u8>,
) -> Result<Option<String>> {
    if brake.is_none() || count(scope, cleanups, run, &[]).await?.totals.reason_to_hold(brake).is_none() {
        return Ok(None);
    }
    let (mut preview, mut plan) = (Preview::of_refreshed(scope, cleanups, &[]).await?, Plan::default());
    while let Some(section) = preview.next().await? {
        plan.count(section);
    }
    Ok(plan.totals.reason_to_hold(brake).map(|reason| format!("in the whole environment {reason}")))
}

/// Counts the plan cheaply. Only the subjects that have something due get a sweep.
async fn count(scope: &Scope, cleanups: Cleanups, run: &Run, sites: &[String]) -> Result<Count> {
    let (mut count, mut waiting) = (Count::default(), 0);
    for &cleanup in cleanups {
        let (mut subjects, mut unaffected) = (cleanup.subjects(scope, sites).await?, HashSet::new());
        let plan = |page| count_page(scope, cleanup, run, page).boxed();
        let mut sections = stream::iter(Subject::pages(subjects.clone())).map(plan).buffered(PAGES_AT_ONCE);
        while let Some((page, section, not_shown)) = sections.try_next().await? {
            waiting += not_shown;
            count.totals.add_section(&section);
            let has_work = section.may_change || section.items.iter().any(Item::goes);
            unaffected.extend(if has_work { section.unaffected } else { page });
            count.findings.absorb(section.findings);
        }
        subjects.retain(|(subject, _)| !unaffected.contains(subject));
        count.sweeps.extend(
            Subject::pages(subjects)
                .into_iter()
                .map(|page| (sweep::work(cleanup, page), cleanup.brake().is_some())),
        );
    }
    if waiting > 0 {
        count.findings.warnings.push(format!(
            "{waiting} due items were not in the plan that was approved, and wait for another run"
        ));
    }
    // What no brake can hold goes first, since it is usually little.
    count.sweeps.sort_by_key(|(_, is_braked)| *is_braked);
    Ok(count)
}

/// Gives the page back with its plan, and the number of its due items that were not approved.
async fn count_page(
    scope: &Scope,
    cleanup: &dyn Cleanup,
    run: &Run,
    page: Vec<Subject>,
) -> Result<(Vec<Subject>, Section, usize)> {
    let mut section = planner::plan_page(scope, cleanup, &page, Depth::Count).await?;
    let not_shown = sweep::keep_what_was_not_shown(scope, run, &mut section).await?;
    Ok((page, section, not_shown))
}
