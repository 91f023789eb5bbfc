use std::cmp::Reverse;

use anyhow::Result;
use chrono::{DateTime, Utc};
use offcut_api::client::{Client, PlanPart};
use offcut_service::plans::{Item, Kind, Plan, PlanOutcome, PlanRequest, Totals};
use serde_json::json;

use crate::context::{Context, Exit};
use crate::render::{self, count, number, size};
use crate::{arguments, calendar, census};

/// The most sites in a summary.
const SITES: usize = 20;

/// A plan with more items than this shows them only for sites that were named.
const FEW_ITEMS: usize = 40;

/// The most items shown without `--all`.
const MANY_ITEMS: usize = 500;

/// Show what a run would keep and delete, and why. It changes nothing
#[derive(clap::Args)]
#[command(after_help = "Example: offcut plan prod --site shop")]
pub struct Args {
    env: String,
    /// Only this site, with a calendar and a line for each backup. May be repeated
    #[arg(long = "site", value_name = "SITE")]
    sites: Vec<String>,
    /// Decide as of this time instead of now
    #[arg(long, value_parser = arguments::time, value_name = "TIME")]
    as_of: Option<DateTime<Utc>>,
    /// Print a line for every backup and table, however many
    #[arg(long)]
    all: bool,
}

pub async fn run(Args { env, sites, as_of, all }: Args, context: &Context) -> Result<Exit> {
    let (operations, request) = (context.client().await?, PlanRequest { sites, as_of });
    let plan = if context.is_json() {
        print_json(&operations, &env, &request).await?
    } else {
        let summary =
            Summary::of(&operations, &env, &request, if all { Detail::All } else { Detail::Dropped }).await?;
        let mut text = summary.text(&env);
        let Totals { delete, to_move, .. } = summary.outcome.plan.totals;
        if delete + to_move > 0 && as_of.is_none() {
            let deed = if to_move > 0 { "carry it out" } else { "delete them" };
            text += &format!("\nTo {deed}: offcut run {env}");
            text.extend(request.sites.iter().map(|site| format!(" --site {}", render::word(site))));
        }
        render::print(&text);
        summary.outcome.plan
    };
    Ok(if plan.failures.is_empty() { Exit::Done } else { Exit::Partial })
}

/// Wraps the receiver of a plan's batches in a progress bar.
fn with_progress(mut take: impl FnMut(PlanPart)) -> impl FnMut(PlanPart) {
    let bar = render::bar(0);
    move |batch| {
        bar.set_length(batch.parts as u64);
        bar.suspend(|| take(batch));
        bar.inc(1);
    }
}

async fn print_json(operations: &Client, env: &str, request: &PlanRequest) -> Result<Plan> {
    let mut elements = render::Elements::after("{\"items\": [");
    let PlanOutcome { plan, not_freed_because, .. } =
        operations.plan(env, request, with_progress(|batch| elements.print(&batch.items))).await?;
    // A plan with no batch has not opened its array yet.
    elements.print(&plan.items);
    let mut rest = json!(plan);
    rest["not_freed_because"] = json!(not_freed_because);
    rest.as_object_mut().map(|fields| fields.remove("items"));
    render::print(&format!("],{}", &serde_json::to_string_pretty(&rest)?[1..]));
    Ok(plan)
}

/// As much of a plan as a person can read.
pub struct Summary {
    /// Its plan holds only the first items.
    pub outcome: PlanOutcome,
    /// The sites that free most. `None` stands for tables, leftovers and the trash.
    sites: Vec<(Option<String>, Totals)>,
    site_count: usize,
    shows_items: bool,
    /// Whether it has old versions or unfinished uploads.
    has_hidden: bool,
    calendars: String,
    /// With [`Detail::Going`], what an approval remembers of every item that goes or moves.
    pub going: Vec<String>,
}

/// What becomes of the items that a summary has no room for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Dropped,
    /// They are all printed on the way.
    All,
    /// Those that go are remembered.
    Going,
}

impl Summary {
    pub async fn of(
        operations: impl Into<Client>,
        env: &str,
        request: &PlanRequest,
        detail: Detail,
    ) -> Result<Self> {
        let (mut going, mut has_hidden) = (Vec::new(), false);
        let (mut sites, mut site_count, mut first, mut calendars) =
            (Vec::new(), 0, Vec::new(), String::new());
        let take = with_progress(|PlanPart { items, shown, timezones, .. }| {
            let is_alike = |a: &Item, b: &Item| {
                a.site == b.site && (a.kind == Kind::Unreferenced) == (b.kind == Kind::Unreferenced)
            };
            for site in items.chunk_by(is_alike).filter(|site| site[0].kind != Kind::Unreferenced) {
                let at = sites.iter().position(|(name, _)| *name == site[0].site).unwrap_or_else(|| {
                    site_count += 1;
                    sites.push((site[0].site.clone(), Totals::default()));
                    sites.len() - 1
                });
                site.iter().for_each(|item| sites[at].1.add(item));
                sites.sort_by_key(|(_, totals)| Reverse((totals.bytes_to_delete, totals.delete)));
                sites.truncate(SITES);
                let zone = site[0].site.as_deref().and_then(|name| timezones.get_key_value(name));
                calendars.extend(zone.and_then(|(name, zone)| calendar::draw(name, site, *zone)));
            }
            has_hidden |= items.iter().any(|item| matches!(item.kind, Kind::Versions | Kind::Uploads));
            if detail == Detail::Going {
                going.extend(shown);
            }
            if detail == Detail::All && !items.is_empty() {
                render::print(&format!("{}\n", table(&items)));
            } else {
                first.extend(items.into_iter().take(MANY_ITEMS - first.len()));
            }
        });
        let mut outcome = operations.into().plan(env, request, take).await?;
        let shows_items = !first.is_empty() && (!request.sites.is_empty() || first.len() <= FEW_ITEMS);
        outcome.plan.items = first;
        Ok(Self { outcome, sites, site_count, shows_items, has_hidden, calendars, going })
    }

    pub fn text(&self, name: &str) -> String {
        let PlanOutcome {
            plan,
            policies,
            held_because,
            storage_class,
            minimum_days,
            trash,
            in_trash,
            not_freed_because,
        } = &self.outcome;
        let Plan { totals, items, as_of, .. } = plan;
        let mut text = format!("Plan for {name}, as of {}\n\n", render::time(*as_of));
        text.extend(plan.unreferenced.iter().map(census::text));
        if self.sites.is_empty() && plan.unreferenced.is_none() {
            text += &format!(
                "It has no backups and no dropped tables. To add some: offcut backup import {name} FILE\n"
            );
        } else if !self.sites.is_empty() {
            let others = match in_trash.entries {
                _ if self.has_hidden => "(versions, uploads and others)",
                0 => "(tables)",
                _ => "(tables, trash)",
            };
            let frees = if not_freed_because.is_some() { "DELETED" } else { "FREES" };
            let row = |(site, totals): &(Option<String>, Totals)| {
                let (site, Totals { keep, delete, .. }) = (site.clone().unwrap_or(others.into()), totals);
                [site, number(*keep), size(totals.bytes_kept), number(*delete), size(totals.bytes_to_delete)]
            };
            text += &(render::table(&["SITE", "KEEP", "SIZE", "DELETE", frees], self.sites.iter().map(row))
                + "\n");
        }
        if self.site_count > self.sites.len() {
            text += &format!(
                "... and {} that free less\n",
                count(self.site_count - self.sites.len(), "more site")
            );
        }
        for (policy, rules) in policies.iter().take(SITES) {
            text += &format!("Policy {policy:?}: {rules}\n");
        }
        if self.shows_items {
            text += &format!("\n{}\n", table(items));
        }
        if !self.calendars.is_empty() {
            text += &format!("\n{}\n", self.calendars.trim_end());
        }
        let unlisted: u64 =
            ["referenced", "spared"].iter().filter_map(|rule| Some(totals.kept_by.get(*rule)?.count)).sum();
        if !items.is_empty()
            && (!self.shows_items || totals.keep + totals.delete - unlisted > items.len() as u64)
        {
            text += &format!("For each verdict and its reason: offcut plan {name} --site SITE, or --all\n");
        }
        text += &total(totals);
        if let Some(span) = trash.filter(|_| totals.to_trash > 0) {
            let (items, bytes) = (number(totals.to_trash), size(totals.bytes_to_trash));
            text += &format!(
                "\nOf those, {items} ({bytes}) go into the trash for {span}, and free nothing until then."
            );
        }
        if let Some(cause) = not_freed_because {
            text += &format!("\nThe store goes on billing the deleted files for now, because {cause}.");
        }
        if totals.to_move > 0 {
            text += &format!(
                "\nMoving {} ({}) to colder classes costs an estimated {} once, and saves {} a month.",
                count(totals.to_move, "kept backup"),
                size(totals.bytes_to_move),
                render::dollars(totals.move_cost_usd),
                render::dollars(totals.move_savings_usd)
            );
        }
        if let Some(first) = in_trash.first_due_at.map(render::time) {
            text += &format!(
                "\nThe trash holds {}. The first falls due at {first}.",
                super::trash::amount(*in_trash)
            );
        }
        if totals.early_deletion_usd > 0.0 {
            let terms = match minimum_days {
                0 => "colder classes bill a least number of days".into(),
                days => format!("the {storage_class} class bills {days} days at least"),
            };
            text += &format!(
                "\nDeleting now brings an early-deletion charge, estimated at {}: {terms}.",
                render::dollars(totals.early_deletion_usd),
            );
        }
        text += &findings(plan);
        if let Some(reason) = held_because {
            text += &format!("\nThe brake holds this run until a person approves it, because {reason}.");
        }
        text
    }
}

pub fn total(totals: &Totals) -> String {
    let (kept, freed) = (size(totals.bytes_kept), size(totals.bytes_to_delete));
    format!("\nTotal: keep {} ({kept}), delete {} ({freed}).", number(totals.keep), number(totals.delete))
}

pub fn findings(Plan { warnings, failures, .. }: &Plan) -> String {
    render::notes("Warning", warnings, warnings.len()) + &render::notes("Failed", failures, failures.len())
}

pub fn table(items: &[Item]) -> String {
    let row = |item: &Item| {
        let action = match item.goes() {
            true if item.to_trash => "trash",
            true if item.kind == Kind::Versions => "delete versions",
            true if item.kind == Kind::Uploads => "abort",
            true => "delete",
            false if item.move_to.is_some() => "move",
            false => "keep",
        };
        let taken_at = item.taken_at.map(render::time);
        let size = render::optional(item.bytes.map(size));
        [action.into(), item.location.clone(), render::optional(taken_at), size, item.reason.clone()]
    };
    render::table(&["ACTION", "LOCATION", "TAKEN AT", "SIZE", "REASON"], items.iter().map(row))
}
