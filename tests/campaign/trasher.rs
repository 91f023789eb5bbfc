//! A third environment, whose deletions go into a trash that lasts a few seconds, and a person who undoes and empties.
//!
//! Each file must always be in its place or in the trash, until an emptying starts. None may start before the entry's
//! time unless the person asked for it. At the end only the keepers may be left.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use offcut_rules::root::Provider;
use rand::prelude::*;
use sqlx::AssertSqlSafe;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::stage::{KEEP_LAST, POLICY, Stage, TRASHING, TRASHING_FOLDER, delete_orphans};
use super::verdict::wait_for_none;

const OWN: &str = "environment_id = (SELECT id FROM environments WHERE trash IS NOT NULL)";

struct Item {
    /// Relative to the environment's root.
    key: String,
    files: Vec<String>,
}

pub struct Trasher<'a> {
    stage: &'a Stage,
    random: StdRng,
    items: Vec<Item>,
    /// When each `trash empty` was at work, as a range for Postgres.
    emptied_by_hand: Vec<String>,
}

impl<'a> Trasher<'a> {
    pub fn new(stage: &'a Stage) -> Self {
        Self {
            stage,
            random: StdRng::seed_from_u64(stage.seed * 100 + 50),
            items: Vec::new(),
            emptied_by_hand: Vec::new(),
        }
    }

    pub async fn act_until(mut self, stop: &CancellationToken) -> Self {
        while !stop.is_cancelled() {
            let steady = (self.stage.root.read().await, self.stage.postgres.read().await);
            match self.random.random_range(0..100) {
                0..40 => self.write(false).await,
                40..60 => self.write(true).await,
                60..82 => self.undo().await,
                82..97 => self.release().await,
                _ => self.empty().await,
            }
            for item in self.items.iter().rev().take(12).sample(&mut self.random, 4) {
                self.assert_within_reach(item).await;
            }
            drop(steady);
            sleep(Duration::from_millis(self.random.random_range(0..300))).await;
        }
        self
    }

    async fn texts(&self, query: String) -> Vec<String> {
        sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(self.stage.catalog.pool()).await.unwrap()
    }

    /// Writes a backup that is newer than all before it, or an orphaned directory.
    async fn write(&mut self, is_orphan: bool) {
        let number = self.items.len();
        let key = match is_orphan {
            true => format!("managed/t{number}-{number:032x}/"),
            false => format!("backups/t{number}{}", if self.random.random() { "/" } else { "" }),
        };
        let files = match key.ends_with('/') {
            true => {
                Vec::from_iter((0..self.random.random_range(1..5)).map(|part| format!("{key}part {part}")))
            }
            false => vec![key.clone()],
        };
        let (offcut, long_ago) = (&self.stage.offcut, Utc::now() - TimeDelta::days(90));
        if is_orphan {
            offcut.ok(&format!("hold add {TRASHING} {key} --reason 'being written'")).await;
        }
        for file in &files {
            self.stage.place.put_aged(&format!("{TRASHING_FOLDER}{file}"), file, long_ago).await;
        }
        offcut
            .ok(&match is_orphan {
                true => format!("hold remove {TRASHING} {key}"),
                false => format!(
                    "backup add {TRASHING} t {key} --policy {POLICY} --taken-at {}",
                    long_ago.to_rfc3339()
                ),
            })
            .await;
        self.items.push(Item { key, files });
    }

    /// Undoes the run of one entry, or restores the entry if a call made it. All that comes back must be in its place.
    async fn undo(&mut self) {
        let lines = self
            .texts(format!(
                "SELECT coalesce('runs undo ' || run_id || ' --yes', 'trash restore {TRASHING} ' || location) FROM trash"
            ))
            .await;
        let Some(line) = lines.choose(&mut self.random) else { return };
        let began = Utc::now().to_rfc3339();
        self.stage.command(line, &mut self.random).await;
        let restored = self
            .texts(format!(
                "SELECT location FROM deletions d WHERE restored_at > '{began}'
                   AND NOT EXISTS (SELECT FROM trash WHERE deletion_id = d.id)
                   AND (record IS NULL OR EXISTS (SELECT FROM backups WHERE location = d.location))"
            ))
            .await;
        let all = self
            .texts(format!(
                "SELECT location FROM deletions WHERE restored_at > '{began}' AND record IS NOT NULL"
            ))
            .await;
        assert!(
            all.iter().all(|location| restored.contains(location)),
            "some of {all:?} came back with no record"
        );
        for item in
            self.items.iter().filter(|item| restored.iter().any(|location| location.ends_with(&item.key)))
        {
            for file in &item.files {
                assert_eq!(self.stage.place.text(&format!("{TRASHING_FOLDER}{file}")).await, *file);
            }
            self.stage.history.count("entries restored, all whole", 1);
        }
    }

    async fn empty(&mut self) {
        let began = Utc::now().to_rfc3339();
        self.stage.command(&format!("trash empty {TRASHING} --yes"), &mut self.random).await;
        self.emptied_by_hand.push(format!("\"[{began},{}]\"", Utc::now().to_rfc3339()));
    }

    async fn releases(&self) -> Vec<String> {
        self.texts(format!(
            "SELECT DISTINCT coalesce('runs release ' || run_id, 'hold remove {TRASHING} ' || location) FROM holds WHERE {OWN}"
        ))
        .await
    }

    async fn release(&mut self) {
        if let Some(line) = self.releases().await.choose(&mut self.random) {
            self.stage.command(line, &mut self.random).await;
        }
    }

    /// Files only move into the trash while this looks, so it looks at their place first.
    async fn assert_within_reach(&self, item: &Item) {
        let (place, key) = (&self.stage.place, &item.key);
        let root = self.stage.environments[0].root.url();
        for file in &item.files {
            if place.exists(&format!("{TRASHING_FOLDER}{file}")).await {
                continue;
            }
            let mut is_found = false;
            for folder in self
                .texts(format!(
                    "SELECT folder FROM trash WHERE folder IS NOT NULL AND location LIKE '%/{key}'"
                ))
                .await
            {
                is_found |= place.exists(&format!("{}{file}", &folder[root.len()..])).await;
            }
            let emptyings = format!(
                "SELECT state FROM deletions WHERE cause = 'emptied_trash' AND record ->> 'location' LIKE '%/{key}'"
            );
            assert!(
                is_found || !self.texts(emptyings).await.is_empty(),
                "{file} is neither in its place nor in the trash"
            );
        }
    }

    /// In a bucket, what moves back is a new copy, which is too young to be deleted again. This lets its time pass.
    async fn age_restored_orphans(&self) {
        let Stage { place, environments, .. } = self.stage;
        if environments[0].root.provider() == Provider::Local {
            return;
        }
        let orphans = self.items.iter().filter(|item| item.key.starts_with("managed/"));
        for file in orphans.flat_map(|item| &item.files) {
            let key = format!("{TRASHING_FOLDER}{file}");
            if place.exists(&key).await {
                place.put_aged(&key, file, Utc::now() - TimeDelta::days(90)).await;
            }
        }
    }

    /// Once the faults have stopped, the trash must empty itself.
    pub async fn judge(&self) {
        let Stage { offcut, place, history, .. } = self.stage;
        for item in &self.items {
            self.assert_within_reach(item).await;
        }
        self.age_restored_orphans().await;
        for line in self.releases().await {
            offcut.ok(&line).await;
        }
        offcut.ok(&format!("env update {TRASHING} --delete-rate off")).await;
        let keepers = self.items.iter().rev().filter(|item| item.key.starts_with("backups/")).take(KEEP_LAST);
        let files = keepers.flat_map(|item| &item.files).map(String::as_str).chain(["README"]);
        let kept = Vec::from_iter(files.map(|file| format!("{TRASHING_FOLDER}{file}")));
        wait_for_none(async || {
            offcut.attempt(&delete_orphans(TRASHING)).await;
            let keys = place.keys().await;
            assert!(kept.iter().all(|key| keys.contains(key)), "one of the keepers {kept:?} was deleted");
            let surplus =
                keys.into_iter().filter(|key| key.starts_with(TRASHING_FOLDER) && !kept.contains(key));
            surplus.chain(self.texts("SELECT 'the entry of ' || location FROM trash".into()).await).collect()
        })
        .await;
        offcut.ok(&format!("env update {TRASHING} --schedule off")).await;

        let early = format!(
            "SELECT format('%s at %s', e.record, e.started_at) FROM deletions e, LATERAL (
                 SELECT started_at, trashed_until FROM deletions WHERE started_at < e.started_at AND trashed_until IS NOT NULL
                   AND coalesce(trash_folder, location) = e.location ORDER BY id DESC LIMIT 1) t
             WHERE e.cause = 'emptied_trash' AND e.started_at < t.trashed_until AND NOT EXISTS (
                 SELECT FROM unnest('{{{}}}'::tstzrange[]) call WHERE call && tstzrange(t.started_at, e.started_at))",
            self.emptied_by_hand.join(",")
        );
        assert_eq!(self.texts(early).await, Vec::<String>::new(), "these were emptied before their time");
        let emptied = self
            .texts("SELECT state FROM deletions WHERE cause = 'emptied_trash' AND state = 'done'".into())
            .await;
        history.count("entries emptied", emptied.len() as u64);
    }
}
