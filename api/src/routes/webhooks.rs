//! Webhooks. One uses the server's variables and hears of every environment, so only an instance's admin has these.

use axum::Json;
use axum::http::StatusCode;
use offcut_service::webhooks::{Webhook, WebhookSettings, WebhookTest};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::Routes;
use crate::access::InstanceAdmin;
use crate::input::{Body, Query};
use crate::paging::{Page, Paging, page};
use crate::problem::{Problem, Reply};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list, add)).routes(routes!(remove)).routes(routes!(test))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Lookup {
    #[param(example = "on-call")]
    webhook: String,
}

/// List webhooks, with how their deliveries have gone.
#[utoipa::path(get, path = "/webhooks", params(Paging), responses((status = OK, body = Page<Webhook>)))]
async fn list(InstanceAdmin(caller): InstanceAdmin, Query(paging): Query<Paging>) -> Reply<Page<Webhook>> {
    Ok(page(caller.webhooks(&paging.cursor()).await?))
}

/// Add a webhook. It gets the events that happen from now on.
#[utoipa::path(post, path = "/webhooks", request_body = WebhookSettings, responses((status = CREATED, body = Webhook)))]
async fn add(
    InstanceAdmin(caller): InstanceAdmin,
    Body(settings): Body<WebhookSettings>,
) -> Result<(StatusCode, Json<Webhook>), Problem> {
    Ok((StatusCode::CREATED, Json(caller.add_webhook(settings).await?)))
}

/// Remove a webhook, with the events that it has yet to receive.
#[utoipa::path(delete, path = "/webhook", params(Lookup), responses((status = OK, body = Webhook)))]
async fn remove(InstanceAdmin(caller): InstanceAdmin, Query(lookup): Query<Lookup>) -> Reply<Webhook> {
    Ok(Json(caller.remove_webhook(&lookup.webhook).await?))
}

/// Send one event from the server, and say whether the receiver accepted it.
#[utoipa::path(post, path = "/webhook/test", params(Lookup), responses((status = OK, body = WebhookTest)))]
async fn test(InstanceAdmin(caller): InstanceAdmin, Query(lookup): Query<Lookup>) -> Reply<WebhookTest> {
    Ok(Json(caller.test_webhook(&lookup.webhook).await?))
}
