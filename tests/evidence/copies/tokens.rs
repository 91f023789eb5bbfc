//! The token, which tells a physical copy of the catalog from the original.

use futures::future::join_all;

use super::{
    ALL, KEPT, OWNER_FILE, Production, RUN, TAKE_OVER, add_backups, backups, files, refused, scheduled_run,
};
use crate::harness::cluster::Cluster;
use crate::harness::instance::{Instance, eventually};
use crate::harness::place::Place;
use crate::harness::servers::execute;
use crate::harness::stage::waits_for;

async fn on(cluster: &Cluster) -> Production {
    Production::on(Instance::on(cluster.server.url()).await, Place::disk()).await.owned().await
}

#[tokio::test]
async fn a_physical_copy_deletes_nothing_under_another_name_or_once_the_original_has_run() {
    let cluster = Cluster::new();
    let production = on(&cluster).await;
    let snapshot = cluster.snapshot().await;
    let copy = production.offcut.on_copy(snapshot.server.url());
    production.hold_all().await;
    copy.set("OFFCUT_INSTALLATION", "staging");
    assert_eq!(scheduled_run(&copy).await["state"], "failed");

    production.offcut.ok(RUN).await;
    copy.set("OFFCUT_INSTALLATION", "production");
    assert_eq!(scheduled_run(&copy).await["state"], "failed");
    assert!(refused(&copy, RUN, "root_owned_elsewhere").await.contains("holds a token"));
    production.stores(ALL).await;

    // Now the copy stands for a point-in-time restore that replaces the original.
    assert!(copy.json("catalog show").await["copied_because"].is_string());
    copy.ok("catalog adopt --yes").await;
    copy.ok(TAKE_OVER).await;
    refused(&copy, RUN, "environment_paused").await;
    copy.ok("env update prod --mode enforce").await;
    copy.ok(RUN).await;
    production.stores(KEPT).await;
    refused(&production.offcut, RUN, "root_owned_elsewhere").await;
}

#[tokio::test]
async fn a_physical_copy_does_not_go_on_with_deletions_that_were_nominated_or_started() {
    for (barrier_on, state) in [("fences", "nominated"), ("delete_turns", "started")] {
        let cluster = Cluster::new();
        let production = on(&cluster).await;
        let (offcut, catalog) = (&production.offcut, production.offcut.catalog().await);
        offcut.ok("env update prod --delete-rate 1000").await;
        let mut barrier = catalog.begin_bulk().await.unwrap();
        let lock = sqlx::AssertSqlSafe(format!("LOCK TABLE {barrier_on} IN SHARE MODE"));
        sqlx::query(lock).execute(&mut *barrier).await.unwrap();
        let mut run = offcut.spawn(RUN);
        eventually("the job waits", async || waits_for(&catalog, "relation").await.then_some(())).await;
        let snapshot = cluster.snapshot().await;
        offcut.ok("env update prod --mode paused").await;
        barrier.commit().await.unwrap();
        run.wait().await;

        let copy = offcut.on_copy(snapshot.server.url());
        assert_eq!(copy.count(&format!("SELECT count(*) FROM deletions WHERE state = '{state}'")).await, 3);
        execute(&copy.database_url, "UPDATE offcut.jobs SET free_at = now(), send_at = now()").await;
        let _worker = copy.service("worker").await;
        let run = copy.ended(&copy.list("runs list").await[0]).await;
        assert!(run["failures"].to_string().contains("holds a token"), "{run:#}");
        production.stores(ALL).await;

        offcut.ok("env update prod --mode enforce").await;
        offcut.ok(RUN).await;
        production.stores(KEPT).await;
    }
}

#[tokio::test]
async fn taking_over_stops_a_deletion_that_has_started() {
    let production = Production::new().await.owned().await;
    let (offcut, catalog) = (&production.offcut, production.offcut.catalog().await);
    offcut.ok("env update prod --delete-rate 1000").await;
    let mut barrier = catalog.begin_bulk().await.unwrap();
    sqlx::query("LOCK TABLE delete_turns IN SHARE MODE").execute(&mut *barrier).await.unwrap();
    let mut run = offcut.spawn(RUN);
    eventually("the job waits", async || waits_for(&catalog, "relation").await.then_some(())).await;
    let other = Instance::new().await;
    other.set("OFFCUT_INSTALLATION", "successor");
    other.create("prod", &production.place, "").await;
    other.ok(TAKE_OVER).await;
    barrier.commit().await.unwrap();
    assert_eq!(run.wait().await, Some(3), "{}", run.log());
    production.stores(ALL).await;
}

#[tokio::test]
async fn a_change_of_token_that_stopped_before_or_after_its_write_is_finished() {
    for is_written in [false, true] {
        let production = Production::new().await.owned().await;
        execute(&production.offcut.database_url, "UPDATE offcut.owner_tokens SET pending = 'next'").await;
        if is_written {
            production.place.put(OWNER_FILE, r#"{"installation": "production", "token": "next"}"#).await;
        }
        production.offcut.ok(RUN).await;
        production.stores(KEPT).await;
        let token = production.owner()["token"].as_str().unwrap().to_owned();
        let settled =
            format!("SELECT count(*) FROM owner_tokens WHERE token = '{token}' AND pending IS NULL");
        assert_eq!((production.offcut.count(&settled).await, token == "next"), (1, false));
    }
}

/// Garage ignores the conditions of a write, so there the catalog's lock works alone.
#[tokio::test]
async fn environments_that_share_a_root_under_any_spelling_run_at_once_on_one_token() {
    for place in [Place::disk(), Place::minio().await, Place::garage().await] {
        let Production { offcut, place } = Production::on(Instance::new().await, place).await.owned().await;
        let mut alias = place.root().replace("s3://", "s3a://");
        if alias == place.root() {
            alias = format!("{}/alias", offcut.dir.display());
            std::os::unix::fs::symlink(place.root(), &alias).unwrap();
        }
        let mut kept = backups("", KEPT);
        for (name, root) in [("same", place.root()), ("alias", alias)] {
            offcut.create_at(name, &place, &root, place.options(), "--brake off").await;
            add_backups(&offcut, name, &place, "", &format!("{name}/")).await;
            kept.extend(backups(&format!("{name}/"), KEPT));
        }
        assert_eq!(offcut.json("env own alias --yes").await["change"], "unchanged");
        let lines = ["prod", "same", "alias"].map(|name| format!("run {name} --inline --yes"));
        join_all(lines.iter().cycle().take(9).map(|line| offcut.ok(line))).await;
        assert_eq!(files(&place).await, kept);
        assert_eq!(offcut.count("SELECT count(*) FROM owner_tokens").await, 1);
    }
}
