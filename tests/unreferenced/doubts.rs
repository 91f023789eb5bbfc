//! A search that cannot be believed deletes nothing, and says why.

use sqlx::{Connection, PgConnection};

use super::*;
use crate::harness::instance::eventually;

impl App {
    /// Two runs a week apart must take nothing, and say this.
    async fn loses_nothing(&self, code: i32, words: &str) {
        for _ in 0..2 {
            let (lost, run) = self.lost_in_a_run(code).await;
            assert_eq!(lost, set_of([]));
            assert_says(&run[if code == 0 { "warnings" } else { "failures" }], words);
            self.offcut.a_week_passes().await;
        }
    }
}

#[tokio::test]
async fn a_table_that_cannot_be_read_in_full_stops_the_cleanup_until_it_is_skipped() {
    let app = App::new().await;
    app.theirs.run("CREATE TABLE secrets (value text); CREATE TABLE tenants (logo text); CREATE SCHEMA vault; CREATE TABLE vault.keys (k text)").await;
    app.set("").await;
    app.theirs
        .run(
            "DO $$ DECLARE reader text := (SELECT grantee FROM information_schema.table_privileges
                 WHERE table_name = 'secrets' AND grantee <> current_user);
             BEGIN EXECUTE format('REVOKE SELECT ON secrets FROM %1$I; REVOKE USAGE ON SCHEMA vault FROM %1$I', reader); END $$;
             ALTER TABLE tenants ENABLE ROW LEVEL SECURITY",
        )
        .await;
    let causes = "secrets (the account lacks SELECT), tenants (row security may hide rows, so the account needs BYPASSRLS), \
                  vault.keys (the account lacks USAGE on its schema)";
    app.loses_nothing(3, causes).await;
    app.offcut.fails(1, "source set prod --file source.toml", causes).await;
    assert!(app.offcut.ok("report").await.contains("No unreferenced file is deleted"));
    app.set("skip = ['secrets.value', 'public.tenants', 'vault.*']").await;
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([UNUSED]));
}

#[tokio::test]
async fn a_mysql_account_that_may_read_only_some_tables_deletes_nothing() {
    let app = App::on(Theirs::mysql().await, Place::disk(), "").await;
    app.set("").await;
    app.theirs.run("CREATE TABLE hidden AS SELECT 'stray.jpg' AS name").await;
    let url = reqwest::Url::parse(&app.theirs.reader().await).unwrap();
    let (account, database) = (format!("{}@'127.0.0.1'", url.username()), &url.path()[1..]);
    app.theirs
        .run(&format!("REVOKE SELECT ON {database}.* FROM {account}; GRANT SELECT ON posts TO {account}"))
        .await;
    app.offcut.set("APP_DATABASE_URL", url.as_str());
    app.loses_nothing(3, "MySQL hides tables from an account without SELECT on all of it").await;
}

#[tokio::test]
async fn a_connection_that_is_cut_or_a_table_that_is_rewritten_in_mid_search_deletes_nothing() {
    let waiting = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let cut = format!("SELECT pg_terminate_backend(pid) {waiting}");
    for (mishap, words) in [
        (cut.as_str(), "uploads cannot be searched: its database did not answer"),
        (
            "TRUNCATE uploads; INSERT INTO uploads VALUES ('stray.jpg'); COMMIT",
            "uploads was truncated or rewritten",
        ),
    ] {
        let app = App::new().await;
        app.set("").await;
        app.theirs.run("CREATE TABLE uploads AS SELECT 'stray.jpg' AS name").await;
        let mut holder = PgConnection::connect(&app.theirs.url).await.unwrap();
        sqlx::raw_sql("BEGIN; LOCK TABLE uploads").execute(&mut holder).await.unwrap();
        let meanwhile = async {
            let is_waiting =
                async || app.theirs.texts(&format!("SELECT pid::text {waiting}")).await.pop_first();
            eventually("the search waits", is_waiting).await;
            sqlx::raw_sql(sqlx::AssertSqlSafe(mishap)).execute(&mut holder).await.unwrap();
        };
        let ((lost, run), ()) = tokio::join!(app.lost_in_a_run(3), meanwhile);
        assert_eq!(lost, set_of([]));
        assert_says(&run["failures"], words);
    }
}

#[tokio::test]
async fn a_database_or_a_column_that_is_emptied_deletes_nothing_until_a_person_confirms_it() {
    let app = App::new().await;
    app.set("abandoned = ['*']").await;
    app.theirs.run("TRUNCATE posts").await;
    app.loses_nothing(3, "the files in use fell from 1 to 0").await;

    let names = |kind: &'static str| (0..25).map(move |n| format!("media/photos/{kind}-{n:02}.jpg"));
    app.put_old(names("inline").chain(names("cover"))).await;
    app.mention(&Vec::from_iter(names("inline")).join(" ")).await;
    app.theirs
        .run_with(
            "INSERT INTO posts VALUES (?)",
            &format!("used.jpg {}", Vec::from_iter(names("cover")).join(" ")),
        )
        .await;
    app.set("").await;
    app.theirs.run("UPDATE posts SET body = NULL").await;
    app.loses_nothing(3, "posts.body kept 25 files and now keeps none").await;
    app.set("").await;
    assert_eq!(app.lost_in_a_run(0).await.0, &BTreeSet::from_iter(names("inline")) | &set_of([UNUSED]));
}

#[tokio::test]
async fn a_wrong_prefix_deletes_nothing() {
    let app = App::new().await;
    app.put_old(["backups/monday.tar", "backups/2024/tuesday.tar"]).await;
    for (prefix, words) in
        [("'backups'", "the source uses none of the files under"), ("'meda'", "no file lies under")]
    {
        let summary = set_source(&app.offcut, "prod", &source("").replace("'media'", prefix)).await;
        assert_says(&summary["warnings"], words);
        app.loses_nothing(0, words).await;
    }
}

#[tokio::test]
async fn the_wrong_database_deletes_nothing() {
    let (app, staging) = (App::new().await, Theirs::postgres().await);
    app.set("").await;
    staging.run("CREATE TABLE posts AS SELECT 'photos/test-' || n || '.jpg' AS image FROM generate_series(1, 9) n").await;
    staging.run("INSERT INTO posts VALUES ('photos/stray.jpg')").await;
    app.offcut.set("APP_DATABASE_URL", &staging.reader().await);
    app.loses_nothing(3, "the database was").await;
    app.set("").await;
    app.loses_nothing(0, "the database names 9 files that photos/ lacks and 1 that it has").await;
    staging.run("TRUNCATE posts").await;
    app.set("").await;
    app.loses_nothing(0, "check `prefix`, and that this is the right database").await;
}

#[tokio::test]
async fn a_question_about_lag_that_is_cancelled_deletes_nothing_and_one_that_is_refused_is_passed_over() {
    let app = App::new().await;
    app.set("").await;
    let database = app.theirs.url.rsplit('/').next().unwrap();
    app.theirs.run(&format!("ALTER DATABASE {database} SET search_path = public, pg_catalog")).await;
    for (error, code, lost) in
        [("query_canceled", 3, set_of([])), ("feature_not_supported", 0, set_of([UNUSED]))]
    {
        let failing = format!(
            "CREATE OR REPLACE FUNCTION public.pg_is_in_recovery() RETURNS boolean LANGUAGE plpgsql
             AS $$ BEGIN RAISE {error}; END $$"
        );
        app.theirs.run(&failing).await;
        assert_eq!(app.lost_in_a_run(code).await.0, lost, "{error}");
    }
}
