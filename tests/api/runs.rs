//! Plans and runs.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Answer, Server, expired, fresh};
use crate::harness::{instance::Instance, place::Place};

const START: &str = "POST /environments/prod/runs";

#[tokio::test]
async fn a_key_gives_one_run_even_at_once_and_refuses_another_body() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "").await;
    let server = Server::start(&offcut, "").await;
    let admin = server.user(&offcut, "a --role admin --env prod").await;
    admin.ok("POST /environments/prod/backups", fresh("s", "b")).await;
    let start =
        async |key, body| Answer::to(admin.request(START).header("Idempotency-Key", key).json(&body)).await;

    let answers = join_all((0..12).map(|_| start("k", json!({ "sites": ["s"] })))).await;
    assert!(
        answers.iter().all(|answer| answer.status == 202 && answer.body["id"] == answers[0].body["id"]),
        "{answers:?}"
    );
    start("k", json!({})).await.refused(409, "use a new key");
    start("k", json!({ "sites": ["s"], "approve": true })).await.refused(409, "use a new key");
    start("other", json!({ "sites": ["unknown"] })).await.refused(404, "no site");
    for body in [json!({ "sites": [] }), json!({ "sites": null }), json!({ "site": "s" })] {
        start("other", body).await.refused(422, "site");
    }
    admin.send(&format!("{START}?site=s"), Value::Null).await.refused(422, "no query");
    assert_eq!(offcut.list("audit list --event RUN_REQUESTED").await.len(), 1);
    assert_ne!(admin.ok(START, Value::Null).await["id"], admin.ok(START, Value::Null).await["id"]);
}

#[tokio::test]
async fn a_run_started_while_redis_is_down_is_accepted_and_done_later() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "").await;
    offcut.redis().lock().unwrap().stop();
    let server = Server::start(&offcut, "").await;
    let admin = server.user(&offcut, "a --role admin --env prod").await;
    place.put_many(["old", "new"], "x").await;
    admin
        .ok(
            "POST /environments/prod/backups/bulk",
            json!({ "backups": [expired("s", "old"), fresh("s", "new")] }),
        )
        .await;

    let started = admin.send(START, Value::Null).await;
    assert_eq!((started.status, &started.body["state"]), (202, &json!("queued")));
    server.process.logs("waits for a scheduler or worker").await;
    offcut.redis().lock().unwrap().restart().unwrap();
    let _worker = offcut.service("worker").await;
    let run = offcut.ended(&started.body).await;
    assert_eq!((&run["state"], &run["principal"]), (&json!("succeeded"), &json!("token:a")));
    assert_eq!(Vec::from_iter(place.keys().await), ["new"]);
}

#[tokio::test]
async fn the_pages_of_a_plan_make_up_the_plan_that_the_cli_gives() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "").await;
    let server = Server::start(&offcut, "").await;
    let admin = server.user(&offcut, "a --role admin").await;
    // More than the planner takes at once, in sites that were not made in order of name.
    for (site, count) in [("c", 2), ("b", 2600), ("a", 2600)] {
        let backups = Vec::from_iter((0..count).map(|n| fresh(site, &format!("{site}/{n}"))));
        admin.ok("POST /environments/prod/backups/bulk", json!({ "backups": backups })).await;
    }
    for name in ["t1", "t2", "t3"] {
        admin.ok("POST /environments/prod/tables/claim", json!({ "name": name })).await;
    }

    let first = admin.get("/environments/prod/plan?limit=867").await;
    let plan = offcut.json(&format!("plan prod --as-of {}", first["as_of"])).await;
    assert_eq!((&first["totals"], &first["warnings"]), (&plan["totals"], &plan["warnings"]));
    // Six pages of 867 end exactly with the last backup.
    let items = admin.all("/environments/prod/plan?limit=867").await;
    assert!(items.len() == 5205 && items == *plan["items"].as_array().unwrap());
    assert_eq!(admin.all("/environments/prod/plan?site=c&limit=1").await, items[5200..5202]);
}

#[tokio::test]
async fn a_policy_that_expires_more_backups_needs_confirming() {
    let (offcut, place) = (Instance::new().await, Place::disk());
    offcut.create("prod", &place, "").await;
    let server = Server::start(&offcut, "").await;
    let admin = server.user(&offcut, "a --role admin").await;
    admin.ok("POST /environments/prod/backups", fresh("s", "older")).await;
    admin.ok("POST /environments/prod/backups", fresh("s", "newer")).await;
    let pro = admin.get("/policy?policy=PRO").await;

    admin
        .send("PUT /policy", json!({ "name": "Pro", "keep_last": 1, "pick": "last" }))
        .await
        .refused(409, "expires 1 ");
    admin.ok("PUT /policy", json!({ "name": "one", "keep_last": 1 })).await;
    let site = |confirm| json!({ "name": "s", "policy": "one", "confirm": confirm });
    admin.send("PUT /environments/prod/site", site(false)).await.refused(409, "expires 1 ");
    assert_eq!(admin.get("/environments/prod/site?site=s").await["policy"], "pro");
    assert_eq!(admin.ok("PUT /policy", pro.clone()).await, pro);
    assert_eq!(admin.ok("PUT /environments/prod/site", site(true)).await["policy"], "one");
}
