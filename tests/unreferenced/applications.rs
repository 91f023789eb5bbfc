//! Real applications' uploads.

use super::*;
use crate::harness::guide::{blocks, type_in};
use crate::harness::instance::eventually;
use crate::sources::beside;

const GUIDE: &str = include_str!("../../docs/guides/uploads.md");

#[tokio::test]
async fn a_django_project_that_follows_the_guide_loses_exactly_its_abandoned_uploads_and_gets_them_back() {
    let ((offcut, place), theirs) = (beside("storage").await, Theirs::postgres().await);
    offcut.set("DJANGO_DATABASE_URL", &theirs.url);
    let abandoned = offcut.python("unreferenced/django_site/manage.py fill").await;
    let abandoned: BTreeSet<String> = serde_json::from_str(&abandoned).unwrap();
    offcut.set("APP_DATABASE_URL", &theirs.reader().await);
    let (app, all) = (App { offcut, place: place.clone(), theirs }, place.keys().await);
    assert_eq!((abandoned.len(), all.len()), (17, 32));

    let [first, refine, later] = blocks(GUIDE)[..] else { panic!("the guide has changed") };
    let shown = type_in(&app.offcut, first).await;
    assert!(shown.contains("easy_thumbnails_source.name"), "{shown}");
    type_in(&app.offcut, refine).await;
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([]));
    app.offcut.a_week_passes().await;
    type_in(&app.offcut, later).await;
    assert_eq!(app.keys().await, &all - &abandoned);
    assert_eq!(app.offcut.python("unreferenced/django_site/manage.py open").await, "3\n");

    let run = &app.offcut.list("runs list").await[0];
    app.offcut.ok(&format!("runs undo {} --yes", run["id"].as_str().unwrap())).await;
    assert_eq!(app.keys().await, all);
    app.lost_in_a_run(0).await;
    app.offcut.a_week_passes().await;
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([]));
}

#[tokio::test]
async fn wordpress_on_mysql_loses_exactly_its_abandoned_uploads_after_a_real_grace_and_gets_them_back() {
    let app = App::on(Theirs::mysql().await, Place::minio().await, "--trash 7d").await;
    app.theirs
        .run(
            "CREATE TABLE wp_posts (ID bigint unsigned AUTO_INCREMENT PRIMARY KEY, post_date datetime, post_content longtext, guid varchar(255));
             CREATE TABLE wp_postmeta (meta_id bigint unsigned AUTO_INCREMENT PRIMARY KEY, meta_key varchar(255), meta_value longtext);
             CREATE TABLE wp_options (option_name varchar(191), option_value longtext) CHARACTER SET latin1 ENGINE MyISAM",
        )
        .await;
    let meta = "INSERT INTO wp_postmeta (meta_key, meta_value) VALUES ('key', ?)";
    let post = "INSERT INTO wp_posts (post_content) VALUES (?)";
    for (statement, value) in [
        (meta, "2024/05/beach-scaled.jpg"),
        (
            meta,
            r#"a:2:{s:4:"file";s:17:"2024/05/Größe.png";s:5:"sizes";a:1:{s:4:"file";s:19:"Größe-150x150.png";}}"#,
        ),
        (meta, r#"[{"url":"https:\/\/example.com\/wp-content\/uploads\/2024\/06\/\u5199\u771f.jpg"}]"#),
        (post, r#"<!-- wp:image --><img src="/wp-content/uploads/2024/06/team-300x200.jpg?ver=2"/>"#),
        (post, r#"<a href="/wp-content/uploads/2024/06/price%20list.pdf">Prices</a>"#),
        (
            "INSERT INTO wp_options VALUES ('theme_mods', ?)",
            r#"a:1:{s:4:"logo";s:22:"2024/06/logo-café.svg";}"#,
        ),
    ] {
        app.theirs.run_with(statement, value).await;
    }
    let under = |names: &[&str]| BTreeSet::from_iter(names.iter().map(|name| format!("media/{name}")));
    let used = under(&[
        "2024/05/beach.jpg",
        "2024/05/beach-scaled.jpg",
        "2024/05/beach-150x150.jpg",
        "2024/05/Größe.png",
        "2024/05/Größe-150x150.png",
        "2024/06/写真.jpg",
        "2024/06/team.jpg",
        "2024/06/team-300x200.jpg",
        "2024/06/team-768x512.jpg",
        "2024/06/team-768x512.jpg.webp",
        "2024/06/price list.pdf",
        "2024/06/logo-café.svg",
        "2024/index.php",
        "photos/used.jpg",
    ]);
    let abandoned = under(&[
        "2024/05/gone.jpg",
        "2024/05/gone-150x150.jpg",
        "2024/05/gone.jpg.webp",
        "2024/06/old list.pdf",
        "photos/stray.jpg",
    ]);
    app.put_old(&used | &abandoned).await;
    let row = GUIDE.lines().find(|line| line.starts_with("| WordPress")).unwrap();
    let summary = set_source(
        &app.offcut,
        "prod",
        &source(&format!("grace = '1s'\nderived = {}", row.split('`').nth(1).unwrap())),
    )
    .await;
    assert_says(&summary["warnings"], "wp_options has an engine with no snapshots");

    let is_due = async || (app.offcut.json("plan prod").await["totals"]["delete"] != 0).then_some(());
    eventually("the grace has passed", is_due).await;
    let (lost, run) = app.lost_in_a_run(0).await;
    assert_eq!((&lost, &run["files_trashed"]), (&abandoned, &json!(5)));
    app.offcut.ok(&format!("runs undo {} --yes", run["id"].as_str().unwrap())).await;
    assert_eq!(app.place.keys().await, &used | &abandoned);
}
