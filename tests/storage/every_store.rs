//! What holds on local disk and in every kind of bucket.

use chrono::{TimeDelta, Utc};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt, stream};
use offcut_storage::Content;
use rand::prelude::*;

use super::*;

/// An empty root that a test can fill and inspect.
pub(super) trait Ground: 'static {
    fn root(&self) -> String;
    fn options(&self) -> BTreeMap<String, String>;
    /// GCS and Azure refuse some of them in a name, though their stand-ins do not.
    fn takes_control_characters(&self) -> bool;
    async fn put(&self, key: &str, text: &str);
    async fn exists(&self, key: &str) -> bool;
    async fn keys(&self) -> BTreeSet<String>;

    async fn put_many(&self, keys: impl IntoIterator<Item = impl AsRef<str>>, text: &str) {
        stream::iter(keys)
            .for_each_concurrent(16, |key| async move { self.put(key.as_ref(), text).await })
            .await;
    }
}

impl Ground for Place {
    fn root(&self) -> String {
        Place::root(self)
    }

    fn options(&self) -> BTreeMap<String, String> {
        self.literal_options()
    }

    fn takes_control_characters(&self) -> bool {
        true
    }

    async fn put(&self, key: &str, text: &str) {
        Place::put(self, key, text).await;
    }

    async fn exists(&self, key: &str) -> bool {
        Place::exists(self, key).await
    }

    async fn keys(&self) -> BTreeSet<String> {
        Place::keys(self).await
    }
}

/// A test's name, and the test.
type Clause<G> = (&'static str, fn(G) -> LocalBoxFuture<'static, ()>);

macro_rules! on_every_store {
    ($($test:ident),* $(,)?) => {
    pub(super) fn contract<G: Ground>() -> Vec<Clause<G>> {
        vec![$((stringify!($test), |ground| $test(ground).boxed_local())),*]
    }
    $(
        mod $test {
            use super::Place;
            #[tokio::test] async fn on_disk() { super::$test(Place::disk()).await }
            #[tokio::test] async fn on_minio() { super::$test(Place::minio().await).await }
            #[tokio::test] async fn on_garage() { super::$test(Place::garage().await).await }
            #[tokio::test] async fn on_azurite() { super::$test(Place::azurite().await).await }
            #[tokio::test] async fn on_gcs() { super::$test(Place::gcs().await).await }
        }
    )*};
}

on_every_store!(
    only_what_is_below_the_root_is_seen_and_removed,
    awkward_keys_are_listed_and_removed_exactly,
    a_directory_of_markers_alone_is_removed,
    a_file_newer_than_the_cutoff_keeps_its_directory,
    the_gate_stops_one_target_or_all,
    a_file_that_arrives_after_the_survey_is_judged_by_the_cutoff,
);

async fn only_what_is_below_the_root_is_seen_and_removed(place: impl Ground) {
    place.put_many(["env/t/a", "env/t/sub/b", "env/t2/a", "env/f", "env/f2", "env2/t/a", "t/a"], "abc").await;
    place.put("env/void", "").await;
    let store = open_at(&format!("{}/env", place.root()), &place.options()).await;

    store.check().await.unwrap();
    assert_eq!(files(&store, "").await, set(&["f", "f2", "t/a", "t/sub/b", "t2/a", "void"]));
    assert_eq!(files(&store, "t/").await, set(&["t/a", "t/sub/b"]));
    assert!(files(&store, "none/").await.is_empty());
    assert_eq!(store.directories("").await.unwrap(), keys(&["t/", "t2/"]));
    assert_eq!(store.directories("t/").await.unwrap(), keys(&["t/sub/"]));
    let surveys = survey(&store, &["t/", "f", "void", "none", "none/", "f/", "t/"]).await;
    let seen: Vec<_> = surveys.iter().map(|s| (s.content, s.measure.files, s.measure.bytes)).collect();
    let (table, missing) = ((Content::Present, 2, 6), (Content::Missing, 0, 0));
    assert_eq!(
        seen,
        [table, (Content::Present, 1, 3), (Content::Empty, 1, 0), missing, missing, missing, table]
    );
    assert!((Utc::now() - surveys[0].measure.newest.unwrap()).abs() < TimeDelta::minutes(10));

    let removals = remove(&store, &["t/", "f", "none", "none/"]).await;
    assert_eq!(removals, [gone(2, 6), gone(1, 3), gone(0, 0), gone(0, 0)]);
    assert_eq!(place.keys().await, set(&["env/f2", "env/t2/a", "env/void", "env2/t/a", "t/a"]));
    assert_eq!(store.directories("").await.unwrap(), keys(&["t2/"]));
}

async fn awkward_keys_are_listed_and_removed_exactly(place: impl Ground) {
    let mut doomed = vec![
        "a%20b",
        "100%",
        "x#1?y",
        "c+d",
        "[1] {2}~",
        "é日本",
        "tab\there",
        "<&>'\"",
        " edge ",
        "new\nline",
    ];
    let neighbours = ["a b", "100%25", "x", "c d", "e\u{301}日本", "tabhere", "edge", "new line"];
    doomed.retain(|name| place.takes_control_characters() || !name.contains(char::is_control));
    let inside = Vec::from_iter(doomed.iter().map(|name| format!("dir +%/{name}")));
    let all: BTreeSet<_> = [set(&doomed), set(&neighbours), set(&inside)].into_iter().flatten().collect();
    place.put_many(&all, "x").await;
    let store = open_at(&place.root(), &place.options()).await;

    assert_eq!(files(&store, "").await, all);
    assert_eq!(store.directories("").await.unwrap(), keys(&["dir +%/"]));
    assert_eq!(remove(&store, &doomed).await, vec![gone(1, 1); doomed.len()]);
    assert_eq!(remove(&store, &["dir +%/"]).await, [gone(inside.len() as u64, inside.len() as u64)]);
    assert_eq!(place.keys().await, set(&neighbours));
}

async fn a_directory_of_markers_alone_is_removed(place: impl Ground) {
    for marker in ["t/", "u/", "u/a/", "u/a/b/", "u/a/b/c/", "u/a/b/c/d/", "v/"] {
        place.put(marker, "").await;
    }
    place.put("u/a/file", "x").await;
    let store = open_at(&place.root(), &place.options()).await;
    assert_eq!(store.directories("").await.unwrap(), keys(&["t/", "u/", "v/"]));
    assert_eq!(files(&store, "").await, set(&["u/a/file"]));
    assert_eq!(survey(&store, &["t/"]).await[0].content, Content::Empty);

    assert_eq!(remove(&store, &["t/", "u/"]).await, [gone(0, 0), gone(1, 1)]);
    assert_eq!(store.directories("").await.unwrap(), keys(&["v/"]));
    assert!(place.exists("v/").await && !place.exists("t/").await && !place.exists("u/").await);
}

async fn a_file_newer_than_the_cutoff_keeps_its_directory(place: impl Ground) {
    place.put_many(["t/a", "f"], "x").await;
    let store = open_at(&place.root(), &place.options()).await;
    let targets = cleared(&store, &["t/", "f"], Some(Utc::now() - TimeDelta::days(1))).await;
    let removals = store.remove(targets, &Always(Admission::All)).await;
    let newer: Vec<_> = keys(&["t/a", "f"]).into_iter().map(End::Newer).collect();
    assert_eq!(removals.into_iter().map(|removal| removal.end).collect::<Vec<_>>(), newer);
    assert_eq!(place.keys().await, set(&["f", "t/a"]));
}

async fn the_gate_stops_one_target_or_all(place: impl Ground) {
    let names = ["a/", "b/", "c"];
    place.put_many(["a/1", "b/1", "c"], "x").await;
    let store = open_at(&place.root(), &place.options()).await;
    let stopped = Removal { files: 0, bytes: 0, end: End::Stopped, originals: Default::default() };

    let removals = store.remove(cleared(&store, &names, None).await, &Always(Admission::Nothing)).await;
    assert_eq!(removals, vec![stopped.clone(); 3]);
    assert_eq!(place.keys().await.len(), 3);

    let gate = Always(Admission::Except(vec![1]));
    let removals = store.remove(cleared(&store, &names, None).await, &gate).await;
    assert_eq!(removals, [gone(1, 1), stopped, gone(1, 1)]);
    assert_eq!(place.keys().await, set(&["b/1"]));
}

async fn a_file_that_arrives_after_the_survey_is_judged_by_the_cutoff(place: impl Ground) {
    place.put_many(["kept/", "swept/"], "").await;
    let store = open_at(&place.root(), &place.options()).await;
    let kept = cleared(&store, &["kept/"], Some(Utc::now() - TimeDelta::days(1))).await;
    let swept = cleared(&store, &["swept/"], None).await;
    place.put_many(["kept/late", "swept/late"], "x").await;

    let gate = Always(Admission::All);
    assert_eq!(store.remove(kept, &gate).await[0].end, End::Newer(Key::listed("kept/late").unwrap()));
    assert_eq!(store.remove(swept, &gate).await, [gone(1, 1)]);
    assert_eq!(files(&store, "").await, set(&["kept/late"]));
}

#[tokio::test]
async fn a_directory_and_an_object_of_the_same_name_never_take_each_other() {
    for place in [Place::garage().await, Place::azurite().await] {
        for key in ["reports/1", "reports/", "reports", "logs/1", "logs/", "logs"] {
            place.put(key, if key.ends_with('/') { "" } else { "x" }).await;
        }
        let removals = remove(&open(&place).await, &["reports/", "logs"]).await;
        assert_eq!(removals, [gone(1, 1), gone(1, 1)], "{}", place.root());
        assert_eq!(place.keys().await, set(&["logs/", "logs/1", "reports"]), "{}", place.root());
    }
}

#[tokio::test]
async fn doubled_slashes_and_dots_name_no_other_key() {
    let place = Place::garage().await;
    place.put_many(["d//x", "d/./x", "d/../x", "d/\u{1}", "e//x", "e/x", "x"], "x").await;
    assert_eq!(remove(&open(&place).await, &["d/", "e//x"]).await, [gone(4, 4), gone(1, 1)]);
    assert_eq!(place.keys().await, set(&["e/x", "x"]));
}

#[tokio::test]
async fn a_key_that_no_url_can_name_fails_alone() {
    let place = Place::azurite().await;
    place.put_many(["d/./x", "d/y", "e/x"], "x").await;
    let removals = remove(&open(&place).await, &["d/", "e/"]).await;
    assert!(failure(&removals[0]).contains("provider's tools"));
    assert_eq!((removals[0].files, &removals[1]), (1, &gone(1, 1)));
    assert_eq!(place.keys().await, set(&["d/./x"]));
}

#[tokio::test]
async fn an_object_that_hides_its_namesake_on_minio_stays_and_hides_nothing_deeper() {
    let place = Place::minio().await;
    for key in ["reports/2026/a", "reports/1", "reports", "rest/a"] {
        place.put(key, "x").await;
    }
    let store = open(&place).await;
    assert_eq!(remove(&store, &["reports/2026/", "rest/"]).await, [gone(1, 1), gone(1, 1)]);
    remove(&store, &["reports/"]).await;
    assert!(place.exists("reports").await && !place.exists("reports/2026/a").await);
}

#[tokio::test]
async fn random_keys_are_measured_and_removed_as_a_plain_model_says() {
    let covers = |name: &str, key: &str| name == key || (name.ends_with('/') && key.starts_with(name));
    for seed in 0..8 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut name = |longest| -> String {
            let length = random.random_range(0..longest);
            let rest = (0..length).map(|_| *['a', 'é', '/', '/', '-'].choose(&mut random).unwrap());
            std::iter::once('k').chain(rest).collect()
        };
        let mut held: BTreeSet<_> = (0..50).map(|_| name(6)).collect();
        let mut names = Vec::from_iter((0..25).map(|_| name(5)).collect::<BTreeSet<_>>());
        let place = Place::garage().await;
        place.put_many(&held, "").await;
        let store = open(&place).await;
        let count =
            |name: &str| held.iter().filter(|key| covers(name, key) && !key.ends_with('/')).count() as u64;

        for (name, survey) in names.iter().zip(survey(&store, &names).await) {
            assert_eq!(survey.measure.files, count(name), "seed {seed}: {name}");
            let exists = held.iter().any(|key| covers(name, key));
            assert_eq!(survey.content != Content::Missing, exists, "seed {seed}: {name}");
        }
        names.retain(|name| name != "k/");
        names.dedup_by(|inner, outer| covers(outer, inner));
        let expected: Vec<_> = names.iter().map(|name| gone(count(name), 0)).collect();
        assert_eq!(remove(&store, &names).await, expected, "seed {seed}");
        held.retain(|key| !names.iter().any(|name| covers(name, key)));
        assert_eq!(place.keys().await, held, "seed {seed}");
    }
}
