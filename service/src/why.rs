//! What keeps a location and until when, or which run deleted it and why.

mod searched;

use std::collections::HashMap;
use std::slice;

use chrono::{DateTime, TimeDelta, Utc};
use offcut_consumer::cleanups::backups::ExpiredBackups;
use offcut_consumer::cleanups::tables::EndedTables;
use offcut_consumer::executor::{Cleanup, Depth};
use offcut_consumer::plan::{Item, Objection};
use offcut_consumer::scope::Scope;
use offcut_consumer::{keepers, planner, sources};
use offcut_rules::retention::UNFINISHED_GRACE;
use offcut_shared::Result;
use offcut_shared::access::tenant_boundary::TenantBoundary;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::job::Subject;
use offcut_shared::records::sites;
use offcut_shared::safety::deletions::history::{self, Deletion};
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections::{self, Protection, ProtectionKind};
use offcut_shared::safety::trash::{self, Entry};
use serde::{Deserialize, Serialize};

/// How many protections of a location are named.
const NAMED: usize = 20;

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Explanation {
    pub location: String,
    /// The plan's line for the environment's backup or table that is, or holds, the location, or for a file there that
    /// nothing refers to.
    pub record: Option<Item>,
    /// What is wrong with the backup, if it is kept but is missing, suspect or has a broken chain.
    pub problem: Option<String>,
    /// When a record that is kept falls due, if no newer backup displaces it first. Null if it never does.
    pub until: Option<DateTime<Utc>>,
    /// Its entry in the trash, or that of a directory around it.
    pub in_trash: Option<Entry>,
    /// Whatever else overlaps it, and so keeps it: the first 20.
    pub used_by: Vec<String>,
    /// Newest first.
    pub deletions: Vec<Deletion>,
}

pub async fn explain(scope: &Scope, location: &str) -> Result<Explanation> {
    let root = &scope.environment.root;
    let absolute = root.key_of(location).map(|key| root.locate(&key)).or_else(|_| root.join(location))?;
    sources::refresh(scope).await?;
    let place = Place::of(&absolute).await?;
    let mut connection = scope.catalog.connection().await?;
    let mut protections =
        protections::overlapping(&mut connection, scope.asker(false), &[(&place, None)]).await?.remove(0);
    // Even "another environment uses it" would let a scoped token probe for its neighbours' files.
    let blind = scope.audience == Audience::Tenant
        && TenantBoundary::of(&mut connection, &scope.environment).await?.may_be_theirs(&place);
    protections.retain(|protection| !blind || protection.environment_id == scope.environment.id);
    drop(connection);
    let mut searched = searched::Searched::default();
    if let Some(key) = root.key_of(&absolute).ok().filter(|key| !blind && !key.is_directory()) {
        searched = Box::pin(searched::about(scope, key.as_str())).await?;
    }
    if searched.used_by.is_some() || searched.item.is_some() {
        protections.retain(|protection| !protection.is_cataloged_by(scope.environment.id));
    }
    let inside = format!("{}/", absolute.trim_end_matches('/'));
    let is_own_record = |protection: &Protection| {
        matches!(protection.kind, ProtectionKind::Backup | ProtectionKind::Table)
            && protection.environment_id == scope.environment.id
            && inside.starts_with(&format!("{}/", protection.location.trim_end_matches('/')))
    };
    let own = protections
        .iter()
        .filter(|protection| is_own_record(protection))
        .max_by_key(|protection| protection.location.len());
    let (record, until) = match own {
        Some(own) => verdict(scope, own).await?,
        None => (searched.item.clone(), searched.item.and_then(|item| item.until)),
    };
    let mut problem = None;
    if let Some(backup) = own.filter(|own| own.kind == ProtectionKind::Backup).map(|own| own.owner) {
        let of_backup = sites::of_backups(&mut *scope.catalog.connection().await?, &[backup]).await?;
        for site in of_backup {
            problem = keepers::flaw_of(scope, site, backup).await?.map(|flaw| format!("it {flaw}"));
        }
    }
    let in_trash = trash::around(&scope.catalog, &scope.environment, &absolute).await?;
    let in_trash = in_trash.filter(|entry| !blind || entry.name.is_some());
    let told = [own.map(|own| own.owner), in_trash.as_ref().map(|entry| entry.id)];
    let others = protections.iter().filter(|protection| !told.contains(&Some(protection.owner)));
    let word = |protection| Objection::namer(scope, &absolute, &[])(protection).words(scope.audience);
    let mut used_by = Vec::from_iter(searched.used_by.into_iter().chain(others.take(NAMED).map(word)));
    used_by.dedup();
    used_by
        .extend(blind.then(|| "the root is shared, and this token is not told what others keep here".into()));
    let mut deletions = history::at(&scope.catalog, &scope.environment, &absolute).await?;
    // A leftover had no record to say whose it was, so a tenant cannot find any by asking about a folder.
    let is_leftover = |gone: &Deletion| gone.cause.is_of_leftovers();
    let is_asked = |gone: &Deletion| root.shorten(&inside).starts_with(gone.location.trim_end_matches('/'));
    deletions.retain(|gone| scope.audience == Audience::Instance || !is_leftover(gone) || is_asked(gone));
    Ok(Explanation {
        location: root.shorten(&absolute).into(),
        record,
        problem,
        until,
        in_trash,
        used_by,
        deletions,
    })
}

async fn verdict(scope: &Scope, record: &Protection) -> Result<(Option<Item>, Option<DateTime<Utc>>)> {
    let (cleanup, ids, until): (&dyn Cleanup, _, _) = if record.kind == ProtectionKind::Table {
        (&EndedTables, vec![record.owner], record.until)
    } else {
        let mut connection = scope.catalog.connection().await?;
        let ids = sites::of_backups(&mut connection, slice::from_ref(&record.owner)).await?;
        let families = sites::families(&mut connection, &ids).await?;
        let due = |family| falls_due(family, &[record.owner], scope.as_of).remove(&record.owner);
        (&ExpiredBackups, ids, families.first().and_then(due))
    };
    let page = Vec::from_iter(ids.into_iter().map(Subject::Id));
    let item = planner::plan_page(scope, cleanup, &page, Depth::Preview)
        .await?
        .items
        .into_iter()
        .find(|item| item.record == Some(record.owner));
    let is_timed = item.as_ref().is_some_and(|item| !item.goes() && item.rule != "hold");
    Ok((item, until.filter(|until| is_timed && *until > scope.as_of)))
}

/// With no new backup, a verdict changes only when one of the policy's spans runs out, for the backup itself or for
/// one that needs it, or when a retired site's time is up.
pub(crate) fn falls_due(
    family: &sites::Family,
    backups: &[i64],
    now: DateTime<Utc>,
) -> HashMap<i64, DateTime<Utc>> {
    let Some(policy) = family.sites[0].policy() else { return HashMap::new() };
    let (history, mut decided) = (family.for_rules(|_| false), HashMap::new());
    let mut is_kept = |at: usize, time: DateTime<Utc>| {
        let decide = || {
            let decision = history.clone().decide(&policy, time + TimeDelta::seconds(1));
            Vec::from_iter(decision.verdicts().iter().map(|verdict| verdict.keeps()))
        };
        decided.entry(time).or_insert_with(decide)[at]
    };
    let spans = [policy.keep_within, Some(UNFINISHED_GRACE), policy.max_age].into_iter().flatten();
    let ends =
        spans.flat_map(|span| family.entries().map(move |entry| span.after(entry.taken_at, policy.timezone)));
    let retirements = family.sites.iter().filter_map(|site| Some(site.retirement()?.ends_at));
    let mut ends = Vec::from_iter(ends.chain(retirements).filter(|end| *end > now));
    ends.sort_unstable();
    let asked = family.entries().enumerate().filter(|(_, entry)| backups.contains(&entry.id));
    let due = |(at, entry): (usize, &sites::Entry)| {
        let end = *ends.get(ends.partition_point(|end| is_kept(at, *end)))?;
        is_kept(at, now).then_some((entry.id, end))
    };
    asked.filter_map(due).collect()
}
