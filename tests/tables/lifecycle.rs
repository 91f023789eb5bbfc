use std::os::unix::fs::symlink;

use super::*;

#[tokio::test]
async fn a_dropped_table_goes_after_its_undo_period_and_not_before() {
    for lake in disk_and_minio().await {
        let offcut = &lake.offcut;
        let claimed = offcut.json("table claim prod gold.orders").await;
        let location = claimed["location"].as_str().unwrap();
        assert!(
            location.starts_with("managed/gold/orders-") && claimed["url"] == lake.url(location),
            "{claimed}"
        );
        lake.put(&format!("{location}/part")).await;
        assert_eq!(offcut.json("table publish prod gold.orders").await["state"], "live");
        offcut.fails(1, "table claim prod gold.orders", "already").await;
        offcut.ok("table drop prod gold.orders").await;
        // The period was fixed at the drop.
        offcut.ok("env update prod --undo 1h").await;
        lake.wait_days(6).await;
        assert_eq!(lake.run().await["files_deleted"], 0);
        assert!(offcut.ok(&format!("why prod {location}/part")).await.contains("can be restored until"));
        assert_eq!(offcut.json("table undrop prod gold.orders").await["purge_after"], Value::Null);

        offcut.ok("table drop prod gold.orders").await;
        let successor = offcut.ok("table claim prod gold.orders --ttl 3d").await;
        lake.put(&format!("{}/part", successor.trim())).await;
        lake.wait_days(1).await;
        assert_eq!(offcut.json("plan prod").await["totals"]["bytes_to_delete"], 5);
        lake.run().await;
        assert_eq!((lake.files_in(location).await, lake.files_in(successor.trim()).await), (0, 1));
        offcut.ok("table drop prod gold.orders").await;
        offcut.exits(1, "table undrop prod gold.orders").await;
    }
}

#[tokio::test]
async fn a_claim_is_given_up_unless_it_is_renewed() {
    let lake = Lake::on(Place::disk()).await;
    let mut locations = Vec::new();
    for name in ["failed", "slow"] {
        locations.push(lake.offcut.ok(&format!("table claim prod {name}")).await.trim().to_owned());
        lake.put(&format!("{}/part", locations.last().unwrap())).await;
    }
    assert!(lake.orphans("").await.is_empty());
    lake.offcut.ok("table renew prod slow --ttl 2d").await;
    lake.wait_days(1).await;
    lake.offcut.fails(1, "table publish prod failed", "has expired").await;
    lake.run().await;
    assert_eq!((lake.files_in(&locations[0]).await, lake.files_in(&locations[1]).await), (0, 1));
    lake.offcut.ok("table publish prod slow").await;
}

#[tokio::test]
async fn an_external_tables_files_are_never_deleted() {
    let lake = Lake::on(Place::disk()).await;
    let external = lake.orphan("external").await;
    lake.offcut.fails(2, "table register prod t data/t --managed", "cannot be managed").await;
    std::fs::write(lake.offcut.dir.join("tables.csv"), format!("Name;Location\nt;{external}\n")).unwrap();
    lake.offcut.ok("table import prod tables.csv").await;
    assert!(lake.offcut.ok("table import prod tables.csv").await.contains("1 unchanged"));
    lake.offcut.ok("table drop prod t --purge").await;
    let run = lake.run().await;
    assert_eq!(
        [&run["records_deleted"], &run["files_deleted"], &run["scan"]["orphaned_directories"]],
        [1, 0, 1]
    );
    assert_eq!(lake.files_in(&external).await, 2);
}

#[tokio::test]
async fn a_run_counts_orphans_and_deletes_none() {
    for lake in disk_and_minio().await {
        let (purged, orphans) =
            (lake.purged("t1").await, [lake.orphan("a").await, lake.orphan("ns/b").await]);
        let log = lake.offcut.exits(0, "run prod --inline --yes").await.stderr;
        let line =
            "2 table directories under managed/ in the storage of environment prod have no location record";
        assert!(log.contains(line), "{log}");
        assert_eq!(
            [
                lake.files_in(&purged).await,
                lake.files_in(&orphans[0]).await,
                lake.files_in(&orphans[1]).await
            ],
            [0, 2, 2]
        );
    }
}

#[tokio::test]
async fn dropped_tables_that_share_or_nest_go_together_and_count_once() {
    let lake = Lake::on(Place::disk()).await;
    let outer = lake.purged("outer").await;
    let inner = format!("{outer}/inner-{:032x}", 1);
    lake.put(&format!("{inner}/part")).await;
    for (name, location) in [("same", &outer), ("inner", &inner)] {
        lake.offcut.ok(&format!("table register prod {name} {location} --managed")).await;
        assert_eq!(lake.run().await["records_deleted"], 0, "{name} is live");
        if name == "inner" {
            lake.offcut.ok("table drop prod same --purge").await;
            assert_eq!(lake.run().await["records_deleted"], 0);
        }
    }
    lake.offcut.ok("table drop prod inner --purge").await;
    let run = lake.run().await;
    assert_eq!([&run["records_deleted"], &run["files_deleted"]], [3, 3]);
    assert_eq!(lake.place.keys().await, BTreeSet::from(["prod/README".into()]));
}

#[tokio::test]
async fn an_environment_is_deleted_restored_and_at_last_forgotten() {
    let lake = Lake::on(Place::disk()).await;
    let (offcut, table) = (&lake.offcut, lake.orphan("t").await);
    offcut.ok(&format!("table register prod t {table} --managed")).await;
    offcut.fails(2, "env delete prod", "pass --yes").await;
    offcut.fails(1, "env forget prod", "is not deleted").await;
    offcut.ok("env delete prod --yes").await;
    offcut.fails(1, "table claim prod new", "is deleted").await;
    assert_eq!(lake.run().await["files_deleted"], 0);
    offcut.ok("env restore prod").await;
    assert_eq!(offcut.json("table show prod t").await["state"], "live");

    offcut.ok("env delete prod --yes").await;
    offcut.fails(1, "env forget prod", "2 tables").await;
    lake.wait_days(7).await;
    offcut.fails(1, "env restore prod", "undo period").await;
    assert_eq!(lake.run().await["files_deleted"], 2);
    let orphan = lake.orphan("old").await;
    assert_eq!(lake.orphans("--delete --yes --allow-empty-catalog").await[&orphan]["deleted"], true);
    offcut.ok("env forget prod").await;
    assert!(offcut.list("env list").await.is_empty());
    assert_eq!(offcut.audited().await, (4, 20));
}

#[tokio::test]
async fn a_root_moves_only_if_everything_stays_inside_it() {
    let lake = Lake::on(Place::disk()).await;
    let (offcut, top) = (&lake.offcut, lake.place.root());
    offcut.ok("backup add prod s a.tar --taken-at 2026-01-01").await;
    offcut.fails(1, &format!("env update prod --root {top}/next"), "lies outside").await;
    offcut.ok(&format!("env update prod --root {top}")).await;
    assert_eq!(offcut.list("backup list prod").await[0]["location"], "prod/a.tar");
}

#[tokio::test]
async fn links_and_odd_names_lose_nothing_outside_and_leave_no_empty_directory() {
    use std::os::unix::ffi::OsStrExt;
    let lake = Lake::on(Place::disk()).await;
    let top = std::path::PathBuf::from(lake.place.root());
    let (doomed, linked) = (lake.purged("doomed").await, directory("ns/linked"));
    let outside = format!("outside/{}/part", linked.rsplit('/').next().unwrap());
    lake.place.put(&outside, PART).await;
    let inside = top.join("prod").join(&doomed);
    symlink(top.join("outside"), inside.join("link")).unwrap();
    symlink("loop", inside.join("loop")).unwrap();
    std::fs::write(inside.join(std::ffi::OsStr::from_bytes(b"caf\xe9")), PART).unwrap();
    std::fs::create_dir_all(inside.join("empty/deeper")).unwrap();
    symlink(top.join("outside"), top.join("prod/managed/ns")).unwrap();
    lake.offcut.ok(&format!("table register prod linked {linked} --managed")).await;
    lake.offcut.ok("table drop prod linked --purge").await;

    let run = lake.offcut.exits(3, "run prod --inline --yes --output json").await.json();
    assert!(run["failures"][0].as_str().unwrap().contains("link"), "{run}");
    assert!(!inside.exists());
    lake.orphans("--delete --yes").await;
    assert_eq!(
        lake.place.keys().await,
        BTreeSet::from([outside, "prod/README".into(), "prod/managed/ns".into()])
    );
}
