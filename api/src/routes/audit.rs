//! The audit log, and folding its old entries.

use axum::Json;
use offcut_shared::audit::{self, AuditEntry};
use offcut_shared::folding::Folding;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::event::Event;
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;
use uuid::Uuid;

use super::{Name, Routes};
use crate::access::{InstanceAdminOn, Viewer};
use crate::input::{Body, Query, Time};
use crate::paging::{Page, list_query, page};
use crate::problem::Reply;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(list)).routes(routes!(fold)).routes(routes!(note_export))
}

list_query!(Filter {
    #[param(example = "prod")]
    environment: Option<String>,
    #[param(value_type = Option<Event>, inline, example = "LOCATION_DELETED")]
    event: Option<String>,
    /// Only the entries about this run.
    run: Option<Uuid>,
    #[param(value_type = Option<String>, format = DateTime)]
    since: Option<Time>,
    /// Only the entries before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    until: Option<Time>,
});

/// List the audit log, newest first. A token for one environment sees only that one's entries.
#[utoipa::path(get, path = "/audit", params(Filter), responses((status = OK, body = Page<AuditEntry>)))]
async fn list(Viewer(caller): Viewer, Query(query): Query<Filter>) -> Reply<Page<AuditEntry>> {
    let (cursor, [since, until]) = (query.cursor(), [query.since, query.until].map(|time| Some(time?.0)));
    let event = query.event.as_deref().map(offcut_service::audit::event).transpose()?;
    let filter = audit::Filter {
        environment: query.environment,
        environment_id: None,
        event,
        run: query.run,
        since,
        until,
    };
    Ok(page(caller.audit_log(filter, &cursor).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct FoldingRequest {
    /// The `next` of the call before.
    after: Option<String>,
}

/// Fold an environment's old deletions and their audit entries into daily totals, for about ten seconds at most.
#[utoipa::path(post, path = "/environments/{name}/history/fold", params(Name), request_body = FoldingRequest,
    responses((status = OK, body = Folding)))]
async fn fold(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    Body(body): Body<FoldingRequest>,
) -> Reply<Folding> {
    Ok(Json(caller.fold_history(&env, body.after).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct StoredExport {
    /// Null if the export starts at the beginning.
    #[schema(value_type = Option<String>, format = DateTime)]
    since: Option<Time>,
    /// At least an hour before the export was read.
    #[schema(value_type = String, format = DateTime, example = "2025-01-01T00:00:00Z")]
    until: Time,
}

/// Say that an environment's audit entries between two times are stored elsewhere, so that they may be folded.
#[utoipa::path(post, path = "/environments/{name}/history/checkpoint", params(Name), request_body = StoredExport,
    responses((status = OK, body = Environment)))]
async fn note_export(
    InstanceAdminOn(caller, env): InstanceAdminOn,
    Body(body): Body<StoredExport>,
) -> Reply<Environment> {
    Ok(Json(caller.note_export(&env, body.since.map(|time| time.0), body.until.0).await?))
}
