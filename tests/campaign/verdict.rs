//! What must be true once the faults have stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};

use super::model::{Item, Model};
use super::stage::{ENVIRONMENTS, Stage, TRASHING_FOLDER, delete_orphans};

/// Work is stuck once it has not shrunk for this long. A busy machine can take longer than this to finish all of it.
const STUCK_AFTER: Duration = Duration::from_secs(120);

const UNFINISHED: &str =
    "SELECT format('the deletion of %s is %s (%s)', location, state, note) FROM deletions
    WHERE started_at IS NOT NULL AND state NOT IN ('done', 'discarded')";

const OPEN: &str = "SELECT format('the job %s', j) FROM jobs j
    UNION ALL SELECT format('the run %s is %s', id, state) FROM runs WHERE state IN ('queued', 'running', 'held')
    UNION ALL SELECT format('the deletion of %s is %s', location, state) FROM deletions
        WHERE state NOT IN ('done', 'discarded')
    UNION ALL SELECT format('the fence at %s has no end', reading) FROM fences
        JOIN deletions d ON d.id = deletion_id WHERE d.ended_at IS NULL";

pub async fn judge(stage: &Stage, models: &[Model]) {
    let (mut kept, mut due) = (Vec::new(), Vec::new());
    for model in models {
        let in_use = model.in_use();
        for (at, item) in model.items.iter().enumerate() {
            (if in_use.contains(&at) { &mut kept } else { &mut due }).push(&**item);
        }
    }
    let needed = BTreeSet::from_iter(kept.iter().flat_map(|item| &item.files).map(|(key, _)| key.clone()));
    let surplus = async || {
        let mut keys = stage.place.keys().await;
        keys.retain(|key| !key.starts_with(".offcut/") && !key.starts_with(TRASHING_FOLDER));
        let lost = Vec::from_iter(needed.difference(&keys));
        assert!(lost.is_empty(), "these are in use, and were deleted: {lost:#?}");
        Vec::from_iter(keys.difference(&needed).map(|key| format!("{key} is due")))
    };

    update(stage, "--delete-rate off").await;
    wait_for_none(async || {
        // Only a person's call deletes an orphan.
        stage.offcut.attempt(&delete_orphans(ENVIRONMENTS[0])).await;
        [surplus().await, stage.select(UNFINISHED).await, stale_records(stage, &due).await].concat()
    })
    .await;
    update(stage, "--schedule off").await;
    wait_for_none(async || [stage.select(OPEN).await, surplus().await].concat()).await;

    assert_records_kept(stage, models).await;
    assert_audited(stage, &due).await;
    stage.history.count("files in use at the end, all present", needed.len() as u64);
}

async fn update(stage: &Stage, flags: &str) {
    for environment in ENVIRONMENTS {
        stage.offcut.ok(&format!("env update {environment} {flags}")).await;
    }
}

pub async fn wait_for_none(outstanding: impl AsyncFn() -> Vec<String>) {
    let (mut fewest, mut last_progress) = (usize::MAX, Instant::now());
    loop {
        // A look may repeat slow commands, so what it gives is as old as its start.
        let waited = last_progress.elapsed();
        let left = outstanding().await;
        if left.is_empty() {
            return;
        }
        if left.len() < fewest {
            (fewest, last_progress) = (left.len(), Instant::now());
        } else {
            assert!(waited < STUCK_AFTER, "{} are stuck: {:#?}", left.len(), &left[..left.len().min(20)]);
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

/// An item's key, or the same place as the catalog and the audit log write it.
fn plain(stage: &Stage, location: &str) -> String {
    stage.environments[0].root.shorten(location).trim_end_matches('/').into()
}

async fn stale_records(stage: &Stage, due: &[&Item]) -> Vec<String> {
    let due = BTreeSet::from_iter(due.iter().map(|item| plain(stage, &item.key)));
    let records = "SELECT location FROM backups UNION ALL SELECT location FROM tables WHERE managed";
    let stale =
        stage.select::<String>(records).await.into_iter().filter(|at| due.contains(&plain(stage, at)));
    stale.map(|location| format!("the record of {location} is due")).collect()
}

async fn assert_records_kept(stage: &Stage, models: &[Model]) {
    let tables: Vec<String> = stage.select("SELECT name FROM tables").await;
    let backups = "SELECT e.name || ' ' || substr(location, length(root) + 1)
        FROM backups JOIN environments e ON e.id = environment_id";
    let backups: Vec<String> = stage.select(backups).await;
    for model in models {
        for table in model.tables.iter().filter(|table| !table.is_due()) {
            assert!(tables.contains(&table.name), "the table {} lost its record", table.name);
        }
        for (environment, item) in model.kept_backups() {
            let backup = format!("{} {}", ENVIRONMENTS[environment], model.items[item].key);
            assert!(backups.contains(&backup), "the backup {backup} lost its record");
        }
    }
}

#[derive(Debug, sqlx::FromRow)]
struct Entry {
    at: DateTime<Utc>,
    location: String,
    files: i64,
    bytes: i64,
    complete: bool,
}

/// Location by location, the audit log must add up to what left the store.
async fn assert_audited(stage: &Stage, gone: &[&Item]) {
    let query = "SELECT at, d.* FROM audit,
        jsonb_to_record(detail) d (location text, files bigint, bytes bigint, complete boolean)
        WHERE event = 'LOCATION_DELETED' AND environment IN ('a', 'b') ORDER BY id";
    let mut log = BTreeMap::<String, Vec<Entry>>::new();
    for entry in sqlx::query_as::<_, Entry>(query).fetch_all(stage.catalog.pool()).await.unwrap() {
        stage.history.count("deletions that stopped part-way", (!entry.complete).into());
        log.entry(plain(stage, &entry.location)).or_default().push(entry);
    }
    let sum = |entries: &[Entry]| {
        entries.iter().fold((0, 0), |sum, entry| (sum.0 + entry.files as u64, sum.1 + entry.bytes as u64))
    };
    // A process that froze just after a look at its lease sends one more request when it wakes. If the
    // deletion was ended part-way meanwhile, nobody counts what that request removes.
    let freezes = stage.freezes.lock().unwrap().clone();
    let overtaken =
        |entry: &Entry| !entry.complete && freezes.iter().any(|(from, to)| (from..to).contains(&&entry.at));
    let mut audited = 0;
    for item in gone {
        let entries = log.remove(&plain(stage, &item.key)).unwrap_or_default();
        let (counted, left) =
            (sum(&entries), (item.files.len() as u64, item.files.iter().map(|f| f.1).sum()));
        let excused = counted < left && entries.iter().any(overtaken);
        assert!(counted == left || excused, "{left:?} files and bytes left {}: {entries:#?}", item.key);
        stage.history.count("files deleted", left.0);
        stage.history.count("files deleted, and not audited after a freeze", left.0 - counted.0);
        audited += counted.0 as i64;
    }
    assert!(audited > 0, "the campaign deleted nothing");
    log.retain(|_, entries| sum(entries) != (0, 0));
    assert!(log.is_empty(), "these are audited, and did not leave the store: {log:#?}");

    let daily = stage
        .select::<i64>("SELECT sum(files)::bigint FROM daily_totals WHERE environment IN ('a', 'b')")
        .await;
    let by_runs_and_calls = "SELECT ((SELECT sum(files_deleted) FROM runs
        WHERE environment_id IN (SELECT id FROM environments WHERE name IN ('a', 'b'))) + coalesce(sum((detail->>'files')::bigint), 0))::bigint
        FROM audit WHERE event = 'ORPHANED_LOCATIONS_DELETED'";
    assert_eq!(
        [daily, stage.select(by_runs_and_calls).await],
        [[audited]; 2],
        "the totals differ from the log"
    );
}
