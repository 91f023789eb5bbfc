use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use super::{ARCHIVE, Site, THREE_DUE};
use crate::harness::{instance::Instance, place::Place, proxy::Proxy};

const GB: f64 = (1_u64 << 30) as f64;

fn sum(rows: &Value, field: &str) -> u64 {
    rows.as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()).sum()
}

#[track_caller]
fn assert_near(found: &Value, expected: f64) {
    let found = found.as_f64().unwrap();
    assert!((found - expected).abs() <= expected * 0.005, "{found} is not about {expected}");
}

fn attention(report: &Value) -> String {
    report["attention"].to_string()
}

#[tokio::test]
async fn totals_equal_the_audit_log_and_what_left_the_store() {
    let (instance, place) = (Instance::new().await, Place::minio().await);
    let proxy = Proxy::before(&place).await;
    instance.create_at("prod", &place, &place.root(), proxy.reroute(place.options()), "").await;
    Site::new("prod", "shop").fill(&instance, &place, THREE_DUE).await;
    for name in ["gone", "stays"] {
        let table = instance.json(&format!("table claim prod {name}")).await;
        let directory = table["location"].as_str().unwrap();
        place.put_many([format!("{directory}/a"), format!("{directory}/b")], ARCHIVE).await;
        instance.ok(&format!("table publish prod {name}")).await;
    }
    instance.ok("table drop prod gone --purge").await;
    let orphan = format!("managed/lost-{:032x}/part", 7);
    place.put_aged(&orphan, ARCHIVE, Utc::now() - TimeDelta::days(60)).await;
    place.put("stray.tar", ARCHIVE).await;
    let before = place.keys().await.len() as u64;

    instance.ok("run prod --inline --yes").await;
    // This comes after the run's scan, and must not count as both stored and deleted.
    instance.ok("env orphaned-locations prod --delete --yes").await;
    assert!(!proxy.take_log().is_empty());
    let report = instance.json("report").await;
    assert_eq!(proxy.take_log().len(), 0, "the report asked the store");

    let after = place.keys().await.len() as u64;
    assert_eq!((before, after), (11, 5));
    let gone = (before - after, (before - after) * 1000);
    assert_eq!(instance.audited().await, gone);
    assert_eq!((&report["files_deleted"], &report["bytes_deleted"]), (&json!(gone.0), &json!(gone.1)));
    for part in ["days", "causes", "environments"] {
        assert_eq!(
            (sum(&report[part], "files_deleted"), sum(&report[part], "bytes_deleted")),
            gone,
            "{part}"
        );
    }
    let by_cause = json!({ "expired_backup": 3000, "dropped_table": 2000, "orphaned_location": 1000 });
    assert_eq!(report["environments"][0]["bytes_by_cause"], by_cause);
    assert_eq!(report["stored_bytes"], after * 1000);
    assert_eq!(report["days"].as_array().unwrap().last().unwrap()["without_cleanup_bytes"], before * 1000);
    assert_eq!(report["unrecorded"]["files"], 1);
    assert_eq!(report["kept"], json!([{ "rule": "keep_within", "count": 2, "bytes": 2000 }]));
    assert_eq!(report["largest_sites"][0]["bytes"], 2000);
    assert_near(&report["monthly_savings_usd"], 6000.0 / GB * 0.023);

    instance.ok("env update prod --price-per-gb-month 500").await;
    assert_near(&instance.json("report prod").await["monthly_savings_usd"], 6000.0 / GB * 500.0);
    let text = instance.ok("report").await;
    assert!(text.contains("Cleanup has deleted 6.0 kB") && text.contains("an estimate"), "{text}");
    instance.fails(1, "report nowhere", "no environment").await;
}

#[tokio::test]
async fn bytes_that_versioning_holds_are_deleted_but_not_saved() {
    let (instance, place) = (Instance::new().await, Place::minio_versioned().await);
    instance.create("prod", &place, "").await;
    Site::new("prod", "shop").fill(&instance, &place, THREE_DUE).await;
    instance.ok("run prod --inline --yes").await;
    let report = instance.json("report").await;
    assert_eq!((&report["bytes_deleted"], &report["bytes_not_freed"]), (&json!(3000), &json!(3000)));
    assert_eq!(report["monthly_savings_usd"], 0.0);
    assert_eq!(report["projection"]["points"][13]["monthly_savings_usd"], 0.0);
    assert!(attention(&report).contains("versioning"));
}

#[tokio::test]
async fn shared_and_nested_roots_are_counted_once() {
    let (instance, place, apart) = (Instance::new().await, Place::disk(), Place::disk());
    instance.create("one", &place, "").await;
    instance.create("two", &place, "").await;
    instance.create("apart", &apart, "").await;
    let inner = format!("{}/inner", place.root().trim_end_matches('/'));
    place.put("inner/stray", ARCHIVE).await;
    instance.create_at("inner", &place, &inner, place.options(), "").await;
    Site::new("one", "a").fill(&instance, &place, THREE_DUE).await;
    Site::new("two", "b").fill(&instance, &place, THREE_DUE).await;
    Site::new("apart", "c").fill(&instance, &apart, [0]).await;
    for name in ["inner", "apart", "one", "two"] {
        instance.ok(&format!("run {name} --inline --yes")).await;
    }
    let report = instance.json("report").await;
    assert_eq!(place.keys().await.len() + apart.keys().await.len(), 6);
    assert_eq!((&report["stored_bytes"], &report["bytes_deleted"]), (&json!(6000), &json!(6000)));
    assert_eq!(report["unrecorded"]["files"], 1);

    let own = instance.json("report apart").await;
    assert_eq!((&own["stored_bytes"], &own["bytes_deleted"]), (&json!(1000), &json!(0)));
    assert!(!own.to_string().contains("\"two\""), "{own}");
}

#[tokio::test]
async fn deleting_before_the_minimum_duration_is_charged_in_the_plan_and_the_report() {
    let (instance, place) = (Instance::new().await, Place::disk());
    // At this price a byte costs a millionth of a dollar a day.
    let flags = format!("--storage-class coldline --price-per-gb-month {}", GB * 30e-6 / 100.0);
    instance.create("cold", &place, &flags).await;
    instance.ok("policy set latest --keep-last 1").await;
    Site::new("cold", "shop").fill(&instance, &place, [0, 30, 80, 100]).await;
    instance.ok("site set cold shop --policy latest --yes").await;

    let charge = 1000.0 * (60.0 + 10.0) * 1e-6 / 100.0;
    assert_near(&instance.json("plan cold").await["totals"]["early_deletion_usd"], charge);
    assert!(instance.ok("plan cold").await.contains("early-deletion charge"));
    instance.ok("run cold --inline --yes").await;
    assert_eq!(Vec::from_iter(place.keys().await), ["shop/0.tar"]);
    assert_near(&instance.json("report").await["early_deletion_usd"], charge);
    assert!(instance.ok("report").await.contains("90 days"));

    instance.ok("env update cold --storage-class standard").await;
    assert_eq!(instance.json("report").await["early_deletion_usd"], 0.0);
}

#[tokio::test]
async fn a_year_of_a_hundred_environments_adds_up() {
    let instance = Instance::new().await;
    sqlx::raw_sql(include_str!("year.sql")).execute(instance.catalog().await.pool()).await.unwrap();
    let report = instance.json("report --html year.html").await;
    let days = report["days"].as_array().unwrap();
    assert_eq!(days[0]["stored_bytes"], 100 * 236_000_000_000_u64);
    assert_eq!(report["stored_bytes"], 100 * 600_000_000_000_u64);
    assert_eq!(report["files_deleted"], 100 * 365 * 50);
    assert_eq!(sum(&report["days"], "bytes_deleted"), sum(&report["environments"], "bytes_deleted"));
    // 1,000 sites add a GB a day each, of which a sample is simulated.
    let points = &report["projection"]["points"];
    let added = points[13]["without_cleanup_bytes"].as_f64().unwrap()
        - points[0]["without_cleanup_bytes"].as_f64().unwrap();
    assert_near(&json!(added), 1000.0 * 365.0 * 1e9);
    assert!(report["projection"]["assumptions"].to_string().contains("of 1,000 sites"));
    assert!(std::fs::metadata(instance.dir.join("year.html")).unwrap().len() < 300_000);
}

#[tokio::test]
async fn a_forgotten_environment_stays_in_the_totals() {
    let (instance, place) = (Instance::new().await, Place::disk());
    instance.create("old", &place, "").await;
    Site::new("old", "shop").fill(&instance, &place, [400]).await;
    for line in ["run old --inline --yes --approve", "env delete old --yes", "env forget old"] {
        instance.ok(line).await;
    }
    assert_eq!(instance.json("report").await["bytes_deleted"], instance.audited().await.1);
    assert!(instance.ok("report").await.contains("forgotten"));
}
