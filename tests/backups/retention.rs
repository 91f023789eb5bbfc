//! What a run keeps, and what it deletes.

use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::cases;

#[tokio::test]
async fn plans_keep_what_the_editions_sql_keeps() {
    let host = Host::on(Place::disk()).await;
    let (cases, mut csv) = (cases::editions(), "site,location,taken_at,status,policy\n".to_owned());
    let mut by_time = BTreeMap::<_, Vec<usize>>::new();
    for (site, case) in cases.iter().enumerate() {
        by_time.entry(case.as_of).or_default().push(site);
        for backup in &case.backups {
            host.place.put(&format!("{site}/{}", backup.name), ARCHIVE).await;
            csv += &format!(
                "{site},{site}/{},{},{},{}\n",
                backup.name, backup.taken_at, backup.status, case.policy
            );
        }
    }
    std::fs::write(host.offcut.dir.join("all.csv"), csv).unwrap();
    host.offcut.ok("backup import prod all.csv").await;
    for (as_of, sites) in by_time {
        let flags: String = sites.iter().map(|site| format!(" --site {site}")).collect();
        let plan = host.offcut.json(&format!("plan prod --as-of {}{flags}", as_of.to_rfc3339())).await;
        let kept = plan["items"].as_array().unwrap().iter().filter(|item| item["action"] == "keep");
        let kept: BTreeSet<_> = kept.map(|item| item["location"].as_str().unwrap().to_owned()).collect();
        let expected =
            sites.iter().flat_map(|&site| cases[site].keep.iter().map(move |name| format!("{site}/{name}")));
        assert_eq!(kept, expected.collect(), "as of {as_of}");
    }
}

async fn a_run_deletes_what_is_due_and_counts_it_once(place: Place) {
    let host = Host::on(place).await;
    host.fill(3, 5).await;
    host.place.put("backups/s0/by-hand.tar", "x").await;
    let run = host.run().await;
    assert_eq!([&run["records_deleted"], &run["files_deleted"], &run["bytes_deleted"]], [9, 9, 45]);
    assert_eq!([&run["scan"]["files"], &run["scan"]["unrecorded_files"]], [7, 1]);
    assert_eq!(host.records().await, keys(3, 2));
    assert_eq!(host.place.keys().await, with(keys(3, 2), &["backups/s0/by-hand.tar"]));
    assert_eq!(host.run().await["files_deleted"], 0);
    assert_eq!(host.offcut.audited().await, (9, 45));
}

#[tokio::test]
async fn a_run_works_on_azurite() {
    a_run_deletes_what_is_due_and_counts_it_once(Place::azurite().await).await;
}

#[tokio::test]
async fn a_run_works_through_the_gcs_client() {
    a_run_deletes_what_is_due_and_counts_it_once(Place::gcs().await).await;
}

#[tokio::test]
async fn a_preview_writes_nothing_and_agrees_with_the_run() {
    let host = Host::with(2, 4).await;
    let audit = host.offcut.list("audit list").await;
    let plan = host.offcut.json("plan prod").await;
    host.offcut.ok("why prod backups/s0/4.tar").await;
    host.offcut.fails(2, "run prod --inline", "pass --yes").await;
    host.holds(keys(2, 4)).await;
    assert_eq!(host.offcut.list("audit list").await, audit);
    host.run().await;
    let kept = plan["items"].as_array().unwrap().iter().filter(|item| item["action"] == "keep");
    host.holds(kept.map(|item| item["location"].as_str().unwrap().to_owned()).collect()).await;
    assert_eq!([&plan["totals"]["delete"], &plan["totals"]["bytes_to_delete"]], [4, 20]);
}

#[tokio::test]
async fn the_hosts_time_zone_changes_no_plan() {
    let host = Host::on(Place::disk()).await;
    host.offcut.ok("policy set two --keep-daily 2 --timezone America/New_York").await;
    for time in
        ["2026-03-07T04:30:00Z", "2026-03-08T04:30:00Z", "2026-03-08T05:30:00Z", "2026-03-09T03:30:00Z"]
    {
        host.place.put(time, ARCHIVE).await;
        host.offcut.ok(&format!("backup add prod s {time} --taken-at {time} --policy two")).await;
    }
    for zone in ["UTC", "Pacific/Kiritimati", "America/Los_Angeles"] {
        host.offcut.set("TZ", zone);
        let plan = host.offcut.json("plan prod --as-of 2026-03-10").await;
        let actions = Vec::from_iter(plan["items"].as_array().unwrap().iter().map(|item| &item["action"]));
        assert_eq!(actions, ["delete", "keep", "delete", "keep"], "{zone}");
    }
}

#[tokio::test]
async fn a_site_with_an_unknown_policy_is_skipped_and_the_others_go_on() {
    let host = Host::with(2, 3).await;
    host.offcut.count("WITH s AS (UPDATE sites SET policy = 'gold' WHERE name = 's0' RETURNING 1) SELECT count(*) FROM s").await;
    let run = host.run().await;
    assert!(
        run["warnings"][0].as_str().unwrap().contains(r#"site "s0" is skipped: there is no policy "gold""#),
        "{run}"
    );
    host.holds(with(keys(2, 2), &["backups/s0/3.tar"])).await;
}

#[tokio::test]
async fn a_missing_or_empty_keeper_is_stood_in_for() {
    let host = Host::with(3, 4).await;
    host.place.remove("backups/s0/1.tar").await;
    host.place.put("backups/s1/2.tar", "").await;
    let run = host.run().await;
    assert_eq!(host.records().await, with(keys(3, 2), &["backups/s0/3.tar", "backups/s1/3.tar"]));
    let expected = [
        r#"site "s0": the kept backup backups/s0/1.tar is missing from storage"#,
        r#"site "s1": the kept backup backups/s1/2.tar is empty"#,
    ];
    assert_eq!(run["warnings"], json!(expected));
}

#[tokio::test]
async fn a_site_with_no_archive_present_is_left_alone() {
    let host = Host::with(2, 3).await;
    std::fs::remove_dir_all(format!("{}/backups/s0", host.place.root())).unwrap();
    assert!(host.run().await["warnings"][0].as_str().unwrap().contains("none of its archives"));
    assert_eq!(host.records().await, with(keys(2, 2), &["backups/s0/3.tar"]));
}

#[tokio::test]
async fn a_site_with_no_archive_present_keeps_its_records_even_if_its_policy_keeps_none() {
    let host = Host::with(1, 2).await;
    host.offcut.ok("policy set brief --keep-last 1 --max-age 1d").await;
    host.offcut.ok("backup add prod gone gone/1.tar --policy brief --taken-at 2020-01-01").await;
    assert_eq!(host.run().await["records_deleted"], 0);
    assert_eq!(host.records().await, with(keys(1, 2), &["gone/1.tar"]));
}

#[tokio::test]
async fn an_expired_record_whose_archive_is_gone_goes_with_the_others() {
    let host = Host::with(1, 5).await;
    host.place.remove("backups/s0/4.tar").await;
    let run = host.run().await;
    assert_eq!([&run["records_deleted"], &run["files_deleted"]], [3, 2]);
    host.holds(keys(1, 2)).await;
}

#[tokio::test]
async fn a_kept_backup_protects_its_other_spelling() {
    let host = Host::with(1, 3).await;
    host.add([("s0", "Site/a.tar", 9), ("other", "site/a.tar", 1)]).await;
    let run = host.run().await;
    assert!(
        run["warnings"][0].as_str().unwrap().contains("/site/a.tar is a backup of the site \"other\""),
        "{run}"
    );
    host.holds(with(keys(1, 2), &["Site/a.tar", "site/a.tar"])).await;
}

#[tokio::test]
async fn a_held_backup_survives_every_way_of_deleting() {
    let host = Host::with(1, 4).await;
    host.offcut.ok("hold add prod BACKUPS/s0/4.tar --reason dispute").await;
    host.offcut.ok("policy set two --keep-last 2 --max-age 60h --yes").await;
    host.offcut.ok("run prod --site s0 --inline --yes --approve").await;
    host.run().await;
    host.holds(with(keys(1, 2), &["backups/s0/4.tar"])).await;
    assert!(host.offcut.ok("why prod backups/s0/4.tar").await.contains("dispute"));

    host.offcut.ok("backup remove prod backups/s0/4.tar").await;
    host.place.put_aged("backups/s0/4.tar", ARCHIVE, Utc::now() - TimeDelta::days(99)).await;
    host.offcut.ok("backup unrecorded prod --prefix backups --delete --yes").await;
    assert!(host.place.exists("backups/s0/4.tar").await);
    host.offcut.ok("hold remove prod BACKUPS/s0/4.tar").await;
    host.offcut.ok("backup unrecorded prod --prefix backups --delete --yes").await;
    host.holds(keys(1, 2)).await;
}

#[tokio::test]
async fn due_records_that_overlap_go_in_one_run_even_from_different_pages() {
    let host = Host::with(2, 2).await;
    // So many in between put `s0` and `s1` on different pages.
    let filler: String = (0..5000).map(|n| format!("s0-filler,filler/{n},{}\n", ago(1))).collect();
    std::fs::write(host.offcut.dir.join("filler.csv"), format!("site,location,taken_at\n{filler}")).unwrap();
    host.offcut.ok("backup import prod filler.csv --policy two").await;
    host.offcut.ok(&format!("backup add prod s0-filler filler/new --taken-at {}", ago(0))).await;
    host.offcut.ok(&format!("backup add prod s0-filler filler/old --taken-at {}", ago(9))).await;
    host.add([("s0", "Old.tar", 9), ("s1", "old.tar", 9), ("s0", "outer/", 8), ("s1", "outer/inner.tar", 8)])
        .await;
    host.add([("s0", "both/", 7), ("s0", "both/part.tar", 6)]).await;
    let run = host.run().await;
    assert_eq!([&run["records_deleted"], &run["files_deleted"]], [6, 6], "{run}");
    assert_eq!(host.place.keys().await, keys(2, 2));
}

#[tokio::test]
async fn of_two_environments_that_record_one_file_the_last_takes_it() {
    let host = Host::with(1, 3).await;
    host.offcut.create("copy", &host.place, "--brake off").await;
    host.offcut.ok("backup import copy backups.csv --policy pro").await;
    assert_eq!(host.run().await["records_deleted"], 0);
    host.offcut.ok("site set copy s0 --policy two --yes").await;
    let first = host.run().await;
    assert_eq!([&first["records_deleted"], &first["files_deleted"]], [1, 0]);
    assert_eq!(host.offcut.json("run copy --inline --yes").await["files_deleted"], 1);
    host.holds(keys(1, 2)).await;
}

#[tokio::test]
async fn an_archive_that_a_kept_link_points_at_stays() {
    let host = Host::with(1, 4).await;
    host.place.remove("backups/s0/1.tar").await;
    std::os::unix::fs::symlink("4.tar", format!("{}/backups/s0/1.tar", host.place.root())).unwrap();
    host.run().await;
    host.holds(with(keys(1, 2), &["backups/s0/4.tar"])).await;
}
