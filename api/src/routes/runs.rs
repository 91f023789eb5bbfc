//! Starting, following and steering runs.

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use offcut_service::requests::Enqueued;
use offcut_service::runs::Request;
use offcut_service::trash::{Release, Restoration};
use offcut_shared::queue::runs::Run;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{Name, Routes};
use crate::access::{AdminOf, AdminOfRun, Viewer, ViewerOfRun};
use crate::input::{Body, Query, given};
use crate::paging::{Page, list_query, page};
use crate::problem::{Problem, Reply};
use crate::state::Api;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start))
        .routes(routes!(enqueue))
        .routes(routes!(list))
        .routes(routes!(get))
        .routes(routes!(approve))
        .routes(routes!(cancel))
        .routes(routes!(retry))
        .routes(routes!(undo))
        .routes(routes!(release))
}

list_query!(Filter {
    #[param(example = "prod")]
    environment: Option<String>,
});

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it describes the path, which the extractors of `access` read")]
struct Id {
    id: Uuid,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RunRequest {
    /// Leave it out for the whole environment.
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, min_items = 1)]
    sites: Option<Vec<String>>,
    /// Lifts the brake.
    #[serde(default)]
    approve: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct QueuedRequest {
    /// One key in one environment is one run.
    #[schema(example = "after-dump-42")]
    key: String,
    /// Leave it out for the whole environment.
    #[serde(default, deserialize_with = "given")]
    #[schema(nullable = false, min_items = 1)]
    sites: Option<Vec<String>>,
}

/// A filter that matched nothing must not turn into a run over everything.
fn chosen_sites(sites: Option<Vec<String>>) -> Result<Vec<String>, Problem> {
    match sites {
        Some(sites) if sites.is_empty() => {
            Err(Problem::invalid("`sites` is empty: leave it out to clean the whole environment"))
        }
        sites => Ok(sites.unwrap_or_default()),
    }
}

/// Put a request on the stream in Redis. Its run waits its turn, and obeys the mode and the brake.
#[utoipa::path(post, path = "/environments/{name}/requests", params(Name), request_body = QueuedRequest,
    responses((status = ACCEPTED, body = Enqueued)))]
async fn enqueue(
    AdminOf(caller, env): AdminOf,
    Body(body): Body<QueuedRequest>,
) -> Result<(StatusCode, Json<Enqueued>), Problem> {
    Ok((StatusCode::ACCEPTED, Json(caller.enqueue(&env, &body.key, &chosen_sites(body.sites)?).await?)))
}

/// Enqueue a run.
#[utoipa::path(post, path = "/environments/{name}/runs", request_body = Option<RunRequest>,
    params(Name, ("Idempotency-Key" = Option<String>, Header, nullable = false,
        description = "The same key gives the same run. With another body it is 409.")),
    responses((status = ACCEPTED, body = Run)))]
async fn start(
    AdminOf(caller, env): AdminOf,
    headers: HeaderMap,
    Body(body): Body<RunRequest>,
) -> Result<impl IntoResponse, Problem> {
    let sites = chosen_sites(body.sites)?;
    let key = headers.get("idempotency-key").map(|key| String::from_utf8(key.as_bytes().into()));
    let key = key.transpose().map_err(|_| Problem::invalid("the Idempotency-Key is not UTF-8"))?;
    let request = Request { key, sites, approve: body.approve, shown: None };
    let run = caller.start_run(&env, request).await?;
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, format!("/api/v1/runs/{}", run.id))], Json(run)))
}

/// List runs, newest first. A token for one environment sees only that one's.
#[utoipa::path(get, path = "/runs", params(Filter), responses((status = OK, body = Page<Run>)))]
async fn list(Viewer(caller): Viewer, Query(filter): Query<Filter>) -> Reply<Page<Run>> {
    Ok(page(caller.runs(filter.environment.as_deref(), &filter.cursor()).await?))
}

/// Show a run.
#[utoipa::path(get, path = "/runs/{id}", params(Id), responses((status = OK, body = Run)))]
async fn get(ViewerOfRun(caller, id): ViewerOfRun) -> Reply<Run> {
    Ok(Json(caller.run(id).await?))
}

/// Lift the brake of a held run, which then plans again.
#[utoipa::path(post, path = "/runs/{id}/approve", params(Id), responses((status = OK, body = Run)))]
async fn approve(AdminOfRun(caller, id): AdminOfRun) -> Reply<Run> {
    Ok(Json(caller.approve_run(id).await?))
}

/// Cancel a run. Deletions under way stop at their next batch.
#[utoipa::path(post, path = "/runs/{id}/cancel", params(Id), responses((status = OK, body = Run)))]
async fn cancel(AdminOfRun(caller, id): AdminOfRun) -> Reply<Run> {
    Ok(Json(caller.cancel_run(id).await?))
}

/// Have a failed, partial or cancelled run plan again, as of the same time.
#[utoipa::path(post, path = "/runs/{id}/retry", params(Id), responses((status = OK, body = Run)))]
async fn retry(AdminOfRun(caller, id): AdminOfRun) -> Reply<Run> {
    Ok(Json(caller.retry_run(id).await?))
}

/// Bring back and hold all that a run put in the trash. While `complete` is false, call it again.
#[utoipa::path(post, path = "/runs/{id}/undo", params(Id), responses((status = OK, body = Restoration)))]
async fn undo(AdminOfRun(caller, id): AdminOfRun, State(api): State<Api>) -> Reply<Restoration> {
    Ok(Json(api.for_a_while(|stop| async move { caller.undo_run(id, &stop, |_, _| ()).await }).await?))
}

/// Lift the holds that undoing a run made.
#[utoipa::path(post, path = "/runs/{id}/release", params(Id), responses((status = OK, body = Release)))]
async fn release(AdminOfRun(caller, id): AdminOfRun) -> Reply<Release> {
    Ok(Json(caller.release_run(id).await?))
}
