//! Tables, environments and orphaned locations, through the built binary.

mod calls;
mod index;
mod keep_rules;
mod lifecycle;
mod races;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::harness::instance::Instance;
use crate::harness::place::Place;

const PART: &str = "12345";

/// An environment `prod`, and one unrelated table so that the catalog is not empty.
struct Lake {
    offcut: Instance,
    place: Place,
    /// From the top of the place to `prod`'s root.
    prefix: &'static str,
}

fn directory(name: &str) -> String {
    format!("managed/{name}-0123456789abcdef0123456789abcdef")
}

impl Lake {
    async fn on(place: Place) -> Self {
        Self::below(place, "prod/").await
    }

    async fn below(place: Place, prefix: &'static str) -> Self {
        let lake = Self { offcut: Instance::new().await, place, prefix };
        lake.place.put(&format!("{prefix}README"), PART).await;
        lake.environment("prod", prefix).await;
        lake.offcut.ok("table register prod unrelated s3://elsewhere/t").await;
        lake
    }

    async fn environment(&self, name: &str, prefix: &str) {
        let root = format!("{}/{prefix}", self.place.root());
        self.offcut.create_at(name, &self.place, &root, self.place.options(), "").await;
    }

    /// The absolute location of something in `prod`, as the catalog writes it.
    fn url(&self, location: &str) -> String {
        let root = self.place.root();
        format!("{}{root}/{}{location}", if root.starts_with('/') { "file://" } else { "" }, self.prefix)
    }

    /// Puts a file that is 40 days old.
    async fn put(&self, key: &str) {
        self.place.put_aged(&format!("{}{key}", self.prefix), PART, Utc::now() - TimeDelta::days(40)).await;
    }

    /// A directory with two old files and no record.
    async fn orphan(&self, name: &str) -> String {
        let directory = directory(name);
        self.put(&format!("{directory}/data/0.parquet")).await;
        self.put(&format!("{directory}/metadata.json")).await;
        directory
    }

    /// A managed table with two files, which is dropped and due.
    async fn purged(&self, name: &str) -> String {
        let directory = self.orphan(name).await;
        self.offcut.ok(&format!("table register prod {name} {directory} --managed")).await;
        self.offcut.ok(&format!("table drop prod {name} --purge")).await;
        directory
    }

    async fn files_in(&self, directory: &str) -> usize {
        let prefix = format!("{}{directory}/", self.prefix);
        self.place.keys().await.iter().filter(|key| key.starts_with(&prefix)).count()
    }

    async fn run(&self) -> Value {
        self.offcut.json("run prod --inline --yes").await
    }

    async fn orphans(&self, flags: &str) -> BTreeMap<String, Value> {
        let answer = self.offcut.json(&format!("env orphaned-locations prod {flags}")).await;
        let by_location = |entry: &Value| (entry["location"].as_str().unwrap().to_owned(), entry.clone());
        answer["locations"].as_array().unwrap().iter().map(by_location).collect()
    }

    async fn events(&self) -> Vec<Value> {
        let events = self.offcut.list("audit list --event ORPHANED_LOCATIONS_DELETED").await;
        events.into_iter().map(|mut event| event["detail"].take()).collect()
    }

    /// Moves every deadline in the catalog back, as if these days had passed.
    async fn wait_days(&self, days: u32) {
        let by = format!("interval '{days} days'");
        let shift = format!(
            "WITH t AS (UPDATE tables SET purge_after = purge_after - {by}),
                  d AS (UPDATE deletions SET ended_at = ended_at - {by}),
                  e AS (UPDATE environments SET restorable_until = restorable_until - {by}) SELECT 0::bigint"
        );
        self.offcut.count(&shift).await;
    }
}

async fn disk_and_minio() -> [Lake; 2] {
    [Lake::on(Place::disk()).await, Lake::on(Place::minio().await).await]
}
