//! Twelve months ahead: each site goes on at its own rhythm, and its policy decides as it does in a run.

use chrono::{DateTime, Months, NaiveDate, TimeDelta, Utc};
use offcut_shared::Result;
use offcut_shared::catalog::Catalog;
use serde::{Deserialize, Serialize};

use super::fleet::Fleet;
use super::model::Model;

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Projection {
    /// Today, tomorrow, and the same day of each of the next twelve months. Empty if no size is known.
    pub points: Vec<Point>,
    pub assumptions: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = ProjectedPoint)]
pub struct Point {
    pub day: NaiveDate,
    pub stored_bytes: i64,
    pub without_cleanup_bytes: i64,
    pub monthly_savings_usd: f64,
}

/// Where the projection starts.
pub(super) struct Present {
    pub now: DateTime<Utc>,
    pub stored_bytes: i64,
    pub bytes_deleted: i64,
    pub monthly_savings_usd: f64,
}

pub(super) async fn project(catalog: &Catalog, fleet: Fleet<'_>, present: Present) -> Result<Projection> {
    let now = present.now;
    let models = fleet.models(catalog, now).await?;
    if models.is_empty() {
        return Ok(Projection::default());
    }
    let later = (1..=12).map(|months| now + Months::new(months));
    let times: Vec<_> = [now + TimeDelta::days(1)].into_iter().chain(later).collect();
    let mut assumptions = fleet.assumptions();
    assumptions.insert(
        1,
        "Today's policies and holds stay, and every environment enforces them from tomorrow.".into(),
    );
    if fleet.subjects.iter().any(|subject| subject.price.minimum_days > 0) {
        assumptions.push("Early-deletion charges are not taken off, and may undo much of the saving.".into());
    }
    if models.iter().any(|model| model.policy.as_ref().is_some_and(|policy| policy.moves())) {
        assumptions
            .push("Later moves to colder classes are left out. `offcut policy compare` counts them.".into());
    }
    let steps = times.clone();
    let changes = tokio::task::spawn_blocking(move || {
        let mut changes = vec![Change::default(); steps.len()];
        models.into_iter().for_each(|model| run(model, &steps, &mut changes));
        changes
    });

    // Records may be newer than the last scan.
    let start =
        fleet.sites.iter().map(|site| site.bytes as f64).sum::<f64>().max(present.stored_bytes as f64);
    let point = |(time, change): (DateTime<Utc>, Change)| Point {
        day: time.date_naive(),
        stored_bytes: (start + change.added - change.deleted).max(0.0).round() as i64,
        without_cleanup_bytes: (start + change.added + present.bytes_deleted as f64).round() as i64,
        monthly_savings_usd: present.monthly_savings_usd + change.saved_usd,
    };
    let points = [(now, Change::default())].into_iter().chain(times.into_iter().zip(changes.await?));
    Ok(Projection { points: points.map(point).collect(), assumptions })
}

/// Since today, over all sites.
#[derive(Debug, Default, Clone, Copy)]
struct Change {
    added: f64,
    deleted: f64,
    saved_usd: f64,
}

fn run(mut model: Model, times: &[DateTime<Utc>], changes: &mut [Change]) {
    let (start, mut added) = (model.bytes(), 0.0);
    for (time, change) in times.iter().zip(changes) {
        added += model.take_backups(*time);
        let decision = model.decide(*time);
        model.expire(decision.as_ref());
        let deleted = (start + added - model.bytes()).max(0.0) * model.weight;
        change.added += added * model.weight;
        change.deleted += deleted;
        change.saved_usd += deleted * model.usd_per_byte;
    }
}
