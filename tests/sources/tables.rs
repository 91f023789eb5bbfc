//! Reading the user's own tables.

use super::*;
use crate::cases;

async fn editions_give_the_expected_plans_and_a_matching_run(theirs: Theirs) {
    let (place, cases) = (Place::disk(), cases::editions());
    theirs.create_hosting().await;
    for (site, case) in cases.iter().enumerate() {
        let rows = case.backups.iter().enumerate().map(|(at, backup)| {
            let (id, time) = (site * 1000 + at, backup.taken_at.format("%F %T"));
            format!("({id}, {site}, '{time}', '{}', '{}', NULL)", backup.name, backup.status)
        });
        let (edition, rows) = (if case.policy == "pro" { 2 } else { 1 }, Vec::from_iter(rows).join(","));
        theirs
            .run(&format!(
                "INSERT INTO sites VALUES ({site}, {edition}); INSERT INTO site_backups VALUES {rows}"
            ))
            .await;
    }
    let all = theirs.archives().await;
    place.put_many(&all, "data").await;
    let offcut = instance_on(&theirs, &place).await;
    let set = set_source(&offcut, "prod", HOSTING).await;
    assert_eq!((&set["backups"], &set["samples"][0]["exists"]), (&all.len().into(), &true.into()));
    assert_eq!(set["warnings"], serde_json::json!([]));

    for (site, case) in cases.iter().enumerate() {
        let plan = offcut.json(&format!("plan prod --site {site} --as-of {}", case.as_of.to_rfc3339())).await;
        let expected = case.keep.iter().map(|name| format!("backups/{site}/{name}")).collect();
        assert_eq!(with_action(&plan, "keep"), expected, "site {site}");
    }
    let kept = with_action(&offcut.json("plan prod").await, "keep");
    let run = offcut.json("run prod --inline --yes").await;
    assert!(kept.len() < all.len());
    assert_eq!((theirs.archives().await, place.keys().await), (kept.clone(), kept.clone()));
    assert_eq!([&run["records_deleted"], &run["files_deleted"]], [all.len() - kept.len(); 2]);
    assert_eq!(offcut.json("run prod --inline --yes").await["records_deleted"], 0);
}

#[tokio::test]
async fn editions_in_postgres_give_the_expected_plans_and_a_matching_run() {
    editions_give_the_expected_plans_and_a_matching_run(Theirs::postgres().await).await;
}

#[tokio::test]
async fn editions_in_mariadb_give_the_expected_plans_and_a_matching_run() {
    editions_give_the_expected_plans_and_a_matching_run(Theirs::mysql().await).await;
}

/// Each shape is the types of the id and the time, two ids, and how 2020-03-04T23:30:00Z is stored.
async fn ids_and_times_are_read_in_each_shape(theirs: Theirs, shapes: &[(&str, &str, [&str; 2], &str)]) {
    let place = Place::disk();
    let offcut = instance_on(&theirs, &place).await;
    offcut.ok("policy set last --keep-last 1").await;
    theirs.run(r#"CREATE VIEW "Group" AS SELECT 'it''s' AS "Key", 'LAST' AS "Select""#).await;
    for (number, (id, time, [old, new], stored)) in shapes.iter().enumerate() {
        let (table, later) =
            (format!("Order {number}"), stored.replace("2020", "2021").replace("1583", "1683"));
        theirs
            .run(&format!(
                r#"CREATE TABLE "{table}" ("Id" {id} PRIMARY KEY, "from" varchar(9), "When" {time}, "Name" char(9), ok boolean);
                INSERT INTO "{table}" VALUES ({old}, 'it''s', {stored}, 'old', true), ({new}, 'it''s', {later}, 'new', true)"#
            ))
            .await;
        let source = format!(
            "database.url_env = 'WEBSITE_DATABASE_URL'
            sites = {{ table = 'Group', id = 'Key', policy = 'Select' }}
            [backups]
            table = '{table}'
            id = 'Id'
            site = 'from'
            taken_at = 'When'
            timezone = 'europe/berlin'
            location = '{number}/{{name}}-{{When:%Y%m%d}}'
            status = 'ok'
            done = [true]"
        );
        let samples = set_source(&offcut, "prod", &source).await["samples"].as_array().unwrap().clone();
        let expired = format!("{number}/old-20200305");
        let first = samples.iter().find(|sample| sample["location"] == expired.as_str());
        assert_eq!(first.expect(time)["taken_at"], "2020-03-04T23:30:00Z", "{time}");
        place.put_many(samples.iter().map(|sample| sample["location"].as_str().unwrap()), "data").await;

        assert_eq!(offcut.json("run prod --inline --yes").await["files_deleted"], 1, "{id}");
        assert_eq!(
            theirs.texts(&format!(r#"SELECT trim("Name") FROM "{table}""#)).await,
            set_of(["new"]),
            "{id}"
        );
        assert!(!place.exists(&expired).await);
        assert_eq!(place.keys().await.len(), number + 1);
    }
}

const UUIDS: [&str; 2] = ["'0a000000-0000-4000-8000-000000000001'", "'0a000000-0000-4000-8000-000000000002'"];
/// As doubles, these are equal.
const HUGE: [&str; 2] = ["9007199254740993", "9007199254740992"];
const QUOTED: [&str; 2] = ["'x'' OR ''1''=''1'", "'?, $1 é'"];

#[tokio::test]
async fn postgres_ids_times_and_awkward_names_are_read() {
    let shapes = [
        ("uuid", "timestamptz", UUIDS, "'2020-03-04 18:30:00-05'"),
        ("text", "timestamp(3)", QUOTED, "'2020-03-05 00:30:00'"),
        ("bigint", "bigint", HUGE, "1583364600000"),
    ];
    ids_and_times_are_read_in_each_shape(Theirs::postgres().await, &shapes).await;
}

#[tokio::test]
async fn mariadb_ids_times_and_awkward_names_are_read() {
    let shapes = [
        ("char(36)", "timestamp", UUIDS, "'2020-03-04 23:30:00'"),
        ("varchar(30)", "datetime(6)", QUOTED, "'2020-03-05 00:30:00'"),
        ("bigint unsigned", "int", HUGE, "1583364600"),
        (
            "binary(16)",
            "varchar(40)",
            ["x'ff00000000000000000000000000ff01'", "x'ff02'"],
            "'2020-03-04T23:30:00Z'",
        ),
    ];
    ids_and_times_are_read_in_each_shape(Theirs::mysql().await, &shapes).await;
}

#[tokio::test]
async fn rows_that_cannot_be_judged_are_reported_and_kept() {
    let (theirs, place) = (Theirs::mysql().await, Place::disk());
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[1, 2, 3, 4, 5, 6]).await;
    theirs.add_site(&place, 2, &[11]).await;
    theirs.add_site(&place, 3, &[21]).await;
    theirs
        .run(
            r#"UPDATE sites SET edition = 9 WHERE id = 2; DELETE FROM sites WHERE id = 3;
            UPDATE site_backups SET "timestamp" = NULL WHERE id = 1;
            UPDATE site_backups SET file_name = '' WHERE id = 2;
            UPDATE site_backups SET file_name = '../../../outside' WHERE id = 3;
            UPDATE site_backups SET status = NULL WHERE id = 4;
            INSERT INTO site_backups VALUES (7, 1, NULL, 'old-5.tar', 'done', NULL)"#,
        )
        .await;
    let offcut = instance_on(&theirs, &place).await;
    set_source(&offcut, "prod", HOSTING).await;
    let (mut rows, mut files) = (theirs.archives().await, place.keys().await);
    for report in [offcut.json("plan prod").await, offcut.json("run prod --inline --yes").await] {
        for words in [
            "row 1 of site_backups is kept: its timestamp is null",
            "row 2 of site_backups is kept: its file_name is empty",
            "row 3 of site_backups is kept",
            "row 4 of site_backups is kept: its status is null",
            "edition = 9",
            r#"site "3" is skipped"#,
        ] {
            assert_says(&report["warnings"], words);
        }
    }
    assert!(rows.remove("backups/1/old-6.tar") && files.remove("backups/1/old-6.tar"));
    assert_eq!((theirs.archives().await, place.keys().await), (rows, files));
    offcut.fails(1, "site set prod 2 --policy pro --yes", "takes its policy from the source").await;
}

#[tokio::test]
async fn every_page_is_mirrored_once_and_an_unchanged_source_rewrites_nothing() {
    let (theirs, place) = (Theirs::postgres().await, Place::disk());
    theirs.create_hosting().await;
    let offcut = instance_on(&theirs, &place).await;
    set_source(&offcut, "prod", HOSTING).await;
    theirs
        .run(
            "INSERT INTO sites SELECT generate_series(0, 49), 2;
            INSERT INTO site_backups SELECT n, n % 50, now(), n, 'done' FROM generate_series(1, 10001) n",
        )
        .await;
    let why = "why prod backups/1/1";
    tokio::join!(offcut.ok(why), offcut.ok(why), offcut.ok(why));
    for table in ["backups", "uses WHERE kind = 'backup'"] {
        assert_eq!(offcut.count(&format!("SELECT count(*) FROM {table}")).await, 10_001);
    }
    let writers = "SELECT count(DISTINCT xmin::text) FROM (SELECT xmin FROM backups UNION ALL SELECT xmin FROM sites) w";
    let newest =
        "SELECT max(xmin::text::bigint) FROM (SELECT xmin FROM backups UNION ALL SELECT xmin FROM sites) w";
    let before = offcut.count(newest).await;
    offcut.ok(why).await;
    assert_eq!((offcut.count(writers).await, offcut.count(newest).await), (1, before));

    offcut.ok("source remove prod").await;
    offcut.fails(1, "source show prod", "has no source").await;
    for table in ["backups", "sites", "uses WHERE kind = 'backup'"] {
        assert_eq!(offcut.count(&format!("SELECT count(*) FROM {table}")).await, 0);
    }
    assert_eq!(theirs.archives().await.len(), 10_001);
}

#[tokio::test]
async fn an_unreadable_source_stops_its_own_bucket_and_no_other() {
    let (theirs, disk, bucket) = (Theirs::postgres().await, Place::disk(), Place::minio().await);
    theirs.create_hosting().await;
    theirs.add_site(&disk, 1, &[1]).await;
    theirs.run("CREATE TABLE used AS SELECT 'lake/t' AS path").await;
    let (offcut, neighbour) = (instance_on(&theirs, &disk).await, Place::disk());
    set_source(&offcut, "prod", &format!("{HOSTING}[[references]]\ntable = 'used'\nlocation = '{{path}}'"))
        .await;
    for (name, place) in [("neighbour", &neighbour), ("elsewhere", &bucket)] {
        offcut.create(name, place, "").await;
        place.put_many(["old", "new"], "data").await;
        offcut.ok(&format!("site set {name} s --policy pro")).await;
        offcut.ok(&format!("backup add {name} s old --taken-at 2020-01-01")).await;
        offcut.ok(&format!("backup add {name} s new --taken-at {}", chrono::Utc::now().to_rfc3339())).await;
    }
    // Nothing listens on a port that was free a moment ago.
    let port = crate::harness::launcher::home::free_port().unwrap();
    offcut.set("WEBSITE_DATABASE_URL", &format!("postgres://app:hunter2@127.0.0.1:{port}/site"));
    offcut.set("OFFCUT_LEASE", "2s");

    let (own, beside) = tokio::join!(
        offcut.exits(1, "run prod --inline --yes --output json"),
        offcut.exits(1, "run neighbour --inline --yes --output json")
    );
    assert_says(&own.json()["failures"], "cannot connect to postgres://127.0.0.1");
    assert_says(&beside.json()["failures"], "another environment's source cannot be read");
    assert!(!format!("{own:?}{beside:?}").contains("hunter2"));
    assert_eq!((disk.keys().await.len(), neighbour.keys().await.len()), (2, 2));

    assert_says(
        &offcut.json("plan elsewhere").await["warnings"],
        "the source of environment prod cannot be read",
    );
    offcut.set("OFFCUT_LEASE", "60s");
    offcut.ok("run elsewhere --inline --yes").await;
    assert_eq!(bucket.keys().await, set_of(["new"]));
}
