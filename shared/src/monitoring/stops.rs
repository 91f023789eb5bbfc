//! Announces the sites whose backups have stopped, once for each stop.

use serde_json::json;
use sqlx::PgConnection;

use super::health;
use crate::Result;
use crate::catalog::Catalog;
use crate::outbox::{EventType, NewEvent};
use crate::protocol::environment::Environment;

/// How many sites an event names.
const NAMED: usize = 100;

/// The ids of an environment's sites that have stopped.
pub struct Stops(Vec<i64>);

impl Stops {
    pub async fn find(catalog: &Catalog, environment: &Environment) -> Result<Self> {
        let stopped = health::stopped_sites(catalog, Some(environment.id)).await?;
        Ok(Self(stopped.into_iter().flat_map(|found| found.sites).collect()))
    }

    /// Writes an event if any of the sites had not stopped when this was last done.
    pub async fn announce(&self, tx: &mut PgConnection, environment: &Environment) -> Result<()> {
        let names: Vec<String> = sqlx::query_scalar(
            "WITH noted AS (
                 INSERT INTO stopped_sites VALUES ($1, $2) ON CONFLICT (environment_id) DO UPDATE SET sites = $2)
             SELECT name FROM sites WHERE id IN (
                 SELECT unnest($2::bigint[]) EXCEPT SELECT unnest(sites) FROM stopped_sites WHERE environment_id = $1)
             ORDER BY name",
        )
        .bind(environment.id)
        .bind(&self.0)
        .fetch_all(&mut *tx)
        .await?;
        if names.is_empty() {
            return Ok(());
        }
        let data = json!({
            "environment": environment.name, "count": names.len(), "sites": names[..names.len().min(NAMED)],
        });
        NewEvent::new(EventType::BackupsStopped, Some(environment.id), data).record(tx).await
    }
}
