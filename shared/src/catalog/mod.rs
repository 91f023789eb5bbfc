//! The connection to the catalog in Postgres, which decides and remembers.

pub mod identity;
pub mod schema;

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use sqlx::pool::PoolConnection;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, PgConnection, PgPool, Postgres};
use tokio::sync::Mutex;

use crate::protocol::lease_term::LeaseTerm;
use crate::protocol::text;
use crate::{Code, Result, database_url};

pub type Transaction = sqlx::Transaction<'static, Postgres>;

const OLDEST_POSTGRES: u32 = 14;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A process that freezes inside a transaction loses its locks after its lease, or this if that is shorter.
const MIN_IDLE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Catalog {
    pool: PgPool,
    lease: Duration,
    /// When this process's last whole pass over the links on local disk began and ended.
    pub(crate) links_resolved: Arc<Mutex<Option<[DateTime<Utc>; 2]>>>,
}

impl Catalog {
    /// Connects to a migrated catalog.
    pub async fn open(url: &str, lease: LeaseTerm, connections: u32) -> Result<Self> {
        let lease = lease.duration();
        let (options, mut connection) = connect(url).await?;
        schema::require_migrated(&mut connection).await?;
        connection.close().await?;
        let idle = lease.max(MIN_IDLE_TIMEOUT).as_millis().to_string();
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_TIMEOUT * 2)
            .after_connect(move |connection, _| {
                // The lock is only safe under READ COMMITTED. The planner's settings keep batched probes on their
                // indexes, whatever size the tables had when they were last analysed. No statement runs for ever, and
                // none outlives its process.
                let settings = "SELECT set_config('search_path', 'offcut', false),
                    set_config('default_transaction_isolation', 'read committed', false),
                    set_config('idle_in_transaction_session_timeout', $1, false),
                    set_config('TimeZone', 'UTC', false),
                    set_config('plan_cache_mode', 'force_custom_plan', false),
                    set_config('random_page_cost', '1.1', false),
                    set_config('jit', 'off', false),
                    set_config('statement_timeout', '10min', false),
                    (SELECT set_config(name, '2s', false) FROM pg_settings WHERE name = 'client_connection_check_interval')";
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
        Ok(Box::pin(self.pool.begin()).await?)
    }

    /// A transaction that may wait on a slow file or source between its statements.
    pub async fn begin_bulk(&self) -> Result<Transaction> {
        let mut tx = self.begin().await?;
        sqlx::query("SET LOCAL idle_in_transaction_session_timeout = '10min'").execute(&mut *tx).await?;
        Ok(tx)
    }

    pub async fn connection(&self) -> Result<PoolConnection<Postgres>> {
        // The future holds all that opening a connection needs. Unboxed, that would be in every caller's stack frame.
        Ok(Box::pin(self.pool.acquire()).await?)
    }

    /// The database's clock, which is the only one that decides anything.
    pub async fn now(&self) -> Result<DateTime<Utc>> {
        now(&mut *self.connection().await?).await
    }
}

pub(crate) async fn now(connection: &mut PgConnection) -> Result<DateTime<Utc>> {
    Ok(sqlx::query_scalar("SELECT clock_timestamp()").fetch_one(connection).await?)
}

/// Makes one connection directly, because a pool would hide the cause of a failure behind its own timeout.
async fn connect(url: &str) -> Result<(PgConnectOptions, PgConnection)> {
    let options = database_url::postgres(url)
        .map_err(|cause| Code::InvalidInput.error(format!("the database URL {cause}")))?;
    let cause = match tokio::time::timeout(CONNECT_TIMEOUT, options.connect()).await {
        Ok(Ok(connection)) => return require_supported(&connection).map(|()| (options, connection)),
        Ok(Err(error)) => {
            error.as_database_error().map_or_else(|| error.to_string(), |e| e.message().to_owned())
        }
        Err(_) => format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs()),
    };
    Err(Code::CatalogUnavailable.error(format!(
        "cannot connect to Postgres at {} ({cause}): check that it is running, and OFFCUT_DATABASE_URL",
        text::address(url)
    )))
}

fn require_supported(connection: &PgConnection) -> Result<()> {
    match connection.server_version_num().map(|number| number / 10_000) {
        Some(version @ ..OLDEST_POSTGRES) => Err(Code::ServerUnsupported.error(format!(
            "the catalog is on Postgres {version}, and Offcut needs {OLDEST_POSTGRES} or later: upgrade it"
        ))),
        _ => Ok(()),
    }
}

/// One column of a batch, as an array to bind.
pub(crate) fn column<'a, R, T>(rows: &'a [R], field: impl Fn(&'a R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}

/// A run often follows an import at once, long before autovacuum has seen the new rows.
pub(crate) async fn analyse_after(tx: &mut PgConnection, added: u64) -> Result<()> {
    // Fewer new rows than this cannot mislead the query planner for long.
    if added >= 5000 {
        sqlx::query("ANALYZE (SKIP_LOCKED) sites, backups, tables, uses").execute(tx).await?;
    }
    Ok(())
}
