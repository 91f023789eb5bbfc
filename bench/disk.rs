//! Rows on local disk.

use serde_json::Value;

use crate::Bench;
use crate::data::{self, BYSTANDER, DELETE_ORPHANS, NIGHTS, RUN};
use crate::figures::{Row, Sample, timed};
use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::servers::drop_database;

async fn lake(bench: &Bench, directories: usize, files: usize) -> (Instance, Place) {
    let (offcut, place) = (bench.instance().await, Place::disk());
    offcut.create("prod", &place, "").await;
    data::register_tables(&offcut, 100).await;
    data::write(&place, &data::orphans(directories, files));
    (offcut, place)
}

pub async fn delete_orphans(bench: &Bench, line: &str, directories: usize, files: usize) -> Sample {
    let (offcut, place) = lake(bench, directories, files).await;
    let (sample, _) = timed(&offcut, &line.replace("ROOT", &place.root())).await;
    data::assert_left(&place, [BYSTANDER.into()]).await;
    sample
}

pub async fn delete_and_list(bench: &Bench) {
    let mut row = Row::new("Delete 2,000 orphaned directories of 100 files, local");
    for _ in 0..bench.rounds {
        row.add("offcut", delete_orphans(bench, DELETE_ORPHANS, 2000, 100).await);
        for peer in ["rm -rf", "rmz -f", "rclone purge"] {
            row.add(peer, delete_orphans(bench, &format!("{peer} ROOT/managed"), 2000, 100).await);
        }
    }
    drop(row);
    let ((offcut, place), mut row) = (lake(bench, 2000, 100).await, Row::new("List them"));
    for _ in 0..bench.rounds {
        let (sample, listed) = timed(&offcut, "offcut env orphaned-locations prod").await;
        assert!(listed.contains("2,000 directories with no record (200,000 files"));
        row.add("offcut", sample);
        row.add("du -sb", timed(&offcut, &format!("du -sb {}/managed", place.root())).await.0);
    }
    std::fs::remove_dir_all(place.root()).unwrap();
}

pub async fn more_directories(bench: &Bench) {
    let mut row = Row::new("Ten times the orphaned directories, of 10 files each, local");
    for _ in 0..bench.rounds {
        for directories in [20_000, 2000] {
            row.add(
                &format!("{directories} directories"),
                delete_orphans(bench, DELETE_ORPHANS, directories, 10).await,
            );
        }
    }
}

pub async fn more_sites(bench: &Bench) {
    let mut row = Row::new("Ten times the sites, of 35 backups with one due, local");
    for sites in [20_000, 2000] {
        let (offcut, place) = (bench.instance().await, Place::disk());
        offcut.create("prod", &place, "").await;
        data::write(&place, &data::archives(sites, NIGHTS - 1));
        data::record_nights(&offcut, sites, 0..NIGHTS - 1).await;
        for _ in 0..bench.rounds {
            data::lift_fences(&offcut).await;
            data::record_nights(&offcut, sites, NIGHTS - 1..NIGHTS).await;
            data::write(&place, &Vec::from_iter((0..sites).map(|site| data::archive(site, NIGHTS - 1))));
            row.add(&format!("{sites} sites"), timed(&offcut, RUN).await.0);
            data::assert_left(&place, data::archives(sites, NIGHTS - 1)).await;
        }
        std::fs::remove_dir_all(place.root()).unwrap();
    }
}

pub async fn undo(bench: &Bench) {
    let mut row = Row::new("100,000 backups of 1,000 sites, local");
    for trash in ["7d", "off"].repeat(bench.rounds) {
        let (offcut, place) = (bench.instance().await, Place::disk());
        offcut.create("prod", &place, &format!("--brake off --trash {trash}")).await;
        offcut.ok("policy set one --keep-last 1").await;
        data::write(&place, &data::archives(1000, 101));
        data::export(&offcut, 1000, 0..101, &["one"]);
        offcut.ok("backup import prod backups.csv").await;
        let (sample, run) = timed(&offcut, RUN).await;
        if trash == "off" {
            row.add("delete", sample);
            data::assert_left(&place, data::archives(1000, 1)).await;
        } else {
            let run: Value = serde_json::from_str(&run).unwrap();
            let undo = format!("offcut runs undo {} --yes", run["id"].as_str().unwrap());
            row.add("undo", timed(&offcut, &undo).await.0);
            row.add("trash", sample);
            assert_eq!(
                (&run["files_trashed"], offcut.count("SELECT count(*) FROM backups").await),
                (&100_000.into(), 101_000)
            );
            data::assert_left(&place, data::archives(1000, 101)).await;
        }
        std::fs::remove_dir_all(place.root()).unwrap();
    }
}

/// The time of the import, and of the run.
async fn import_and_run(offcut: Instance) -> [Sample; 2] {
    let place = Place::disk();
    offcut.create("prod", &place, "--brake off").await;
    data::write(&place, &data::archives(1000, 400));
    data::export(&offcut, 1000, 0..400, &["express", "pro"]);
    let (import, _) = timed(&offcut, "offcut backup import prod backups.csv").await;
    let (run, ended) = timed(&offcut, RUN).await;
    let records = offcut.list("backup list prod").await;
    let deleted = serde_json::from_str::<Value>(&ended).unwrap()["files_deleted"].as_u64().unwrap();
    assert!(deleted as usize + records.len() == 400_000 && (44_000..49_000).contains(&records.len()));
    data::assert_left(&place, records.iter().map(|record| record["location"].as_str().unwrap().into())).await;
    std::fs::remove_dir_all(place.root()).unwrap();
    [import, run]
}

pub async fn first_cleanup(bench: &Bench) {
    let mut row = Row::new("A first cleanup: 1,000 sites of 400 backups, half Express and half Pro, local");
    for release in ["this release", "the first release"].repeat(bench.rounds) {
        let offcut =
            if release == "this release" { bench.instance().await } else { bench.first_release().await };
        let database_url = offcut.database_url.clone();
        let [import, run] = import_and_run(offcut).await;
        row.add(release, Sample { seconds: import.seconds + run.seconds, ..Sample::default() });
        row.add(&format!("{release}, import"), import);
        row.add(&format!("{release}, run"), run);
        drop_database(&database_url).await;
    }
}
