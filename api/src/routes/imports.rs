//! Importing a file of CSV or JSON Lines, which is the request's whole body.

use axum::Json;
use chrono_tz::Tz;
use offcut_rules::time::TimeFormat;
use offcut_service::backups::Imported;
use offcut_shared::records::backups::Recorded;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::{Name, Routes};
use crate::access::WriterOf;
use crate::input::{Query, Upload};
use crate::problem::{Problem, Reply};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(backups)).routes(routes!(tables))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Defaults {
    /// For rows that name no policy.
    policy: Option<String>,
    /// The zone of times that name none.
    #[param(value_type = Option<String>, example = "UTC")]
    timezone: Option<Tz>,
    /// `dmy` or `mdy`: how to read dates such as 03/04/2026.
    date_order: Option<String>,
}

/// Record every backup of a file, or none.
#[utoipa::path(post, path = "/environments/{name}/backups/import", params(Name, Defaults),
    request_body(content = String, content_type = "text/plain"), responses((status = OK, body = Imported)))]
async fn backups(
    WriterOf(caller, env): WriterOf,
    Query(defaults): Query<Defaults>,
    Upload(file): Upload,
) -> Reply<Imported> {
    let order = defaults
        .date_order
        .map(|order| order.parse())
        .transpose()
        .map_err(|cause: String| Problem::invalid(cause))?;
    let times = TimeFormat { zone: defaults.timezone.unwrap_or_default(), order };
    Ok(Json(caller.import_backups(&env, file, times, defaults.policy).await?))
}

/// Register every table of a file, or none.
#[utoipa::path(post, path = "/environments/{name}/tables/import", params(Name),
    request_body(content = String, content_type = "text/plain"), responses((status = OK, body = Recorded)))]
async fn tables(WriterOf(caller, env): WriterOf, Upload(file): Upload) -> Reply<Recorded> {
    Ok(Json(caller.import_tables(&env, file).await?))
}
