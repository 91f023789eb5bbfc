//! The launcher behind `offcut dev` and `offcut demo`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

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
