//! The data that the rows work on.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use chrono::{TimeDelta, Utc};
use uuid::Uuid;

use crate::harness::instance::Instance;
use crate::harness::place::Place;

pub const DELETE_ORPHANS: &str = "offcut env orphaned-locations prod --delete --yes --time-limit off";
pub const RUN: &str = "offcut run prod --inline --yes --output json";

/// Beside `managed/`, so that it must outlive every contender.
pub const BYSTANDER: &str = "managed2/bystander";

/// A site's backups in the nightly rows. The oldest is due.
pub const NIGHTS: usize = 35;

pub fn directory(number: usize) -> String {
    format!("managed/table{number}-{}", Uuid::new_v5(&Uuid::NAMESPACE_OID, &number.to_be_bytes()).simple())
}

pub fn orphans(directories: usize, files: usize) -> Vec<String> {
    let parts = |directory: String| (0..files).map(move |part| format!("{directory}/part-{part}.parquet"));
    (0..directories).map(directory).flat_map(parts).chain([BYSTANDER.into()]).collect()
}

pub fn archive(site: usize, nights_ago: usize) -> String {
    format!("backups/site-{site}/{}.tar", 1000 - nights_ago)
}

pub fn archives(sites: usize, nights: usize) -> Vec<String> {
    (0..sites).flat_map(|site| (0..nights).map(move |nights_ago| archive(site, nights_ago))).collect()
}

/// Writes `backups.csv`.
pub fn export(
    offcut: &Instance,
    sites: usize,
    nights: impl Iterator<Item = usize> + Clone,
    policies: &[&str],
) {
    let (mut csv, now) = ("site,location,taken_at,policy\n".to_owned(), Utc::now());
    for site in 0..sites {
        for nights_ago in nights.clone() {
            let taken_at = (now - TimeDelta::days(nights_ago as i64) - TimeDelta::hours(1)).to_rfc3339();
            let policy = policies[site % policies.len()];
            writeln!(csv, "site-{site},{},{taken_at},{policy}", archive(site, nights_ago)).unwrap();
        }
    }
    fs::write(offcut.dir.join("backups.csv"), csv).unwrap();
}

/// Records these nights of every site, under a policy that keeps all but the oldest of `NIGHTS`.
pub async fn record_nights(offcut: &Instance, sites: usize, nights: impl Iterator<Item = usize> + Clone) {
    offcut.ok(&format!("policy set nightly --keep-within {}d", NIGHTS - 1)).await;
    export(offcut, sites, nights, &["nightly"]);
    offcut.ok("backup import prod backups.csv").await;
}

/// Lets the last round's locations be recorded again, as an hour's wait would.
pub async fn lift_fences(offcut: &Instance) {
    sqlx::query("DELETE FROM fences").execute(offcut.catalog().await.pool()).await.unwrap();
}

/// Registers live tables in the same bucket as the orphans.
pub async fn register_tables(offcut: &Instance, tables: usize) {
    let rows: String = (0..tables).map(|n| format!("live{n},{},yes\n", directory(1_000_000 + n))).collect();
    fs::write(offcut.dir.join("tables.csv"), format!("name,location,managed\n{rows}")).unwrap();
    offcut.ok("table import prod tables.csv").await;
}

/// Makes empty files that are 40 days old, and flushes them to the disk.
pub fn write(place: &Place, keys: &[String]) {
    let (root, old) = (place.root(), SystemTime::now() - Duration::from_secs(40 * 86_400));
    let create = |key: &String| {
        let path = Path::new(&root).join(key);
        let file = File::create(&path)
            .or_else(|_| fs::create_dir_all(path.parent().unwrap()).and_then(|()| File::create(&path)));
        file.unwrap().set_modified(old).unwrap();
    };
    std::thread::scope(|scope| {
        for share in keys.chunks(keys.len().div_ceil(4)) {
            scope.spawn(|| share.iter().for_each(create));
        }
    });
    rustix::fs::sync();
}

pub async fn assert_left(place: &Place, expected: impl IntoIterator<Item = String>) {
    let (left, expected) = (place.keys().await, expected.into_iter().collect());
    assert!(left == expected, "wrong survivors, such as {:?}", left.symmetric_difference(&expected).next());
}
