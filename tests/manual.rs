//! The README and the guides work as typed, and the manual points only at what exists.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::process::Signal;

use crate::harness::guide::{blocks, follow, type_in};
use crate::harness::instance::{Instance, eventually};

fn names(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[tokio::test]
async fn the_readmes_first_cleanup_works_as_typed() {
    let offcut = Instance::new().await;
    let [_, prune, dev, service] = blocks(include_str!("../README.md"))[..] else {
        panic!("the README has changed")
    };
    type_in(&offcut, prune).await;
    assert_eq!(names(offcut.dir.join("dumps")), ["shop-2026-03-04.sql.gz", "shop-2026-03-05.sql.gz"]);

    offcut.set("OFFCUT_LISTEN", "127.0.0.1:0");
    let start = || offcut.spawn(dev.strip_prefix("offcut ").unwrap());
    let mut running = start();
    running.logs("Offcut is running").await;
    type_in(&offcut, service).await;
    assert_eq!(names(offcut.dir.join("backups/shop")), ["04.tar", "05.tar"]);
    running.signal(Signal::INT);
    assert_eq!(running.wait().await, Some(0));

    let again = start();
    again.logs("Offcut is running").await;
    assert!(type_in(&offcut, ". .offcut/env; offcut backup list prod").await.contains("2 backups"));
}

#[tokio::test]
async fn the_guide_to_tables_works_as_typed() {
    let offcut = Instance::new().await;
    follow(&offcut, include_str!("../docs/guides/tables.md")).await;
    assert!(names(offcut.dir.join("lake/managed/gold")).is_empty());
    assert_eq!(offcut.json("table show lake events").await["state"], "live");
}

#[tokio::test]
async fn the_guide_to_leftovers_works_as_typed() {
    let offcut = Instance::new().await;
    follow(&offcut, include_str!("../docs/guides/leftovers.md")).await;
    assert_eq!(names(offcut.dir.join("legacy/managed/gold")), ["orders-0123456789abcdef0123456789abcdef"]);
    assert_eq!(names(offcut.dir.join("legacy/backups")), ["known.tar"]);
}

#[tokio::test]
async fn ctrl_c_stops_the_demo_and_removes_what_it_made() {
    let offcut = Instance::new().await;
    offcut.set("TMPDIR", offcut.dir.to_str().unwrap());
    let mut demo = offcut.spawn("demo --sites 4");
    demo.logs("Starting the scheduler").await;
    let scratch = || names(&offcut.dir).into_iter().find(|name| name.starts_with("offcut-"));
    assert!(scratch().is_some());
    demo.signal(Signal::INT);
    demo.wait().await;
    // The folder goes only once every server has ended.
    eventually("its folder is gone", async || scratch().is_none().then_some(())).await;
}

fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let below = |path: PathBuf| match path.extension() {
        _ if path.is_dir() => files(&path, extension),
        found => Vec::from_iter(found.is_some_and(|found| found == extension).then_some(path.clone())),
    };
    names(directory).into_iter().map(|name| directory.join(name)).flat_map(below).collect()
}

fn top() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[test]
fn every_link_in_the_manual_leads_to_a_page_and_a_heading() {
    for page in files(&top().join("docs"), "md").into_iter().chain([top().join("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let is_heading = |line: &str| {
                let words = line.trim_start_matches(['#', ' ']).to_lowercase().replace([',', '`'], "");
                line.starts_with('#') && words.replace(' ', "-") == anchor
            };
            let found = target.exists()
                && (anchor.is_empty() || fs::read_to_string(&target).unwrap().lines().any(is_heading));
            assert!(found, "{} links to {link}", page.display());
        }
    }
}

#[test]
fn every_test_that_the_page_on_safety_names_exists() {
    let sources: String =
        files(&top().join("tests"), "rs").iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let page = fs::read_to_string(top().join("docs/safety.md")).unwrap();
    let is_test = |code: &&str| code.matches('_').count() >= 4 && !code.contains([' ', '/']);
    let named = Vec::from_iter(page.split('`').skip(1).step_by(2).filter(is_test));
    assert!(named.len() > 20);
    for name in named {
        assert!(sources.contains(&format!("fn {name}(")), "{name}");
    }
}
