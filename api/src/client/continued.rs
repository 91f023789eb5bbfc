//! Calls that a server works at for only so long. They are made again until they are complete, and added up.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use offcut_service::leftovers::{Consent, Leftover, Leftovers, Query, Search};
use offcut_shared::{Code, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::calls::with;
use super::remote::{Remote, under};

/// How the answers to repeated calls make one. A field that is not named here is taken from the last answer, since
/// each call meets again whatever stays.
#[derive(Clone, Copy)]
pub(super) struct Merging {
    summed: &'static [&'static str],
    from_first: &'static [&'static str],
}

pub(super) const RESTORING: Merging =
    Merging { summed: &["restored", "files_restored", "bytes_restored"], from_first: &[] };
pub(super) const EMPTYING: Merging =
    Merging { summed: &["emptied", "files_deleted", "bytes_deleted"], from_first: &[] };
pub(super) const ERASING: Merging = Merging {
    summed: &["files_deleted", "bytes_deleted", "versions_deleted"],
    from_first: &["files_under_prefix"],
};

/// What is left of a time limit, in the whole seconds that a route takes.
fn seconds_left(limit: Option<Duration>, began: Instant) -> Option<u32> {
    limit.map(|limit| limit.saturating_sub(began.elapsed()).as_secs_f64().ceil() as u32)
}

impl Remote {
    /// Also ends, as incomplete, after `stop` or after a call that did nothing.
    pub(super) async fn until_complete<T: DeserializeOwned>(
        &self,
        route: &str,
        body: Value,
        Merging { summed, from_first }: Merging,
        stop: &CancellationToken,
    ) -> Result<T> {
        let number = |answer: &Value, field: &str| answer[field].as_u64().unwrap_or_default();
        let mut earlier: Option<Value> = None;
        loop {
            let mut answer = Value::Object(self.post(route, body.clone()).await?);
            let has_worked = summed.iter().any(|field| number(&answer, field) > 0);
            if let Some(earlier) = &earlier {
                summed.iter().for_each(|&field| {
                    answer[field] = json!(number(earlier, field) + number(&answer, field))
                });
                from_first.iter().for_each(|&field| answer[field] = earlier[field].clone());
            }
            if answer["complete"] == true || !has_worked || stop.is_cancelled() {
                let unreadable =
                    |error| Code::CommandFailed.error(format!("cannot understand the server: {error}"));
                return serde_json::from_value(answer).map_err(unreadable);
            }
            earlier = Some(answer);
        }
    }

    pub(super) async fn leftovers(&self, env: &str, query: Query) -> Result<Leftovers> {
        let filter = json!({ "older_than_days": query.older_than_days, "trust_source": query.trust_source });
        if let Search::Unrecorded { prefix } = query.search {
            return self.get(&under(env, "/unrecorded-files")?, with(filter, "prefix", prefix)).await;
        }
        let (route, began) = (under(env, "/orphaned-locations")?, Instant::now());
        let from = |after: &Option<String>| {
            with(
                with(filter.clone(), "after", after),
                "time_limit_seconds",
                seconds_left(query.time_limit, began),
            )
        };
        let mut listed: Leftovers = self.get(&route, from(&query.after)).await?;
        while listed.next.is_some() && seconds_left(query.time_limit, began) != Some(0) {
            let more = self.get(&route, from(&listed.next)).await?;
            listed = merged(listed, more);
        }
        Ok(listed)
    }

    pub(super) async fn delete_leftovers(
        &self,
        env: &str,
        query: Query,
        consent: Consent,
        stop: &CancellationToken,
    ) -> Result<Leftovers> {
        let body = json!({
            "older_than_days": query.older_than_days, "trust_source": query.trust_source, "locations": consent.shown,
            "list_refusals": true,
        });
        if let Search::Unrecorded { prefix } = query.search {
            return self.post(&under(env, "/unrecorded-files/delete")?, with(body, "prefix", prefix)).await;
        }
        let (route, began) = (under(env, "/orphaned-locations/delete")?, Instant::now());
        let body = with(body, "allow_empty_catalog", consent.allow_empty_catalog);
        let next = || with(body.clone(), "time_limit_seconds", seconds_left(query.time_limit, began));
        let mut done: Leftovers = self.post(&route, next()).await?;
        while !done.complete && !stop.is_cancelled() && seconds_left(query.time_limit, began) != Some(0) {
            done = merged(done, self.post(&route, next()).await?);
        }
        Ok(done)
    }
}

/// A directory that outlasts a call is in both answers.
fn merged(earlier: Leftovers, mut later: Leftovers) -> Leftovers {
    let mut all = BTreeMap::<String, Leftover>::new();
    for mut leftover in earlier.locations.into_iter().chain(later.locations) {
        if let Some(before) = all.get(&leftover.location) {
            (leftover.files, leftover.bytes) = (before.files, before.bytes);
            leftover.files_deleted += before.files_deleted;
            leftover.bytes_deleted += before.bytes_deleted;
            leftover.files_trashed += before.files_trashed;
            leftover.bytes_trashed += before.bytes_trashed;
        }
        all.insert(leftover.location.clone(), leftover);
    }
    later.warnings.retain(|warning| !earlier.warnings.contains(warning));
    Leftovers {
        locations: all.into_values().collect(),
        warnings: [earlier.warnings, later.warnings].concat(),
        not_freed_because: later.not_freed_because.or(earlier.not_freed_because),
        ..later
    }
}
