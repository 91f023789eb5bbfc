//! What a run would do, and why a location stays or went. Neither writes anything.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use offcut_service::plans::{Excerpt, PlanBatch, PlanRequest};
use offcut_service::why::Explanation;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Location, Name, Routes};
use crate::access::ViewerOf;
use crate::input::{Body, Query, Time};
use crate::lines::{self, Line, PlanPart};
use crate::paging::list_query;
use crate::problem::Reply;
use crate::state::Api;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(plan)).routes(routes!(stream)).routes(routes!(why))
}

list_query!(Filter {
    /// Leaves out the other sites, and the tables.
    site: Option<String>,
    /// Now by default.
    #[param(value_type = Option<String>, format = DateTime)]
    as_of: Option<Time>,
});

/// Show what a run would keep and delete. The first page has the totals and warnings of the whole plan.
#[utoipa::path(get, path = "/environments/{name}/plan", params(Name, Filter),
    responses((status = OK, body = Excerpt)))]
async fn plan(ViewerOf(caller, env): ViewerOf, Query(filter): Query<Filter>) -> Reply<Excerpt> {
    let request =
        PlanRequest { sites: filter.site.as_slice().into(), as_of: filter.as_of.map(|time| time.0) };
    Ok(Json(caller.plan_page(&env, &request, &filter.cursor()).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PlanScope {
    /// If any are named, the other sites and the tables are left out.
    #[serde(default)]
    sites: Vec<String>,
    /// Now by default.
    as_of: Option<Time>,
}

/// Send a whole plan as it is made, as JSON Lines: each `part`, and then the `result` or an `error`.
#[utoipa::path(post, path = "/environments/{name}/plan/stream", params(Name), request_body = Option<PlanScope>,
    responses((status = OK, body = String, content_type = "application/x-ndjson")))]
async fn stream(
    ViewerOf(caller, env): ViewerOf,
    State(api): State<Api>,
    Body(body): Body<PlanScope>,
) -> Response {
    let request = PlanRequest { sites: body.sites, as_of: body.as_of.map(|time| time.0) };
    let (sender, answer) = lines::answer();
    api.tasks.spawn(async move {
        let send = |batch: PlanBatch| {
            let sending = sender.send(Line::Part(PlanPart::from(batch)));
            async { drop(sending.await) }
        };
        tokio::select! {
            outcome = caller.plan_at_pace(&env, &request, send) => drop(sender.send(outcome.into()).await),
            () = sender.closed() => {}
        }
    });
    answer
}

/// Say what keeps a location and until when, or which run deleted it and why.
#[utoipa::path(get, path = "/environments/{name}/why", params(Name, Location),
    responses((status = OK, body = Explanation)))]
async fn why(ViewerOf(caller, env): ViewerOf, Query(query): Query<Location>) -> Reply<Explanation> {
    Ok(Json(caller.why(&env, &query.location).await?))
}
