//! What is dead goes, and every snapshot still scans.

use std::process::Stdio;

use super::*;
use crate::harness::guide::{blocks, type_in};
use crate::harness::instance::eventually;
use crate::sources::beside;

async fn only_what_is_dead_goes(place: Place) {
    let lake = Lake::on(place, "").await;
    lake.offcut.python("iceberg/lake.py build").await;
    set_source(&lake.offcut, "prod", &format!("{SQL}{CLEAN}")).await;
    lake.offcut.python("iceberg/lake.py drop").await;
    let all = lake.place.keys().await;
    lake.offcut.a_week_passes().await;

    // The dropped tables are in their undo period.
    let (lost, run) = lake.lost_in(0, RUN).await;
    assert!(lost.contains("db/appends/data/failed-write.parquet"), "{lost:#?}");
    assert_eq!(under(&lost, &["db/donor/", "db/outer/", "db/twins/"]), set_of([]));
    assert_says(&run["warnings"], "no catalog lists the table of db/unseen/metadata/");
    lake.offcut.ok("env update prod --undo 1s").await;
    let in_undo = "SELECT count(*) FROM iceberg_tables WHERE left_at > now() - interval '1 second'";
    eventually("the undo period has ended", async || (lake.offcut.count(in_undo).await == 0).then_some(()))
        .await;
    lake.offcut.a_week_passes().await;
    let plan = lake.offcut.json("plan prod").await;
    let donor =
        plan["unreferenced"]["folders"].as_array().unwrap().iter().find(|own| own["name"] == "db.donor");
    assert_eq!(donor.unwrap()["due"]["files"], under(&all, &["db/donor/"]).len() - 1);
    assert_eq!(plan["items"][0]["name"], "db.donor");
    lake.lost_in(0, RUN).await;

    let (used, spared) =
        (lake.scanned().await, under(&all, &["db/unseen/", "db/frozen/", "db/appends/delta/"]));
    assert_eq!(lake.place.keys().await, &used | &spared);
    let donated = under(&used, &["db/donor/"]).pop_first().unwrap();
    assert!(
        lake.offcut.ok(&format!("why prod {donated}")).await.contains("the Iceberg table db.taker uses it")
    );
    lake.set(&format!("{SQL}{CLEAN}abandoned = ['db/unseen', 'db/frozen']")).await;
    assert_eq!(lake.lost_in(0, RUN).await.0, under(&all, &["db/unseen/"]));
}

#[tokio::test]
async fn in_a_warehouse_that_pyiceberg_wrote_on_disk_only_what_is_dead_goes() {
    only_what_is_dead_goes(Place::disk()).await;
}

#[tokio::test]
async fn in_a_warehouse_that_pyiceberg_wrote_on_minio_only_what_is_dead_goes() {
    only_what_is_dead_goes(Place::minio().await).await;
}

#[tokio::test]
async fn delete_files_statistics_views_each_version_and_each_codec_keep_their_files() {
    let (lake, written) = Lake::from_spec("--trash 7d").await;
    let all = lake.place.keys().await;
    let summary = lake.set(&format!("{SQL}{CLEAN}")).await;
    assert_eq!(summary["warnings"], json!([]));
    assert_eq!(lake.lost_in(0, RUN).await.0, written.garbage);

    // Emptying the trash reads the catalog again.
    lake.theirs
        .run_with("UPDATE iceberg_tables SET metadata_location = ? WHERE table_name = 'v2'", &written.later)
        .await;
    let emptied = lake.offcut.attempt("trash empty prod --yes --output json").await.json();
    assert_eq!(emptied["emptied"], written.garbage.len() - 1, "{emptied:#}");
    lake.offcut.ok("trash restore prod db/v2/data/orphan.parquet").await;
    assert_eq!(lake.place.keys().await, &(&all - &written.garbage) | &set_of(["db/v2/data/orphan.parquet"]));
}

#[tokio::test]
async fn a_reference_to_a_metadata_file_keeps_the_files_outside_its_tables_directory() {
    let lake = Lake::on(Place::disk(), "").await;
    lake.offcut.python("iceberg/lake.py outside").await;
    let source = "database.url_env = 'ICEBERG_DATABASE_URL'\n[[references]]\ntable = 'iceberg_tables'\nlocation = '{metadata_location}'";
    assert_eq!(lake.set(source).await["references"], 3);
    assert_says(
        &lake.lost_in(0, DELETE_ORPHANS).await.1["warnings"],
        "name their catalog in an [iceberg] part",
    );
    let (lost, _) = lake.lost_in(0, "backup unrecorded prod --prefix . --delete --yes").await;
    assert_eq!((lost.len(), &under(&lost, &["db/donor/"])), (8, &lost));
    assert_eq!(
        lake.place.keys().await,
        &lake.scanned().await | &set_of(["db/data_path/data/failed-write.parquet"])
    );
}

#[tokio::test]
async fn the_guide_for_iceberg_works_as_typed_on_a_default_warehouse() {
    // The catalog spells its locations through the link, and the root is the link's target.
    let ((offcut, place), theirs) = (beside("warehouse").await, Theirs::postgres().await);
    offcut.set("ICEBERG_DATABASE_URL", &theirs.url);
    offcut.set("WAREHOUSE", offcut.dir.join("warehouse").to_str().unwrap());
    let lake = Lake { offcut, place, theirs };
    lake.offcut.python("iceberg/lake.py guide").await;
    let [point, orphans, nightly, later, empty] = blocks(include_str!("../../docs/guides/iceberg.md"))[..]
    else {
        panic!("the guide has changed")
    };
    type_in(&lake.offcut, &[point, orphans, nightly].concat()).await;
    assert!(
        !lake.place.exists("gold/scratch").await
            && lake.place.exists("gold/orders/data/failed-write.parquet").await
    );
    lake.offcut.a_week_passes().await;
    type_in(&lake.offcut, &[later, empty].concat()).await;
    assert_eq!(lake.place.keys().await, lake.scanned().await);
}

#[tokio::test]
async fn a_writer_that_commits_all_through_a_cleanup_loses_nothing() {
    let lake = Lake::on(Place::disk(), "").await;
    let log = lake.offcut.dir.join("rounds");
    let mut writer = lake.offcut.python_command("iceberg/lake.py keep_writing");
    let mut writer =
        writer.stdout(std::fs::File::create(&log).unwrap()).stderr(Stdio::inherit()).spawn().unwrap();
    let rounds = || std::fs::read_to_string(&log).unwrap().lines().count();
    let mut next_round = async || {
        let before = rounds();
        eventually("the writer has ended a round", async || {
            assert!(writer.try_wait().unwrap().is_none(), "the writer failed");
            (rounds() > before).then_some(())
        })
        .await;
    };
    next_round().await;
    set_source(&lake.offcut, "prod", &format!("{SQL}{CLEAN}")).await;
    let mut runs_that_deleted = 0;
    while runs_that_deleted < 3 {
        // The grace has to outlast a write, so it ends only once the write that a search saw has ended.
        next_round().await;
        lake.offcut.a_week_passes().await;
        runs_that_deleted += u32::from(lake.offcut.json(RUN).await["files_deleted"] != 0);
    }
    std::fs::write(lake.offcut.dir.join("stop"), "").unwrap();
    assert!(writer.wait().await.unwrap().success());
    assert!(lake.scanned().await.is_subset(&lake.place.keys().await));
}
