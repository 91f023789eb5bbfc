//! What a store has locked keeps its file, its record and its source's row.

use std::future::ready;

use reqwest::Method;
use serde_json::json;

use super::*;
use crate::harness::instance::Instance;
use crate::harness::proxy::Fate;
use crate::sources::{HOSTING, Theirs, assert_says, instance_on, set_source};

const LOCKED: &str = "backups/1/old-1.tar";
const FREE: &str = "backups/1/old-2.tar";
const KEPT: &str = "backups/1/new.tar";

struct Hosting {
    offcut: Instance,
    theirs: Theirs,
    place: Place,
}

impl Hosting {
    async fn on(place: Place) -> Self {
        let theirs = Theirs::postgres().await;
        theirs.create_hosting().await;
        theirs.add_site(&place, 1, &[1, 2]).await;
        let offcut = instance_on(&theirs, &place).await;
        set_source(&offcut, "prod", HOSTING).await;
        Self { offcut, theirs, place }
    }

    /// GCS's stand-in and Azurite have their addresses in variables.
    async fn through_proxy(&self) -> Proxy {
        let proxy = Proxy::before(&self.place).await;
        proxy.reroute(self.place.env()).iter().for_each(|(name, value)| self.offcut.set(name, value));
        proxy
    }

    async fn run_leaves(&self, left: &[&str], reason: Option<&str>) {
        let run = self.offcut.json("run prod --inline --yes").await;
        if let Some(reason) = reason {
            assert_says(&run["warnings"], reason);
        }
        assert_eq!([self.place.keys().await, self.theirs.archives().await], [set(left), set(left)], "{run}");
        assert_eq!(self.offcut.list("backup list prod").await.len(), left.len());
    }
}

#[tokio::test]
async fn an_object_under_s3s_lock_keeps_its_row() {
    let hosting = Hosting::on(Place::minio_locked().await).await;
    hosting.place.put_locked(LOCKED, "data").await;
    hosting.run_leaves(&[LOCKED, KEPT], Some("a lock or a hold")).await;
}

#[tokio::test]
async fn a_locked_marker_keeps_its_directory_and_prune_names_a_lock() {
    let (offcut, place) = (Instance::new().await, Place::minio_locked().await);
    offcut.create("prod", &place, "").await;
    offcut.ok("policy set one --keep-last 1").await;
    place.put_locked("s/1/", "").await;
    for day in 1..=2 {
        place.put(&format!("s/{day}/part"), "data").await;
        offcut.ok(&format!("backup add prod s s/{day}/ --taken-at 2025-03-0{day} --policy one")).await;
    }
    assert_says(&offcut.json("run prod --inline --yes").await["warnings"], "a lock or a hold");
    assert!(place.exists("s/1/part").await);

    place.put_locked("dumps/db-2025-03-01.sql", "data").await;
    place.put("dumps/db-2025-03-02.sql", "data").await;
    let options =
        String::from_iter(place.options().iter().map(|(name, value)| format!(" --option {name}={value}")));
    let prune = format!("prune {}/dumps --keep-last 1 --delete --yes{options}", place.root());
    assert_says(&offcut.json(&prune).await["warnings"], "a lock or a hold");
}

#[tokio::test]
async fn an_object_under_gcss_retention_keeps_its_row_until_that_ends() {
    let hosting = Hosting::on(Place::gcs().await).await;
    let proxy = hosting.through_proxy().await;
    for (until, left, reason) in
        [("2999", &[LOCKED, KEPT][..], Some("a lock or a hold")), ("2020", &[KEPT], None)]
    {
        proxy.decide(move |request| {
            let Some(name) =
                request.query("prefix").filter(|_| request.uri.path().starts_with("/storage/v1/"))
            else {
                return ready(Fate::Pass);
            };
            let time = format!("{}-01-01T00:00:00Z", if name == LOCKED { until } else { "2020" });
            let page = json!({ "items": [{ "name": name, "retentionExpirationTime": time }] });
            ready(Fate::Answer(200, page.to_string()))
        });
        hosting.run_leaves(left, reason).await;
    }
}

#[tokio::test]
async fn an_immutable_or_leased_blob_keeps_its_row() {
    let hosting = Hosting::on(Place::azurite().await).await;
    let proxy = hosting.through_proxy().await;
    let container_says = |header: &'static str| {
        proxy.decide(move |request| {
            ready(match request.method == "HEAD" && request.uri.path().ends_with(LOCKED) {
                true => {
                    Fate::WithHeader("x-ms-immutability-policy-until-date", "Tue, 01 Jan 2999 00:00:00 GMT")
                }
                false => Fate::WithHeader(header, "true"),
            })
        });
    };
    container_says("x-ms-has-legal-hold");
    hosting.run_leaves(&[LOCKED, FREE, KEPT], Some("legal hold")).await;
    container_says("x-ms-has-immutability-policy");
    hosting.run_leaves(&[LOCKED, FREE, KEPT], Some("immutability_days")).await;
    hosting.offcut.ok("env update prod --option immutability_days=1").await;
    hosting.run_leaves(&[LOCKED, FREE, KEPT], Some("a lock or a hold")).await;
    hosting.offcut.ok("env update prod --option immutability_days=").await;
    container_says("x-ms-immutable-storage-with-versioning-enabled");
    hosting.run_leaves(&[LOCKED, KEPT], Some("a lock or a hold")).await;

    proxy.pass_all();
    let lease = [("x-ms-lease-action", "acquire"), ("x-ms-lease-duration", "-1")];
    hosting.place.bucket().call((Method::PUT, LOCKED), &[("comp", "lease")], &lease, b"").await;
    hosting.run_leaves(&[LOCKED, KEPT], Some("a lease")).await;
}

#[tokio::test]
async fn one_locked_file_locks_its_directory_and_an_outage_hides_no_lock() {
    let place = Place::minio_locked().await;
    place.put_many(["t/a", "t2/a"], "x").await;
    place.put_locked("t/deep/b", "x").await;
    let (store, proxy) = open_through_proxy(&place).await;
    let names = ["t/", "t2/", "t/a"];
    let (keys, surveys) = (keys(&names), survey(&store, &names).await);
    let surveyed = Vec::from_iter(keys.iter().zip(&surveys));
    let locks = store.locks(&surveyed).await;
    assert_eq!(Vec::from_iter(locks.into_iter().map(|lock| lock.unwrap().is_some())), [true, false, false]);

    proxy.decide(|_| ready(Fate::error(500, "InternalError")));
    assert!(store.locks(&surveyed).await.iter().all(Result::is_err));
}
