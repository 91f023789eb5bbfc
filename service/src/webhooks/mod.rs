//! Webhooks: adding, testing and removing them. Schedulers deliver their events.

pub(crate) mod courier;
mod post;
mod slack;

use offcut_shared::Result;
use offcut_shared::outbox::{OutboxEvent, webhooks};
use offcut_shared::protocol::paging::{Cursor, Page};
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use crate::http;
use crate::operations::Operations;

pub use offcut_shared::outbox::webhooks::{Webhook, WebhookFormat, WebhookSettings};

/// The type of the event that a test sends.
const TEST: &str = "webhook.test";

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct WebhookTest {
    pub name: String,
    /// Whether the receiver accepted the event.
    pub delivered: bool,
    pub error: Option<String>,
}

impl Operations {
    pub async fn webhooks(&self, cursor: &Cursor) -> Result<Page<Webhook>> {
        webhooks::list(&self.catalog, cursor).await
    }

    pub async fn add_webhook(&self, settings: WebhookSettings) -> Result<Webhook> {
        webhooks::add(&self.catalog, &self.principal, settings).await
    }

    pub async fn remove_webhook(&self, name: &str) -> Result<Webhook> {
        webhooks::remove(&self.catalog, &self.principal, name).await
    }

    /// Sends one event from this process, with this process's variables, and does not try again.
    pub async fn test_webhook(&self, name: &str) -> Result<WebhookTest> {
        let webhook = webhooks::get(&self.catalog, name).await?;
        let data = json!({ "webhook": webhook.name, "principal": self.principal });
        let event = OutboxEvent { id: Uuid::new_v4(), at: self.now().await?, kind: TEST.into(), data };
        let error = post::send(&http::client()?, &webhook, &event).await.err();
        Ok(WebhookTest { name: webhook.name, delivered: error.is_none(), error })
    }
}
