//! Errors as RFC 9457 problem details.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use offcut_shared::protocol::text::printable;
use offcut_shared::{Class, Code, Error};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

pub const CONTENT_TYPE: &str = "application/problem+json";

pub type Reply<T> = Result<axum::Json<T>, Problem>;

/// Why a request was not carried out.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    /// Always `about:blank`: the code tells the kinds apart.
    r#type: &'static str,
    title: &'static str,
    status: u16,
    /// The stable name of the error, for a program.
    #[schema(value_type = String, example = "environment_not_found")]
    code: Code,
    /// The thing, the cause and what to do next, for a person.
    detail: String,
    /// Whether the same request may succeed later, with nothing else changed.
    transient: bool,
    /// What a remedy would act on, such as the name of an environment or a setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
}

impl Problem {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        code.error(detail).into()
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, detail)
    }
}

/// What a client can do about an error, in the API's own terms.
pub(crate) fn remedy(code: Code) -> &'static str {
    match code {
        Code::EmptyCatalog => {
            ": register the live tables first, or send `allow_empty_catalog` true if there are none"
        }
        Code::EnvironmentPaused => ": to resume, change its `mode`",
        Code::ExpiresMore => ": if that is intended, send it again with `confirm` true",
        Code::PolicyKeepsNothing => ": for example, `keep_within` or `keep_last`",
        Code::SchemaOutdated => ": run `offcut migrate`",
        _ => "",
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match (error.code, error.class()) {
            (Code::Unauthenticated, _) => StatusCode::UNAUTHORIZED,
            (Code::MethodNotAllowed, _) => StatusCode::METHOD_NOT_ALLOWED,
            (Code::BodyTooLarge, _) => StatusCode::PAYLOAD_TOO_LARGE,
            (_, Class::Invalid) => StatusCode::UNPROCESSABLE_ENTITY,
            (_, Class::Forbidden) => StatusCode::FORBIDDEN,
            (_, Class::NotFound) => StatusCode::NOT_FOUND,
            (_, Class::Refused) => StatusCode::CONFLICT,
            (_, Class::Unavailable | Class::Failed) => {
                tracing::warn!("A request failed: {}", printable(&error.to_string()));
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            code: error.code,
            detail: format!("{error}{}", remedy(error.code)),
            transient: error.is_transient(),
            subject: error.subject,
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).expect("it was made from a status");
        let mut response =
            (status, [(header::CONTENT_TYPE, CONTENT_TYPE)], json!(self).to_string()).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
