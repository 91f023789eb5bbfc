//! What was saved, what will go, and what needs attention. It reads the catalog, and never a store.

mod attention;
mod bill;
mod comparison;
mod fleet;
mod model;
mod projection;
mod subject;
pub mod summary;
mod timeline;
pub mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::AddAssign;

use chrono::{DateTime, Utc};
use offcut_shared::Result;
use offcut_shared::monitoring::class_totals::Flow;
use offcut_shared::monitoring::history::{self, DeletedByDay, SiteTotal};
use offcut_shared::monitoring::scans::Scan;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::census::Census;
use offcut_shared::protocol::environment::Mode;
use offcut_shared::protocol::paging::Cursor;
use offcut_shared::queue::runs::Run;
use offcut_shared::records::searches;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::operations::Operations;
use fleet::Fleet;
use subject::Subject;
use timeline::Timeline;

pub use attention::{Attention, Urgency};
pub use bill::{Bill, ClassReport};
pub use comparison::{Comparison, Forecast};
pub use offcut_consumer::price::Price;
pub use projection::{Point, Projection};
pub use timeline::Day;

/// How many sites, and how many runs, a report names.
const NAMED: usize = 10;

/// Every figure in dollars is an estimate.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    pub generated_at: DateTime<Utc>,
    /// Null for the whole instance.
    pub environment: Option<String>,
    /// What the last scans found, less what has been deleted since. Null before the first scan.
    pub stored_bytes: Option<i64>,
    #[serde(flatten)]
    pub deleted: Deleted,
    /// What the freed bytes would cost each month, and what moves to colder classes have taken off the rest.
    pub monthly_savings_usd: f64,
    /// Charged once, for deleting files before their storage class's minimum duration.
    pub early_deletion_usd: f64,
    /// What waits in the trash. It is still billed, so it is no part of what is deleted or saved.
    pub trash_files: i64,
    pub trash_bytes: i64,
    pub bill: Bill,
    pub unrecorded: Unrecorded,
    pub attention: Vec<Attention>,
    pub environments: Vec<EnvironmentReport>,
    pub causes: Vec<CauseReport>,
    /// As each environment's last run decided.
    pub kept: Vec<Kept>,
    pub largest_sites: Vec<SiteReport>,
    /// The latest first.
    pub runs: Vec<Run>,
    pub projection: Projection,
    /// Every UTC day from the first scan or deletion to today.
    pub days: Vec<Day>,
}

#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[schema(as = DeletedTotals)]
pub struct Deleted {
    pub files_deleted: i64,
    pub bytes_deleted: i64,
    /// The part of `bytes_deleted` that versioning, soft delete or object lock still holds.
    pub bytes_not_freed: i64,
}

impl Deleted {
    fn on(deleted: &DeletedByDay, day: usize) -> Self {
        Self {
            files_deleted: deleted.files[day],
            bytes_deleted: deleted.bytes[day],
            bytes_not_freed: deleted.bytes_not_freed[day],
        }
    }
}

impl AddAssign for Deleted {
    fn add_assign(&mut self, other: Self) {
        self.files_deleted += other.files_deleted;
        self.bytes_deleted += other.bytes_deleted;
        self.bytes_not_freed += other.bytes_not_freed;
    }
}

/// What had no record at the last scan.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Unrecorded {
    /// Files outside table directories.
    pub files: i64,
    pub bytes: i64,
    pub orphaned_directories: i64,
    pub orphaned_bytes: i64,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct EnvironmentReport {
    pub name: String,
    /// Null, like the price, once the environment is forgotten.
    pub mode: Option<Mode>,
    pub price: Option<Price>,
    /// Everything under its root, also where other environments share that.
    pub stored_bytes: Option<i64>,
    pub scanned_at: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub deleted: Deleted,
    #[schema(value_type = BTreeMap<String, i64>)]
    pub bytes_by_cause: BTreeMap<Cause, i64>,
    /// What the last run found due, and left because of the mode or the brake.
    pub bytes_due: i64,
    pub trash_bytes: i64,
    pub monthly_savings_usd: f64,
    pub early_deletion_usd: f64,
    pub unrecorded: Unrecorded,
    /// What the latest search found under the prefix of its source's `[unreferenced]` part.
    pub unreferenced: Option<Census>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct CauseReport {
    #[schema(value_type = String)]
    pub cause: Cause,
    #[serde(flatten)]
    pub deleted: Deleted,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Kept {
    /// The `rule` of a plan's items.
    pub rule: String,
    pub count: i64,
    pub bytes: i64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SiteReport {
    pub environment: String,
    pub site: String,
    pub policy: Option<String>,
    pub backups: i64,
    /// The sum of the recorded sizes.
    pub bytes: i64,
}

impl Operations {
    /// Builds the report of one environment, or of all that the caller may see.
    pub async fn report(&self, env: Option<&str>) -> Result<Report> {
        let environment = self.narrowed_environment(env).await?;
        let (catalog, only) = (&self.catalog, environment.as_ref());
        let (id, now) = (only.map(|environment| environment.id), catalog.now().await?);
        let subjects = Subject::load(catalog, only).await?;
        let mut deletions = history::deleted_by_day(catalog, id).await?;
        subjects.iter().for_each(|subject| bill::free_deleted_versions(subject, &mut deletions));
        let scans = history::scanned_by_day(catalog, id).await?;
        let sites = history::site_totals(catalog, id).await?;
        let timeline = Timeline::new(&subjects, &scans, &deletions, now.date_naive());
        let (mut environments, causes) = tally(&subjects, &deletions, &timeline);
        for (id, census) in searches::censuses(catalog, id, now).await? {
            environments.entry(id).and_modify(|row| row.unreferenced = self.shown_census(Some(census)));
        }

        let mut deleted = Deleted::default();
        causes.iter().for_each(|cause| deleted += cause.deleted);
        let total =
            |usd: fn(&EnvironmentReport) -> f64| environments.values().map(usd).fold(0.0, |a, b| a + b);
        let monthly_savings_usd = total(|environment| environment.monthly_savings_usd);
        let stored_bytes = timeline.days.last().and_then(|day| day.stored_bytes);
        let present = projection::Present {
            now,
            stored_bytes: stored_bytes.unwrap_or_default(),
            bytes_deleted: deleted.bytes_deleted,
            monthly_savings_usd,
        };
        let healths = || subjects.iter().filter_map(|subject| subject.health.as_ref());
        Ok(Report {
            generated_at: now,
            environment: only.map(|environment| environment.name.clone()),
            stored_bytes,
            deleted,
            monthly_savings_usd,
            early_deletion_usd: total(|environment| environment.early_deletion_usd),
            trash_files: healths().map(|health| health.trash_files).sum(),
            trash_bytes: healths().map(|health| health.trash_bytes).sum(),
            bill: Bill::of(&subjects),
            unrecorded: unrecorded(&subjects),
            attention: attention(&subjects, &environments, &sites, now),
            causes,
            kept: kept(&subjects),
            largest_sites: largest(&subjects, &sites),
            runs: self.runs(env, &Cursor::first(NAMED as u32)).await?.items,
            projection: projection::project(catalog, Fleet::new(&subjects, &sites, &deletions), present)
                .await?,
            days: timeline.days,
            environments: {
                let mut environments = Vec::from_iter(environments.into_values());
                environments.sort_by_key(|row| Reverse((row.deleted.bytes_deleted, row.stored_bytes)));
                environments
            },
        })
    }
}

/// Adds up the deletions by environment and by cause.
fn tally(
    subjects: &[Subject],
    deletions: &[DeletedByDay],
    timeline: &Timeline,
) -> (BTreeMap<i64, EnvironmentReport>, Vec<CauseReport>) {
    let row = |subject: &Subject| EnvironmentReport {
        name: subject.environment.name.clone(),
        mode: Some(subject.environment.mode),
        price: Some(subject.price),
        stored_bytes: timeline.stored.get(&subject.extent).copied(),
        scanned_at: subject.scan.as_ref().map(|scan| scan.at),
        bytes_due: subject.bytes_due(),
        trash_bytes: subject.health.as_ref().map_or(0, |health| health.trash_bytes),
        early_deletion_usd: subject.early_deletion_usd + subject.sum(Flow::Deleted, |total| total.charge_usd),
        unrecorded: unrecorded(std::slice::from_ref(subject)),
        ..EnvironmentReport::default()
    };
    let mut environments: BTreeMap<_, _> = subjects.iter().map(|s| (s.environment.id, row(s))).collect();
    let mut causes = BTreeMap::<Cause, Deleted>::new();
    for by_day in deletions {
        let mut sum = Deleted::default();
        (0..by_day.days.len()).for_each(|day| sum += Deleted::on(by_day, day));
        *causes.entry(by_day.cause.clone()).or_default() += sum;
        let forgotten = || EnvironmentReport { name: by_day.environment.clone(), ..Default::default() };
        let row = environments.entry(by_day.environment_id).or_insert_with(forgotten);
        row.deleted += sum;
        row.bytes_by_cause.insert(by_day.cause.clone(), sum.bytes_deleted);
    }
    for subject in subjects {
        environments.entry(subject.environment.id).and_modify(|row| {
            row.monthly_savings_usd = bill::monthly_savings(subject, row.deleted);
        });
    }
    let mut causes =
        Vec::from_iter(causes.into_iter().map(|(cause, deleted)| CauseReport { cause, deleted }));
    causes.sort_by_key(|cause| Reverse(cause.deleted.bytes_deleted));
    (environments, causes)
}

/// A shared root counts once, by its latest scan. A scan leaves out what lies in a root inside its own.
fn unrecorded(subjects: &[Subject]) -> Unrecorded {
    let mut scans =
        Vec::from_iter(subjects.iter().filter_map(|s| Some((s.extent.as_str(), s.scan.as_ref()?))));
    scans.sort_by_key(|(_, scan)| scan.at);
    let latest: HashMap<&str, &Scan> = scans.into_iter().collect();
    let mut total = Unrecorded::default();
    for scan in latest.values() {
        total.orphaned_directories += scan.orphaned_directories;
        total.orphaned_bytes += scan.orphaned_bytes;
        total.files += scan.unrecorded_files;
        total.bytes += scan.unrecorded_bytes;
    }
    total
}

fn attention(
    subjects: &[Subject],
    environments: &BTreeMap<i64, EnvironmentReport>,
    sites: &[SiteTotal],
    now: DateTime<Utc>,
) -> Vec<Attention> {
    let mut without_policy = HashMap::<i64, i64>::new();
    for site in sites.iter().filter(|site| site.policy.is_none()) {
        *without_policy.entry(site.environment_id).or_default() += 1;
    }
    let mut found = Vec::from_iter(subjects.is_empty().then(attention::first_step));
    for subject in subjects {
        let id = subject.environment.id;
        let without_policy = without_policy.get(&id).copied().unwrap_or_default();
        found.extend(attention::of(subject, &environments[&id], without_policy, now));
    }
    found.sort_by_key(|attention| attention.urgency);
    found
}

fn kept(subjects: &[Subject]) -> Vec<Kept> {
    let mut rules = BTreeMap::new();
    for (rule, share) in subjects.iter().flat_map(|subject| &subject.plan.kept_by) {
        let kept = rules.entry(rule).or_insert_with(|| Kept { rule: rule.clone(), ..Kept::default() });
        kept.count = kept.count.saturating_add_unsigned(share.count);
        kept.bytes = kept.bytes.saturating_add_unsigned(share.bytes);
    }
    let mut kept = Vec::from_iter(rules.into_values());
    kept.sort_by_key(|kept| Reverse((kept.bytes, kept.count)));
    kept
}

fn largest(subjects: &[Subject], sites: &[SiteTotal]) -> Vec<SiteReport> {
    let row = |site: &SiteTotal| {
        let subject = subjects.iter().find(|subject| subject.environment.id == site.environment_id)?;
        Some(SiteReport {
            environment: subject.environment.name.clone(),
            site: site.name.clone(),
            policy: site.policy.clone(),
            backups: site.backups,
            bytes: site.bytes,
        })
    };
    sites.iter().take(NAMED).filter_map(row).collect()
}
