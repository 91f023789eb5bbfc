//! A program that asks for runs through Redis during the faults, and must hear of every run's end.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::stage::{ENVIRONMENTS, Stage};
use super::verdict::wait_for_none;
use crate::harness::messages::Messages;
use crate::harness::receiver::{Receiver, Reply};

const BETWEEN_REQUESTS: Duration = Duration::from_secs(8);

pub struct Listener<'a> {
    stage: &'a Stage,
    receiver: Receiver,
    keys: Vec<String>,
}

impl<'a> Listener<'a> {
    /// Comes before any scheduler starts, since each needs the webhook's variable.
    pub async fn new(stage: &'a Stage) -> Self {
        let receiver = Receiver::start(Reply::Status(200)).await;
        stage.offcut.set("LISTENER", &receiver.url);
        stage.offcut.ok("webhook add listener --url-env LISTENER").await;
        Self { stage, receiver, keys: Vec::new() }
    }

    fn request(&self, key: &str) {
        Messages::of(&self.stage.offcut).request(&["environment", ENVIRONMENTS[0], "key", key]);
    }

    pub async fn ask_until(&mut self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            let key = format!("request-{}", self.keys.len());
            self.request(&key);
            self.keys.push(key);
            stop.run_until_cancelled(tokio::time::sleep(BETWEEN_REQUESTS)).await;
        }
    }

    /// What of `expected` no run's event has in this field, on the stream or at the webhook.
    fn unheard(&self, field: &str, expected: &[String]) -> Vec<String> {
        let on_stream = Messages::of(&self.stage.offcut).events().into_iter();
        let at_webhook = self.receiver.deliveries().into_iter().map(|delivery| delivery.json());
        let at_webhook =
            at_webhook.map(|body| (body["type"].as_str().unwrap().to_owned(), body["data"].clone()));
        let missing = |events: Vec<(String, Value)>| {
            let ends = events.iter().filter(|(kind, _)| kind == "run.ended");
            let heard = BTreeSet::from_iter(ends.filter_map(|(_, run)| run[field].as_str()));
            Vec::from_iter(expected.iter().filter(|value| !heard.contains(value.as_str())).cloned())
        };
        [missing(on_stream.collect()), missing(at_webhook.collect())].concat()
    }

    /// The audit log, and not the outbox, says which events there must be.
    pub async fn judge(&self) {
        let ended = "SELECT detail->>'run' FROM audit WHERE event IN ('RUN_ENDED', 'RUN_CANCELLED')";
        let ended: Vec<String> = self.stage.select(ended).await;
        assert!(!ended.is_empty(), "no run ended");
        wait_for_none(async || self.unheard("id", &ended)).await;
        self.stage
            .history
            .count("ends of runs, all heard on the stream and at the webhook", ended.len() as u64);

        // Redis may have lost a request, so its sender sends it again.
        self.keys.iter().for_each(|key| self.request(key));
        wait_for_none(async || self.unheard("key", &self.keys)).await;
        let runs: Vec<String> = self.stage.select("SELECT key FROM runs WHERE trigger = 'queue'").await;
        assert_eq!(runs.len(), self.keys.len(), "{runs:?}");
    }
}
