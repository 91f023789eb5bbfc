//! Wherever and whenever a name appears, its file stays.

use super::*;
use crate::harness::servers::fresh_database;

#[tokio::test]
async fn a_name_in_any_column_of_any_schema_keeps_its_file_and_why_names_the_column() {
    let app = App::new().await;
    app.theirs
        .run(
            r#"CREATE SCHEMA "Other"; CREATE TYPE pair AS (n int, name text); CREATE DOMAIN file AS text;
            CREATE TABLE "Other"."odd ""one" (doc jsonb, list text[], raw bytea, pair pair, path file, id bigint, uid uuid, at date);
            INSERT INTO "Other"."odd ""one" VALUES ('{"a": ["doc.png"]}', '{"a list.png"}', '\xff00'::bytea || 'raw.png', (1, 'pair.png'),
                'domain.png', 8675309, '0b9c1a52-4a53-4f0e-9c57-3f7d8f1d2e6a', now());
            CREATE TABLE events (n int, note text) PARTITION BY RANGE (n); CREATE TABLE events_1 PARTITION OF events DEFAULT;
            INSERT INTO events VALUES (1, 'part.png');
            CREATE TABLE child (extra text DEFAULT 'placeholder.png') INHERITS (posts); INSERT INTO child VALUES ('', '', 'child.png');
            CREATE MATERIALIZED VIEW summary AS SELECT 'view.png' AS cover;
            CREATE MATERIALIZED VIEW unfilled AS SELECT 'x' AS cover WITH NO DATA"#,
        )
        .await;
    let uses = [
        ("doc.png", "Other.odd \"one.doc"),
        ("a list.png", "Other.odd \"one.list"),
        ("raw.png", "Other.odd \"one.raw"),
        ("pair.png", "Other.odd \"one.pair"),
        ("domain.png", "Other.odd \"one.path"),
        ("8675309", "Other.odd \"one.id"),
        ("0b9c1a52-4a53-4f0e-9c57-3f7d8f1d2e6a", "Other.odd \"one.uid"),
        ("part.png", "events.note"),
        ("child.png", "child.extra"),
        ("view.png", "summary.cover"),
        ("placeholder.png", "(columns).defaults"),
    ];
    app.put_old(uses.map(|(name, _)| format!("media/photos/{name}"))).await;
    let census = &app.set("").await["unreferenced"];
    assert_says(&census["not_searched"], "unfilled: the view has never been filled");
    for (_, column) in uses {
        let kept = json!({ "column": column, "files": 1, "only_here": 1 });
        assert!(census["kept_by"].as_array().unwrap().contains(&kept), "{column} in {census:#}");
    }
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([UNUSED]));
    let why = app.offcut.ok("why prod media/photos/part.png").await;
    assert!(why.contains("In use: its name appears in events.note."), "{why}");
    assert!(app.offcut.ok(&format!("why prod {UNUSED}")).await.contains("nothing has referred to it since"));
    assert_eq!(app.offcut.count("SELECT count(*) FROM unused_files").await, 0);
}

#[tokio::test]
async fn a_file_that_comes_into_use_during_its_grace_stays_and_later_gets_a_whole_new_grace() {
    for theirs in [Theirs::postgres().await, Theirs::mysql().await] {
        let app = App::on(theirs, Place::disk(), "").await;
        app.put_old(["media/photos/other.jpg"]).await;
        assert_says(&set_source(&app.offcut, "prod", &source("")).await["warnings"], "has no trash");
        let item = &app.offcut.json("plan prod").await["items"][1];
        assert_eq!([&item["kind"], &item["location"], &item["rule"]], ["unreferenced", UNUSED, "grace"]);
        assert!(
            item["until"].as_str().unwrap().parse::<chrono::DateTime<Utc>>().unwrap()
                > Utc::now() + Days::new(6)
        );

        app.mention("<img src='/media/photos/stray.jpg'>").await;
        app.offcut.a_week_passes().await;
        assert_eq!(app.lost_in_a_run(0).await.0, set_of(["media/photos/other.jpg"]));
        assert_eq!(
            app.offcut.json(&format!("why prod {UNUSED}")).await["used_by"],
            json!(["its name appears in posts.body"])
        );
        app.theirs.run("UPDATE posts SET body = ''").await;
        assert_eq!(app.lost_in_a_run(0).await.0, set_of([]));
        app.offcut.a_week_passes().await;
        assert_eq!(app.lost_in_a_run(0).await.0, set_of([UNUSED]));
    }
}

#[tokio::test]
async fn the_brake_counts_all_files_under_the_prefix_and_approving_searches_again() {
    let app = App::new().await;
    let many = |kind: &'static str, count| (0..count).map(move |n| format!("media/photos/{kind}-{n:03}.jpg"));
    app.put_old(many("old", 120).chain(many("kept", 200))).await;
    app.mention(&Vec::from_iter(many("kept", 200)).join(" ")).await;
    app.set("").await;
    assert!(!app.offcut.ok("plan prod").await.contains("The brake holds"));

    app.offcut.ok("env update prod --brake 30").await;
    let (lost, held) = app.lost_in_a_run(3).await;
    assert!(
        lost.is_empty() && held["held_because"].as_str().unwrap().contains("121 of 322 files"),
        "{held:#}"
    );
    app.mention("stray.jpg").await;
    app.offcut.ok(&format!("runs approve {} --inline", held["id"].as_str().unwrap())).await;
    assert_eq!(app.keys().await, &BTreeSet::from_iter(many("kept", 200)) | &set_of([USED, UNUSED]));
}

/// The application's tables are in the catalog's own database, where Offcut's schema names every candidate.
#[tokio::test]
async fn a_search_that_is_over_an_hour_old_is_made_again_before_anything_is_deleted() {
    let (url, place) = (fresh_database().await, Place::disk());
    let offcut = Instance::on(url.clone()).await;
    offcut.create("prod", &place, "").await;
    offcut.set("APP_DATABASE_URL", &url);
    let setting_up = "CREATE TABLE public.posts AS SELECT 'used.jpg' AS body;
        CREATE FUNCTION public.meanwhile() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE offcut.searches SET searched_at = searched_at - interval '61 minutes';
            INSERT INTO public.posts VALUES ('stray.jpg'); RETURN NULL; END $$;
        CREATE TRIGGER meanwhile AFTER INSERT ON deletions EXECUTE FUNCTION public.meanwhile()";
    sqlx::raw_sql(setting_up).execute(offcut.catalog().await.pool()).await.unwrap();
    for key in [USED, UNUSED, "media/photos/other.jpg"] {
        place.put_aged(key, "data", Utc::now() - Days::new(90)).await;
    }
    set_source(&offcut, "prod", &source("")).await;
    offcut.a_week_passes().await;
    assert_eq!(offcut.json(RUN).await["plan"]["delete"], 2);
    assert_eq!(place.keys().await, set_of([USED, UNUSED]));
}

#[tokio::test]
async fn emptying_the_trash_searches_again_and_keeps_the_family_of_a_file_that_is_named() {
    let app = App::on(Theirs::postgres().await, Place::disk(), "--trash 7d").await;
    app.put_old(["media/photos/stray-small.jpg", "media/photos/other.jpg"]).await;
    app.set("derived = '{dir}/{stem}-*.{ext}'").await;
    assert_eq!(app.lost_in_a_run(0).await.0.len(), 3);

    app.theirs.run("ALTER TABLE posts ENABLE ROW LEVEL SECURITY").await;
    let emptied = app.offcut.attempt("trash empty prod --yes --output json").await.json();
    assert_eq!((&emptied["emptied"], &emptied["kept_count"]), (&json!(0), &json!(3)));
    app.theirs.run("ALTER TABLE posts DISABLE ROW LEVEL SECURITY").await;
    app.mention("stray-small.jpg").await;
    let emptied = app.offcut.attempt("trash empty prod --yes --output json").await.json();
    assert_eq!(emptied["emptied"], 1);
    assert!(emptied["kept"][1]["reason"].as_str().unwrap().contains("appears in posts.body"), "{emptied:#}");
    app.offcut.ok("trash restore prod media/photos").await;
    assert_eq!(app.place.keys().await, set_of([USED, UNUSED, "media/photos/stray-small.jpg"]));
}

#[tokio::test]
async fn a_run_names_trash_that_is_used_or_excluded_and_it_stays_without_the_source() {
    let app = App::on(Theirs::mysql().await, Place::disk(), "--trash 7d").await;
    app.put_old(["media/photos/logo.png", "media/photos/other.jpg", "media/photos/blank.png"]).await;
    app.theirs.run("CREATE TABLE users (avatar varchar(99) DEFAULT 'blank.png')").await;
    app.set("").await;
    assert_eq!(app.lost_in_a_run(0).await.0.len(), 3);
    app.mention("stray.jpg").await;
    app.set("exclude = 'logo.*'").await;
    let (_, run) = app.lost_in_a_run(0).await;
    assert_says(
        &run["warnings"],
        "stray.jpg is in the trash, but its name appears in posts.body, so restore it",
    );
    app.offcut.ok("source remove prod").await;
    let emptied = app.offcut.attempt("trash empty prod --yes --output json").await.json();
    assert_eq!((&emptied["emptied"], &emptied["kept_count"]), (&json!(1), &json!(2)), "{emptied:#}");
}

#[tokio::test]
async fn with_no_search_only_references_count_and_they_keep_derived_files() {
    let app = App::new().await;
    app.put_old(["media/thumbs/used_small.jpg", "media/thumbs/stray_small.jpg"]).await;
    app.mention("stray.jpg").await;
    app.set("search = false\nderived = 'thumbs/{stem}_*'\n[[references]]\ntable = 'posts'\nlocation = 'media/{image}'").await;
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([UNUSED, "media/thumbs/stray_small.jpg"]));
}

#[tokio::test]
async fn the_plan_and_the_report_show_each_folder_the_columns_that_keep_files_and_what_is_missing() {
    let app = App::new().await;
    app.put_old(["media/photos/logged.jpg", "media/avatars/7.png"]).await;
    app.theirs.run("CREATE TABLE audit_log AS SELECT 'saw used.jpg, logged.jpg' AS line; INSERT INTO posts VALUES ('photos/lost.jpg')").await;
    app.set("").await;
    app.place.put("media/photos/new.jpg", "data").await;
    let census = app.offcut.json("plan prod").await["unreferenced"].take();
    let files = |at: usize| {
        ["in_use", "waiting", "due", "spared"]
            .map(|state| census["folders"][at][state]["files"].as_u64().unwrap())
    };
    assert_eq!([files(0), files(1)], [[0, 0, 0, 1], [2, 1, 1, 0]]);
    assert_eq!(census["kept_by"][0], json!({ "column": "audit_log.line", "files": 2, "only_here": 1 }));
    assert_eq!(census["missing"], json!([{ "named_by": "posts.image", "path": "photos/lost.jpg" }]));
    assert_eq!(app.offcut.json("report prod").await["environments"][0]["unreferenced"], census);
    app.offcut.ok("report --html report.html").await;
    let page = std::fs::read_to_string(app.offcut.dir.join("report.html")).unwrap();
    for text in [app.offcut.ok("plan prod").await, app.offcut.ok("report").await, page] {
        assert!(
            ["photos/", "audit_log.line", "photos/lost.jpg"].iter().all(|part| text.contains(part)),
            "{text}"
        );
    }

    let summary = app.set("skip = ['audit_log', 'posts.typo']").await;
    assert_says(&summary["warnings"], "\"posts.typo\", and the database has no such table or column");
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([UNUSED, "media/photos/logged.jpg"]));
}
