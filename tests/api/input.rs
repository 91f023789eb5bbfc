//! Odd names, limits, and a database that goes away.

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{Answer, Server, User, fresh};
use crate::harness::{instance::Instance, place::Place, servers::private_postgres};

const ADD: &str = "POST /environments/prod/backups";

async fn prod() -> (Instance, Server, User) {
    let offcut = Instance::new().await;
    offcut.create("prod", &Place::disk(), "").await;
    let server = Server::start(&offcut, "").await;
    let admin = server.user(&offcut, "a --role admin").await;
    (offcut, server, admin)
}

#[tokio::test]
async fn odd_names_are_stored_as_text_and_nul_is_refused() {
    let (_offcut, _server, admin) = prod().await;
    let mut names = [
        "o'brien\"; drop table sites; --",
        "a/b/../c",
        "..",
        "/",
        "<script>alert(1)</script>",
        "two\r\nlines",
        "100%2f + &x=#?",
        "\u{1b}[2j",
        "é:ü 🦀",
        r"back\slash",
    ];
    let find = async |route: &str, field: &str, name: &str| {
        Answer::to(admin.request(&format!("GET {route}")).query(&[(field, name)])).await
    };
    for (at, name) in names.into_iter().enumerate() {
        admin.ok("PUT /policy", json!({ "name": name, "keep_last": "unlimited" })).await;
        assert_eq!(find("/policy", "policy", name).await.ok()["name"], name);
        admin.ok("PUT /environments/prod/site", json!({ "name": name, "policy": name })).await;
        admin
            .ok(ADD, json!({ "site": name, "location": format!("b{at}"), "taken_at": super::LONG_AGO }))
            .await;
        let site = find("/environments/prod/site", "site", name).await.ok();
        assert_eq!(
            (&site["name"], &site["policy"], &site["backups"]),
            (&json!(name), &json!(name), &json!(1))
        );
        assert_eq!(find("/environments/prod/plan", "site", name).await.ok()["items"][0]["site"], name);
        let claim = admin.ok("POST /environments/prod/tables/claim", json!({ "name": name })).await;
        assert_eq!(find("/environments/prod/table", "table", name).await.ok(), claim);
        let hold = json!({ "location": format!("held {name}"), "reason": name });
        assert_eq!(admin.ok("POST /environments/prod/holds", hold).await["reason"], name);
        admin
            .send("POST /environments", json!({ "name": name, "root": "/srv/x" }))
            .await
            .refused(422, "letters");
    }
    names.sort_unstable();
    for (list, field) in [("sites", "name"), ("backups", "site"), ("tables", "name")] {
        let items = admin.all(&format!("/environments/prod/{list}?limit=3")).await;
        assert_eq!(Vec::from_iter(items.iter().map(|item| &item[field])), names);
    }

    let log = admin.get("/audit?limit=1").await;
    for (line, body) in [
        (ADD, fresh("a\0b", "x")),
        (ADD, fresh("s", "a\0b")),
        ("POST /environments/prod/tables/claim", json!({ "name": "a\0b" })),
        ("POST /environments/prod/tables/drop", json!({ "name": "a\0b" })),
        ("POST /environments/prod/holds", json!({ "location": "x", "reason": "a\0b" })),
        ("PUT /environments/prod/site", json!({ "name": "a\0b", "policy": "pro" })),
        ("PUT /policy", json!({ "name": "a\0b", "keep_last": 1 })),
        ("POST /environments/prod/runs", json!({ "sites": ["a\0b"] })),
        ("GET /environments/prod/site?site=a%00b", Value::Null),
        ("GET /environments/a%00b", Value::Null),
    ] {
        admin.send(line, body).await.refused(422, "NUL");
    }
    assert_eq!(admin.get("/audit?limit=1").await, log);
}

#[tokio::test]
async fn what_is_past_a_limit_or_malformed_is_refused_and_changes_nothing() {
    let (_offcut, server, admin) = prod().await;
    let head = format!(
        "POST /api/v1{} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {}\r\n",
        &ADD[5..],
        admin.token.as_ref().unwrap()
    );
    let limit = 8 << 20;
    // The first is answered before any of its body is sent. The second never says how long it is.
    let declared = format!("{head}Content-Length: {}\r\n\r\n", limit + 1);
    let chunked =
        format!("{head}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{}", limit + 1, " ".repeat(limit + 1));
    for request in [declared, chunked] {
        let (mut client, mut status) =
            (TcpStream::connect(&server.url["http://".len()..]).await.unwrap(), String::new());
        client.write_all(request.as_bytes()).await.unwrap();
        BufReader::new(client).read_line(&mut status).await.unwrap();
        assert!(status.starts_with("HTTP/1.1 413"), "{status}");
    }

    let bulk = json!({ "backups": vec![fresh("s", "b"); 10_001] });
    admin.send(&format!("{ADD}/bulk"), bulk).await.refused(422, "up to 10000");
    admin.send(ADD, fresh(&"s".repeat(1025), "b")).await.refused(422, "limit is 1024");
    let local_time = json!({ "site": "s", "location": "b", "taken_at": "2025-03-01T02:00:00" });
    admin
        .send(&format!("{ADD}/bulk"), json!({ "backups": [fresh("s", "a"), local_time] }))
        .await
        .refused(422, "backups[1].taken_at");
    let nested = format!(r#"{{"site": {}}}"#, "[".repeat(1_000_000));
    assert_eq!(Answer::to(admin.request(ADD).body(nested)).await.status, 422);
    for (query, cause) in
        [("limit=0", "from 1 to 1000"), ("limit=1001", "from 1 to 1000"), ("after=zz", "cursor")]
    {
        for list in ["backups", "plan"] {
            admin
                .send(&format!("GET /environments/prod/{list}?{query}"), Value::Null)
                .await
                .refused(422, cause);
        }
    }
    admin.send("GET /nothing", Value::Null).await.refused(404, "no such route");
    admin.send("PUT /runs", Value::Null).await.refused(405, "other methods");
    assert_eq!(admin.get("/environments/prod/sites?limit=1000").await["items"], json!([]));

    // As PowerShell saves it, and as `curl -d` labels it.
    let saved = admin.request(ADD).header("content-type", "application/x-www-form-urlencoded");
    Answer::to(saved.body(format!("\u{feff}{}\r\n", fresh("s", "b")))).await.ok();
}

#[tokio::test]
async fn the_server_outlives_a_restart_of_postgres() {
    let mut postgres = private_postgres();
    let offcut = Instance::on(postgres.url()).await;
    let server = Server::start(&offcut, "--request-timeout 2s").await;
    let viewer = server.user(&offcut, "v --role viewer").await;
    let status = async |route| {
        server.client.get(format!("{}{route}", server.url)).send().await.unwrap().status().as_u16()
    };

    postgres.stop();
    let (answer, live, ready) =
        tokio::join!(viewer.send("GET /policies", Value::Null), status("/healthz"), status("/readyz"));
    assert_eq!((answer.status, &answer.body["transient"], live, ready), (503, &json!(true), 200, 503));
    postgres.restart().unwrap();
    crate::harness::instance::eventually("it is ready", async || {
        (status("/readyz").await == 200).then_some(())
    })
    .await;
    viewer.get("/policies").await;
}
