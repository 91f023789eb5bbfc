//! A restored dump deletes nothing until it is adopted, and a failover is no restore.

use super::{ALL, CONTENT, KEPT, OWN, Production, RUN, diagnosis, files, refused, scheduled_run};
use crate::harness::cluster::{Cluster, Dump};
use crate::harness::instance::{Instance, eventually};
use crate::harness::place::Place;
use crate::harness::servers::{execute, fresh_database, fresh_database_on};
use crate::harness::stage::{Stage, waits_for};
use crate::harness::terminal::Question;

const ADOPT: &str = "catalog adopt --yes";

async fn restored(original: &Instance, url: String) -> Instance {
    Dump::of(&original.database_url).await.restore(&url, &[]).await;
    original.on_copy(url)
}

#[tokio::test]
async fn a_dump_restored_elsewhere_only_plans_and_refuses_every_deleting_command() {
    let (production, elsewhere) = (Production::new().await, Cluster::new());
    let copy = restored(&production.offcut, elsewhere.server.url()).await;
    production.hold_all().await;
    copy.ok("migrate").await;

    let run = scheduled_run(&copy).await;
    assert_eq!((&run["report_only"], &run["plan"]["delete"]), (&true.into(), &(ALL - KEPT).into()));
    assert!(run["warnings"].to_string().contains("the catalog is a copy"), "{run:#}");
    for line in [
        RUN,
        OWN,
        "backup unrecorded prod --prefix . --delete --yes",
        "env orphaned-locations prod --delete --yes --allow-empty-catalog",
    ] {
        let message = refused(&copy, line, "catalog_copied").await;
        assert!(message.contains("another Postgres cluster") && message.contains("offcut catalog adopt"));
    }
    assert!(copy.json("plan prod").await["warnings"].to_string().contains("until it is adopted"));
    assert_eq!(diagnosis(&copy, "catalog").await.unwrap().0, "failed");
    assert_eq!(diagnosis(&production.offcut, "catalog").await.unwrap().0, "ok");
    assert_eq!(production.place.keys().await.len(), ALL);
    assert_eq!(copy.list("backup list prod").await.len(), ALL);
}

#[tokio::test]
async fn a_restore_into_the_same_cluster_or_the_same_database_is_a_copy_too() {
    let production = Production::new().await;
    let (offcut, dump) = (&production.offcut, Dump::of(&production.offcut.database_url).await);
    let beside = restored(offcut, fresh_database().await).await;
    assert!(refused(&beside, RUN, "catalog_copied").await.contains("another database"));

    let migrated = Instance::new().await;
    execute(&migrated.database_url, "TRUNCATE offcut.policies, offcut.migrations").await;
    dump.restore(&migrated.database_url, &["--data-only", "--disable-triggers"]).await;
    refused(&migrated, RUN, "catalog_copied").await;

    dump.restore(&offcut.database_url, &["--clean", "--if-exists"]).await;
    assert!(refused(offcut, RUN, "catalog_copied").await.contains("made anew"));
    production.stores(ALL).await;

    offcut.ok("catalog adopt --keep-modes --yes").await;
    offcut.ok(RUN).await;
    production.stores(KEPT).await;
    refused(&restored(offcut, fresh_database().await).await, RUN, "catalog_copied").await;
}

#[tokio::test]
async fn a_copy_does_not_go_on_with_deletions_that_were_nominated_or_started() {
    for is_started in [false, true] {
        let production = Production::new().await;
        let mut stage = Stage::begin(&production.offcut, "prod", &production.place).await;
        let _pause = match is_started {
            true => Some(stage.after_the_mark().await),
            false => {
                stage.before("delete").await;
                None
            }
        };
        let copy = restored(&production.offcut, fresh_database().await).await;
        execute(&copy.database_url, "UPDATE offcut.jobs SET free_at = now(), send_at = now()").await;
        let _worker = copy.service("worker").await;
        let run = copy.ended(&copy.list("runs list").await[0]).await;
        assert_eq!(run["state"], "cancelled", "{run:#}");
        refused(&copy, &format!("runs retry {}", stage.id()), "catalog_copied").await;
        production.stores(ALL).await;
    }
}

#[tokio::test]
async fn a_catalog_that_turns_out_to_be_a_copy_in_mid_job_is_stopped_under_the_lock() {
    let production = Production::new().await;
    let mut stage = Stage::begin(&production.offcut, "prod", &production.place).await;
    stage.before("delete").await;
    let mut barrier = stage.catalog.begin_bulk().await.unwrap();
    sqlx::query("LOCK TABLE deletions").execute(&mut *barrier).await.unwrap();
    let job = stage.launch().await;
    let waits = async || waits_for(&stage.catalog, "relation").await.then_some(());
    eventually("the job is past its first check", waits).await;
    sqlx::query("UPDATE identity SET database_oid = 1").execute(&mut *barrier).await.unwrap();
    barrier.commit().await.unwrap();
    job.await.unwrap();
    assert_eq!(stage.finish().await.records_deleted, 0);
    production.stores(ALL).await;
}

#[tokio::test]
async fn adopting_pauses_and_gives_claims_and_dropped_tables_their_time_again() {
    let production = Production::new().await;
    let Production { offcut, place } = &production;
    for name in ["published", "undropped", "forgotten"] {
        let claim = offcut.json(&format!("table claim prod {name} --ttl 2h")).await;
        place.put(&format!("{}/part", claim["location"].as_str().unwrap()), CONTENT).await;
    }
    for line in ["table publish prod undropped", "table drop prod undropped"] {
        offcut.ok(line).await;
    }
    offcut.ok("env create gone --root ./gone --schedule off").await;
    offcut.ok("env delete gone --yes").await;
    let copy = restored(offcut, fresh_database().await).await;
    let a_month_passes = "UPDATE offcut.tables SET purge_after = purge_after - interval '30 days';
        UPDATE offcut.environments SET restorable_until = restorable_until - interval '30 days';
        UPDATE offcut.audit SET at = at - interval '30 days'";
    execute(&copy.database_url, a_month_passes).await;
    scheduled_run(&copy).await;
    execute(
        &copy.database_url,
        "DELETE FROM offcut.audit WHERE at > now() - interval '1 day' AND event <> 'RUN_ENDED'",
    )
    .await;

    refused(&copy, "catalog adopt", "terminal_needed").await;
    let question = Question::of(&copy, "catalog adopt").await;
    assert!(question.shown.contains("last entry is 30 days old"), "{}", question.shown);
    assert_eq!(question.answer("n").await, 1);
    refused(&copy, RUN, "catalog_copied").await;

    let adoption = copy.json(ADOPT).await;
    assert_eq!((&adoption["claims_renewed"], &adoption["dropped_tables_renewed"]), (&2.into(), &1.into()));
    assert_eq!(adoption["paused"][1], serde_json::json!({ "name": "prod", "previous_mode": "enforce" }));
    assert_eq!(copy.list("audit list --event CATALOG_ADOPTED").await.len(), 1);
    refused(&copy, RUN, "environment_paused").await;
    refused(&copy, ADOPT, "catalog_not_copied").await;

    copy.ok("env update prod --mode enforce").await;
    copy.ok(RUN).await;
    for line in ["table publish prod published", "table undrop prod undropped", "env restore gone"] {
        copy.ok(line).await;
    }
    assert_eq!(files(place).await.len(), KEPT + 3);

    // A claim that nobody publishes still ends.
    execute(&copy.database_url, "UPDATE offcut.tables SET purge_after = purge_after - interval '2 hours'")
        .await;
    copy.ok(RUN).await;
    let left = files(place).await;
    assert!(left.len() == KEPT + 2 && !left.iter().any(|key| key.contains("forgotten")), "{left:?}");
}

#[tokio::test]
async fn a_promoted_replica_goes_on_deleting_in_the_root_that_it_owns() {
    let mut primary = Cluster::new();
    let production =
        Production::on(Instance::on(primary.server.url()).await, Place::disk()).await.owned().await;
    let replica = primary.fail_over().await;
    let promoted = production.offcut.on_copy(replica.server.url());
    assert_eq!(promoted.count("SELECT substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)::bigint").await, 2);
    refused(&promoted, ADOPT, "catalog_not_copied").await;
    promoted.ok(RUN).await;
    production.stores(KEPT).await;
}

#[tokio::test]
async fn an_upgraded_cluster_gets_through_with_the_remedy_that_its_refusal_names() {
    let old = Cluster::new();
    let offcut = Instance::on(fresh_database_on(&old.server).await).await;
    let production = Production::on(offcut, Place::disk()).await.owned().await;
    let new = old.upgrade().await;
    let database = production.offcut.database_url.rsplit('/').next().unwrap();
    let url = format!("{}{database}", new.server.url().strip_suffix("postgres").unwrap());
    let upgraded = production.offcut.on_copy(url);
    assert!(refused(&upgraded, RUN, "catalog_copied").await.contains("`offcut catalog adopt`"));
    production.stores(ALL).await;

    assert_eq!(upgraded.json("catalog adopt --keep-modes --yes").await["paused"], serde_json::json!([]));
    assert_eq!(upgraded.json("env show prod").await["mode"], "enforce");
    upgraded.ok(RUN).await;
    production.stores(KEPT).await;
}

#[tokio::test]
async fn an_account_that_may_not_read_the_system_identifier_works_and_still_notices_a_restore() {
    let cluster = Cluster::new();
    execute(&cluster.server.url(), "CREATE ROLE plain LOGIN PASSWORD 'dummy'").await;
    let database = async || {
        let mut url = reqwest::Url::parse(&fresh_database_on(&cluster.server).await).unwrap();
        let limit = "REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC; GRANT CREATE ON DATABASE";
        execute(url.as_str(), &format!("{limit} {} TO plain", &url.path()[1..])).await;
        url.set_username("plain").and(url.set_password(Some("dummy"))).unwrap();
        url.to_string()
    };
    let production = Production::on(Instance::on(database().await).await, Place::disk()).await;
    assert_eq!(production.offcut.count("SELECT count(system_identifier) FROM identity").await, 0);
    let (dump, url) = (Dump::of(&production.offcut.database_url).await, database().await);
    dump.restore(&url, &["--no-privileges"]).await;
    refused(&production.offcut.on_copy(url), RUN, "catalog_copied").await;
    production.stores(ALL).await;
    production.offcut.ok(RUN).await;
    production.stores(KEPT).await;
}
