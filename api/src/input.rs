//! Bodies and queries, read strictly and within limits. Whatever cannot be read is a 422 that names the field.

use std::io::Cursor;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use chrono::{DateTime, Utc};
use offcut_rules::time::{TimeFormat, parse_time};
use offcut_shared::{Code, Error};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use utoipa::ToSchema;

use crate::problem::Problem;

/// Room for the largest bulk request, at 800 bytes a backup.
pub const MAX_BODY_BYTES: usize = 8 << 20;

/// Room for about half a million backups.
pub const MAX_UPLOAD_BYTES: usize = 64 << 20;

/// The parser quotes what it could not read, and that may be the whole body.
const MAX_CAUSE_CHARS: usize = 600;

fn unreadable(what: &str, cause: impl ToString) -> Problem {
    let cause: String = cause.to_string().chars().take(MAX_CAUSE_CHARS).collect();
    Problem::invalid(format!("the {what} cannot be read: {cause}"))
}

fn too_large() -> Problem {
    let detail = format!("the body is larger than {} MiB: send it in parts", MAX_BODY_BYTES >> 20);
    Problem::new(Code::BodyTooLarge, detail)
}

/// A JSON object, whatever type the request declares, since `curl -d` calls it a form. No body is `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        // Otherwise `?site=x` on a run would be passed over, and the whole environment cleaned.
        if request.uri().query().is_some_and(|query| !query.is_empty()) {
            return Err(Problem::invalid("this route takes no query: put its fields in the JSON body"));
        }
        let length = request.headers().get(header::CONTENT_LENGTH);
        if length.and_then(|length| length.to_str().ok()?.parse().ok()) > Some(MAX_BODY_BYTES) {
            return Err(too_large());
        }
        let bytes = Bytes::from_request(request, state).await.map_err(|error| match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(),
            _ => unreadable("body", error.body_text()),
        })?;
        let text = match bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).trim_ascii() {
            [] => b"{}",
            text @ [b'{', ..] => text,
            // serde would fill a struct from an array, by position.
            _ => return Err(unreadable("body", "it is not a JSON object in UTF-8")),
        };
        let mut reader = serde_json::Deserializer::from_slice(text);
        let value =
            serde_path_to_error::deserialize(&mut reader).map_err(|error| unreadable("body", error))?;
        reader.end().map_err(|error| unreadable("body", error))?;
        Ok(Self(value))
    }
}

/// A file to import. It is read whole before anything is recorded, so that a slow client holds no lock.
pub struct Upload(pub Cursor<Bytes>);

impl<S: Send + Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        if request.body().size_hint().lower() > MAX_UPLOAD_BYTES as u64 {
            return Err(upload_too_large().into());
        }
        let bytes = axum::body::to_bytes(request.into_body(), MAX_UPLOAD_BYTES).await;
        Ok(Self(Cursor::new(bytes.map_err(|error| unreadable("file", error))?)))
    }
}

pub fn upload_too_large() -> Error {
    Code::BodyTooLarge
        .error(format!("the file is larger than {} MiB: import it in parts", MAX_UPLOAD_BYTES >> 20))
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let query = axum::extract::Query::try_from_uri(&parts.uri)
            .map_err(|error| unreadable("query", std::error::Error::source(&error).unwrap_or(&error)))?;
        Ok(Self(query.0))
    }
}

/// RFC 3339, with an offset.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Time(pub DateTime<Utc>);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if DateTime::parse_from_rfc3339(&text).is_err() {
            return Err(format!(
                "{text:?} is not an RFC 3339 time with an offset, such as 2025-03-01T02:00:00Z"
            ));
        }
        parse_time(&text, TimeFormat::default()).map(Self).map_err(|error| error.to_string())
    }
}

/// Tells a field that is null from one that is absent.
pub fn given<'de, T: Deserialize<'de>, D: Deserializer<'de>>(reader: D) -> Result<Option<T>, D::Error> {
    T::deserialize(reader).map(Some)
}
