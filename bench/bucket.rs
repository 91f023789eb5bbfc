//! Rows on S3. Every contender reaches Garage through the same proxy, which counts its requests.

use std::time::Duration;

use chrono::{Datelike, TimeDelta, Utc};
use futures::{StreamExt, stream};

use crate::data::{self, BYSTANDER, DELETE_ORPHANS, NIGHTS, RUN};
use crate::figures::{Row, Sample, timed};
use crate::harness::garage::Garage;
use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::proxy::{Fate, Proxy};
use crate::harness::servers::REGION;
use crate::harness::synthetic::Synthetic;
use crate::{Bench, baseline, disk};

/// A bucket that is filled once, and put back before each run.
pub struct Seeded {
    garage: Garage,
    pub place: Place,
    pub proxy: Proxy,
}

impl Seeded {
    pub async fn with(keys: &[String]) -> Self {
        let mut garage = Garage::start().unwrap();
        let place = Place::on_garage(garage.endpoint()).await;
        place.put_many(keys, "x").await;
        data::assert_left(&place, keys.to_vec()).await;
        garage.save().unwrap();
        Self { garage, proxy: Proxy::before(&place).await, place }
    }

    /// Garage cannot back-date an object, so the proxy makes listings a year older.
    pub fn reset(&mut self, latency: Duration) {
        self.garage.restore().unwrap();
        self.proxy.take_log();
        self.proxy.decide(move |request| async move {
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
            let [now, before] = [0, 1].map(|years| format!("<LastModified>{}", Utc::now().year() - years));
            if request.is_listing() {
                Fate::Rewrite(Box::new(move |xml| xml.replace(&now, &before)))
            } else {
                Fate::Pass
            }
        });
    }

    pub async fn instance(&self, bench: &Bench) -> Instance {
        let (offcut, options) = (bench.instance().await, self.proxy.reroute(self.place.options()));
        offcut.create_at("prod", &self.place, &self.place.root(), options, "").await;
        offcut.set("AWS_REGION", REGION);
        offcut
    }

    pub fn counted(&self, sample: Sample) -> Sample {
        Sample { requests: Some(self.proxy.take_log().len()), ..sample }
    }
}

pub async fn orphans(bench: &Bench) {
    let mut seeded = Seeded::with(&data::orphans(200, 100)).await;
    let (root, endpoint) = (seeded.place.root(), seeded.proxy.endpoint());
    let s5cmd = format!("s5cmd --endpoint-url {endpoint} --log error rm '{root}/managed/*'");
    let rclone = format!(
        "rclone purge --s3-provider Other --s3-env-auth --s3-region {REGION} --s3-endpoint {endpoint} :s3:{}/managed",
        &root["s3://".len()..]
    );
    let mut run = async |line: &str, milliseconds: u64, tables: usize| {
        let offcut = seeded.instance(bench).await;
        data::register_tables(&offcut, tables).await;
        seeded.reset(Duration::from_millis(milliseconds));
        let sample = seeded.counted(timed(&offcut, line).await.0);
        data::assert_left(&seeded.place, [BYSTANDER.into()]).await;
        sample
    };
    let mut rows = [
        Row::new("Delete 200 orphaned prefixes of 100 objects, S3"),
        Row::new("The same with 20 ms added to each request"),
        Row::new("The same with ten times the tables in the catalog"),
    ];
    for _ in 0..bench.rounds {
        let plain = run(DELETE_ORPHANS, 0, 10_000).await;
        rows[0].add("offcut", plain);
        rows[0].add("s5cmd rm", run(&s5cmd, 0, 1).await);
        rows[0].add("rclone purge", run(&rclone, 0, 1).await);
        rows[1].add("offcut", run(DELETE_ORPHANS, 20, 10_000).await);
        rows[1].add("s5cmd rm", run(&s5cmd, 20, 1).await);
        rows[2].add("100000 tables", run(DELETE_ORPHANS, 0, 100_000).await);
        rows[2].add("10000 tables", plain);
    }
}

/// MinIO can back-date an object, so no proxy stands before it.
pub async fn orphans_on_minio(bench: &Bench) {
    let mut row = Row::new("Delete 200 orphaned prefixes of 100 objects, MinIO");
    let (keys, long_ago) = (data::orphans(200, 100), Utc::now() - TimeDelta::days(40));
    for contender in ["offcut", "s5cmd rm"].repeat(bench.rounds) {
        let (offcut, place) = (bench.instance().await, Place::minio().await);
        stream::iter(&keys).for_each_concurrent(16, |key| place.put_aged(key, "x", long_ago)).await;
        offcut.create("prod", &place, "").await;
        offcut.set("AWS_REGION", REGION);
        data::register_tables(&offcut, 10_000).await;
        rustix::fs::sync();
        let s5cmd =
            format!("s5cmd --endpoint-url {} --log error rm '{}/managed/*'", place.endpoint(), place.root());
        row.add(
            contender,
            timed(&offcut, if contender == "offcut" { DELETE_ORPHANS } else { &s5cmd }).await.0,
        );
        data::assert_left(&place, [BYSTANDER.into()]).await;
    }
}

pub async fn nightly(bench: &Bench) {
    const SITES: usize = 2000;
    let mut seeded = Seeded::with(&data::archives(SITES, NIGHTS)).await;
    let offcut = seeded.instance(bench).await;
    data::record_nights(&offcut, SITES, 0..NIGHTS - 1).await;
    let catalog = offcut.catalog().await;
    for milliseconds in [0, 20] {
        let latency = Duration::from_millis(milliseconds);
        let mut row = Row::new(format!(
            "Nightly run on S3, {latency:?} added: 2,000 sites of 35 backups, one due in each"
        ));
        for _ in 0..bench.rounds {
            data::lift_fences(&offcut).await;
            data::record_nights(&offcut, SITES, NIGHTS - 1..NIGHTS).await;
            baseline::prepare(catalog.pool()).await;
            seeded.reset(latency);
            let options = seeded.proxy.reroute(seeded.place.literal_options());
            let seconds = baseline::run(catalog.pool(), &seeded.place.root(), options, SITES).await;
            row.add("baseline", seeded.counted(Sample { seconds, ..Sample::default() }));
            data::assert_left(&seeded.place, data::archives(SITES, NIGHTS - 1)).await;
            seeded.reset(latency);
            row.add("offcut", seeded.counted(timed(&offcut, RUN).await.0));
            data::assert_left(&seeded.place, data::archives(SITES, NIGHTS - 1)).await;
        }
    }
}

pub async fn million_keys(bench: &Bench) {
    let mut row = Row::new("One orphaned prefix of a million keys");
    let seeded = Seeded::with(&[]).await;
    for _ in 0..bench.rounds {
        let offcut = seeded.instance(bench).await;
        data::register_tables(&offcut, 1).await;
        let bucket = Synthetic::behind(&seeded.proxy, data::orphans(1, 1_000_000));
        row.add("an imitation of S3", seeded.counted(timed(&offcut, DELETE_ORPHANS).await.0));
        assert_eq!(Vec::from_iter(&bucket.lock().unwrap().keys), [BYSTANDER]);
        row.add("local", disk::delete_orphans(bench, DELETE_ORPHANS, 1, 1_000_000).await);
    }
}
