//! How time and memory grow with one site's backups, a listing's files, and the environments that have sources.

use std::time::Instant;

use chrono::{TimeDelta, Utc};
use offcut_producer::request::{self, Request};
use offcut_shared::records::environments;
use serde_json::Value;

use crate::Bench;
use crate::data::{self, RUN};
use crate::figures::{Row, Sample, timed};
use crate::harness::instance::{Instance, eventually};
use crate::harness::place::Place;
use crate::harness::servers::{drop_database, execute, fresh_database_on};

/// A backup for each hour up to now, with its time in its name, and that time.
fn hourly(series: usize, hours: usize) -> impl Iterator<Item = (String, String)> {
    let now = Utc::now();
    (1..=hours as i64).map(move |hours_ago| {
        let time = now - TimeDelta::hours(hours_ago);
        (format!("dumps/s{series}/db-{}.tar", time.format("%Y-%m-%dT%H%M")), time.to_rfc3339())
    })
}

/// Times a run that must delete so many files.
async fn run(offcut: &Instance, place: Place, due: usize) -> Sample {
    let (sample, run) = timed(offcut, RUN).await;
    assert_eq!(serde_json::from_str::<Value>(&run).unwrap()["files_deleted"], due, "{run}");
    std::fs::remove_dir_all(place.root()).unwrap();
    sample
}

pub async fn larger_site(bench: &Bench) {
    let mut row = Row::new("Ten times the backups in one site, of which all but 100 are due, local");
    for count in [40_000, 4000].repeat(bench.rounds) {
        let (offcut, place) = (bench.instance().await, Place::disk());
        offcut.create("prod", &place, "--brake off").await;
        offcut.ok("policy set hundred --keep-last 100").await;
        let backups = Vec::from_iter(hourly(0, count));
        data::write(&place, &Vec::from_iter(backups.iter().map(|(key, _)| key.clone())));
        let rows = String::from_iter(backups.iter().map(|(key, time)| format!("shop,{key},{time}\n")));
        std::fs::write(offcut.dir.join("backups.csv"), format!("site,location,taken_at\n{rows}")).unwrap();
        offcut.ok("backup import prod backups.csv --policy hundred").await;
        row.add(&format!("{count} backups"), run(&offcut, place, count - 100).await);
        drop_database(&offcut.database_url).await;
    }
}

pub async fn more_listed_files(bench: &Bench) {
    let mut row = Row::new("Ten times the files of a listing, in series of 100 with one due, local");
    for series in [2000, 200].repeat(bench.rounds) {
        let (offcut, place) = (bench.instance().await, Place::disk());
        offcut.create("prod", &place, "").await;
        offcut.ok("policy set most --keep-last 99").await;
        data::write(
            &place,
            &Vec::from_iter((0..series).flat_map(|own| hourly(own, 100)).map(|(key, _)| key)),
        );
        std::fs::write(offcut.dir.join("source.toml"), "[listing]\nprefix = 'dumps'\npolicy = 'most'")
            .unwrap();
        offcut.ok("source set prod --file source.toml").await;
        row.add(&format!("{} files", series * 100), run(&offcut, place, series).await);
        drop_database(&offcut.database_url).await;
    }
}

/// References may point anywhere, so every run has to know all the sources.
pub async fn more_sources(bench: &Bench) {
    let mut row =
        Row::new("Ten times the environments, each with 1,000 references: one worker does a run of each");
    for count in [100, 10] {
        let (offcut, url) = (bench.instance().await, fresh_database_on(&bench.postgres).await);
        execute(&url, "CREATE TABLE used AS SELECT 'files/' || n AS path FROM generate_series(1, 1000) n")
            .await;
        offcut.set("THEIRS", &url);
        let source = "database.url_env = 'THEIRS'\n[[references]]\ntable = 'used'\nlocation = '{path}'";
        std::fs::write(offcut.dir.join("source.toml"), source).unwrap();
        for number in 0..count {
            offcut.create(&format!("e{number}"), &Place::disk(), "").await;
            offcut.ok(&format!("source set e{number} --file source.toml")).await;
        }
        let catalog = offcut.catalog().await;
        for round in 1..=bench.rounds as i64 {
            for environment in environments::all(&catalog).await.unwrap() {
                request::start(&catalog, "bench", &environment, Request::default()).await.unwrap();
            }
            let (began, worker) = (Instant::now(), offcut.service("worker").await);
            let succeeded = async || {
                let query =
                    sqlx::query_scalar::<_, i64>("SELECT count(*) FROM runs WHERE state = 'succeeded'");
                (query.fetch_one(catalog.pool()).await.unwrap() == count * round).then_some(())
            };
            eventually("every run has succeeded", succeeded).await;
            let (seconds, peak_mb) = (began.elapsed().as_secs_f64(), Some(worker.peak_mb()));
            row.add(&format!("{count} environments"), Sample { seconds, peak_mb, requests: None });
        }
    }
}
