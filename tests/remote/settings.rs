//! When the command line is remote, and what its token may do.

use serde_json::json;

use super::*;
use crate::harness::launcher::home::free_port;
use crate::harness::receiver::{Receiver, Reply};

#[tokio::test]
async fn it_is_remote_with_a_url_and_a_token_and_either_no_database_or_the_flag() {
    let served = Served::start("").await;
    let (url, token) = (&served.url, served.offcut.ok("token create me --role admin").await);
    let machine = served.offcut.through(url, &token);
    let is_remote = async |flags: &str| {
        let hold = machine.json(&format!("hold add prod a --reason why {flags}")).await;
        machine.ok("hold remove prod a").await;
        hold["principal"] == "token:me"
    };
    assert!(is_remote("").await);
    machine.fails(2, "env list --token ''", "OFFCUT_TOKEN").await;
    machine.set("DATABASE_URL", &served.offcut.database_url);
    assert!(!is_remote("").await);
    assert!(is_remote(&format!("--url {url}/")).await);
    machine.fails(2, &format!("--url {url} --token '' env list"), "--url needs a token").await;
    for command in ["worker", "prune . --keep-last 1"] {
        machine.fails(2, &format!("--url {url} {command}"), "only on this machine").await;
    }
}

#[tokio::test]
async fn a_wrong_server_or_token_is_named_and_the_token_goes_nowhere_else() {
    let served = Served::start("").await;
    let elsewhere = Receiver::start(Reply::Status(200)).await;
    let moved = Receiver::start(Reply::Redirect(elsewhere.url.clone())).await;
    let other = Receiver::start(Reply::Status(200)).await;
    for (url, status, cause) in [
        (served.url.clone(), 1, "unknown or revoked"),
        (format!("http://127.0.0.1:{}", free_port().unwrap()), 1, "cannot use the server at"),
        (moved.url.clone(), 1, "redirects are not followed"),
        (other.url.clone(), 1, "cannot understand the server"),
        ("127.0.0.1:8080".into(), 2, "URL is malformed"),
    ] {
        let said = served.offcut.through(&url, "offcut_hunter2").exits(status, "env list").await.stderr;
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
    assert!(elsewhere.deliveries().is_empty());
}

#[tokio::test]
async fn an_admin_of_one_environment_may_pause_it_and_may_not_resume_it() {
    let served = Served::start("").await;
    served.offcut.create("other", &Place::disk(), "").await;
    let on_call = served.laptop("on-call --role admin --env prod").await;
    assert_eq!(on_call.json("run prod --inline --yes").await["state"], "succeeded");
    assert_eq!(on_call.json("env pause prod").await["mode"], "paused");
    on_call.fails(1, "env pause other", "only for environment prod").await;
    on_call.fails(1, "env update prod --mode enforce", "an admin of the whole instance").await;
    assert_eq!(served.offcut.list("audit list").await[0]["principal"], "token:on-call");
}

#[tokio::test]
async fn a_writer_that_marks_a_done_backup_as_failed_is_named_in_the_audit_log() {
    let served = Served::start("").await;
    let writer = served.laptop("nightly --role writer --env prod").await;
    for (file, status) in
        [("a", "done"), ("a", "done"), ("b", "done"), ("c", "running"), ("c", "failed"), ("a", "FAILED")]
    {
        writer.ok(&format!("backup add prod shop {file}.tar --taken-at 2025-01-01 --status {status}")).await;
    }
    let rows = "site,location,taken_at,status\nshop,b.tar,2025-01-01,broken\nshop,d.tar,2025-01-01,failed\n";
    std::fs::write(writer.dir.join("rows.csv"), rows).unwrap();
    writer.ok("backup import prod rows.csv").await;

    let entries = served.offcut.list("audit list --event BACKUPS_MARKED_FAILED").await;
    let detail = |location, status| json!({ "count": 1, "backups": [{ "site": "shop", "location": location, "status": status }] });
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| entry["detail"].clone())),
        [detail("b.tar", "broken"), detail("a.tar", "failed")]
    );
    assert!(entries.iter().all(|entry| entry["principal"] == "token:nightly"));
}
