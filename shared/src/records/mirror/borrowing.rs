//! A new definition's first sync in a caller's transaction, so that it stands or falls with the caller's other changes.
//!
//! Nobody has looked at the source, so this vouches for nothing: its parts keep their histories, and what it no longer
//! names stays protected for the undo period.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{Mirror, TURNS, take_turn};
use crate::catalog::Transaction;
use crate::protocol::event::Event;
use crate::records::{source_parts, sources};
use crate::{Code, Result, audit};

impl Mirror {
    /// The receiver gets the transaction back once [`Self::commit`] has succeeded. Any failure rolls all of it back.
    pub async fn replace_in(
        mut tx: Transaction,
        lease: Duration,
        principal: &str,
        environment: i64,
        definition: Value,
    ) -> Result<(Self, oneshot::Receiver<Transaction>)> {
        // The sync that has the turn may need a row that the caller has locked. Postgres sees that deadlock only if
        // the waiting is done there.
        let wait = sqlx::query("SELECT pg_advisory_xact_lock($1, ($2::bigint % 2147483647)::integer)");
        wait.bind(TURNS).bind(environment).execute(&mut *tx).await?;
        take_turn(&mut tx, environment, lease).await?;
        let is_first = sources::find(&mut tx, environment).await?.is_none();
        let mut mirror = Self::begin(tx, environment, lease, is_first.then_some(principal)).await?;
        if let Some(fall) =
            source_parts::of(&mut mirror.tx, environment).await?.iter().find_map(|part| part.fall())
        {
            return Err(Code::SourceInDoubt.error_in(&mirror.environment.name, fall));
        }
        let store = sqlx::query(
            "INSERT INTO sources (environment_id, definition) VALUES ($1, $2)
             ON CONFLICT (environment_id) DO UPDATE SET definition = $2, set_at = now()",
        );
        store.bind(environment).bind(&definition).execute(&mut *mirror.tx).await?;
        let detail = json!({ "source": definition });
        audit::record(&mut mirror.tx, Event::SourceSet, Some(&mirror.environment), principal, detail).await?;
        let (lender, returned) = oneshot::channel();
        Ok((Self { definition, lender: Some(lender), ..mirror }, returned))
    }

    /// Commits a transaction of the mirror's own, or hands back a borrowed one, ready for another sync.
    pub(super) async fn end(mut self) -> Result<()> {
        let Some(lender) = self.lender else { return Ok(self.tx.commit().await?) };
        sqlx::query("DISCARD TEMP").execute(&mut *self.tx).await?;
        sqlx::query("SET LOCAL idle_in_transaction_session_timeout = '10min'").execute(&mut *self.tx).await?;
        lender.send(self.tx).map_err(|_| Code::Internal.error("nobody waits for the transaction"))
    }
}
