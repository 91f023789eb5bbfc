//! Redis behind sentinels, with few rights, and too old.

use super::*;
use crate::harness::instance::eventually;
use crate::harness::messages::Messages;

const REDIS: [&str; 2] = ["redis-server", "valkey-server"];

fn ask<T: redis::FromRedisValue>(port: u16, password: &str, command: &str) -> redis::RedisResult<T> {
    let mut connection =
        redis::Client::open(format!("redis://:{password}@127.0.0.1:{port}"))?.get_connection()?;
    let words = Vec::from_iter(command.split(' '));
    redis::cmd(words[0]).arg(&words[1..]).query(&mut connection)
}

#[tokio::test]
async fn a_run_goes_on_across_a_sentinel_failover() {
    let node =
        "bind 127.0.0.1\nport PORT\nrequirepass data\nmasterauth data\nsave \"\"\nrepl-diskless-sync no\n";
    let (master, first) = configured(&REDIS, node, &[]);
    let (_replica, second) = configured(&REDIS, &format!("{node}replicaof 127.0.0.1 {first}"), &[]);
    let is_following = async || {
        ask::<String>(second, "data", "INFO replication").ok().filter(|info| info.contains("link_status:up"))
    };
    eventually("the replica follows", is_following).await;
    let watching = format!(
        "bind 127.0.0.1\nport PORT\nrequirepass watch\nsentinel monitor main 127.0.0.1 {first} 1\nsentinel auth-pass main data\n\
         sentinel down-after-milliseconds main 3000\nsentinel failover-timeout main 5000\n"
    );
    let (_sentinel, port) = configured(&REDIS, &watching, &["--sentinel"]);
    let knows_replica =
        async || ask::<Vec<redis::Value>>(port, "watch", "SENTINEL REPLICAS main").ok()?.pop();
    eventually("the sentinel knows the replica", knows_replica).await;

    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "").await;
    offcut.set("OFFCUT_LEASE", "4s");
    offcut.set("OFFCUT_REDIS_URL", &format!("redis://:watch@127.0.0.1:{port}"));
    offcut.fails(1, "worker", "is a sentinel: write redis+sentinel://").await;
    // Nothing listens on the first sentinel's port.
    offcut.set(
        "OFFCUT_REDIS_URL",
        &format!("redis+sentinel://:data@127.0.0.1:1,127.0.0.1:{port}/main/2?sentinel_password=watch"),
    );
    let mut worker = offcut.spawn("worker");
    worker.logs("is running").await;
    with_a_due_backup(&offcut, &place, "old.tar").await;
    assert_only_the_due_backup_went(&place, &offcut.json("run prod --yes").await).await;

    // The run is queued on the first master, and the worker wakes to find that one gone.
    with_a_due_backup(&offcut, &place, "older.tar").await;
    worker.signal(rustix::process::Signal::STOP);
    let run = offcut.json("run prod --yes --detach").await;
    drop(master);
    worker.signal(rustix::process::Signal::CONT);
    assert_only_the_due_backup_went(&place, &offcut.ended(&run).await).await;
    assert!(
        worker.is_alive()
            && ask::<String>(second, "data", "INFO replication").unwrap().contains("role:master")
    );
}

#[tokio::test]
async fn an_account_with_only_offcuts_keys_and_no_dangerous_command_is_enough() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    let admin = Messages::of(&offcut);
    admin.ask::<()>(&[
        "ACL",
        "SETUSER",
        "narrow",
        "on",
        ">x",
        "~offcut:*",
        "resetchannels",
        "+@all",
        "-@dangerous",
    ]);
    let url = offcut.redis().lock().unwrap().url();
    offcut.set("OFFCUT_REDIS_URL", &format!("redis://narrow:x@{}", url.rsplit('@').next().unwrap()));
    offcut.create("prod", &place, "--mode enforce").await;
    with_a_due_backup(&offcut, &place, "old.tar").await;
    let _services = (offcut.service("worker").await, offcut.service("scheduler").await);
    offcut.ok("enqueue prod --key k").await;
    let run = eventually("the request is taken", async || offcut.list("runs list").await.pop()).await;
    assert_only_the_due_backup_went(&place, &offcut.ended(&run).await).await;
    eventually("the event is sent", async || {
        (admin.ask::<u64>(&["XLEN", "offcut:events"]) > 0).then_some(())
    })
    .await;
}

#[tokio::test]
async fn an_old_redis_and_a_setting_that_cannot_be_honoured_are_refused_at_the_start() {
    let offcut = Instance::new().await;
    let port = imitation(|commands| {
        let reply = |command: &[u8]| {
            if command.ends_with(b"server\r\n") { "$20\r\nredis_version:6.0.16\r\n" } else { "+OK\r\n" }
        };
        String::from_iter(commands.split(|byte| *byte == b'*').skip(1).map(reply)).into_bytes()
    });
    offcut.set("OFFCUT_REDIS_URL", &format!("redis://127.0.0.1:{port}"));
    for line in ["worker", "scheduler"] {
        offcut.fails(1, line, "has version 6.0.16, and Offcut needs 6.2 or later").await;
    }
    offcut.set("OFFCUT_REDIS_URL", &format!("redis://127.0.0.1:{port}?ssl=true"));
    offcut.fails(2, "worker", "has the setting \"ssl\", which Offcut cannot honour").await;
}
