//! The trash.

use axum::Json;
use axum::extract::State;
use chrono::{DateTime, Utc};
use offcut_service::trash::{Contents, Emptied, Entry, Restoration};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Name, Routes};
use crate::access::{AdminOf, ViewerOf};
use crate::input::{Body, Query};
use crate::paging::{Page, Paging, page};
use crate::problem::Reply;
use crate::state::Api;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(contents))
        .routes(routes!(restore))
        .routes(routes!(empty))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TrashLocation {
    /// Relative to the root, or absolute.
    #[schema(example = "backups/prod/acme/2025-03-01.tar.gz")]
    location: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct TrashEmptying {
    /// Leaves whatever went into the trash after this time.
    trashed_by: Option<DateTime<Utc>>,
}

/// List what is in the trash, by location.
#[utoipa::path(get, path = "/environments/{name}/trash", params(Name, Paging), responses((status = OK, body = Page<Entry>)))]
async fn list(ViewerOf(caller, env): ViewerOf, Query(paging): Query<Paging>) -> Reply<Page<Entry>> {
    Ok(page(caller.trash(&env, &paging.cursor()).await?))
}

/// Count what is in the trash.
#[utoipa::path(get, path = "/environments/{name}/trash/contents", params(Name), responses((status = OK, body = Contents)))]
async fn contents(ViewerOf(caller, env): ViewerOf) -> Reply<Contents> {
    Ok(Json(caller.trash_contents(&env).await?))
}

/// Bring back and hold what was at a location or inside it. While `complete` is false, call it again.
#[utoipa::path(post, path = "/environments/{name}/trash/restore", params(Name), request_body = TrashLocation,
    responses((status = OK, body = Restoration)))]
async fn restore(
    AdminOf(caller, env): AdminOf,
    State(api): State<Api>,
    Body(body): Body<TrashLocation>,
) -> Reply<Restoration> {
    let call = |stop| async move { caller.restore_from_trash(&env, &body.location, &stop, |_, _| ()).await };
    Ok(Json(api.for_a_while(call).await?))
}

/// Delete for good all that is in the trash and not held. While `complete` is false, call it again.
#[utoipa::path(post, path = "/environments/{name}/trash/empty", params(Name), request_body = Option<TrashEmptying>,
    responses((status = OK, body = Emptied)))]
async fn empty(
    AdminOf(caller, env): AdminOf,
    State(api): State<Api>,
    Body(body): Body<TrashEmptying>,
) -> Reply<Emptied> {
    let call = |stop| async move { caller.empty_trash(&env, body.trashed_by, &stop, |_, _| ()).await };
    Ok(Json(api.for_a_while(call).await?))
}
