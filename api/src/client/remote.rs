//! Requests to a server, and its answers and problems as results and errors.

use std::time::Duration;

use offcut_service::http;
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::protocol::text;
use offcut_shared::{Code, Error, Result};
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::lines::Line;
use crate::paging::MAX_LIMIT;
use crate::problem::remedy;

/// A little over the longest that a server can be told to give a request.
const SILENCE: Duration = Duration::from_secs(3660);

/// A server, and the token to show it.
#[derive(Clone)]
pub struct Remote {
    http: reqwest::Client,
    /// It ends in `/api/v1`.
    base: String,
    authorization: HeaderValue,
}

#[derive(Deserialize)]
struct Refusal {
    code: String,
    detail: String,
    subject: Option<String>,
}

/// The route of an environment, or of something in it.
pub(super) fn under(environment: &str, rest: &str) -> Result<String> {
    // No environment has another kind of name, and one such as `..` would lead to another route.
    let missing = |_| Code::EnvironmentNotFound.error(format!("there is no environment {environment:?}"));
    text::check_plain("", environment).map_err(missing)?;
    Ok(format!("/environments/{environment}{rest}"))
}

impl Remote {
    /// Sends nothing yet. No message repeats the token, or a password in the URL.
    pub fn new(url: &str, token: &str) -> Result<Self> {
        let base = format!("{}/api/v1", url.trim().trim_end_matches('/').trim_end_matches("/api/v1"));
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.path().ends_with("/api/v1")
                && url.username().is_empty()
        };
        if !Url::parse(&base).is_ok_and(|url| is_plain(&url)) {
            return Err(Code::InvalidInput
                .error("the server's URL is malformed: write one like https://offcut.example.com"));
        }
        let malformed =
            |_| Code::InvalidInput.error("the token is malformed: `offcut token create` makes one");
        let mut authorization =
            HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(malformed)?;
        authorization.set_sensitive(true);
        Ok(Self { http: http::client()?, base, authorization })
    }

    /// `query` is an object, whose null fields are left out.
    pub(super) fn request(&self, method: Method, route: &str, query: Value) -> RequestBuilder {
        let given =
            Vec::from_iter(query.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()));
        let request = self.http.request(method, format!("{}{route}", self.base));
        request.header(header::AUTHORIZATION, self.authorization.clone()).query(&given)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, route: &str, query: Value) -> Result<T> {
        self.read(self.request(Method::GET, route, query)).await
    }

    pub(super) async fn delete<T: DeserializeOwned>(&self, route: &str, query: Value) -> Result<T> {
        self.read(self.request(Method::DELETE, route, query)).await
    }

    /// Posts to a route that takes no body.
    pub(super) async fn trigger<T: DeserializeOwned>(&self, route: &str, query: Value) -> Result<T> {
        self.read(self.request(Method::POST, route, query).body("")).await
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, route: &str, body: Value) -> Result<T> {
        self.send(Method::POST, route, body).await
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: Value,
    ) -> Result<T> {
        self.read(self.request(method, route, Value::Null).json(&body)).await
    }

    /// One field of what a route answers.
    pub(super) async fn field<T: DeserializeOwned>(&self, route: &str, name: &str) -> Result<T> {
        let answer: Value = self.get(route, Value::Null).await?;
        T::deserialize(&answer[name]).map_err(|error| self.misunderstood(error))
    }

    /// Fills a page from as many of the server's shorter ones as it takes.
    pub(super) async fn page<T: DeserializeOwned>(
        &self,
        route: &str,
        mut query: Value,
        cursor: &Cursor,
    ) -> Result<Page<T>> {
        let mut page = Page { items: Vec::new(), next: cursor.after.clone() };
        loop {
            query["after"] = json!(page.next);
            query["limit"] = json!(MAX_LIMIT.min(cursor.limit - page.items.len() as u32));
            let Page { items, next } = self.get::<Page<T>>(route, query.clone()).await?;
            page.items.extend(items);
            page.next = next;
            if page.next.is_none() || page.items.len() >= cursor.limit as usize {
                return Ok(page);
            }
        }
    }

    /// Posts to a route that answers in JSON Lines, and hands over each part as it comes.
    pub(super) async fn lines<Part: DeserializeOwned, T: DeserializeOwned>(
        &self,
        route: &str,
        body: Value,
        mut take: impl FnMut(Part),
    ) -> Result<T> {
        let mut response = self.answer(self.request(Method::POST, route, Value::Null).json(&body)).await?;
        let mut line = Vec::new();
        while let Some(chunk) = self.in_time(response.chunk()).await? {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                line.extend_from_slice(piece);
                if !piece.ends_with(b"\n") || line.trim_ascii().is_empty() {
                    continue;
                }
                match serde_json::from_slice(&std::mem::take(&mut line))
                    .map_err(|error| self.misunderstood(error))?
                {
                    Line::Part(part) => take(part),
                    Line::Result(outcome) => return Ok(outcome),
                    Line::Error(error) => return Err(error),
                }
            }
        }
        Err(self.unavailable("its answer was cut off"))
    }

    pub(super) async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let body = self.in_time(self.answer(request).await?.bytes()).await?;
        serde_json::from_slice(&body).map_err(|error| self.misunderstood(error))
    }

    /// Gives a refusal as the error that the operation gave on the server.
    async fn answer(&self, request: RequestBuilder) -> Result<Response> {
        let response = self.in_time(request.send()).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let Ok(Refusal { code, detail, subject }) = self.in_time(response.json()).await else {
            let redirect = if status.is_redirection() { ", and redirects are not followed" } else { "" };
            return Err(self.unavailable(&format!("it answered {status}, not as Offcut does{redirect}")));
        };
        // A later release may have codes that this one lacks.
        let code = code.parse().unwrap_or(Code::CommandFailed);
        if code == Code::RouteNotFound {
            return Err(self.misunderstood("it lacks a route that this command needs"));
        }
        Err(Error { code, message: detail.strip_suffix(remedy(code)).unwrap_or(&detail).into(), subject })
    }

    async fn in_time<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
        match tokio::time::timeout(SILENCE, step).await {
            Ok(Ok(done)) => Ok(done),
            Ok(Err(error)) if error.is_connect() => Err(self.unavailable(&http::cause(error))),
            Ok(Err(error)) => {
                Err(self.unavailable(&format!("{}, and a change may have been made", http::cause(error))))
            }
            Err(_) => Err(self.unavailable("no answer in an hour, and a change may have been made")),
        }
    }

    fn address(&self) -> String {
        text::address(self.base.trim_end_matches("/api/v1"))
    }

    fn unavailable(&self, cause: &str) -> Error {
        let address = self.address();
        Code::ServerUnavailable.error(format!(
            "cannot use the server at {address} ({cause}): check that it is running, and OFFCUT_URL"
        ))
    }

    fn misunderstood(&self, cause: impl std::fmt::Display) -> Error {
        Code::CommandFailed.error(format!(
            "cannot understand the server at {} ({cause}): check OFFCUT_URL, and that both run the same release",
            self.address()
        ))
    }
}
