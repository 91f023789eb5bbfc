//! A loopback proxy in front of a real store. It logs every request, and a test decides each one's fate.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes, to_bytes};
use axum::http::{self, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use md5::{Digest, Md5};
use object_store::aws::{AwsAuthorizer, AwsCredential};
use percent_encoding::percent_decode_str;
use quick_xml::escape::{escape, unescape};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::place::Place;
use super::servers::{ACCESS_KEY, REGION, SECRET_KEY};

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Method,
    /// As sent, with its query.
    pub uri: http::Uri,
    pub headers: http::HeaderMap,
    pub body: Bytes,
}

/// To hold a request back, await a signal before returning its fate.
pub enum Fate {
    Pass,
    /// Answers with this status and body. The store sees nothing.
    Answer(u16, String),
    /// Never answers. The store sees nothing.
    Stall,
    /// Forwards, and drops the connection half-way through the reply.
    CutOff,
    /// Forwards, and drops the connection with no reply.
    LoseReply,
    /// Forwards an S3 bulk delete without these keys, and reports each with this code inside the 200.
    FailKeys(Vec<String>, &'static str),
    /// Forwards, and sets this header on the reply.
    WithHeader(&'static str, &'static str),
    /// Forwards, and changes the reply's body.
    Rewrite(Box<dyn FnOnce(String) -> String + Send>),
}

impl Fate {
    pub fn error(status: u16, code: &str) -> Self {
        Self::Answer(status, format!("<Error><Code>{code}</Code><Message>Injected</Message></Error>"))
    }

    pub fn slow_down() -> Self {
        Self::error(503, "SlowDown")
    }
}

impl Request {
    pub fn query(&self, name: &str) -> Option<String> {
        let url = reqwest::Url::parse(&format!("http://127.0.0.1{}", self.uri)).unwrap();
        url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn is_listing(&self) -> bool {
        self.query("list-type").is_some() || self.query("comp").as_deref() == Some("list")
    }

    pub fn is_bulk_delete(&self) -> bool {
        self.query("delete").is_some() || self.query("comp").as_deref() == Some("batch")
    }

    pub fn is_delete(&self) -> bool {
        self.is_bulk_delete() || self.method == Method::DELETE
    }

    /// The keys, relative to the bucket, that an S3 or GCS request deletes.
    pub fn deleted_keys(&self) -> Vec<String> {
        if self.method == Method::DELETE {
            let key = self.uri.path().splitn(3, '/').last().unwrap();
            return vec![percent_decode_str(key).decode_utf8().unwrap().into_owned()];
        }
        let keys = str::from_utf8(&self.body).unwrap().split("<Key>").skip(1);
        keys.map(|rest| unescape(rest.split_once("</Key>").unwrap().0).unwrap().into_owned()).collect()
    }
}

type Decide = Arc<dyn Fn(Request) -> BoxFuture<'static, Fate> + Send + Sync>;

struct Relay {
    upstream: String,
    client: reqwest::Client,
    decide: Mutex<Option<Decide>>,
    log: Mutex<Vec<Request>>,
}

/// It runs on the test's runtime, so a test that blocks on a child process needs a multi-threaded one.
pub struct Proxy {
    endpoint: String,
    relay: Arc<Relay>,
    server: JoinHandle<()>,
}

impl Proxy {
    /// Passes everything until [`Self::decide`] is called.
    pub async fn before(place: &Place) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let client = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).build().unwrap();
        let relay = Arc::new(Relay {
            upstream: place.endpoint(),
            client,
            decide: Mutex::default(),
            log: Mutex::default(),
        });
        let shared = relay.clone();
        // In a task of its own, so that a request that was held back still lands after its sender has died.
        let handle = move |request| tokio::spawn(shared.clone().handle(request)).map(Result::unwrap);
        let server = tokio::spawn(async {
            axum::serve(listener, axum::Router::new().fallback(handle)).await.unwrap()
        });
        Self { endpoint, relay, server }
    }

    pub fn endpoint(&self) -> String {
        self.endpoint.clone()
    }

    /// A place's options or variables, with the store's address changed to this proxy's.
    pub fn reroute(&self, settings: impl IntoIterator<Item = (String, String)>) -> BTreeMap<String, String> {
        let reroute =
            |(name, value): (String, String)| (name, value.replace(&self.relay.upstream, &self.endpoint));
        settings.into_iter().map(reroute).collect()
    }

    /// Decides the fate of every request from now on.
    pub fn decide<F>(&self, decide: impl Fn(Request) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Fate> + Send + 'static,
    {
        *self.relay.decide.lock().unwrap() = Some(Arc::new(move |request| decide(request).boxed()));
    }

    pub fn pass_all(&self) {
        *self.relay.decide.lock().unwrap() = None;
    }

    /// The requests that arrived since the last call.
    pub fn take_log(&self) -> Vec<Request> {
        std::mem::take(&mut self.relay.log.lock().unwrap())
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Relay {
    async fn handle(self: Arc<Self>, request: http::Request<Body>) -> Response {
        let (head, body) = request.into_parts();
        let Ok(body) = to_bytes(body, usize::MAX).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };
        let request = Request { method: head.method, uri: head.uri, headers: head.headers, body };
        self.log.lock().unwrap().push(request.clone());
        let decide = self.decide.lock().unwrap().clone();
        let fate = match decide {
            Some(decide) => decide(request.clone()).await,
            None => Fate::Pass,
        };
        let url = format!("{}{}", self.upstream, request.uri);
        // The Host header goes on unchanged, because it is signed.
        let forward = self.client.request(request.method.clone(), &url).headers(request.headers.clone());
        let forward = forward.body(request.body.clone());
        match fate {
            Fate::Pass => fetch(forward).await.map(Body::from),
            Fate::Answer(status, body) => (StatusCode::from_u16(status).unwrap(), body).into_response(),
            Fate::Stall => std::future::pending().await,
            Fate::CutOff => fetch(forward).await.map(|body| broken(Some(body.slice(..body.len() / 2)))),
            Fate::LoseReply => Response::new(fetch(forward).map(|_| broken(None)).await),
            Fate::Rewrite(rewrite) => fetch(forward).await.map(|body| rewrite(text(&body)).into()),
            Fate::WithHeader(name, value) => {
                let mut reply = fetch(forward).await.map(Body::from);
                reply.headers_mut().insert(name, http::HeaderValue::from_static(value));
                reply
            }
            Fate::FailKeys(keys, code) => self.fail_keys(&url, &request, &keys, code).await,
        }
    }

    async fn fail_keys(&self, url: &str, request: &Request, keys: &[String], code: &str) -> Response {
        let (failed, passed): (Vec<_>, Vec<_>) =
            request.deleted_keys().into_iter().partition(|key| keys.contains(key));
        let error = |key| format!("<Error><Key>{}</Key><Code>{code}</Code></Error>", escape(key));
        let ending = failed.iter().map(error).collect::<String>() + "</DeleteResult>";
        if passed.is_empty() {
            return format!("<DeleteResult>{ending}").into_response();
        }
        let objects: String =
            passed.iter().map(|key| format!("<Object><Key>{}</Key></Object>", escape(key))).collect();
        let body = format!("<Delete>{objects}</Delete>");
        let digest = BASE64_STANDARD.encode(Md5::digest(&body));
        let mut signed =
            http::Request::post(url).header("content-md5", digest).body(body.clone().into()).unwrap();
        let credential =
            AwsCredential { key_id: ACCESS_KEY.into(), secret_key: SECRET_KEY.into(), token: None };
        AwsAuthorizer::new(&credential, "s3", REGION).try_authorize(&mut signed, None).unwrap();
        let reply = fetch(self.client.post(url).headers(signed.headers().clone()).body(body)).await;
        reply.map(|body| text(&body).replace("</DeleteResult>", &ending).into())
    }
}

async fn fetch(request: reqwest::RequestBuilder) -> Response<Bytes> {
    let reply = async {
        let reply = request.send().await?;
        let (status, mut headers) = (reply.status(), reply.headers().clone());
        let body = reply.bytes().await?;
        // A reply to HEAD has no body, and gives the object's length.
        let length = (!body.is_empty()).then_some("content-length");
        for framing in ["transfer-encoding", "connection"].into_iter().chain(length) {
            headers.remove(framing);
        }
        reqwest::Result::Ok((status, headers, body))
    };
    let (status, headers, body) =
        reply.await.unwrap_or_else(|_| (StatusCode::BAD_GATEWAY, Default::default(), Bytes::new()));
    let mut response = Response::new(body);
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    response
}

fn text(body: &[u8]) -> String {
    String::from_utf8_lossy(body).into_owned()
}

/// A body that fails, which makes the server drop the connection.
fn broken(start: Option<Bytes>) -> Body {
    let flush = start.is_some();
    let failure = async move {
        if flush {
            tokio::task::yield_now().await;
        }
        Err(io::Error::other("cut off"))
    };
    Body::from_stream(stream::iter(start.map(Ok)).chain(stream::once(failure)))
}
