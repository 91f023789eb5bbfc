//! Environments and their settings.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use chrono_tz::Tz;
use offcut_rules::classes::Tier;
use offcut_rules::root::Root;
use offcut_rules::span::Span;
use offcut_service::ownership::OwnedRoot;
use offcut_service::rights::LeastRights;
use offcut_shared::protocol::environment::{Environment, HistoryExport, Mode, StorageClass};
use offcut_shared::records::environments::Settings;
use offcut_shared::{Error, Result};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::{Name, Routes};
use crate::access::{AdminOf, InstanceAdmin, InstanceAdminOn, Viewer, ViewerOf};
use crate::input::{Body, Query, given};
use crate::paging::{Page, Paging, page};
use crate::problem::{Problem, Reply};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list, create))
        .routes(routes!(get, update, delete))
        .routes(routes!(restore))
        .routes(routes!(forget))
        .routes(routes!(pause))
        .routes(routes!(preview_owning, own))
        .routes(routes!(check_owner))
        .routes(routes!(rights))
}

/// A field that is left out stays as it is.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EnvironmentSettings {
    /// Needed to create an environment. It cannot be changed.
    name: Option<String>,
    /// Needed to create an environment. An absolute path on the server, or a storage URL.
    root: Option<String>,
    /// Merged into the present options. An empty value removes one.
    #[serde(default)]
    options: BTreeMap<String, String>,
    /// Null turns it off.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, example = "0 3 * * *")]
    schedule: Option<Option<String>>,
    #[schema(value_type = Option<String>, example = "UTC")]
    timezone: Option<Tz>,
    mode: Option<Mode>,
    /// A percentage. Null turns it off.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<u8>, maximum = 100)]
    brake: Option<Option<u8>>,
    #[schema(value_type = Option<String>, example = "7d")]
    undo: Option<Span>,
    /// How long whatever is deleted can be brought back. Null turns the trash off.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, example = "7d")]
    trash: Option<Option<Span>>,
    /// Delete requests a second. Null for no limit.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<i32>, minimum = 1)]
    delete_rate: Option<Option<i32>>,
    /// In US dollars. Null for the provider's default.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<f64>, minimum = 0, maximum = 1000)]
    price_per_gb_month: Option<Option<f64>>,
    storage_class: Option<StorageClass>,
    /// The store's class for `cool`, `cold` or `archive`. An empty name gives a tier its default again.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    classes: BTreeMap<Tier, String>,
    /// How long after Offcut's own deletions and moves their old versions go. Null leaves them.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, example = "30d")]
    old_versions: Option<Option<Span>>,
    /// How long an unfinished upload may have no new part before it is aborted. Null aborts none.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, example = "7d")]
    stale_uploads: Option<Option<Span>>,
    /// How long deletions are remembered one by one, before they are folded into daily totals. Null for ever.
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>, example = "1y")]
    history: Option<Option<Span>>,
    history_export: Option<HistoryExport>,
}

impl EnvironmentSettings {
    fn parsed(self) -> Result<Settings, Error> {
        Ok(Settings {
            root: self.root.as_deref().map(Root::parse).transpose()?,
            options: self.options,
            schedule: self.schedule.map(|schedule| schedule.filter(|text| text != "off")),
            timezone: self.timezone,
            mode: self.mode,
            brake: self.brake,
            undo: self.undo,
            trash: self.trash,
            delete_rate: self.delete_rate,
            price_per_gb_month: self.price_per_gb_month,
            storage_class: self.storage_class,
            classes: self.classes,
            old_versions: self.old_versions,
            stale_uploads: self.stale_uploads,
            history: self.history,
            history_export: self.history_export,
        })
    }
}

/// List environments. A token for one environment sees only that.
#[utoipa::path(get, path = "/environments", params(Paging), responses((status = OK, body = Page<Environment>)))]
async fn list(Viewer(caller): Viewer, Query(paging): Query<Paging>) -> Reply<Page<Environment>> {
    Ok(page(caller.environments(&paging.cursor()).await?))
}

/// Create an environment.
#[utoipa::path(post, path = "/environments", request_body = EnvironmentSettings,
    responses((status = CREATED, body = Environment)))]
async fn create(
    InstanceAdmin(caller): InstanceAdmin,
    Body(mut body): Body<EnvironmentSettings>,
) -> Result<(StatusCode, Json<Environment>), Problem> {
    let name = body.name.take().ok_or_else(|| Problem::invalid("an environment needs a name"))?;
    Ok((StatusCode::CREATED, Json(caller.create_environment(&name, body.parsed()?).await?)))
}

/// Show an environment.
#[utoipa::path(get, path = "/environments/{name}", params(Name), responses((status = OK, body = Environment)))]
async fn get(ViewerOf(caller, env): ViewerOf) -> Reply<Environment> {
    Ok(Json(caller.environment(&env).await?))
}

/// Change an environment's settings.
#[utoipa::path(patch, path = "/environments/{name}", params(Name), request_body = EnvironmentSettings,
    responses((status = OK, body = Environment)))]
async fn update(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    Body(body): Body<EnvironmentSettings>,
) -> Reply<Environment> {
    if body.name.as_ref().is_some_and(|name| *name != env) {
        return Err(Problem::invalid("an environment's name cannot be changed"));
    }
    Ok(Json(caller.update_environment(&env, body.parsed()?).await?))
}

/// Drop an environment's tables, and start its undo period.
#[utoipa::path(delete, path = "/environments/{name}", params(Name), responses((status = OK, body = Environment)))]
async fn delete(InstanceAdminOn(caller, env): InstanceAdminOn) -> Reply<Environment> {
    Ok(Json(caller.delete_environment(&env).await?))
}

/// Undo an environment's delete.
#[utoipa::path(post, path = "/environments/{name}/restore", params(Name),
    responses((status = OK, body = Environment)))]
async fn restore(InstanceAdminOn(caller, env): InstanceAdminOn) -> Reply<Environment> {
    Ok(Json(caller.restore_environment(&env).await?))
}

/// Remove a deleted environment that has no records left, with its tokens.
#[utoipa::path(post, path = "/environments/{name}/forget", params(Name),
    responses((status = OK, body = Environment)))]
async fn forget(InstanceAdminOn(caller, env): InstanceAdminOn) -> Reply<Environment> {
    Ok(Json(caller.forget_environment(&env).await?))
}

/// Stop all deleting in an environment. Only an admin of the instance can resume it.
#[utoipa::path(post, path = "/environments/{name}/pause", params(Name), responses((status = OK, body = Environment)))]
async fn pause(AdminOf(caller, env): AdminOf) -> Reply<Environment> {
    Ok(Json(caller.pause_environment(&env).await?))
}

#[derive(Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Owning {
    /// Replaces an owner file that is another's, out of date, damaged or missing.
    #[serde(default)]
    take_over: bool,
}

/// Write an owner file in an environment's root. The server needs `OFFCUT_INSTALLATION`.
#[utoipa::path(post, path = "/environments/{name}/own", params(Name), request_body = Owning,
    responses((status = OK, body = OwnedRoot)))]
async fn own(InstanceAdminOn(caller, env): InstanceAdminOn, Body(body): Body<Owning>) -> Reply<OwnedRoot> {
    Ok(Json(caller.own_root(&env, body.take_over).await?))
}

/// Say what owning an environment's root would do. It writes nothing.
#[utoipa::path(get, path = "/environments/{name}/own", params(Name, Owning), responses((status = OK, body = OwnedRoot)))]
async fn preview_owning(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    Query(query): Query<Owning>,
) -> Reply<OwnedRoot> {
    Ok(Json(caller.preview_owning(&env, query.take_over).await?))
}

/// Give the environment, or the refusal with which an owner file would stop this server from deleting in it.
#[utoipa::path(get, path = "/environments/{name}/check-owner", params(Name), responses((status = OK, body = Environment)))]
async fn check_owner(AdminOf(caller, env): AdminOf) -> Reply<Environment> {
    caller.require_right_to_delete(&env).await?;
    Ok(Json(caller.environment(&env).await?))
}

/// Give the least IAM policy or roles that an environment's settings need in its store.
#[utoipa::path(get, path = "/environments/{name}/rights", params(Name), responses((status = OK, body = LeastRights)))]
async fn rights(AdminOf(caller, env): AdminOf) -> Reply<LeastRights> {
    Ok(Json(caller.least_rights(&env).await?))
}
