//! Deletes that are conditional on what was listed.

use std::future::ready;

use super::*;
use crate::harness::proxy::{Fate, Request};

const HELD: [&str; 3] = ["t/a", "t/b", "t2/a"];

/// Deletes `t/a` and `t/b`, the second of which is overwritten after its listing.
async fn only_the_overwritten_object_survives(place: &Place, store: &Store) {
    place.put_many(HELD, "x").await;
    let targets = cleared(store, &["t/a", "t/b"], None).await;
    place.put("t/b", "new").await;
    let removals = store.remove(targets, &Always(Admission::All)).await;
    let spared = Removal { end: End::Newer(keys(&["t/b"]).remove(0)), ..gone(0, 0) };
    assert_eq!(removals, [gone(1, 1), spared], "{}", place.root());
    assert_eq!((place.keys().await, place.text("t/b").await), (set(&["t/b", "t2/a"]), "new".into()));
}

fn has_condition(request: &Request) -> bool {
    request.headers.contains_key("if-match") || String::from_utf8_lossy(&request.body).contains("<ETag>")
}

#[tokio::test]
async fn an_overwritten_object_survives_bulk_and_single_deletes_on_s3_and_azure() {
    for no_bulk in ["false", "true"] {
        for place in [Place::moto().await, Place::azurite().await] {
            let store = open_with(&place, place.literal_options(), ("disable_bulk_delete", no_bulk)).await;
            only_the_overwritten_object_survives(&place, &store).await;
        }
    }
}

#[tokio::test]
async fn an_overwritten_object_survives_on_gcs_by_its_generation() {
    let place = Place::gcs().await;
    let (store, proxy) = open_through_proxy(&place).await;
    // The proxy gives each object its size for a generation.
    let with_generations = |body: String| {
        ["1", "3"].into_iter().fold(body, |body, size| {
            body.replace(&format!("<Size>{size}<"), &format!("<Generation>{size}</Generation><Size>{size}<"))
        })
    };
    proxy.decide(move |request| {
        let is_stale = request.uri.path().ends_with("t/b")
            && request.headers.get("x-goog-if-generation-match").is_some_and(|given| given != "3");
        ready(if is_stale {
            Fate::error(412, "PreconditionFailed")
        } else {
            Fate::Rewrite(Box::new(with_generations))
        })
    });
    only_the_overwritten_object_survives(&place, &store).await;
}

#[tokio::test]
async fn conditions_are_dropped_only_if_the_store_has_none_or_the_account_may_not_read() {
    for (status, code, may_read, goes) in [
        (403, "AccessDenied", false, true),
        (501, "NotImplemented", true, true),
        (403, "AccessDenied", true, false),
    ] {
        for no_bulk in ["false", "true"] {
            let place = Place::minio().await;
            place.put_many(HELD, "x").await;
            let proxy = Proxy::before(&place).await;
            proxy.decide(move |request| {
                let is_refused = has_condition(&request) || (request.method == "HEAD" && !may_read);
                ready(match is_refused {
                    true if status == 403 && request.is_bulk_delete() => {
                        Fate::FailKeys(request.deleted_keys(), code)
                    }
                    true => Fate::error(status, code),
                    false => Fate::Pass,
                })
            });
            let options = proxy.reroute(place.literal_options());
            let store = open_with(&place, options, ("disable_bulk_delete", no_bulk)).await;
            let removal = remove(&store, &["t/"]).await.remove(0);
            assert_eq!(removal == gone(2, 2), goes, "{code}, {may_read}, {no_bulk}: {removal:?}");
            assert_eq!(place.keys().await, if goes { set(&["t2/a"]) } else { set(&HELD) });
        }
    }
}

#[tokio::test]
async fn conditions_can_be_turned_off() {
    let place = Place::moto().await;
    place.put_many(HELD, "x").await;
    let store = open_with(&place, place.literal_options(), ("disable_conditional_delete", "true")).await;
    let targets = cleared(&store, &["t/"], None).await;
    place.put("t/b", "y").await;
    assert_eq!(store.remove(targets, &Always(Admission::All)).await, [gone(2, 2)]);
    assert_eq!(place.keys().await, set(&["t2/a"]));
}
