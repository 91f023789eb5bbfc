//! The events that tell other programs how a run went.

use serde_json::json;
use sqlx::PgConnection;
use uuid::Uuid;

use super::runs::{self, Run, RunState};
use crate::Result;
use crate::outbox::{EventType, NewEvent, publishing};
use crate::protocol::Audience;

/// How many warnings, and how many failures, an event carries. Redis keeps thousands of events in memory.
const NOTES: usize = 10;

/// A receiver may belong to one environment, so it is told only what a tenant is.
fn event(kind: EventType, run: Run) -> NewEvent {
    let mut run = run.shown_to(Audience::Tenant);
    run.warnings.truncate(NOTES);
    run.failures.truncate(NOTES);
    NewEvent { run: Some(run.id), ..NewEvent::new(kind, Some(run.environment_id), json!(run)) }
}

fn outcome_of(run: Run) -> NewEvent {
    event(if run.state == RunState::Held { EventType::RunHeld } else { EventType::RunEnded }, run)
}

/// Announces a run that this transaction has ended, cancelled or held.
pub(super) async fn outcome(tx: &mut PgConnection, run: Uuid) -> Result<()> {
    outcome_of(runs::read(tx, run).await?).record(tx).await
}

/// Puts a run's outcome on the stream again, for a caller who has not seen it.
pub(super) async fn outcome_again(tx: &mut PgConnection, run: Run) -> Result<()> {
    if publishing::repeat_outcome(tx, run.id).await? {
        return Ok(());
    }
    NewEvent { is_for_webhooks: false, ..outcome_of(run) }.record(tx).await
}

/// Announces that a run which this transaction has closed did not find some of the backups that it keeps.
pub(super) async fn missing_backups(tx: &mut PgConnection, run: &Run) -> Result<()> {
    if run.missing == 0 {
        return Ok(());
    }
    event(EventType::BackupsMissing, runs::read(tx, run.id).await?).record(tx).await
}
