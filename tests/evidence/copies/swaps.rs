//! A root that is swapped for an empty directory, as when its disk is not mounted.

use std::fs;

use super::{ALL, CONTENT, KEPT, Production, RUN, files, refused, scheduled_run};
use crate::harness::instance::{Instance, eventually};
use crate::harness::place::Place;
use crate::harness::stage::waits_for;

fn unmount(place: &Place) {
    fs::rename(place.root(), format!("{}.real", place.root())).unwrap();
    fs::create_dir(place.root()).unwrap();
}

fn mount(place: &Place) {
    fs::remove_dir_all(place.root()).unwrap();
    fs::rename(format!("{}.real", place.root()), place.root()).unwrap();
}

/// Makes a table that is due, and gives the key of its one file.
async fn due_table(offcut: &Instance, place: &Place, name: &str) -> String {
    let key = format!(
        "{}/part",
        offcut.json(&format!("table claim prod {name}")).await["location"].as_str().unwrap()
    );
    place.put(&key, CONTENT).await;
    offcut.ok(&format!("table publish prod {name}")).await;
    offcut.ok(&format!("table drop prod {name} --purge")).await;
    key
}

#[tokio::test]
async fn no_record_goes_on_an_empty_mount_point_where_an_owner_file_is_expected() {
    let production = Production::new().await.owned().await;
    let Production { offcut, place } = &production;
    due_table(offcut, place, "t").await;
    unmount(place);
    place.put("shop/0.tar", CONTENT).await;
    offcut
        .ok(&format!("backup add prod shop shop/0.tar --taken-at {}", chrono::Utc::now().to_rfc3339()))
        .await;
    assert!(refused(offcut, RUN, "owner_file_missing").await.contains("mount the root"));
    assert_eq!(scheduled_run(offcut).await["state"], "failed");
    assert_eq!(Vec::from_iter(place.keys().await), ["shop/0.tar"]);
    assert_eq!(offcut.list("backup list prod").await.len(), ALL + 1);
    assert_eq!(offcut.list("table list prod").await.len(), 1);

    mount(place);
    offcut.ok("backup remove prod shop/0.tar").await;
    offcut.ok(RUN).await;
    production.stores(KEPT).await;
}

#[tokio::test]
async fn a_deletion_that_had_started_when_the_root_was_swapped_is_not_taken_for_done() {
    let production = Production::new().await.owned().await;
    let (Production { offcut, place }, catalog) = (&production, production.offcut.catalog().await);
    offcut.ok("env update prod --delete-rate 1000").await;
    let mut barrier = catalog.begin_bulk().await.unwrap();
    sqlx::query("LOCK TABLE delete_turns IN SHARE MODE").execute(&mut *barrier).await.unwrap();
    let mut run = offcut.spawn(RUN);
    eventually("the job waits", async || waits_for(&catalog, "relation").await.then_some(())).await;
    unmount(place);
    barrier.commit().await.unwrap();
    assert_eq!(run.wait().await, Some(3), "{}", run.log());
    mount(place);
    production.stores(ALL).await;
    offcut.ok(RUN).await;
    production.stores(KEPT).await;
    assert_eq!(offcut.audited().await.0, (ALL - KEPT) as u64);
}

#[tokio::test]
async fn a_root_that_comes_back_just_after_it_was_measured_has_its_files_counted_once() {
    let production = Production::new().await.owned().await;
    let (Production { offcut, place }, catalog) = (&production, production.offcut.catalog().await);
    let lock = async |statement: &'static str| {
        let mut barrier = catalog.begin_bulk().await.unwrap();
        sqlx::query(statement).execute(&mut *barrier).await.unwrap();
        barrier
    };
    let waits = async |wanted: bool| (waits_for(&catalog, "relation").await == wanted).then_some(());
    offcut.set("OFFCUT_LEASE", "3s");
    offcut.ok("env update prod --delete-rate 1000").await;
    let (after_the_mark, mut run) = (lock("LOCK TABLE delete_turns IN SHARE MODE").await, offcut.spawn(RUN));
    eventually("the deletions have started", async || waits(true).await).await;
    run.kill().await;
    after_the_mark.commit().await.unwrap();
    eventually("nothing waits", async || waits(false).await).await;

    unmount(place);
    let after_the_measure = lock("LOCK TABLE owner_tokens").await;
    let _worker = offcut.service("worker").await;
    eventually("the worker has measured", async || waits(true).await).await;
    mount(place);
    after_the_measure.commit().await.unwrap();
    assert_eq!(offcut.ended(&offcut.list("runs list").await[0]).await["state"], "succeeded");
    production.stores(KEPT).await;
    assert_eq!(offcut.audited().await.0, (ALL - KEPT) as u64);
}

#[tokio::test]
async fn with_no_owner_file_a_due_table_keeps_its_record_while_the_root_is_empty() {
    for place in [Place::disk(), Place::minio().await] {
        let offcut = Instance::new().await;
        offcut.create("prod", &place, "").await;
        let key = due_table(&offcut, &place, "t").await;
        if place.options().is_empty() {
            unmount(&place)
        } else {
            place.remove(&key).await
        }
        assert_eq!(offcut.json("plan prod").await["totals"]["delete"], 0);
        let run = offcut.json(RUN).await;
        assert!(run["warnings"].to_string().contains("the root is empty"), "{run:#}");
        assert_eq!(offcut.list("table list prod").await.len(), 1);

        if place.options().is_empty() {
            mount(&place)
        } else {
            place.put(&key, CONTENT).await
        }
        assert_eq!(offcut.json(RUN).await["files_deleted"], 1);
        assert!(offcut.list("table list prod").await.is_empty());
    }
}

#[tokio::test]
async fn with_no_owner_file_a_due_table_keeps_its_record_while_most_of_what_is_kept_is_missing() {
    let Production { offcut, place } = Production::new().await;
    let key = due_table(&offcut, &place, "t").await;
    unmount(&place);
    place.put("written-meanwhile", CONTENT).await;
    offcut.attempt(RUN).await;
    assert_eq!(offcut.list("table list prod").await.len(), 1);
    mount(&place);
    offcut.ok(RUN).await;
    assert!(!place.exists(&key).await);
}

#[tokio::test]
async fn a_table_whose_files_are_really_gone_loses_its_record() {
    let Production { offcut, place } = Production::new().await;
    place.remove(&due_table(&offcut, &place, "t").await).await;
    offcut.ok(RUN).await;
    assert!(offcut.list("table list prod").await.is_empty());

    // An owner file vouches for a root that holds nothing else.
    let bare = Place::minio().await;
    offcut.create("bare", &bare, "").await;
    for line in
        ["table claim bare t", "table drop bare t --purge", "env own bare --yes", "run bare --inline --yes"]
    {
        offcut.ok(line).await;
    }
    assert!(offcut.list("table list bare").await.is_empty() && files(&bare).await.is_empty());
}
