//! Sources and `prune`, on the built binary.

mod chains;
mod files;
mod guides;
mod keepers;
mod listing;
mod prune;
mod references;
mod releases;
mod tables;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use sqlx::{AssertSqlSafe, MySqlPool, PgPool, Row};
use tokio::sync::OnceCell;

use crate::harness::instance::Instance;
use crate::harness::place::Place;
use crate::harness::proxy::{Fate, Proxy};
use crate::harness::servers::{fresh_database, fresh_mysql_database, fresh_name};

pub const HOSTING: &str = r#"[database]
url_env = "WEBSITE_DATABASE_URL"

[sites]
table = "sites"
id = "id"
policy = "edition"
policies = { 1 = "express", 2 = "pro" }

[backups]
table = "site_backups"
id = "id"
site = "site_id"
taken_at = "timestamp"
location = "backups/{site_id}/{file_name}"
status = "status"
done = ["done"]
"#;

/// The user's own database.
#[derive(Clone)]
pub struct Theirs {
    pub url: String,
    pool: Pool,
}

#[derive(Clone)]
enum Pool {
    Postgres(PgPool),
    MySql(MySqlPool),
}

impl Theirs {
    pub async fn postgres() -> Self {
        let url = fresh_database().await;
        Self { pool: Pool::Postgres(PgPool::connect(&url).await.unwrap()), url }
    }

    pub async fn mysql() -> Self {
        let url = fresh_mysql_database().await;
        Self { pool: Pool::MySql(MySqlPool::connect(&url).await.unwrap()), url }
    }

    pub fn is_mysql(&self) -> bool {
        matches!(self.pool, Pool::MySql(_))
    }

    /// The URL of a new account that may read all of this database, and nothing else.
    pub async fn reader(&self) -> String {
        let (user, mut url) = (fresh_name(), reqwest::Url::parse(&self.url).unwrap());
        let (account, database) = (format!("{user}@'127.0.0.1'"), &url.path()[1..]);
        self.run(&match self.pool {
            Pool::Postgres(_) => format!(
                "CREATE ROLE {user} LOGIN PASSWORD 'x'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO {user};
                 ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {user}; ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO {user}"
            ),
            Pool::MySql(_) => format!("CREATE USER {account} IDENTIFIED BY 'x'; GRANT SELECT ON {database}.* TO {account}"),
        })
        .await;
        url.set_username(&user).and(url.set_password(Some("x"))).unwrap();
        url.into()
    }

    /// Runs a statement with one value, which it names as `?`.
    pub async fn run_with(&self, sql: &str, value: &str) {
        let ran = match &self.pool {
            Pool::Postgres(pool) => {
                sqlx::query(AssertSqlSafe(sql.replace('?', "$1"))).bind(value).execute(pool).await.map(drop)
            }
            Pool::MySql(pool) => sqlx::query(AssertSqlSafe(sql)).bind(value).execute(pool).await.map(drop),
        };
        ran.unwrap();
    }

    /// Names are written in double quotes for both.
    pub async fn run(&self, sql: &str) {
        let ran = match &self.pool {
            Pool::Postgres(pool) => sqlx::raw_sql(AssertSqlSafe(sql)).execute(pool).await.map(drop),
            Pool::MySql(pool) => {
                sqlx::raw_sql(AssertSqlSafe(sql.replace('"', "`"))).execute(pool).await.map(drop)
            }
        };
        ran.unwrap();
    }

    pub async fn texts(&self, sql: &str) -> BTreeSet<String> {
        let texts: Result<Vec<String>, _> = match &self.pool {
            Pool::Postgres(pool) => sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(pool).await,
            Pool::MySql(pool) => {
                sqlx::query_scalar(AssertSqlSafe(sql.replace('"', "`"))).fetch_all(pool).await
            }
        };
        texts.unwrap().into_iter().collect()
    }

    /// Every value of a table, as the server sends it in binary.
    pub async fn snapshot(&self, table: &str) -> BTreeSet<Vec<Option<Vec<u8>>>> {
        fn values<R: Row>(
            rows: Vec<R>,
            bytes: impl Fn(&R, usize) -> Option<Vec<u8>>,
        ) -> BTreeSet<Vec<Option<Vec<u8>>>> {
            rows.iter().map(|row| (0..row.len()).map(|at| bytes(row, at)).collect()).collect()
        }
        let query = AssertSqlSafe(format!("SELECT * FROM {table}"));
        match &self.pool {
            Pool::Postgres(pool) => values(sqlx::query(query).fetch_all(pool).await.unwrap(), |row, at| {
                row.try_get_unchecked(at).unwrap()
            }),
            Pool::MySql(pool) => values(sqlx::query(query).fetch_all(pool).await.unwrap(), |row, at| {
                row.try_get_unchecked(at).unwrap()
            }),
        }
    }

    /// The tables that [`HOSTING`] describes.
    pub async fn create_hosting(&self) {
        let time = if self.is_mysql() { "datetime" } else { "timestamp" };
        self.run(&format!(
            r#"CREATE TABLE sites (id int PRIMARY KEY, edition int);
            CREATE TABLE site_backups (id int PRIMARY KEY, site_id int, "timestamp" {time}, file_name varchar(100),
                status varchar(20), note varchar(20))"#
        ))
        .await;
    }

    /// An express site with `new.tar` from yesterday, and `old-ID.tar`, from years ago, for each id.
    pub async fn add_site(&self, place: &Place, site: u32, old: &[u32]) {
        let yesterday = (chrono::Utc::now() - chrono::Days::new(1)).format("%F %T");
        let mut rows = vec![format!("({site}000, {site}, '{yesterday}', 'new.tar', 'done', NULL)")];
        rows.extend(
            old.iter().map(|id| format!("({id}, {site}, '2020-01-{id:02}', 'old-{id}.tar', 'done', NULL)")),
        );
        self.run(&format!(
            "INSERT INTO sites VALUES ({site}, 1); INSERT INTO site_backups VALUES {}",
            rows.join(",")
        ))
        .await;
        let names = old.iter().map(|id| format!("old-{id}")).chain(["new".into()]);
        place.put_many(names.map(|name| format!("backups/{site}/{name}.tar")), "data").await;
    }

    /// The keys that the rows of `site_backups` name.
    pub async fn archives(&self) -> BTreeSet<String> {
        self.texts("SELECT concat('backups/', site_id, '/', file_name) FROM site_backups").await
    }
}

/// An installation whose working directory has this folder.
pub async fn beside(folder: &str) -> (Instance, Place) {
    let (offcut, place) = (Instance::new().await, Place::disk());
    std::os::unix::fs::symlink(place.root(), offcut.dir.join(folder)).unwrap();
    (offcut, place)
}

pub async fn set_source(offcut: &Instance, environment: &str, source: &str) -> Value {
    std::fs::write(offcut.dir.join("source.toml"), source).unwrap();
    offcut.json(&format!("source set {environment} --file source.toml")).await
}

/// An installation whose environment `prod` has no source yet, but the variable for one.
pub async fn instance_on(theirs: &Theirs, place: &Place) -> Instance {
    let offcut = Instance::new().await;
    offcut.set("WEBSITE_DATABASE_URL", &theirs.url);
    offcut.create("prod", place, "--brake off").await;
    offcut
}

/// The same, reaching its bucket through a proxy.
async fn instance_behind_proxy(place: &Place) -> (Instance, Proxy) {
    let (offcut, proxy) = (Instance::new().await, Proxy::before(place).await);
    offcut.create_at("prod", place, &place.root(), proxy.reroute(place.options()), "--brake off").await;
    (offcut, proxy)
}

/// Makes a change once the sweep has nominated, and before the delete job has measured anything.
async fn after_the_sweep<F>(offcut: &Instance, proxy: &Proxy, change: impl Fn() -> F + Send + Sync + 'static)
where
    F: Future<Output = ()> + Send,
{
    let shared = Arc::new((offcut.catalog().await, OnceCell::new(), change));
    proxy.decide(move |_| {
        let shared = Arc::clone(&shared);
        async move {
            let (catalog, once, change) = &*shared;
            let swept = sqlx::query_scalar("SELECT EXISTS (SELECT FROM deletions WHERE state = 'nominated')");
            if swept.fetch_one(catalog.pool()).await.unwrap() {
                once.get_or_init(change).await;
            }
            Fate::Pass
        }
    });
}

/// The locations that a plan gives this action.
pub fn with_action(plan: &Value, action: &str) -> BTreeSet<String> {
    let items = plan["items"].as_array().unwrap().iter().filter(|item| item["action"] == action);
    items.map(|item| item["location"].as_str().unwrap().to_owned()).collect()
}

pub fn set_of<const N: usize>(keys: [&str; N]) -> BTreeSet<String> {
    keys.into_iter().map(String::from).collect()
}

#[track_caller]
pub fn assert_says(notes: &Value, words: &str) {
    let says = notes.as_array().unwrap().iter().any(|note| note.as_str().unwrap().contains(words));
    assert!(says, "nothing says {words:?} in {notes:#}");
}
