//! A token's life.

use serde_json::{Value, json};

use super::{Server, fresh};
use crate::harness::{instance::Instance, place::Place};

#[tokio::test]
async fn a_token_is_shown_once_named_in_the_audit_log_and_revoked_at_once() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "").await;
    offcut.set("OFFCUT_LOG", "debug");
    let server = Server::start(&offcut, "").await;
    let secret =
        offcut.json("token create app --role writer --env prod").await["token"].as_str().unwrap().to_owned();
    let app = server.with(Some(secret.clone()));
    assert_eq!(offcut.list("token list").await[0]["last_used_at"], Value::Null);

    app.ok("POST /environments/prod/backups", fresh("s", "b")).await;
    assert_eq!(offcut.list("audit list --event BACKUPS_RECORDED").await[0]["principal"], "token:app");
    let listed = offcut.list("token list").await.remove(0);
    assert_eq!((&listed["role"], &listed["environment"]), (&json!("writer"), &json!("prod")));
    assert!(listed["last_used_at"].is_string());
    let random = secret.strip_prefix("offcut_").unwrap();
    for text in [listed.to_string(), offcut.ok("audit list --output json").await, server.process.log()] {
        assert!(!text.contains(random), "{text}");
    }
    assert_eq!(
        offcut.count(&format!("SELECT count(*) FROM tokens t WHERE t::text LIKE '%{random}%'")).await,
        0
    );
    assert_eq!(
        offcut.count(&format!("SELECT count(*) FROM tokens WHERE hash = sha256('{secret}')")).await,
        1
    );

    offcut.fails(1, "token create app --role viewer", "exists").await;
    offcut.fails(2, "token create 'a b' --role viewer", "a token's name").await;
    offcut.fails(1, "token create b --role viewer --env prdo", "no environment").await;
    offcut.ok("token revoke app").await;
    let successor = server.user(&offcut, "app --role viewer").await;
    successor.get("/environments/prod").await;
    app.send("GET /environments/prod", Value::Null).await.refused(401, "revoked");
}

#[tokio::test]
async fn an_environment_that_reuses_a_name_inherits_neither_tokens_nor_history() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "").await;
    let server = Server::start(&offcut, "").await;
    let (root, old) = (
        server.user(&offcut, "root --role admin").await,
        server.user(&offcut, "old --role admin --env prod").await,
    );
    root.ok("DELETE /environments/prod", Value::Null).await;
    root.ok("POST /environments/prod/forget", Value::Null).await;
    root.ok("POST /environments", json!({ "name": "prod", "root": place.root() })).await;

    old.send("GET /environments/prod", Value::Null).await.refused(401, "unknown");
    let entries = server.user(&offcut, "new --role viewer --env prod").await.all("/audit?limit=1").await;
    assert_eq!(
        Vec::from_iter(entries.iter().map(|entry| &entry["event"])),
        ["TOKEN_CREATED", "ENVIRONMENT_CREATED"]
    );
}
