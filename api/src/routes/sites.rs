//! Sites and their policies.

use axum::Json;
use axum::extract::State;
use offcut_rules::span::Span;
use offcut_service::sites::{Extent, Receipt};
use offcut_shared::records::sites::Site;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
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
        .routes(routes!(get, set, remove))
        .routes(routes!(accept_size))
        .routes(routes!(retire))
        .routes(routes!(unretire))
        .routes(routes!(extent, erase))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Lookup {
    #[param(example = "acme")]
    site: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SitePolicy {
    #[schema(example = "acme")]
    name: String,
    #[schema(example = "pro")]
    policy: String,
    /// Goes on even if the change expires backups that are kept now.
    #[serde(default)]
    confirm: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct SiteRetirement {
    #[schema(example = "acme")]
    site: String,
    /// How long from now its backups stay.
    #[schema(value_type = String, example = "30d")]
    after: Span,
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SiteErasure {
    #[schema(example = "acme")]
    site: String,
    /// A folder whose files go too, though they have no record. It needs an admin of the whole instance.
    prefix: Option<String>,
}

/// List sites, by name.
#[utoipa::path(get, path = "/environments/{name}/sites", params(Name, Paging),
    responses((status = OK, body = Page<Site>)))]
async fn list(ViewerOf(caller, env): ViewerOf, Query(paging): Query<Paging>) -> Reply<Page<Site>> {
    Ok(page(caller.sites(&env, &paging.cursor()).await?))
}

/// Show a site.
#[utoipa::path(get, path = "/environments/{name}/site", params(Name, Lookup), responses((status = OK, body = Site)))]
async fn get(ViewerOf(caller, env): ViewerOf, Query(lookup): Query<Lookup>) -> Reply<Site> {
    Ok(Json(caller.site(&env, &lookup.site).await?))
}

/// Give a site its policy, and create the site if it is new.
#[utoipa::path(put, path = "/environments/{name}/site", params(Name), request_body = SitePolicy,
    responses((status = OK, body = Site)))]
async fn set(AdminOf(caller, env): AdminOf, Body(body): Body<SitePolicy>) -> Reply<Site> {
    // The API answers 404 for an unknown policy, so the policy is looked up first.
    let policy = caller.policy(&body.policy).await?;
    Ok(Json(caller.set_site(&env, &body.name, &policy.name, body.confirm).await?))
}

/// Take a site's backups so far as sound, although they are far smaller than its earlier ones.
#[utoipa::path(post, path = "/environments/{name}/site/accept-size", params(Name, Lookup),
    responses((status = OK, body = Site)))]
async fn accept_size(AdminOf(caller, env): AdminOf, Query(lookup): Query<Lookup>) -> Reply<Site> {
    Ok(Json(caller.accept_site_size(&env, &lookup.site).await?))
}

/// Have a site lose all its backups after a time.
#[utoipa::path(post, path = "/environments/{name}/site/retire", params(Name), request_body = SiteRetirement,
    responses((status = OK, body = Site)))]
async fn retire(AdminOf(caller, env): AdminOf, Body(body): Body<SiteRetirement>) -> Reply<Site> {
    Ok(Json(caller.retire_site(&env, &body.site, body.after).await?))
}

/// Put a retired site back in service.
#[utoipa::path(post, path = "/environments/{name}/site/unretire", params(Name, Lookup),
    responses((status = OK, body = Site)))]
async fn unretire(AdminOf(caller, env): AdminOf, Query(lookup): Query<Lookup>) -> Reply<Site> {
    Ok(Json(caller.unretire_site(&env, &lookup.site).await?))
}

/// Count what erasing a site would take. It is refused as the erasure would be.
#[utoipa::path(get, path = "/environments/{name}/site/erase", params(Name, SiteErasure),
    responses((status = OK, body = Extent)))]
async fn extent(AdminOf(caller, env): AdminOf, Query(query): Query<SiteErasure>) -> Reply<Extent> {
    Ok(Json(caller.extent_of_site(&env, &query.site, query.prefix.as_deref()).await?))
}

/// Delete a site's backups for good, with their trash and old versions. While `complete` is false, call it again.
#[utoipa::path(post, path = "/environments/{name}/site/erase", params(Name), request_body = SiteErasure,
    responses((status = OK, body = Receipt)))]
async fn erase(
    AdminOf(caller, env): AdminOf,
    State(api): State<Api>,
    Body(body): Body<SiteErasure>,
) -> Reply<Receipt> {
    let call = |stop| async move { caller.erase_site(&env, &body.site, body.prefix.as_deref(), &stop).await };
    Ok(Json(api.for_a_while(call).await?))
}

/// Forget a site that has no backups.
#[utoipa::path(delete, path = "/environments/{name}/site", params(Name, Lookup),
    responses((status = OK, body = Site)))]
async fn remove(AdminOf(caller, env): AdminOf, Query(lookup): Query<Lookup>) -> Reply<Site> {
    Ok(Json(caller.remove_site(&env, &lookup.site).await?))
}
