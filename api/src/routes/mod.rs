//! The routes, one file for each noun. A route parses its request, calls one operation and renders the result.
//!
//! The names of sites, tables and policies travel in the query or the body. In a path, a name such as `..` or
//! `a/b` would be rewritten by clients and proxies.

mod audit;
mod backups;
mod catalog;
mod configuration;
mod doctor;
mod environments;
pub mod health;
mod holds;
mod imports;
mod orphans;
mod plans;
mod policies;
mod report;
mod runs;
mod sites;
mod sources;
mod tables;
mod tokens;
mod trash;
mod webhooks;

use std::sync::LazyLock;

use axum::Router;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::openapi;
use crate::state::Api;

type Routes = OpenApiRouter<Api>;

static DOCUMENT: LazyLock<OpenApi> = LazyLock::new(|| all().into_openapi());

fn all() -> Routes {
    let groups = [
        ("environments", environments::routes()),
        ("orphans", orphans::routes()),
        ("sources", sources::routes()),
        ("policies", policies::routes()),
        ("sites", sites::routes()),
        ("backups", backups::routes()),
        ("holds", holds::routes()),
        ("tables", tables::routes()),
        ("plans", plans::routes()),
        ("runs", runs::routes()),
        ("trash", trash::routes()),
        ("catalog", catalog::routes()),
        ("audit", audit::routes()),
        ("report", report::routes()),
        ("imports", imports::routes()),
        ("tokens", tokens::routes()),
        ("webhooks", webhooks::routes()),
        ("configuration", configuration::routes()),
        ("doctor", doctor::routes()),
    ];
    let mut open = health::routes();
    openapi::describe(open.get_openapi_mut(), "health", false);
    let mut guarded = Routes::new();
    for (noun, mut routes) in groups {
        openapi::describe(routes.get_openapi_mut(), noun, true);
        guarded = guarded.merge(routes);
    }
    Routes::with_openapi(openapi::base()).merge(open).nest("/api/v1", guarded)
}

pub fn router() -> Router<Api> {
    all().into()
}

#[derive(IntoParams)]
#[into_params(parameter_in = Path)]
#[expect(dead_code, reason = "it describes the path, which the extractors of `access` read")]
struct Name {
    /// The environment.
    #[param(example = "prod")]
    name: String,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Location {
    /// Relative to the root, or absolute.
    #[param(example = "backups/prod/acme/2025-03-01.tar.gz")]
    location: String,
}
