//! What another policy would keep and cost over a year. It reads the catalog, and changes nothing.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use offcut_consumer::cleanups::backups::newly_expired;
use offcut_consumer::price::Prices;
use offcut_rules::classes::Stored;
use offcut_rules::history::Decision;
use offcut_rules::policy::Policy;
use offcut_shared::Result;
use offcut_shared::monitoring::history;
use offcut_shared::records::sites::Selection;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Subject;
use super::fleet::Fleet;
use super::model::{Archive, Model};
use crate::operations::Operations;

/// The policies are applied at the start of the year, and after each step of so many days.
const STEP_DAYS: i32 = 5;
const STEPS: i32 = 365 / STEP_DAYS;

/// Every figure but `newly_expired` is an estimate.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub environment: String,
    pub as_of: DateTime<Utc>,
    /// How many backups are kept now, and would go at once if every site had the other policy.
    pub newly_expired: u64,
    /// The sum of their recorded sizes.
    #[serde(skip)]
    pub newly_expired_bytes: u64,
    /// The sites whose size is neither recorded nor measured. The forecasts leave them out.
    pub sites_left_out: usize,
    /// Each site under its own policy.
    pub present: Forecast,
    /// Every site under the other policy.
    pub proposed: Forecast,
    pub assumptions: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Forecast {
    /// What a run would leave today.
    pub backups_kept: i64,
    pub bytes_kept: i64,
    pub backups_in_a_year: i64,
    pub bytes_in_a_year: i64,
    /// `bytes_in_a_year`, by the store's name for each class or `standard`.
    pub bytes_by_class: BTreeMap<String, i64>,
    /// The sum of the next three.
    pub year_usd: f64,
    pub storage_usd: f64,
    pub move_cost_usd: f64,
    pub early_deletion_usd: f64,
}

impl Operations {
    pub async fn compare_policy(&self, env: &str, rules: Policy) -> Result<Comparison> {
        self.compare_sites(env, None, rules).await
    }

    /// With `policy`, a canonical name, it covers only the sites that have that policy now.
    pub(crate) async fn compare_sites(
        &self,
        env: &str,
        policy: Option<&str>,
        rules: Policy,
    ) -> Result<Comparison> {
        rules.check()?;
        let (catalog, environment) = (&self.catalog, self.environment(env).await?);
        let (id, now) = (Some(environment.id), catalog.now().await?);
        let lost = newly_expired(catalog, Selection { environment: id, policy, names: &[] }, &rules).await?;
        let (subjects, sites) =
            (Subject::load(catalog, Some(&environment)).await?, history::site_totals(catalog, id).await?);
        let mut chosen = sites.clone();
        chosen.retain(|site| policy.is_none() || site.policy.as_deref() == policy);
        let mut fleet =
            Fleet::new(&subjects, &sites, &history::deleted_by_day(catalog, id).await?).or_sized_by_scans();
        fleet.sites = &chosen;
        let sites_left_out = fleet.left_out();
        let (models, mut assumptions) = (fleet.models(catalog, now).await?, fleet.assumptions());
        assumptions.push("Holds stay, each backup is one object that starts in the standard class, and what is deleted is freed at once.".into());
        assumptions.push("Only backups are priced, and no restore is.".into());
        let simulate = move || {
            let (prices, mut present, mut proposed) =
                (Prices::of(&environment), Forecast::default(), Forecast::default());
            for model in models {
                let mut changed = model.clone();
                changed.policy = Some(rules.clone());
                present.add(model, prices, now);
                proposed.add(changed, prices, now);
            }
            Comparison {
                environment: environment.name.clone(),
                as_of: now,
                sites_left_out,
                newly_expired: lost.count,
                newly_expired_bytes: lost.bytes,
                present,
                proposed,
                assumptions,
            }
        };
        Ok(tokio::task::spawn_blocking(simulate).await?)
    }
}

fn class<'a>(archive: &Archive, prices: Prices<'a>) -> Option<&'a str> {
    prices.classes.name(archive.moved?.0)
}

fn since(archive: &Archive) -> DateTime<Utc> {
    archive.moved.map_or(archive.backup.taken_at, |(_, time)| time)
}

impl Forecast {
    /// Adds a year of one site.
    fn add(&mut self, mut model: Model, prices: Prices, now: DateTime<Utc>) {
        let weight = model.weight;
        let count = |model: &Model| {
            (model.archives.iter().map(|archive| archive.bundle).sum::<f64>() * weight).round() as i64
        };
        for step in 0..=STEPS {
            let time = now + TimeDelta::days((step * STEP_DAYS).into());
            model.take_backups(time);
            let decision = model.decide(time);
            if let Some(decision) = decision.as_ref().filter(|decision| decision.wants_moves()) {
                self.move_cost_usd += move_archives(&mut model.archives, decision, prices, time) * weight;
            }
            for gone in model.expire(decision.as_ref()) {
                let per_byte = prices.of_class(class(&gone, prices)).early_per_byte(time - since(&gone));
                self.early_deletion_usd += gone.bytes * per_byte * weight;
            }
            // What is stored at a step stands for half the days on either side of it.
            let days = f64::from(STEP_DAYS) / if step == 0 || step == STEPS { 2.0 } else { 1.0 };
            for archive in &model.archives {
                let byte_days = archive.bytes * archive.bundle * weight * days;
                self.storage_usd += prices.of_class(class(archive, prices)).of_byte_days(byte_days);
            }
            if step == 0 {
                self.backups_kept += count(&model);
                self.bytes_kept = self.bytes_kept.saturating_add((model.bytes() * weight) as i64);
            }
        }
        self.backups_in_a_year += count(&model);
        for archive in &model.archives {
            let (class, bytes) = (
                class(archive, prices).unwrap_or("standard"),
                (archive.bytes * archive.bundle * weight) as i64,
            );
            let in_class = self.bytes_by_class.entry(class.into()).or_default();
            (*in_class, self.bytes_in_a_year) =
                (in_class.saturating_add(bytes), self.bytes_in_a_year.saturating_add(bytes));
        }
        self.year_usd = self.storage_usd + self.move_cost_usd + self.early_deletion_usd;
    }
}

/// Makes the moves that a run would, and gives what they cost.
fn move_archives(archives: &mut [Archive], decision: &Decision, prices: Prices, time: DateTime<Utc>) -> f64 {
    let mut cost = 0.0;
    for (archive, outlook) in archives.iter_mut().zip(decision.outlooks(|_| false)) {
        let stored = Stored::one(class(archive, prices), archive.bytes as u64, Some(since(archive)));
        if let Some(Ok(moving)) = prices.classes.choose(&outlook, &[stored], time) {
            cost += moving.cost_usd * prices.scale() * archive.bundle;
            archive.moved = Some((moving.tier, time));
        }
    }
    cost
}
