//! Events on their way to receivers that answer, fail, redirect and hang.

use super::*;
use crate::harness::instance::outcome;
use crate::harness::receiver::{Receiver, Reply};

const SECRET: &str = "whsec_ZHVtbXktc2VjcmV0LWZvci10aGUtdGVzdHMtb25seSE=";

impl Team {
    async fn hook(&self, name: &str, reply: Reply, flags: &str) -> Receiver {
        let receiver = Receiver::start(reply).await;
        self.offcut.set(&format!("URL_{name}"), &receiver.url);
        self.offcut.ok(&format!("webhook add {name} --url-env URL_{name} {flags}")).await;
        receiver
    }

    async fn webhook_when(&self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let find = async || {
            self.offcut
                .list("webhook list")
                .await
                .into_iter()
                .find(|hook| hook["name"] == name && holds(hook))
        };
        eventually("the webhook's state has changed", find).await
    }
}

#[tokio::test]
async fn the_reference_library_verifies_first_and_repeated_deliveries_and_refuses_another_secret() {
    let team = Team::new().await;
    team.add("café ☕", "shop", 0..3).await;
    team.offcut.set("SECRET", SECRET);
    let receiver = team.hook("signed", Reply::Status(500), "--secret-env SECRET").await;
    let run = team.offcut.json("run prod --inline --yes --site 'café ☕'").await;
    let _scheduler = team.offcut.service("scheduler").await;
    team.webhook_when("signed", |hook| hook["last_error"].is_string()).await;
    receiver.reply(Reply::Status(204));
    team.webhook_when("signed", |hook| hook["waiting"] == 0 && hook["last_error"].is_null()).await;
    team.offcut.ok("webhook test signed").await;

    let deliveries = receiver.deliveries();
    let (first, second) = (&deliveries[0], &deliveries[1]);
    assert_eq!((&first.headers["webhook-id"], &first.body), (&second.headers["webhook-id"], &second.body));
    assert!(first.json()["timestamp"].is_string() && first.json()["data"]["id"] == run["id"]);
    std::fs::write(team.offcut.dir.join("deliveries.json"), serde_json::to_string(&deliveries).unwrap())
        .unwrap();
    let verify = async |secret: &str| {
        let mut python = team.offcut.program("python3");
        python.args(["-c", include_str!("verify.py"), secret, "deliveries.json"]);
        outcome(python).await
    };
    let verified = verify(SECRET).await;
    assert_eq!(
        verified.stdout,
        "run.ended\n".repeat(deliveries.len() - 1) + "webhook.test\n",
        "{}",
        verified.stderr
    );
    assert!(verify("whsec_b3RoZXI=").await.stderr.contains("No matching signature"));
}

#[tokio::test]
async fn a_dead_receiver_delays_no_other_is_named_by_the_doctor_and_no_redirect_is_followed() {
    let team = Team::new().await;
    let elsewhere = Receiver::start(Reply::Status(200)).await;
    let hanging = team.hook("hanging", Reply::Never, "").await;
    let _moved = team.hook("moved", Reply::Redirect(elsewhere.url.clone()), "").await;
    let well = team.hook("well", Reply::Status(200), "").await;
    let scheduler = team.offcut.service("scheduler").await;
    team.offcut.ok("run prod --inline --yes").await;
    hanging.has(1).await;
    for _ in 0..3 {
        team.offcut.ok("run prod --inline --yes").await;
    }
    well.has(4).await;
    assert!(hanging.deliveries().len() < 4, "the receiver that answers waited for the one that hangs");

    team.webhook_when("moved", |hook| hook["last_error"].is_string()).await;
    let doctor = team.offcut.exits(1, "doctor").await.stdout;
    assert!(
        doctor.contains("moved has been failing") && doctor.contains("redirects are not followed"),
        "{doctor}"
    );
    assert!(doctor.contains("well last took an event"), "{doctor}");
    team.offcut.exits(1, "webhook test moved").await;
    assert!(elsewhere.deliveries().is_empty());
    assert!(!(doctor + &scheduler.log()).contains("secret-path"));
}

#[tokio::test]
async fn a_delivery_is_given_up_only_after_a_day() {
    let team = Team::new().await;
    let receiver = team.hook("down", Reply::Status(503), "").await;
    team.offcut.ok("run prod --inline --yes").await;
    let age = async |hours: u32| {
        let update = format!(
            "UPDATE webhook_deliveries SET due_at = now(), first_tried_at = now() - interval '{hours} hours'"
        );
        team.offcut.count(&format!("WITH aged AS ({update} RETURNING 1) SELECT count(*) FROM aged")).await
    };
    assert_eq!(age(23).await, 1);
    let _scheduler = team.offcut.service("scheduler").await;
    receiver.has(2).await;
    assert_eq!(age(25).await, 1);
    team.webhook_when("down", |hook| hook["given_up"] == 1 && hook["waiting"] == 0).await;
}

#[tokio::test]
async fn a_sites_name_stays_text_in_a_slack_message() {
    let team = Team::new().await;
    team.add("<!channel> *now* <http://127.0.0.1/|here> &amp;\nFORGED", "quiet", 30..32).await;
    let receiver = team.hook("chat", Reply::Status(200), "--format slack --event backups.stopped").await;
    team.offcut.ok("run prod --inline --yes").await;
    let _scheduler = team.offcut.service("scheduler").await;
    let message = receiver.has(1).await[0].json();
    let text = r"Backups have stopped for 1 site of prod: &lt;!channel&gt; *now* &lt;http://127.0.0.1/|here&gt; &amp;amp;\nFORGED";
    assert_eq!((&message["text"], &message["mrkdwn"]), (&text.into(), &false.into()));
    assert_eq!(
        message["blocks"][0]["text"],
        serde_json::json!({ "type": "plain_text", "text": text, "emoji": false })
    );
}

#[tokio::test]
async fn a_webhook_gets_only_its_events_and_never_stores_a_url_or_a_secret() {
    let team = Team::new().await;
    team.offcut.create("other", &Place::disk(), "").await;
    for (flags, status, cause) in [
        ("--url-env http://127.0.0.1/hunter2", 2, "a variable's name"),
        ("--url-env URL --secret-env whsec_hunter2", 2, "a variable's name"),
        ("--url-env URL --event run.end", 2, "run.ended"),
        ("--url-env URL --env staging", 1, "no environment"),
    ] {
        let said = team.offcut.exits(status, &format!("webhook add bad {flags}")).await.stderr;
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
    for (name, flags) in
        [("all", ""), ("held", "--event run.held"), ("ours", "--env prod"), ("theirs", "--env other")]
    {
        team.offcut.ok(&format!("webhook add {name} --url-env URL {flags}")).await;
    }
    team.offcut.ok("run prod --inline --yes").await;
    let webhooks = team.offcut.list("webhook list").await;
    assert_eq!(Vec::from_iter(webhooks.iter().map(|hook| &hook["waiting"])), [1, 0, 1, 0]);
}
