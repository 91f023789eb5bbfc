//! Iceberg warehouses, on the built binary. `lake.py` writes tables with pyiceberg, and `from_spec.py` writes from the
//! specification what pyiceberg cannot.

mod faults;
mod rest;
mod rest_server;
mod written;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::sources::{Theirs, assert_says, set_of, set_source};

const RUN: &str = "run prod --inline --yes";
const DELETE_ORPHANS: &str = "env orphaned-locations prod --delete --yes";
const SQL: &str = "database.url_env = 'ICEBERG_DATABASE_URL'\niceberg.catalog = 'sql'\n";
const CLEAN: &str = "[unreferenced]\nolder_than = '0s'\n";

/// An environment whose root is a warehouse, and the database of its SQL catalog.
struct Lake {
    offcut: Instance,
    place: Place,
    theirs: Theirs,
}

/// What `from_spec.py` wrote.
#[derive(serde::Deserialize)]
struct FromSpec {
    /// Each table's and view's metadata file, by its name.
    pointers: BTreeMap<String, String>,
    /// The keys that none of them reaches.
    garbage: BTreeSet<String>,
    /// A later version of `db.v2`, outside the root, that reaches `db/v2/data/orphan.parquet`.
    later: String,
}

impl Lake {
    async fn on(place: Place, flags: &str) -> Self {
        let lake = Self { offcut: Instance::new().await, place, theirs: Theirs::postgres().await };
        lake.offcut.create("prod", &lake.place, &format!("--brake off {flags}")).await;
        lake.offcut.set("ICEBERG_DATABASE_URL", &lake.theirs.url);
        lake.offcut.set("WAREHOUSE", &lake.place.root());
        lake.place
            .options()
            .get("endpoint")
            .into_iter()
            .for_each(|endpoint| lake.offcut.set("ENDPOINT", endpoint));
        lake
    }

    async fn from_spec(flags: &str) -> (Self, FromSpec) {
        let lake = Self::on(Place::disk(), flags).await;
        let written: FromSpec =
            serde_json::from_str(&lake.offcut.python("iceberg/from_spec.py").await).unwrap();
        let row = |(name, pointer): (&String, &String)| {
            let (namespace, name) = name.rsplit_once('.').unwrap();
            format!("('{namespace}', '{name}', '{pointer}')")
        };
        lake.theirs
            .run(&format!(
                "CREATE TABLE iceberg_tables (table_namespace, table_name, metadata_location) AS VALUES {}",
                Vec::from_iter(written.pointers.iter().map(row)).join(", ")
            ))
            .await;
        (lake, written)
    }

    /// Sets the source, which makes the first search, and lets the grace pass.
    async fn set(&self, source: &str) -> Value {
        let summary = set_source(&self.offcut, "prod", source).await;
        self.offcut.a_week_passes().await;
        summary
    }

    /// The keys that a command takes, and its JSON, if it prints any. It must end with this exit status.
    async fn lost_in(&self, code: i32, line: &str) -> (BTreeSet<String>, Value) {
        let before = self.place.keys().await;
        let ended = self.offcut.exits(code, &format!("{line} --output json")).await;
        let said = serde_json::from_str(&ended.stdout).unwrap_or_else(|_| json!(ended.stderr));
        (&before - &self.place.keys().await, said)
    }

    /// What a run takes when a search has seen the catalogs as they are now, and every wait since is over.
    async fn lost_once_the_undo_period_is_over(&self) -> BTreeSet<String> {
        self.offcut.ok("plan prod").await;
        let earlier = "WITH tables AS (UPDATE iceberg_tables SET left_at = left_at - interval '30 days'),
            locations AS (UPDATE source_locations SET vanished_at = vanished_at - interval '30 days') SELECT 0::bigint";
        self.offcut.count(earlier).await;
        self.offcut.ok("plan prod").await;
        self.offcut.a_week_passes().await;
        self.lost_in(0, RUN).await.0
    }

    /// Has pyiceberg scan every snapshot, and gives the keys that its own inspection finds in use.
    async fn scanned(&self) -> BTreeSet<String> {
        serde_json::from_str(&self.offcut.python("iceberg/lake.py check").await).unwrap()
    }
}

fn under(keys: &BTreeSet<String>, directories: &[&str]) -> BTreeSet<String> {
    keys.iter()
        .filter(|key| directories.iter().any(|directory| key.starts_with(directory)))
        .cloned()
        .collect()
}
