//! Locations that another catalog uses.

use chrono::{Days, Utc};

use super::*;

const REFERENCES: &str = "database.url_env = 'WEBSITE_DATABASE_URL'
    [[references]]
    table = 'public.used'
    location = '{path}'";

#[tokio::test]
async fn a_reference_keeps_its_location_from_every_kind_of_deletion() {
    let (theirs, place, elsewhere) = (Theirs::postgres().await, Place::minio().await, Place::disk());
    let offcut = instance_on(&theirs, &place).await;
    // The source belongs to an environment in another bucket, and has never pointed into this one.
    offcut.create("lake", &elsewhere, "").await;
    theirs.run("CREATE TABLE used AS SELECT 't' AS path").await;
    set_source(&offcut, "lake", REFERENCES).await;

    offcut.ok("site set prod s --policy pro").await;
    place.put("b/new", "data").await;
    offcut.ok(&format!("backup add prod s b/new --taken-at {}", Utc::now().to_rfc3339())).await;
    let mut kept = set_of(["b/new"]);
    for name in ["used", "free"] {
        let [table, orphan] = [1, 2].map(|id| format!("managed/{name}-{id:032x}"));
        let files =
            [format!("b/{name}"), format!("b/{name}-stray"), format!("{table}/f"), format!("{orphan}/f")];
        for file in &files {
            place.put_aged(file, "data", Utc::now() - Days::new(90)).await;
        }
        offcut.ok(&format!("backup add prod s b/{name} --taken-at 2020-01-01")).await;
        offcut.ok(&format!("table register prod {name} {table} --managed")).await;
        offcut.ok(&format!("table drop prod {name} --purge")).await;
        if name == "used" {
            let root = place.root().replace("s3:", "s3a:");
            let rows = format!(
                "('{root}/b/used'), ('{root}/b/USED-stray'), ('{root}/{table}/metadata/v1.json'),
                 ('{root}/{orphan}/_delta_log/0.json'), (NULL)"
            );
            theirs.run(&format!("INSERT INTO used VALUES {rows}")).await;
            kept.extend(files);
        }
    }
    offcut.ok("run prod --inline --yes").await;
    offcut.ok("env orphaned-locations prod --delete --yes").await;
    offcut.ok("backup unrecorded prod --prefix b --delete --yes").await;
    assert_eq!(place.keys().await, kept);

    theirs.run("DELETE FROM used").await;
    offcut.fails(1, "env orphaned-locations prod --delete --yes", "had references and now has none").await;
    offcut.exits(1, "run prod --inline --yes").await;
    assert_eq!(place.keys().await, kept);
    set_source(&offcut, "lake", REFERENCES).await;
    assert_eq!(offcut.json("run prod --inline --yes").await["files_deleted"], 2);
}

#[tokio::test]
async fn runs_that_were_due_before_a_sync_share_it_and_a_later_run_does_not() {
    let (theirs, place) = (Theirs::postgres().await, Place::disk());
    let offcut = instance_on(&theirs, &place).await;
    offcut.create("lake", &Place::disk(), "").await;
    offcut.redis();
    theirs.run("CREATE TABLE used AS SELECT 't' AS path").await;
    let waiting = offcut.json("run prod --detach --yes").await;
    let synced_at = set_source(&offcut, "lake", REFERENCES).await["read_at"].clone();
    let _worker = offcut.service("worker").await;
    let run = offcut.ended(&waiting).await;
    let time = |time: &Value| time.as_str().unwrap().parse::<chrono::DateTime<Utc>>().unwrap();
    let is_shared = offcut.json("source show lake").await["read_at"] == synced_at;
    assert!(is_shared || (time(&run["ended_at"]) - time(&synced_at)).num_seconds() >= 60, "{run:#}");

    theirs.run(&format!("INSERT INTO used VALUES ('{}/old')", place.root())).await;
    offcut.ok("policy set one --keep-last 1").await;
    for (name, year) in [("old", 2020), ("new", 2021)] {
        place.put(name, "data").await;
        offcut.ok(&format!("backup add prod s {name} --policy one --taken-at {year}-01-01")).await;
    }
    offcut.ok("run prod --yes").await;
    assert_eq!(place.keys().await, set_of(["new", "old"]));
}
