//! An imitation of a REST catalog, after its specification. It gives one entry a page to a client that asks for pages.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use sqlx::PgPool;

pub const CREDENTIAL: &str = "offcut:s3cret";
pub const FIXED_TOKEN: &str = "fixed";

#[derive(Default)]
pub struct Served {
    /// Each table's and view's metadata file, by its dotted name.
    pub pointers: BTreeMap<String, String>,
    /// The status with which every page after a first one fails.
    pub later_pages_fail: Option<StatusCode>,
    /// A commit that is made once this catalog of Offcut's has a nominated deletion.
    pub commit_after_sweep: Option<(PgPool, String, String)>,
    /// The tables that the account may not see.
    pub hidden: BTreeSet<String>,
    pub sign_ins: u32,
    /// A granted token expires after a few requests.
    uses_left: HashMap<String, u32>,
}

type Shared = Arc<Mutex<Served>>;

/// Gives its address, and its state.
pub async fn serve(pointers: BTreeMap<String, String>) -> (String, Shared) {
    let served = Arc::new(Mutex::new(Served { pointers, ..Served::default() }));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, router) =
        (listener.local_addr().unwrap(), axum::Router::new().fallback(handle).with_state(served.clone()));
    tokio::spawn(async { axum::serve(listener, router).await });
    (format!("http://{address}/catalog"), served)
}

async fn handle(
    State(served): State<Shared>,
    Query(query): Query<HashMap<String, String>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, Json<Value>) {
    let commit = served.lock().unwrap().commit_after_sweep.clone();
    if let Some((catalog, name, pointer)) = commit
        && sqlx::query_scalar("SELECT EXISTS (SELECT FROM deletions)").fetch_one(&catalog).await.unwrap()
    {
        served.lock().unwrap().pointers.insert(name, pointer);
    }
    let path =
        Vec::from_iter(uri.path().split('/').map(|part| percent_decode_str(part).decode_utf8().unwrap()));
    let token = headers.get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    match served.lock().unwrap().answer(
        &Vec::from_iter(path.iter().map(|part| &**part)),
        &query,
        token,
        &body,
    ) {
        Ok(reply) => (StatusCode::OK, Json(reply)),
        Err(status) => (
            status,
            Json(json!({ "error": { "message": "refused", "type": "Refused", "code": status.as_u16() } })),
        ),
    }
}

fn metadata(pointer: &str) -> Value {
    let bytes = std::fs::read(pointer.trim_start_matches("file:")).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

impl Served {
    fn answer(
        &mut self,
        path: &[&str],
        query: &HashMap<String, String>,
        token: Option<&str>,
        body: &str,
    ) -> Result<Value, StatusCode> {
        if path == ["", "catalog", "v1", "oauth", "tokens"] {
            let wanted = [
                "grant_type=client_credentials",
                "client_id=offcut",
                "client_secret=s3cret",
                "scope=catalog",
            ];
            wanted
                .iter()
                .all(|field| body.split('&').any(|given| given == *field))
                .then_some(())
                .ok_or(StatusCode::UNAUTHORIZED)?;
            self.sign_ins += 1;
            self.uses_left.insert(self.sign_ins.to_string(), 12);
            return Ok(
                json!({ "access_token": self.sign_ins.to_string(), "token_type": "bearer", "expires_in": 3600 }),
            );
        }
        match token.and_then(|token| self.uses_left.get_mut(token)) {
            Some(0) => return Err(StatusCode::from_u16(419).unwrap()),
            Some(left) => *left -= 1,
            None if token == Some(FIXED_TOKEN) => {}
            None => return Err(StatusCode::UNAUTHORIZED),
        }
        let parts = |name: &str| Vec::from_iter(name.split(['.', '\u{1f}']).map(String::from));
        match *path {
            ["", "catalog", "v1", "config"] if query.get("warehouse").is_some_and(|name| name == "main") => {
                let paths = [
                    "",
                    "/{namespace}/tables",
                    "/{namespace}/tables/{table}",
                    "/{namespace}/views",
                    "/{namespace}/views/{view}",
                ];
                let endpoints = paths.map(|path| format!("GET /v1/{{prefix}}/namespaces{path}"));
                Ok(json!({ "defaults": {}, "overrides": { "prefix": "w1" }, "endpoints": endpoints }))
            }
            ["", "catalog", "v1", "w1", "namespaces"] => {
                let parent = query.get("parent").map(|parent| parts(parent)).unwrap_or_default();
                let below = self
                    .pointers
                    .keys()
                    .map(|name| parts(name))
                    .filter(|name| name.len() > parent.len() + 1 && name.starts_with(&parent));
                let namespaces = BTreeSet::from_iter(below.map(|name| name[..=parent.len()].to_vec()));
                self.page("namespaces", namespaces.iter().map(|namespace| json!(namespace)).collect(), query)
            }
            ["", "catalog", "v1", "w1", "namespaces", namespace, kind] => {
                let identifier = |(name, pointer): (&String, &String)| {
                    let (own, name) = name.rsplit_once('.').filter(|_| !self.hidden.contains(name))?;
                    let is_listed = parts(own) == parts(namespace)
                        && metadata(pointer)["view-uuid"].is_string() == (kind == "views");
                    is_listed.then(|| json!({ "namespace": parts(own), "name": name }))
                };
                self.page("identifiers", self.pointers.iter().filter_map(identifier).collect(), query)
            }
            ["", "catalog", "v1", "w1", "namespaces", namespace, _, name] => {
                let name = format!("{}.{name}", parts(namespace).join("."));
                if self.hidden.contains(&name) {
                    return Err(StatusCode::FORBIDDEN);
                }
                let pointer = self.pointers.get(&name).ok_or(StatusCode::NOT_FOUND)?;
                Ok(json!({ "metadata-location": pointer, "metadata": metadata(pointer), "config": {} }))
            }
            _ => Err(StatusCode::NOT_FOUND),
        }
    }

    fn page(
        &self,
        field: &str,
        all: Vec<Value>,
        query: &HashMap<String, String>,
    ) -> Result<Value, StatusCode> {
        let Some(token) = query.get("pageToken") else { return Ok(json!({ field: all })) };
        let at: usize = token.parse().unwrap_or(0);
        self.later_pages_fail.filter(|_| at > 0).map_or(Ok(()), Err)?;
        let next = (at + 1 < all.len()).then(|| (at + 1).to_string());
        Ok(json!({ field: Vec::from_iter(all.get(at)), "next-page-token": next }))
    }
}
