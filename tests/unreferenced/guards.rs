//! Files that stay although no column names them.

use super::*;

#[tokio::test]
async fn a_folder_with_nothing_in_use_stays_until_it_is_listed_as_abandoned() {
    let app = App::new().await;
    let avatars = ["media/avatars/1.jpg", "media/avatars/2.jpg"];
    app.put_old(avatars).await;
    app.mention("the file photo1.jpg is elsewhere").await;
    app.set("").await;
    let (lost, run) = app.lost_in_a_run(0).await;
    assert_eq!(lost, set_of([UNUSED]));
    assert_says(&run["warnings"], "no file in avatars/ is in use, so its names may be built from ids");
    assert!(app.offcut.ok("why prod media/avatars/2.jpg").await.contains("list it in `abandoned`"));
    app.set("abandoned = ['avatars']").await;
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([avatars[1]]));
}

#[tokio::test]
async fn a_namesake_does_not_vouch_for_a_folder_and_a_playlist_keeps_its_directory() {
    let app = App::new().await;
    let old = ["avatars/1.jpg", "avatars/index.php", "avatars/used.jpg", "photos/v/a.m3u8", "photos/v/0.ts"];
    app.put_old(old.map(|name| format!("media/{name}"))).await;
    app.put_old(["media/photos/cover.jpg"]).await;
    app.mention("/index.php?v=a.m3u8&poster=cover.jpg").await;
    let summary = app.set("derived = 'media/{stem}-*'\nexclude = ['Static', 'cover.*']").await;
    for words in ["`derived` links no file", "`exclude` has \"Static\", which matches no file"] {
        assert_says(&summary["warnings"], words);
    }
    assert!(!summary["warnings"].to_string().contains("cover.*"));
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([UNUSED]));

    let file = source("[iceberg]\ncatalog = 'sql'");
    std::fs::write(app.offcut.dir.join("source.toml"), file).unwrap();
    app.offcut.fails(2, "source set prod --file source.toml", "write search = true or search = false").await;
}

#[tokio::test]
async fn young_held_excluded_and_linked_files_stay_with_their_families_and_so_do_tables() {
    let app = App::new().await;
    let old = [
        "young.jpg",
        "held.jpg",
        "held-1.jpg",
        "static/a.jpg",
        "target.jpg",
        "target-1.jpg",
        ".htaccess",
        "rewritten.jpg",
        "delta/part-0.parquet",
        "delta/_delta_log/0.json",
        "ice/data/0.parquet",
        "ice/metadata/v1.metadata.json",
    ];
    app.put_old(old.map(|name| format!("media/photos/{name}"))).await;
    app.put_old(["outside.jpg", "media-2/outside.jpg"]).await;
    app.place.put("media/photos/young-1.jpg", "data").await;
    std::os::unix::fs::symlink("target.jpg", format!("{}/media/photos/link.jpg", app.place.root())).unwrap();
    app.offcut.ok("hold add prod media/photos/held-1.jpg --reason case").await;
    app.set("derived = ['{dir}/{stem}-*.{ext}']\nexclude = ['static']").await;
    app.place.put_aged("media/photos/rewritten.jpg", "other data", Utc::now() - Days::new(90)).await;
    assert_eq!(app.lost_in_a_run(0).await.0, set_of([UNUSED]));
    let why = app.offcut.ok("why prod media/photos/held.jpg").await;
    assert!(why.contains("it goes with media/photos/held-1.jpg") && why.contains("has a hold"), "{why}");
}

#[tokio::test]
async fn no_other_environment_or_command_deletes_under_the_prefix() {
    let app = App::new().await;
    app.put_old(["known.tar", "loose.tar"]).await;
    app.offcut.create("other", &app.place, "").await;
    set_source(&app.offcut, "prod", &source("")).await;
    for environment in ["other", "prod"] {
        app.offcut.ok(&format!("backup add {environment} s known.tar --taken-at 2026-01-01")).await;
        app.offcut.ok(&format!("backup unrecorded {environment} --prefix . --delete --yes")).await;
    }
    assert_eq!(app.keys().await, set_of([USED, UNUSED, "known.tar"]));
}

#[tokio::test]
async fn a_mistake_in_the_part_is_refused_with_its_line() {
    let app = App::new().await;
    let database = "database.url_env = 'APP_DATABASE_URL'\n";
    for (file, cause) in [
        (source("grace = '0s'"), "line 4: `grace` is the time between two searches"),
        (source("derived = ['{dir}/*.png']"), "line 4: the pattern \"{dir}/*.png\" needs {stem} or {name}"),
        (source("skips = ['a']"), "line 4: unknown field `skips`"),
        (source("search = false"), "line 4: with search = false only references count"),
        (source("").replace("'media'", "'../media'"), "line 3: \"../media\" has a `.` or `..` part"),
        (format!("{database}[unreferenced]"), "line 2: [unreferenced] needs `prefix`"),
        (source("").replace(database, ""), "line 1: [unreferenced] needs a [database]"),
        ("[iceberg]\ncatalog = 'rest'".into(), "a REST catalog needs `uri`"),
        (
            "[[iceberg]]\ncatalog = 'rest'\nuri = 'https://a:secret@127.0.0.1'".into(),
            "line 3: `uri` is an http or https address",
        ),
        ("[iceberg]\ncatalog = 'glue'".into(), "line 2: unknown variant `glue`"),
    ] {
        std::fs::write(app.offcut.dir.join("source.toml"), file).unwrap();
        app.offcut.fails(2, "source set prod --file source.toml", cause).await;
    }
}
