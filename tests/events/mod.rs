//! Requests on the stream in Redis, and the events that answer them there and at webhooks.

mod requests;
mod webhooks;

use chrono::{TimeDelta, Utc};
use serde_json::Value;

use crate::harness::instance::{Instance, eventually};
use crate::harness::messages::Messages;
use crate::harness::place::Place;

/// An environment `prod` in enforce mode, and a policy `two` that keeps a site's two latest backups.
struct Team {
    offcut: Instance,
    place: Place,
    redis: Messages,
}

impl Team {
    async fn new() -> Self {
        let (offcut, place) = (Instance::new().await, Place::disk());
        offcut.create("prod", &place, "--mode enforce").await;
        offcut.ok("policy set two --keep-last 2").await;
        Self { redis: Messages::of(&offcut), offcut, place }
    }

    /// Stores and records `folder/N.tar`, taken N days ago.
    async fn add(&self, site: &str, folder: &str, days: std::ops::Range<i64>) {
        let key = |day| format!("{folder}/{day}.tar");
        self.place.put_many(days.clone().map(key), "data").await;
        let row = |day| {
            let taken_at = Utc::now() - TimeDelta::days(day);
            format!("{}\n", serde_json::json!({ "site": site, "location": key(day), "taken_at": taken_at }))
        };
        std::fs::write(self.offcut.dir.join("backups.jsonl"), String::from_iter(days.map(row))).unwrap();
        self.offcut.ok("backup import prod backups.jsonl --policy two").await;
    }

    fn request(&self, key: &str, more: &[&str]) -> String {
        self.redis.request(&[&["environment", "prod", "key", key], more].concat())
    }

    /// Waits for an event of this type whose field has this value.
    async fn event(&self, kind: &str, field: &str, value: &str) -> Value {
        let is_it = |(own, data): &(String, Value)| own == kind && data[field] == value;
        eventually(&format!("{kind} comes for {value}"), async || {
            Some(self.redis.events().into_iter().find(is_it)?.1)
        })
        .await
    }

    fn unacknowledged(&self) -> usize {
        self.redis.ask(&["XLEN", "offcut:requests"])
    }

    async fn all_acknowledged(&self) {
        eventually("every request is acknowledged", async || (self.unacknowledged() == 0).then_some(()))
            .await;
    }
}
