//! The old versions and delete markers that Offcut's own deletions and moves leave.

use super::*;
use crate::harness::servers::execute;
use crate::harness::stage::Stage;

const AT_ONCE: &str = "env update prod --old-versions 0s";

#[tokio::test]
async fn offcuts_own_versions_go_after_the_span_and_no_others_do() {
    for place in [Place::minio_versioned().await, Place::moto().await.with_versioning("Enabled").await] {
        let rig = Rig::on(place, "--old-versions 1h", "--keep-last 1").await;
        rig.place.put_many(["gone", "gone.other", "dir/a", "dir/b"], "an earlier version").await;
        rig.place.remove("gone.other").await;
        rig.add(&[("gone", 9), ("held", 8), ("rewritten", 7), ("undeleted", 6), ("wanted", 5), ("new", 1)])
            .await;
        record(&rig.offcut, [backup("dir/", 10)]).await;
        assert!(rig.offcut.ok("plan prod").await.contains("goes on billing"));
        assert_eq!(rig.run().await["files_deleted"], 7);
        assert_eq!(rig.run().await["versions_deleted"], 0, "the span has not passed");
        assert_eq!(rig.offcut.json("report").await["bytes_not_freed"], 5 * MIB + 36);

        rig.offcut.ok("hold add prod held --reason audit").await;
        rig.place.put("rewritten", "newer").await;
        let (_, xml) = rig
            .place
            .bucket()
            .call((Method::GET, ""), &[("versions", ""), ("prefix", "undeleted")], &[], b"")
            .await;
        let marker = elements(elements(&xml, "DeleteMarker")[0], "VersionId")[0];
        rig.place.bucket().call((Method::DELETE, "undeleted"), &[("versionId", marker)], &[], b"").await;
        execute(&rig.offcut.database_url, "DELETE FROM offcut.fences").await;
        rig.offcut.ok("policy set p --keep-last unlimited").await;
        record(&rig.offcut, [backup("wanted", 5)]).await;

        rig.offcut.ok(AT_ONCE).await;
        let run = rig.run().await;
        assert_eq!(
            rig.histories().await,
            json!({ "gone.other": [1, 1], "held": [1, 1], "new": [1, 0], "rewritten": [1, 0], "undeleted": [1, 0], "wanted": [1, 1] })
        );
        assert_eq!((&run["versions_deleted"], &run["files_deleted"]), (&json!(9), &json!(0)));
        assert_eq!(rig.place.text("rewritten").await, "newer");
        assert_eq!(rig.offcut.json("report").await["bytes_not_freed"], 3 * MIB - 18);
        assert_eq!(rig.run().await["versions_deleted"], 0);
        assert_eq!(rig.offcut.count("SELECT count(*) FROM deletions WHERE versions_cleared").await, 4);
    }
}

#[tokio::test]
async fn versions_wait_for_the_trash_and_go_with_its_copies() {
    let rig = Rig::on(Place::minio_versioned().await, "--trash 7d --old-versions 0s", "--keep-last 1").await;
    rig.add(&[("old", 9), ("new", 1)]).await;
    rig.place.put_aged("loose/file", "x", Utc::now() - TimeDelta::days(90)).await;
    rig.offcut.ok("backup unrecorded prod --prefix loose --delete --yes").await;
    assert_eq!(rig.run().await["files_trashed"], 1);
    assert_eq!(rig.run().await["versions_deleted"], 0);
    rig.offcut.ok("trash empty prod --yes").await;
    assert_eq!(rig.run().await["versions_deleted"], 6);
    assert_eq!(rig.histories().await, json!({ "new": [1, 0] }));
}

#[tokio::test]
async fn a_locked_version_stays_under_its_marker() {
    let rig = Rig::on(Place::minio_locked().await, "--old-versions 0s", "--keep-last 1").await;
    rig.add(&[("old", 9), ("new", 1)]).await;
    rig.place.put_locked("old", "locked").await;
    // The lock is on an earlier version alone, since one on the present version would keep the backup.
    rig.place.put("old", "present").await;
    rig.run().await;
    let run = rig.run().await;
    assert_eq!(run["warnings"], json!(["kept old versions of old: the store has a lock or a hold on it"]));
    assert_eq!(rig.histories().await, json!({ "new": [1, 0], "old": [1, 1] }));
}

#[tokio::test]
async fn a_move_leaves_its_original_until_that_is_deleted_and_earlier_versions_stay() {
    for place in [Place::minio_versioned().await, Place::moto().await.with_versioning("Enabled").await] {
        let rig = Rig::on(place, ON_MINIO, "--keep-last unlimited --cool-after 30d").await;
        rig.place.put("old", content("an earlier version of the same size", MIB)).await;
        rig.add(&[("old", 40)]).await;
        assert!(rig.run().await["warnings"].to_string().contains("--old-versions"));
        let report = rig.offcut.json("report").await;
        assert!(report["bill"]["move_savings_usd"].as_f64().unwrap() < 0.0);
        assert_eq!(report["bill"]["old_version_bytes"], 2 * MIB);
        assert!(report["attention"].to_string().contains("env update prod --old-versions"));

        rig.offcut.ok(AT_ONCE).await;
        assert_eq!(
            (&rig.run().await["versions_deleted"], &rig.run().await["versions_deleted"]),
            (&json!(1), &json!(0))
        );
        assert_eq!(rig.histories().await, json!({ "old": [2, 0] }));
        assert!(rig.place.text("old").await == content("old", MIB));
        let bill = &rig.offcut.json("report").await["bill"];
        assert!(
            bill["old_version_bytes"] == MIB && bill["move_savings_usd"].as_f64().unwrap() > 0.0,
            "{bill}"
        );
    }
}

#[tokio::test]
async fn a_hold_on_the_site_keeps_the_versions_of_its_deleted_backups() {
    let rig = Rig::on(Place::minio_versioned().await, "--old-versions 0s", "--keep-last 1").await;
    rig.add(&[("old", 9), ("new", 1)]).await;
    rig.run().await;
    for is_marked in [false, true] {
        let mut stage = Stage::begin(&rig.offcut, "prod", &rig.place).await;
        stage.before("delete").await;
        let pause = if is_marked { Some(stage.after_the_mark().await) } else { None };
        rig.offcut.ok("hold add prod --site shop --reason audit").await;
        if let Some(pause) = pause {
            pause.resume().await;
        }
        assert_eq!(stage.finish().await.versions_deleted, 0);
        assert_eq!(rig.items().await["old"]["action"], "keep");
        rig.offcut.ok("hold remove prod --site shop").await;
    }
    assert_eq!(rig.run().await["versions_deleted"], 2);
}

#[tokio::test]
async fn versions_wait_while_the_stores_clock_is_wrong() {
    let rig = Rig::on(Place::minio_versioned().await, "--old-versions 0s", "--keep-last 1").await;
    rig.add(&[("old", 9), ("new", 1)]).await;
    rig.run().await;
    let slow = async || {
        let date = (Utc::now() - TimeDelta::minutes(5)).format("%a, %d %b %Y %T GMT").to_string();
        ([("date", date)], "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>")
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    rig.offcut
        .ok(&format!("env update prod --option endpoint=http://{}", listener.local_addr().unwrap()))
        .await;
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(slow)).into_future());
    assert!(rig.offcut.exits(3, RUN).await.stdout.contains("run NTP"));
    rig.offcut.ok(&format!("env update prod --option endpoint={}", rig.place.endpoint())).await;
    assert_eq!(rig.run().await["versions_deleted"], 2);
}

#[tokio::test]
async fn a_version_that_is_brought_back_after_the_mark_stays() {
    let rig = Rig::on(Place::minio_versioned().await, "--old-versions 0s", "--keep-last 1").await;
    rig.add(&[("old", 9), ("new", 1)]).await;
    rig.run().await;
    let mut stage = Stage::begin(&rig.offcut, "prod", &rig.place).await;
    let pause = stage.after_the_mark().await;
    let (_, xml) = rig.place.bucket().call((Method::GET, ""), &[("versions", "")], &[], b"").await;
    let marker = elements(elements(&xml, "DeleteMarker")[0], "VersionId")[0];
    rig.place.bucket().call((Method::DELETE, "old"), &[("versionId", marker)], &[], b"").await;
    pause.resume().await;
    assert_eq!(stage.finish().await.versions_deleted, 0);
    assert!(rig.place.text("old").await == content("old", MIB));
}
