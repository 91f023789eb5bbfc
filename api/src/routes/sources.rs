//! Sources. A source uses the server's variables and can point anywhere, so only an instance's admin has these.

use axum::Json;
use offcut_service::sources::{SourceFile, Summary};
use offcut_shared::Code;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{Name, Routes};
use crate::access::InstanceAdminOn;
use crate::input::Body;
use crate::problem::Reply;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(get, set, remove))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSource {
    /// The text of a source file.
    #[schema(example = "[listing]\nprefix = \"dumps\"\npolicy = \"pro\"\n")]
    toml: String,
    /// Why the client could not read its file. The call then fails, as it does for any other unusable source.
    unreadable: Option<String>,
}

/// Show the source, and what its last sync found.
#[utoipa::path(get, path = "/environments/{name}/source", params(Name), responses((status = OK, body = Summary)))]
async fn get(InstanceAdminOn(caller, env): InstanceAdminOn) -> Reply<Summary> {
    Ok(Json(caller.source(&env).await?))
}

/// Check a source against its database or bucket, and put it in force.
#[utoipa::path(put, path = "/environments/{name}/source", params(Name), request_body = NewSource,
    responses((status = OK, body = Summary)))]
async fn set(InstanceAdminOn(caller, env): InstanceAdminOn, Body(body): Body<NewSource>) -> Reply<Summary> {
    let file = match body.unreadable {
        Some(cause) => Err(Code::InvalidSource.error(cause)),
        None => SourceFile::read(body.toml.as_bytes()),
    };
    Ok(Json(caller.set_source(&env, file).await?))
}

/// Forget the source. No row and no file is deleted, but nothing protects them any more.
#[utoipa::path(delete, path = "/environments/{name}/source", params(Name), responses((status = OK, body = Summary)))]
async fn remove(InstanceAdminOn(caller, env): InstanceAdminOn) -> Reply<Summary> {
    Ok(Json(caller.remove_source(&env).await?))
}
