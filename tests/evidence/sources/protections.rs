//! What a source protects beyond the locations that it plainly names today.

use super::*;

#[tokio::test]
async fn tables_named_through_another_mount_point_stay() {
    let lake = Lake::on(Place::disk()).await;
    lake.add("used", "/mnt/elsewhere/", 1..=2).await;
    lake.add("other", "hdfs://namenode/Warehouse/", 3..=3).await;
    lake.theirs.run("UPDATE used SET path = path || '/data/0.parquet' WHERE id = 2").await;
    assert_says(&lake.set().await["warnings"], "no location of [[references]] 1 (used) lies inside the root");
    let done = lake.offcut.json(DELETE_ORPHANS).await;
    assert_says(&done["warnings"], "another mount point");
    assert_says(&done["warnings"], "everything in it looks unused");
    assert_eq!(lake.place.keys().await, files(1..=3));
    assert_says(&lake.offcut.json(&format!("why prod {}", table(1))).await["used_by"], "/mnt/elsewhere/");
}

#[tokio::test]
async fn files_named_by_a_web_path_or_a_cdns_address_stay() {
    let lake = Lake::on(Place::minio().await).await;
    let kept = ["media/a.png", "b c.png", "albums/7/d.png", "9999.png", "expired.tar", "x/inside.png"];
    put_old(&lake.place, kept.into_iter().chain(["media/aa.png", "old/b c.png", "inside.png"])).await;
    // Each of the many addresses may name a bucket of its own.
    lake.theirs
        .run(
            "INSERT INTO used (path) VALUES ('/media/a.png'), ('https://cdn.example.com/B%20c.png?v=2'),
                ('/srv/albums/7/'), ('/srv/expired.tar'), ('x/inside.png');
            INSERT INTO other SELECT n, 'https://cdn.example.com/' || n || '.png' FROM generate_series(1, 20000) n",
        )
        .await;
    lake.set().await;
    lake.record_a_backup().await;
    lake.offcut.ok("site set prod s --policy pro --yes").await;
    lake.offcut.ok("backup add prod s expired.tar --taken-at 2020-01-01").await;
    assert_says(&lake.offcut.json("run prod --inline --yes").await["warnings"], "kept expired.tar");
    assert_says(&lake.offcut.json(DELETE_UNRECORDED).await["warnings"], "CDN");
    assert_eq!(lake.place.keys().await, &(&set_of(kept) | &files([0])) | &set_of(["known.tar"]));
}

#[tokio::test]
async fn a_dropped_reference_protects_for_the_undo_period() {
    let lake = Lake::on(Place::disk()).await;
    lake.add("used", "", 1..=3).await;
    lake.set().await;
    lake.theirs.run("DELETE FROM used WHERE id < 3").await;
    let done = lake.offcut.json(DELETE_ORPHANS).await;
    assert!(
        done["locations"][1]["kept_because"].as_str().unwrap().contains("has vanished, and protects until")
    );
    assert_eq!((lake.set().await["references"].clone(), lake.place.keys().await), (json!(1), files(1..=3)));

    // Table 2 comes back and goes again, which starts its time again.
    wait_days(&lake.offcut, 6).await;
    lake.add("used", "", 2..=2).await;
    lake.offcut.ok(DELETE_ORPHANS).await;
    assert_eq!(lake.place.keys().await, files(1..=3));
    lake.theirs.run("DELETE FROM used WHERE id = 2").await;
    wait_days(&lake.offcut, 2).await;
    lake.offcut.ok(DELETE_ORPHANS).await;
    assert_eq!(lake.place.keys().await, files(2..=3));
}

#[tokio::test]
async fn a_vanished_row_protects_its_archive_but_a_renumbered_or_mended_one_holds_nothing_up() {
    let theirs = Theirs::postgres().await;
    let (offcut, place) = hosting(&theirs, 5).await;
    theirs
        .run(
            r#"INSERT INTO site_backups VALUES (11, 1, '2020-01-01', '1.tar', 'done', NULL);
            UPDATE site_backups SET status = NULL WHERE id = 3"#,
        )
        .await;
    offcut.ok("plan prod").await;
    theirs
        .run(
            r#"DELETE FROM site_backups WHERE id IN (1, 4);
            UPDATE site_backups SET id = id + 20 * (3 - id), status = 'done', "timestamp" = '2020-01-02' WHERE id IN (2, 3)"#,
        )
        .await;
    assert_says(&offcut.json("run prod --inline --yes").await["warnings"], "has vanished");
    offcut.ok(DELETE_UNRECORDED).await;
    assert_eq!(place.keys().await, set_of(["backups/1/1.tar", "backups/1/4.tar", "backups/1/5.tar"]));

    wait_days(&offcut, 8).await;
    offcut.ok("run prod --inline --yes").await;
    offcut.ok(DELETE_UNRECORDED).await;
    assert_eq!(place.keys().await, set_of(["backups/1/5.tar"]));
}

#[tokio::test]
async fn an_upload_in_a_folder_named_metadata_protects_only_itself() {
    let lake = Lake::on(Place::disk()).await;
    let kept = ["metadata/a.xml", "t/metadata/00001-ab.metadata.json", "t/data/0.parquet"];
    put_old(&lake.place, kept.into_iter().chain(["metadata/b.xml", "stray"])).await;
    lake.theirs.run(&format!("INSERT INTO used (path) VALUES ('{}'), ('{}')", kept[0], kept[1])).await;
    let source = "database.url_env = 'WEBSITE_DATABASE_URL'\nreferences = [{ table = 'used', location = '{path}', follow = false }]";
    set_source(&lake.offcut, "prod", source).await;
    lake.record_a_backup().await;
    lake.offcut.ok(DELETE_ORPHANS).await;
    lake.offcut.ok(DELETE_UNRECORDED).await;
    assert_eq!(lake.place.keys().await, &set_of(kept) | &set_of(["known.tar"]));
}

#[tokio::test]
async fn a_backup_that_is_being_copied_and_a_table_in_use_are_kept_whole() {
    for place in [Place::disk(), Place::minio().await] {
        let lake = Lake::on(place).await;
        let Lake { offcut, place, .. } = &lake;
        lake.record_a_backup().await;
        place.put("backups/s/recorded.tar", "data").await;
        offcut.ok("backup add prod s backups/s/recorded.tar --taken-at 2026-01-01").await;
        let whole =
            ["backups/s/copy/db/0.sql", "delta/day=1/0.parquet", "delta/_delta_log/0.json", "ice/data/0"];
        put_old(place, whole).await;
        let new =
            ["backups/s/copy/files/.1.part", "delta/_delta_log/1.json", "ice/metadata/v2.metadata.json"];
        place.put_many(new, "data").await;
        let kept = place.keys().await;
        put_old(place, ["backups/s/stray.tar", "backups/s/old/db/0.sql", "dead/_delta_log/0.json"]).await;

        for prefix in ["delta", "delta/day=1", "ice/data", "backups", "."] {
            offcut.ok(&format!("backup unrecorded prod --prefix {prefix} --delete --yes")).await;
        }
        assert_eq!(place.keys().await, kept);
        assert!(
            offcut.ok("backup unrecorded prod --prefix .").await.contains("it goes with backups/s/copy/")
        );

        // Naming the directory has its files judged apart.
        offcut.ok("backup unrecorded prod --prefix backups/s/copy --delete --yes").await;
        assert_eq!(place.keys().await, &kept - &set_of([whole[0]]));
    }
}
