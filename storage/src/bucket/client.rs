//! One signed request to a bucket, and what a refusal means.

use std::error::Error;
use std::sync::Arc;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use http::{Method, Response, StatusCode};
use object_store::client::{HttpClient, HttpError, HttpRequest};
use object_store::{CredentialProvider, Error as StoreError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::api::{Cloud, Protocol};
use super::bulk_size::BulkSize;
use super::retry::Backoff;
use super::xml::Element;
use crate::error::{CHECK_CREDENTIALS, Kind, Result, StorageError};

/// What a signature expects: all but RFC 3986's unreserved characters are escaped.
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
/// Shorter than `INTERACTIVE_TIMEOUT`, so that a check blames the credentials and not the network.
const CREDENTIALS_TIME: std::time::Duration = std::time::Duration::from_secs(6);

pub type Reply = Response<Bytes>;

/// A bucket's address and credentials, shared by every root in it.
pub struct Client {
    pub http: HttpClient,
    pub cloud: Box<dyn Cloud>,
    pub protocol: Box<dyn Protocol>,
    /// The bucket's URL, with no closing slash.
    pub url: String,
    /// Where credentials are looked for, in words.
    pub tried: &'static str,
    pub bulk: bool,
    pub bulk_size: BulkSize,
    /// Whether deletes are to be conditional, where the store and the credentials allow it.
    pub has_conditions: bool,
    /// Whether listings are asked to percent-encode their keys.
    pub encodes_keys: bool,
    /// Whether a listing gives its keys in the order of their bytes, and begins after any key that it is given.
    pub lists_in_order: bool,
    /// How long the check of a root may take.
    pub check_time: std::time::Duration,
    /// The most bytes that one request of a class move copies.
    pub part_size: u64,
    pub secrets: Secrets,
}

/// Values to keep out of the messages that libraries and stores write.
#[derive(Clone)]
pub struct Secrets(pub Vec<String>);

impl Secrets {
    pub fn hide(&self, text: impl ToString) -> String {
        let text = self.0.iter().fold(text.to_string(), |text, secret| text.replace(secret, "…"));
        text.chars().take(400).collect()
    }
}

fn innermost<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    error.source().map_or(error, innermost)
}

pub fn header<'a>(reply: &'a Reply, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}

/// The code and the message of a refusal. Either may be empty.
pub fn error_of(reply: &Reply) -> (String, String) {
    let error = Element::parse(reply.body(), "Error").unwrap_or_default();
    let code = error.get("Code").or(header(reply, "x-ms-error-code"));
    // GCS names the cause, such as the missing right, only in its details. Its JSON API has one message.
    let in_json = serde_json::from_slice::<serde_json::Value>(reply.body()).unwrap_or_default();
    let parts = [error.get("Message"), error.get("Details"), in_json["error"]["message"].as_str()];
    (code.unwrap_or_default().into(), Vec::from_iter(parts.into_iter().flatten()).join(" "))
}

pub fn is_absent(reply: &Reply) -> bool {
    reply.status() == StatusCode::NOT_FOUND
        && matches!(error_of(reply).0.as_str(), "NoSuchKey" | "BlobNotFound")
}

/// Whether a conditional request was refused for its condition.
pub fn has_changed(reply: &Reply) -> bool {
    reply.status() == StatusCode::PRECONDITION_FAILED
        || is_absent(reply)
        || matches!(error_of(reply).0.as_str(), "ConditionalRequestConflict" | "BlobAlreadyExists")
}

pub fn http_date(text: Option<&str>) -> Option<DateTime<Utc>> {
    Some(DateTime::parse_from_rfc2822(text?).ok()?.to_utc())
}

/// A URL cannot carry a `.` or `..` part: clients and servers resolve the part, and so reach another key.
pub fn fits_in_url(key: &str) -> bool {
    !key.split('/').any(|part| part == "." || part == "..")
}

pub fn in_path(key: &str) -> String {
    utf8_percent_encode(key, IN_PATH).to_string()
}

pub fn with_query(url: &str, query: &[(&str, &str)]) -> String {
    let pair = |&(name, value): &(&str, &str)| format!("{name}={}", utf8_percent_encode(value, IN_QUERY));
    format!("{url}?{}", query.iter().map(pair).collect::<Vec<_>>().join("&"))
}

pub fn request(method: Method, url: &str, headers: &[(&str, &str)], body: String) -> Result<HttpRequest> {
    let builder = http::Request::builder().method(method).uri(url);
    let builder = headers.iter().fold(builder, |builder, &(name, value)| builder.header(name, value));
    builder.body(body.into()).map_err(unsendable)
}

pub fn unsendable(error: impl Error) -> StorageError {
    StorageError::permanent(format!("no request can be made ({error}): check the endpoint and credentials"))
}

impl Client {
    /// The URL one level above the bucket's.
    pub fn service(&self) -> &str {
        self.url.rsplit_once('/').map_or(&self.url, |(service, _)| service)
    }

    /// Without this parameter, a key with a control character makes a page of S3's protocol invalid XML.
    pub fn encoding(&self) -> Option<(&'static str, &'static str)> {
        self.encodes_keys.then_some(("encoding-type", "url"))
    }

    pub fn object_url(&self, key: &str) -> Result<String> {
        if !fits_in_url(key) {
            return Err(StorageError::permanent(
                "only a bulk delete on S3 or GCS can name a key with a `.` or `..` part: delete it with the provider's tools",
            ));
        }
        Ok(format!("{}/{}", self.url, in_path(key)))
    }

    pub async fn credential<T>(&self, provider: &dyn CredentialProvider<Credential = T>) -> Result<Arc<T>> {
        let cause = match tokio::time::timeout(CREDENTIALS_TIME, provider.get_credential()).await {
            Ok(Ok(credential)) => return Ok(credential),
            Ok(Err(StoreError::Generic { source, .. })) => self.secrets.hide(innermost(&*source)),
            Ok(Err(error)) => self.secrets.hide(error),
            Err(_) => "no answer".into(),
        };
        Err(StorageError::new(
            Kind::NoCredentials,
            format!("no credentials were found ({cause}): set one of those tried: {}", self.tried),
        ))
    }

    pub async fn sign(&self, mut request: HttpRequest) -> Result<HttpRequest> {
        self.cloud.sign(self, &mut request).await.map(|()| request)
    }

    /// Sends a signed request once, and reads the whole reply, whatever its status.
    pub async fn exchange(&self, request: HttpRequest) -> Result<Reply> {
        let host = request.uri().authority().map(ToString::to_string).unwrap_or_default();
        let silent = |error: HttpError| {
            let cause = self.secrets.hide(innermost(&error));
            StorageError::transient(format!(
                "no whole answer came from {host} ({cause}): check the endpoint and the network"
            ))
        };
        let (head, body) = self.http.execute(request).await.map_err(silent)?.into_parts();
        Ok(Response::from_parts(head, body.bytes().await.map_err(silent)?))
    }

    pub async fn get(&self, url: &str, query: &[(&str, &str)]) -> Result<Reply> {
        self.get_with(url, query, &[]).await
    }

    pub async fn get_with(
        &self,
        url: &str,
        query: &[(&str, &str)],
        headers: &[(&str, &str)],
    ) -> Result<Reply> {
        let request = request(Method::GET, &with_query(url, query), headers, String::new())?;
        self.accept(self.exchange(self.sign(request).await?).await?)
    }

    /// Sends a request until it succeeds, or gets a refusal that `is_answer` accepts.
    pub async fn send(
        &self,
        method: Method,
        url: &str,
        headers: &[(&str, &str)],
        body: &str,
        is_answer: impl Fn(&Reply) -> bool,
    ) -> Result<Reply> {
        let mut backoff = Backoff::patient();
        loop {
            let once = async {
                let signed = self.sign(request(method.clone(), url, headers, body.into())?).await?;
                let reply = self.exchange(signed).await?;
                if is_answer(&reply) { Ok(reply) } else { self.accept(reply) }
            };
            match once.await {
                Err(error) if backoff.wait(&error).await => {}
                outcome => return outcome,
            }
        }
    }

    /// The reply if it is a success, and otherwise what it means.
    pub fn accept(&self, reply: Reply) -> Result<Reply> {
        if reply.status().is_success() {
            return Ok(reply);
        }
        self.cloud.diagnose(&reply)?;
        let (code, message) = error_of(&reply);
        Err(self.refusal(Some(reply.status().as_u16()), &code, &message))
    }

    /// Explains an error. An error for a single key of a bulk reply may have no status.
    pub fn refusal(&self, status: Option<u16>, code: &str, message: &str) -> StorageError {
        const HELD: &str = "look for a lock, hold, lease, snapshot or retention rule on it";
        let (kind, remedy) = match (status, code) {
            (Some(429 | 503), _)
            | (_, "SlowDown" | "ServerBusy" | "ServiceUnavailable" | "TooManyRequests") => {
                (Kind::Throttled, "try again later, or lower the rate of deletes")
            }
            (Some(405 | 501), _) | (_, "NotImplemented") => (Kind::Unsupported, "check the endpoint"),
            (Some(408 | 500..), _) | (_, "InternalError" | "RequestTimeout" | "OperationAborted") => {
                (Kind::Transient, "try again later")
            }
            (_, "RequestTimeTooSkewed") => (Kind::Permanent, "set this host's clock"),
            (_, "RetentionPolicyNotMet" | "ObjectUnderActiveHold") => (Kind::Permanent, HELD),
            (Some(300..400), _) => (Kind::Permanent, "check the region and the endpoint"),
            (Some(404), _) => (Kind::Permanent, "check the bucket's or container's name, and the endpoint"),
            (Some(401 | 403), _) | (_, "AccessDenied" | "ExpiredToken" | "InvalidToken") => {
                (Kind::Denied, CHECK_CREDENTIALS)
            }
            (Some(400), _) => (Kind::Unsupported, "check the root and the storage options"),
            _ => (Kind::Permanent, HELD),
        };
        let status = status.map(|status| status.to_string()).unwrap_or_default();
        let message = message.lines().next().unwrap_or_default().trim_end_matches('.');
        let said = self.secrets.hide(format!("{status} {code} {message}").trim());
        StorageError::new(kind, format!("the store answered \"{said}\": {remedy}"))
    }
}
