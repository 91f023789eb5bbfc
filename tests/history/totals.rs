//! Folding changes no total, whoever does it and wherever it stops.

use offcut_shared::monitoring::history::byte_days_early;

use super::*;
use crate::harness::instance::eventually;

#[tokio::test]
async fn the_report_and_the_metrics_give_the_same_figures_after_folding_and_recent_history_stays() {
    let rig = Rig::on(Place::disk(), "--storage-class glacier --price-per-gb-month 1000").await;
    rig.offcut.ok("env update prod --schedule off").await;
    rig.add(&["shop/1", "shop/2", "shop/3", "shop/4"]).await;
    rig.offcut.ok(APPROVED_RUN).await;
    rig.time_passes().await;
    rig.execute("UPDATE deletions SET record = record || jsonb_build_object('taken_at', started_at - id * interval '31 hours')")
        .await;
    rig.add(&["blog/1", "blog/2"]).await;
    rig.offcut.ok(APPROVED_RUN).await;

    let (catalog, environment) = rig.offcut.environment("prod").await;
    // Each look starts a worker of its own, so that no answer comes from a cache.
    let deleted_in_metrics = async || {
        rig.offcut.set("OFFCUT_METRICS_LISTEN", "127.0.0.1:0");
        let metrics = crate::metrics::get(&rig.offcut.service("worker").await, "/metrics").await;
        let mut lines = Vec::from_iter(
            metrics.lines().filter(|line| line.starts_with("offcut_deleted_")).map(String::from),
        );
        lines.sort();
        lines
    };
    let figures = async || {
        let report = rig.offcut.json("report").await;
        let totals = ["files_deleted", "bytes_deleted", "early_deletion_usd", "causes"]
            .map(|name| report[name].clone());
        let mut early = Vec::new();
        for minimum in [2, 3, 90] {
            early.extend(byte_days_early(&catalog, &[(environment.id, minimum)]).await.unwrap());
        }
        (totals, early, deleted_in_metrics().await)
    };
    let before = figures().await;
    assert!(
        before.0.iter().all(|total| !total.is_null()) && before.1.iter().all(|early| early.1 > 0.0),
        "{before:?}"
    );
    assert_eq!(before.2.len(), 2, "{before:?}");
    assert_eq!(rig.fold().await, json!([3, {}]));
    assert_eq!(figures().await, before);
    assert_eq!((rig.folded_totals().await, rig.offcut.audited().await), (json!([[3, 3, 18]]), (1, 6)));
    assert_eq!(rig.offcut.list("audit list --event RUN_ENDED").await.len(), 2);
    assert_eq!(rig.offcut.json("why prod blog/1").await["deletions"][0]["files_deleted"], 1);
    assert_eq!(rig.fold().await, json!([0, {}]));
}

#[tokio::test]
async fn a_fold_that_fails_part_way_is_finished_by_a_scheduler_and_a_command_at_once() {
    let rig = Rig::on(Place::disk(), "--schedule off").await;
    rig.add_old_deletions(4100).await;
    let (catalog, environment) = rig.offcut.environment("prod").await;
    let early = async || byte_days_early(&catalog, &[(environment.id, 30)]).await.unwrap();
    let before = early().await;

    rig.execute("ALTER TABLE folded_ages ADD CONSTRAINT fault CHECK (bytes < 30000)").await;
    rig.offcut.exits(1, FOLD).await;
    assert_eq!(rig.offcut.count("SELECT count(*) FROM deletions").await, 2100);
    assert_eq!(early().await, before);

    rig.execute("ALTER TABLE folded_ages DROP CONSTRAINT fault").await;
    let (scheduler, _) = tokio::join!(rig.offcut.service("scheduler"), rig.offcut.ok(FOLD));
    scheduler.logs("Folded old history").await;
    let rests = "SELECT count(*) FROM environments WHERE next_fold_at > now() + interval '23 hours'";
    eventually("the next pass is a day away", async || (rig.offcut.count(rests).await == 1).then_some(()))
        .await;
    assert_eq!(
        (rig.folded_totals().await, rig.offcut.audited().await),
        (json!([[4100, 4100, 41000]]), (0, 0))
    );
    assert_eq!(early().await, before);
}

#[tokio::test]
async fn nothing_is_folded_unasked_while_paused_or_in_a_copy_and_the_catalogs_age_stays() {
    let rig = Rig::on(Place::disk(), "").await;
    rig.add_old_deletions(3).await;
    rig.offcut.fails(2, "env update prod --history 23h", "at least 1d").await;
    rig.offcut.ok("env update prod --history off").await;
    rig.offcut.fails(2, FOLD, "for ever").await;
    rig.offcut.ok("env update prod --history 30d --mode paused").await;
    rig.offcut.fails(1, FOLD, "paused").await;
    rig.offcut.ok("env update prod --mode report").await;
    rig.execute("CREATE TABLE original AS TABLE identity; DELETE FROM identity").await;
    rig.offcut.fails(1, FOLD, "copied").await;
    assert_eq!(rig.offcut.audited().await, (3, 30));

    rig.execute("INSERT INTO identity TABLE original; DELETE FROM audit WHERE event = 'ENVIRONMENT_UPDATED'")
        .await;
    let last = rig.offcut.json("catalog show").await["last_entry_at"].clone();
    assert!(last.is_string());
    assert_eq!(rig.offcut.json(FOLD).await["entries"], 2);
    assert_eq!(rig.offcut.json("catalog show").await["last_entry_at"], last);
}
