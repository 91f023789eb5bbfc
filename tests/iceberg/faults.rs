//! Tables that cannot be read, and catalogs that are not to be believed.

use std::fs;

use super::*;
use crate::harness::proxy::{Fate, Proxy};

impl Lake {
    fn path(&self, key: &str) -> String {
        format!("{}/{key}", self.place.root())
    }

    /// Puts an old table that no catalog has beside the others.
    async fn add_dead_table(&self) {
        let metadata = json!({ "format-version": 2, "table-uuid": "dead", "location": self.path("db/dead") });
        let long_ago = chrono::Utc::now() - chrono::Days::new(90);
        self.place.put_aged("db/dead/metadata/0.metadata.json", metadata.to_string(), long_ago).await;
    }

    async fn is_in_doubt(&self, words: &str) {
        let (lost, run) = self.lost_in(3, RUN).await;
        assert_says(&run["failures"], words);
        let (more, refusal) = self.lost_in(1, DELETE_ORPHANS).await;
        assert!(refusal.as_str().unwrap().contains("source_in_doubt"), "{refusal}");
        assert_eq!(&lost | &more, set_of([]));
    }
}

#[tokio::test]
async fn one_table_that_cannot_be_read_in_full_stops_every_deletion_of_what_has_no_record() {
    let (lake, written) = Lake::from_spec("").await;
    lake.add_dead_table().await;
    lake.set(&format!("{SQL}{CLEAN}")).await;
    let (manifest, list, metadata) =
        ("db/v2/metadata/a-m0.avro", "db/v2/metadata/snap-1.avro", "db/v2/metadata/00001.metadata.json");
    let read = |key| fs::read(lake.path(key)).unwrap();
    // Each block of an Avro file ends in the same 16 bytes as its header.
    let first_blocks = |key, blocks: usize| {
        let bytes = read(key);
        let mut ends = (16..=bytes.len()).filter(|&end| bytes[end - 16..end] == bytes[bytes.len() - 16..]);
        Some(bytes[..ends.nth(blocks).unwrap()].to_vec())
    };
    let with = |field: &str, value: Value| {
        let mut document: Value = serde_json::from_slice(&read(metadata)).unwrap();
        document[field] = value;
        Some(document.to_string().into_bytes())
    };
    for (key, content, words) in [
        (manifest, None, "a-m0.avro is missing"),
        (manifest, Some(read(manifest)[..read(manifest).len() - 20].to_vec()), "a-m0.avro is damaged"),
        (manifest, first_blocks(manifest, 1), "a-m0.avro has 1 files, and should have 2"),
        (list, first_blocks(list, 0), "snap-1.avro is empty, though its snapshot has files"),
        (metadata, with("format-version", json!(4)), "has format version 4"),
        (metadata, with("encryption-keys", json!([{ "key-id": "k" }])), "is of an encrypted table"),
        (metadata, with("snapshots", json!([])), "lacks its own snapshot 1"),
        (metadata, with("location", json!("db/v2")), "which is relative"),
    ] {
        let sound = read(key);
        content
            .map_or_else(|| fs::remove_file(lake.path(key)), |bytes| fs::write(lake.path(key), bytes))
            .unwrap();
        lake.is_in_doubt(words).await;
        fs::write(lake.path(key), sound).unwrap();
    }
    assert_eq!(lake.lost_in(0, RUN).await.0, written.garbage);
    assert_eq!(lake.lost_in(0, DELETE_ORPHANS).await.0, set_of(["db/dead/metadata/0.metadata.json"]));
}

#[tokio::test]
async fn a_vanished_namespace_deletes_nothing_and_its_tables_never_count_as_dropped() {
    let (lake, written) = Lake::from_spec("").await;
    lake.set(&format!("{SQL}{CLEAN}")).await;
    lake.theirs.run("DELETE FROM iceberg_tables WHERE table_namespace = 'codecs'").await;
    for _ in 0..2 {
        lake.is_in_doubt("the namespace \"codecs\" had tables and has vanished").await;
        lake.offcut.a_week_passes().await;
    }
    lake.set(&format!("{SQL}{CLEAN}")).await;
    assert_eq!(lake.lost_in(0, RUN).await.0, under(&written.garbage, &["db/"]));
}

#[tokio::test]
async fn a_table_that_lacks_a_file_or_is_ahead_of_its_catalog_keeps_what_may_be_needed() {
    let (lake, written) = Lake::from_spec("").await;
    lake.place.remove("db/v3/data/a.puffin").await;
    fs::copy(&written.later["file:".len()..], lake.path("db/v2/metadata/00002.metadata.json")).unwrap();
    let summary = lake.set(&format!("{SQL}{CLEAN}")).await;
    assert_says(&summary["warnings"], "the Iceberg table db.v3 lacks 1 of its files");
    let missing = &lake.offcut.json("plan prod").await["unreferenced"]["missing"][0];
    assert!(
        missing["named_by"] == "db.v3" && missing["path"].as_str().unwrap().ends_with("a.puffin"),
        "{missing}"
    );
    let kept = set_of(["db/v2/data/orphan.parquet", "db/v3/data/orphan.parquet"]);
    assert_eq!(lake.lost_in(0, RUN).await.0, &written.garbage - &kept);
}

#[tokio::test]
async fn a_denied_read_names_the_right_and_the_setting_that_does_without_it() {
    let (place, offcut, theirs) = (Place::minio().await, Instance::new().await, Theirs::postgres().await);
    let proxy = Proxy::before(&place).await;
    offcut.create_at("prod", &place, &place.root(), proxy.reroute(place.options()), "").await;
    offcut.set("ICEBERG_DATABASE_URL", &theirs.url);
    theirs.run("CREATE TABLE used AS SELECT 't/metadata/1.metadata.json' AS path").await;
    place.put("t/metadata/1.metadata.json", "{}").await;
    proxy.decide(async |request| {
        if request.uri.path().ends_with(".json") { Fate::error(403, "AccessDenied") } else { Fate::Pass }
    });
    let source =
        "database.url_env = 'ICEBERG_DATABASE_URL'\n[[references]]\ntable = 'used'\nlocation = '{path}'";
    set_source(&offcut, "prod", source).await;
    for words in ["needs s3:GetObject", "set follow = false"] {
        offcut.fails(1, DELETE_ORPHANS, words).await;
    }
    offcut.ok(RUN).await;
    set_source(&offcut, "prod", &format!("{source}\nfollow = false")).await;
    offcut.ok(DELETE_ORPHANS).await;
}

#[tokio::test]
async fn a_table_has_not_left_a_catalog_that_was_restored_or_has_lost_all_its_tables() {
    let (lake, written) = Lake::from_spec("").await;
    let point_at = "UPDATE iceberg_tables SET metadata_location = ? WHERE table_name = 'v2'";
    lake.theirs.run_with(point_at, &written.later).await;
    lake.theirs
        .run("ALTER TABLE iceberg_tables ADD catalog_name text; UPDATE iceberg_tables SET catalog_name = table_namespace;
              INSERT INTO iceberg_tables SELECT 'db', table_name, metadata_location, 'small' FROM iceberg_tables WHERE table_name = 'null';
              DELETE FROM iceberg_tables WHERE (catalog_name, table_name) = ('codecs', 'null');
              CREATE TABLE iceberg_namespace_properties AS SELECT 'small' AS catalog_name, 'db' AS namespace")
        .await;
    lake.set(&format!("{SQL}{CLEAN}")).await;
    let all = lake.place.keys().await;
    lake.theirs.run_with(point_at, &written.pointers["db.v2"]).await;
    lake.theirs.run("DELETE FROM iceberg_tables WHERE table_name IN ('v3', 'null', 'snappy')").await;
    let lost = lake.lost_once_the_undo_period_is_over().await;
    assert_eq!(under(&lost, &["db/v3/", "codecs/null/", "codecs/snappy/"]), under(&all, &["codecs/snappy/"]));
}

#[tokio::test]
async fn a_clone_keeps_what_it_reaches_and_a_dropped_table_takes_nothing_written_later() {
    let (lake, written) = Lake::from_spec("").await;
    let mut clone: Value =
        serde_json::from_slice(&fs::read(&written.later["file:".len()..]).unwrap()).unwrap();
    (clone["location"], clone["last-updated-ms"]) = (json!(lake.path("db/clone")), json!(1500));
    lake.place.put("db/clone/metadata/0.metadata.json", clone.to_string()).await;
    lake.set(&format!("{SQL}{CLEAN}")).await;
    let dropped = under(&lake.place.keys().await, &["db/v3/"]);
    lake.theirs.run("DELETE FROM iceberg_tables WHERE table_name = 'v3'").await;
    lake.place.put("db/v3/export.csv", "written since").await;
    let lost = lake.lost_once_the_undo_period_is_over().await;
    assert_eq!(lost, &(&written.garbage | &dropped) - &set_of(["db/v2/data/orphan.parquet"]));
}

#[tokio::test]
async fn no_command_takes_single_files_under_the_prefix_an_excluded_table_or_a_folder_with_copied_metadata() {
    let (lake, _) = Lake::from_spec("").await;
    lake.add_dead_table().await;
    let long_ago = chrono::Utc::now() - chrono::Days::new(90);
    let copy = fs::read_to_string(lake.path("db/v2/metadata/00001.metadata.json")).unwrap();
    lake.place.put_aged("backups/metadata/00001.metadata.json", copy, long_ago).await;
    for key in ["backups/monday.tar", "delta/_delta_log/0.json", "db/dead/notes.txt"] {
        lake.place.put_aged(key, "data", long_ago).await;
    }
    lake.set(&format!("{SQL}{CLEAN}exclude = ['*.txt']")).await;
    for command in [DELETE_ORPHANS, "backup unrecorded prod --prefix . --delete --yes"] {
        assert_eq!(lake.lost_in(0, command).await.0, set_of([]), "{command}");
    }
    assert!(!lake.offcut.ok(RUN).await.contains("backup unrecorded"));
}
