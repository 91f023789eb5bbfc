//! The storage layer alone, below the deleter.

mod conditions;
mod contract;
mod credentials;
mod disk;
mod every_store;
mod faults;
mod locks;
mod providers;
mod ranges;
mod requests;
mod retention;
mod rights;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::TryStreamExt;
use offcut_rules::root::{Key, Root};
use offcut_storage::{Admission, End, Gate, Removal, Store, Survey, Target};

use crate::harness::place::Place;
use crate::harness::proxy::Proxy;

async fn open_at(root: &str, options: &BTreeMap<String, String>) -> Store {
    Store::open(&Root::parse(root).unwrap(), options).await.unwrap()
}

async fn open(place: &Place) -> Store {
    open_at(&place.root(), &place.literal_options()).await
}

async fn open_with(
    place: &Place,
    mut options: BTreeMap<String, String>,
    (name, value): (&str, &str),
) -> Store {
    options.insert(name.into(), value.into());
    open_at(&place.root(), &options).await
}

async fn open_through_proxy(place: &Place) -> (Store, Proxy) {
    let proxy = Proxy::before(place).await;
    (open_at(&place.root(), &proxy.reroute(place.literal_options())).await, proxy)
}

fn keys(names: &[impl AsRef<str>]) -> Vec<Key> {
    names.iter().map(|name| Key::listed(name.as_ref()).unwrap()).collect()
}

fn set(names: &[impl AsRef<str>]) -> BTreeSet<String> {
    names.iter().map(|name| name.as_ref().to_owned()).collect()
}

async fn files(store: &Store, prefix: &str) -> BTreeSet<String> {
    let files = store.files(prefix).try_concat().await.unwrap();
    files.iter().map(|file| file.key.to_string()).collect()
}

async fn survey(store: &Store, names: &[impl AsRef<str>]) -> Vec<Survey> {
    store.survey(&keys(names)).await.into_iter().map(Result::unwrap).collect()
}

async fn cleared(store: &Store, names: &[impl AsRef<str>], cutoff: Option<DateTime<Utc>>) -> Vec<Target> {
    let surveyed = keys(names).into_iter().zip(survey(store, names).await);
    surveyed.map(|(key, survey)| Target { key, survey, cutoff }).collect()
}

async fn remove(store: &Store, names: &[impl AsRef<str>]) -> Vec<Removal> {
    store.remove(cleared(store, names, None).await, &Always(Admission::All)).await
}

fn gone(files: u64, bytes: u64) -> Removal {
    Removal { files, bytes, end: End::Gone, originals: Default::default() }
}

fn failure(removal: &Removal) -> String {
    match &removal.end {
        End::Failed(error) => error.to_string(),
        end => panic!("the removal did not fail: {end:?}"),
    }
}

/// A gate that gives one answer.
struct Always(Admission);

#[async_trait]
impl Gate for Always {
    async fn admit(&self, _: u32) -> Admission {
        self.0.clone()
    }

    fn is_open(&self) -> bool {
        true
    }
}

/// A gate that admits this many batches.
struct Batches(AtomicUsize);

#[async_trait]
impl Gate for Batches {
    async fn admit(&self, _: u32) -> Admission {
        let left = self.0.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1));
        if left.is_ok() { Admission::All } else { Admission::Nothing }
    }

    fn is_open(&self) -> bool {
        true
    }
}

/// Runs one test of this binary in a process of its own, and returns what it printed.
async fn rerun(command: &mut tokio::process::Command, test: &str) -> String {
    let output = command.args(["--exact", test, "--nocapture"]).kill_on_drop(true).output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(printed.contains(" 1 passed"), "{printed}{}", String::from_utf8_lossy(&output.stderr));
    printed
}
