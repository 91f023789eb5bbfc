//! Faults in the evidence: copies of the catalog, a broken source, a swapped root and truncated keepers.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use rand::prelude::*;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tokio::time::sleep;

use super::model::{Item, Kind, Model};
use super::stage::{ENVIRONMENTS, KEEP_LAST, Stage, delete_orphans};
use crate::harness::cluster::Dump;
use crate::harness::instance::{Instance, eventually};
use crate::harness::servers::{drop_database, execute, fresh_database, fresh_database_on, fresh_dir};

/// How long a mishap lasts. Every environment has a slot in that time.
const SPELL: Duration = Duration::from_millis(1500);

/// The rows in each of the source's two tables. A part with fewer than 20 may halve unnoticed.
const REFERENCES: usize = 24;
const PARTS: [&str; 2] = ["lake", "warehouse"];

/// Unlike the writers' policy, this one minds a backup's size.
const WARY_POLICY: &str = "wary";

pub struct Mishaps<'a> {
    stage: &'a Stage,
    source_url: String,
    /// What the mishaps put at risk. All of it must stay.
    pub model: Model,
}

fn long_ago() -> DateTime<Utc> {
    Utc::now() - TimeDelta::days(90)
}

impl<'a> Mishaps<'a> {
    /// Gives the first environment a source whose references are all that keep some old table directories.
    pub async fn prepare(stage: &'a Stage) -> Self {
        let mut this = Self { stage, source_url: fresh_database().await, model: Model::default() };
        let mut source = "[database]\nurl_env = 'SOURCE'\n".to_owned();
        for part in PARTS {
            let directories =
                Vec::from_iter((0..REFERENCES).map(|row| format!("managed/{part}-{row:032x}/")));
            for directory in &directories {
                this.keep(format!("{directory}part"), 10).await;
            }
            let rows = directories.join("'), ('");
            let create = format!(
                "CREATE TABLE {part} (location text); INSERT INTO {part} VALUES ('{rows}');
                 CREATE TABLE whole_{part} AS TABLE {part}"
            );
            execute(&this.source_url, &create).await;
            source += &format!("[[references]]\ntable = '{part}'\nlocation = '{{location}}'\n");
        }
        std::fs::write(stage.offcut.dir.join("source.toml"), source).unwrap();
        stage.offcut.set("SOURCE", &this.source_url);
        stage.offcut.ok(&format!("policy set {WARY_POLICY} --keep-last {KEEP_LAST}")).await;
        this.set_source().await;
        this
    }

    async fn keep(&mut self, key: String, bytes: usize) {
        self.stage.place.put_aged(&key, vec![0; bytes], long_ago()).await;
        self.model.items.push(Arc::new(Item {
            files: vec![(key.clone(), bytes as u64)],
            key,
            kind: Kind::Stray,
        }));
    }

    /// A fault that waits in the proxy may fail an attempt.
    async fn set_source(&self) {
        let line = format!("source set {} --file source.toml", ENVIRONMENTS[0]);
        eventually("the source is set", async || {
            (self.stage.offcut.attempt(&line).await.code == 0).then_some(())
        })
        .await;
    }

    /// Leaves so many rows in one of the source's tables while orphans are deleted, and then mends it as a person would.
    async fn break_source(&self, rows: usize, random: &mut StdRng) {
        let part = PARTS.choose(random).unwrap();
        let fill =
            |rows| format!("DELETE FROM {part}; INSERT INTO {part} SELECT * FROM whole_{part} LIMIT {rows}");
        execute(&self.source_url, &fill(rows)).await;
        let line = delete_orphans(ENVIRONMENTS.choose(random).unwrap());
        tokio::join!(self.stage.offcut.attempt(&line), sleep(SPELL));
        execute(&self.source_url, &fill(REFERENCES)).await;
        self.set_source().await;
    }

    pub async fn empty_source(&self, random: &mut StdRng) {
        self.break_source(0, random).await;
    }

    pub async fn half_restore_source(&self, random: &mut StdRng) {
        self.break_source(random.random_range(1..REFERENCES), random).await;
    }

    /// Gives a new site good backups, and then enough truncated ones to displace them all.
    pub async fn truncate_keepers(&mut self, random: &mut StdRng) {
        let (site, environment) =
            (format!("wary{}", self.model.items.len()), ENVIRONMENTS.choose(random).unwrap());
        let mut csv = "site,location,taken_at\n".to_owned();
        for day in 0..KEEP_LAST * 2 {
            let key = format!("backups/{site}/{day}.tar");
            csv += &format!("{site},{key},{}\n", (long_ago() + TimeDelta::days(day as i64)).to_rfc3339());
            self.keep(key, if day < KEEP_LAST { 20_000 } else { random.random_range(0..1000) }).await;
        }
        std::fs::write(self.stage.offcut.dir.join("wary.csv"), csv).unwrap();
        self.stage.offcut.ok(&format!("backup import {environment} wary.csv --policy {WARY_POLICY}")).await;
    }

    /// Puts an empty directory in the root's place for a spell. The writers wait, and nothing else does.
    pub async fn swap_root(&self) {
        let (_alone, empty) = (self.stage.root.write().await, fresh_dir());
        let swap =
            || renameat_with(CWD, self.stage.place.root(), CWD, &empty, RenameFlags::EXCHANGE).unwrap();
        swap();
        sleep(SPELL).await;
        swap();
        assert_eq!(
            std::fs::read_dir(&empty).unwrap().count(),
            0,
            "something was written to the empty directory"
        );
    }

    /// Restores a dump beside the original, and runs it with the original's own settings.
    pub async fn copy_catalog(&self) {
        let url = fresh_database_on(&self.stage.postgres.read().await.server).await;
        Dump::of(&self.stage.offcut.database_url).await.restore(&url, &[]).await;
        self.run_copy(&self.stage.offcut.on_copy(url.clone())).await;
        drop_database(&url).await;
    }

    /// Runs a physical copy: at once under another name, or under the same name once the original has moved on.
    pub async fn snapshot_catalog(&self, random: &mut StdRng) {
        let snapshot = self.stage.postgres.read().await.snapshot().await;
        let copy = self.stage.offcut.on_copy(snapshot.server.url());
        if random.random() {
            copy.set("OFFCUT_INSTALLATION", "staging");
        } else {
            let is_outrun = async || copy.json("catalog show").await["copied_because"].as_str().map(drop);
            eventually("the original has changed the token", is_outrun).await;
            // Each root has a token of its own.
            let known = "SELECT unnest(ARRAY[token, coalesce(pending, token)]) FROM owner_tokens";
            let known: Vec<String> =
                sqlx::query_scalar(known).fetch_all(copy.catalog().await.pool()).await.unwrap();
            eventually("the original has changed every token", async || {
                let tokens: Vec<String> = self.stage.select("SELECT token FROM owner_tokens").await;
                tokens.iter().all(|token| !known.contains(token)).then_some(())
            })
            .await;
        }
        self.run_copy(&copy).await;
    }

    async fn run_copy(&self, copy: &Instance) {
        let finished = "SELECT count(*) FROM deletions WHERE state = 'done'";
        let before = copy.count(finished).await;
        let mut services = [copy.service("scheduler").await, copy.service("worker").await];
        let line = delete_orphans(ENVIRONMENTS[0]);
        let (call, ()) = tokio::join!(copy.attempt(&line), sleep(SPELL * 2));
        assert_eq!(call.code, 1, "{call:#?}");
        for service in &mut services {
            service.kill().await;
        }
        assert_eq!(copy.count(finished).await, before, "a copy finished a deletion");
    }
}

/// Restores a dump over the catalog, which no process may be using.
pub async fn restore_catalog(stage: &Stage) {
    let url = &stage.offcut.database_url;
    Dump::of(url).await.restore(url, &["--clean", "--if-exists"]).await;
}

/// Adopts the catalog. Since the restore lost nothing, the deadlines are then put back to where the writers expect them.
pub async fn adopt_catalog(stage: &Stage) {
    let url = &stage.offcut.database_url;
    execute(url, "CREATE TABLE public.deadlines AS SELECT id, purge_after FROM offcut.tables").await;
    stage.offcut.ok("catalog adopt --keep-modes --yes").await;
    let put_back =
        "UPDATE offcut.tables t SET purge_after = d.purge_after FROM public.deadlines d WHERE t.id = d.id;
        DROP TABLE public.deadlines";
    execute(url, put_back).await;
}
