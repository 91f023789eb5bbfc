//! `env rights` and `doctor --write`, on the built binary.

use chrono::TimeDelta;
use object_store::aws::{AwsAuthorizer, AwsCredential};
use reqwest::Method;
use serde_json::{Value, json};

use super::*;
use crate::harness::instance::{Instance, eventually};
use crate::harness::proxy::Fate;
use crate::harness::servers::{ACCESS_KEY, REGION, SECRET_KEY};

/// From now on, commands have temporary keys that MinIO limits to this policy.
async fn confine(offcut: &Instance, place: &Place, policy: &Value) {
    let mut form = reqwest::Url::parse(&place.endpoint()).unwrap();
    form.query_pairs_mut().extend_pairs([
        ("Action", "AssumeRole"),
        ("Version", "2011-06-15"),
        ("Policy", &policy.to_string()),
    ]);
    let body = form.query().unwrap().to_owned();
    let url = place.endpoint() + "/";
    let request = axum::http::Request::post(&url).header("content-type", "application/x-www-form-urlencoded");
    let mut request = request.body(body.clone().into()).unwrap();
    let credential = AwsCredential { key_id: ACCESS_KEY.into(), secret_key: SECRET_KEY.into(), token: None };
    AwsAuthorizer::new(&credential, "sts", REGION).try_authorize(&mut request, None).unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let reply = client.post(url).headers(request.headers().clone()).body(body).send().await.unwrap();
    let reply = reply.text().await.unwrap();
    for (variable, field) in [
        ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
        ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
        ("AWS_SESSION_TOKEN", "SessionToken"),
    ] {
        let (_, rest) = reply.split_once(&format!("<{field}>")).unwrap_or_else(|| panic!("{reply}"));
        offcut.set(variable, rest.split('<').next().unwrap());
    }
}

/// The status and the message of each finding about writing.
async fn written(offcut: &Instance) -> Vec<String> {
    let doctor = offcut.attempt("doctor --write --output json").await.json();
    let findings =
        doctor["findings"].as_array().unwrap().iter().filter(|finding| finding["check"] == "write");
    findings.map(|one| ["status", "message"].map(|field| one[field].as_str().unwrap()).join(" ")).collect()
}

fn statuses(findings: &[String]) -> Vec<&str> {
    findings.iter().filter_map(|finding| finding.split(' ').next()).collect()
}

#[tokio::test]
async fn minio_accepts_the_printed_policy_and_every_feature_works_with_only_that() {
    let (offcut, place) = (Instance::new().await, Place::minio_versioned().await);
    let printed = async || serde_json::from_str::<Value>(&offcut.ok("env rights prod").await).unwrap();
    let long_ago = Utc::now() - TimeDelta::days(90);
    offcut.set("OFFCUT_INSTALLATION", "tests");
    offcut
        .create_at("prod", &place, &format!("{}/a/env", place.root()), place.options(), "--brake off")
        .await;
    let plain = printed().await;
    let features = "--trash 7d --old-versions 0s --stale-uploads 1s --class cool=REDUCED_REDUNDANCY";
    offcut.ok(&format!("env update prod {features}")).await;
    offcut.ok("policy set p --suspect-below off --keep-within 1000d --keep-last 1 --cool-after 30d").await;
    for (site, key, days) in
        [("shop", "expired", 2000), ("shop", "old", 40), ("shop", "new", 1), ("blog", "b", 1)]
    {
        place.put(&format!("a/env/{key}"), vec![b'x'; 1 << 20]).await;
        let taken_at = (Utc::now() - TimeDelta::days(days)).to_rfc3339();
        offcut.ok(&format!("backup add prod {site} {key} --taken-at {taken_at} --policy p")).await;
    }
    for key in ["a/env/stray/one", "a/env/stray/two", "a/env2/theirs"] {
        place.put_aged(key, "x", long_ago).await;
    }
    place.bucket().call((Method::POST, "a/env/unfinished"), &[("uploads", "")], &[], b"").await;

    confine(&offcut, &place, &plain).await;
    let doctor = offcut.attempt("doctor").await.stdout;
    assert!(doctor.contains("runs cannot abort"), "the first policy allows too much: {doctor}");

    confine(&offcut, &place, &printed().await).await;
    let before = place.versioned_keys().await;
    let findings = written(&offcut).await;
    assert_eq!(statuses(&findings), ["ok", "ok", "ok", "ok", "warning", "ok", "ok"], "{findings:#?}");
    assert_eq!(place.versioned_keys().await, before, "no version of a scratch file stays");

    offcut.ok("env own prod --yes").await;
    let run = async || {
        let run = offcut.json("run prod --inline --yes").await;
        assert_eq!((&run["state"], &run["failures"]), (&json!("succeeded"), &json!([])), "{run}");
        run
    };
    let first = run().await;
    assert_eq!([&first["files_trashed"], &first["files_moved"]], [1, 1], "{first}");
    offcut.ok("backup unrecorded prod --prefix stray --delete --yes").await;
    offcut.ok("trash restore prod stray/one").await;
    offcut.ok("trash empty prod --yes").await;
    offcut.ok("site erase prod blog --yes").await;
    eventually("the old versions and the upload to go", async || {
        run().await;
        let (_, uploads) = place.bucket().call((Method::GET, ""), &[("uploads", "")], &[], b"").await;
        // MinIO lists the uploads of other buckets too.
        (!uploads.contains("a/env/unfinished") && !place.versioned_keys().await.contains("a/env/expired"))
            .then_some(())
    })
    .await;
    let left = ["a/env/.offcut/owner.json", "a/env/new", "a/env/old", "a/env/stray/one", "a/env2/theirs"];
    assert_eq!(place.keys().await, set(&left));

    let options = format!("--option endpoint={} --option allow_http=true", place.endpoint());
    offcut.ok(&format!("env create other --root {}/a/env2 --schedule off {options}", place.root())).await;
    let findings = written(&offcut).await;
    assert!(findings[0].starts_with("failed it cannot write"), "{findings:#?}");
}

#[tokio::test]
async fn the_doctor_writes_only_when_asked_and_leaves_nothing() {
    for (place, count) in [(Place::disk(), 4), (Place::azurite().await, 6), (Place::moto().await, 6)] {
        let offcut = Instance::new().await;
        place.put("a", "x").await;
        offcut.create("prod", &place, "--trash 7d").await;
        offcut.ok("policy set p --keep-last 9 --archive-after 30d").await;
        offcut.ok("site set prod shop --policy p").await;
        assert!(!offcut.attempt("doctor").await.stdout.contains("write of prod"));
        let findings = written(&offcut).await;
        assert_eq!(statuses(&findings), vec!["ok"; count], "{findings:#?}");
        assert_eq!(place.keys().await, set(&["a"]));
    }
}

#[tokio::test]
async fn the_doctor_names_what_it_cannot_delete_and_writes_nothing_while_paused() {
    let (offcut, place) = (Instance::new().await, Place::minio().await);
    let proxy = Proxy::before(&place).await;
    offcut.create_at("prod", &place, &place.root(), proxy.reroute(place.options()), "--mode paused").await;
    assert_eq!(written(&offcut).await, ["warning it is paused, so nothing was written"]);
    assert!(proxy.take_log().iter().all(|request| request.method == "GET"));

    offcut.ok("env update prod --mode report --trash 7d").await;
    proxy.decide(|request| async move {
        if request.is_delete() { Fate::error(403, "AccessDenied") } else { Fate::Pass }
    });
    let (findings, left) = (written(&offcut).await, Vec::from_iter(place.keys().await));
    assert_eq!(
        (statuses(&findings), left.len()),
        (vec!["ok", "ok", "failed", "warning"], 1),
        "{findings:#?}"
    );
    assert!(
        findings[2].contains("offcut env rights prod") && findings[3].contains(&left[0]),
        "{findings:#?}"
    );
}

#[tokio::test]
async fn the_roles_for_gcs_and_azure_grow_with_the_settings() {
    let offcut = Instance::new().await;
    for (name, place, more) in [
        ("google", Place::gcs().await, "storage.multipartUploads.abort"),
        ("azure", Place::azurite().await, "Storage Blob Data Owner"),
    ] {
        offcut.create(name, &place, "").await;
        assert!(!offcut.ok(&format!("env rights {name}")).await.contains(more));
        offcut.ok(&format!("env update {name} --old-versions 7d --stale-uploads 7d")).await;
        assert!(offcut.json(&format!("env rights {name}")).await["policy"].to_string().contains(more));
    }
}
