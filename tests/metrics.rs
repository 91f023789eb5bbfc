//! `/metrics` and `/healthz` of the scheduler and the worker, and the alert rules.

use std::path::Path;

use crate::{
    harness::{
        instance::{Instance, Running, eventually, outcome},
        place::Place,
        proxy::{Fate, Proxy},
    },
    report::{Site, THREE_DUE},
};

const RULES: &str = include_str!("../deploy/alerts.yml");

pub async fn get(service: &Running, path: &str) -> String {
    let log = service.log();
    let origin =
        log.split("Serving metrics at ").nth(1).and_then(|rest| rest.split("/metrics").next()).unwrap();
    #[allow(deprecated, reason = "ring is the one provider in the build, and loopback needs no TLS")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    client
        .get(format!("{origin}{path}"))
        .send()
        .await
        .unwrap()
        .error_for_status()
        .unwrap()
        .text()
        .await
        .unwrap()
}

fn value(metrics: &str, series: &str) -> Option<f64> {
    metrics
        .lines()
        .find_map(|line| line.strip_prefix("offcut_")?.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
}

async fn reaches(service: &Running, series: &str, wanted: impl Fn(f64) -> bool) -> String {
    let has = |metrics: &String| value(metrics, series).is_some_and(&wanted);
    eventually(series, async || Some(get(service, "/metrics").await).filter(has)).await
}

async fn promtool(instance: &Instance, script: &str) {
    let mut command = instance.program("sh");
    command.args(["-c", script]);
    let outcome = outcome(command).await;
    assert_eq!(outcome.code, 0, "{outcome:#?}");
}

#[tokio::test]
async fn metrics_follow_a_run_from_the_queue_to_its_totals() {
    let (instance, place) = (Instance::new().await, Place::disk());
    instance.create("prod", &place, "--schedule @yearly").await;
    Site::new("prod", "shop").fill(&instance, &place, THREE_DUE).await;
    let scheduler = instance.service("scheduler --listen 127.0.0.1:0").await;
    assert_eq!(get(&scheduler, "/healthz").await, "ok\n");
    let run = instance.json("run prod --detach --yes").await;
    let waiting = reaches(&scheduler, r#"processes_alive{role="scheduler"}"#, |alive| alive == 1.0).await;
    assert_eq!(value(&waiting, r#"processes_alive{role="worker"}"#), Some(0.0));
    assert_eq!(value(&waiting, r#"queue_depth{lane="manual"}"#), Some(1.0));
    assert!(value(&waiting, r#"queue_age_seconds{lane="manual"}"#) > Some(0.0));
    assert_eq!(value(&waiting, r#"last_success_timestamp_seconds{environment="prod"}"#), Some(0.0));

    instance.set("OFFCUT_METRICS_LISTEN", "127.0.0.1:0");
    let worker = instance.service("worker").await;
    instance.ended(&run).await;
    let (now, metrics) = (chrono::Utc::now().timestamp() as f64, get(&worker, "/metrics").await);
    let exact = [
        ("catalog_up", 1.0),
        (r#"queue_depth{lane="manual"}"#, 0.0),
        (r#"deleted_files_total{environment="prod",cause="expired_backup"}"#, 3.0),
        (r#"deleted_bytes_total{environment="prod",cause="expired_backup"}"#, 3000.0),
        (r#"stored_bytes{environment="prod"}"#, 2000.0),
    ];
    for (series, expected) in exact {
        assert_eq!(value(&metrics, series), Some(expected), "{series} in {metrics}");
    }
    assert!(value(&metrics, r#"last_success_timestamp_seconds{environment="prod"}"#) > Some(now - 600.0));
    assert!(value(&metrics, r#"run_due_timestamp_seconds{environment="prod"}"#) > Some(now));
    assert!(value(&metrics, "lock_held_seconds_sum") > Some(0.0));
    assert!(!metrics.contains("shop"));

    for name in
        RULES.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with("offcut_"))
    {
        assert!(
            metrics.lines().any(|line| line.starts_with(name)),
            "an alert reads {name}, which is missing"
        );
    }
    std::fs::write(instance.dir.join("metrics"), metrics).unwrap();
    promtool(&instance, "promtool check metrics < metrics").await;
}

#[tokio::test]
async fn what_the_alerts_watch_shows_in_the_metrics_and_the_report() {
    let (instance, disk, bucket) = (Instance::new().await, Place::disk(), Place::minio().await);
    instance.set("OFFCUT_LEASE", "3s");
    let worker = instance.service("worker --listen 127.0.0.1:0").await;

    instance.create("late", &disk, "--schedule @daily").await;
    instance.count("UPDATE environments SET next_slot = '2020-01-01Z' RETURNING id").await;
    Site::new("late", "stopped").record(&instance, 5..15).await;
    Site::new("late", "thinned").record(&instance, [12, 40, 70]).await;
    Site::new("late", "weekly").record(&instance, [6, 13, 20]).await;
    Site::new("late", "weekdays").record(&instance, 3..8).await;

    instance.create("held", &disk, "").await;
    Site::new("held", "old").fill(&instance, &disk, (400..520).chain([0])).await;
    instance.exits(3, "run held --yes").await;

    let proxy = Proxy::before(&bucket).await;
    instance.create_at("denied", &bucket, &bucket.root(), proxy.reroute(bucket.options()), "").await;
    Site::new("denied", "shop").fill(&instance, &bucket, THREE_DUE).await;
    proxy.decide(
        async |request| if request.is_delete() { Fate::error(403, "AccessDenied") } else { Fate::Pass },
    );
    instance.exits(3, "run denied --inline --yes").await;

    let metrics = get(&worker, "/metrics").await;
    let expected = [
        (r#"run_due_timestamp_seconds{environment="late"}"#, Some(1_577_836_800.0)),
        (r#"run_due_timestamp_seconds{environment="held"}"#, None),
        (r#"sites_stopped{environment="late"}"#, Some(2.0)),
        (r#"sites_stopped{environment="held"}"#, Some(0.0)),
        (r#"runs_held{environment="held"}"#, Some(1.0)),
        (r#"runs_held{environment="late"}"#, Some(0.0)),
        (r#"deletions_failed{environment="denied"}"#, Some(3.0)),
    ];
    for (series, expected) in expected {
        assert_eq!(value(&metrics, series), expected, "{series} in {metrics}");
    }
    let report = instance.ok("report").await;
    let problems = [
        "late: No run has succeeded since one was due on 1 Jan 2020",
        "late: Backups have stopped for 2 sites: stopped, thinned.",
        "held: The brake holds a run",
        "denied: 3 deletions failed",
        "denied: The last run failed in part",
    ];
    for problem in problems {
        assert!(report.contains(&format!("Problem  {problem}")), "{problem} is not in {report}");
    }
}

#[tokio::test]
async fn a_job_that_is_handed_back_counts_as_a_retry() {
    let (instance, place) = (Instance::new().await, Place::minio().await);
    let proxy = Proxy::before(&place).await;
    instance.create_at("prod", &place, &place.root(), proxy.reroute(place.options()), "").await;
    let worker = instance.service("worker --listen 127.0.0.1:0").await;
    assert_eq!(value(&get(&worker, "/metrics").await, "job_retries_total"), Some(0.0));
    proxy.decide(async |_| Fate::error(500, "InternalError"));
    instance.ok("run prod --detach --yes").await;
    reaches(&worker, "job_retries_total", |retries| retries >= 1.0).await;
    reaches(&worker, r#"jobs_retrying{environment="prod"}"#, |jobs| jobs == 1.0).await;
}

#[tokio::test]
async fn a_scrape_says_when_it_cannot_read_the_catalog() {
    let catalog = Instance::new().await.catalog().await;
    catalog.pool().close().await;
    assert_eq!(value(&offcut_shared::monitoring::metrics::render(&catalog).await, "catalog_up"), Some(0.0));
}

#[tokio::test]
async fn promtool_accepts_the_alert_rules_and_each_fires() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests");
    let script = "promtool check rules ../deploy/alerts.yml && promtool test rules metrics_alerts.yml";
    promtool(&Instance::new().await, &format!("cd '{}' && {script}", tests.display())).await;
}
