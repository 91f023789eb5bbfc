//! One seed's servers, environments and history.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::environments;
use rand::prelude::*;
use tokio::sync::RwLock;
use tokio::time::sleep;

use super::Tally;
use crate::harness::cluster::Cluster;
use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::proxy::Proxy;
use crate::harness::servers::make_signing_in_cheap;

pub const ENVIRONMENTS: [&str; 2] = ["a", "b"];
/// The environment that has a trash. Its root is a folder of theirs.
pub const TRASHING: &str = "c";
pub const TRASHING_FOLDER: &str = "with-trash/";
/// The environment that has every other cleanup. It has a directory or a versioned bucket to itself.
pub const TIDYING: &str = "d";
pub const LEASE_SECONDS: u64 = 2;

/// The policy of every site keeps this many of its newest backups, and nothing else, whatever their sizes.
pub const KEEP_LAST: usize = 2;
pub const POLICY: &str = "newest";

pub fn delete_orphans(environment: &str) -> String {
    format!("env orphaned-locations {environment} --delete --yes --allow-empty-catalog")
}

pub struct Stage {
    pub seed: u64,
    pub offcut: Instance,
    pub catalog: Catalog,
    pub environments: Vec<Environment>,
    pub place: Place,
    /// `None` on local disk.
    pub proxy: Option<Proxy>,
    /// A writer holds it shared for each change, so that it always learns whether the change was made.
    pub postgres: RwLock<Cluster>,
    /// A writer holds it shared for each step, so that it never writes to a directory that stands in for the root.
    pub root: RwLock<()>,
    /// From when until when each frozen process stood still.
    pub freezes: Mutex<Vec<(DateTime<Utc>, DateTime<Utc>)>>,
    pub history: Arc<History>,
}

impl Stage {
    pub async fn set(seed: u64) -> Self {
        let postgres = Cluster::new();
        make_signing_in_cheap(&postgres.server).unwrap();
        let offcut = Instance::on(postgres.server.url()).await;
        offcut.set("OFFCUT_INSTALLATION", "production");
        offcut.set("OFFCUT_LEASE", &format!("{LEASE_SECONDS}s"));
        let on_disk = seed.is_multiple_of(2);
        let place = if on_disk { Place::disk() } else { Place::minio().await };
        let proxy = if on_disk { None } else { Some(Proxy::before(&place).await) };
        let mut options = place.options();
        if let Some(proxy) = &proxy {
            options = proxy.reroute(options);
            options.insert("timeout".into(), "2s".into());
        }
        offcut.ok(&format!("policy set {POLICY} --keep-last {KEEP_LAST} --suspect-below off")).await;
        // The rate keeps deletions waiting after their mark, where faults can find them.
        let flags = "--schedule '* * * * * *' --mode enforce --brake off --delete-rate 2";
        for name in ENVIRONMENTS {
            offcut.create_at(name, &place, &place.root(), options.clone(), flags).await;
        }
        place.put(&format!("{TRASHING_FOLDER}README"), "").await;
        let root = format!("{}/{TRASHING_FOLDER}", place.root());
        offcut.create_at(TRASHING, &place, &root, options, &format!("{flags} --trash 6s")).await;
        offcut.ok(&format!("env own {} --yes", ENVIRONMENTS[0])).await;
        let catalog = offcut.catalog().await;
        let environments = environments::all(&catalog).await.unwrap();
        let history = Arc::new(History { seed, began: Instant::now(), record: Mutex::default() });
        let (postgres, root, freezes) = (postgres.into(), RwLock::default(), Mutex::default());
        Self { seed, offcut, catalog, environments, place, proxy, postgres, root, freezes, history }
    }

    /// Runs a command, and one time in four kills it on the way. True if it succeeded.
    pub async fn command(&self, line: &str, random: &mut StdRng) -> bool {
        let (mut process, verb) =
            (self.offcut.spawn(line), Vec::from_iter(line.split(' ').take(2)).join(" "));
        if random.random_ratio(1, 4) {
            sleep(Duration::from_millis(random.random_range(0..300))).await;
            if process.is_alive() {
                process.kill().await;
                self.history.note(&format!("killed: {verb}"), line);
                return false;
            }
        }
        let succeeded = process.wait().await == Some(0);
        assert!(!process.log().contains("panicked"), "{}", process.log());
        self.history.note(
            &format!("{}: {verb}", if succeeded { "accepted" } else { "refused" }),
            &format!("{line}: {}", process.log()),
        );
        succeeded
    }

    /// The one column that a query on the catalog gives.
    pub async fn select<T>(&self, query: &'static str) -> Vec<T>
    where
        T: for<'r> sqlx::Decode<'r, sqlx::Postgres> + sqlx::Type<sqlx::Postgres> + Send + Unpin,
    {
        sqlx::query_scalar(query).fetch_all(self.catalog.pool()).await.unwrap()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.history.print();
        }
    }
}

pub struct History {
    seed: u64,
    began: Instant,
    record: Mutex<(Vec<String>, Tally)>,
}

impl History {
    pub fn note(&self, what: &str, detail: &str) {
        self.count(what, 1);
        let line = format!("{} {what} {detail}", Utc::now().format("%T%.3f"));
        self.record.lock().unwrap().0.push(line);
    }

    pub fn count(&self, what: &str, count: u64) {
        *self.record.lock().unwrap().1.entry(what.into()).or_default() += count;
    }

    pub fn tally(&self) -> Tally {
        self.record.lock().unwrap().1.clone()
    }

    fn print(&self) {
        let lines = self.record.lock().unwrap_or_else(PoisonError::into_inner).0.join("\n");
        let (seed, took) = (self.seed, self.began.elapsed());
        let faults = super::faults_in(&self.tally());
        eprintln!("--- the history of seed {seed}\n{lines}");
        eprintln!(
            "seed {seed} failed after {faults} faults and {took:.0?}: scripts/campaign 1 {faults} {seed}"
        );
    }
}
