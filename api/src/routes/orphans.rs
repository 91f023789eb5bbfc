//! Orphaned locations and unrecorded files. A root may be shared, so these routes need an admin of the whole instance.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use offcut_service::Operations;
use offcut_service::leftovers::{self, Consent, DEFAULT_OLDER_THAN_DAYS, Leftovers, Search};
use offcut_shared::Error;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Name, Routes};
use crate::access::InstanceAdminOn;
use crate::input::{Body, Query};
use crate::problem::Reply;
use crate::state::Api;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list))
        .routes(routes!(delete))
        .routes(routes!(list_files))
        .routes(routes!(delete_files))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Filter {
    /// A directory with a newer file is `recent`, and kept.
    #[serde(default = "default_days")]
    #[param(minimum = 1, maximum = 3650, default = 30)]
    older_than_days: u32,
    /// The `next` of a listing that reached its time limit.
    after: Option<String>,
    /// Stops sooner than the server's own limit.
    time_limit_seconds: Option<u32>,
    /// Lists as a deletion with `trust_source` would.
    #[serde(default)]
    trust_source: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct OrphanDeletion {
    /// A directory with a newer file is `recent`, and kept.
    #[serde(default = "default_days")]
    #[schema(minimum = 1, maximum = 3650, default = 30)]
    older_than_days: u32,
    /// Goes on even though the whole catalog holds no table and no reference.
    #[serde(default)]
    allow_empty_catalog: bool,
    /// Goes on even though most of the locations that a source names here are not in storage.
    #[serde(default)]
    trust_source: bool,
    /// Only these may go, each written as the listing gave it. An empty list deletes nothing.
    locations: Option<Vec<String>>,
    /// Answers with the locations, each `failed`, and not with a 503, if the store refuses every one.
    #[serde(default)]
    list_refusals: bool,
    /// Stops sooner than the server's own limit.
    time_limit_seconds: Option<u32>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct FileFilter {
    /// A directory under the root, or `.` for all of it.
    prefix: String,
    /// A newer file is `recent`, and kept.
    #[serde(default = "default_days")]
    #[param(minimum = 1, maximum = 3650, default = 30)]
    older_than_days: u32,
    /// Lists as a deletion with `trust_source` would.
    #[serde(default)]
    trust_source: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FileDeletion {
    /// A directory under the root, or `.` for all of it.
    prefix: String,
    /// A newer file is `recent`, and kept.
    #[serde(default = "default_days")]
    #[schema(minimum = 1, maximum = 3650, default = 30)]
    older_than_days: u32,
    /// Goes on even though most of the locations that a source names here are not in storage.
    #[serde(default)]
    trust_source: bool,
    /// Only these may go, each written as the listing gave it. An empty list deletes nothing.
    locations: Option<Vec<String>>,
    /// Answers with the locations, each `failed`, and not with a 503, if the store refuses every one.
    #[serde(default)]
    list_refusals: bool,
}

fn default_days() -> u32 {
    DEFAULT_OLDER_THAN_DAYS
}

fn query(
    api: &Api,
    older_than_days: u32,
    after: Option<String>,
    trust_source: bool,
    seconds: Option<u32>,
) -> leftovers::Query {
    let time_limit = Some(api.time_limit().min(Duration::from_secs(seconds.unwrap_or(u32::MAX).into())));
    leftovers::Query { search: Search::Orphans, older_than_days, time_limit, after, trust_source }
}

/// A listing of files has no order to resume in, so it has no time limit.
fn file_query(prefix: String, older_than_days: u32, trust_source: bool) -> leftovers::Query {
    let search = Search::Unrecorded { prefix };
    leftovers::Query { search, older_than_days, time_limit: None, after: None, trust_source }
}

/// List the table directories that nothing owns.
#[utoipa::path(get, path = "/environments/{name}/orphaned-locations", params(Name, Filter),
    responses((status = OK, body = Leftovers)))]
async fn list(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    State(api): State<Api>,
    Query(filter): Query<Filter>,
) -> Reply<Leftovers> {
    let query =
        query(&api, filter.older_than_days, filter.after, filter.trust_source, filter.time_limit_seconds);
    Ok(Json(caller.leftovers(&env, query).await?))
}

/// Delete orphaned locations for about 20 seconds. While `complete` is false, call it again.
#[utoipa::path(post, path = "/environments/{name}/orphaned-locations/delete", params(Name),
    request_body = Option<OrphanDeletion>, responses((status = OK, body = Leftovers)))]
async fn delete(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    State(api): State<Api>,
    Body(body): Body<OrphanDeletion>,
) -> Reply<Leftovers> {
    let consent = Consent { allow_empty_catalog: body.allow_empty_catalog, shown: body.locations };
    let query = query(&api, body.older_than_days, None, body.trust_source, body.time_limit_seconds);
    carry_out(&api, caller, env, query, consent, body.list_refusals).await
}

/// List the files under a prefix that no record or reference of any environment uses.
#[utoipa::path(get, path = "/environments/{name}/unrecorded-files", params(Name, FileFilter),
    responses((status = OK, body = Leftovers)))]
async fn list_files(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    Query(filter): Query<FileFilter>,
) -> Reply<Leftovers> {
    Ok(Json(
        caller
            .leftovers(&env, file_query(filter.prefix, filter.older_than_days, filter.trust_source))
            .await?,
    ))
}

/// Delete unrecorded files. The deletion runs to its end even if the request times out.
#[utoipa::path(post, path = "/environments/{name}/unrecorded-files/delete", params(Name),
    request_body = FileDeletion, responses((status = OK, body = Leftovers)))]
async fn delete_files(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    State(api): State<Api>,
    Body(body): Body<FileDeletion>,
) -> Reply<Leftovers> {
    let consent = Consent { allow_empty_catalog: false, shown: body.locations };
    carry_out(
        &api,
        caller,
        env,
        file_query(body.prefix, body.older_than_days, body.trust_source),
        consent,
        body.list_refusals,
    )
    .await
}

async fn carry_out(
    api: &Api,
    caller: Operations,
    env: String,
    query: leftovers::Query,
    consent: Consent,
    list_refusals: bool,
) -> Reply<Leftovers> {
    let stop = api.stop.clone();
    // A handler is dropped when its client leaves. In a task of its own, the call ends and writes its event.
    let call = api.tasks.spawn(async move { caller.delete_leftovers(&env, query, consent, &stop).await });
    let leftovers = call.await.map_err(Error::from)??;
    leftovers.refusal().filter(|_| !list_refusals).map_or(Ok(Json(leftovers)), |refusal| Err(refusal.into()))
}
