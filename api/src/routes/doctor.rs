//! The doctor. Its findings name every environment and server, so only an instance's admin has it.

use axum::Json;
use offcut_service::doctor::{Finding, Probing, Status};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::access::InstanceAdmin;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(examine)).routes(routes!(examine_writing))
}

#[derive(Serialize, ToSchema)]
struct Examination {
    /// Whether no check failed.
    healthy: bool,
    findings: Vec<Finding>,
}

/// Check the servers, the stores, the sources and the webhooks, as this server sees them. It deletes nothing.
#[utoipa::path(get, path = "/doctor", responses((status = OK, body = Examination)))]
async fn examine(InstanceAdmin(caller): InstanceAdmin) -> Json<Examination> {
    examination(caller.examine(Probing::ReadOnly).await)
}

/// Make the same checks, and prove each environment's rights on scratch files under `.offcut/` in its root.
#[utoipa::path(post, path = "/doctor/write", responses((status = OK, body = Examination)))]
async fn examine_writing(InstanceAdmin(caller): InstanceAdmin) -> Json<Examination> {
    examination(caller.examine(Probing::Write).await)
}

fn examination(findings: Vec<Finding>) -> Json<Examination> {
    Json(Examination { healthy: findings.iter().all(|finding| finding.status != Status::Failed), findings })
}
