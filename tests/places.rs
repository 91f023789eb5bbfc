//! Other tests judge the product by what a `Place` reports, so it must report exactly what it holds.

use std::collections::BTreeSet;

use chrono::DateTime;
use futures::TryStreamExt;

use crate::harness::place::Place;
use crate::harness::servers::{fresh_database, fresh_mysql_database};

const AWKWARD: [&str; 7] = ["a/100%", "a/%41", "a/x#1?y", "a/tab\there", "a/b c+d ", "a/é<&>~[1]", "plain"];

async fn holds_exactly(place: Place, more: &[&str]) {
    let mut keys: BTreeSet<String> = AWKWARD.iter().chain(more).map(|key| key.to_string()).collect();
    place.put_many(&keys, "").await;
    assert_eq!(place.keys().await, keys);

    assert!(place.exists("a/%41").await && !place.exists("a/A").await);
    place.remove("a/%41").await;
    keys.remove("a/%41");
    assert_eq!(place.keys().await, keys);
}

#[tokio::test]
async fn disk_holds_exact_keys() {
    holds_exactly(Place::disk(), &[]).await;
}

#[tokio::test]
async fn minio_holds_exact_keys() {
    holds_exactly(Place::minio().await, &["marker/"]).await;
    holds_exactly(Place::minio_versioned().await, &[]).await;
}

#[tokio::test]
async fn garage_holds_exact_keys_over_several_pages() {
    let filler: Vec<_> = (0..1000).map(|n| format!("filler/{n}")).collect();
    let mut keys = vec!["d", "d/", "d//x", "d/./x", "d/../x"];
    keys.extend(filler.iter().map(String::as_str));
    holds_exactly(Place::garage().await, &keys).await;
}

#[tokio::test]
async fn azurite_holds_exact_keys() {
    holds_exactly(Place::azurite().await, &["d", "d/", "d//x", "d/./x"]).await;
}

#[tokio::test]
async fn a_client_given_the_literal_options_sees_a_back_dated_object() {
    let modified = DateTime::from_timestamp(1_600_000_000, 0).unwrap();
    for place in [Place::minio().await, Place::gcs().await] {
        place.put_aged("old", "abc", modified).await;
        let root = place.root().parse().unwrap();
        let (store, _) = object_store::parse_url_opts(&root, place.literal_options()).unwrap();
        let listed: Vec<_> =
            store.list(None).map_ok(|seen| (seen.size, seen.last_modified)).try_collect().await.unwrap();
        assert_eq!(listed, [(3, modified)]);
    }
}

#[tokio::test]
async fn fresh_databases_share_no_tables() {
    let create = "CREATE TABLE only_once (id int)";
    for _ in 0..2 {
        let postgres = sqlx::PgPool::connect(&fresh_database().await).await.unwrap();
        sqlx::raw_sql(create).execute(&postgres).await.expect("the table is new to this database");
        let mysql = sqlx::MySqlPool::connect(&fresh_mysql_database().await).await.unwrap();
        sqlx::raw_sql(create).execute(&mysql).await.expect("the table is new to this database");
    }
}
