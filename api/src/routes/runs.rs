//! Starting, following and steering runs.

use std::ops::ControlFlow;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use offcut_service::requests::Enqueued;
use offcut_service::runs::Request;
use offcut_service::trash::{Contents, Release, Restoration};
use offcut_shared::monitoring::scans::Scan;
use offcut_shared::queue::runs::Run;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;
use uuid::Uuid;

use super::{Name, Routes};
use crate::access::{AdminOf, AdminOfRun, Viewer, ViewerOfRun};
use crate::input::{Body, Query, given};
use crate::lines::{self, Line};
use crate::paging::{Page, list_query, page};
use crate::problem::{Problem, Reply};
use crate::state::Api;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start))
        .routes(routes!(enqueue))
        .routes(routes!(list))
        .routes(routes!(get))
        .routes(routes!(scan))
        .routes(routes!(work))
        .routes(routes!(trash))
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
    /// Stands in for the `Idempotency-Key` header, and may hold any text.
    key: Option<String>,
    /// The `shown` of a streamed plan's parts. The run acts on nothing else.
    shown: Option<Vec<String>>,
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
    let request = Request { key: body.key.or(key), sites, approve: body.approve, shown: body.shown };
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

#[derive(Serialize, ToSchema)]
struct RunScan {
    /// Null if the run has made none.
    scan: Option<Scan>,
}

/// Show what a run's scan found in storage.
#[utoipa::path(get, path = "/runs/{id}/scan", params(Id), responses((status = OK, body = RunScan)))]
async fn scan(ViewerOfRun(caller, id): ViewerOfRun) -> Reply<RunScan> {
    Ok(Json(RunScan { scan: caller.scan_of_run(id).await? }))
}

/// Do a run's jobs in this server, with no Redis or worker. It sends JSON Lines: the run as a `part` now and then, and
/// at its end as the `result`. The work goes on if the client leaves.
#[utoipa::path(post, path = "/runs/{id}/work", params(Id),
    responses((status = OK, body = String, content_type = "application/x-ndjson")))]
async fn work(AdminOfRun(caller, id): AdminOfRun, State(api): State<Api>) -> Result<Response, Problem> {
    /// One run's jobs take about half of a server's connections to the catalog.
    static TURN: Semaphore = Semaphore::const_new(1);
    let (run, (sender, answer)) = (caller.run(id).await?, lines::answer());
    api.tasks.clone().spawn(async move {
        let report = |run: &Run| drop(sender.try_send(Line::Part(run.clone())));
        let waited = tokio::select! {
            biased;
            turn = TURN.acquire() => ControlFlow::Continue(turn),
            // Meanwhile a worker may finish the run, or a person may cancel it.
            ended = caller.follow_run(run.clone(), report) => ControlFlow::Break(ended),
        };
        let outcome = match waited {
            ControlFlow::Continue(_turn) => caller.run_inline(run, &api.stop, report).await,
            ControlFlow::Break(ended) => ended,
        };
        drop(sender.send(outcome.into()).await);
    });
    Ok(answer)
}

/// Count what undoing a run would bring back. It is refused as the undoing would be.
#[utoipa::path(get, path = "/runs/{id}/trash", params(Id), responses((status = OK, body = Contents)))]
async fn trash(ViewerOfRun(caller, id): ViewerOfRun) -> Reply<Contents> {
    Ok(Json(caller.trash_of_run(id).await?))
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
