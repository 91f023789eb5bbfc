//! REST catalogs.

use axum::http::StatusCode;

use super::rest_server::{CREDENTIAL, FIXED_TOKEN, serve};
use super::*;

fn rest(uri: &str, sign_in: &str) -> String {
    format!("[[iceberg]]\ncatalog = 'rest'\nuri = '{uri}'\nwarehouse = 'main'\n{sign_in}\n")
}

#[tokio::test]
async fn a_server_that_pyiceberg_accepts_is_read_with_oauth2_nested_namespaces_pages_and_views() {
    let lake = Lake::on(Place::disk(), "").await;
    lake.offcut.python("iceberg/lake.py guide").await;
    let view = json!({ "view-uuid": "v", "format-version": 1, "location": format!("{}/gold/view", lake.place.root()) });
    lake.place.put("gold/view/metadata/1.metadata.json", view.to_string()).await;
    lake.place.put("gold/view/metadata/0.metadata.json", view.to_string()).await;
    let rows = lake
        .theirs
        .texts("SELECT concat(table_namespace, '.', table_name, '=', metadata_location) FROM iceberg_tables")
        .await;
    let mut pointers = BTreeMap::from_iter(
        rows.iter().map(|row| row.split_once('=').unwrap()).map(|(a, b)| (a.into(), b.into())),
    );
    pointers.insert(
        "gold.big orders".into(),
        format!("{}/gold/view/metadata/1.metadata.json", lake.place.root()),
    );
    let (uri, served) = serve(pointers).await;
    lake.offcut.set("REST_URI", &uri);
    lake.offcut.set("CREDENTIAL", CREDENTIAL);
    lake.offcut.python("iceberg/lake.py read_over_rest").await;

    let source = rest(&uri, "credential_env = 'CREDENTIAL'") + CLEAN;
    assert_eq!(lake.set(&source).await["parts"][0]["rows"], 4);
    let sign_ins = served.lock().unwrap().sign_ins;
    let (lost, _) = lake.lost_in(0, RUN).await;
    assert_eq!(lost, set_of(["gold/orders/data/failed-write.parquet", "gold/view/metadata/0.metadata.json"]));
    // A run reads the catalog three times, and each token expires on the way.
    assert!(served.lock().unwrap().sign_ins >= sign_ins + 6);
    lake.scanned().await;

    lake.offcut.set("CREDENTIAL", "offcut:wrong");
    let refusal = lake.offcut.exits(1, "plan prod").await.stderr;
    assert!(
        refusal.contains("401 Unauthorized when asked for a token") && !refusal.contains("wrong"),
        "{refusal}"
    );
}

/// The tables of the namespace `db` are in a REST catalog, and the others in the SQL catalog.
async fn two_catalogs() -> (Lake, FromSpec, std::sync::Arc<std::sync::Mutex<rest_server::Served>>) {
    let (lake, written) = Lake::from_spec("").await;
    lake.theirs.run("DELETE FROM iceberg_tables WHERE table_namespace = 'db' AND table_name <> 'v3'").await;
    let in_rest =
        written.pointers.clone().into_iter().filter(|(name, _)| name.starts_with("db.") && name != "db.v3");
    let (uri, served) = serve(in_rest.collect()).await;
    lake.offcut.set("TOKEN", FIXED_TOKEN);
    let sql = "[[iceberg]]\ncatalog = 'sql'\nurl_env = 'ICEBERG_DATABASE_URL'\n";
    lake.set(&[&rest(&uri, "token_env = 'TOKEN'"), sql, CLEAN].concat()).await;
    (lake, written, served)
}

#[tokio::test]
async fn a_catalog_that_fails_on_its_second_page_deletes_nothing() {
    let (lake, written, served) = two_catalogs().await;
    for status in [StatusCode::BAD_REQUEST, StatusCode::NOT_FOUND, StatusCode::FORBIDDEN] {
        served.lock().unwrap().later_pages_fail = Some(status);
        let (lost, run) = lake.lost_in(1, RUN).await;
        assert_eq!(lost, set_of([]));
        assert_says(&run["failures"], &format!("answered {status} when asked for namespaces/db/tables"));
    }
    served.lock().unwrap().later_pages_fail = Some(StatusCode::INTERNAL_SERVER_ERROR);
    lake.offcut.fails(1, DELETE_ORPHANS, "answered 500").await;
    served.lock().unwrap().later_pages_fail = None;
    assert_eq!(lake.lost_in(0, RUN).await.0, written.garbage);
}

#[tokio::test]
async fn a_commit_after_the_sweep_keeps_the_file_that_it_adds() {
    let (lake, written, served) = two_catalogs().await;
    let catalog = lake.offcut.catalog().await.pool().clone();
    served.lock().unwrap().commit_after_sweep = Some((catalog, "db.v2".into(), written.later));
    let (lost, run) = lake.lost_in(0, RUN).await;
    assert_eq!(run["plan"]["delete"], written.garbage.len());
    assert_eq!(lost, &written.garbage - &set_of(["db/v2/data/orphan.parquet"]));
}

#[tokio::test]
async fn a_table_that_the_account_may_no_longer_see_does_not_count_as_dropped() {
    let (lake, written, served) = two_catalogs().await;
    // This table stays, and shows that the catalog still answers.
    served.lock().unwrap().pointers.insert("db.moved".into(), written.pointers["codecs.null"].clone());
    lake.theirs.run("DELETE FROM iceberg_tables WHERE table_name = 'null'").await;
    lake.offcut.ok("plan prod").await;
    let all = lake.place.keys().await;
    served.lock().unwrap().hidden.insert("db.v2".into());
    served.lock().unwrap().pointers.remove("db.view");
    let lost = lake.lost_once_the_undo_period_is_over().await;
    assert_eq!(under(&lost, &["db/v2/", "db/view/"]), under(&all, &["db/view/"]));
}
