//! Tokens. Whoever can make one can make any, so only an instance's admin has these.

use axum::Json;
use axum::http::StatusCode;
use offcut_shared::access::tokens::{Issued, Role, Token};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::Routes;
use crate::access::InstanceAdmin;
use crate::input::{Body, Query};
use crate::paging::{Page, Paging, page};
use crate::problem::{Problem, Reply};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list, create)).routes(routes!(revoke))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    #[schema(example = "nightly-dump")]
    name: String,
    role: Role,
    /// Null for the whole instance.
    environment: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Lookup {
    /// The token's name, and not its secret.
    #[param(example = "nightly-dump")]
    name: String,
}

/// List tokens, without their secrets.
#[utoipa::path(get, path = "/tokens", params(Paging), responses((status = OK, body = Page<Token>)))]
async fn list(InstanceAdmin(caller): InstanceAdmin, Query(paging): Query<Paging>) -> Reply<Page<Token>> {
    Ok(page(caller.tokens(&paging.cursor()).await?))
}

/// Make a token. Its secret cannot be read again.
#[utoipa::path(post, path = "/tokens", request_body = NewToken, responses((status = CREATED, body = Issued)))]
async fn create(
    InstanceAdmin(caller): InstanceAdmin,
    Body(body): Body<NewToken>,
) -> Result<(StatusCode, Json<Issued>), Problem> {
    Ok((
        StatusCode::CREATED,
        Json(caller.create_token(&body.name, body.role, body.environment.as_deref()).await?),
    ))
}

/// End a token, from its next request on.
#[utoipa::path(delete, path = "/token", params(Lookup), responses((status = OK, body = Token)))]
async fn revoke(InstanceAdmin(caller): InstanceAdmin, Query(lookup): Query<Lookup>) -> Reply<Token> {
    Ok(Json(caller.revoke_token(&lookup.name).await?))
}
