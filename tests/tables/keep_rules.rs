//! Each rule keeps a directory, both as a dropped table and as an orphan, while its plain neighbour goes.

use super::*;

enum Shown {
    Not,
    /// With a reason that holds this text.
    Kept(&'static str),
}
use Shown::{Kept, Not};

/// Each line is run with `DIR` and `URL` standing for the directory, `UPPER` and `ESCAPED` for other spellings
/// of it, and `NAME` for a new name. The environment `other` shares the root.
const RULES: [(&[&str], Shown); 14] = [
    (&["table register prod NAME DIR"], Not),
    (&["table register prod NAME DIR --managed"], Not),
    (&["table register other NAME URL/data"], Not),
    (&["table register other NAME DIR --managed", "table drop other NAME"], Not),
    (&["table register prod NAME DIR/", "table drop prod NAME"], Not),
    (&["backup add other NAME DIR/data/0.parquet --taken-at 2026-01-01"], Not),
    (&["env create NAME --root URL/data OPTIONS"], Not),
    (&["env create NAME --root URL OPTIONS", "env delete NAME --yes"], Not),
    (&["hold add prod DIR --reason lawsuit"], Kept("lawsuit")),
    (&["hold add other URL/data/0.parquet --reason lawsuit"], Kept("lawsuit")),
    (&["table register other NAME UPPER"], Kept("/MANAGED/")),
    (&["table register other NAME ESCAPED"], Kept("/%6danaged/")),
    (&["table register other NAME tmp/../DIR"], Kept("/tmp/../managed/")),
    (&["table register other NAME managed//../DIR"], Kept("managed//../")),
];

async fn each_rule_keeps_its_directory(lake: Lake) {
    lake.environment("other", "prod/").await;
    let options: String =
        lake.place.options().iter().map(|(key, value)| format!(" --option {key}={value}")).collect();
    let mut kept = Vec::new();
    for (number, (lines, _)) in RULES.iter().enumerate() {
        let pair = [lake.purged(&format!("t{number}")).await, lake.orphan(&format!("o{number}")).await];
        for (at, directory) in pair.iter().enumerate() {
            for line in *lines {
                let line = line.replace("NAME", &format!("n{number}-{at}")).replace("OPTIONS", &options);
                let line = line.replace("URL", &lake.url(directory)).replace("DIR", directory);
                let escaped = directory.replacen('m', "%6d", 1);
                lake.offcut
                    .ok(&line.replace("UPPER", &directory.to_uppercase()).replace("ESCAPED", &escaped))
                    .await;
            }
        }
        kept.push(pair);
    }
    // The name of this table's directory only starts like another's.
    let neighbours = [lake.purged("t").await, lake.orphan("o").await];
    lake.put(&format!("{}0/part", neighbours[0])).await;
    lake.offcut.ok(&format!("table register prod longer {}0", neighbours[0])).await;

    let log = lake.offcut.exits(0, "run prod --inline --yes").await.stderr;
    let listed = lake.orphans("--delete --yes").await;
    for ([table, orphan], (lines, shown)) in kept.iter().zip(RULES) {
        assert_eq!((lake.files_in(table).await, lake.files_in(orphan).await), (2, 2), "{lines:?}");
        assert!(log.contains(&format!("The table location sweep left {table} alone: ")), "{lines:?}: {log}");
        match shown {
            Not => assert!(!listed.contains_key(orphan), "{lines:?}"),
            Kept(reason) => {
                assert!(listed[orphan]["kept_because"].as_str().unwrap().contains(reason), "{listed:#?}")
            }
        }
    }
    assert_eq!((lake.files_in(&neighbours[0]).await, lake.files_in(&neighbours[1]).await), (0, 0));
    assert_eq!(lake.files_in(&format!("{}0", neighbours[0])).await, 1);

    // A dropped external table and a deleted environment let go when their undo periods end.
    lake.wait_days(7).await;
    lake.run().await;
    lake.orphans("--delete --yes").await;
    for directory in kept[4].iter().chain(&kept[7]) {
        assert_eq!(lake.files_in(directory).await, 0, "{directory}");
    }
    // A dropped managed table's own environment purges it.
    assert_eq!(lake.files_in(&kept[3][0]).await, 2);
    assert_eq!(lake.offcut.json("run other --inline --yes").await["files_deleted"], 4);
}

#[tokio::test]
async fn each_rule_keeps_its_directory_on_disk() {
    each_rule_keeps_its_directory(Lake::on(Place::disk()).await).await;
}

#[tokio::test]
async fn each_rule_keeps_its_directory_on_minio() {
    each_rule_keeps_its_directory(Lake::on(Place::minio().await).await).await;
}

#[tokio::test]
async fn a_root_that_shares_or_surrounds_keeps_nothing_and_one_at_managed_keeps_all() {
    for lake in disk_and_minio().await {
        lake.environment("sharing", "prod/").await;
        lake.environment("surrounding", "").await;
        let first = lake.orphan("first").await;
        assert_eq!(lake.orphans("--delete --yes").await[&first]["deleted"], true);

        lake.wait_days(1).await;
        lake.environment("inside", "prod/managed").await;
        let (orphan, table) = (lake.orphan("second").await, lake.purged("t").await);
        lake.offcut.ok("env delete inside --yes").await;
        assert!(lake.orphans("--delete --yes").await.is_empty());
        assert_eq!(lake.run().await["files_deleted"], 0);
        lake.wait_days(7).await;
        lake.run().await;
        lake.orphans("--delete --yes").await;
        assert_eq!((lake.files_in(&orphan).await, lake.files_in(&table).await), (0, 0));
    }
}

#[tokio::test]
async fn a_root_inside_anothers_unrecorded_area_keeps_everything() {
    let areas =
        [("raw/x/", Place::disk()), ("artifacts/x/", Place::minio().await), ("_artifacts/", Place::disk())];
    for (prefix, place) in areas {
        let lake = Lake::below(place, prefix).await;
        lake.environment("outer", "").await;
        let (orphan, table) = (lake.orphan("o").await, lake.purged("t").await);
        let reason = lake.orphans("--delete --yes").await[&orphan]["kept_because"].to_string();
        assert!(reason.contains("move the environment to its own root"), "{reason}");
        lake.run().await;
        assert_eq!((lake.files_in(&orphan).await, lake.files_in(&table).await), (2, 2));
        lake.offcut.ok("env delete outer --yes").await;
        lake.wait_days(7).await;
        assert_eq!(lake.run().await["files_deleted"], 2);
    }
}

#[tokio::test]
async fn a_link_made_after_the_table_was_registered_protects_its_target() {
    let lake = Lake::on(Place::disk()).await;
    let (target, neighbour, top) =
        (lake.orphan("target").await, lake.orphan("neighbour").await, lake.place.root());
    lake.offcut.ok(&format!("table register prod t {top}/link/data")).await;
    std::os::unix::fs::symlink(format!("prod/{target}"), format!("{top}/link")).unwrap();
    assert!(
        lake.orphans("--delete --yes").await[&target]["kept_because"]
            .as_str()
            .unwrap()
            .contains("/link/data")
    );
    assert_eq!((lake.files_in(&target).await, lake.files_in(&neighbour).await), (2, 0));
    std::fs::remove_file(format!("{top}/link")).unwrap();
    assert_eq!(lake.orphans("--delete --yes").await[&target]["deleted"], true);
}

#[tokio::test]
async fn a_file_url_with_no_single_reading_keeps_all_of_local_disk() {
    let lake = Lake::on(Place::disk()).await;
    let orphan = lake.orphan("o").await;
    lake.offcut.ok("table register prod vague file://data/x").await;
    assert!(
        lake.orphans("--delete --yes").await[&orphan]["kept_because"]
            .as_str()
            .unwrap()
            .contains("file://data/x")
    );
    lake.offcut.ok("table drop prod vague --purge").await;
    assert_eq!(lake.orphans("--delete --yes").await[&orphan]["deleted"], true);
}

#[tokio::test]
async fn one_new_file_keeps_an_old_directory_and_only_table_directories_are_candidates() {
    for lake in disk_and_minio().await {
        let (recent, old) = (lake.orphan("recent").await, lake.orphan("a/b/old").await);
        lake.place.put(&format!("prod/{recent}/data/1.parquet"), PART).await;
        lake.put(&format!("{old}/nested-{:032x}/part", 1)).await;
        let upper = directory("t").to_uppercase().replace("MANAGED", "managed");
        let others = [
            "managed/plain/part".into(),
            format!("{upper}/part"),
            directory("file"),
            format!("x/{old}/part"),
        ];
        for key in &others {
            lake.put(key).await;
        }
        lake.place.put(&format!("prod/{}/", directory("empty")), "").await;
        assert_eq!(lake.orphans("--older-than 41d").await[&old]["recent"], true);
        let listed = lake.orphans("--delete --yes").await;
        assert_eq!(Vec::from_iter(listed.keys()), [&old, &recent]);
        assert_eq!(
            [&listed[&recent]["recent"], &listed[&recent]["deleted"], &listed[&old]["deleted"]],
            [true, false, true]
        );
        assert_eq!((lake.files_in(&recent).await, lake.files_in(&old).await), (3, 0));
        for key in others {
            assert!(lake.place.exists(&format!("prod/{key}")).await, "{key}");
        }
    }
}
