//! The tests of `every_store`, under a scratch prefix of any store. `scripts/test-store` names the store.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use offcut_rules::root::Provider;
use offcut_storage::Content;

use super::every_store::{Ground, contract};
use super::*;
use crate::harness::servers::fresh_name;

/// A new prefix, which is filled and inspected with the product's own requests, since only they can sign for any cloud.
struct ScratchPrefix {
    store: Store,
    options: BTreeMap<String, String>,
}

impl Ground for ScratchPrefix {
    fn root(&self) -> String {
        self.store.root().url().trim_end_matches('/').into()
    }

    fn options(&self) -> BTreeMap<String, String> {
        self.options.clone()
    }

    fn takes_control_characters(&self) -> bool {
        self.store.root().provider() == Provider::S3
    }

    async fn put(&self, key: &str, text: &str) {
        assert!(self.store.write_small(&keys(&[key])[0], text, None).await.unwrap(), "{key:?} exists");
    }

    async fn exists(&self, key: &str) -> bool {
        survey(&self.store, &[key]).await[0].content != Content::Missing
    }

    async fn keys(&self) -> BTreeSet<String> {
        files(&self.store, "").await
    }
}

/// Runs every test whether or not one fails, and then removes the scratch prefix.
async fn check_store(url: &str, options: BTreeMap<String, String>) {
    let root = Root::given(url).unwrap();
    assert!(root.provider() != Provider::Local, "name a bucket: s3://, gs:// or az://");
    let store = Store::open(&root, &options).await.unwrap();
    store.check().await.unwrap();
    let scratch = format!("offcut-test-{}/", fresh_name());
    println!("Testing under {}{scratch}", root.url());
    let mut failed = Vec::new();
    for (at, (name, test)) in contract().into_iter().enumerate() {
        let store = open_at(&format!("{}{scratch}{at}", root.url()), &options).await;
        let test = test(ScratchPrefix { store, options: options.clone() });
        let has_passed = AssertUnwindSafe(test).catch_unwind().await.is_ok();
        println!("{} {name}", if has_passed { "ok    " } else { "FAILED" });
        failed.extend((!has_passed).then_some(name));
    }
    let overwritten = format!("{scratch}overwritten");
    match AssertUnwindSafe(spares_overwritten(&store, &overwritten)).catch_unwind().await {
        Ok(is_so) => println!("Deletes are {}conditional here.", if is_so { "" } else { "not " }),
        Err(_) => failed.push("an overwritten object"),
    }
    assert_eq!(remove(&store, &[&scratch]).await[0].end, End::Gone, "{scratch} remains");
    assert!(failed.is_empty(), "{failed:#?}");
}

/// A store may ignore the condition, but the removal must tell the truth either way.
async fn spares_overwritten(store: &Store, name: &str) -> bool {
    let key = &keys(&[name])[0];
    assert!(store.write_small(key, "old", None).await.unwrap());
    let (targets, read) = (cleared(store, &[name], None).await, store.read_small(key).await.unwrap());
    assert!(store.write_small(key, "newer", read.as_ref()).await.unwrap());
    let end = store.remove(targets, &Always(Admission::All)).await.remove(0).end;
    let is_spared = store.read_small(key).await.unwrap().is_some();
    assert_eq!(end, if is_spared { End::Newer(key.clone()) } else { End::Gone });
    is_spared
}

#[tokio::test]
async fn a_bucket_keeps_the_contract_under_a_scratch_prefix() {
    if let Ok(given) = std::env::var("OFFCUT_TEST_STORE") {
        let mut lines = given.lines();
        let url = lines.next().unwrap();
        let options = lines.map(|line| line.split_once('=').expect("write each option as NAME=VALUE"));
        return check_store(url, options.map(|(name, value)| (name.into(), value.into())).collect()).await;
    }
    let place = Place::minio().await;
    place.put("theirs/t/a", "x").await;
    check_store(&format!("{}/theirs", place.root()), place.literal_options()).await;
    assert_eq!(place.keys().await, set(&["theirs/t/a"]));
}
