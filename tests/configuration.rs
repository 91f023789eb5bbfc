//! `export` and `apply`.

use serde_json::{Value, json};

use crate::harness::guide::follow;
use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::servers::{execute, fresh_database};
use crate::harness::terminal::Question;

const APPLY: &str = "apply --file offcut.toml";
const REFERENCES: &str =
    "[database]\nurl_env = 'APP'\n[[references]]\ntable = 'uploads'\nlocation = '{path}'\n";

fn write(offcut: &Instance, text: impl AsRef<[u8]>) {
    std::fs::write(offcut.dir.join("offcut.toml"), text).unwrap();
}

/// An environment `prod` whose site `shop` has four backups, all of which the policy `basic` keeps.
async fn with_backups() -> (Instance, Place) {
    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "--trash 7d").await;
    offcut.ok("policy set basic --keep-last 4").await;
    let rows = String::from_iter((1..=4).map(|day| format!("shop,{day}.tar,2025-03-0{day}\n")));
    std::fs::write(offcut.dir.join("rows.csv"), format!("site,location,taken_at\n{rows}")).unwrap();
    offcut.ok("backup import prod rows.csv --policy basic").await;
    (offcut, place)
}

/// Gives `prod` a source whose one table names a file.
async fn with_references(offcut: &Instance, place: &Place) -> String {
    let app = fresh_database().await;
    execute(&app, "CREATE TABLE uploads (path text); INSERT INTO uploads VALUES ('a.png')").await;
    place.put("a.png", "x").await;
    offcut.set("APP", &app);
    std::fs::write(offcut.dir.join("source.toml"), REFERENCES).unwrap();
    offcut.ok("source set prod --file source.toml").await;
    app
}

/// Every setting as the other commands show it, without times.
async fn settings(offcut: &Instance) -> Vec<Value> {
    let mut all = Vec::new();
    for list in ["policy list", "env list", "webhook list"] {
        all.extend(offcut.list(list).await);
    }
    for env in ["prod", "dumps.eu"] {
        all.push(offcut.json(&format!("source show {env}")).await);
    }
    for fields in all.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|name, _| !["created_at", "next_slot", "set_at", "read_at"].contains(&name.as_str()));
    }
    all
}

#[tokio::test]
async fn an_export_applies_with_no_change_and_rebuilds_the_same_settings_in_an_empty_catalog() {
    let ((offcut, place), bucket) = (with_backups().await, Place::minio().await);
    with_references(&offcut, &place).await;
    bucket.put("dumps/db-2025-03-01.sql", "x").await;
    let flags = "--schedule '0 3 * * 1-5' --timezone Asia/Tokyo --mode enforce --brake off --undo 2w --delete-rate 50 \
        --price-per-gb-month 0.015 --storage-class infrequent --class cold=GLACIER --old-versions 30d --stale-uploads 7d \
        --history 1y --history-export required";
    offcut.create("dumps.eu", &bucket, flags).await;
    for line in [
        "policy set 'Gold \"plan\".2' --keep-within 14d --keep-hourly 3 --keep-monthly unlimited --pick first --max-age 2y \
         --timezone Europe/Berlin --suspect-below off --cool-after 30d --on-expiry archive",
        "policy set pro --keep-daily 9 --suspect-below 25",
        "webhook add chat --url-env CHAT --format slack --event run.held --event backups.stopped --env prod",
        "webhook add hub --url-env HUB --secret-env HUB_SECRET",
    ] {
        offcut.ok(line).await;
    }
    let listing =
        "[listing]\nprefix = 'dumps'\npolicy = 'basic'\ntimezone = 'Asia/Tokyo'\nexclude = ['*.tmp']\n";
    std::fs::write(offcut.dir.join("source.toml"), listing).unwrap();
    offcut.ok("source set dumps.eu --file source.toml").await;

    let (exported, log) = (offcut.ok("export").await, offcut.list("audit list").await);
    write(&offcut, &exported);
    assert_eq!(offcut.json(APPLY).await["changes"], json!([]));
    assert_eq!(offcut.list("audit list").await, log);

    let empty = offcut.on_copy(fresh_database().await);
    empty.ok("migrate").await;
    write(&empty, &exported);
    let planned = empty.json(&format!("{APPLY} --dry-run")).await;
    assert!(empty.list("env list").await.is_empty() && empty.list("audit list").await.is_empty());
    let applied = empty.json(APPLY).await;
    assert_eq!((applied["changes"].as_array().unwrap().len(), &applied["changes"]), (9, &planned["changes"]));
    assert_eq!(settings(&empty).await, settings(&offcut).await);
    assert_eq!(empty.ok("export").await, exported);
    assert_eq!(empty.json(APPLY).await["changes"], json!([]));
}

#[tokio::test]
async fn a_mistake_is_refused_with_its_line_and_nothing_else_in_the_file_is_applied() {
    let ((offcut, _place), other) = (with_backups().await, Place::disk());
    offcut.set("APP", &fresh_database().await);
    let (before, log) = (offcut.ok("export").await, offcut.list("audit list").await);
    let sound = format!(
        "[policies.new]\nkeep_last = 1\n[environments.new]\nroot = '{}'\n[environments.new.source.listing]\npolicy = 'new'\n",
        other.root()
    );
    // The mistake is on the last line of each.
    for (mistake, cause) in [
        ("[policies.p]\nkeep_lats = 2", "keep_lats"),
        ("[policies.p]\nkeep_last = -1", "not a count"),
        ("[policies.p]\nkeep_within = '6m'", "6mo"),
        ("[policies.p]\nkeep_within = 7d", "quoted"),
        ("[policies.p]\nkeep_last =\u{a0}2", "no-break space"),
        ("[policies.p]", "no keep rule"),
        ("[policies.new]", "duplicate"),
        ("[policy.p]", "unknown field `policy`"),
        ("[environments.rootless]", "needs a root"),
        ("[environments.prod]\nundo = '1d'\nroot = 'backups'", "backups"),
        ("[environments.prod]\nundo = '1d'\nbrake = 101", "percentage"),
        ("[environments.prod]\nmode = 'enforced'", "report, enforce, paused"),
        ("[environments.prod]\nundo = '1d'\nschedule = '0 0 30 2 *'", "never fires"),
        ("[environments.prod]\nundo = '1d'\noption = { endpiont = 'x' }", "option"),
        ("[environments.prod.source.listing]\nprefix = 'd'\npolicy = 'gold'", "no policy"),
        ("[environments.prod.source]\ndatabase = 'postgres://u:hunter2@127.0.0.1/db'", "does not belong"),
        (
            "[environments.prod.source]\ndatabase.url_env = 'APP'\n[[environments.prod.source.references]]\nlocation = '{a}'\ntable = 'gone'",
            "gone",
        ),
        ("[webhooks.w]\nurl_env = 'http://127.0.0.1/hunter2'", "a variable's name"),
        ("[webhooks.w]\nurl_env = 'URL'\nevent = ['run.end']", "run.ended"),
        ("[webhooks.w]\nurl_env = 'URL'\nenv = 'staging'", "no environment"),
    ] {
        let text = format!("{sound}{mistake}\n");
        write(&offcut, &text);
        let said = offcut.exits(2, &format!("{APPLY} --yes")).await.stderr;
        let line = format!("line {}:", text.lines().count());
        assert!(
            said.contains(&line) && said.contains(cause) && !said.contains("hunter2"),
            "{mistake}\n{said}"
        );
    }
    assert_eq!((offcut.ok("export").await, offcut.list("audit list").await), (before, log));
}

#[tokio::test]
async fn the_dry_run_counts_what_would_expire_and_an_answer_covers_no_more() {
    let (offcut, place) = with_backups().await;
    place.put_many((1..=3).map(|day| format!("dumps/db-2025-03-0{day}.sql")), "x").await;
    write(
        &offcut,
        "[policies.basic]\nkeep_last = 2\n[environments.prod.source.listing]\nprefix = 'dumps'\npolicy = 'basic'\n",
    );
    let planned = offcut.json(&format!("{APPLY} --dry-run")).await;
    let settings = json!([{ "key": "keep_last", "before": 4, "after": 2 }]);
    let change = json!({ "kind": "policy", "name": "basic", "action": "update", "settings": settings, "newly_expired": 2 });
    assert_eq!(planned["changes"][0], change);
    assert_eq!([&planned["changes"][1]["newly_expired"], &planned["newly_expired"]], [1, 3]);
    offcut.fails(2, APPLY, "pass --yes").await;

    let question = Question::of(&offcut, APPLY).await;
    assert!(
        question.shown.contains("keep_last: 4 -> 2") && question.shown.contains("expires 3 backups"),
        "{}",
        question.shown
    );
    offcut.ok("backup add prod shop 0.tar --taken-at 2025-03-09").await;
    place.put("dumps/db-2025-03-04.sql", "x").await;
    assert_eq!(question.answer("y").await, 1);
    assert_eq!(offcut.json("policy show basic").await["keep_last"], 4);
    assert_eq!(offcut.json(&format!("{APPLY} --yes")).await["newly_expired"], 4);
}

#[tokio::test]
async fn a_change_of_policy_counts_the_backups_that_a_source_has_gained_since_it_was_read() {
    let (offcut, dumps) = (Instance::new().await, Place::disk());
    offcut.create("dumps", &dumps, "").await;
    dumps.put("db-2025-03-01.sql", "x").await;
    write(&offcut, "policies.long.keep_last = 9\nenvironments.dumps.source.listing.policy = 'long'");
    offcut.ok(APPLY).await;
    dumps.put("db-2025-03-02.sql", "x").await;
    offcut.fails(2, "policy set long --keep-last 1", "pass --yes").await;
    dumps.put("db-2025-03-03.sql", "x").await;
    write(&offcut, "policies.long.keep_last = 1");
    assert_eq!(offcut.json(&format!("{APPLY} --dry-run")).await["newly_expired"], 2);
}

#[tokio::test]
async fn what_the_file_leaves_out_stays() {
    let (offcut, place) = with_backups().await;
    with_references(&offcut, &place).await;
    offcut.ok("webhook add chat --url-env CHAT").await;
    offcut.ok("env pause prod").await;
    let before = offcut.ok("export").await;
    write(&offcut, "");
    assert!(offcut.ok(APPLY).await.contains("Warning: the file names no policy"));
    write(&offcut, "[environments.prod]\nundo = '3d'\n");
    offcut.ok(APPLY).await;
    assert_eq!(offcut.ok("export").await, before.replace("undo = \"7d\"", "undo = \"3d\""));
}

#[tokio::test]
async fn applying_never_vouches_for_a_source_that_has_been_emptied() {
    let (offcut, place) = with_backups().await;
    let app = with_references(&offcut, &place).await;
    let exported = offcut.ok("export").await;
    execute(&app, "DELETE FROM uploads").await;
    let is_in_doubt = async || offcut.ok("source show prod").await.contains("fell from 1 rows");

    // The fall is first seen by the sync of a changed definition.
    write(&offcut, exported.replace("{path}", "media/{path}"));
    offcut.ok(APPLY).await;
    assert!(is_in_doubt().await);
    assert_eq!(offcut.json(APPLY).await["changes"], json!([]));
    write(&offcut, &exported);
    offcut.fails(1, &format!("{APPLY} --yes"), "offcut source set prod").await;
    assert!(is_in_doubt().await);
    offcut.ok("source set prod --file source.toml").await;
    assert!(!is_in_doubt().await);
}

#[tokio::test]
async fn a_file_as_people_type_and_save_it_gives_the_same_changes() {
    let (offcut, _place) = with_backups().await;
    let changes = async |text: &[u8]| {
        write(&offcut, text);
        offcut.json(&format!("{APPLY} --dry-run")).await["changes"].clone()
    };
    let clean = "[policies.basic]\nkeep_last = 5\ntimezone = 'Asia/Tokyo'\n[environments.prod]\nbrake = 20\ntrash = 'off'\n\
        mode = 'enforce'\n[webhooks.w]\nurl_env = 'URL'\nevent = ['run.held']\n";
    let typed = "[policies.Basic]\nkeep_last = '5'\ntimezone = 'asia/tokyo'\n[environments.prod]\nbrake = '20%'\ntrash = false\n\
        mode = ' Enforce'\n[webhooks.w]\nurl_env = 'URL'\nevents = 'RUN.HELD'\n";
    let expected = changes(clean.as_bytes()).await;
    assert_eq!(expected.as_array().unwrap().len(), 3);
    let from_windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let from_powershell = Vec::from_iter(from_windows.encode_utf16().flat_map(u16::to_le_bytes));
    for text in [typed.as_bytes(), from_windows.as_bytes(), &from_powershell] {
        assert_eq!(changes(text).await, expected);
    }
}

#[tokio::test]
async fn the_page_on_configuration_works_as_typed() {
    let offcut = Instance::new().await;
    std::fs::create_dir_all(offcut.dir.join("backups/dumps")).unwrap();
    assert!(follow(&offcut, include_str!("../docs/configuration.md")).await.contains("Made 4 changes"));
    assert_eq!(offcut.json("env show prod").await["trash"], "7d");
}
