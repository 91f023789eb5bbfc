use std::ops::RangeInclusive;

use serde_json::Value;

use super::Site;
use crate::harness::{instance::Instance, place::Place};

/// The backups' worth that is stored at a point of the projection, and that would be without cleanup.
async fn projected(instance: &Instance, environment: &str, point: usize) -> (u64, u64) {
    let report: Value = instance.json(&format!("report {environment}")).await;
    let backups = |field: &str| report["projection"]["points"][point][field].as_u64().unwrap() / 1000;
    (backups("stored_bytes"), backups("without_cleanup_bytes"))
}

#[track_caller]
fn assert_within(found: (u64, u64), stored: RangeInclusive<u64>, without: RangeInclusive<u64>) {
    assert!(stored.contains(&found.0) && without.contains(&found.1), "{found:?}");
}

#[tokio::test]
async fn the_projection_applies_the_policy_to_each_sites_rhythm() {
    let instance = Instance::new().await;
    let places = ["daily", "weekly", "stopped"].map(|name| (name, Place::disk()));
    for (name, place) in &places {
        instance.create(name, place, "").await;
    }
    Site::new("daily", "shop").fill(&instance, &places[0].1, 0..100).await;
    Site::new("weekly", "shop").record(&instance, (0..70).step_by(7)).await;
    Site::new("stopped", "shop").record(&instance, 20..30).await;

    assert_eq!(projected(&instance, "daily", 0).await, (100, 100));
    let plan = instance.json("plan daily").await["totals"]["keep"].as_u64().unwrap();
    assert_within(projected(&instance, "daily", 1).await, plan..=plan + 1, 101..=101);
    // Ten days, and the first of each of twelve months, which may be one of those days.
    assert_within(projected(&instance, "daily", 13).await, 21..=22, 465..=466);
    assert_within(projected(&instance, "weekly", 13).await, 12..=14, 62..=62);
    assert_eq!(projected(&instance, "stopped", 13).await, (0, 10));

    instance.ok("hold add stopped shop/25.tar --reason dispute").await;
    assert_eq!(projected(&instance, "stopped", 13).await, (1, 10));
    instance.ok("policy set express --keep-last 3 --yes").await;
    assert_within(projected(&instance, "daily", 13).await, 3..=3, 465..=466);
}

#[tokio::test]
async fn backups_with_no_recorded_size_are_projected_once_a_run_has_measured_some() {
    let (instance, place) = (Instance::new().await, Place::disk());
    instance.create("prod", &place, "").await;
    Site { recorded_bytes: None, ..Site::new("prod", "shop") }.fill(&instance, &place, [0, 1, 2, 400]).await;
    assert_eq!(instance.json("report").await["projection"]["points"], serde_json::json!([]));
    instance.ok("run prod --inline --yes").await;
    assert_within(projected(&instance, "prod", 13).await, 21..=22, 369..=370);
}

#[tokio::test]
async fn a_rhythm_is_not_misread_from_thinned_history_or_backups_moments_apart() {
    let (instance, thinned, paired) = (Instance::new().await, Place::disk(), Place::disk());
    instance.create("thinned", &thinned, "").await;
    Site::new("thinned", "shop").record(&instance, [0, 1, 2, 20, 50, 80, 110, 140]).await;
    assert_within(projected(&instance, "thinned", 13).await, 21..=22, 373..=374);

    instance.create("paired", &paired, "").await;
    for folder in ["database", "files"] {
        Site { folder, ..Site::new("paired", "shop") }.record(&instance, 0..40).await;
    }
    assert_within(projected(&instance, "paired", 13).await, 30..=33, 790..=830);
}
