//! What a job costs in requests, which is the same on every machine.

use std::ops::Bound;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use offcut_consumer::storage::Content;

use super::*;
use crate::harness::proxy::{Fate, Request};

/// Answers listings and bulk deletes for more keys than a real store could be given in a test's time.
struct Synthetic {
    keys: BTreeSet<String>,
    /// Keys listed since this was last zeroed, less those deleted, and the most that has been.
    ahead: usize,
    most_ahead: usize,
}

impl Synthetic {
    async fn serve(keys: impl IntoIterator<Item = String>) -> (Store, Proxy, Arc<Mutex<Self>>) {
        let (store, proxy) = open_through_proxy(&Place::minio().await).await;
        let bucket = Arc::new(Mutex::new(Self { keys: keys.into_iter().collect(), ahead: 0, most_ahead: 0 }));
        let served = bucket.clone();
        proxy.decide(move |request| {
            let mut bucket = served.lock().unwrap();
            let body = if request.is_listing() { bucket.list(&request) } else { bucket.delete(&request) };
            std::future::ready(Fate::Answer(200, body))
        });
        (store, proxy, bucket)
    }

    fn list(&mut self, request: &Request) -> String {
        let (prefix, shallow) = (request.query("prefix").unwrap(), request.query("delimiter").is_some());
        let mut from = request.query("continuation-token").unwrap_or(prefix.clone());
        let mut body = String::from("<ListBucketResult>");
        for listed in 0.. {
            let mut rest = self.keys.range::<str, _>((Bound::Included(from.as_str()), Bound::Unbounded));
            let Some(key) = rest.next().filter(|key| key.starts_with(&prefix)) else { break };
            if listed == 1000 {
                return body
                    + &format!("<NextContinuationToken>{key}</NextContinuationToken></ListBucketResult>");
            }
            if let Some(slash) = key[prefix.len()..].find('/').filter(|_| shallow) {
                let directory = &key[..prefix.len() + slash];
                body += &format!("<CommonPrefixes><Prefix>{directory}/</Prefix></CommonPrefixes>");
                from = format!("{directory}0");
            } else {
                let size = u8::from(!key.ends_with('/'));
                body += &format!("<Contents><Key>{key}</Key><Size>{size}</Size></Contents>");
                from = format!("{key} ");
                self.ahead += 1;
                self.most_ahead = self.most_ahead.max(self.ahead);
            }
        }
        body + "<IsTruncated>false</IsTruncated></ListBucketResult>"
    }

    fn delete(&mut self, request: &Request) -> String {
        let keys = request.deleted_keys();
        assert!(keys.len() <= 1000 && keys.iter().all(|key| self.keys.remove(key)));
        self.ahead -= keys.len();
        let deleted: String = keys.iter().map(|key| format!("<Deleted><Key>{key}</Key></Deleted>")).collect();
        format!("<DeleteResult>{deleted}</DeleteResult>")
    }
}

fn tables(count: usize) -> Vec<String> {
    let id = |n: usize| uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, n.to_string().as_bytes());
    (0..count).map(|n| format!("managed/{}/", id(n))).collect()
}

fn parts(tables: &[String], each: usize) -> impl Iterator<Item = String> {
    tables.iter().flat_map(move |table| (0..each).map(move |n| format!("{table}part-{n}")))
}

fn backups(sites: usize) -> Vec<String> {
    (0..sites).flat_map(|site| (0..35).map(move |day| format!("sites/site-{site}/db-{day:02}.gz"))).collect()
}

fn requests(proxy: &Proxy, what: &str) -> usize {
    let count = proxy.take_log().len();
    println!("{what}: {count} requests");
    count
}

#[tokio::test]
async fn sibling_directories_share_listings_and_bulk_deletes() {
    let (place, tables) = (Place::garage().await, tables(200));
    place.put_many(parts(&tables, 6).chain(["managed/live/part".into()]), "").await;
    let (store, proxy) = open_through_proxy(&place).await;
    assert_eq!(remove(&store, &tables).await, vec![gone(6, 0); 200]);
    assert!(requests(&proxy, "200 directories of 6") <= 6);
    assert_eq!(place.keys().await, set(&["managed/live/part"]));
}

#[tokio::test]
async fn two_hundred_directories_of_a_hundred_objects_take_under_fifty_requests() {
    let tables = tables(201);
    let (store, proxy, bucket) = Synthetic::serve(parts(&tables, 100)).await;
    assert_eq!(remove(&store, &tables[..200]).await, vec![gone(100, 100); 200]);
    assert!(requests(&proxy, "200 directories of 100") < 50);
    assert_eq!(bucket.lock().unwrap().keys, parts(&tables[200..], 100).collect());
}

#[tokio::test]
async fn azure_is_listed_past_one_page_and_deleted_in_batches_of_256() {
    let place = Place::azurite().await;
    place.put_many((0..1001).map(|n| format!("{}/{n}", if n < 300 { "t" } else { "u" })), "").await;
    let (store, proxy) = open_through_proxy(&place).await;
    assert_eq!(files(&store, "").await.len(), 1001);
    assert_eq!(remove(&store, &["t/"]).await, [gone(300, 0)]);
    assert_eq!(proxy.take_log().iter().filter(|request| request.is_delete()).count(), 2);
    assert_eq!(place.keys().await.len(), 701);
}

#[tokio::test]
async fn neighbouring_backups_cost_about_one_listing_a_thousand() {
    let backups = backups(600);
    let (store, proxy, _) = Synthetic::serve(backups.clone()).await;
    assert!(survey(&store, &backups).await.iter().all(|survey| survey.content == Content::Present));
    assert!(requests(&proxy, "21,000 backups") <= 27);
}

#[tokio::test]
async fn scattered_keys_do_not_list_the_whole_bucket() {
    let (store, proxy, _) = Synthetic::serve(backups(6000)).await;
    let names =
        ["sites/site-17/db-03.gz", "sites/site-3500/", "sites/site-3501/none", "sites/site-999/db-34.gz"];
    let files: Vec<_> = survey(&store, &names).await.iter().map(|survey| survey.measure.files).collect();
    assert_eq!(files, [1, 35, 0, 1]);
    assert!(requests(&proxy, "4 keys among 210,000") <= 2 * names.len());
}

#[tokio::test]
async fn a_directory_too_large_to_remember_is_removed_a_few_pages_at_a_time() {
    // Long keys pass the survey's 16 MB with few objects.
    let (count, padding) = (17_000, "x".repeat(980));
    let held = (0..count).map(|n| format!("t/{n}{padding}")).chain(["t2/a".into()]);
    let (store, proxy, bucket) = Synthetic::serve(held).await;
    assert_eq!(store.files("").next().await.unwrap().unwrap().len(), 1000);
    assert_eq!(proxy.take_log().len(), 1, "a page is asked for only when it is wanted");

    let targets = cleared(&store, &["t/"], None).await;
    {
        let mut bucket = bucket.lock().unwrap();
        (bucket.ahead, bucket.most_ahead) = (0, 0);
    }
    assert_eq!(store.remove(targets, &Always(Admission::All)).await, [gone(count, count)]);
    let bucket = bucket.lock().unwrap();
    assert!((1..=6000).contains(&bucket.most_ahead), "{}", bucket.most_ahead);
    assert_eq!(bucket.keys, set(&["t2/a"]));
}

/// S3 takes a key that starts with a slash, and neither MinIO nor Garage does.
#[tokio::test]
async fn a_directory_under_a_leading_slash_is_gone_only_once_it_is_empty() {
    let names: Vec<_> = (0..8).map(|n| format!("{n}/")).chain(["/odd/".into()]).collect();
    let (store, _proxy, bucket) = Synthetic::serve(parts(&names, 1).chain(set(&["/odd/", "odd/"]))).await;
    assert_eq!(remove(&store, &names).await, vec![gone(1, 1); 9]);
    assert_eq!(bucket.lock().unwrap().keys, set(&["odd/"]));
}
