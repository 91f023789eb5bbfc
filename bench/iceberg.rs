//! Planning a whole Iceberg catalog, beside a script on pyiceberg's own inspection.

use crate::Bench;
use crate::figures::{Row, timed};
use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::servers::fresh_database_on;

const SOURCE: &str =
    "database.url_env = 'ICEBERG_DATABASE_URL'\niceberg.catalog = 'sql'\nunreferenced.older_than = '0s'";

/// The script takes minutes, so it runs once.
pub async fn plan(bench: &Bench) {
    let mut row =
        Row::new("Find the 10,000 orphans among 200 Iceberg tables with a million data files, local");
    let (offcut, place) = (bench.instance().await, Place::disk());
    offcut.set("ICEBERG_DATABASE_URL", &fresh_database_on(&bench.postgres).await);
    offcut.set("WAREHOUSE", &place.root());
    offcut.python("iceberg/large.py write").await;
    rustix::fs::sync();
    offcut.create("prod", &place, "").await;
    std::fs::write(offcut.dir.join("source.toml"), SOURCE).unwrap();
    offcut.ok("source set prod --file source.toml").await;
    offcut.a_week_passes().await;
    let mut slowest = 0.0_f64;
    for _ in 0..bench.rounds {
        let (sample, plan) = timed(&offcut, "offcut plan prod").await;
        row.add("offcut", sample);
        assert!(plan.contains("delete 10,000 ("), "{plan}");
        assert!(sample.seconds < 60.0 && sample.peak_mb < Some(300.0), "it took over 60 s or 300 MB");
        slowest = slowest.max(sample.seconds);
    }
    let (sample, found) = timed(&offcut, &Instance::python_line("iceberg/large.py find_orphans")).await;
    row.add("pyiceberg", sample);
    assert_eq!(found, "10000\n");
    assert!(sample.seconds >= slowest * 10.0, "the script took under ten times as long");
}
