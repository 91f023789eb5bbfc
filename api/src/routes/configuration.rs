//! `offcut.toml`. It covers every environment, so only an instance's admin has these.

use axum::Json;
use offcut_service::configuration::{self, Applied, Exported, Permission};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::access::InstanceAdmin;
use crate::input::Body;
use crate::problem::Reply;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(export)).routes(routes!(apply))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Application {
    /// The text of the file.
    #[schema(example = "[policies.nightly]\nkeep_daily = 7\n")]
    toml: String,
    /// Gives the changes, and makes none.
    #[serde(default)]
    dry_run: bool,
    /// Goes on however many backups the file expires.
    #[serde(default)]
    confirm: bool,
    /// Without `confirm`, goes on if the file expires no more backups than this.
    #[serde(default)]
    may_expire: u64,
}

/// Give the policies, environments, sources and webhooks as the text of a file.
#[utoipa::path(get, path = "/configuration", responses((status = OK, body = Exported)))]
async fn export(InstanceAdmin(caller): InstanceAdmin) -> Reply<Exported> {
    Ok(Json(caller.export().await?))
}

/// Make every change that a file asks for, or none. What the file leaves out stays.
#[utoipa::path(post, path = "/configuration/apply", request_body = Application, responses((status = OK, body = Applied)))]
async fn apply(InstanceAdmin(caller): InstanceAdmin, Body(body): Body<Application>) -> Reply<Applied> {
    let permission = match body {
        Application { dry_run: true, .. } => Permission::DryRun,
        Application { confirm: true, .. } => Permission::ToExpire(u64::MAX),
        Application { may_expire, .. } => Permission::ToExpire(may_expire),
    };
    Ok(Json(caller.apply(&configuration::read(body.toml.as_bytes())?, permission).await?))
}
