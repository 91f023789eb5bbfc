//! How each webhook's deliveries have gone. It sends nothing.

use offcut_shared::Result;
use offcut_shared::catalog::Catalog;
use offcut_shared::outbox::webhooks::{self, Webhook};

use super::{Finding, Status};
use crate::report::words::count;

pub(super) async fn check(catalog: &Catalog) -> Result<Vec<Finding>> {
    Ok(webhooks::all(catalog).await?.into_iter().map(finding).collect())
}

fn finding(webhook: Webhook) -> Finding {
    let Webhook { name, waiting, given_up, .. } = &webhook;
    let lost =
        if *given_up > 0 { format!(", and {} given up", count(*given_up, "event")) } else { String::new() };
    let backlog = format!("{} waiting{lost}", count(*waiting, "event"));
    let (status, message) = match (webhook.failing_since, &webhook.last_error, webhook.last_success_at) {
        (Some(since), Some(cause), _) => (
            Status::Failed,
            format!(
                "{name} has been failing since {}, with {backlog} ({cause}): mend it, and try `offcut webhook test {name}`",
                since.format("%FT%TZ")
            ),
        ),
        (.., Some(at)) => {
            (Status::Ok, format!("{name} last took an event at {}, with {backlog}", at.format("%FT%TZ")))
        }
        _ => (Status::Ok, format!("{name} has been sent nothing yet, with {backlog}")),
    };
    Finding { environment: webhook.environment, ..Finding::new("webhook", status, message) }
}
