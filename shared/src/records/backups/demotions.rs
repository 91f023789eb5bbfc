//! Done backups that are recorded again with another status. Such a backup fills no rule any more and soon expires,
//! so the audit log names it and whoever said so.

use serde_json::{Value, json};
use sqlx::PgConnection;

use super::rows::Row;
use crate::catalog::column;
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::{Result, audit};

/// How many backups an entry names. It counts them all.
const NAMED: usize = 10_000;

#[derive(Default)]
pub(super) struct Demotions {
    count: usize,
    named: Vec<Value>,
}

impl Demotions {
    /// Finds the demotions among rows that are about to be stored.
    pub async fn note(
        &mut self,
        tx: &mut PgConnection,
        environment: &Environment,
        rows: &[&Row<'_>],
    ) -> Result<()> {
        let not_done = Vec::from_iter(rows.iter().filter(|row| row.status != "done"));
        if not_done.is_empty() {
            return Ok(());
        }
        let demoted: Vec<(String, String, String)> = sqlx::query_as(
            "SELECT old.site, g.location, g.status FROM unnest($2::text[], $3::text[]) g (location, status), LATERAL (
                 SELECT (SELECT name FROM sites WHERE id = b.site_id) AS site, b.status FROM backups b
                 WHERE b.environment_id = $1 AND b.location = g.location AND b.origin = '' LIMIT 1 FOR NO KEY UPDATE) old
             WHERE old.status = 'done'",
        )
        .bind(environment.id)
        .bind(column(&not_done, |row| row.place.location.as_str()))
        .bind(column(&not_done, |row| row.status))
        .fetch_all(tx)
        .await?;
        self.count += demoted.len();
        for (site, location, status) in demoted.into_iter().take(NAMED - self.named.len()) {
            self.named.push(
                json!({ "site": site, "location": environment.root.shorten(&location), "status": status }),
            );
        }
        Ok(())
    }

    pub async fn audit(
        &self,
        tx: &mut PgConnection,
        environment: &Environment,
        principal: &str,
    ) -> Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        let detail = json!({ "count": self.count, "backups": self.named });
        audit::record(tx, Event::BackupsMarkedFailed, Some(environment), principal, detail).await
    }
}
