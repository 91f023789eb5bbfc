//! A fourth environment, with the cleanups that the others lack: unreferenced files, an Iceberg table and erasures, and
//! in a bucket also class moves, old versions and stale uploads.
//!
//! What is in use must always be whole. Once the faults stop, all else must go.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::{TimeDelta, Utc};
use rand::prelude::*;
use reqwest::Method;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::stage::{KEEP_LAST, POLICY, Stage, TIDYING};
use super::verdict::wait_for_none;
use crate::harness::place::Place;
use crate::harness::servers::{execute, fresh_database, fresh_name};

const SOURCE: &str = "database.url_env = 'ICEBERG_DATABASE_URL'\niceberg.catalog = 'sql'
    [unreferenced]\nprefix = 'app'\nsearch = true\nolder_than = '0s'\ngrace = '1s'";
const LAKE: &str = "app/lake/";
const COOL: &str = "REDUCED_REDUNDANCY";
/// A smaller object is not worth moving.
const MOVED_BYTES: usize = 1 << 20;
/// Somebody else overwrote this key, so its old version is not Offcut's to delete.
const OVERWRITTEN: &str = "notes/overwritten";
/// No more uploads than this are in use, so that a search never takes their fall for a broken database.
const MOST_UPLOADS: usize = 8;

const UNFINISHED: &str = "SELECT format('the deletion of %s is %s (%s)', location, state, note) FROM deletions
    WHERE state NOT IN ('done', 'discarded') AND environment_id = (SELECT id FROM environments WHERE name = 'd')";

pub struct Tidier<'a> {
    stage: &'a Stage,
    random: StdRng,
    place: Place,
    /// The application's database, which has the Iceberg catalog too.
    database_url: String,
    step: usize,
    /// The content of each file that must stay.
    kept: BTreeMap<String, String>,
    /// The keys that the table's snapshots need.
    reached: BTreeSet<String>,
    /// Each of these has the oldest first.
    uploads: Vec<String>,
    backups: Vec<String>,
    sites_to_erase: Vec<String>,
    /// The sites whose erasure has been asked for, and is not known to be complete.
    erasing: Vec<String>,
    /// Unfinished uploads have this in their keys, since MinIO lists those of every bucket.
    mark: String,
}

impl<'a> Tidier<'a> {
    /// Comes before any process starts, since each needs the source's variable.
    pub async fn prepare(stage: &'a Stage) -> Self {
        let (offcut, database_url) = (&stage.offcut, fresh_database().await);
        let place = if stage.proxy.is_some() { Place::minio_versioned().await } else { Place::disk() };
        let mut flags = "--schedule '*/2 * * * * *' --mode enforce --brake off --delete-rate 2".to_owned();
        if stage.proxy.is_some() {
            flags += &format!(" --class cool={COOL} --old-versions 0s --stale-uploads 1s");
            offcut.set("ENDPOINT", &place.endpoint());
        }
        offcut.create_at(TIDYING, &place, &place.root(), stage.environments[0].options.clone(), &flags).await;
        offcut.ok("policy set cooling --keep-last unlimited --cool-after 30d --suspect-below off").await;
        offcut.set("ICEBERG_DATABASE_URL", &database_url);
        offcut.set("WAREHOUSE", &format!("{}/{}", place.root(), LAKE.trim_end_matches('/')));
        offcut.python("iceberg/lake.py littered").await;
        execute(&database_url, "CREATE TABLE posts (image text)").await;

        let (step, kept, reached, uploads, backups, sites_to_erase, erasing) = Default::default();
        let (random, mark) = (StdRng::seed_from_u64(stage.seed * 100 + 60), fresh_name());
        let mut this = Self {
            stage,
            random,
            place,
            database_url,
            step,
            kept,
            reached,
            uploads,
            backups,
            sites_to_erase,
            erasing,
            mark,
        };
        this.reached = this.scan_table().await;
        this.place.put(OVERWRITTEN, "the first version").await;
        this.keep(OVERWRITTEN, 0).await;
        offcut.ok(&format!("hold add {TIDYING} held --reason 'a case'")).await;
        this.begin_upload("held").await;
        this.upload().await;
        std::fs::write(offcut.dir.join("tidying.toml"), SOURCE).unwrap();
        offcut.ok(&format!("source set {TIDYING} --file tidying.toml")).await;
        offcut.ok(&format!("env own {TIDYING} --yes")).await;
        this
    }

    fn is_bucket(&self) -> bool {
        self.stage.proxy.is_some()
    }

    /// Has pyiceberg read every snapshot's rows, and gives the keys that it needs for that.
    async fn scan_table(&self) -> BTreeSet<String> {
        let used: Vec<String> =
            serde_json::from_str(&self.stage.offcut.python("iceberg/lake.py check").await).unwrap();
        used.into_iter().map(|key| format!("{LAKE}{key}")).collect()
    }

    /// Each round does each thing once, so that even a short campaign has them all.
    pub async fn act_until(&mut self, stop: &CancellationToken) {
        while !stop.is_cancelled() {
            let stage = self.stage;
            let steady = stage.postgres.read().await;
            self.step += 1;
            match self.step % 8 {
                0 | 4 => self.back_up().await,
                1 | 5 => self.upload().await,
                2 => self.add_site_to_erase().await,
                3 => self.litter().await,
                6 => self.erase().await,
                _ => self.back_up_to_cool().await,
            }
            drop(steady);
            for key in self.kept.keys().chain(&self.reached).sample(&mut self.random, 3) {
                assert!(self.place.exists(key).await, "{key} is in use, and was deleted");
            }
            sleep(Duration::from_millis(self.random.random_range(0..600))).await;
        }
    }

    /// Writes a file of at least so many bytes, which must stay.
    async fn keep(&mut self, key: &str, bytes: usize) {
        let content = key.repeat(bytes / key.len() + 1);
        self.place.put(key, &content).await;
        self.kept.insert(key.into(), content);
    }

    /// From now on the file may go. Until now it must have been whole.
    async fn release(&mut self, key: &str) {
        assert!(self.kept.remove(key) == Some(self.place.text(key).await), "{key} has changed");
    }

    async fn record(&self, site: &str, key: &str, policy: &str) {
        let taken_at = (Utc::now() - TimeDelta::days(90)).to_rfc3339();
        self.stage
            .offcut
            .ok(&format!("backup add {TIDYING} {site} {key} --policy {policy} --taken-at {taken_at}"))
            .await;
    }

    /// The row comes before the file, so that no search finds the file unused.
    async fn upload(&mut self) {
        let key = format!("app/media/{}.jpg", fresh_name());
        execute(&self.database_url, &format!("INSERT INTO posts VALUES ('{key}')")).await;
        self.keep(&key, 0).await;
        self.uploads.push(key);
        if self.uploads.len() > self.random.random_range(1..MOST_UPLOADS) {
            let key = self.uploads.remove(0);
            self.release(&key).await;
            execute(&self.database_url, &format!("DELETE FROM posts WHERE image = '{key}'")).await;
        }
    }

    async fn back_up(&mut self) {
        let key = format!("backups/{}.tar", self.step);
        self.keep(&key, 0).await;
        self.backups.push(key.clone());
        if self.backups.len() > KEEP_LAST {
            let oldest = self.backups.remove(0);
            self.release(&oldest).await;
        }
        self.record("nightly", &key, POLICY).await;
    }

    async fn back_up_to_cool(&mut self) {
        if self.is_bucket() {
            let key = format!("cooling/{}.tar", self.step);
            self.keep(&key, MOVED_BYTES).await;
            self.record("cooling", &key, "cooling").await;
        }
    }

    /// Leaves what writers that died would: a data file that no commit names, and an upload with no end.
    async fn litter(&self) {
        self.place.put(&format!("{LAKE}db/littered/data/{}.parquet", fresh_name()), "never committed").await;
        self.begin_upload("stale").await;
    }

    async fn begin_upload(&self, folder: &str) {
        if self.is_bucket() {
            let key = format!("{folder}/{}-{}", self.mark, self.step);
            self.place.bucket().call((Method::POST, &key), &[("uploads", "")], &[], b"").await;
            self.stage.history.count("unfinished uploads begun", 1);
        }
    }

    async fn add_site_to_erase(&mut self) {
        let site = format!("site{}", self.step);
        for name in ["backup.tar", "unrecorded"] {
            self.keep(&format!("sites/{site}/{name}"), 0).await;
        }
        self.record(&site, &format!("sites/{site}/backup.tar"), POLICY).await;
        self.sites_to_erase.push(site);
    }

    /// The newest site is never erased, so that an erasure always has a neighbour to spare.
    async fn erase(&mut self) {
        if self.sites_to_erase.len() < 2 {
            return;
        }
        let site = self.sites_to_erase.remove(0);
        for name in ["backup.tar", "unrecorded"] {
            self.release(&format!("sites/{site}/{name}")).await;
        }
        if !self.stage.command(&erasure(&site), &mut self.random).await {
            return self.erasing.push(site);
        }
        assert_eq!(
            self.listed("versions", &format!("sites/{site}/")).await,
            [""; 0],
            "the receipt was wrong"
        );
    }

    /// The key of each of a bucket's `versions` or `uploads` under a prefix. On disk those are its files.
    async fn listed(&self, what: &str, prefix: &str) -> Vec<String> {
        if !self.is_bucket() {
            return self.place.keys().await.into_iter().filter(|key| key.starts_with(prefix)).collect();
        }
        // MinIO takes the prefix of a listing of uploads for a whole key.
        let query = [(what, ""), ("prefix", if what == "uploads" { "" } else { prefix })];
        let (_, xml) = self.place.bucket().call((Method::GET, ""), &query, &[], b"").await;
        let keys = xml.split("<Key>").skip(1).map(|rest| rest.split_once("</Key>").unwrap().0);
        keys.filter(|key| key.starts_with(prefix)).map(Into::into).collect()
    }

    /// What is still to be done. It fails if anything in use has gone.
    async fn outstanding(&self) -> Vec<String> {
        let keys = self.place.keys().await;
        let needed = BTreeSet::from_iter(self.kept.keys().chain(&self.reached).cloned());
        assert!(needed.is_subset(&keys), "these are in use, and were deleted: {:?}", &needed - &keys);
        let mut left =
            Vec::from_iter((&keys - &needed).into_iter().filter(|key| !key.starts_with(".offcut/")));
        for site in &self.erasing {
            let versions = self.listed("versions", &format!("sites/{site}/")).await;
            if !versions.is_empty() {
                left.push(format!(
                    "{versions:?} are left by {:?}",
                    self.stage.offcut.attempt(&erasure(site)).await
                ));
            }
        }
        left.extend(self.listed("uploads", &format!("stale/{}", self.mark)).await);
        for key in self.kept.keys().filter(|key| key.starts_with("cooling/")) {
            let (headers, _) = self.place.bucket().call((Method::HEAD, key), &[], &[], b"").await;
            let has_moved = headers.get("x-amz-storage-class").is_some_and(|class| class == COOL);
            left.extend((!has_moved).then(|| format!("{key} has not moved")));
        }
        let versions_deleted = "SELECT id FROM audit WHERE event = 'VERSIONS_DELETED' LIMIT 1";
        if self.is_bucket() && self.stage.select::<i64>(versions_deleted).await.is_empty() {
            left.push("no old version was deleted".into());
        }
        left
    }

    pub async fn judge(&self) {
        let Stage { offcut, history, .. } = self.stage;
        offcut.ok(&format!("env update {TIDYING} --delete-rate off")).await;
        wait_for_none(async || self.outstanding().await).await;
        offcut.ok(&format!("env update {TIDYING} --stale-uploads off")).await;
        wait_for_none(async || self.stage.select(UNFINISHED).await).await;
        offcut.ok(&format!("env update {TIDYING} --schedule off")).await;

        for (key, content) in &self.kept {
            assert!(self.place.text(key).await == *content, "{key} has changed");
        }
        assert_eq!(self.scan_table().await, self.reached);
        if self.is_bucket() {
            assert_eq!(
                self.listed("versions", OVERWRITTEN).await.len(),
                2,
                "another's old version was deleted"
            );
            assert_eq!(
                self.listed("uploads", &format!("held/{}", self.mark)).await.len(),
                1,
                "a held upload went"
            );
            history.count(
                "old versions of expired backups left",
                (self.listed("versions", "backups/").await.len() - self.backups.len()) as u64,
            );
        }
        history.count("files in use at the end, all present", (self.kept.len() + self.reached.len()) as u64);
        let causes = "SELECT cause FROM deletions WHERE state = 'done'
            AND environment_id = (SELECT id FROM environments WHERE name = 'd')";
        for cause in self.stage.select::<String>(causes).await {
            history.count(&format!("done in the fourth environment: {cause}"), 1);
        }
    }
}

fn erasure(site: &str) -> String {
    format!("site erase {TIDYING} {site} --prefix sites/{site}/ --yes")
}
