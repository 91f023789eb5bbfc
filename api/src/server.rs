//! Connections: their time limits, and draining them.

use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{DefaultBodyLimit, MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::Service;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use offcut_service::Operations;
use offcut_shared::Code;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::input::MAX_BODY_BYTES;
use crate::problem::Problem;
use crate::routes;
use crate::state::Api;

/// How long a connection may stay idle, or take over a request's headers. It is above the 60 seconds after
/// which load balancers commonly close theirs, so that none sends a request on a connection as it closes.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);

/// Serves until told to stop. It then accepts nothing new, and ends once the requests under way have.
///
/// `pages` makes the router for every path that is not the API's. It is given the server's operations, how long a
/// call that can be continued may work, and the tasks that the server waits for before it ends.
pub async fn serve(
    mut listener: TcpListener,
    operations: Operations,
    request_timeout: Duration,
    stop: CancellationToken,
    pages: impl FnOnce(Operations, Duration, TaskTracker) -> Router,
) {
    let tasks = TaskTracker::new();
    let operations = operations.dispatching_in(tasks.clone(), stop.clone());
    let api = Api { operations, request_timeout, stop, tasks };
    let pages = pages(api.operations.clone(), api.time_limit(), api.tasks.clone());
    let router = routes::router()
        .fallback(move |request| outside_the_api(pages, request))
        .method_not_allowed_fallback(async || {
            Problem::new(Code::MethodNotAllowed, "this route takes other methods: see /openapi.json")
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(api.request_timeout, in_time))
        .with_state(api.clone());
    // `axum::serve` sets no timer, so one silent client would hold its connection, and the drain, for ever.
    while let Some((stream, _)) = api.stop.run_until_cancelled(Listener::accept(&mut listener)).await {
        api.tasks.spawn(converse(stream, router.clone(), api.clone()));
    }
    drop(listener);
    api.tasks.close();
    api.tasks.wait().await;
}

/// A path that nothing serves gets a page if a browser asked for it, and otherwise a problem.
async fn outside_the_api(pages: Router, request: Request) -> Response {
    let accepted = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    let wants_a_page = accepted.is_some_and(|types| types.contains("text/html"));
    if !request.uri().path().starts_with("/api/") {
        let Ok(response) = TowerToHyperService::new(pages).call(request).await;
        if wants_a_page || response.status() != StatusCode::NOT_FOUND {
            return response;
        }
    }
    Problem::new(Code::RouteNotFound, "there is no such route: see /openapi.json").into_response()
}

async fn converse(stream: TcpStream, router: Router, api: Api) {
    let mut connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    if api.stop.run_until_cancelled(&mut connection).await.is_none() {
        std::pin::Pin::new(&mut connection).graceful_shutdown();
        // An error here is a client that went away or stalled, and there is nobody to tell.
        let _ = tokio::time::timeout(api.request_timeout, connection).await;
    }
}

async fn in_time(State(limit): State<Duration>, request: Request, next: Next) -> Response {
    let (method, route) = (request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let start = Instant::now();
    let response = tokio::time::timeout(limit, next.run(request)).await.unwrap_or_else(|_| {
        let detail = format!(
            "the request took more than {} seconds, and may or may not have taken effect: \
             ask for less, or raise `offcut serve --request-timeout`",
            limit.as_secs()
        );
        Problem::new(Code::TimedOut, detail).into_response()
    });
    let route = route.as_ref().map_or("no route", MatchedPath::as_str);
    tracing::debug!("{method} {route}: {} in {:?}", response.status().as_u16(), start.elapsed());
    response
}
