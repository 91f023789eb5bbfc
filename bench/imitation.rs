//! Rows with more keys than a real store could be given here, on the in-memory imitation of S3.

use std::time::Duration;

use serde_json::Value;

use crate::Bench;
use crate::bucket::Seeded;
use crate::data::{self, NIGHTS, RUN};
use crate::figures::{Row, timed};
use crate::harness::servers::drop_database;
use crate::harness::synthetic::Synthetic;

const LATENCY: Duration = Duration::from_millis(20);

/// The imitation lists in order, as AWS does. On AWS that is known without being said.
const IN_ORDER: &str = "env update prod --option lists_in_order=true";

pub async fn listing(bench: &Bench) {
    let mut row = Row::new("List a million keys of one directory, with 20 ms added to each request");
    let seeded = Seeded::with(&[]).await;
    let offcut = seeded.instance(bench).await;
    data::register_tables(&offcut, 1).await;
    offcut.ok(IN_ORDER).await;
    Synthetic::far_behind(&seeded.proxy, data::orphans(1, 1_000_000), LATENCY);
    let s5cmd =
        format!("s5cmd --endpoint-url {} ls '{}/managed/*'", seeded.proxy.endpoint(), seeded.place.root());
    seeded.proxy.take_log();
    for _ in 0..bench.rounds {
        let (sample, listed) = timed(&offcut, &s5cmd).await;
        assert_eq!(listed.lines().count(), 1_000_000);
        row.add("s5cmd ls", seeded.counted(sample));
        let (sample, listed) = timed(&offcut, "offcut env orphaned-locations prod").await;
        assert!(listed.contains("(1,000,000 files"), "{listed}");
        row.add("offcut", seeded.counted(sample));
    }
}

/// It takes many minutes, so it runs once.
pub async fn large_night(bench: &Bench) {
    const SITES: usize = 200_000;
    let mut row = Row::new("200,000 sites of 35 backups, one due in each, with 20 ms added to each request");
    let seeded = Seeded::with(&[]).await;
    let offcut = seeded.instance(bench).await;
    offcut.ok(IN_ORDER).await;
    offcut.ok(&format!("policy set nightly --keep-within {}d", NIGHTS - 1)).await;
    data::export(&offcut, SITES, 0..NIGHTS, &["nightly"]);
    row.add("import", timed(&offcut, "offcut backup import prod backups.csv").await.0);
    let bucket = Synthetic::far_behind(&seeded.proxy, data::archives(SITES, NIGHTS), LATENCY);
    seeded.proxy.take_log();
    let (sample, run) = timed(&offcut, RUN).await;
    row.add("run", seeded.counted(sample));
    assert_eq!(serde_json::from_str::<Value>(&run).unwrap()["files_deleted"], SITES);
    let kept = data::archives(SITES, NIGHTS - 1);
    let left = std::mem::take(&mut bucket.lock().unwrap().keys);
    assert!(left.len() == kept.len() && kept.iter().all(|key| left.contains(key)), "wrong survivors");
    println!(
        "The catalog takes {} MB.",
        offcut.count("SELECT pg_database_size(current_database()) / 1000000").await
    );
    drop_database(&offcut.database_url).await;
}
