//! The queue as it lies in Redis, read and written without the product's code.

use std::collections::{BTreeMap, BTreeSet};

use redis::FromRedisValue;
use serde_json::{Value, json};
use uuid::Uuid;

use super::instance::Instance;

pub const LANES: [&str; 2] = ["offcut:manual", "offcut:scheduled"];

pub struct Messages(redis::Client);

/// A message as the product writes one.
pub fn message(version: i32, job: Uuid) -> Vec<u8> {
    json!({ "version": version, "job": job }).to_string().into_bytes()
}

impl Messages {
    pub fn of(instance: &Instance) -> Self {
        Self(redis::Client::open(instance.redis().lock().unwrap().url()).unwrap())
    }

    /// On a new connection, since Redis may have been restarted.
    pub fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        redis::cmd(words[0]).arg(&words[1..]).query(&mut self.0.get_connection().unwrap()).unwrap()
    }

    pub fn push(&self, lane: &str, id: &str, payload: &[u8]) {
        let fields = [("attempts", "0"), ("max_attempts", "25"), ("status", "Pending")];
        let mut commands = redis::pipe();
        commands.atomic().hset(format!("{lane}:data"), id, payload);
        commands.hset_multiple(format!("{lane}:meta:{id}"), &fields).rpush(format!("{lane}:active"), id);
        commands.exec(&mut self.0.get_connection().unwrap()).unwrap();
    }

    /// A message with a payload but no metadata, such as eviction leaves. apalis fails to fetch it.
    pub fn push_torn(&self, lane: &str, id: &str) {
        self.ask::<()>(&["HSET", &format!("{lane}:data"), id, "{}"]);
        self.ask::<()>(&["RPUSH", &format!("{lane}:active"), id]);
    }

    /// The ids of the messages whose payloads a lane stores.
    pub fn stored(&self, lane: &str) -> Vec<String> {
        self.ask(&["HKEYS", &format!("{lane}:data")])
    }

    /// The type and the JSON of every event on the stream.
    pub fn events(&self) -> Vec<(String, Value)> {
        let entries: Vec<redis::Value> = self.ask(&["XRANGE", "offcut:events", "-", "+"]);
        let event = |entry| {
            let (_, fields): (String, BTreeMap<String, String>) = redis::from_redis_value(entry).unwrap();
            (fields["type"].clone(), serde_json::from_str(&fields["json"]).unwrap())
        };
        entries.into_iter().map(event).collect()
    }

    /// Adds a request to the stream, and gives its entry's id.
    pub fn request(&self, fields: &[&str]) -> String {
        self.ask(&[&["XADD", "offcut:requests", "*"], fields].concat())
    }

    pub fn keys(&self) -> BTreeSet<String> {
        self.ask(&["KEYS", "*"])
    }
}
