//! The events that each webhook has yet to receive, and when each is tried next.

use std::time::Duration;

use super::OutboxEvent;
use super::webhooks::{self, Webhook};
use crate::Result;
use crate::catalog::Catalog;

/// How long a receiver has to answer.
pub const TIMEOUT: Duration = Duration::from_secs(10);

const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

#[derive(sqlx::FromRow)]
pub struct Delivery {
    webhook_id: i64,
    event_number: i64,
    /// This attempt is counted too.
    attempts: i32,
    #[sqlx(flatten)]
    pub event: OutboxEvent,
}

/// Each wait is three times the one before, up to an hour.
fn wait_after(attempts: i32) -> Duration {
    (FIRST_WAIT * 3_u32.pow(attempts.clamp(1, 10) as u32 - 1)).min(LONGEST_WAIT)
}

/// The ids of the webhooks that have a delivery due.
pub async fn webhooks_due(catalog: &Catalog) -> Result<Vec<i64>> {
    let due = "SELECT id FROM webhooks w
        WHERE EXISTS (SELECT FROM webhook_deliveries WHERE webhook_id = w.id AND due_at <= now())";
    Ok(sqlx::query_scalar(due).fetch_all(catalog.pool()).await?)
}

/// Takes the delivery that has been due for longest, with the webhook's present settings. If this process dies, the
/// delivery falls due again by itself.
pub async fn take(catalog: &Catalog, webhook: i64) -> Result<Option<(Webhook, Delivery)>> {
    let query = sqlx::query_as(
        "WITH taken AS (
             UPDATE webhook_deliveries SET attempts = attempts + 1, due_at = now() + make_interval(secs => $2),
                 first_tried_at = coalesce(first_tried_at, now())
             WHERE webhook_id = $1 AND event_number = (
                 SELECT event_number FROM webhook_deliveries WHERE webhook_id = $1 AND due_at <= now()
                 ORDER BY due_at, event_number LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
             RETURNING *)
         SELECT * FROM taken JOIN events ON number = event_number",
    );
    let query = query.bind(webhook).bind(catalog.lease().min(TIMEOUT * 2).as_secs_f64());
    let Some(delivery) = query.fetch_optional(catalog.pool()).await? else { return Ok(None) };
    Ok(webhooks::by_id(catalog, webhook).await?.map(|webhook| (webhook, delivery)))
}

impl Delivery {
    pub async fn succeeded(&self, catalog: &Catalog) -> Result<()> {
        self.remove(catalog).await?;
        let well = "UPDATE webhooks SET last_success_at = now(), failing_since = NULL, last_error = NULL WHERE id = $1";
        sqlx::query(well).bind(self.webhook_id).execute(catalog.pool()).await?;
        Ok(())
    }

    /// Schedules the next attempt. It gives false, and gives the delivery up, once it has been tried for a day.
    pub async fn failed(&self, catalog: &Catalog, cause: &str) -> Result<bool> {
        let postpone = sqlx::query_scalar(
            "UPDATE webhook_deliveries SET due_at = now() + make_interval(secs => $3)
             WHERE webhook_id = $1 AND event_number = $2 RETURNING first_tried_at < now() - interval '1 day'",
        );
        let postpone = postpone
            .bind(self.webhook_id)
            .bind(self.event_number)
            .bind(wait_after(self.attempts).as_secs_f64());
        let is_spent = postpone.fetch_optional(catalog.pool()).await?.unwrap_or(false);
        let failing = sqlx::query(
            "UPDATE webhooks SET failing_since = coalesce(failing_since, now()), last_error = $2, given_up = given_up + $3
             WHERE id = $1",
        );
        failing.bind(self.webhook_id).bind(cause).bind(i64::from(is_spent)).execute(catalog.pool()).await?;
        if is_spent {
            self.remove(catalog).await?;
        }
        Ok(!is_spent)
    }

    async fn remove(&self, catalog: &Catalog) -> Result<()> {
        let remove =
            sqlx::query("DELETE FROM webhook_deliveries WHERE webhook_id = $1 AND event_number = $2");
        remove.bind(self.webhook_id).bind(self.event_number).execute(catalog.pool()).await?;
        Ok(())
    }
}

#[test]
fn the_waits_start_at_two_seconds_and_grow_to_an_hour() {
    let waits = [1, 2, 3, 7, 8, 500].map(|attempts| wait_after(attempts).as_secs());
    assert_eq!(waits, [2, 6, 18, 1458, 3600, 3600]);
}
