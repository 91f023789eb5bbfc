//! Behaviour that providers document and no emulator has. A proxy imitates it, unless a test says otherwise.

use std::future::ready;

use reqwest::Method;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::harness::instance::{Instance, eventually};
use crate::harness::proxy::{Fate, Request};

#[tokio::test]
async fn a_longer_timeout_gives_the_check_of_a_root_longer_too() {
    let place = Place::minio().await;
    let (hasty, proxy) = open_through_proxy(&place).await;
    let patient = open_with(&place, proxy.reroute(place.literal_options()), ("timeout", "60s")).await;
    let given_up = CancellationToken::new();
    let awaited = given_up.clone();
    proxy.decide(move |_| {
        let awaited = awaited.clone();
        async move {
            awaited.cancelled().await;
            Fate::Pass
        }
    });
    let starts_later = async {
        eventually("the first listing", async || proxy.take_log().pop()).await;
        let error = hasty.check().await.unwrap_err();
        given_up.cancel();
        error.to_string()
    };
    let (checked, said) = tokio::join!(patient.check(), starts_later);
    assert_eq!(checked, Ok(()));
    assert!(said.contains("in 7 s") && said.contains("option timeout"), "{said}");
}

#[tokio::test]
async fn a_bulk_delete_shrinks_until_the_store_takes_it_and_can_be_capped() {
    for (size, first) in [("1000", 120), ("50", 50)] {
        let place = Place::garage().await;
        place.put_many((0..120).map(|n| format!("t/{n}")).chain(["t2/a".into()]), "").await;
        let proxy = Proxy::before(&place).await;
        proxy.decide(|request| {
            let is_too_large = request.is_delete() && request.deleted_keys().len() > 60;
            ready(if is_too_large { Fate::slow_down() } else { Fate::Pass })
        });
        let store =
            open_with(&place, proxy.reroute(place.literal_options()), ("bulk_delete_size", size)).await;
        assert_eq!(remove(&store, &["t/"]).await, [gone(120, 0)]);
        assert_eq!(
            proxy.take_log().into_iter().find(Request::is_delete).unwrap().deleted_keys().len(),
            first
        );
        assert_eq!(place.keys().await, set(&["t2/a"]));
    }
}

#[tokio::test]
async fn gcs_is_told_who_pays_and_its_errors_keep_their_details() {
    let place = Place::gcs().await;
    let (unpaid, proxy) = open_through_proxy(&place).await;
    proxy.decide(|request| {
        let refusal = "<Error><Code>UserProjectMissing</Code><Message>Bad request.</Message>\
                       <Details>The bucket is Requester Pays</Details></Error>";
        let is_paid = request.headers.get("x-goog-user-project").is_some_and(|project| project == "payer");
        ready(if is_paid { Fate::Pass } else { Fate::Answer(400, refusal.into()) })
    });
    assert!(unpaid.check().await.unwrap_err().to_string().contains("is Requester Pays"));
    place.put_many(["t/a", "t2/a"], "x").await;
    let store = open_with(&place, proxy.reroute(place.literal_options()), ("user_project", "payer")).await;
    assert_eq!(remove(&store, &["t/"]).await, [gone(1, 1)]);
    assert_eq!(place.keys().await, set(&["t2/a"]));
}

#[tokio::test]
async fn listings_can_go_without_url_encoding() {
    let place = Place::minio().await;
    place.put_many(["a%20b", "a b", "a+b"], "x").await;
    let proxy = Proxy::before(&place).await;
    let store =
        open_with(&place, proxy.reroute(place.literal_options()), ("disable_url_encoding", "true")).await;
    assert_eq!(files(&store, "").await, set(&["a%20b", "a b", "a+b"]));
    assert_eq!(remove(&store, &["a%20b"]).await, [gone(1, 1)]);
    assert_eq!(place.keys().await, set(&["a b", "a+b"]));
    assert!(proxy.take_log().iter().all(|request| request.query("encoding-type").is_none()));
}

/// These are real blobs in Azurite, written as Hadoop writes them.
#[tokio::test]
async fn hadoops_directory_blobs_are_directories_unless_they_hold_data() {
    let place = Place::azurite().await;
    place.put_many(["t/sub/a", "t2/a"], "x").await;
    let headers = [("x-ms-blob-type", "BlockBlob"), ("x-ms-meta-hdi_isfolder", "true")];
    for (key, body) in [("t", ""), ("t/sub", ""), ("t2", ""), ("odd", "data")] {
        place.bucket().call((Method::PUT, key), &[], &headers, body.as_bytes()).await;
    }
    let store = open(&place).await;
    assert_eq!(files(&store, "").await, set(&["odd", "t/sub/a", "t2/a"]));
    assert_eq!(remove(&store, &["t/"]).await, [gone(1, 1)]);
    assert_eq!(place.keys().await, set(&["odd", "t2", "t2/a"]));
}

#[test]
fn a_url_in_the_european_partition_names_its_bucket() {
    let plain = offcut_rules::location::readings("s3://b/t/a");
    for url in
        ["https://b.s3.eusc-de-east-1.amazonaws.eu/t/a", "https://s3.eusc-de-east-1.amazonaws.eu/b/t/a"]
    {
        assert!(offcut_rules::location::readings(url).iter().any(|reading| plain.contains(reading)), "{url}");
    }
}

#[tokio::test]
async fn a_setting_in_a_roots_url_and_a_number_out_of_range_are_refused() {
    let (offcut, place) = (Instance::new().await, Place::minio().await);
    offcut.create("prod", &place, "").await;
    let said =
        offcut.exits(2, &format!("env update prod --root {}/p?token=hunter2", place.root())).await.stderr;
    assert!(said.contains("storage option") && !said.contains("hunter2"), "{said}");
    offcut.fails(2, "env update prod --option bulk_delete_size=0", "from 1 to 1000").await;
    assert_eq!(offcut.json("env show prod").await["root"], place.root() + "/");
}
