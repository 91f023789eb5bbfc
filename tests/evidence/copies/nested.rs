//! Owner files inside and around a root, for runs and for `prune`.

use std::collections::BTreeSet;

use super::{ALL, CONTENT, KEPT, OWN, OWNER_FILE, RUN, TAKE_OVER, add_backups, backups, files, refused};
use crate::harness::instance::Instance;
use crate::harness::place::Place;

/// An installation whose environment `prod` has its root at `prefix` in the place.
async fn installation(name: &str, place: &Place, prefix: &str) -> Instance {
    let offcut = Instance::new().await;
    offcut.set("OFFCUT_INSTALLATION", name);
    place.put(&format!("{prefix}README"), CONTENT).await;
    offcut
        .create_at("prod", place, &format!("{}/{prefix}", place.root()), place.options(), "--brake off")
        .await;
    offcut
}

async fn archives(place: &Place, prefix: &str) -> BTreeSet<String> {
    files(place).await.into_iter().filter(|key| key.starts_with(prefix) && key.ends_with(".tar")).collect()
}

#[tokio::test]
async fn a_nested_root_that_is_anothers_keeps_its_files_and_stops_nothing_else() {
    for place in [Place::disk(), Place::minio().await] {
        installation("team", &place, "a/team/").await.ok(OWN).await;
        let outer = installation("production", &place, "").await;
        for prefix in ["a/team/", "a/teams/"] {
            add_backups(&outer, "prod", &place, "", prefix).await;
        }
        assert_eq!(outer.json("plan prod").await["totals"]["delete"], ALL - KEPT);
        let run = outer.json(RUN).await;
        assert!(run["warnings"].to_string().contains("names the installation"), "{run:#}");
        assert_eq!(archives(&place, "a/team/").await, backups("a/team/", ALL));
        assert_eq!(archives(&place, "a/teams/").await, backups("a/teams/", KEPT));
        assert_eq!(outer.list("backup list prod").await.len(), ALL + KEPT);
    }
}

/// In a bucket, so many directories are measured and searched for owner files in one listing.
#[tokio::test]
async fn anothers_root_among_many_sites_keeps_its_files() {
    let place = Place::minio().await;
    installation("team", &place, "s7/shop/").await.ok(OWN).await;
    let outer = installation("production", &place, "").await;
    let mut csv = "site,location,taken_at\n".to_owned();
    for (site, year) in (0..20).flat_map(|site| [(site, 2020), (site, 2021)]) {
        place.put(&format!("s{site}/shop/{year}.tar"), CONTENT).await;
        csv += &format!("s{site},s{site}/shop/{year}.tar,{year}-01-01\n");
    }
    std::fs::write(outer.dir.join("backups.csv"), csv).unwrap();
    outer.ok("policy set one --keep-last 1").await;
    outer.ok("backup import prod backups.csv --policy one").await;
    assert_eq!(outer.json(RUN).await["files_deleted"], 19);
    assert!(place.exists("s7/shop/2020.tar").await);
}

#[tokio::test]
async fn a_directory_that_holds_another_root_is_not_deleted() {
    for place in [Place::disk(), Place::minio().await] {
        installation("team", &place, "old/deep/").await.ok(OWN).await;
        let outer = installation("production", &place, "").await;
        add_backups(&outer, "prod", &place, "", "").await;
        outer.ok("backup add prod shop old/ --taken-at 2020-01-01T00:00:00Z").await;
        outer.ok(&format!("policy set two --keep-last {KEPT} --suspect-below off --yes")).await;
        assert!(outer.ok("plan prod --all").await.contains("own folder"));
        assert!(outer.json(RUN).await["warnings"].to_string().contains("own folder"));
        assert!(place.exists("old/deep/README").await);
        assert_eq!(archives(&place, "").await, backups("", KEPT));
    }
}

#[tokio::test]
async fn a_root_inside_anothers_deletes_nothing_even_with_an_owner_file_of_its_own() {
    for place in [Place::disk(), Place::minio().await] {
        installation("production", &place, "").await.ok(OWN).await;
        let inner = installation("team", &place, "a/team/").await;
        add_backups(&inner, "prod", &place, "a/team/", "").await;
        inner.exits(1, RUN).await;
        assert!(!refused(&inner, OWN, "root_owned_elsewhere").await.contains("--take-over"));
        assert!(inner.json(TAKE_OVER).await["warnings"][0].as_str().unwrap().contains("production"));
        refused(&inner, RUN, "root_owned_elsewhere").await;
        assert_eq!(archives(&place, "").await, backups("a/team/", ALL));
    }
}

#[tokio::test]
async fn a_root_that_a_link_leads_into_is_under_the_owner_around_its_target() {
    let (place, inner) = (Place::disk(), Instance::new().await);
    installation("production", &place, "").await.ok(OWN).await;
    place.put("a/", "").await;
    std::os::unix::fs::symlink(format!("{}/a", place.root()), inner.dir.join("link")).unwrap();
    inner.ok("env create prod --root ./link --brake off --schedule off").await;
    add_backups(&inner, "prod", &place, "a/", "").await;
    inner.exits(1, RUN).await;
    assert_eq!(archives(&place, "").await, backups("a/", ALL));
}

#[tokio::test]
async fn a_root_inside_the_same_installations_deletes_and_changes_that_token() {
    let place = Place::disk();
    let offcut = installation("production", &place, "").await;
    offcut.ok(OWN).await;
    offcut.create_at("team", &place, &format!("{}/team", place.root()), place.options(), "--brake off").await;
    add_backups(&offcut, "team", &place, "team/", "").await;
    let text = || std::fs::read_to_string(format!("{}/{}", place.root(), OWNER_FILE)).unwrap();
    let before = text();
    offcut.ok("run team --inline --yes").await;
    assert_eq!(archives(&place, "").await, backups("team/", KEPT));
    assert_ne!(text(), before);
    offcut.ok(RUN).await;
}

#[tokio::test]
async fn prune_compares_only_the_name_in_the_root_around_it_and_inside_it() {
    let place = Place::disk();
    installation("production", &place, "owned/").await.ok(OWN).await;
    let dumps =
        |folder: &str, days| Vec::from_iter((days..=3).map(|day| format!("{folder}/db-2020-01-0{day}.tar")));
    place.put_many([dumps("owned/db", 1), dumps("free", 1)].concat(), CONTENT).await;
    let owner = || std::fs::read(format!("{}/owned/{}", place.root(), OWNER_FILE)).unwrap();
    let (offcut, before) = (Instance::new().await, owner());
    let prune = |folder: &str| format!("prune {}/{folder} --keep-last 1 --delete --yes", place.root());

    for name in ["", "staging"] {
        offcut.set("OFFCUT_INSTALLATION", name);
        for folder in ["owned", "owned/db"] {
            assert!(offcut.exits(3, &prune(folder)).await.stdout.contains("names the installation"));
        }
    }
    offcut.ok(&prune("")).await;
    assert_eq!(Vec::from_iter(archives(&place, "").await), [dumps("free", 3), dumps("owned/db", 1)].concat());

    offcut.set("OFFCUT_INSTALLATION", "production");
    offcut.ok(&prune("owned")).await;
    assert_eq!(Vec::from_iter(archives(&place, "owned").await), dumps("owned/db", 3));
    assert_eq!(owner(), before);
}
