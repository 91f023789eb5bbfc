//! The catalog itself: its schema, its clock, whether it is a copy, and adopting one.

use axum::Json;
use chrono::{DateTime, Utc};
use offcut_service::ownership::{Adoption, CatalogStatus};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::access::{InstanceAdmin, Viewer};
use crate::input::Body;
use crate::problem::Reply;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get)).routes(routes!(adopt)).routes(routes!(migrate)).routes(routes!(time))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Adopting {
    /// Pauses no environment.
    #[serde(default)]
    keep_modes: bool,
}

/// Say whether the catalog is a copy, and how old its last entry is.
#[utoipa::path(get, path = "/catalog", responses((status = OK, body = CatalogStatus)))]
async fn get(InstanceAdmin(caller): InstanceAdmin) -> Reply<CatalogStatus> {
    Ok(Json(caller.catalog_status().await?))
}

/// Let a restored, moved or upgraded catalog delete again.
#[utoipa::path(post, path = "/catalog/adopt", request_body = Adopting, responses((status = OK, body = Adoption)))]
async fn adopt(InstanceAdmin(caller): InstanceAdmin, Body(body): Body<Adopting>) -> Reply<Adoption> {
    Ok(Json(caller.adopt_catalog(body.keep_modes).await?))
}

#[derive(Serialize, ToSchema)]
struct Migration {
    previous_version: i64,
    version: i64,
}

/// Apply the migrations of the server's release. A server starts only on a schema that has them.
#[utoipa::path(post, path = "/catalog/migrate", responses((status = OK, body = Migration)))]
async fn migrate(InstanceAdmin(caller): InstanceAdmin) -> Reply<Migration> {
    let (previous_version, version) = caller.migrate().await?;
    Ok(Json(Migration { previous_version, version }))
}

#[derive(Serialize, ToSchema)]
struct CatalogTime {
    now: DateTime<Utc>,
}

/// Give the catalog's time, by which everything is decided.
#[utoipa::path(get, path = "/catalog/time", responses((status = OK, body = CatalogTime)))]
async fn time(Viewer(caller): Viewer) -> Reply<CatalogTime> {
    Ok(Json(CatalogTime { now: caller.now().await? }))
}
