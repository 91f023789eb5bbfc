//! Every route, with every role and scope.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Server, expired};
use crate::harness::{instance::Instance, place::Place};

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
enum Needs {
    /// It names no environment, so a token for another may use it too.
    AnyToken,
    Viewer,
    Writer,
    Admin,
    InstanceAdmin,
}
use Needs::{Admin, AnyToken, InstanceAdmin, Viewer, Writer};

const OPEN: [&str; 4] = ["GET /healthz", "GET /readyz", "GET /metrics", "GET /openapi.json"];

/// Route, right, body, and the status of the first call that is allowed. Each row prepares those after it.
fn rows(root: &str) -> Vec<(&'static str, Needs, Value, u16)> {
    let (none, table) = (|| Value::Null, || json!({ "name": "t" }));
    vec![
        ("GET /environments", AnyToken, none(), 200),
        ("POST /environments", InstanceAdmin, json!({ "name": "new", "root": root }), 201),
        ("GET /environments/{name}", Viewer, none(), 200),
        ("PATCH /environments/{name}", InstanceAdmin, json!({ "undo": "3d" }), 200),
        ("GET /environments/{name}/orphaned-locations", InstanceAdmin, none(), 200),
        (
            "POST /environments/{name}/orphaned-locations/delete",
            InstanceAdmin,
            json!({ "allow_empty_catalog": true }),
            200,
        ),
        (
            "PUT /environments/{name}/source",
            InstanceAdmin,
            json!({ "toml": "[listing]\nprefix='d'\npolicy='pro'" }),
            200,
        ),
        ("GET /environments/{name}/source", InstanceAdmin, none(), 200),
        ("DELETE /environments/{name}/source", InstanceAdmin, none(), 200),
        ("PUT /policy", InstanceAdmin, json!({ "name": "p", "keep_last": 1 }), 200),
        ("POST /environments/{name}/compare-policy", Viewer, json!({ "keep_last": 1 }), 200),
        ("GET /policies", AnyToken, none(), 200),
        ("GET /policy?policy=p", AnyToken, none(), 200),
        ("PUT /environments/{name}/site", Admin, json!({ "name": "s", "policy": "p" }), 200),
        ("GET /environments/{name}/sites", Viewer, none(), 200),
        ("GET /environments/{name}/site?site=s", Viewer, none(), 200),
        ("POST /environments/{name}/site/accept-size?site=s", Admin, none(), 422),
        ("POST /environments/{name}/site/retire", Admin, json!({ "site": "s", "after": "30d" }), 200),
        ("POST /environments/{name}/site/unretire?site=s", Admin, none(), 200),
        ("GET /environments/{name}/site/erase?site=s", Admin, none(), 200),
        ("POST /environments/{name}/site/erase", Admin, json!({ "site": "s" }), 200),
        ("GET /environments/{name}/trash", Viewer, none(), 200),
        ("GET /environments/{name}/trash/contents", Viewer, none(), 200),
        ("POST /environments/{name}/trash/restore", Admin, json!({ "location": "a" }), 404),
        ("POST /environments/{name}/trash/empty", Admin, none(), 200),
        ("DELETE /environments/{name}/site?site=s", Admin, none(), 200),
        ("DELETE /policy?policy=p", InstanceAdmin, none(), 200),
        ("POST /environments/{name}/backups", Writer, expired("a", "a"), 200),
        ("POST /environments/{name}/backups/bulk", Writer, json!({ "backups": [expired("b", "b")] }), 200),
        ("POST /environments/{name}/backups/import", Writer, expired("b", "b"), 200),
        ("GET /environments/{name}/backups", Viewer, none(), 200),
        ("GET /environments/{name}/unrecorded-files?prefix=u", InstanceAdmin, none(), 200),
        ("POST /environments/{name}/unrecorded-files/delete", InstanceAdmin, json!({ "prefix": "u" }), 200),
        ("DELETE /environments/{name}/backups?location=a", Admin, none(), 200),
        ("POST /environments/{name}/holds", Writer, json!({ "location": "b", "reason": "r" }), 200),
        ("GET /environments/{name}/holds", Viewer, none(), 200),
        ("DELETE /environments/{name}/holds?location=b", Admin, none(), 200),
        ("POST /environments/{name}/tables", Writer, json!({ "name": "x", "location": "x" }), 200),
        ("POST /environments/{name}/tables/import", Writer, json!({ "name": "y", "location": "y" }), 200),
        ("POST /environments/{name}/tables/claim", Writer, table(), 200),
        ("POST /environments/{name}/tables/renew", Writer, table(), 200),
        ("POST /environments/{name}/tables/publish", Writer, table(), 200),
        ("POST /environments/{name}/tables/drop", Writer, table(), 200),
        ("POST /environments/{name}/tables/undrop", Writer, table(), 200),
        ("POST /environments/{name}/tables/purge", Admin, table(), 200),
        ("GET /environments/{name}/tables", Viewer, none(), 200),
        ("GET /environments/{name}/table?table=t", Viewer, none(), 200),
        ("GET /environments/{name}/plan", Viewer, none(), 200),
        ("POST /environments/{name}/plan/stream", Viewer, none(), 200),
        ("GET /environments/{name}/why?location=b", Viewer, none(), 200),
        ("POST /environments/{name}/runs", Admin, none(), 202),
        ("POST /environments/{name}/requests", Admin, json!({ "key": "k" }), 202),
        ("GET /runs", AnyToken, none(), 200),
        ("GET /runs?environment={name}", Viewer, none(), 200),
        ("GET /runs/{id}", Viewer, none(), 200),
        ("GET /runs/{id}/scan", Viewer, none(), 200),
        ("GET /runs/{id}/trash", Viewer, none(), 409),
        ("POST /runs/{id}/work", Admin, none(), 200),
        ("POST /runs/{id}/undo", Admin, none(), 409),
        ("POST /runs/{id}/release", Admin, none(), 200),
        ("POST /runs/{id}/approve", Admin, none(), 200),
        ("POST /runs/{id}/cancel", Admin, none(), 200),
        ("POST /runs/{id}/retry", Admin, none(), 200),
        ("GET /environments/{name}/check-owner", Admin, none(), 200),
        ("GET /environments/{name}/own", InstanceAdmin, none(), 200),
        ("POST /environments/{name}/own", InstanceAdmin, none(), 200),
        ("POST /environments/{name}/history/fold", InstanceAdmin, none(), 422),
        (
            "POST /environments/{name}/history/checkpoint",
            InstanceAdmin,
            json!({ "until": "2020-01-01T00:00:00Z" }),
            200,
        ),
        ("GET /catalog", InstanceAdmin, none(), 200),
        ("POST /catalog/adopt", InstanceAdmin, none(), 409),
        ("POST /catalog/migrate", InstanceAdmin, none(), 200),
        ("GET /catalog/time", AnyToken, none(), 200),
        ("GET /doctor", InstanceAdmin, none(), 200),
        ("POST /doctor/write", InstanceAdmin, none(), 200),
        ("GET /environments/{name}/rights", Admin, none(), 200),
        ("POST /tokens", InstanceAdmin, json!({ "name": "new", "role": "viewer" }), 201),
        ("GET /tokens", InstanceAdmin, none(), 200),
        ("DELETE /token?name=new", InstanceAdmin, none(), 200),
        ("POST /webhooks", InstanceAdmin, json!({ "name": "w", "url_env": "UNSET" }), 201),
        ("GET /webhooks", InstanceAdmin, none(), 200),
        ("POST /webhook/test?webhook=w", InstanceAdmin, none(), 200),
        ("DELETE /webhook?webhook=w", InstanceAdmin, none(), 200),
        ("GET /configuration", InstanceAdmin, none(), 200),
        ("POST /configuration/apply", InstanceAdmin, json!({ "toml": "[policies.q]\nkeep_last = 1" }), 200),
        ("POST /environments/{name}/pause", Admin, none(), 200),
        ("GET /audit", AnyToken, none(), 200),
        ("GET /audit?environment={name}", Viewer, none(), 200),
        ("GET /report", AnyToken, none(), 200),
        ("GET /report?environment={name}", Viewer, none(), 200),
        ("DELETE /environments/{name}", InstanceAdmin, none(), 200),
        ("POST /environments/{name}/forget", InstanceAdmin, none(), 409),
        ("POST /environments/{name}/restore", InstanceAdmin, none(), 200),
    ]
}

fn route(line: &str) -> &str {
    line.split('?').next().unwrap()
}

#[tokio::test]
async fn every_route_answers_only_the_roles_and_scopes_that_it_should() {
    let (offcut, place, elsewhere) = (Instance::new().await, Place::disk(), Place::disk());
    offcut.create("prod", &place, "").await;
    offcut.create("other", &elsewhere, "").await;
    offcut.set("OFFCUT_INSTALLATION", "production");
    offcut.redis();
    let server = Server::start(&offcut, "").await;
    let rows = rows(&elsewhere.root());

    let document: Value =
        server.client.get(format!("{}/openapi.json", server.url)).send().await.unwrap().json().await.unwrap();
    let mut served = BTreeSet::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        let methods = item.as_object().unwrap().keys();
        served.extend(
            methods.map(|method| format!("{} {}", method.to_uppercase(), path.trim_start_matches("/api/v1"))),
        );
    }
    let listed = BTreeSet::from_iter(rows.iter().map(|row| route(row.0)).chain(OPEN).map(String::from));
    assert_eq!(served, listed, "every route needs a row here");
    for line in OPEN {
        assert_eq!(
            server.client.get(format!("{}{}", server.url, &line[4..])).send().await.unwrap().status(),
            200
        );
    }

    let revoked = server.user(&offcut, "revoked --role admin").await;
    offcut.ok("token revoke revoked").await;
    let strangers = [server.with(None), server.with(Some("offcut_guessed".into())), revoked];
    let mut users = Vec::new();
    for scope in ["other", "prod", ""] {
        for (role, right) in [("viewer", Viewer), ("writer", Writer), ("admin", Admin)] {
            let flag = if scope.is_empty() { String::new() } else { format!("--env {scope}") };
            let right = match (scope, right) {
                ("other", _) => AnyToken,
                ("", Admin) => InstanceAdmin,
                _ => right,
            };
            users.push((server.user(&offcut, &format!("{role}-{scope} --role {role} {flag}")).await, right));
        }
    }
    let root = &users[8].0;
    place.put("old", "x").await;
    root.ok("POST /environments/prod/backups", expired("old", "old")).await;
    let held = offcut.exits(3, "run prod --inline --yes --output json").await.json();

    for (template, needs, body, first) in rows {
        let line = template.replace("{name}", "prod").replace("{id}", held["id"].as_str().unwrap());
        let log = root.get("/audit?limit=1").await;
        for stranger in &strangers {
            assert_eq!(stranger.send(&line, body.clone()).await.status, 401, "{line}");
        }
        let unknown = template.replace("{name}", "unknown").replace("{id}", &uuid::Uuid::nil().to_string());
        for (at, (user, _)) in users.iter().enumerate().filter(|(_, user)| user.1 < needs) {
            let answer = user.send(&line, body.clone()).await;
            assert_eq!(answer.status, 403, "{line} as user {at}: {answer:?}");
            // A refusal is the same for what does not exist, and comes before the body is read.
            assert_eq!(
                user.send(&unknown, json!("malformed")).await.body,
                answer.body,
                "{unknown} as user {at}"
            );
        }
        assert_eq!(root.get("/audit?limit=1").await, log, "a refused {line} changed something");
        for (at, (user, _)) in users.iter().filter(|user| user.1 >= needs).enumerate() {
            let answer = user.send(&line, body.clone()).await;
            let repeated = at > 0 && matches!(answer.status, 404 | 409);
            assert!(answer.status == first || repeated, "{line} as allowed user {at}: {answer:?}");
        }
        if unknown != line && !template.starts_with("GET /audit") {
            assert_eq!(root.send(&unknown, body).await.status, 404, "{unknown}");
        }
    }
}

#[test]
fn the_docs_state_the_right_that_each_route_needs() {
    let docs = include_str!("../../docs/api.md");
    let mut seen = BTreeSet::new();
    for (line, needs, ..) in rows("").into_iter().filter(|row| seen.insert(route(row.0))) {
        let right = ["viewer", "viewer", "writer", "admin", "instance admin"][needs as usize];
        assert!(docs.contains(&format!("| `{}` | {right} |", route(line))), "docs/api.md lacks {line}");
    }
}
