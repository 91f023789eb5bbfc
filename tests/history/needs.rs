//! A deletion stays, with its audit entry, for as long as anything reads it.

use offcut_shared::views::runs::usual_nights;

use super::*;

#[tokio::test]
async fn the_trash_can_be_restored_after_folding_and_an_undo_counts_what_was_folded() {
    let rig = Rig::on(Place::disk(), "--trash 1y").await;
    rig.add(&["shop/1", "shop/2", "shop/3", "shop/4"]).await;
    let run = rig.offcut.json(APPROVED_RUN).await;
    rig.execute("UPDATE trash SET until = now() - interval '1 hour' WHERE location LIKE '%/1'").await;
    rig.offcut.ok(APPROVED_RUN).await;
    rig.time_passes().await;
    assert_eq!(rig.fold().await, json!([2, { "trash": 2 }]));
    assert_eq!(rig.offcut.list("audit list --event LOCATION_TRASHED").await.len(), 2);

    let undo = format!("runs undo {} --yes --output json", run["id"].as_str().unwrap());
    let undone = rig.offcut.exits(3, &undo).await.json();
    assert_eq!((&undone["restored"], &undone["failure_count"]), (&json!(2), &json!(1)));
    assert!(undone["failures"][0].as_str().unwrap().contains("no longer names"), "{undone}");
    assert_eq!(rig.fold().await, json!([0, { "hold": 2 }]));
}

#[tokio::test]
async fn an_erasure_still_finds_old_versions_and_they_are_folded_once_a_run_has_deleted_them() {
    let rig = Rig::on(Place::minio_versioned().await, "--trash 7d").await;
    rig.add(&["blog/1", "shop/1", "blog/2", "shop/2"]).await;
    rig.offcut.ok(APPROVED_RUN).await;
    rig.offcut.ok("trash empty prod --yes").await;
    rig.time_passes().await;
    assert_eq!(rig.fold().await, json!([0, { "old_versions": 4 }]));
    assert_eq!(rig.offcut.audited().await, (2, 12));

    rig.offcut.ok("site erase prod shop --yes").await;
    assert_eq!(Vec::from_iter(rig.place.versioned_keys().await), ["blog/1", "blog/2"]);

    // Old versions are known by the times of their deletion, so the run needs the true ones.
    rig.execute(
        "UPDATE deletions SET started_at = started_at + interval '40 days', ended_at = ended_at + interval '40 days'
         WHERE ended_at < now() - interval '1 day'",
    )
    .await;
    rig.offcut.ok("env update prod --old-versions 0s").await;
    rig.offcut.ok(APPROVED_RUN).await;
    rig.offcut.ok(APPROVED_RUN).await;
    assert_eq!(Vec::from_iter(rig.place.versioned_keys().await), ["blog/2"]);
    rig.time_passes().await;
    rig.offcut.ok(FOLD).await;
    assert_eq!(rig.offcut.count("SELECT count(*) FROM deletions WHERE name = 'blog'").await, 0);
}

#[tokio::test]
async fn holds_files_that_were_left_and_shared_locations_keep_their_deletions() {
    let rig = Rig::on(Place::disk(), "").await;
    let old = ["free/1", "site/1", "folder/in/1", "left/1", "failed/1", "uncounted/1", "shared/1"];
    let new = ["free/2", "site/2", "folder/2", "left/2", "failed/2", "uncounted/2", "shared/2"];
    rig.add(&[old, new].concat()).await;
    rig.offcut.ok(APPROVED_RUN).await;
    rig.time_passes().await;
    rig.execute(
        "UPDATE deletions SET takes_files = false WHERE name = 'left';
         UPDATE deletions SET state = 'failed' WHERE name = 'failed';
         UPDATE deletions SET files = 1 WHERE name = 'uncounted';
         INSERT INTO deletions (environment_id, job_id, state, cause, reason, location, name, takes_files, started_at, ended_at)
         SELECT environment_id, job_id, state, cause, reason, location, 'other', true, now(), now()
         FROM deletions WHERE name = 'shared'",
    )
    .await;
    rig.offcut.ok("hold add prod --site site --reason dispute").await;
    rig.offcut.ok("hold add prod folder/in --reason dispute").await;
    assert_eq!(rig.fold().await, json!([1, { "hold": 2, "files_left": 2, "shared_location": 1 }]));
    assert_eq!(rig.offcut.audited().await.0, 6);
    rig.offcut.fails(1, "site erase prod folder --yes", "dispute").await;
    assert!(rig.place.exists("folder/2").await);
}

#[tokio::test]
async fn the_usual_nights_stay_and_a_folded_night_is_never_compared_with() {
    let rig = Rig::on(Place::disk(), "").await;
    rig.add(&["shop/1", "shop/2"]).await;
    rig.offcut.ok(RUN).await;
    rig.time_passes().await;
    assert_eq!(rig.fold().await, json!([0, { "run": 1 }]));

    let (catalog, environment) = rig.offcut.environment("prod").await;
    let then = catalog.now().await.unwrap();
    assert_eq!(usual_nights(&catalog, environment.id, then).await.unwrap().len(), 1);
    rig.execute(
        "INSERT INTO runs (id, environment_id, trigger, as_of, state, principal)
         SELECT gen_random_uuid(), id, 'manual', now(), 'succeeded', 'someone' FROM environments, generate_series(1, 7)",
    )
    .await;
    assert_eq!(rig.fold().await, json!([1, {}]));
    assert!(usual_nights(&catalog, environment.id, then).await.unwrap().is_empty());
}
