//! Every address, with the right that it needs. These are the rights of the API's routes for the same operations.

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use futures::future::BoxFuture;
use offcut_service::Operations;
use offcut_shared::{Code, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::pages::{
    audit, audit_export, home, leftovers, mode, plan, policies, run, runs, search, sign_in, site,
    site_actions, sites, trash, undo, why,
};
use crate::slow::SlowParts;
use crate::state::Console;
use crate::visit::{Right, Visit};
use crate::{assets, frame, links};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

type Handler = fn(Visit) -> BoxFuture<'static, Result<Response>>;

/// A call that can be continued works for `time_limit`, in one of the `tasks` that the server waits for.
pub fn router(
    operations: Operations,
    time_limit: Duration,
    tasks: TaskTracker,
    stop: CancellationToken,
) -> Router {
    let mut router = Router::new()
        .route("/sign-in", get(sign_in::show).post(sign_in::submit))
        .route("/assets/{name}", get(assets::serve));
    macro_rules! routes {
        ($($method:ident $path:literal $right:ident $handler:path;)*) => {$(
            let handler: Handler = |visit| Box::pin(async move { $handler(&visit).await });
            router = router.route($path, guarded(MethodFilter::$method, Right::$right, handler));
        )*};
    }
    routes! {
        GET  "/"                                    Viewer        home::show;
        POST "/sign-out"                            Viewer        sign_in::sign_out;
        GET  "/search"                              Viewer        search::show;
        GET  "/policies"                            Viewer        policies::list;
        GET  "/policy"                              Viewer        policies::show;
        POST "/policy"                              InstanceAdmin policies::save;
        GET  "/audit"                               Viewer        audit::show;
        GET  "/audit.csv"                           Viewer        audit_export::download;
        GET  "/environments/{env}"                  Viewer        home::show;
        POST "/environments/{env}/pause"            Admin         mode::pause;
        GET  "/environments/{env}/resume"           InstanceAdmin mode::ask_to_resume;
        POST "/environments/{env}/resume"           InstanceAdmin mode::resume;
        GET  "/environments/{env}/plan"             Viewer        plan::show;
        POST "/environments/{env}/plan"             Admin         plan::start;
        GET  "/environments/{env}/runs"             Viewer        runs::list;
        GET  "/environments/{env}/why"              Viewer        why::show;
        GET  "/environments/{env}/audit"            Viewer        audit::show;
        GET  "/environments/{env}/sites"            Viewer        sites::list;
        GET  "/environments/{env}/site"             Viewer        site::show;
        GET  "/environments/{env}/site/hold"        Writer        site_actions::ask_to_hold;
        POST "/environments/{env}/site/hold"        Writer        site_actions::hold;
        GET  "/environments/{env}/site/lift-hold"   Admin         site_actions::ask_to_lift_hold;
        POST "/environments/{env}/site/lift-hold"   Admin         site_actions::lift_hold;
        GET  "/environments/{env}/site/retire"      Admin         site_actions::ask_to_retire;
        POST "/environments/{env}/site/retire"      Admin         site_actions::retire;
        POST "/environments/{env}/site/unretire"    Admin         site_actions::unretire;
        GET  "/environments/{env}/leftovers"        InstanceAdmin leftovers::list;
        POST "/environments/{env}/leftovers"        InstanceAdmin leftovers::ask_to_delete;
        POST "/environments/{env}/leftovers/delete" InstanceAdmin leftovers::delete;
        GET  "/environments/{env}/trash"            Viewer        trash::list;
        GET  "/environments/{env}/trash/restore"    Admin         trash::ask_to_restore;
        POST "/environments/{env}/trash/restore"    Admin         trash::restore;
        GET  "/environments/{env}/trash/delete"     Admin         trash::ask_to_delete;
        POST "/environments/{env}/trash/delete"     Admin         trash::delete;
        GET  "/runs/{run}"                          Viewer        run::show;
        POST "/runs/{run}"                          Admin         run::reopen;
        POST "/runs/{run}/cancel"                   Admin         run::cancel;
        GET  "/runs/{run}/retry"                    Admin         run::ask_to_retry;
        POST "/runs/{run}/retry"                    Admin         run::reopen;
        GET  "/runs/{run}/undo"                     Admin         undo::ask_to_undo;
        POST "/runs/{run}/undo"                     Admin         undo::undo;
        GET  "/runs/{run}/release"                  Admin         undo::ask_to_release;
        POST "/runs/{run}/release"                  Admin         undo::release;
    }
    let slow_parts = SlowParts::new(stop.clone());
    router
        .fallback(async || {
            frame::failure(None, &Code::RouteNotFound.error("there is no page at this address"))
        })
        .method_not_allowed_fallback(async || {
            let error = Code::MethodNotAllowed.error("this address is no page, or takes no form");
            (StatusCode::METHOD_NOT_ALLOWED, frame::failure(None, &error))
        })
        .layer(map_response(with_safe_headers))
        .with_state(Console { operations, time_limit, tasks, stop, slow_parts })
}

fn guarded(method: MethodFilter, right: Right, handler: Handler) -> MethodRouter<Console> {
    on(method, move |State(console): State<Console>, request: Request| {
        answer(console, right, handler, request)
    })
}

async fn answer(console: Console, right: Right, handler: Handler, request: Request) -> Response {
    let address = request.uri().path_and_query().map_or("/", |address| address.as_str()).to_owned();
    let (headers, is_page) = (request.headers().clone(), request.method() == Method::GET && address != "/");
    let mut visit = match Visit::begin(console, &headers, address.clone()).await {
        Ok(Some(visit)) => visit,
        Ok(None) => {
            let next = if is_page { address.as_str() } else { "" };
            return Redirect::to(&links::with("/sign-in", &[("next", next)])).into_response();
        }
        Err(error) => return frame::failure(None, &error),
    };
    let outcome = match visit.admit(right, request).await {
        Ok(()) => handler(visit.clone()).await,
        Err(error) => Err(error),
    };
    outcome.unwrap_or_else(|error| frame::failure(Some(&visit), &error))
}

async fn with_safe_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
