//! A source's rows come back with every column as it was.

use std::collections::BTreeSet;

use serde_json::json;

use super::{RUN, Rig, undo};
use crate::harness::place::Place;
use crate::sources::{HOSTING, Theirs, assert_says, instance_on, set_of, set_source};

pub async fn hosting(theirs: &Theirs, place: Place, source: &str) -> Rig {
    let offcut = instance_on(theirs, &place).await;
    offcut.ok("env update prod --trash 7d").await;
    set_source(&offcut, "prod", source).await;
    Rig { offcut, place }
}

const POSTGRES_COLUMNS: &str = r#"
    CREATE TYPE mood AS ENUM ('good', 'bad');
    ALTER TABLE site_backups ALTER id ADD GENERATED ALWAYS AS IDENTITY (START 9000),
        ADD twice int GENERATED ALWAYS AS (id * 2) STORED, ADD raw bytea, ADD doc json, ADD docb jsonb,
        ADD price numeric(40, 20), ADD ratio float8, ADD small real, ADD tags text[], ADD at timestamptz, ADD span interval,
        ADD padded char(6), ADD flags bit(5), ADD mood mood, ADD ok boolean, ADD "odd ""name?" text, ADD made text DEFAULT 'x';
    UPDATE site_backups SET raw = '\x00ff5c27', doc = '{"b": 1.10,  "a": "\u00e9", "a": 2}', docb = '{"n": 1.10}',
        price = 12345678901234567890.12345678901234567891, ratio = 0.1::float8 + 0.2, small = 1.0000001, tags = '{"a,b",NULL,""}',
        at = '2020-01-01 01:02:03.456789+05', span = '1 mon -2 days 00:00:00.5', padded = 'a', flags = '00101', mood = 'bad',
        ok = false, "odd ""name?" = E'it''s $1 ?\\ \n 日本😀', made = NULL WHERE id = 1"#;

const MYSQL_COLUMNS: &str = r#"
    SET SESSION sql_mode = '';
    ALTER TABLE site_backups MODIFY id int AUTO_INCREMENT, ADD twice int AS (site_id * 2) STORED, ADD half int AS (site_id / 2) VIRTUAL,
        ADD raw blob, ADD fixed binary(4), ADD doc json, ADD price decimal(40, 20), ADD ratio double, ADD small float,
        ADD big bigint unsigned, ADD at timestamp(6) NULL DEFAULT CURRENT_TIMESTAMP(6), ADD never datetime, ADD flags bit(5),
        ADD mood enum('good', 'bad'), ADD latin varchar(9) CHARACTER SET latin1, ADD spot point,
        ADD "odd name?" text CHARACTER SET utf8mb4, ADD made varchar(9) DEFAULT 'x';
    UPDATE site_backups SET raw = x'00ff5c27', fixed = x'0080', doc = '[1.10,  null, 1e3]', small = 1.0000001,
        price = 12345678901234567890.12345678901234567891, ratio = 0.1e0 + 0.2e0, big = 18446744073709551615,
        at = '2020-01-01 01:02:03.456789', never = '0000-00-00', flags = b'00101', mood = 'bad', latin = x'e981',
        spot = POINT(1.5, 2), "odd name?" = 'it''s ?\\ 日本😀 ', made = NULL WHERE id = 1"#;

#[tokio::test]
async fn rows_come_back_with_every_column_as_it_was() {
    for (theirs, columns) in
        [(Theirs::postgres().await, POSTGRES_COLUMNS), (Theirs::mysql().await, MYSQL_COLUMNS)]
    {
        let place = Place::disk();
        theirs.create_hosting().await;
        theirs.add_site(&place, 1, &[1, 2]).await;
        theirs.run(columns).await;
        let rows = async || theirs.snapshot("site_backups").await;
        let rig = hosting(&theirs, place, HOSTING).await;
        let before = (rows().await, rig.records().await, rig.files().await);

        let run = rig.offcut.json(RUN).await;
        assert_eq!(theirs.archives().await, set_of(["backups/1/new.tar"]), "{run:#}");
        assert_eq!(rig.offcut.exits(0, &undo(&run)).await.json()["restored"], 2);
        assert_eq!(rig.offcut.json(RUN).await["records_deleted"], 0);
        assert_eq!((rows().await, rig.records().await, rig.files().await), before);
    }
}

#[tokio::test]
async fn an_undo_replaces_no_row_keeps_what_it_cannot_insert_and_lists_what_a_cascade_removed() {
    for theirs in [Theirs::postgres().await, Theirs::mysql().await] {
        let place = Place::disk();
        theirs.create_hosting().await;
        theirs.add_site(&place, 1, &[1, 2, 3, 4]).await;
        theirs
            .run(
                "CREATE TABLE logs (backup int, CONSTRAINT of_backup FOREIGN KEY (backup) REFERENCES site_backups (id) ON DELETE CASCADE);
                 INSERT INTO logs VALUES (3), (3)",
            )
            .await;
        let rig = hosting(&theirs, place, HOSTING).await;
        let summary = set_source(&rig.offcut, "prod", HOSTING).await;
        assert_eq!(summary["may_insert"], true);
        assert_says(&summary["cascades"], "logs (ON DELETE CASCADE)");

        let run = rig.offcut.json(RUN).await;
        theirs
            .run(
                "INSERT INTO site_backups VALUES (1, 1, now(), 'another.tar', 'running', NULL);
                 ALTER TABLE site_backups ADD CONSTRAINT not_two CHECK (file_name <> 'old-2.tar')",
            )
            .await;
        let undone = rig.offcut.exits(3, &undo(&run)).await.json();
        assert_eq!([&undone["restored"], &undone["failure_count"]], [2, 3], "{undone:#}");
        assert_says(&undone["failures"], "old-1.tar: site_backups has another row 1 now");
        assert_says(&undone["failures"], "logs (2) that the foreign key of_backup deleted");
        assert_says(&undone["failures"], "old-2.tar: its row cannot be inserted");
        assert_says(&undone["failures"], "old-3.tar: it is back, but not the rows of");
        assert_eq!(
            theirs.archives().await,
            BTreeSet::from_iter(
                ["another", "new", "old-3", "old-4"].map(|name| format!("backups/1/{name}.tar"))
            )
        );

        rig.time_passes().await;
        rig.offcut.attempt(RUN).await;
        assert_eq!(rig.in_trash().await, set_of(["backups/1/old-1.tar", "backups/1/old-2.tar"]));
        theirs
            .run("ALTER TABLE site_backups DROP CONSTRAINT not_two; DELETE FROM site_backups WHERE id = 1")
            .await;
        assert_eq!(rig.offcut.exits(0, &undo(&run)).await.json()["restored"], 2);
        assert_eq!(theirs.archives().await, rig.place.keys().await);
    }
}

#[tokio::test]
async fn the_copy_of_a_row_goes_with_its_trash() {
    let (theirs, place) = (Theirs::postgres().await, Place::disk());
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[1]).await;
    theirs.run("UPDATE site_backups SET note = 'confidential'").await;
    let rig = hosting(&theirs, place, HOSTING).await;
    let copies = "SELECT count(*) FROM (SELECT t::text FROM trash t UNION ALL SELECT d::text FROM deletions d
        UNION ALL SELECT a::text FROM audit a) kept (text) WHERE text LIKE '%confidential%'";
    rig.offcut.ok(RUN).await;
    assert_eq!(rig.offcut.count(copies).await, 1);
    rig.time_passes().await;
    assert_eq!(rig.offcut.json(RUN).await["files_deleted"], 1);
    assert_eq!(rig.offcut.count(copies).await, 0);
}

#[tokio::test]
async fn setting_a_source_says_that_its_account_may_not_insert() {
    let (theirs, place) = (Theirs::postgres().await, Place::disk());
    theirs.create_hosting().await;
    theirs.add_site(&place, 1, &[1]).await;
    let user = crate::harness::servers::fresh_name();
    theirs
        .run(&format!(
            "CREATE ROLE {user} LOGIN PASSWORD 'x'; GRANT SELECT, DELETE ON sites, site_backups TO {user}"
        ))
        .await;
    let rig = hosting(&theirs, place, HOSTING).await;
    let mut url = reqwest::Url::parse(&theirs.url).unwrap();
    url.set_username(&user).and(url.set_password(Some("x"))).unwrap();
    rig.offcut.set("WEBSITE_DATABASE_URL", url.as_str());
    let summary = set_source(&rig.offcut, "prod", HOSTING).await;
    assert_eq!((&summary["may_insert"], &summary["cascades"]), (&json!(false), &json!([])));
    assert_says(&summary["warnings"], "cannot insert into site_backups");
    let run = rig.offcut.json(RUN).await;
    assert_says(&rig.offcut.exits(3, &undo(&run)).await.json()["failures"], "permission denied");
}

#[tokio::test]
async fn rows_that_refer_to_each_other_come_back_in_one_undo() {
    for theirs in [Theirs::postgres().await, Theirs::mysql().await] {
        let place = Place::disk();
        theirs.create_hosting().await;
        theirs.add_site(&place, 1, &[1, 2, 3, 4]).await;
        theirs
            .run(
                "ALTER TABLE site_backups ADD previous int, ADD FOREIGN KEY (previous) REFERENCES site_backups (id) ON DELETE SET NULL;
                 UPDATE site_backups SET previous = id - 1 WHERE id BETWEEN 2 AND 4",
            )
            .await;
        let (rig, before) = (hosting(&theirs, place, HOSTING).await, theirs.snapshot("site_backups").await);
        let run = rig.offcut.json(RUN).await;
        assert_eq!(rig.offcut.exits(0, &undo(&run)).await.json()["restored"], 4);
        assert_eq!(theirs.snapshot("site_backups").await, before);
    }
}
