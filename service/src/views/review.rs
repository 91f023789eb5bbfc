//! A plan added up for a person to judge, and that person's answer, which covers just the items that were added up.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use offcut_consumer::plan::{Item, Kind};
use offcut_shared::Result;
use offcut_shared::access::sessions::Session;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::queue::runs::{self, Run, RunState};
use offcut_shared::views::runs::{bound_items, deleted_by, usual_nights};
use offcut_shared::views::shown_plans::{self, ShownPlan};
use uuid::Uuid;

use crate::operations::Operations;
use crate::plans::{PlanBatch, PlanOutcome, PlanRequest, Totals};
use crate::report::words::rule;
use crate::runs::Request;

/// How many of the items that go are named.
const EXAMPLES: usize = 200;

pub struct Review {
    /// The whole plan, which for a held run may have items that the run is not bound to.
    pub outcome: PlanOutcome,
    /// Of the items that a yes would allow.
    pub allowed: Totals,
    /// The sites that lose backups. Those that lose most come first.
    pub sites: Vec<Group>,
    /// Why things go. The commonest come first.
    pub reasons: Vec<Group>,
    pub examples: Vec<Item>,
    /// `None` until the environment has had a usual night.
    pub usual: Option<UsualNight>,
    question: String,
    shown: ShownPlan,
}

/// The items of one site, or of one reason.
#[derive(Debug, Default)]
pub struct Group {
    pub name: String,
    pub policy: Option<String>,
    pub going: u64,
    pub bytes: u64,
    pub staying: u64,
    /// How many go on a usual night. `None` where that is not known.
    pub usually: Option<f64>,
}

/// The mean of what the latest ordinary runs deleted.
#[derive(Debug, Clone, Copy)]
pub struct UsualNight {
    pub runs: usize,
    pub count: f64,
    pub bytes: u64,
}

#[derive(Default)]
struct Tally {
    allowed: Totals,
    sites: HashMap<String, Group>,
    reasons: HashMap<String, Group>,
    /// The reasons that are not those of backups.
    other_reasons: HashSet<String>,
    examples: Vec<Item>,
    shown: Vec<String>,
}

impl Tally {
    fn add(&mut self, item: Item, bound: Option<&HashSet<String>>) {
        let approval = item.approval().filter(|approval| bound.is_none_or(|bound| bound.contains(approval)));
        let (goes, bytes) =
            (approval.is_some() && item.goes(), item.bytes.unwrap_or_default().unsigned_abs());
        let count = |group: &mut Group| match goes {
            true => (group.going, group.bytes) = (group.going + 1, group.bytes.saturating_add(bytes)),
            false => group.staying += 1,
        };
        if let Some(site) = &item.site {
            let new = || Group { policy: item.policy.clone(), ..Group::default() };
            count(self.sites.entry(site.clone()).or_insert_with(new));
        }
        if let Some(approval) = approval {
            self.allowed.add(&item);
            self.shown.push(approval);
        }
        if !goes {
            return;
        }
        // The words of other reasons hold each item's own times, so they would make a group of each item.
        let reason = if item.kind == Kind::Backup {
            item.reason.clone()
        } else {
            let kind = serde_json::json!(item.kind);
            let mut names = vec![kind.as_str().unwrap_or_default(), rule(item.rule)];
            names.dedup();
            let reason = names.join(": ").replace('_', " ");
            self.other_reasons.insert(reason.clone());
            reason
        };
        count(self.reasons.entry(reason).or_default());
        self.examples.extend((self.examples.len() < EXAMPLES).then_some(item));
    }
}

fn ranked(groups: HashMap<String, Group>) -> Vec<Group> {
    let losing = groups.into_iter().filter(|(_, group)| group.going > 0);
    let mut groups = Vec::from_iter(losing.map(|(name, group)| Group { name, ..group }));
    groups.sort_by(|a, b| (Reverse(a.going), &a.name).cmp(&(Reverse(b.going), &b.name)));
    groups
}

/// Names what is asked. It differs once the run has moved on, or the trash that the page promised has changed.
fn question(environment: &Environment, run: Option<&Run>) -> String {
    let run = run.map(|run| format!("{} {} {}", run.id, run.state, run.ended_at.unwrap_or_default()));
    let trash = environment.trash.map(String::from);
    format!("{}/{}/{}", environment.id, run.unwrap_or_default(), trash.unwrap_or_default())
}

impl Operations {
    /// Reviews what approving or retrying a run would do or, with no run, what a new one would. `progress` gets how
    /// many of how many batches are planned.
    pub async fn review(
        &self,
        env: &str,
        run: Option<&Run>,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<Review> {
        let environment = self.environment(env).await?;
        let bound = match run.filter(|run| run.state == RunState::Held && run.is_bound) {
            Some(run) => Some(bound_items(&self.catalog, run.id).await?),
            None => None,
        };
        let request = run.map(|run| PlanRequest { sites: run.sites.clone(), as_of: Some(run.as_of) });
        let (request, mut tally, mut done) = (request.unwrap_or_default(), Tally::default(), 0);
        let take = |batch: PlanBatch| {
            batch.items.into_iter().for_each(|item| tally.add(item, bound.as_ref()));
            done += 1;
            progress(done, batch.batches);
        };
        let outcome = self.plan(env, &request, take).await?;
        let before = run.map_or(outcome.plan.as_of, |run| run.created_at);
        let nights = usual_nights(&self.catalog, environment.id, before).await?;
        let usual = self.compare_with(&nights, &mut tally).await?;
        let bytes = tally.allowed.bytes_to_delete.try_into().unwrap_or(i64::MAX);
        Ok(Review {
            outcome,
            allowed: tally.allowed,
            sites: ranked(tally.sites),
            reasons: ranked(tally.reasons),
            examples: tally.examples,
            usual,
            question: question(&environment, run),
            shown: ShownPlan { items: tally.shown, bytes },
        })
    }

    /// Notes in each group what these runs deleted of it, and gives their mean.
    async fn compare_with(&self, nights: &[Uuid], tally: &mut Tally) -> Result<Option<UsualNight>> {
        if nights.is_empty() {
            return Ok(None);
        }
        let of_backups =
            tally.reasons.iter_mut().filter(|(reason, _)| !tally.other_reasons.contains(*reason));
        tally.sites.iter_mut().chain(of_backups).for_each(|(_, group)| group.usually = Some(0.0));
        let mut usual = UsualNight { runs: nights.len(), count: 0.0, bytes: 0 };
        for deleted in deleted_by(&self.catalog, nights).await? {
            let each_night = deleted.count as f64 / nights.len() as f64;
            usual.count += each_night;
            usual.bytes = usual.bytes.saturating_add(deleted.bytes.unsigned_abs());
            let site = deleted.site.and_then(|site| tally.sites.get_mut(&site));
            let reason = deleted.reason.and_then(|reason| tally.reasons.get_mut(&reason));
            for group in site.into_iter().chain(reason) {
                *group.usually.get_or_insert(0.0) += each_night;
            }
        }
        Ok(Some(UsualNight { bytes: usual.bytes / nights.len() as u64, ..usual }))
    }

    /// Notes that a session is being asked about a review, and gives the digest that its answer must carry.
    pub async fn ask_about(&self, session: &Session, review: &Review) -> Result<String> {
        shown_plans::remember(&self.catalog, session, &review.question, &review.shown).await
    }

    /// Starts a run that may delete only what a review showed. The brake still applies.
    pub async fn start_as_shown(&self, session: &Session, env: &str, digest: &str) -> Result<Run> {
        let question = question(&self.environment(env).await?, None);
        let shown = shown_plans::take(&self.catalog, session, &question, digest).await?;
        self.start_run(env, Request { shown: Some(shown.items), ..Request::default() }).await
    }

    /// Approves a held run, or retries one that has ended, for only what a review of it showed.
    pub async fn reopen_as_shown(&self, session: &Session, id: Uuid, digest: &str) -> Result<Run> {
        let run = self.run(id).await?;
        let question = question(&self.environment(&run.environment).await?, Some(&run));
        let ShownPlan { items, bytes } = shown_plans::take(&self.catalog, session, &question, digest).await?;
        let approve = run.state == RunState::Held;
        let run = runs::reopen(&self.catalog, &self.principal, id, approve, Some((&items, bytes))).await?;
        self.dispatch().await.map(|()| run.shown_to(self.audience()))
    }
}
