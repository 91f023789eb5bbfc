//! The checkpoint: how far an environment's audit log has been exported.

use chrono::{DateTime, SubsecRound, TimeDelta, Utc};
use serde_json::json;

use crate::catalog::{self, Catalog};
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::records::environments::{self, RowLock};
use crate::{Code, Result, audit};

/// The latest time at which an export that starts now is sure to be whole. An entry bears the time at which its
/// transaction began, so a newer one may not be visible yet.
pub fn settled_by(now: DateTime<Utc>) -> DateTime<Utc> {
    (now - TimeDelta::hours(1)).trunc_subsecs(0)
}

/// Notes that every entry from `since` up to `until` is in an export. An export that would leave a gap is refused.
pub async fn note(
    catalog: &Catalog,
    principal: &str,
    id: i64,
    since: Option<DateTime<Utc>>,
    until: DateTime<Utc>,
) -> Result<Environment> {
    let mut tx = catalog.begin().await?;
    let mut environment = environments::locked(&mut tx, id, RowLock::Settings).await?;
    if since > environment.history_exported_until {
        let cause = "the entries before this export are in no earlier one: start at the checkpoint, or at the beginning";
        return Err(Code::InvalidInput.error_in("since", cause));
    }
    if until > settled_by(catalog::now(&mut tx).await?) {
        let cause =
            "a checkpoint must be at least an hour old, since newer entries may still be on their way";
        return Err(Code::InvalidInput.error_in("until", cause));
    }
    if Some(until) > environment.history_exported_until {
        environment.history_exported_until = Some(until);
        let advance = sqlx::query("UPDATE environments SET history_exported_until = $2 WHERE id = $1");
        advance.bind(id).bind(until).execute(&mut *tx).await?;
        let detail = json!({ "since": since, "until": until });
        audit::record(&mut tx, Event::HistoryExported, Some(&environment), principal, detail).await?;
    }
    tx.commit().await?;
    Ok(environment)
}
