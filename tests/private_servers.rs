//! The launcher behind `offcut dev` and `offcut demo`.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use redis::Commands;
use sqlx::{Connection, PgConnection};

use crate::harness::launcher::process::Process;
use crate::harness::launcher::{Postgres, Redis};
use crate::harness::servers::{fresh_dir, private_postgres, private_redis};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn postgres_keeps_its_data_and_url_in_a_directory_that_stays_private() {
    let dir = fresh_dir().join("it's $private");
    let first = Postgres::start(&dir, false).unwrap();
    let url = first.url();
    let mut connection = PgConnection::connect(&url).await.unwrap();
    sqlx::raw_sql("CREATE TABLE kept AS SELECT 7 AS n").execute(&mut connection).await.unwrap();

    let refusal = Postgres::start(&dir, false).err().unwrap().to_string();
    assert!(refusal.contains("already running postgres"), "{refusal}");
    drop(first);
    assert!(PgConnection::connect(&url).await.is_err());

    let _second = Postgres::start(&dir, true).unwrap();
    let mut connection = PgConnection::connect(&url).await.unwrap();
    let kept: i32 = sqlx::query_scalar("SELECT n FROM kept").fetch_one(&mut connection).await.unwrap();
    assert_eq!(kept, 7);
    assert_eq!((mode(&dir), mode(&dir.join("postgres.password"))), (0o700, 0o600));
}

#[tokio::test]
async fn postgres_restarts_on_its_port_and_refuses_a_wrong_password() {
    let mut postgres = private_postgres();
    let url = postgres.url();
    postgres.restart().unwrap();
    PgConnection::connect(&url).await.unwrap();
    let refusal = PgConnection::connect(&url.replace('@', "x@")).await.unwrap_err().to_string();
    assert!(refusal.contains("password authentication failed"), "{refusal}");
}

#[test]
fn redis_restarts_on_its_port_with_its_data_and_refuses_a_wrong_password() {
    let mut server = private_redis();
    let client = redis::Client::open(server.url()).unwrap();
    let () = client.get_connection().unwrap().set("kept", 7).unwrap();
    server.stop();
    assert!(client.get_connection().is_err());

    server.restart().unwrap();
    assert_eq!(client.get_connection().unwrap().get::<_, i32>("kept").unwrap(), 7);
    assert!(redis::Client::open(server.url().replace('@', "x@")).unwrap().get_connection().is_err());
}

#[test]
fn a_second_redis_in_one_directory_is_refused() {
    let dir = fresh_dir();
    let _first = Redis::start(&dir).unwrap();
    let refusal = Redis::start(&dir).err().unwrap().to_string();
    assert!(refusal.contains("already running redis"), "{refusal}");
}

#[test]
fn a_server_that_stops_while_starting_is_quoted() {
    let mut failing = Command::new("sh");
    failing.args(["-c", "echo no space left; exit 3"]);
    let process = Process::spawn("Example", &failing, "TERM", &fresh_dir().join("log")).unwrap();
    let error = process.ready_when(|_| false).err().unwrap().to_string();
    assert!(error.starts_with("Example stopped") && error.ends_with("no space left"), "{error}");
}

#[tokio::test]
async fn servers_and_their_files_go_when_their_parent_is_killed() {
    // The parent is this same test, run again in a process that can be killed.
    if env::var_os("BE_THE_PARENT").is_some() {
        let dir = fresh_dir();
        let (postgres, redis) = (Postgres::start(&dir, false).unwrap(), Redis::start(&dir).unwrap());
        eprintln!("{}\n{}\n{}", postgres.url(), redis.url(), dir.display());
        io::stdin().lines().next();
        return;
    }
    let mut parent = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .env("BE_THE_PARENT", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut said = BufReader::new(parent.stderr.take().unwrap()).lines();
    let [postgres, redis, dir] = std::array::from_fn(|_| said.next().unwrap().unwrap());
    let redis = redis::Client::open(redis).unwrap();
    let _open = (PgConnection::connect(&postgres).await.unwrap(), redis.get_connection().unwrap());
    assert!(Path::new(&dir).exists());

    parent.kill().unwrap();
    parent.wait().unwrap();
    let deadline = Instant::now() + Duration::from_secs(60);
    while Path::new(&dir).exists() {
        assert!(Instant::now() < deadline, "{dir} is still there");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    assert!(matches!(PgConnection::connect(&postgres).await, Err(sqlx::Error::Io(_))));
    assert!(redis.get_connection().is_err_and(|error| error.is_connection_refusal()));
}
