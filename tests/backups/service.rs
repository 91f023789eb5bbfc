//! Schedulers and workers as separate processes, with the faults that they must outlive.

use std::sync::Arc;

use rustix::process::Signal;
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};

use super::*;
use crate::harness::instance::{Running, eventually};
use crate::harness::proxy::{Fate, Proxy};

async fn ended_runs(host: &Host, at_least: usize) -> Vec<Value> {
    let ended = async || {
        let mut runs = host.offcut.list("runs list prod").await;
        runs.retain(|run| !run["ended_at"].is_null());
        (runs.len() >= at_least).then_some(runs)
    };
    eventually("enough runs have ended", ended).await
}

async fn two_schedulers_and_three_workers(place: Place) {
    let host = Host::on(place).await;
    host.fill(20, 12).await;
    host.place.put("backups/s0/by-hand.tar", "x").await;
    let mut services = Vec::new();
    for role in ["scheduler", "scheduler", "worker", "worker", "worker"] {
        services.push(host.offcut.service(role).await);
    }
    host.offcut.ok("env update prod --schedule '* * * * * *' --mode enforce").await;
    let runs = ended_runs(&host, 3).await;
    for service in &mut services {
        service.signal(Signal::TERM);
        assert_eq!(service.wait().await, Some(0));
    }
    assert!(runs.iter().all(|run| run["state"] == "succeeded" && run["trigger"] == "schedule"), "{runs:#?}");
    assert_eq!(BTreeSet::from_iter(runs.iter().map(|run| run["slot"].to_string())).len(), runs.len());
    assert_eq!(runs.iter().map(|run| run["files_deleted"].as_u64().unwrap()).sum::<u64>(), 200);
    assert_eq!(host.records().await, keys(20, 2));
    assert_eq!(host.place.keys().await, with(keys(20, 2), &["backups/s0/by-hand.tar"]));
    assert_eq!(host.offcut.audited().await, (200, 1000));
}

#[tokio::test]
async fn two_schedulers_and_three_workers_make_one_run_a_slot_on_disk() {
    two_schedulers_and_three_workers(Place::disk()).await;
}

#[tokio::test]
async fn two_schedulers_and_three_workers_make_one_run_a_slot_on_minio() {
    two_schedulers_and_three_workers(Place::minio().await).await;
}

#[tokio::test]
async fn in_report_mode_a_scheduled_run_only_plans_and_scans() {
    let host = Host::with(1, 3).await;
    let _services = (host.offcut.service("scheduler").await, host.offcut.service("worker").await);
    host.offcut.ok("env update prod --schedule '* * * * * *'").await;
    let run = host.offcut.ended(&ended_runs(&host, 1).await[0]).await;
    assert_eq!(run["report_only"], true);
    assert_eq!([&run["plan"]["delete"], &run["files_deleted"], &run["scan"]["files"]], [1, 0, 3]);
    host.holds(keys(1, 3)).await;
    assert_eq!(host.offcut.json("run prod --yes").await["files_deleted"], 1);
}

#[tokio::test]
async fn after_downtime_there_is_one_run_for_the_latest_slot_and_none_while_it_waits() {
    let host = Host::with(1, 1).await;
    host.offcut.ok("env update prod --schedule @yearly").await;
    let (catalog, schedule_due) = (host.offcut.catalog().await, offcut_producer::scheduler::schedule_due);
    assert_eq!(schedule_due(&catalog).await.unwrap(), 0, "no slot has come since the environment was made");
    for expected in [1, 0] {
        let miss = "UPDATE environments SET next_slot = date_trunc('year', now()) - interval '3 years'";
        sqlx::query(miss).execute(catalog.pool()).await.unwrap();
        assert_eq!(schedule_due(&catalog).await.unwrap(), expected);
    }
    let run = &host.offcut.list("runs list").await[0];
    assert_eq!(
        [&run["slot"], &run["as_of"]],
        [&Value::from(Utc::now().format("%Y-01-01T00:00:00Z").to_string()); 2]
    );
}

/// A run on MinIO whose worker has sent its first delete request, and waits for the answer.
struct InMidDelete {
    host: Host,
    proxy: Proxy,
    run: Value,
    worker: Running,
    answer: Arc<Semaphore>,
}

impl InMidDelete {
    async fn then(fate: fn() -> Fate) -> Self {
        let host = Host::on(Place::minio().await).await;
        host.fill(3, 6).await;
        let proxy = Proxy::before(&host.place).await;
        let endpoint = &proxy.reroute(host.place.options())["endpoint"];
        host.offcut.ok(&format!("env update prod --option endpoint={endpoint}")).await;
        let ((arrived, mut arrivals), answer) = (mpsc::unbounded_channel(), Arc::new(Semaphore::new(0)));
        let gate = answer.clone();
        proxy.decide(move |request| {
            let (first, gate) = (request.is_delete() && arrived.send(()).is_ok(), gate.clone());
            async move { if first { gate.acquire().await.map(|_| fate()).unwrap() } else { Fate::Pass } }
        });
        host.offcut.set("OFFCUT_LEASE", "2s");
        let worker = host.offcut.service("worker").await;
        let run = host.offcut.json("run prod --detach --yes").await;
        arrivals.recv().await.unwrap();
        Self { host, proxy, run, worker, answer }
    }

    async fn ends_well(&self) {
        let run = self.host.offcut.ended(&self.run).await;
        assert_eq!(run["state"], "succeeded", "{run}");
        assert_eq!([&run["records_deleted"], &run["files_deleted"], &run["bytes_deleted"]], [12, 12, 60]);
        assert_eq!(self.host.offcut.audited().await, (12, 60));
        self.host.holds(keys(3, 2)).await;
    }
}

#[tokio::test]
async fn a_killed_worker_and_an_emptied_redis_lose_nothing_and_count_nothing_twice() {
    let mut staged = InMidDelete::then(|| Fate::Pass).await;
    staged.worker.kill().await;
    // Some of its request reached the store before it died.
    staged.host.place.remove("backups/s1/6.tar").await;
    empty_redis(&staged.host).await;
    let _worker = staged.host.offcut.service("worker").await;
    staged.ends_well().await;
}

async fn empty_redis(host: &Host) {
    let url = host.offcut.redis().lock().unwrap().url();
    let mut redis = redis::Client::open(url).unwrap().get_multiplexed_async_connection().await.unwrap();
    redis::cmd("FLUSHALL").exec_async(&mut redis).await.unwrap();
}

#[tokio::test]
async fn a_message_that_redis_lost_is_sent_again() {
    let host = Host::with(1, 3).await;
    host.offcut.set("OFFCUT_LEASE", "2s");
    host.offcut.redis();
    let run = host.offcut.json("run prod --detach --yes").await;
    empty_redis(&host).await;
    let _worker = host.offcut.service("worker").await;
    assert_eq!(host.offcut.ended(&run).await["state"], "succeeded");
    host.holds(keys(1, 2)).await;
}

#[tokio::test]
async fn sigterm_hands_the_job_back_for_another_worker() {
    let mut staged = InMidDelete::then(Fate::slow_down).await;
    staged.worker.signal(Signal::TERM);
    staged.answer.add_permits(1);
    assert_eq!(staged.worker.wait().await, Some(0));
    assert_eq!(staged.host.offcut.count("SELECT count(lease) FROM jobs").await, 0);
    let _worker = staged.host.offcut.service("worker").await;
    staged.ends_well().await;
}

#[tokio::test]
async fn a_worker_whose_lease_has_run_out_sends_no_delete() {
    let staged = InMidDelete::then(Fate::slow_down).await;
    let offcut = &staged.host.offcut;
    // With its row locked, the worker can neither renew the lease nor learn that it has lost it.
    let mut barrier = offcut.catalog().await.begin_bulk().await.unwrap();
    sqlx::query("SELECT FROM jobs FOR UPDATE").execute(&mut *barrier).await.unwrap();
    let once =
        async |what, query| eventually(what, async || (offcut.count(query).await > 0).then_some(())).await;
    once("the lease is over", "SELECT count(*) FROM jobs WHERE lease IS NOT NULL AND free_at < now()").await;
    staged.proxy.take_log();
    staged.answer.add_permits(1);
    let confirming = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'SELECT FROM jobs%'";
    once("the worker is done with the store", confirming).await;
    assert!(!staged.proxy.take_log().iter().any(|request| request.is_delete()));
    barrier.commit().await.unwrap();
    staged.ends_well().await;
}

#[tokio::test]
async fn a_job_that_keeps_failing_gets_six_attempts_and_a_retry_finishes_the_run() {
    let host = Host::on(Place::minio().await).await;
    host.fill(1, 3).await;
    let proxy = Proxy::before(&host.place).await;
    host.offcut
        .ok(&format!("env update prod --option endpoint={}", proxy.reroute(host.place.options())["endpoint"]))
        .await;
    proxy.decide(async |_| Fate::error(500, "InternalError"));
    host.offcut.set("OFFCUT_LEASE", "3s");
    let failed = host.offcut.exits(1, "run prod --inline --yes --output json").await;
    assert_eq!(failed.json()["state"], "failed");
    assert_eq!(failed.stderr.matches("failed, and the next is in").count(), 5, "{}", failed.stderr);
    host.holds(keys(1, 3)).await;
    proxy.pass_all();
    host.offcut.ok(&format!("runs retry {} --inline", failed.json()["id"].as_str().unwrap())).await;
    host.holds(keys(1, 2)).await;
}
