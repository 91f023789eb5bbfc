//! One attempt to hand an event to a receiver, with the headers and the signature of Standard Webhooks.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use chrono::Utc;
use offcut_shared::outbox::OutboxEvent;
use offcut_shared::outbox::deliveries::TIMEOUT;
use offcut_shared::outbox::webhooks::{Webhook, WebhookFormat};
use reqwest::{Client, Url, header};
use ring::hmac;
use serde_json::json;

use super::slack;
use crate::http;

/// Gives the cause of a failure, in words that hold neither the URL nor the secret.
pub(super) async fn send(client: &Client, webhook: &Webhook, event: &OutboxEvent) -> Result<(), String> {
    let url =
        Url::parse(&variable(&webhook.url_env)?).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| {
        format!("the variable {} does not hold an http:// or https:// URL", webhook.url_env)
    })?;
    let body = match webhook.format {
        WebhookFormat::Json => json!({ "type": event.kind, "timestamp": event.at, "data": event.data }),
        WebhookFormat::Slack => slack::message(event),
    };
    let (id, sent_at, body) = (event.id.to_string(), Utc::now().timestamp(), body.to_string());
    let mut request = client
        .post(url)
        .timeout(TIMEOUT)
        .header(header::CONTENT_TYPE, "application/json")
        .header("webhook-id", &id)
        .header("webhook-timestamp", sent_at);
    if let Some(name) = &webhook.secret_env {
        let signature = hmac::sign(&key(name)?, format!("{id}.{sent_at}.{body}").as_bytes());
        request = request.header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)));
    }
    match request.body(body).send().await.map(|response| response.status()) {
        Ok(status) if status.is_success() => Ok(()),
        Ok(status) if status.is_redirection() => {
            Err(format!("the receiver answered {status}, and redirects are not followed"))
        }
        Ok(status) => Err(format!("the receiver answered {status}")),
        Err(error) if error.is_timeout() => {
            Err(format!("the receiver gave no answer in {} seconds", TIMEOUT.as_secs()))
        }
        Err(error) => Err(format!("the receiver cannot be reached: {}", http::cause(error))),
    }
}

fn variable(name: &str) -> Result<String, String> {
    let value = std::env::var(name).map(|value| value.trim().to_owned());
    value.ok().filter(|value| !value.is_empty()).ok_or_else(|| format!("the variable {name} is not set"))
}

fn key(name: &str) -> Result<hmac::Key, String> {
    let secret = variable(name)?;
    let encoded = secret.strip_prefix("whsec_").unwrap_or(&secret).trim_end_matches('=');
    let bytes = BASE64_STANDARD_NO_PAD.decode(encoded).ok().filter(|bytes| !bytes.is_empty());
    let malformed = || {
        format!("the variable {name} does not hold a secret in base64, as whsec_$(openssl rand -base64 32)")
    };
    Ok(hmac::Key::new(hmac::HMAC_SHA256, &bytes.ok_or_else(malformed)?))
}
