//! The interface that every front end calls, and the connections behind it.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use offcut_shared::Result;
use offcut_shared::access::tokens::Token;
use offcut_shared::catalog::{Catalog, schema};
use offcut_shared::protocol::lease_term::LeaseTerm;
use offcut_shared::queue::delivery::Queue;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// Jobs that one process does at once, unless it is told otherwise.
pub const CONCURRENCY: usize = 4;

/// Where Postgres and Redis are. A URL that is not set holds the error to give when that server is needed.
#[derive(Clone)]
pub struct Servers {
    pub database_url: Result<String>,
    pub redis_url: Result<String>,
    pub lease: LeaseTerm,
}

impl Servers {
    /// Creates or upgrades the schema, and gives its versions before and after.
    pub async fn migrate(&self) -> Result<(i64, i64)> {
        schema::migrate(&self.database_url.clone()?).await
    }

    /// Opens the catalog with enough connections for `jobs` at once. Redis is connected at its first use.
    pub async fn connect(&self, principal: &str, jobs: usize) -> Result<Operations> {
        Ok(Operations {
            catalog: Catalog::open(&self.database_url.clone()?, self.lease, jobs as u32 * 2 + 2).await?,
            principal: principal.into(),
            token: None,
            servers: self.clone().into(),
            queue: Arc::default(),
            background: None,
        })
    }
}

/// What one caller may ask for. A token confines the caller to its environment, and its role is checked by the
/// front end that accepted it.
#[derive(Clone)]
pub struct Operations {
    pub(crate) catalog: Catalog,
    /// The caller's name in the audit log.
    pub(crate) principal: String,
    pub(crate) token: Option<Token>,
    pub(crate) servers: Arc<Servers>,
    queue: Arc<OnceCell<Queue>>,
    background: Option<(TaskTracker, CancellationToken)>,
}

impl Operations {
    /// Has runs sent to Redis in these tasks, so that a server answers at once even while Redis is down.
    pub fn dispatching_in(self, tasks: TaskTracker, stop: CancellationToken) -> Self {
        Self { background: Some((tasks, stop)), ..self }
    }

    /// Applies this release's migrations, and gives the schema's versions before and after.
    pub async fn migrate(&self) -> Result<(i64, i64)> {
        self.servers.migrate().await
    }

    /// The catalog's time, by which everything is decided.
    pub async fn now(&self) -> Result<DateTime<Utc>> {
        self.catalog.now().await
    }

    /// Connects to Redis. A run that is started afterwards is sent there before the call returns.
    pub async fn require_queue(&self) -> Result<()> {
        self.queue().await.map(drop)
    }

    pub(crate) async fn queue(&self) -> Result<&Queue> {
        let url = self.servers.redis_url.clone()?;
        self.queue.get_or_try_init(|| Queue::connect(&url)).await
    }

    /// Sends the recorded jobs to Redis. Any scheduler or worker sends those that this call leaves.
    pub(crate) async fn dispatch(&self) -> Result<()> {
        if let (Some((tasks, stop)), Ok(_)) = (&self.background, &self.servers.redis_url) {
            let this = self.clone();
            tasks.spawn(stop.clone().run_until_cancelled_owned(async move {
                if let Err(error) = async { this.queue().await?.dispatch(&this.catalog).await }.await {
                    tracing::warn!(
                        "A run is recorded, and waits for a scheduler or worker to send it: {error}"
                    );
                }
            }));
        } else if let Some(queue) = self.queue.get() {
            queue.dispatch(&self.catalog).await?;
        }
        Ok(())
    }
}
