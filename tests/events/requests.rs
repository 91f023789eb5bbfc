//! Runs that are asked for through Redis.

use futures::future::join_all;

use super::*;
use crate::harness::guide::{blocks, type_in};
use crate::harness::instance::Running;
use crate::harness::stage::waits_for;

impl Team {
    async fn services(&self, lines: &[&str]) -> Vec<Running> {
        join_all(lines.iter().map(|line| self.offcut.service(line))).await
    }

    async fn runs(&self) -> i64 {
        self.offcut.count("SELECT count(*) FROM runs").await
    }
}

#[tokio::test]
async fn redis_cli_alone_starts_a_run_and_sees_it_end_as_the_manual_types_it() {
    let team = Team::new().await;
    team.add("shop", "shop", 0..3).await;
    team.add("blog", "blog", 0..3).await;
    let _services = team.services(&["scheduler", "worker"]).await;
    // redis-cli 7.0 takes a URL's empty user for a name.
    let url = team.offcut.redis().lock().unwrap().url().replace("//:", "//default:");
    team.offcut.set("REDIS_URL", &url);

    let read = type_in(&team.offcut, blocks(include_str!("../../docs/events.md"))[0]).await;
    let mut lines = read.lines().skip_while(|line| *line != "type");
    assert_eq!(lines.nth(1), Some("run.ended"), "{read}");
    let run: Value = serde_json::from_str(lines.nth(1).unwrap()).unwrap();
    assert_eq!([&run["key"], &run["trigger"], &run["state"]], ["after-dump-42", "queue", "succeeded"]);
    assert_eq!(run["files_deleted"], 1);
    let left = ["blog/0.tar", "blog/1.tar", "blog/2.tar", "shop/0.tar", "shop/1.tar"];
    assert_eq!(Vec::from_iter(team.place.keys().await), left);
}

#[tokio::test]
async fn duplicates_sent_while_offcut_was_down_make_one_run_with_two_schedulers_and_take_turns() {
    let team = Team::new().await;
    team.add("shop", "shop", 0..3).await;
    let only_redis = team.offcut.on_copy(String::new());
    only_redis.set("OFFCUT_REDIS_URL", &team.offcut.redis().lock().unwrap().url());
    only_redis.ok("enqueue prod --key first").await;
    for key in ["first", "second", "third"].repeat(100) {
        team.request(key, &[]);
    }
    let _schedulers = team.services(&["scheduler", "scheduler"]).await;
    team.all_acknowledged().await;
    assert_eq!(team.runs().await, 3);

    let _worker = team.offcut.service("worker").await;
    let runs = join_all(["first", "second", "third"].map(|key| team.event("run.ended", "key", key))).await;
    assert_eq!(Vec::from_iter(runs.iter().map(|run| &run["files_deleted"])), [1, 0, 0]);
    let time = |value: &Value| value.as_str().unwrap().parse::<chrono::DateTime<Utc>>().unwrap();
    assert!(
        runs.windows(2).all(|pair| time(&pair[0]["ended_at"]) <= time(&pair[1]["started_at"])),
        "{runs:?}"
    );
    assert_eq!(team.offcut.list("audit list --event RUN_REQUESTED").await.len(), 3);
}

#[tokio::test]
async fn a_scheduler_killed_before_or_after_recording_a_request_loses_and_doubles_nothing() {
    let team = Team::new().await;
    let catalog = team.offcut.catalog().await;
    let mut blocker = catalog.begin().await.unwrap();
    sqlx::query("LOCK TABLE audit IN SHARE MODE").execute(&mut *blocker).await.unwrap();
    team.request("once", &[]);
    let mut early = team.offcut.service("scheduler").await;
    eventually("it has read the request", async || waits_for(&catalog, "relation").await.then_some(())).await;
    early.kill().await;
    blocker.rollback().await.unwrap();
    assert_eq!((team.runs().await, team.unacknowledged()), (0, 1));

    team.redis.ask::<()>(&["ACL", "SETUSER", "default", "-xdel"]);
    let mut late = team.offcut.service("scheduler").await;
    late.logs("Cannot take requests").await;
    late.kill().await;
    assert_eq!((team.runs().await, team.unacknowledged()), (1, 1));

    team.redis.ask::<()>(&["ACL", "SETUSER", "default", "+xdel"]);
    let _services = team.services(&["scheduler", "worker"]).await;
    assert_eq!(team.event("run.ended", "key", "once").await["state"], "succeeded");
    team.all_acknowledged().await;
    assert_eq!(team.runs().await, 1);
}

#[tokio::test]
async fn a_bad_request_is_refused_with_its_cause_and_stops_nothing() {
    let team = Team::new().await;
    team.add("shop", "shop", 0..3).await;
    let (huge, deep) = ("x".repeat(1 << 20), "[".repeat(30_000));
    let cases = [
        (team.redis.request(&["environment", "prod"]), "invalid_input", "key is missing"),
        (team.redis.request(&["environment", "staging", "key", "a"]), "environment_not_found", "staging"),
        (team.redis.request(&["environment", "pr\0d", "key", "a"]), "invalid_input", "NUL"),
        (team.request(" ", &[]), "invalid_input", "empty"),
        (team.request("b", &["approve", "true"]), "invalid_input", "\"approve\" is unknown"),
        (team.request("c", &["site", "shop"]), "invalid_input", "\"site\" is unknown"),
        (team.request("d", &["sites", "shop"]), "invalid_input", "JSON array"),
        (team.request("e", &["sites", "[]"]), "invalid_input", "sites is empty"),
        (team.request("f", &["sites", r#"["shop\u0000"]"#]), "invalid_input", "NUL"),
        (team.request("g", &["sites", r#"["shpo"]"#]), "site_not_found", "shpo"),
        (team.request("h", &["sites", &huge]), "body_too_large", "limit is 65536"),
        (team.request("i", &["sites", &deep]), "invalid_input", "JSON array"),
        (team.request("j", &["key", "k"]), "invalid_input", "twice"),
    ];
    team.request("good", &["sites", r#"["shop"]"#]);
    let reused = (team.request("good", &[]), "key_reused", "other sites");
    let _services = team.services(&["scheduler", "worker"]).await;
    for (entry, code, cause) in cases.into_iter().chain([reused]) {
        let refusal = team.event("request.refused", "entry", &entry).await;
        assert!(
            refusal["code"] == code && refusal["cause"].as_str().unwrap().contains(cause),
            "{cause}: {refusal}"
        );
    }
    assert_eq!(team.event("request.refused", "key", "h").await["environment"], "prod");
    assert_eq!(team.event("run.ended", "key", "good").await["files_deleted"], 1);
    assert_eq!(team.runs().await, 1);
}

#[tokio::test]
async fn a_flood_makes_a_bounded_number_of_runs_and_holds_up_no_other_environment() {
    let team = Team::new().await;
    team.offcut.create("other", &Place::disk(), "").await;
    let flood =
        "for n = 1, 1150 do redis.call('XADD', 'offcut:requests', '*', 'environment', 'prod', 'key', n) end";
    team.redis.ask::<()>(&["EVAL", flood, "0"]);
    team.redis.request(&["environment", "other", "key", "calm"]);
    team.offcut.ok("webhook add chat --url-env UNSET --event request.refused").await;
    let _scheduler = team.offcut.service("scheduler").await;
    assert_eq!(team.event("request.refused", "key", "1150").await["code"], "too_many_requests");
    team.all_acknowledged().await;
    assert_eq!(team.runs().await, 1001);
    assert_eq!(team.offcut.list("webhook list").await[0]["waiting"], 100);
    let has_one_job_each = async || (team.offcut.count("SELECT count(*) FROM jobs").await == 2).then_some(());
    eventually("each environment has one job", has_one_job_each).await;
}

#[tokio::test]
async fn a_request_obeys_the_mode_and_the_brake_even_one_site_at_a_time() {
    let team = Team::new().await;
    team.add("shop", "shop", 0..60).await;
    team.add("blog", "blog", 0..60).await;
    let _services = team.services(&["scheduler", "worker"]).await;
    for mode in ["report", "paused"] {
        team.offcut.ok(&format!("env update prod --mode {mode}")).await;
        team.request(mode, &[]);
        assert_eq!(team.event("run.ended", "key", mode).await["report_only"], true);
    }
    team.offcut.ok("env update prod --mode enforce").await;
    team.request("whole", &[]);
    team.request("part", &["sites", r#"["shop"]"#]);
    team.event("run.held", "key", "whole").await;
    let held = team.event("run.held", "key", "part").await;
    assert_eq!(team.place.keys().await.len(), 120);

    team.offcut.ok(&format!("runs approve {}", held["id"].as_str().unwrap())).await;
    assert_eq!(team.event("run.ended", "key", "part").await["files_deleted"], 58);
    assert_eq!(team.place.keys().await.len(), 62);
}

#[tokio::test]
async fn an_event_comes_again_when_redis_has_lost_it_or_its_key_is_sent_again() {
    let team = Team::new().await;
    let _services = team.services(&["scheduler", "worker"]).await;
    team.request("nightly", &[]);
    let first = team.event("run.ended", "key", "nightly").await;
    team.redis.ask::<()>(&["FLUSHALL"]);
    assert_eq!(team.event("run.ended", "key", "nightly").await, first);
    team.redis.ask::<()>(&["XTRIM", "offcut:events", "MAXLEN", "0"]);
    team.request("nightly", &[]);
    assert_eq!(team.event("run.ended", "key", "nightly").await, first);
    assert_eq!(team.runs().await, 1);
}

#[tokio::test]
async fn stopped_backups_are_announced_once_and_missing_ones_with_their_run() {
    let team = Team::new().await;
    team.add("quiet", "quiet", 30..32).await;
    team.add("shop", "shop", 0..2).await;
    team.place.remove("shop/1.tar").await;
    for key in ["monday", "tuesday"] {
        team.offcut.attempt(&format!("run prod --inline --yes --key {key}")).await;
    }
    let _scheduler = team.offcut.service("scheduler").await;
    team.event("run.ended", "key", "tuesday").await;
    assert_eq!(team.event("backups.missing", "key", "monday").await["missing"], 1);
    let stops = Vec::from_iter(team.redis.events().into_iter().filter(|(kind, _)| kind == "backups.stopped"));
    assert_eq!(Vec::from_iter(stops.iter().map(|(_, data)| data["sites"].to_string())), [r#"["quiet"]"#]);
}
