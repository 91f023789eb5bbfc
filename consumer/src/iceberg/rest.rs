//! A client of Iceberg's REST catalog. It only lists and loads.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::error::Error as _;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use offcut_shared::protocol::text;
use offcut_shared::{Code, Error, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, StatusCode};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use tokio::sync::Mutex;

use super::files::MAX_FILE_BYTES;
use super::{AT_ONCE, Contents, Entry, Metadata};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

/// The limit for the namespaces of a catalog, and for the entries and the pages of one listing.
const MAX_LISTED: usize = 1_000_000;
const MAX_DEPTH: usize = 32;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const LIST_VIEWS: &str = "GET /v1/{prefix}/namespaces/{namespace}/views";

/// How a server that has no views, or no nested namespaces, answers a request for them.
const UNSUPPORTED: [u16; 4] = [400, 405, 406, 501];

pub(crate) struct Settings<'a> {
    pub uri: &'a str,
    pub warehouse: Option<&'a str>,
    pub sign_in: SignIn<'a>,
}

pub(crate) enum SignIn<'a> {
    None,
    Token(String),
    /// OAuth2's client credentials, as `ID:SECRET` or the secret alone.
    Credential {
        credential: String,
        server: Option<&'a str>,
        scope: Option<&'a str>,
    },
}

#[derive(Deserialize)]
struct Config {
    defaults: HashMap<String, Value>,
    overrides: HashMap<String, Value>,
    endpoints: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Page {
    namespaces: Option<Vec<Vec<String>>>,
    identifiers: Option<Vec<Identifier>>,
    #[serde(rename = "next-page-token")]
    next: Option<String>,
}

#[derive(Deserialize)]
struct Identifier {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Loaded {
    metadata_location: String,
    metadata: Metadata,
}

/// An error, with the status of the reply if there was one.
struct Refusal(Option<u16>, Error);

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.1
    }
}

struct Client<'a> {
    http: reqwest::Client,
    settings: Settings<'a>,
    /// The URL up to `/v1`, and then with the server's prefix.
    base: String,
    separator: String,
    token: Mutex<Option<String>>,
}

/// Lists and loads every table and view. It fails unless it has them all.
pub(crate) async fn contents(settings: Settings<'_>) -> Result<Contents> {
    let (client, has_views) = connect(settings).await?;
    client.contents(has_views).await
}

/// For each namespace and name of a table that is no longer listed, whether the server forbids loading it. Then it may
/// only be hidden from the account.
pub(crate) async fn forbidden(settings: Settings<'_>, tables: &[(&str, &str)]) -> Result<Vec<bool>> {
    let (client, _) = connect(settings).await?;
    let (namespaces, mut answers) = (client.namespaces().await?, Vec::new());
    for (namespace, name) in tables {
        let parts = namespaces.iter().find(|parts| parts.join(".") == *namespace).cloned();
        let inside = client.path_of(&parts.unwrap_or_else(|| namespace.split('.').map(Into::into).collect()));
        let path = format!("{inside}/tables/{}", utf8_percent_encode(name, IN_PATH));
        answers.push(match client.get::<IgnoredAny>(&path, &[]).await {
            Ok(_) | Err(Refusal(Some(404), _)) => false,
            Err(Refusal(Some(403), _)) => true,
            Err(other) => return Err(other.into()),
        });
    }
    Ok(answers)
}

/// It also gives whether the server has views, if it says.
async fn connect(settings: Settings<'_>) -> Result<(Client<'_>, Option<bool>)> {
    // An error means only that the TLS provider is installed already.
    #[allow(deprecated, reason = "ring is the one provider in the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // A redirect would take the credentials somewhere else.
    let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let http = http.connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).build();
    let http =
        http.map_err(|error| Code::SourceRefused.error(format!("cannot set up HTTP: {}", cause(error))))?;
    let base = format!("{}/v1", settings.uri.trim_end_matches('/').trim_end_matches("/v1"));
    let mut client = Client { http, settings, base, separator: "\u{1f}".into(), token: Mutex::new(None) };

    let warehouse = Vec::from_iter(client.settings.warehouse.map(|warehouse| ("warehouse", warehouse)));
    let config: Config = client.get("config", &warehouse).await?;
    let setting =
        |name: &str| config.overrides.get(name).or(config.defaults.get(name)).and_then(Value::as_str);
    if let Some(prefix) =
        setting("prefix").map(|prefix| prefix.trim_matches('/')).filter(|own| !own.is_empty())
    {
        client.base = format!("{}/{prefix}", client.base);
    }
    if let Some(separator) = setting("namespace-separator") {
        client.separator = percent_decode_str(separator).decode_utf8_lossy().into();
    }
    let has_views = config.endpoints.map(|all| all.iter().any(|endpoint| endpoint == LIST_VIEWS));
    Ok((client, has_views))
}

impl Client<'_> {
    fn path_of(&self, namespace: &[String]) -> String {
        format!("namespaces/{}", utf8_percent_encode(&namespace.join(&self.separator), IN_PATH))
    }

    /// `has_views` is `None` if the server does not say.
    async fn contents(&self, has_views: Option<bool>) -> Result<Contents> {
        let (namespaces, mut paths) = (self.namespaces().await?, Vec::new());
        for namespace in &namespaces {
            let inside = self.path_of(namespace);
            let no_views = [&UNSUPPORTED[..], &[404]].concat();
            let views = (has_views != Some(false))
                .then_some(("views", if has_views.is_none() { &no_views[..] } else { &[] }));
            for (kind, means_none) in [("tables", &[][..])].into_iter().chain(views) {
                let pages = self.pages(&format!("{inside}/{kind}"), None, means_none).await?;
                for Identifier { name } in pages.into_iter().flat_map(|page| page.identifiers).flatten() {
                    let path = format!("{inside}/{kind}/{}", utf8_percent_encode(&name, IN_PATH));
                    paths.push((namespace.join("."), name, path, kind == "tables"));
                }
            }
        }
        let loads = paths.into_iter().map(|(namespace, name, path, is_table)| {
            async move {
                let query: &[_] = if is_table { &[("snapshots", "all")] } else { &[] };
                let Loaded { metadata_location, metadata } =
                    self.get(&path, query).await.map_err(|refusal| match refusal {
                        // It was dropped or renamed after it was listed, so the listing has to be made again.
                        Refusal(Some(404), error) => Code::SourceUnavailable.error(error.message),
                        other => other.into(),
                    })?;
                Ok::<_, Error>(Entry {
                    catalog: None,
                    namespace,
                    name,
                    pointer: metadata_location,
                    stated: Some(metadata),
                })
            }
            .boxed()
        });
        let entries = stream::iter(Vec::from_iter(loads)).buffered(AT_ONCE).try_collect().await?;
        Ok(Contents { namespaces: namespaces.iter().map(|parts| (None, parts.join("."))).collect(), entries })
    }

    async fn namespaces(&self) -> Result<BTreeSet<Vec<String>>> {
        let (mut all, mut ahead) = (BTreeSet::new(), vec![Vec::<String>::new()]);
        while let Some(parent) = ahead.pop() {
            let (name, is_top) = (parent.join(&self.separator), parent.is_empty());
            let means_none = if is_top { &[][..] } else { &UNSUPPORTED };
            let pages = self.pages("namespaces", (!is_top).then_some(&name), means_none).await?;
            // A server that ignores the parent lists the same namespaces again.
            let inside = pages.into_iter().flat_map(|page| page.namespaces).flatten();
            ahead.extend(inside.filter(|namespace| !namespace.is_empty() && all.insert(namespace.clone())));
            if parent.len() > MAX_DEPTH || all.len() > MAX_LISTED {
                return Err(self.garbled("namespaces", "they are too many, or nested too deeply").into());
            }
        }
        Ok(all)
    }

    /// Every page of a listing. On the first, a status in `means_none` stands for an empty listing.
    async fn pages(&self, path: &str, parent: Option<&String>, means_none: &[u16]) -> Result<Vec<Page>> {
        let (mut pages, mut tokens, mut token) = (Vec::new(), HashSet::new(), String::new());
        loop {
            // An empty token asks for the first page.
            let query = [("pageToken", &token)].into_iter().chain(parent.map(|parent| ("parent", parent)));
            let query = Vec::from_iter(query.map(|(name, value)| (name, value.as_str())));
            let mut page: Page = match self.get(path, &query).await {
                Err(Refusal(Some(status), _)) if pages.is_empty() && means_none.contains(&status) => {
                    return Ok(pages);
                }
                page => page?,
            };
            let next = page.next.take().filter(|next| !next.is_empty());
            if page.namespaces.is_none() && page.identifiers.is_none() {
                return Err(self.garbled(path, "it lists nothing").into());
            }
            pages.push(page);
            match next {
                None => return Ok(pages),
                Some(next) if tokens.insert(next.clone()) && tokens.len() < MAX_LISTED => token = next,
                Some(_) => return Err(self.garbled(path, "its pages never end").into()),
            }
        }
    }

    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T, Refusal> {
        let mut refused = None;
        loop {
            let token = self.token(refused.as_ref()).await?;
            let request = || {
                let request = self.http.get(format!("{}/{path}", self.base)).query(query);
                token.iter().fold(request, RequestBuilder::bearer_auth)
            };
            let may_renew = refused.is_none() && matches!(self.settings.sign_in, SignIn::Credential { .. });
            match self.send(path, request).await {
                // 419 says that the token has expired.
                Err(Refusal(Some(401 | 419), _)) if may_renew => refused = token,
                answer => return answer,
            }
        }
    }

    /// The token to send. It signs in if there is none yet, or if the present one is that which was `refused`.
    async fn token(&self, refused: Option<&String>) -> Result<Option<String>, Refusal> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: String,
        }
        let (credential, server, scope) = match &self.settings.sign_in {
            SignIn::None => return Ok(None),
            SignIn::Token(token) => return Ok(Some(token.clone())),
            SignIn::Credential { credential, server, scope } => (credential, server, scope),
        };
        let mut token = self.token.lock().await;
        if token.as_ref() == refused || token.is_none() {
            let (id, secret) =
                credential.split_once(':').map_or((None, &**credential), |(id, rest)| (Some(id), rest));
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs([("grant_type", "client_credentials"), ("client_secret", secret)])
                .extend_pairs(id.map(|id| ("client_id", id)))
                .append_pair("scope", scope.unwrap_or("catalog"))
                .finish();
            let own = format!(
                "{}/v1/oauth/tokens",
                self.settings.uri.trim_end_matches('/').trim_end_matches("/v1")
            );
            let request = || {
                let request = self.http.post(server.unwrap_or(&own)).body(form.clone());
                request.header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            };
            // Without its status, a refused sign-in cannot pass for an answer to another request.
            let grant =
                self.send::<Grant>("a token", request).await.map_err(|refusal| Refusal(None, refusal.1));
            *token = Some(grant?.access_token);
        }
        Ok(token.clone())
    }

    async fn send<T: DeserializeOwned>(
        &self,
        what: &str,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<T, Refusal> {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(2);
        let body = (|| self.exchange(what, request()))
            .retry(backoff)
            .when(|refusal| refusal.1.is_transient())
            .await?;
        // The library's own words may quote the reply, which may hold a token.
        serde_json::from_slice(&body)
            .map_err(|_| self.garbled(what, "it is not what the specification describes"))
    }

    async fn exchange(&self, what: &str, request: RequestBuilder) -> Result<Vec<u8>, Refusal> {
        let address = text::address(self.settings.uri);
        let silent = |error| {
            let words =
                format!("the catalog at {address} did not answer ({}): check it, and `uri`", cause(error));
            Refusal(None, Code::SourceUnavailable.error(words))
        };
        let (mut reply, mut body) = (request.send().await.map_err(silent)?, Vec::new());
        let (code, remedy) = match reply.status() {
            StatusCode::OK => {
                while let Some(chunk) = reply.chunk().await.map_err(silent)? {
                    body.extend(chunk);
                    if body.len() > MAX_FILE_BYTES {
                        return Err(self.garbled(what, "it is over 256 MiB"));
                    }
                }
                return Ok(body);
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => (
                Code::SourceRefused,
                "check the token or the credential, and that it may list and load every table",
            ),
            status if matches!(status.as_u16(), 408 | 429 | 500 | 502..) => {
                (Code::SourceUnavailable, "try again later")
            }
            _ => (Code::SourceRefused, "check `uri` and `warehouse`"),
        };
        let words =
            format!("the catalog at {address} answered {} when asked for {what}: {remedy}", reply.status());
        Err(Refusal(Some(reply.status().as_u16()), code.error(words)))
    }

    fn garbled(&self, what: &str, cause: &str) -> Refusal {
        let address = text::address(self.settings.uri);
        let words =
            format!("what the catalog at {address} answered when asked for {what} cannot be used: {cause}");
        Refusal(None, Code::SourceRefused.error(words))
    }
}

/// The deepest cause of a failed request, without its URL.
fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let deepest = std::iter::successors(error.source(), |inner| (*inner).source()).last();
    deepest.map_or_else(|| error.to_string(), ToString::to_string)
}
