//! `env orphaned-locations`: its question, its time limit and its one audit event.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::harness::instance::{Running, eventually};
use crate::harness::proxy::{Fate, Proxy};
use crate::harness::stage::waits_for;
use crate::harness::terminal::Question;

const DELETE: &str = "env orphaned-locations prod --delete --yes";

#[tokio::test]
async fn a_listing_writes_no_event_and_each_deleting_call_writes_one() {
    let lake = Lake::on(Place::disk()).await;
    let (orphan, held) = (lake.orphan("o").await, lake.orphan("held").await);
    lake.offcut.ok(&format!("hold add prod {held} --reason x")).await;
    let text = lake.offcut.ok("env orphaned-locations prod").await;
    assert!(
        text.contains("2 directories with no record (4 files, 20 B); 1 can go") && text.contains("--delete"),
        "{text}"
    );
    lake.offcut.fails(2, "env orphaned-locations prod --delete", "pass --yes").await;
    for age in ["0d", "3651d", "12h", "soon"] {
        lake.offcut.exits(2, &format!("{DELETE} --older-than {age}")).await;
    }
    assert!(lake.events().await.is_empty());
    lake.offcut.ok(DELETE).await;
    lake.offcut.ok(DELETE).await;
    let event = |count: u64, locations: &[&str]| {
        json!({"environment": "prod", "older_than_days": 30, "count": count, "files": count * 2, "bytes": count * 10,
               "locations": locations, "more_locations": 0, "kept": 1, "complete": true})
    };
    assert_eq!(lake.events().await, [event(0, &[]), event(1, &[&orphan])]);
}

#[tokio::test]
async fn an_empty_catalog_or_a_pause_refuses_deleting() {
    let lake = Lake::on(Place::disk()).await;
    let orphan = lake.orphan("o").await;
    lake.offcut.ok("table drop prod unrelated --purge").await;
    lake.run().await;
    lake.offcut.fails(1, DELETE, "--allow-empty-catalog").await;
    lake.offcut.ok("env update prod --mode paused").await;
    lake.offcut.fails(1, &format!("{DELETE} --allow-empty-catalog"), "is paused").await;
    assert_eq!(lake.orphans("").await[&orphan]["files"], 2);
}

#[tokio::test]
async fn only_what_was_shown_is_deleted_and_it_is_checked_again() {
    let lake = Lake::on(Place::disk()).await;
    let [shown, registered, written] =
        [lake.orphan("a").await, lake.orphan("b").await, lake.orphan("c").await];
    let question = Question::of(&lake.offcut, "env orphaned-locations prod --delete").await;
    assert!(question.shown.contains("Delete 3 directories"), "{}", question.shown);
    let unseen = lake.orphan("d").await;
    lake.offcut.ok(&format!("table register prod b {registered}")).await;
    lake.place.put(&format!("prod/{written}/new"), PART).await;
    assert_eq!(question.answer("yes").await, 0);
    let mut left = Vec::new();
    for directory in [shown, registered, written, unseen] {
        left.push(lake.files_in(&directory).await);
    }
    assert_eq!(left, [0, 2, 3, 2]);
}

/// Calls until one is complete, and counts the calls.
async fn call_until_complete(lake: &Lake) -> usize {
    let mut calls = 1;
    while lake.offcut.json(&format!("{DELETE} --time-limit 1s")).await["complete"] == false {
        calls += 1;
        assert!(calls < 200, "the calls get no further");
    }
    assert_eq!(lake.events().await.len(), calls);
    calls
}

#[tokio::test]
async fn limited_calls_finish_five_thousand_directories_behind_a_thousand_kept_ones() {
    let lake = Lake::on(Place::disk()).await;
    for number in 0..5000 {
        let namespace = if number < 1000 { "a-held" } else { "b" };
        lake.put(&format!("{}/part", directory(&format!("{namespace}/t{number}")))).await;
    }
    lake.offcut.ok("hold add prod managed/a-held --reason x").await;
    // The rate makes it take several calls on any machine.
    lake.offcut.ok("env update prod --delete-rate 2").await;
    assert!(call_until_complete(&lake).await > 1);
    assert_eq!((lake.files_in("managed/a-held").await, lake.files_in("managed/b").await), (1000, 0));
    assert_eq!(lake.offcut.audited().await, (4000, 20_000));
    let events = lake.events().await;
    let sum = |field: &str| events.iter().map(|event| event[field].as_u64().unwrap()).sum::<u64>();
    assert_eq!([sum("count"), sum("files"), sum("kept")], [4000, 4000, 1000]);
    let named = |event: &Value| event["locations"].as_array().unwrap().len() as u64;
    assert!(events.iter().all(|event| named(event) <= 100));
    assert_eq!(events.iter().map(named).sum::<u64>() + sum("more_locations"), 4000);
}

#[tokio::test]
async fn limited_calls_finish_one_directory_that_outlasts_a_call() {
    let lake = Lake::on(Place::disk()).await;
    let huge = directory("huge");
    for number in 0..5000 {
        lake.put(&format!("{huge}/{}/{number}", number % 7)).await;
    }
    lake.offcut.ok("env update prod --delete-rate 1").await;
    assert!(call_until_complete(&lake).await > 1);
    assert!(!lake.place.exists(&format!("prod/{huge}")).await);
    assert_eq!(lake.offcut.audited().await, (5000, 25_000));
}

/// A call that has marked its batch, and waits until the transaction ends.
async fn stopped_after_the_mark(lake: &Lake) -> (Running, offcut_shared::catalog::Transaction) {
    lake.offcut.ok("env update prod --delete-rate 1000").await;
    let catalog = lake.offcut.catalog().await;
    let mut barrier = catalog.begin_bulk().await.unwrap();
    sqlx::query("LOCK TABLE delete_turns IN SHARE MODE").execute(&mut *barrier).await.unwrap();
    let call = lake.offcut.spawn(DELETE);
    eventually("the call has marked its batch", async || waits_for(&catalog, "relation").await.then_some(()))
        .await;
    (call, barrier)
}

#[tokio::test]
async fn an_interrupted_call_writes_its_event() {
    let lake = Lake::on(Place::disk()).await;
    let orphan = lake.orphan("o").await;
    let (mut call, barrier) = stopped_after_the_mark(&lake).await;
    call.signal(Signal::INT);
    barrier.commit().await.unwrap();
    call.wait().await;
    let events = lake.events().await;
    assert_eq!(events.len(), 1);
    assert_eq!(events[0]["files"], 2 - lake.files_in(&orphan).await);
    lake.offcut.ok(DELETE).await;
    assert_eq!(lake.offcut.audited().await, (2, 10));
}

#[tokio::test]
async fn a_killed_call_is_finished_by_a_worker_with_its_one_event() {
    let lake = Lake::on(Place::disk()).await;
    let orphan = lake.orphan("o").await;
    lake.offcut.set("OFFCUT_LEASE", "2s");
    let (mut call, barrier) = stopped_after_the_mark(&lake).await;
    call.kill().await;
    barrier.commit().await.unwrap();
    let _worker = lake.offcut.service("worker").await;
    let event = eventually("the event is written", async || lake.events().await.pop()).await;
    assert_eq!((&event["locations"], &event["complete"]), (&json!([orphan]), &json!(false)));
    assert_eq!((lake.files_in(&orphan).await, lake.events().await.len()), (0, 1));
}

#[tokio::test]
async fn a_failed_listing_deletes_nothing_and_a_failed_key_stops_nothing_else() {
    let lake = Lake::on(Place::minio().await).await;
    let (stubborn, plain) = (lake.orphan("a").await, lake.orphan("b").await);
    let proxy = Proxy::before(&lake.place).await;
    lake.offcut
        .ok(&format!("env update prod --option endpoint={}", proxy.reroute(lake.place.options())["endpoint"]))
        .await;
    proxy.decide(async |request| match request.query("prefix") {
        Some(prefix) if prefix.contains("managed") => Fate::error(403, "AccessDenied"),
        _ => Fate::Pass,
    });
    lake.offcut.fails(1, DELETE, "AccessDenied").await;
    assert_eq!(lake.files_in("managed").await, 4);

    let denied = format!("prod/{stubborn}/metadata.json");
    proxy.decide(move |request| {
        std::future::ready(if request.is_bulk_delete() {
            Fate::FailKeys(vec![denied.clone()], "AccessDenied")
        } else {
            Fate::Pass
        })
    });
    lake.offcut.exits(3, DELETE).await;
    assert_eq!((lake.files_in(&stubborn).await, lake.files_in(&plain).await), (1, 0));
    proxy.pass_all();
    lake.offcut.ok(DELETE).await;
    assert_eq!(Vec::from_iter(lake.events().await.iter().map(|event| &event["files"])), [1, 3, 0]);
    assert_eq!(lake.offcut.audited().await, (4, 20));
    assert_eq!(lake.offcut.count("SELECT count(*) FROM deletions WHERE state <> 'done'").await, 0);
}
