//! What a run would do, and why a location stays or went. Neither writes to storage or to the audit log.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use offcut_consumer::cleanups::BUILT_IN;
use offcut_consumer::planner::{Bookmark, Preview};
use offcut_consumer::price::Price;
use offcut_consumer::scope::Scope;
use offcut_rules::policy::Policy;
use offcut_rules::span::Span;
use offcut_shared::Result;
use offcut_shared::access::tenant_boundary::TenantBoundary;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::environment::StorageClass;
use offcut_shared::protocol::paging::Cursor;
use offcut_shared::safety::trash::Contents;
use serde::{Deserialize, Serialize};

use crate::operations::Operations;
use crate::why::{self, Explanation};

pub use offcut_consumer::plan::{Item, Kind, Plan, Totals};
pub use offcut_consumer::planner::Excerpt;

#[derive(Debug, Default)]
pub struct PlanRequest {
    /// If any are named, the other sites and the tables are left out.
    pub sites: Vec<String>,
    /// Now by default.
    pub as_of: Option<DateTime<Utc>>,
}

/// Some of a plan's items. A site is never split between batches.
#[derive(Serialize)]
pub struct PlanBatch<'a> {
    pub items: Vec<Item>,
    /// How many batches the whole plan has.
    pub batches: usize,
    /// For each site that the request names, the zone in which its policy counts days.
    pub timezones: &'a HashMap<String, Tz>,
}

/// What a whole plan comes to.
#[derive(Serialize, Deserialize)]
pub struct PlanOutcome {
    /// The plan's totals and findings, without its items.
    pub plan: Plan,
    /// The rules of each policy that the items name.
    pub policies: BTreeMap<String, Policy>,
    /// Why the brake would hold a run of this plan.
    pub held_because: Option<String>,
    pub storage_class: StorageClass,
    /// The least number of days that the storage class bills.
    pub minimum_days: i32,
    /// How long what goes into the trash stays there. `None` if the trash is off.
    pub trash: Option<Span>,
    pub in_trash: Contents,
    /// Why the store would go on holding the files that the plan deletes.
    pub not_freed_because: Option<String>,
}

impl Operations {
    /// Hands over the items as they are decided, so that a large plan takes little memory.
    pub async fn plan(
        &self,
        env: &str,
        request: &PlanRequest,
        mut take: impl FnMut(PlanBatch),
    ) -> Result<PlanOutcome> {
        let at_once = |batch: PlanBatch| {
            take(batch);
            std::future::ready(())
        };
        self.plan_at_pace(env, request, at_once).await
    }

    /// Plans no further until what `take` gives is done, so that a slow reader fills no memory.
    pub async fn plan_at_pace<F: Future<Output = ()>>(
        &self,
        env: &str,
        request: &PlanRequest,
        mut take: impl FnMut(PlanBatch) -> F,
    ) -> Result<PlanOutcome> {
        let scope = self.scope(env, request.as_of).await?;
        let mut preview = Preview::begin(&scope, BUILT_IN, &request.sites).await?;
        let mut timezones = HashMap::new();
        for site in &request.sites {
            let policy = self.policy(&self.site(env, site).await?.policy.unwrap_or_default()).await;
            timezones.insert(site.clone(), policy.map_or(Tz::UTC, |policy| policy.rules.timezone));
        }
        let (mut plan, batches) = (Plan { as_of: scope.as_of, ..Plan::default() }, preview.pages_left());
        let (mut policies, mut deletes_files) = (BTreeMap::new(), false);
        while let Some(section) = preview.next().await? {
            deletes_files |= section.items.iter().any(Item::loses_files);
            for name in BTreeSet::from_iter(section.items.iter().filter_map(|item| item.policy.as_ref())) {
                // A site whose policy does not exist has a warning of its own.
                if !policies.contains_key(name)
                    && let Ok(policy) = self.policy(name).await
                {
                    policies.insert(name.clone(), policy.rules);
                }
            }
            take(PlanBatch { items: self.shown_items(plan.count(section)), batches, timezones: &timezones })
                .await;
        }
        plan.unreferenced = self.shown_census(plan.unreferenced.take());
        let (environment, totals) = (&scope.environment, &plan.totals);
        Ok(PlanOutcome {
            not_freed_because: if deletes_files { scope.store.retention().await } else { None },
            policies,
            held_because: totals.reason_to_hold(environment.brake),
            storage_class: environment.storage_class,
            minimum_days: Price::of(environment).minimum_days,
            trash: environment.trash,
            in_trash: self.trash_contents(env).await?,
            plan,
        })
    }

    /// Gives one page of a plan. Later pages are decided as of the same time as the first.
    pub async fn plan_page(&self, env: &str, request: &PlanRequest, cursor: &Cursor) -> Result<Excerpt> {
        let after = cursor.after.as_deref().map(str::parse::<Bookmark>).transpose()?;
        let scope = self.scope(env, after.as_ref().map(Bookmark::as_of).or(request.as_of)).await?;
        let excerpt = Excerpt::read(&scope, BUILT_IN, &request.sites, after, cursor.limit as usize).await?;
        let unreferenced = self.shown_census(excerpt.unreferenced);
        Ok(Excerpt { items: self.shown_items(excerpt.items), unreferenced, ..excerpt })
    }

    pub async fn why(&self, env: &str, location: &str) -> Result<Explanation> {
        let scope = self.scope(env, None).await?;
        if self.audience() == Audience::Tenant {
            TenantBoundary::read(&self.catalog, &scope.environment)
                .await?
                .inside("ask about", location)
                .await?;
        }
        why::explain(&scope, location).await
    }

    pub(crate) async fn scope(&self, env: &str, as_of: Option<DateTime<Utc>>) -> Result<Scope> {
        let as_of = if let Some(time) = as_of { time } else { self.now().await? };
        let mut scope = Scope::open(&self.catalog, self.environment(env).await?, as_of).await?;
        scope.audience = self.audience();
        Ok(scope)
    }

    /// A leftover has no record to say whose it is, so a tenant is shown none.
    fn shown_items(&self, mut items: Vec<Item>) -> Vec<Item> {
        let had_no_record = |item: &Item| match item.kind {
            Kind::Leftover | Kind::Uploads | Kind::Unreferenced => true,
            Kind::Trash | Kind::Versions => item.name.is_none(),
            Kind::Backup | Kind::Table => false,
        };
        items.retain(|item| self.audience() == Audience::Instance || !had_no_record(item));
        items
    }
}
