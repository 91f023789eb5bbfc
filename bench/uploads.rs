//! The search for uploads that nothing refers to.

use std::collections::BTreeSet;
use std::fs;

use chrono::{Days, Utc};
use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::Bench;
use crate::bucket::Seeded;
use crate::data::RUN;
use crate::figures::{Row, timed};
use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::servers::fresh_database_on;
use crate::harness::synthetic::Synthetic;

const SOURCE: &str = "database.url_env = 'THEIRS'\nunreferenced.prefix = 'media'";

async fn fill(url: &str, statements: String) {
    let mut theirs = PgConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut theirs).await.unwrap();
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut theirs).await.unwrap();
}

async fn set_source(offcut: &Instance, url: &str) {
    offcut.set("THEIRS", url);
    fs::write(offcut.dir.join("source.toml"), SOURCE).unwrap();
    offcut.ok("source set prod --file source.toml").await;
}

/// Each row has a title, and names one object in a path or, every fifth, in HTML. One row in a hundred names none.
pub async fn millions(bench: &Bench) {
    let mut row =
        Row::new("A search of as many rows as there are objects, 1% of them unused, on an imitation of S3");
    let (seeded, mut medians) = (Seeded::with(&[]).await, Vec::new());
    for count in [500_000_u64, 5_000_000] {
        let (offcut, url) = (seeded.instance(bench).await, fresh_database_on(&bench.postgres).await);
        let key = |n: u64| format!("media/f{}/img-{:010}.jpg", n % 47, n * 7919 % 9_999_999_967);
        let bucket = Synthetic::behind(&seeded.proxy, (1..=count).map(key));
        let statements = format!(
            "CREATE UNLOGGED TABLE posts AS SELECT n, 'The post with the number ' || n AS title,
                 CASE WHEN n % 5 <> 0 THEN path END AS image,
                 CASE WHEN n % 5 = 0 AND n % 100 <> 0 THEN '<p>Look: <img src=\"/media/' || path || '?w=640&amp;q=80\"></p>' END AS body
             FROM generate_series(1::bigint, {count}) n,
                 format('f%s/img-%s.jpg', n % 47, lpad((n * 7919 % 9999999967)::text, 10, '0')) path"
        );
        fill(&url, statements).await;
        set_source(&offcut, &url).await;
        let mut samples = Vec::new();
        for _ in 0..bench.rounds {
            seeded.proxy.take_log();
            samples.push(seeded.counted(timed(&offcut, "offcut plan prod").await.0));
            row.add(&format!("plan, {count}"), samples[samples.len() - 1]);
        }
        assert_eq!(offcut.count("SELECT count(*) FROM unused_files").await as u64, count / 100);
        let size = "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables";
        println!("With {count} objects, the catalog's tables take {} kB.", offcut.count(size).await / 1000);
        offcut.a_week_passes().await;
        row.add(&format!("run that deletes, {count}"), seeded.counted(timed(&offcut, RUN).await.0));
        let left = std::mem::take(&mut bucket.lock().unwrap().keys);
        assert!(
            left.len() as u64 == count - count / 100
                && (100..=count).step_by(100).all(|n| !left.contains(&key(n)))
        );
        assert!(samples.iter().all(|sample| sample.peak_mb < Some(500.0)), "a plan took 500 MB");
        samples.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        medians.push(samples[samples.len() / 2].seconds);
    }
    assert!(medians[1] < 300.0 && medians[1] <= medians[0] * 12.0, "the plans took {medians:?} seconds");
}

/// Of every 20 files, 16 are in a file field, 2 in a JSON field, 1 in rich text, and 1 is abandoned.
pub async fn beside_django_unused_media(bench: &Bench) {
    const MANAGE: &str = "unreferenced/django_site/manage.py";
    let mut row = Row::new("Clean 100,000 uploads of a Django project, 5,000 of them abandoned, local");
    let (offcut, place, url) =
        (bench.instance().await, Place::disk(), fresh_database_on(&bench.postgres).await);
    std::os::unix::fs::symlink(place.root(), offcut.dir.join("storage")).unwrap();
    offcut.set("DJANGO_DATABASE_URL", &url);
    offcut.set("MORE_APPS", "django_unused_media");
    offcut.python(&format!("{MANAGE} migrate --run-syncdb")).await;
    let statements = "INSERT INTO shop_product (photo, manual, gallery, description)
        SELECT CASE WHEN n % 20 > 3 THEN path ELSE '' END, '', CASE WHEN n % 20 IN (2, 3) THEN jsonb_build_array(path) ELSE '[]' END,
               CASE WHEN n % 20 = 1 THEN '<img src=\"/media/' || path || '\">' ELSE 'A product.' END
        FROM generate_series(1, 100000) n, format('photos/%s/picture-%s.png', n % 97, n) path";
    fill(&url, statements.into()).await;
    let key = |n: u32| format!("media/photos/{}/picture-{n}.png", n % 97);
    let all = BTreeSet::from_iter((1..=100_000).map(key));
    let abandoned = BTreeSet::from_iter((20..=100_000).step_by(20).map(key));
    offcut.create("prod", &place, "").await;

    let peer = Instance::python_line(&format!("{MANAGE} cleanup_unused_media --noinput --verbosity 0"));
    for round in 0..bench.rounds {
        for (name, line) in [("offcut", RUN), ("django-unused-media", &peer)] {
            for key in &all - &place.keys().await {
                place.put_aged(&key, "", Utc::now() - Days::new(90)).await;
            }
            set_source(&offcut, &url).await;
            offcut.a_week_passes().await;
            crate::data::lift_fences(&offcut).await;
            row.add(name, timed(&offcut, line).await.0);
            let gone = &all - &place.keys().await;
            assert!(gone.is_superset(&abandoned) && (name != "offcut" || gone == abandoned));
            if round == 0 {
                println!(
                    "{name} deleted every abandoned file, and {} that were in use.",
                    gone.len() - abandoned.len()
                );
            }
        }
    }
}
