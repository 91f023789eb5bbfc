//! An erasure leaves nothing of a site, touches no neighbour, and says what it could not remove.

use std::collections::BTreeSet;

use serde_json::json;

use super::rows::hosting;
use super::{RUN, Rig, locations};
use crate::harness::place::Place;
use crate::sources::{HOSTING, Theirs, set_of};

const ERASE: &str = "site erase prod acme --yes --output json";

#[tokio::test]
async fn an_erasure_leaves_no_file_trash_or_old_version_and_touches_no_neighbour() {
    for place in [Place::disk(), Place::minio().await, Place::minio_versioned().await] {
        let rig = Rig::on(place).await;
        rig.add("acme", &["elsewhere/emptied", "sites/acme/first"]).await;
        rig.add("acme-2", &["sites/acme-2/emptied", "sites/acme-2/new"]).await;
        rig.offcut.ok(RUN).await;
        rig.offcut.ok("trash empty prod --yes").await;
        rig.add("acme", &["sites/acme/first", "sites/acme/dir/", "elsewhere/newest"]).await;
        rig.put_old("sites/acme/moved").await;
        rig.offcut.ok(RUN).await;
        rig.delete_unrecorded("sites").await;
        rig.place.put_many(["sites/acme/in/loose", "sites/acme-2/loose", "sites/acme.txt"], "x").await;
        let mut neighbours = rig.place.versioned_keys().await;
        neighbours.retain(|key| key.starts_with("sites/acme-2/") || key == "sites/acme.txt");

        let receipt = rig.offcut.exits(0, &format!("{ERASE} --prefix sites/acme")).await.json();
        assert_eq!(
            (&receipt["files_deleted"], &receipt["remaining"]),
            (&json!(6), &json!([])),
            "{receipt:#}"
        );
        assert_eq!(rig.place.versioned_keys().await, neighbours);
        assert_eq!(locations(&rig.offcut.json("backup list prod").await), set_of(["sites/acme-2/new"]));
        assert_eq!(rig.in_trash().await, BTreeSet::new());
        let logged = &rig.offcut.list("audit list --event SITE_ERASED").await[0]["detail"];
        for field in ["site", "at", "principal", "files_deleted", "bytes_deleted", "remaining"] {
            assert!(!receipt[field].is_null() && logged[field] == receipt[field], "{field}: {logged:#}");
        }
        assert_eq!(rig.offcut.exits(0, ERASE).await.json()["files_deleted"], 0);
    }
}

#[tokio::test]
async fn an_erasure_takes_a_whole_chain_in_azure_too() {
    let rig = Rig::on(Place::azurite().await).await;
    for (day, kind) in (1..).zip(["full", "incremental", "incremental"]) {
        rig.write(&format!("b{day}")).await;
        rig.offcut.ok(&format!("backup add prod acme b{day} --kind {kind} --taken-at 2024-01-0{day}")).await;
    }
    assert_eq!(rig.offcut.exits(0, ERASE).await.json()["files_deleted"], 3);
    assert_eq!(rig.place.keys().await, BTreeSet::new());
}

#[tokio::test]
async fn a_hold_or_a_prefix_that_is_the_root_refuses_an_erasure() {
    let rig = Rig::on(Place::disk()).await;
    rig.add("acme", &["acme/trashed", "acme/new"]).await;
    rig.offcut.ok(RUN).await;
    let before = rig.files().await;
    for target in ["--site acme", "acme/new", "acme/trashed", "acme/unrecorded"] {
        rig.offcut.ok(&format!("hold add prod {target} --reason litigation")).await;
        rig.offcut.fails(1, &format!("{ERASE} --prefix acme"), "litigation").await;
        rig.offcut.ok(&format!("hold remove prod {target}")).await;
    }
    for prefix in [".", "/", "''", "..", "acme/..", ".offcut", &rig.place.root()] {
        rig.offcut.fails(2, &format!("{ERASE} --prefix {prefix}"), "never the root").await;
    }
    rig.offcut.fails(1, "site erase prod acne --yes", "has no site").await;
    rig.offcut.fails(2, "site erase prod acme", "--yes").await;
    assert_eq!(rig.files().await, before);
}

#[tokio::test]
async fn a_hold_on_a_site_that_has_no_backups_left_refuses_an_erasure_of_its_prefix() {
    let rig = Rig::on(Place::disk()).await;
    rig.add("acme", &["elsewhere/forgotten"]).await;
    rig.offcut.ok("backup remove prod elsewhere/forgotten").await;
    rig.write("acme/unrecorded").await;
    rig.offcut.ok("hold add prod --site acme --reason litigation").await;
    rig.offcut.fails(1, &format!("{ERASE} --prefix acme"), "litigation").await;
    assert!(rig.place.exists("acme/unrecorded").await);
}

#[tokio::test]
async fn what_another_site_uses_or_lies_beside_remains_with_exit_status_3() {
    let rig = Rig::on(Place::disk()).await;
    rig.add("acme", &["sites/shared/", "sites/acme/own"]).await;
    rig.add("other", &["sites/shared/a", "sites/other/new"]).await;
    rig.write("sites/other/unrecorded").await;
    let receipt = rig.offcut.exits(3, &format!("{ERASE} --prefix sites")).await.json();
    let left = set_of(["sites/other/new", "sites/other/unrecorded", "sites/shared/a", "sites/shared/in/b"]);
    assert_eq!(rig.place.keys().await, left);
    assert_eq!(locations(&receipt["remaining"]), &left | &set_of(["sites/shared/"]));
    assert!(receipt["remaining"].to_string().contains(r#"is a backup of the site \"other\""#), "{receipt:#}");
}

#[tokio::test]
async fn an_erasure_takes_the_sites_rows_and_names_one_that_it_cannot_judge() {
    for theirs in [Theirs::postgres().await, Theirs::mysql().await] {
        let place = Place::disk();
        theirs.create_hosting().await;
        theirs.add_site(&place, 1, &[1, 2]).await;
        theirs.add_site(&place, 2, &[3]).await;
        let rig = hosting(&theirs, place, HOSTING).await;
        rig.offcut.ok("run prod --site 1 --inline --yes").await;
        theirs.run("INSERT INTO site_backups VALUES (7, 1, NULL, 'undated.tar', 'done', NULL)").await;
        let erase = "site erase prod 1 --yes --output json";
        let receipt = rig.offcut.exits(3, erase).await.json();
        assert_eq!(
            (&receipt["files_deleted"], locations(&receipt["remaining"])),
            (&json!(3), set_of(["row 7 of site_backups"]))
        );
        theirs.run("DELETE FROM site_backups WHERE id = 7").await;
        rig.offcut.exits(0, erase).await;
        let left = set_of(["backups/2/new.tar", "backups/2/old-3.tar"]);
        assert_eq!([theirs.archives().await, rig.place.keys().await], [left.clone(), left]);
    }
}

#[tokio::test]
async fn a_backup_that_another_sites_row_builds_on_is_not_erased() {
    let (theirs, place) = (Theirs::postgres().await, Place::disk());
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[1]).await;
    theirs.add_site(&place, 2, &[2]).await;
    theirs
        .run("ALTER TABLE site_backups ADD base int; UPDATE site_backups SET base = 1 WHERE id = 2000")
        .await;
    let rig = hosting(&theirs, place, &format!("{HOSTING}parent = 'base'\n")).await;
    let receipt = rig.offcut.exits(3, "site erase prod 1 --yes --output json").await.json();
    assert!(receipt["remaining"].to_string().contains("needed by backups/2/new.tar"), "{receipt:#}");
    assert_eq!(
        rig.place.keys().await,
        set_of(["backups/1/old-1.tar", "backups/2/new.tar", "backups/2/old-2.tar"])
    );
}

#[tokio::test]
async fn a_version_under_object_lock_remains() {
    let rig = Rig::on(Place::minio_locked().await).await;
    rig.add("acme", &["free"]).await;
    rig.place.put_locked("locked", "x").await;
    rig.offcut.ok("backup add prod acme locked --taken-at 2024-01-01").await;
    let receipt = rig.offcut.exits(3, ERASE).await.json();
    assert_eq!(
        [locations(&receipt["remaining"]), rig.place.versioned_keys().await],
        [set_of(["locked"]), set_of(["locked"])]
    );
    assert_eq!(rig.place.keys().await, set_of(["locked"]));
    assert_eq!(rig.offcut.list("backup list prod").await.len(), 1);
}

#[tokio::test]
async fn a_wrong_prefix_takes_nothing_of_a_neighbours_not_even_from_the_trash() {
    let rig = Rig::on(Place::disk()).await;
    rig.add("acme", &["sites/acme/own"]).await;
    rig.add("blog", &["sites/blog/new"]).await;
    rig.put_old("sites/blog/moved").await;
    rig.delete_unrecorded("sites").await;
    rig.write("sites/blog/uploads/a").await;
    rig.offcut.fails(2, &format!("{ERASE} --prefix sites/blog"), "check the prefix").await;
    rig.offcut.exits(3, &format!("{ERASE} --prefix sites")).await;
    rig.offcut.ok("trash restore prod sites/blog/moved").await;
    assert_eq!(
        rig.place.keys().await,
        set_of(["sites/blog/moved", "sites/blog/new", "sites/blog/uploads/a"])
    );
}

#[tokio::test]
async fn the_receipt_names_files_that_have_lost_their_record_or_wait_in_another_trash() {
    let (theirs, place) = (Theirs::postgres().await, Place::disk());
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[1]).await;
    let rig = hosting(&theirs, place, HOSTING).await;
    theirs.run("DELETE FROM site_backups WHERE id = 1").await;
    let receipt = rig.offcut.exits(3, "site erase prod 1 --yes --output json").await.json();
    assert_eq!(locations(&receipt["remaining"]), set_of(["backups/1/old-1.tar"]));

    let rig = Rig::on(Place::disk()).await;
    rig.add("acme", &["forgotten", "acme/new"]).await;
    rig.offcut.ok("backup remove prod forgotten").await;
    rig.offcut.create("other", &rig.place, "--trash 7d").await;
    rig.offcut.ok("backup add other blog elsewhere --taken-at 2024-01-01").await;
    rig.put_old("acme/stray").await;
    rig.offcut.ok("backup unrecorded other --prefix acme --delete --yes").await;
    let receipt = rig.offcut.exits(3, &format!("{ERASE} --prefix acme")).await.json();
    assert_eq!(locations(&receipt["remaining"]), set_of(["acme/stray", "forgotten"]));
}
