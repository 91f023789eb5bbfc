//! The REST API, on the built binary. The Python client and Schemathesis are run by `scripts/test-sdk`.

mod codes;
mod confinement;
mod input;
mod orphans;
mod report;
mod roles;
mod runs;
mod tokens;

use chrono::{TimeDelta, Utc};
use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::harness::instance::{Instance, Running};

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

struct Server {
    process: Running,
    url: String,
    client: Client,
}

impl Server {
    async fn start(offcut: &Instance, flags: &str) -> Self {
        #[allow(deprecated, reason = "ring is the one provider in the build, and loopback needs no TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (process, url) = offcut.serve(flags).await;
        Self { process, url, client: Client::builder().no_proxy().build().unwrap() }
    }

    /// Makes a token, with the arguments of `offcut token create`.
    async fn user(&self, offcut: &Instance, arguments: &str) -> User {
        self.with(Some(offcut.ok(&format!("token create {arguments}")).await.trim().into()))
    }

    fn with(&self, token: Option<String>) -> User {
        User { url: self.url.clone(), client: self.client.clone(), token }
    }
}

#[derive(Clone)]
struct User {
    url: String,
    client: Client,
    token: Option<String>,
}

impl User {
    /// `line` is a method, a space and a route below `/api/v1`.
    fn request(&self, line: &str) -> RequestBuilder {
        let (method, route) = line.split_once(' ').unwrap();
        let request =
            self.client.request(method.parse::<Method>().unwrap(), format!("{}/api/v1{route}", self.url));
        self.token.iter().fold(request, |request, token| request.bearer_auth(token))
    }

    /// Null sends no body.
    async fn send(&self, line: &str, body: Value) -> Answer {
        let request = self.request(line);
        Answer::to(if body.is_null() { request } else { request.json(&body) }).await
    }

    async fn ok(&self, line: &str, body: Value) -> Value {
        self.send(line, body).await.ok()
    }

    async fn get(&self, route: &str) -> Value {
        self.ok(&format!("GET {route}"), Value::Null).await
    }

    /// Every item of a list, whose route already has a query.
    async fn all(&self, route: &str) -> Vec<Value> {
        let (mut items, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{route}{after}")).await;
            items.extend(page["items"].as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else { return items };
            after = format!("&after={next}");
        }
    }
}

#[derive(Debug)]
struct Answer {
    status: u16,
    body: Value,
}

impl Answer {
    /// Every refusal must be a problem document.
    async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        // Of JSON Lines, the last says how the call went.
        let body: Value = serde_json::from_str(text.lines().last().unwrap()).unwrap();
        if status >= 400 {
            assert_eq!(headers["content-type"], "application/problem+json");
            assert_eq!(body["status"], status);
            assert!(body["code"].is_string(), "{body}");
        }
        assert_eq!(headers.contains_key("www-authenticate"), status == 401);
        Self { status, body }
    }

    #[track_caller]
    fn ok(self) -> Value {
        assert!(self.status < 300, "{self:?}");
        self.body
    }

    #[track_caller]
    fn refused(self, status: u16, cause: &str) {
        let says = self.body["detail"].as_str().is_some_and(|detail| detail.contains(cause));
        assert!(self.status == status && says, "not {status} with {cause:?}: {self:?}");
    }
}

/// A backup that `pro` no longer keeps.
fn expired(site: &str, location: &str) -> Value {
    json!({ "site": site, "location": location, "taken_at": LONG_AGO, "policy": "pro" })
}

fn fresh(site: &str, location: &str) -> Value {
    json!({ "site": site, "location": location, "taken_at": Utc::now() - TimeDelta::hours(1), "policy": "pro" })
}

fn table_directory(name: &str, id: usize) -> String {
    format!("managed/{name}-{id:032x}")
}
