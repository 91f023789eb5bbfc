//! Telling when deleted bytes are not freed.

use super::*;
use crate::harness::proxy::Fate;

#[tokio::test]
async fn a_plain_store_frees_what_is_deleted() {
    for place in [
        Place::disk(),
        Place::minio().await,
        Place::garage().await,
        Place::azurite().await,
        Place::gcs().await,
    ] {
        assert_eq!(open(&place).await.retention().await, None, "{}", place.root());
    }
}

#[tokio::test]
async fn a_versioned_bucket_says_so_and_its_directories_still_go() {
    let place = Place::minio_versioned().await;
    let names: Vec<_> = (0..9).map(|n| format!("t{n}/")).collect();
    place.put_many(names.iter().map(|name| format!("{name}a")), "x").await;
    let store = open(&place).await;
    assert_eq!(store.retention().await.as_deref(), Some("versioning is on"));
    assert_eq!(remove(&store, &names[..8]).await, vec![gone(1, 1); 8]);
    assert_eq!(place.keys().await, set(&["t8/a"]));
}

#[tokio::test]
async fn object_lock_is_told() {
    let store = open(&Place::minio_locked().await).await;
    assert_eq!(store.retention().await.as_deref(), Some("versioning is on, and object lock is on"));
}

#[tokio::test]
async fn soft_delete_is_told_on_azure() {
    let place = Place::azurite().await;
    let (store, proxy) = open_through_proxy(&place).await;
    // The setting belongs to the account, which other tests share.
    let policy = "<DeleteRetentionPolicy><Enabled>true</Enabled><Days>7</Days></DeleteRetentionPolicy>";
    proxy.decide(move |request| async move {
        match request.query("comp").as_deref() {
            Some("properties") => Fate::Rewrite(Box::new(move |body| {
                body.replace("<StorageServiceProperties>", &format!("<StorageServiceProperties>{policy}"))
            })),
            _ => Fate::Pass,
        }
    });
    assert_eq!(store.retention().await.as_deref(), Some("soft delete is on"));
}

#[tokio::test]
async fn soft_delete_is_told_on_gcs() {
    let place = Place::gcs().await;
    let (store, proxy) = open_through_proxy(&place).await;
    for (seconds, told) in [("604800", Some("soft delete is on")), ("0", None)] {
        let bucket = serde_json::json!({"softDeletePolicy": {"retentionDurationSeconds": seconds}});
        proxy.decide(move |_| std::future::ready(Fate::Answer(200, bucket.to_string())));
        assert_eq!(store.retention().await.as_deref(), told);
    }
    assert_eq!(proxy.take_log()[0].uri.path(), place.root().replace("gs://", "/storage/v1/b/"));
}
