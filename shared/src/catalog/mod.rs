//! The catalog in Postgres, which decides and remembers. There is one file of SQL for each noun.

pub mod audit;
pub mod backups;
pub mod calls;
pub mod confinement;
pub mod deletions;
pub mod endings;
pub mod environments;
pub mod fences;
pub mod health;
pub mod heartbeats;
pub mod history;
pub mod holds;
pub mod jobs;
pub mod leases;
pub mod links;
pub mod mirror;
pub mod paging;
pub mod policies;
pub mod positions;
pub mod progress;
pub mod rates;
pub mod registrations;
pub mod releases;
pub mod roots;
pub mod runs;
pub mod scans;
pub mod schema;
pub mod sites;
pub mod sources;
pub mod tables;
pub mod tokens;
pub mod upkeep;
pub mod uses;

use std::{str::FromStr, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use sqlx::{
    ConnectOptions, Connection, PgConnection, PgPool, Postgres,
    pool::PoolConnection,
    postgres::{PgConnectOptions, PgPoolOptions},
};

use tokio::sync::Mutex;

use crate::{Error, Result, text};

pub type Transaction = sqlx::Transaction<'static, Postgres>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A process that freezes inside a transaction loses its locks after its lease, or this if that is shorter.
const MIN_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Catalog {
    pool: PgPool,
    lease: Duration,
    /// When this process last began a pass over the links on local disk that it finished.
    links_resolved: Arc<Mutex<Option<links::Pass>>>,
}

impl Catalog {
    /// Connects to a migrated catalog. `lease` is how long a silent worker keeps a job.
    pub async fn open(url: &str, lease: Duration, connections: u32) -> Result<Self> {
        let (options, mut connection) = connect(url).await?;
        schema::require_migrated(&mut connection).await?;
        connection.close().await?;
        let idle = lease.max(MIN_IDLE_TIMEOUT).as_millis().to_string();
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_TIMEOUT * 2)
            .after_connect(move |connection, _| {
                // The lock's argument needs READ COMMITTED. The rest keeps batched probes on their indexes,
                // whatever size the tables had when a statement was prepared or last analysed.
                let settings = "SELECT set_config('search_path', 'offcut', false),
                    set_config('default_transaction_isolation', 'read committed', false),
                    set_config('idle_in_transaction_session_timeout', $1, false),
                    set_config('TimeZone', 'UTC', false),
                    set_config('plan_cache_mode', 'force_custom_plan', false),
                    set_config('random_page_cost', '1.1', false),
                    set_config('jit', 'off', false)";
                let query = sqlx::query(settings).bind(idle.clone());
                Box::pin(async move { query.execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options);
        Ok(Self { pool, lease, links_resolved: Arc::default() })
    }

    pub fn pool(&self) -> &PgPool {
        &self.pool
    }

    pub fn lease(&self) -> Duration {
        self.lease
    }

    pub async fn begin(&self) -> Result<Transaction> {
        Ok(self.pool.begin().await?)
    }

    /// A transaction that may wait on a slow file or source between its statements.
    pub async fn begin_bulk(&self) -> Result<Transaction> {
        let mut tx = self.begin().await?;
        sqlx::query("SET LOCAL idle_in_transaction_session_timeout = '10min'").execute(&mut *tx).await?;
        Ok(tx)
    }

    pub async fn connection(&self) -> Result<PoolConnection<Postgres>> {
        Ok(self.pool.acquire().await?)
    }

    /// The database's clock, which is the only one that decides anything.
    pub async fn now(&self) -> Result<DateTime<Utc>> {
        now(&mut *self.connection().await?).await
    }
}

async fn now(connection: &mut PgConnection) -> Result<DateTime<Utc>> {
    Ok(sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(connection).await?)
}

/// One connection, made directly, because a pool would hide the cause behind its own timeout.
async fn connect(url: &str) -> Result<(PgConnectOptions, PgConnection)> {
    let options = PgConnectOptions::from_str(url)
        .ok()
        .filter(|_| url.starts_with("postgres"))
        .ok_or_else(|| {
            Error::Invalid(
                "the database URL is malformed: write postgres://USER:PASSWORD@HOST:PORT/DATABASE".into(),
            )
        })?
        .application_name("offcut")
        .disable_statement_logging();
    let cause = match tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await {
        Ok(Ok(connection)) => return Ok((options, connection)),
        Ok(Err(error)) => {
            error.as_database_error().map_or_else(|| error.to_string(), |e| e.message().to_owned())
        }
        Err(_) => format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()),
    };
    Err(Error::Unavailable(format!(
        "cannot connect to Postgres at {} ({cause}): check that it is running, and OFFCUT_DATABASE_URL",
        text::address(url)
    )))
}

/// Declares an enum that is spelled in snake case in SQL, in JSON and on the command line.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, sqlx::Type, utoipa::ToSchema)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[sqlx(type_name = "text", rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case", ascii_case_insensitive)]
        pub enum $name { $($body)* }
    };
}
pub(crate) use named_enum;

/// One column of a batch, as an array to bind.
fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
