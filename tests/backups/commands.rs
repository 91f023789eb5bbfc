//! What the commands print, and how they fail.

use super::*;
use crate::harness::launcher::home::free_port;
use crate::harness::servers::fresh_database;

#[tokio::test]
async fn a_missing_server_schema_or_bucket_is_named_with_its_remedy() {
    let host = Host::on(Place::minio().await).await;
    let (offcut, port) = (&host.offcut, free_port().unwrap());
    let down = offcut
        .exits(1, &format!("env list --database-url postgres://u:hunter2@127.0.0.1:{port}/db"))
        .await
        .stderr;
    assert!(
        down.contains("cannot connect to Postgres")
            && down.contains("OFFCUT_DATABASE_URL")
            && !down.contains("hunter2")
    );
    for command in ["worker", "scheduler", "run prod --yes"] {
        let down =
            offcut.exits(1, &format!("{command} --redis-url redis://:hunter2@127.0.0.1:{port}")).await.stderr;
        assert!(
            down.contains("cannot use Redis")
                && down.contains("OFFCUT_REDIS_URL")
                && !down.contains("hunter2")
        );
    }
    assert!(offcut.list("runs list").await.is_empty());
    offcut
        .fails(1, &format!("env list --database-url {}", fresh_database().await), "run `offcut migrate`")
        .await;
    offcut.fails(1, "env update prod --root s3://no-such-bucket", "no-such-bucket").await;
    offcut.count("WITH e AS (UPDATE environments SET root = 's3://no-such-bucket/' RETURNING 1) SELECT count(*) FROM e").await;
    offcut.fails(1, "plan prod", "no-such-bucket").await;
    assert!(offcut.exits(1, "run prod --inline --yes").await.stdout.contains("no-such-bucket"));
}

#[tokio::test]
async fn bad_settings_are_refused_and_change_nothing() {
    let host = Host::on(Place::minio().await).await;
    let (offcut, before) = (&host.offcut, host.offcut.list("audit list").await);
    for (line, cause) in [
        ("policy set p --keep-within 6m", "6mo"),
        ("policy set p --keep-within 3fortnights", "3fortnights"),
        ("policy set p --max-age 1y", "keep"),
        ("env update prod --schedule '0 0 30 2 *'", "never fires"),
        ("env update prod --timezone Mars/Olympus", "time zone"),
        ("env update prod --brake 101", "percentage"),
        ("env update prod --option endpiont=x", "endpiont"),
        ("env update prod --option secret_access_key=hunter2", "env:"),
        ("env create 'a b' --root .", "letters, digits"),
        ("site set prod s --policy gold", "no policy"),
        ("run prod --inline --yes --as-of 2030-01-01", "--as-of"),
    ] {
        let said = offcut.exits(2, line).await.stderr;
        assert!(said.contains(cause) && !said.contains("hunter2"), "{line}: {said}");
    }
    offcut.fails(1, "plan staging", "no environment \"staging\"").await;
    offcut.fails(1, "run prod --site shop --inline --yes", "no site \"shop\"").await;
    assert_eq!(offcut.list("audit list").await, before);
}

#[tokio::test]
async fn the_same_key_gives_the_same_run_and_a_site_limits_it() {
    let host = Host::with(2, 3).await;
    let line = "run prod --site s0 --key monday --inline --yes";
    assert_eq!(host.offcut.json(line).await, host.offcut.json(line).await);
    host.offcut.fails(1, "run prod --key monday --inline --yes", "use a new key").await;
    host.holds(with(keys(2, 2), &["backups/s1/3.tar"])).await;
}

#[tokio::test]
async fn why_names_the_rule_and_its_end_or_the_run_that_deleted() {
    let host = Host::with(1, 3).await;
    let run = host.run().await;
    let deleted = host.offcut.ok("why prod backups/s0/3.tar").await;
    assert!(
        deleted.contains(run["id"].as_str().unwrap()) && deleted.contains("no rule keeps it"),
        "{deleted}"
    );
    host.offcut.ok("policy set two --keep-within 10d").await;
    let kept = host.offcut.json("why prod backups/s0/2.tar").await;
    let time = |value: &serde_json::Value| value.as_str().unwrap().parse::<chrono::DateTime<Utc>>().unwrap();
    assert_eq!(time(&kept["until"]) - time(&kept["record"]["taken_at"]), TimeDelta::days(10));
    assert!(host.offcut.ok("why prod nothing").await.contains("no record"));
}

#[tokio::test]
async fn a_large_plan_is_a_short_summary_and_long_lists_are_whole() {
    let host = Host::with(30, 170).await;
    let plan = host.offcut.ok("plan prod").await;
    assert!(
        plan.lines().count() < 40 && plan.contains("10 more sites") && plan.contains("delete 5,040"),
        "{plan}"
    );
    assert!(host.offcut.ok("plan prod --site s7").await.contains("backups/s7/170.tar"));
    assert_eq!(host.offcut.json("plan prod").await["items"].as_array().unwrap().len(), 5100);
    assert_eq!(host.records().await, keys(30, 170));
    assert_eq!(host.offcut.list("backup list prod --limit 3").await.len(), 3);
}

#[tokio::test]
async fn a_sites_name_stays_text_on_terminals_and_in_logs() {
    let (host, name) = (Host::on(Place::disk()).await, "<b>a/b\u{1b}[2J\nFORGED");
    host.offcut
        .ok(&format!("backup add prod '{name}' 'x\u{1b}[2J.tar' --taken-at 2020-01-01 --policy pro"))
        .await;
    assert_eq!(host.offcut.list("site list prod").await[0]["name"], name);
    host.offcut.ok(&format!("site set prod '{name}' --policy express")).await;
    host.offcut.set("OFFCUT_LOG", "info");
    for line in ["site list prod", "backup list prod", "plan prod", "run prod --inline --yes", "audit list"] {
        let outcome = host.offcut.exits(0, line).await;
        let said = outcome.stdout + &outcome.stderr;
        assert!(
            said.contains("FORGED") && !said.contains('\u{1b}') && !said.contains("\nFORGED"),
            "{line}: {said}"
        );
    }
}

#[tokio::test]
async fn json_logs_carry_the_ids_of_the_run_and_the_job() {
    let host = Host::with(1, 3).await;
    host.offcut.set("OFFCUT_LOG", "info");
    let outcome = host.offcut.exits(0, "--output json run prod --inline --yes --log-format json").await;
    let last: serde_json::Value = serde_json::from_str(outcome.stderr.lines().last().unwrap()).unwrap();
    assert_eq!(last["span"]["run"], outcome.json()["id"]);
    assert!(last["span"]["id"].as_str().unwrap().parse::<uuid::Uuid>().is_ok());
}

#[tokio::test]
async fn every_commands_help_has_an_example_and_shells_complete_it() {
    let offcut = Instance::new().await;
    let (mut commands, completions) = (vec![String::new()], offcut.ok("completions bash").await);
    while let Some(command) = commands.pop() {
        let help = offcut.ok(&format!("{command} --help")).await;
        assert!(help.contains("Example"), "offcut {command} --help");
        let listed =
            help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        let names =
            listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
        for name in names.filter(|name| *name != "help") {
            assert!(completions.contains(name), "{name}");
            commands.push(format!("{command} {name}"));
        }
    }
}
