//! Work that is larger than one request to the server.

use chrono::{TimeDelta, Utc};
use rustix::process::Signal;

use super::*;
use crate::harness::instance::eventually;
use crate::harness::stage::waits_for;
use crate::harness::terminal::Question;

#[tokio::test]
async fn long_lists_and_plans_are_whole_and_an_answer_covers_only_what_was_shown() {
    let served = Served::start("").await;
    let laptop = served.laptop("me --role admin").await;
    let row = |n| format!("s{},{n}.tar,{}\n", n / 100, (Utc::now() - TimeDelta::minutes(n)).to_rfc3339());
    std::fs::write(
        laptop.dir.join("rows.csv"),
        format!("site,location,taken_at\n{}", String::from_iter((0..1100).map(row))),
    )
    .unwrap();
    laptop.ok("backup import prod rows.csv --policy pro").await;
    assert_eq!(laptop.ok("backup list prod").await, served.offcut.ok("backup list prod").await);
    assert_eq!(laptop.list("backup list prod --limit 1001").await.len(), 1001);
    assert_eq!(laptop.json("plan prod").await["items"].as_array().unwrap().len(), 1100);

    laptop.ok("policy set one --keep-last 1").await;
    let add = async |day: u32| {
        served.place.put(&format!("shop/{day}"), "data").await;
        laptop.ok(&format!("backup add prod shop shop/{day} --taken-at 2025-01-0{day} --policy one")).await;
    };
    add(2).await;
    add(3).await;
    let question = Question::of(&laptop, "run prod --site shop --inline").await;
    add(1).await;
    assert_eq!(question.answer("y").await, 0);
    assert_eq!(Vec::from_iter(served.place.keys().await), ["shop/1", "shop/3"]);
}

const DELETE_ORPHANS: &str =
    "env orphaned-locations prod --delete --yes --allow-empty-catalog --time-limit off";

/// Eight orphaned directories, which take longer to delete than the five seconds that the server gives a call.
async fn with_slow_orphans() -> (Served, Instance) {
    let served = Served::start("--request-timeout 15s").await;
    let laptop = served.laptop("me --role admin").await;
    let long_ago = Utc::now() - TimeDelta::days(90);
    for number in 0..8000 {
        served.place.put_aged(&format!("managed/t-{:032x}/{number}", number / 1000), "", long_ago).await;
    }
    served.place.put("neighbour", "x").await;
    laptop.ok("env update prod --delete-rate 1").await;
    (served, laptop)
}

#[tokio::test]
async fn an_emptying_that_outlasts_the_servers_time_for_a_call_is_continued_and_added_up() {
    let (served, laptop) = with_slow_orphans().await;
    laptop.ok("env update prod --trash 7d --delete-rate off").await;
    laptop.ok(DELETE_ORPHANS).await;
    laptop.ok("env update prod --delete-rate 1").await;
    let done = laptop.json("trash empty prod --yes").await;
    assert_eq!([&done["emptied"], &done["files_deleted"]], [8, 8000]);
    assert!(laptop.list("audit list --event TRASH_EMPTIED").await.len() > 1);
    assert_eq!(Vec::from_iter(served.place.keys().await), ["neighbour"]);
}

#[tokio::test]
async fn ctrl_c_cancels_a_run_that_the_server_is_doing() {
    let served = Served::start("").await;
    let (laptop, catalog) = (served.laptop("me --role admin").await, served.offcut.catalog().await);
    let mut blocker = catalog.begin().await.unwrap();
    sqlx::query("LOCK TABLE scans IN SHARE MODE").execute(&mut *blocker).await.unwrap();
    let mut command = laptop.spawn("run prod --inline --yes");
    eventually("the scan waits", async || waits_for(&catalog, "relation").await.then_some(())).await;
    command.signal(Signal::INT);
    let run = served.offcut.ended(&served.offcut.list("runs list").await[0]).await;
    blocker.rollback().await.unwrap();
    assert_eq!((command.wait().await, &run["state"]), (Some(1), &"cancelled".into()));
}

#[tokio::test]
async fn a_deletion_that_outlasts_the_servers_time_for_a_call_is_continued_and_added_up() {
    let (served, laptop) = with_slow_orphans().await;
    let done = laptop.json(DELETE_ORPHANS).await;
    let files =
        done["locations"].as_array().unwrap().iter().map(|one| one["files_deleted"].as_u64().unwrap());
    assert_eq!((Vec::from_iter(files), &done["complete"]), (vec![1000; 8], &true.into()));
    assert!(laptop.list("audit list --event ORPHANED_LOCATIONS_DELETED").await.len() > 1);
    assert_eq!(Vec::from_iter(served.place.keys().await), ["neighbour"]);
}

#[tokio::test]
async fn a_file_over_the_limit_of_an_upload_is_refused() {
    let served = Served::start("").await;
    let laptop = served.laptop("me --role admin").await;
    std::fs::File::create(laptop.dir.join("huge.csv")).unwrap().set_len(65 << 20).unwrap();
    laptop.fails(2, "backup import prod huge.csv", "larger than 64 MiB").await;
}
