//! Delivers events to webhooks. Each webhook has a task of its own, so a receiver that hangs delays only itself.

use std::collections::HashMap;
use std::time::Duration;

use offcut_shared::Result;
use offcut_shared::catalog::Catalog;
use offcut_shared::outbox::deliveries;
use offcut_shared::queue::delivery::repeat;
use reqwest::Client;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::task::AbortOnDropHandle;

use super::post;
use crate::http;

const TICK: Duration = Duration::from_millis(250);

/// Delivers until it is dropped. A delivery that is under way then falls due again by itself.
pub(crate) async fn serve(catalog: &Catalog) {
    let (client, tasks) = (OnceCell::new(), Mutex::new(HashMap::<i64, AbortOnDropHandle<()>>::new()));
    let pass = || async {
        let mut tasks = tasks.lock().await;
        tasks.retain(|_, task| !task.is_finished());
        for webhook in deliveries::webhooks_due(catalog).await? {
            let client: &Client = client.get_or_try_init(async || http::client()).await?;
            tasks.entry(webhook).or_insert_with(|| {
                let (catalog, client) = (catalog.clone(), client.clone());
                AbortOnDropHandle::new(tokio::spawn(async move {
                    if let Err(error) = deliver_due(&catalog, &client, webhook).await {
                        tracing::warn!("Cannot deliver an event, and will try again: {error}");
                    }
                }))
            });
        }
        Ok(())
    };
    repeat("deliver to webhooks", TICK, pass).await;
}

async fn deliver_due(catalog: &Catalog, client: &Client, webhook: i64) -> Result<()> {
    while let Some((webhook, delivery)) = deliveries::take(catalog, webhook).await? {
        let Err(cause) = post::send(client, &webhook, &delivery.event).await else {
            delivery.succeeded(catalog).await?;
            continue;
        };
        if !delivery.failed(catalog, &cause).await? {
            tracing::error!(
                webhook = webhook.name,
                "Gave up the event {} after a day: {cause}",
                delivery.event.id
            );
        } else if webhook.failing_since.is_none() {
            tracing::warn!(webhook = webhook.name, "A delivery failed, and will be tried again: {cause}");
        }
    }
    Ok(())
}
