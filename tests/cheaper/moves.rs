//! Moving kept backups to colder classes.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::harness::proxy::{Fate, Request};
use crate::harness::stage::Stage;

const COOL: &str = "--keep-last unlimited --cool-after 30d";
const IN_PARTS: &str = "--option copy_part_mib=5";

fn is_copy(request: &Request) -> bool {
    request.headers.contains_key("x-amz-copy-source")
}

#[tokio::test]
async fn a_moved_object_keeps_its_content_metadata_and_tags_and_moves_once() {
    for (place, flags, class) in
        [(Place::minio().await, ON_MINIO, "REDUCED_REDUNDANCY"), (Place::moto().await, "", "STANDARD_IA")]
    {
        let rig = Rig::on(place, &format!("{flags} {IN_PARTS}"), COOL).await;
        let described = [
            ("content-type", "application/x-tar"),
            ("cache-control", "no-store"),
            ("x-amz-meta-host", "db 1"),
        ];
        let headers = [&described[..], &[("x-amz-tagging", "team=a%20b&tier=gold")]].concat();
        let objects = [("a b+c.tar", MIB), ("d/large", 11 * MIB), ("d/small", 100)];
        for (key, bytes) in objects {
            rig.place.bucket().call((Method::PUT, key), &[], &headers, content(key, bytes).as_bytes()).await;
        }
        rig.add(&[("new.tar", 1)]).await;
        record(&rig.offcut, [backup("a b+c.tar", 40), backup("d/", 50)]).await;

        let plan = rig.offcut.json("plan prod").await;
        assert_eq!(
            (&plan["totals"]["to_move"], &plan["totals"]["bytes_to_move"]),
            (&json!(2), &json!(12 * MIB))
        );
        let item = &rig.items().await["d/"];
        assert_eq!((&item["action"], &item["move_to"]), (&json!("keep"), &json!("cool")));
        assert_eq!(rig.classes().await, json!({}), "a plan moves nothing");

        let run = rig.run().await;
        assert_eq!(
            (&run["files_moved"], &run["files_deleted"], &run["warnings"]),
            (&json!(2), &json!(0), &json!([]))
        );
        assert_eq!(rig.classes().await, json!({ "a b+c.tar": class, "d/large": class }));
        assert!(rig.header("d/large", "etag").await.ends_with("-3\""), "it was copied in three parts");
        for (key, bytes) in objects {
            assert!(rig.place.text(key).await == content(key, bytes), "{key}");
            for (name, value) in described {
                assert_eq!(rig.header(key, name).await, value, "{key}");
            }
            let (_, tags) = rig.place.bucket().call((Method::GET, key), &[("tagging", "")], &[], b"").await;
            assert_eq!(
                BTreeMap::from_iter(elements(&tags, "Key").into_iter().zip(elements(&tags, "Value"))),
                [("team", "a b"), ("tier", "gold")].into()
            );
        }
        assert_eq!(rig.offcut.list("audit list --event LOCATION_MOVED").await.len(), 2);
        assert_eq!(rig.run().await["files_moved"], 0);
        assert_eq!(rig.offcut.list("backup list prod").await.len(), 3);
    }
}

#[tokio::test]
async fn on_azure_a_blob_changes_its_tier_in_place() {
    let rig = Rig::on(Place::azurite().await, "", &format!("{COOL} --archive-after 90d")).await;
    let headers = [("x-ms-blob-type", "BlockBlob"), ("x-ms-meta-host", "db1"), ("x-ms-tags", "tier=gold")];
    rig.place.bucket().call((Method::PUT, "cool"), &[], &headers, content("cool", MIB).as_bytes()).await;
    record(&rig.offcut, [backup("cool", 40)]).await;
    rig.add(&[("new", 1), ("old", 100)]).await;
    assert_eq!(rig.run().await["files_moved"], 2);
    assert_eq!(rig.classes().await, json!({ "cool": "Cool", "old": "Archive" }));
    assert!(rig.place.text("cool").await == content("cool", MIB));
    assert_eq!(
        (rig.header("cool", "x-ms-meta-host").await, rig.header("cool", "x-ms-tag-count").await),
        ("db1".into(), "1".into())
    );
    assert_eq!(rig.run().await["files_moved"], 0);
}

#[tokio::test]
async fn an_object_that_is_overwritten_in_mid_move_is_left_alone() {
    for (place, flags, bytes) in [
        (Place::minio().await, ON_MINIO, MIB),
        (Place::minio().await, ON_MINIO, 11 * MIB),
        (Place::moto().await, "", 11 * MIB),
    ] {
        let rig = Rig::on(place, &format!("{flags} {IN_PARTS}"), COOL).await;
        rig.add(&[("old", 40)]).await;
        rig.place.put("old", content("old", bytes)).await;
        let (proxy, place) = (rig.through_proxy().await, rig.place.clone());
        proxy.decide(move |request| {
            let place = place.clone();
            async move {
                if is_copy(&request) && request.query("partNumber").is_none_or(|number| number == "3") {
                    place.put("old", content("newer", bytes)).await;
                }
                Fate::Pass
            }
        });
        let run = rig.run().await;
        assert_eq!(
            (&run["files_moved"], &run["warnings"]),
            (&json!(0), &json!(["did not move old: it was written to meanwhile"]))
        );
        assert!(rig.place.text("old").await == content("newer", bytes));
        assert_eq!(rig.classes().await, json!({}));
        let (_, uploads) =
            rig.place.bucket().call((Method::GET, ""), &[("uploads", ""), ("prefix", "old")], &[], b"").await;
        assert_eq!(elements(&uploads, "Upload"), [""; 0]);
    }
}

#[tokio::test]
async fn a_blob_that_is_overwritten_as_its_tier_is_set_gets_its_tier_back() {
    let rig = Rig::on(Place::azurite().await, "", COOL).await;
    rig.add(&[("old", 40)]).await;
    let (proxy, place) = (Proxy::before(&rig.place).await, rig.place.clone());
    rig.offcut.set("AZURITE_BLOB_STORAGE_URL", &proxy.endpoint());
    proxy.decide(move |request| {
        let place = place.clone();
        async move {
            if request.headers.get("x-ms-access-tier").is_some_and(|tier| tier == "Cool") {
                place.put("old", "newer").await;
            }
            Fate::Pass
        }
    });
    assert_eq!(rig.run().await["files_moved"], 0);
    assert_eq!((rig.place.text("old").await, rig.classes().await), ("newer".into(), json!({})));
}

#[tokio::test]
async fn a_copy_that_fails_inside_a_200_is_a_failure_and_one_whose_reply_is_lost_counts_once() {
    let rig = Rig::on(Place::moto().await, "", COOL).await;
    rig.add(&[("old", 40)]).await;
    let proxy = rig.through_proxy().await;
    proxy.decide(|request| async move {
        if is_copy(&request) { Fate::error(200, "AccessDenied") } else { Fate::Pass }
    });
    let run = rig.offcut.exits(3, &format!("{RUN} --output json")).await.json();
    assert_eq!((&run["files_moved"], &run["failure_count"]), (&json!(0), &json!(1)));

    let is_lost = AtomicBool::new(false);
    proxy.decide(move |request| {
        std::future::ready(if is_copy(&request) && !is_lost.swap(true, Ordering::SeqCst) {
            Fate::LoseReply
        } else {
            Fate::Pass
        })
    });
    assert_eq!(rig.run().await["files_moved"], 1);
}

#[tokio::test]
async fn nothing_moves_that_would_expire_within_the_minimum_or_that_must_stay_readable() {
    let rules = "--keep-last unlimited --max-age 400d --cool-after 30d --cold-after 60d --archive-after 100d";
    let rig = Rig::on(Place::moto().await, "", rules).await;
    rig.add(&[
        ("days-390", 390),
        ("days-350", 350),
        ("days-300", 300),
        ("days-150", 150),
        ("held", 149),
        ("base", 140),
        ("newest", 130),
    ])
    .await;
    let mut newest = backup("newest", 130);
    newest["parent"] = json!("base");
    record(&rig.offcut, [newest]).await;
    rig.offcut.ok("hold add prod held --reason audit").await;
    let verdicts = async || {
        Vec::from_iter(
            rig.items().await.into_values().map(|item| (item["action"].clone(), item["rule"].clone())),
        )
    };
    let before = verdicts().await;
    assert!(
        rig.items().await["days-390"]["reason"].as_str().unwrap().contains("may expire within the 30 days")
    );

    rig.run().await;
    let (cool, cold) = ("STANDARD_IA", "GLACIER_IR");
    assert_eq!(
        rig.classes().await,
        json!({ "days-350": cool, "days-300": cold, "days-150": "DEEP_ARCHIVE", "base": cold, "newest": cold })
    );
    assert_eq!(verdicts().await, before);

    // A newer backup frees those two for the archive, but they have yet to serve their time where they are.
    rig.add(&[("today", 0)]).await;
    assert!(rig.items().await["base"]["reason"].as_str().unwrap().contains("not yet had the 90 days"));
    rig.offcut.ok("policy set p --keep-last unlimited --cool-after 30d").await;
    assert_eq!(rig.items().await["days-150"]["move_to"], Value::Null, "nothing moves to a warmer class");
}

#[tokio::test]
async fn on_expiry_archive_deletes_nothing_and_keeps_the_newest_good_backup_readable() {
    let rig = Rig::on(Place::moto().await, "", "--keep-last 1 --max-age 5d --on-expiry archive").await;
    rig.add(&[("old", 30), ("good", 20), ("missing", 10)]).await;
    rig.place.remove("missing").await;
    let run = rig.run().await;
    assert_eq!((&run["files_moved"], &run["records_deleted"]), (&json!(1), &json!(0)));
    assert_eq!(rig.classes().await, json!({ "old": "DEEP_ARCHIVE" }));
    assert_eq!(rig.items().await["old"]["rule"], "archived");
    rig.offcut.fails(2, "policy set p --keep-last 1", "pass --yes").await;
}

#[tokio::test]
async fn a_new_increment_on_an_archived_base_does_not_send_the_last_readable_backup_offline() {
    let rig = Rig::on(Place::moto().await, "", "--keep-last 1 --on-expiry archive").await;
    rig.add(&[("base", 50), ("full", 40)]).await;
    rig.run().await;
    let mut increment = backup("increment", 1);
    increment["parent"] = json!("base");
    rig.place.put("increment", content("increment", MIB)).await;
    record(&rig.offcut, [increment]).await;
    assert!(rig.run().await["warnings"].to_string().contains("base takes hours to read"));
    assert_eq!(rig.classes().await, json!({ "base": "DEEP_ARCHIVE" }));
}

#[tokio::test]
async fn what_changes_after_the_sweep_stops_a_move() {
    for (change, is_marked) in [
        ("backup remove prod new", false),
        ("policy set p --keep-last unlimited", false),
        ("env update prod --class archive=GLACIER", false),
        ("hold add prod old --reason audit", true),
        ("env update prod --mode paused", true),
    ] {
        let rig = Rig::on(Place::moto().await, "", "--keep-last unlimited --archive-after 30d").await;
        rig.add(&[("old", 40), ("new", 1)]).await;
        let mut stage = Stage::begin(&rig.offcut, "prod", &rig.place).await;
        stage.before("delete").await;
        let pause = if is_marked { Some(stage.after_the_mark().await) } else { None };
        rig.offcut.ok(change).await;
        if let Some(pause) = pause {
            pause.resume().await;
        }
        assert_eq!(stage.finish().await.files_moved, 0, "{change}");
        assert_eq!(rig.classes().await, json!({}), "{change}");
    }
}

#[tokio::test]
async fn a_move_whose_worker_dies_is_finished_by_another_and_counted_once() {
    let rig = Rig::on(Place::moto().await, "", COOL).await;
    rig.place.put_many(["d/1", "d/2", "d/3"], content("d", MIB)).await;
    record(&rig.offcut, [backup("d/", 40)]).await;
    let proxy = rig.through_proxy().await;
    let (reached, mut is_reached) = tokio::sync::mpsc::unbounded_channel();
    proxy.decide(move |request| {
        let stalls = is_copy(&request) && request.uri.path().ends_with("/d/2") && reached.send(()).is_ok();
        std::future::ready(if stalls { Fate::Stall } else { Fate::Pass })
    });
    let mut first = rig.offcut.service("worker --lease 2s").await;
    let run = rig.offcut.json("run prod --yes --detach").await;
    is_reached.recv().await;
    first.kill().await;
    proxy.pass_all();
    let _second = rig.offcut.service("worker --lease 2s").await;
    let run = rig.offcut.ended(&run).await;
    assert_eq!(
        (&run["state"], &run["files_moved"], &run["bytes_moved"]),
        (&json!("succeeded"), &json!(3), &json!(3 * MIB))
    );
}

#[tokio::test]
async fn neither_a_second_run_nor_an_erasure_touches_a_backup_while_it_moves() {
    let rig = Rig::on(Place::minio().await, ON_MINIO, COOL).await;
    rig.add(&[("old", 40)]).await;
    let mut stage = Stage::begin(&rig.offcut, "prod", &rig.place).await;
    let pause = stage.after_the_mark().await;
    let second = pause.overtaken_by(Stage::begin(&rig.offcut, "prod", &rig.place).await).await;
    assert!(second.files_moved == 0 && second.warnings.concat().contains("or a move"), "{second:?}");
    let receipt = rig.offcut.exits(3, "site erase prod shop --yes --output json").await.json();
    assert_eq!((&receipt["files_deleted"], &receipt["remaining"][0]["location"]), (&json!(0), &json!("old")));
    rig.add(&[("old", 40)]).await;
    pause.resume().await;
    stage.finish().await;
    assert_eq!(rig.offcut.json("site erase prod shop --yes").await["files_deleted"], 1);
}

#[tokio::test]
async fn a_listing_by_name_moves_and_one_by_modification_time_does_not() {
    let rig = Rig::on(Place::minio().await, ON_MINIO, COOL).await;
    for day in ["2020-01-01", "2020-01-02"] {
        rig.place
            .put_aged(
                &format!("db-{day}.tar"),
                content(day, MIB),
                format!("{day}T00:00:00Z").parse().unwrap(),
            )
            .await;
    }
    let source = |time_from: &str| {
        std::fs::write(
            rig.offcut.dir.join("source.toml"),
            format!("[listing]\npolicy = 'p'\ntime_from = '{time_from}'"),
        )
        .unwrap();
        "source set prod --file source.toml"
    };
    rig.offcut.ok(source("mtime")).await;
    let run = rig.run().await;
    assert!(run["files_moved"] == 0 && run["warnings"].to_string().contains("modification time"), "{run}");
    rig.offcut.ok(source("name")).await;
    assert_eq!((&rig.run().await["files_moved"], &rig.run().await["files_moved"]), (&json!(2), &json!(0)));
    rig.offcut.fails(2, source("mtime"), "reset their modification times").await;
}

#[tokio::test]
async fn on_disk_the_plan_says_that_there_are_no_classes() {
    let rig = Rig::on(Place::disk(), "", "--keep-last 1 --on-expiry archive").await;
    rig.add(&[("old", 40), ("new", 1)]).await;
    assert!(rig.offcut.ok("plan prod").await.contains("local disk has no storage classes"));
    assert_eq!(rig.run().await["files_deleted"], 0);
    for (line, cause) in [
        ("policy set p --keep-last 1 --cool-after 60d --cold-after 30d", "not longer than cool_after"),
        ("env update prod --class warm=X", "cool, cold or archive"),
        ("env update prod --class 'cool=a b'", "not a class's name"),
        ("env update prod --class cool=standard", "name a colder one"),
        ("env update prod --stale-uploads 0s", "every upload under way"),
    ] {
        rig.offcut.fails(2, line, cause).await;
    }
}
