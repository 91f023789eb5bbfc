//! The brake, and the questions that come before a deletion.

use super::*;
use crate::harness::instance::eventually;
use crate::harness::terminal::Question;

async fn braked() -> Host {
    let host = Host::with(2, 53).await;
    host.offcut.ok("env update prod --brake 50").await;
    host
}

#[tokio::test]
async fn yes_alone_does_not_lift_the_brake_and_approving_does() {
    let host = braked().await;
    let held = host.offcut.exits(3, "run prod --inline --yes --output json").await.json();
    assert_eq!(held["state"], "held");
    host.holds(keys(2, 53)).await;
    // Approving plans again, so it sees this.
    host.offcut.ok("site set prod s1 --policy pro").await;
    let approve = format!("runs approve {} --inline", held["id"].as_str().unwrap());
    assert_eq!(host.offcut.json(&approve).await["files_deleted"], 51);
    host.offcut.fails(1, &approve, "only a held run").await;
}

#[tokio::test]
async fn a_hundred_backups_pass_whatever_their_share() {
    let host = braked().await;
    host.offcut.ok("hold add prod backups/s0/53.tar --reason x").await;
    host.offcut.ok("table register prod t backups/s0/52.tar").await;
    assert_eq!(host.run().await["files_deleted"], 100);
}

#[tokio::test]
async fn losing_every_backup_is_held_however_few_they_are() {
    let host = Host::with(1, 2).await;
    host.offcut.ok("env update prod --brake 100").await;
    host.offcut.ok("policy set two --keep-last 2 --max-age 1h --yes").await;
    host.offcut.exits(3, "run prod --inline --yes").await;
    host.holds(keys(1, 2)).await;
    host.offcut.ok("run prod --inline --yes --approve").await;
    host.holds(BTreeSet::new()).await;
}

#[tokio::test]
async fn a_person_who_saw_the_plan_and_said_yes_has_approved_it() {
    let host = braked().await;
    assert_eq!(Question::of(&host.offcut, "run prod --inline").await.answer("").await, 1);
    host.holds(keys(2, 53)).await;
    let question = Question::of(&host.offcut, "run prod --inline").await;
    assert!(question.shown.contains("delete 102"), "{}", question.shown);
    assert_eq!(question.answer("y").await, 0);
    host.holds(keys(2, 2)).await;
}

#[tokio::test]
async fn a_held_run_still_purges_tables_and_the_next_scheduled_run_cancels_it() {
    let host = braked().await;
    let directory = host.offcut.ok("table claim prod t").await;
    host.place.put(&format!("{}/part", directory.trim()), "x").await;
    host.offcut.ok("table drop prod t --purge").await;
    let held = host.offcut.exits(3, "run prod --inline --yes --output json").await.json();
    host.holds(keys(2, 53)).await;
    host.offcut.ok("env update prod --schedule '* * * * * *'").await;
    let catalog = host.offcut.catalog().await;
    let scheduled =
        async || (offcut_producer::scheduler::schedule_due(&catalog).await.unwrap() > 0).then_some(());
    eventually("the slot has come", scheduled).await;
    assert_eq!(host.offcut.ended(&held).await["state"], "cancelled");
}

#[tokio::test]
async fn only_a_change_that_expires_more_backups_asks() {
    let host = Host::with(1, 3).await;
    host.offcut.ok("policy set two --keep-last 3").await;
    host.offcut.fails(2, "policy set two --keep-last 1", "pass --yes").await;
    assert_eq!(host.offcut.json("policy show two").await["keep_last"], 3);
    host.offcut.ok("policy set one --keep-last 1").await;
    host.offcut.fails(2, "site set prod s0 --policy ONE", "pass --yes").await;
    assert_eq!(host.run().await["files_deleted"], 0);
    host.offcut.ok("site set prod s0 --policy ONE --yes").await;
    assert_eq!(host.run().await["files_deleted"], 2);
}
