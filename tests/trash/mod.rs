//! The trash, undoing a run, and retiring and erasing a site, on the built binary.

mod emptying;
mod erasing;
mod retiring;
mod rows;
mod undoing;

use std::collections::{BTreeMap, BTreeSet};

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::servers::execute;

const RUN: &str = "run prod --inline --yes";

/// An environment `prod` with a trash, and a policy `one` that keeps a site's newest backup.
struct Rig {
    offcut: Instance,
    place: Place,
}

impl Rig {
    async fn on(place: Place) -> Self {
        let offcut = Instance::new().await;
        offcut.create("prod", &place, "--brake off --trash 7d").await;
        offcut.ok("policy set one --keep-last 1 --suspect-below off").await;
        Self { offcut, place }
    }

    /// Records a site's backups, oldest first. Each file holds its own key, and a directory has two files.
    async fn add(&self, site: &str, keys: &[&str]) {
        let mut lines = String::new();
        for (days, key) in (1..=keys.len() as i64).rev().zip(keys) {
            self.write(key).await;
            let taken_at = Utc::now() - TimeDelta::days(days);
            lines +=
                &format!("{}\n", serde_json::json!({ "site": site, "location": key, "taken_at": taken_at }));
        }
        std::fs::write(self.offcut.dir.join("backups.jsonl"), lines).unwrap();
        self.offcut.ok("backup import prod backups.jsonl --policy one").await;
    }

    async fn write(&self, key: &str) {
        let files =
            if key.ends_with('/') { vec![format!("{key}a"), format!("{key}in/b")] } else { vec![key.into()] };
        for file in files {
            self.place.put(&file, &file).await;
        }
    }

    /// Every file with its text.
    async fn files(&self) -> BTreeMap<String, String> {
        let mut files = BTreeMap::new();
        for key in self.place.keys().await {
            files.insert(key.clone(), self.place.text(&key).await);
        }
        files
    }

    /// Every record, with all its columns and what it protects.
    async fn records(&self) -> BTreeSet<String> {
        let query = "SELECT b::text FROM backups b UNION ALL SELECT t::text FROM tables t
            UNION ALL SELECT u::text FROM uses u WHERE kind IN ('backup', 'table')";
        sqlx::query_scalar(query)
            .fetch_all(self.offcut.catalog().await.pool())
            .await
            .unwrap()
            .into_iter()
            .collect()
    }

    async fn in_trash(&self) -> BTreeSet<String> {
        locations(&self.offcut.json("trash list prod").await)
    }

    /// Lets the time of all that is in the trash run out.
    async fn time_passes(&self) {
        execute(&self.offcut.database_url, "UPDATE offcut.trash SET until = now() - interval '1 hour'").await;
    }

    async fn delete_unrecorded(&self, prefix: &str) -> Value {
        self.offcut.json(&format!("backup unrecorded prod --prefix {prefix} --delete --yes")).await
    }

    async fn put_old(&self, key: &str) {
        self.place.put_aged(key, key, Utc::now() - TimeDelta::days(90)).await;
    }
}

fn locations(list: &Value) -> BTreeSet<String> {
    list.as_array().unwrap().iter().map(|item| item["location"].as_str().unwrap().to_owned()).collect()
}

fn undo(run: &Value) -> String {
    format!("runs undo {} --yes --output json", run["id"].as_str().unwrap())
}

fn release(run: &Value) -> String {
    format!("runs release {}", run["id"].as_str().unwrap())
}
