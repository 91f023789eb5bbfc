//! A backup is garbage when its site's policy no longer keeps it, no backup that stays needs it, and the backups
//! that the policy does keep are really in storage and sound. All the backups of a retired site are garbage once
//! its time is up.

use std::collections::{BTreeSet, HashMap, HashSet};

use async_trait::async_trait;
use offcut_rules::policy::Policy;
use offcut_shared::Result;
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::records::sites::{self, Selection};
use offcut_shared::safety::deletions::Pending;
use offcut_shared::safety::holds::Holds;
use offcut_shared::safety::lock::Exclusive;
use offcut_shared::safety::place::Place;

use super::family::{self, FamilyPlan};
use super::moves::Mover;
use crate::actions::Delete;
use crate::executor::{Action, Cleanup, Depth};
use crate::plan::{Objection, Section, Share};
use crate::planner::screen;
use crate::scope::{Scope, storage_error};

/// Sites whose sizes are read at once.
const SIZES: i64 = 500;

pub struct ExpiredBackups;

#[async_trait]
impl Cleanup for ExpiredBackups {
    fn name(&self) -> &'static str {
        "sites"
    }

    fn owns(&self, cause: &Cause) -> bool {
        *cause == Cause::ExpiredBackup
    }

    fn action(&self) -> &'static dyn Action {
        &Delete
    }

    fn brake(&self) -> Option<&'static str> {
        Some("backup")
    }

    async fn subjects(&self, scope: &Scope, names: &[String]) -> Result<Vec<(Subject, usize)>> {
        sizes(&scope.catalog, Selection { environment: Some(scope.environment.id), names, policy: None })
            .await
    }

    async fn plan(&self, scope: &Scope, page: &[Subject], depth: Depth) -> Result<Section> {
        plan(scope, page, depth, &Cause::ExpiredBackup).await
    }

    /// The site and its policy must be just as the sweep read them. Done backups of one time share a verdict, so a
    /// hold on any of them keeps the others. No backup that is still there may need the one that is to go.
    async fn veto(
        &self,
        scope: &Scope,
        lock: &mut Exclusive,
        deletions: &[&Pending],
    ) -> Result<Vec<Option<Objection>>> {
        let recorded = || deletions.iter().filter(|deletion| deletion.record().is_some());
        let names = BTreeSet::from_iter(recorded().filter_map(|deletion| deletion.proposal.name.as_deref()));
        let revisions =
            sites::pin_revisions(lock.connection(), scope.environment.id, &Vec::from_iter(names)).await?;

        let records = Vec::from_iter(recorded().filter_map(|deletion| deletion.record()));
        let dependants = match sites::has_links(lock.connection(), scope.environment.id).await? {
            true => sites::still_needed(lock.connection(), &records).await?,
            false => HashMap::new(),
        };
        let (records, twins): (Vec<_>, Vec<_>) =
            sites::twins(lock.connection(), &records).await?.into_iter().unzip();
        let mut held = HashMap::new();
        if !twins.is_empty() {
            let holds = Holds::load(lock.connection(), &scope.root, 0).await?;
            let twins = records.into_iter().zip(Place::all(twins).await?);
            held.extend(
                twins.filter_map(|(record, twin)| Some((record, Objection::of_hold(scope, &holds, &twin)?))),
            );
        }

        let veto = |deletion: &&Pending| {
            let record = deletion.record()?;
            if !deletion.proposal.has_revisions(&revisions) {
                return Some(Objection::Stale("its site's policy or backups changed after the sweep"));
            }
            held.get(&record).cloned().or_else(|| {
                let dependant = scope.environment.root.shorten(dependants.get(&record)?);
                Some(Objection::Doubt(format!("it is needed by {dependant}, which is still there")))
            })
        };
        Ok(deletions.iter().map(veto).collect())
    }
}

/// Plans a page of sites, for their policies or for an erasure.
pub(super) async fn plan(scope: &Scope, page: &[Subject], depth: Depth, cause: &Cause) -> Result<Section> {
    let (ids, mut section) = (Subject::ids(page), Section::default());
    let mut families = FamilyPlan::load_for(scope, &ids, cause).await?;
    let wants_moves = *cause == Cause::ExpiredBackup && families.iter().any(FamilyPlan::wants_moves);
    let mut mover = if wants_moves { Mover::of(scope).await? } else { None };
    section.may_change = mover.is_some();
    let has_work = |plan: &FamilyPlan| plan.loses_any() || (section.may_change && plan.wants_moves());
    let now = scope.catalog.now().await?;
    let warnings =
        |families: &[FamilyPlan]| Vec::from_iter(families.iter().flat_map(|plan| plan.warnings(now)));
    // A run has given the warnings of the records already, when it counted its plan.
    let is_sweep = matches!(depth, Depth::Sweep { .. });
    let given: HashSet<String> =
        if is_sweep { warnings(&families).into_iter().collect() } else { HashSet::new() };
    if depth != Depth::Count {
        section.findings.failures =
            family::prove(&scope.store, families.iter_mut().filter(|plan| has_work(plan))).await;
        if let Some(error) = families.iter().find_map(|plan| plan.passing_trouble.clone())
            && depth == (Depth::Sweep { may_retry: true })
        {
            return Err(storage_error(error));
        }
        // A backup that a guard keeps needs its base as any other does, so the guards speak first.
        for plan in families.iter_mut().filter(|plan| plan.loses_any() && plan.has_links()) {
            let mut screened = Section::from_iter(plan.items(scope));
            screen::check(scope, &mut screened, depth).await?;
            section.findings.absorb(screened.findings);
            plan.spare_what_stays(screened.items);
        }
    }
    section.findings.warnings.extend(warnings(&families).into_iter().filter(|words| !given.contains(words)));
    for plan in families {
        section.unaffected.extend(plan.site_ids().filter(|_| !has_work(&plan)).map(Subject::Id));
        let mut items = plan.items(scope);
        if let Some(mover) = &mut mover {
            section.findings.warnings.extend(mover.propose(&plan, &mut items).await);
        }
        section.items.extend(items);
    }
    section.items.sort_by(|a, b| a.site.cmp(&b.site));
    Ok(section)
}

/// The sites that have backups, in order of name, each with its number of backups.
async fn sizes(catalog: &Catalog, selection: Selection<'_>) -> Result<Vec<(Subject, usize)>> {
    let (mut sizes, mut after) = (Vec::new(), (0, String::new()));
    loop {
        let found = sites::sizes(catalog, selection, (after.0, &after.1), SIZES).await?;
        sizes.extend(
            found
                .iter()
                .filter(|site| site.backups > 0)
                .map(|site| (Subject::Id(site.id), site.backups as usize)),
        );
        match found.last() {
            Some(last) if found.len() as i64 == SIZES => after = (last.environment_id, last.name.clone()),
            _ => return Ok(sizes),
        }
    }
}

/// How many backups of some sites are kept now, and would not be under another policy. Holds are left out.
pub async fn newly_expired(catalog: &Catalog, selection: Selection<'_>, policy: &Policy) -> Result<Share> {
    let (now, mut lost) = (catalog.now().await?, Share::default());
    for page in Subject::pages(sizes(catalog, selection).await?) {
        let ids = Subject::ids(&page);
        let asked: HashSet<&i64> = ids.iter().collect();
        for family in sites::families(&mut *catalog.connection().await?, &ids).await? {
            let decide = |policy: &Policy| family.for_rules(|_| false).decide(policy, now);
            let (before, after) = (family.sites[0].policy().map(|present| decide(&present)), decide(policy));
            let is_lost = |at: usize| {
                !after.verdicts()[at].keeps()
                    && before.as_ref().is_none_or(|before| before.verdicts()[at].keeps())
            };
            for (at, entry) in family.entries().enumerate() {
                if is_lost(at) && asked.contains(&entry.site_id) {
                    lost.count += 1;
                    lost.bytes = lost.bytes.saturating_add(entry.bytes.unwrap_or_default().unsigned_abs());
                }
            }
        }
    }
    Ok(lost)
}
