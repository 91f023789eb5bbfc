//! `offcut report`, its page, and the calendar.

mod calendar;
mod page;
mod projection;
mod totals;

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::harness::{instance::Instance, place::Place};

/// What every archive holds.
pub const ARCHIVE: [u8; 1000] = [0; 1000];

/// A site under the policy `express`.
pub struct Site<'a> {
    pub environment: &'a str,
    pub name: &'a str,
    /// Where its archives lie, below the root.
    pub folder: &'a str,
    pub recorded_bytes: Option<usize>,
}

impl<'a> Site<'a> {
    pub fn new(environment: &'a str, name: &'a str) -> Self {
        Self { environment, name, folder: name, recorded_bytes: Some(ARCHIVE.len()) }
    }

    /// Records a backup for each number of days ago, and gives their keys.
    pub async fn record(&self, instance: &Instance, days_ago: impl IntoIterator<Item = i64>) -> Vec<String> {
        let (mut keys, mut lines) = (Vec::new(), String::new());
        let last_night = Utc::now() - TimeDelta::hours(1);
        for days in days_ago {
            let location = format!("{}/{days}.tar", self.folder);
            let row = json!({
                "site": self.name, "location": location, "taken_at": last_night - TimeDelta::days(days),
                "policy": "express", "bytes": self.recorded_bytes,
            });
            lines += &format!("{row}\n");
            keys.push(location);
        }
        std::fs::write(instance.dir.join("backups.jsonl"), lines).unwrap();
        instance.ok(&format!("backup import {} backups.jsonl", self.environment)).await;
        keys
    }

    /// Also stores their archives.
    pub async fn fill(&self, instance: &Instance, place: &Place, days_ago: impl IntoIterator<Item = i64>) {
        place.put_many(self.record(instance, days_ago).await, ARCHIVE).await;
    }
}

/// Two backups that `express` keeps, and three that are past its `max_age`.
pub const THREE_DUE: [i64; 5] = [0, 1, 400, 401, 402];
