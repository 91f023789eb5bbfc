//! Folding old history and exporting the audit log, on the built binary.

mod exports;
mod needs;
mod totals;

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::servers::execute;

const RUN: &str = "run prod --inline --yes";
/// An approved run is no usual night, so nothing keeps its deletions for comparison.
const APPROVED_RUN: &str = "run prod --inline --yes --approve";
const FOLD: &str = "audit fold prod";

/// An environment `prod` with 30 days of history, and a policy `one` that keeps a site's newest backup.
struct Rig {
    offcut: Instance,
    place: Place,
}

impl Rig {
    async fn on(place: Place, flags: &str) -> Self {
        let offcut = Instance::new().await;
        offcut.create("prod", &place, &format!("--brake off --history 30d {flags}")).await;
        offcut.ok("policy set one --keep-last 1 --suspect-below off").await;
        Self { offcut, place }
    }

    /// Stores and records backups, oldest first. The first folder of a key is its site.
    async fn add(&self, keys: &[&str]) {
        let mut lines = String::new();
        for (age, key) in (1..=keys.len() as i64).rev().zip(keys) {
            self.place.put(key, key).await;
            let (site, taken_at) = (key.split('/').next(), Utc::now() - TimeDelta::hours(age * 31));
            lines += &format!("{}\n", json!({ "site": site, "location": key, "taken_at": taken_at }));
        }
        std::fs::write(self.offcut.dir.join("backups.jsonl"), lines).unwrap();
        self.offcut.ok("backup import prod backups.jsonl --policy one").await;
    }

    async fn execute(&self, statements: &str) {
        execute(&self.offcut.database_url, &format!("SET search_path = offcut; {statements}")).await;
    }

    /// Makes all that has happened 40 days older, and then adds an entry, since the log's last one is never folded.
    async fn time_passes(&self) {
        self.execute(
            "UPDATE audit SET at = at - interval '40 days';
             UPDATE deletions SET started_at = started_at - interval '40 days', ended_at = ended_at - interval '40 days'",
        )
        .await;
        self.offcut.ok("env update prod --brake off").await;
    }

    /// Adds deletions that ended 40 days ago, each of one file of 10 bytes, with their audit entries.
    async fn add_old_deletions(&self, count: usize) {
        self.execute(&format!(
            "WITH added AS (
                 INSERT INTO deletions (environment_id, job_id, state, cause, reason, location, takes_files, files_deleted,
                     bytes_deleted, cutoff, started_at, ended_at)
                 SELECT id, uid, 'done', 'unrecorded_file', '', root || n, true, 1, 10, at - interval '1 day', at, at
                 FROM environments, generate_series(1, {count}) n, LATERAL (SELECT now() - interval '40 days' AS at) past
                 RETURNING *)
             INSERT INTO audit (at, event, environment_id, environment, principal, detail)
             SELECT ended_at, 'LOCATION_DELETED', environment_id, 'prod', 'someone',
                 jsonb_build_object('location', location, 'cause', cause, 'files', 1, 'bytes', 10) FROM added"
        ))
        .await;
        self.offcut.ok("env update prod --brake off").await;
    }

    /// Folds, and gives how many deletions went with what kept the others.
    async fn fold(&self) -> Value {
        let folding = self.offcut.json(FOLD).await;
        json!([folding["deletions"], folding["kept"]])
    }

    /// The count, files and bytes of each total in the audit log.
    async fn folded_totals(&self) -> Value {
        let entries = self.offcut.list("audit list --event HISTORY_FOLDED").await;
        entries
            .iter()
            .map(|entry| json!(["count", "files", "bytes"].map(|field| &entry["detail"][field])))
            .collect()
    }
}
