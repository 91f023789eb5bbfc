//! Listing ranges side by side, in a store that lists in order.

use super::*;
use crate::harness::proxy::Fate;
use crate::harness::synthetic::Synthetic;

async fn in_order(place: &Place, folder: &str) -> (Store, Proxy) {
    let proxy = Proxy::before(place).await;
    let mut options = proxy.reroute(place.literal_options());
    options.insert("lists_in_order".into(), "true".into());
    (open_at(&format!("{}/{folder}", place.root()), &options).await, proxy)
}

/// In order, and with any repeats.
async fn listed(store: &Store) -> Vec<String> {
    let files = store.files("").try_concat().await.unwrap();
    let mut keys = Vec::from_iter(files.iter().map(|file| file.key.to_string()));
    keys.sort();
    keys
}

#[tokio::test]
async fn ranges_give_each_key_once_in_at_most_twice_the_requests() {
    let place = Place::minio().await;
    let shapes: [fn(usize) -> String; 3] = [
        |n| format!("t/a-long-start-that-all-share/part-{n}.parquet"),
        |n| format!("t/{}/{n}", ["a", "a-", "é", "\u{10ffff}", "a\u{10ffff}"][n % 5]),
        |n| format!("t/{}{}{n}", n % 7, "\u{10ffff}".repeat(n % 3)),
    ];
    for shape in shapes {
        let keys = BTreeSet::from_iter((0..16_000).map(shape));
        let (store, proxy) = in_order(&place, "root").await;
        Synthetic::behind(
            &proxy,
            keys.iter().map(|key| format!("root/{key}")).chain(set(&["roo", "root2/a"])),
        );
        assert!(listed(&store).await.iter().eq(&keys), "{}", shape(1));
        let log = proxy.take_log();
        let ranges = log.iter().filter(|request| request.query("start-after").is_some()).count();
        assert!(ranges >= 8 && log.len() <= 32, "{ranges} ranges in {} requests", log.len());
        assert_eq!(survey(&store, &["t/"]).await[0].measure.files, 16_000);
    }
}

/// The proxy has the store give short pages, so that few objects make many.
#[tokio::test]
async fn ranges_give_each_key_once_on_real_stores() {
    let names = ["a", "a-b", "a.b", "b/c", "b-/c", "b/d/e", "c d", "c+d", "é"];
    let keys =
        BTreeSet::from_iter((0..180).map(|n| format!("t{}/{}", n / names.len(), names[n % names.len()])));
    for place in [Place::minio().await, Place::garage().await] {
        place.put_many(&keys, "x").await;
        let (store, proxy) = in_order(&place, "").await;
        let bucket = place.bucket().clone();
        proxy.decide(move |request| {
            let bucket = bucket.clone();
            async move {
                let given = ["list-type", "prefix", "encoding-type", "start-after", "continuation-token"]
                    .map(|name| (name, request.query(name)));
                let query = given.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?)));
                let query = Vec::from_iter(query.chain([("max-keys", "4")]));
                Fate::Answer(200, bucket.call((reqwest::Method::GET, ""), &query, &[], b"").await.1)
            }
        });
        assert_eq!(listed(&store).await, Vec::from_iter(keys.clone()));
        assert!(
            proxy.take_log().iter().filter(|request| request.query("start-after").is_some()).count() > 16
        );
    }
}

#[tokio::test]
async fn a_store_that_lists_out_of_order_fails_the_listing_and_names_the_option() {
    let place = Place::minio().await;
    place.put_many(["t/a", "t/b"], "x").await;
    let (store, proxy) = in_order(&place, "").await;
    proxy.decide(async |_| Fate::Rewrite(Box::new(|xml| xml.replace("<Key>t/a<", "<Key>t/c<"))));
    let errors = [
        store.files("").try_concat().await.unwrap_err(),
        store.survey(&keys(&["t/"])).await.remove(0).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.to_string().contains("lists_in_order=false")), "{errors:?}");
}
