//! Records that need each other.

use serde_json::json;

use super::*;
use crate::harness::proxy::{Fate, Proxy};
use crate::harness::stage::Stage;

fn names(list: &str) -> BTreeSet<String> {
    list.split(' ').map(String::from).collect()
}

impl Host {
    /// Records and stores backups of the site `s`, one a day up to yesterday. A name's first letter gives its kind.
    /// With `by_parent`, each increment names the backup before it instead, and the children come first in the file.
    async fn add_chain(&self, list: &str, by_parent: bool) {
        let all = Vec::from_iter(list.split(' '));
        let row = |(at, name): (usize, &&str)| {
            let (kind, parent) = match &name[..1] {
                "f" => ("full", ""),
                "d" => ("differential", ""),
                _ if by_parent => ("", all[at - 1]),
                _ => ("incremental", ""),
            };
            format!("s,{name},{},{kind},{parent}\n", ago(all.len() - at))
        };
        let rows = String::from_iter(all.iter().enumerate().rev().map(row));
        std::fs::write(
            self.offcut.dir.join("chain.csv"),
            "site,location,taken_at,kind,parent\n".to_owned() + &rows,
        )
        .unwrap();
        self.place.put_many(&all, ARCHIVE).await;
        self.offcut.ok("backup import prod chain.csv --policy two").await;
    }
}

const THREE_CHAINS: &str = "f1 i2 i3 f4 i5 d6 i7 f8 i9 i10 i11";

#[tokio::test]
async fn a_kept_increment_keeps_its_chain_and_the_other_chains_go_in_one_run() {
    for by_parent in [false, true] {
        let host = Host::on(Place::disk()).await;
        host.add_chain(THREE_CHAINS, by_parent).await;
        let why = host.offcut.json("why prod i9").await;
        assert_eq!(why["record"]["rule"], "needed");
        assert_eq!(why["record"]["reason"], "needed by i10, which is kept");
        assert!(host.offcut.ok("plan prod --site s").await.contains("B  kept: needed (2)"));

        let run = host.run().await;
        assert_eq!((&run["state"], &run["warnings"]), (&json!("succeeded"), &json!([])));
        host.holds(names("f8 i9 i10 i11")).await;
        assert_eq!(host.run().await["files_deleted"], 0);
    }
}

#[tokio::test]
async fn a_base_falls_due_only_with_its_last_dependant() {
    let host = Host::on(Place::disk()).await;
    host.add_chain("f1 i2 i3 f4", false).await;
    host.offcut.ok("policy set two --keep-within 10d --yes").await;
    let until = async |name: &str| host.offcut.json(&format!("why prod {name}")).await["until"].clone();
    assert!(until("i3").await.is_string());
    assert_eq!(until("f1").await, until("i3").await);
}

#[tokio::test]
async fn a_hold_or_a_new_increment_after_the_sweep_saves_its_base() {
    let between = (Utc::now() - TimeDelta::hours(9 * 24 + 12)).to_rfc3339();
    for (by_parent, line, saved) in [
        (false, "hold add prod i2 --reason audit".to_owned(), "f1 i2"),
        (true, "hold add prod i7 --reason audit".to_owned(), "f4 d6 i7"),
        (true, format!("backup add prod s late --taken-at {} --parent i2", ago(0)), "f1 i2 late"),
        (false, format!("backup add prod s late --taken-at {between} --kind incremental"), "f1 i2 late"),
        (false, format!("backup add prod s late --taken-at {between} --kind differential"), "f1 late"),
    ] {
        let host = Host::on(Place::disk()).await;
        host.add_chain(THREE_CHAINS, by_parent).await;
        let mut stage = Stage::begin(&host.offcut, "prod", &host.place).await;
        stage.before("delete").await;
        host.place.put_many(saved.ends_with("late").then_some("late"), ARCHIVE).await;
        host.offcut.ok(&line).await;
        stage.finish().await;
        host.holds(names(&format!("{saved} f8 i9 i10 i11"))).await;
    }
}

#[tokio::test]
async fn an_increment_that_another_site_uses_keeps_its_base_in_the_plan_too() {
    let host = Host::on(Place::disk()).await;
    host.add_chain("f1 i2 i3 f4 f5", false).await;
    host.offcut.create("other", &host.place, "").await;
    host.offcut.ok(&format!("backup add other t i2 --taken-at {}", ago(1))).await;
    assert_eq!(host.offcut.json("why prod f1").await["record"]["rule"], "needed");
    host.run().await;
    host.holds(names("f1 i2 f4 f5")).await;
}

#[tokio::test]
async fn a_base_waits_for_a_dependant_whose_deletion_failed() {
    for by_parent in [false, true] {
        let (place, offcut) = (Place::minio().await, Instance::new().await);
        let proxy = Proxy::before(&place).await;
        offcut.create_at("prod", &place, &place.root(), proxy.reroute(place.options()), "--brake off").await;
        offcut.ok("policy set two --keep-last 2").await;
        let host = Host { offcut, place };
        host.add_chain("f1 i2 i3 f4 f5", by_parent).await;
        proxy.decide(async |request| {
            match request.is_delete() && request.deleted_keys()[0].ends_with("i2") {
                true => Fate::error(403, "AccessDenied"),
                false => Fate::Pass,
            }
        });
        for _ in 0..2 {
            host.offcut.exits(3, "run prod --inline --yes").await;
            assert_eq!(host.place.keys().await, names("f1 i2 f4 f5"));
        }
        proxy.pass_all();
        host.run().await;
        host.run().await;
        host.holds(names("f4 f5")).await;
    }
}

#[tokio::test]
async fn a_parent_that_is_unknown_or_in_another_site_is_refused_with_its_line() {
    let host = Host::on(Place::disk()).await;
    host.add_chain("f1 i2", true).await;
    for (rows, cause) in [
        (
            "s,a,2025-01-01,,\ns,b,2025-01-02,,nothing",
            "line 3: the parent of \"b\" is \"nothing\", which is not",
        ),
        ("t,a,2025-01-01,,f1", "line 2: the parent of \"a\" is \"f1\", which is in another site"),
        ("t,f1,2025-01-01,,", "line 2: the parent of \"i2\" is \"f1\", which is in another site"),
        ("t,i2,2025-01-01,,", "line 2: the parent of \"i2\" is \"f1\", which is in another site"),
        ("s,a,2025-01-01,,a", "line 2: a backup cannot be its own parent"),
        ("s,a,2025-01-01,partial,", "line 2: \"partial\" is not a kind of backup"),
    ] {
        std::fs::write(
            host.offcut.dir.join("bad.csv"),
            format!("site,location,taken_at,kind,parent\n{rows}"),
        )
        .unwrap();
        host.offcut.fails(2, "backup import prod bad.csv", cause).await;
    }
    host.holds(names("f1 i2")).await;
}

#[tokio::test]
async fn an_update_keeps_a_records_parent_until_it_is_called_full() {
    let host = Host::on(Place::disk()).await;
    host.add_chain("f1 i2", true).await;
    let update =
        async |flags| host.offcut.json(&format!("backup add prod s i2 --taken-at {} {flags}", ago(1))).await;
    assert_eq!(update("--bytes 5").await["parent"], "f1");
    assert_eq!(update("--kind full").await["parent"], json!(null));
}

#[tokio::test]
async fn a_chain_whose_base_was_forgotten_displaces_nothing_and_is_reported() {
    let host = Host::on(Place::disk()).await;
    host.add_chain("f0 f1 f2 f3 i4 i5", true).await;
    host.offcut.ok("backup remove prod f3").await;
    assert!(host.run().await["warnings"].to_string().contains("i5 has a broken chain"));
    assert_eq!(host.records().await, names("f1 f2 i4 i5"));
}

/// How many rows of `backups` this transaction has read so far.
async fn backups_read(tx: &mut sqlx::PgConnection) -> i64 {
    let query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'backups'";
    sqlx::query_scalar(query).fetch_one(tx).await.unwrap()
}

/// The search runs under the lock, so it must not grow with the site or the catalog.
#[tokio::test]
async fn the_search_for_dependants_reads_only_the_backups_asked_about_and_their_dependants() {
    let host = Host::on(Place::disk()).await;
    host.add_chain("f1 i2", true).await;
    let catalog = host.offcut.catalog().await;
    let mut tx = catalog.begin().await.unwrap();
    let crowd = "INSERT INTO backups (environment_id, site_id, location, taken_at, status, origin)
                 SELECT environment_id, site_id, location || n, taken_at - n * interval '9 days', status, 'row:' || n
                 FROM backups, generate_series(1, 5000) n;
                 ANALYZE backups";
    sqlx::raw_sql(crowd).execute(&mut *tx).await.unwrap();
    let oldest = "SELECT id FROM backups ORDER BY id LIMIT 50";
    let asked: Vec<i64> = sqlx::query_scalar(oldest).fetch_all(&mut *tx).await.unwrap();

    let before = backups_read(&mut tx).await;
    let needed = offcut_shared::records::sites::still_needed(&mut tx, &asked).await.unwrap();
    let after = backups_read(&mut tx).await;
    assert!(needed.len() == 1 && needed.values().all(|location| location.ends_with("/i2")), "{needed:?}");
    assert!((50..500).contains(&(after - before)), "{} rows were read", after - before);
}

#[tokio::test]
async fn a_large_site_with_no_chain_is_not_read_for_each_backup_that_goes() {
    let host = Host::on(Place::disk()).await;
    host.add_chain("f1", true).await;
    let (catalog, environment) = host.offcut.environment("prod").await;
    let mut tx = catalog.begin().await.unwrap();
    let crowd = "UPDATE backups SET links = NULL;
                 INSERT INTO backups (environment_id, site_id, location, taken_at, status)
                 SELECT environment_id, site_id, location || n, taken_at - n * interval '1 hour', status
                 FROM backups, generate_series(1, 40000) n;
                 ANALYZE backups";
    sqlx::raw_sql(crowd).execute(&mut *tx).await.unwrap();
    let oldest = "SELECT id FROM backups ORDER BY id LIMIT 250";
    let asked: Vec<i64> = sqlx::query_scalar(oldest).fetch_all(&mut *tx).await.unwrap();

    let before = backups_read(&mut tx).await;
    assert!(!offcut_shared::records::sites::has_links(&mut tx, environment.id).await.unwrap());
    assert!(offcut_shared::records::sites::still_needed(&mut tx, &asked).await.unwrap().is_empty());
    let after = backups_read(&mut tx).await;
    assert!((250..2500).contains(&(after - before)), "{} rows were read", after - before);
}
