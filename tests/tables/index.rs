//! The catalog's index must answer as the rules do, by probes.

use offcut_rules::location::{Overlap, overlap};
use offcut_shared::records::registrations::{NewTable, Registrar};
use offcut_shared::safety::place::Place as Spot;
use offcut_shared::safety::protections::{self, Asker, ProtectionKind};
use rand::prelude::*;

use super::*;
use crate::cases;

/// For each candidate, the indexes of the used locations that the catalog finds.
async fn found(used: &[String], candidates: &[String]) -> Vec<BTreeSet<usize>> {
    let offcut = Instance::new().await;
    offcut.create("prod", &Place::disk(), "").await;
    let (catalog, environment) = offcut.environment("prod").await;
    let table = |(at, location): (usize, &String)| NewTable {
        line: None,
        name: at.to_string(),
        location: location.clone(),
        managed: false,
    };
    let mut registrar = Registrar::begin(&catalog, &environment).await.unwrap();
    registrar.add(used.iter().enumerate().map(table).collect()).await.unwrap();
    registrar.commit("test").await.unwrap();
    let (root, spots) =
        (Spot::of(environment.root.url()).await.unwrap(), Spot::all(candidates.to_vec()).await.unwrap());
    let asker = Asker { environment: &environment, root: &root, as_of: Utc::now(), own_areas: false };
    let asked = Vec::from_iter(spots.iter().map(|spot| (spot, None)));
    let users =
        protections::overlapping(&mut catalog.connection().await.unwrap(), asker, &asked).await.unwrap();
    let names = |users: &Vec<std::sync::Arc<protections::Protection>>| {
        users
            .iter()
            .filter(|user| user.kind == ProtectionKind::Table)
            .map(|user| user.label.as_ref().unwrap().parse().unwrap())
            .collect()
    };
    users.iter().map(names).collect()
}

#[tokio::test]
async fn every_expected_pair_overlaps_in_the_index_as_it_should() {
    let pairs = cases::locations();
    let (used, candidates): (Vec<_>, Vec<_>) =
        pairs.iter().map(|pair| (pair.in_use.clone(), pair.candidate.clone())).unzip();
    for (at, (pair, found)) in pairs.iter().zip(found(&used, &candidates).await).enumerate() {
        assert_eq!(found.contains(&at), pair.overlap != "none", "{}: {}", pair.note, pair.in_use);
    }
}

#[tokio::test]
async fn random_spellings_overlap_in_the_index_as_in_the_rules() {
    let starts = [
        "s3://b",
        "S3A://B",
        "https://b.s3.amazonaws.com",
        "s3://b2",
        "gs://b",
        "abfss://b@a.dfs.core.windows.net",
        "az://b",
        "/no-such-dir",
        "file:/No-Such-Dir",
    ];
    let parts = [
        "t1", "T1", "t10", "t1.x", "t1-", "t%31", "t1%2Fa", "a", "", ".", "..", "é", "e\u{301}", "%C3%A9",
        "a b", "a%20b", "_", "%", "\u{1}",
    ];
    let mut random = StdRng::seed_from_u64(7);
    let mut spell = |_| {
        let path: String = (0..random.random_range(1..5))
            .map(|_| format!("/{}", parts.choose(&mut random).unwrap()))
            .collect();
        format!("{}{path}", starts.choose(&mut random).unwrap())
    };
    let (used, candidates) =
        (Vec::from_iter((0..200).map(&mut spell)), Vec::from_iter((0..150).map(&mut spell)));
    let mut overlaps = 0;
    for (candidate, found) in candidates.iter().zip(found(&used, &candidates).await) {
        let expected =
            BTreeSet::from_iter((0..used.len()).filter(|&at| overlap(candidate, &used[at]) != Overlap::None));
        assert_eq!(found, expected, "{candidate}");
        overlaps += found.len();
    }
    assert!(
        (300..15_000).contains(&overlaps),
        "{overlaps} of 30,000 pairs overlap, so one answer is hardly tested"
    );
}

#[tokio::test]
async fn a_check_among_a_hundred_thousand_tables_is_a_few_index_probes() {
    let offcut = Instance::new().await;
    offcut.create("prod", &Place::disk(), "").await;
    let rows: String = (0..100_000).map(|n| format!("t{n},s3://lake/managed/t-{n:032x}\n")).collect();
    std::fs::write(offcut.dir.join("tables.csv"), format!("name,location\n{rows}")).unwrap();
    offcut.ok("table import prod tables.csv").await;
    let directory = format!("s3:lake/managed/t-{:032x}", 77);
    let from = [format!("{directory}/"), "s3:lake/".into(), "s3:lake/managed/".into()];
    let to = [format!("{directory}0"), "s3:lake/\u{1}".into(), "s3:lake/managed/\u{1}".into()];
    let explain = sqlx::query_scalar(sqlx::AssertSqlSafe(format!(
        "EXPLAIN (ANALYZE, COSTS OFF) {}",
        protections::OVERLAPPING
    )));
    let explain = explain
        .bind(from)
        .bind(to)
        .bind([0_i64; 3])
        .bind(["s3:lake/"])
        .bind(0_i64)
        .bind(false)
        .bind(Utc::now());
    let lines: Vec<String> = explain.bind(1001_i64).fetch_all(offcut.catalog().await.pool()).await.unwrap();
    let plan = lines.join("\n");
    println!("{plan}");
    // Postgres 18 gives the number of rows with decimals.
    assert!(
        lines[0].replace("1.00", "1").contains("rows=1 ")
            && plan.contains("Index Scan using uses_by_reading"),
        "{plan}"
    );
    assert!(!plan.contains("Seq Scan on uses") && !plan.contains("Seq Scan on tables"), "{plan}");
}
