//! From options and variables to a client: where the bucket is, and who asks.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use object_store::client::{HttpConnector, ReqwestConnector};
use object_store::{ClientConfigKey, ClientOptions, RetryConfig};
use offcut_rules::root::{Provider, Root};
use tokio::runtime::{Handle, Id};
use tokio::sync::Mutex;
use url::Url;

use super::api::{Cloud, Protocol};
use super::bulk_size::BulkSize;
use super::client::{Client, Secrets};
use crate::error::{Result, StorageError};
use crate::options::{
    IN_ORDER, NO_BULK, NO_CONDITIONS, NO_ENCODING, Options, bulk_size, check_time, flag, given, part_size,
};

/// The default timeout of a request. A store that hangs is tried twice, so it delays a call by twice this.
const REQUEST_TIME: Duration = Duration::from_secs(14);
/// The cache is emptied when it holds this many clients. A client that is in use keeps working.
const CACHED_CLIENTS: usize = 256;

/// What roots must have in common to share a client. A connection works only in the runtime that opened it.
type Identity = (Id, Provider, String, Option<String>, Options);

static CLIENTS: LazyLock<Mutex<HashMap<Identity, Arc<Client>>>> = LazyLock::new(Mutex::default);

/// Where a provider's settings say that the bucket is, and how to reach it.
pub struct Endpoint {
    pub url: String,
    pub cloud: Box<dyn Cloud>,
    pub protocol: Box<dyn Protocol>,
    pub tried: &'static str,
    pub transport: ClientOptions,
    pub bulk: bool,
    /// Whether the provider documents that this address lists its keys in order.
    pub lists_in_order: bool,
}

pub async fn shared<C: Cloud>(root: &Root, options: Options) -> Result<Arc<Client>> {
    let account = root.account().map(Into::into);
    let identity = (Handle::current().id(), root.provider(), root.bucket().into(), account, options);
    let mut clients = CLIENTS.lock().await;
    if let Some(client) = clients.get(&identity) {
        return Ok(client.clone());
    }
    let client = Arc::new(connect::<C>(root, &identity.4).await?);
    if clients.len() == CACHED_CLIENTS {
        clients.clear();
    }
    clients.insert(identity, client.clone());
    Ok(client)
}

async fn connect<C: Cloud>(root: &Root, options: &Options) -> Result<Client> {
    let variables = C::variables();
    let secret = |(name, value): (&String, &String)| {
        (!value.is_empty() && C::option_kind(name).is_secret(value)).then(|| value.clone())
    };
    let secrets = Secrets(options.iter().chain(&variables).filter_map(secret).collect());
    let hide = |error| StorageError::permanent(secrets.hide(error));
    let Endpoint { url, cloud, protocol, tried, transport, bulk, lists_in_order } =
        C::connect(root, options, &variables).await.map_err(hide)?;
    let http = ReqwestConnector::default().connect(&transport).map_err(unusable).map_err(hide)?;
    let url = checked_url(&url, &transport)?;
    let bulk = bulk && !flag(NO_BULK, options.get(NO_BULK))?;
    Ok(Client {
        bulk_size: BulkSize::new(bulk_size(options, protocol.abilities().bulk_size)?),
        has_conditions: !flag(NO_CONDITIONS, options.get(NO_CONDITIONS))?,
        encodes_keys: !flag(NO_ENCODING, options.get(NO_ENCODING))?,
        lists_in_order: options
            .get(IN_ORDER)
            .map_or(Ok(lists_in_order), |given| flag(IN_ORDER, Some(given)))?,
        check_time: check_time(options),
        part_size: part_size(options)?,
        http,
        cloud,
        protocol,
        url,
        tried,
        secrets,
        bulk,
    })
}

fn checked_url(text: &str, transport: &ClientOptions) -> Result<String> {
    let plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().is_none()
            && url.query().is_none()
            && url.fragment().is_none()
    };
    let url = Url::parse(text).ok().filter(plain).ok_or_else(|| {
        StorageError::permanent(
            "the endpoint is not a plain URL: write https://HOST, with no password or query",
        )
    })?;
    let allow_http = transport.get_config_value(&ClientConfigKey::AllowHttp);
    if url.scheme() == "http" && !flag("allow_http", allow_http.as_ref())? {
        return Err(StorageError::permanent(
            "the endpoint is not encrypted: use https, or set the storage option allow_http=true",
        ));
    }
    Ok(url.as_str().trim_end_matches('/').into())
}

pub fn unusable(error: impl std::fmt::Display) -> StorageError {
    StorageError::permanent(format!("{error}: check the storage options and the provider's variables"))
}

/// The settings of the HTTP client, which are among every provider's.
pub fn transport(settings: &HashMap<impl AsRef<str>, String>) -> ClientOptions {
    // An error means only that the TLS provider is installed already.
    #[allow(deprecated, reason = "ring is the one provider in the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let defaults = ClientOptions::new().with_timeout(REQUEST_TIME);
    let settings = settings.iter().filter_map(|(key, value)| Some((key.as_ref().parse().ok()?, value)));
    settings.fold(defaults, |options, (key, value)| options.with_config(key, value))
}

/// Few retries for token and metadata services, so that a host outside the cloud, which has none, fails quickly.
pub fn token_retries() -> RetryConfig {
    RetryConfig { max_retries: 1, ..RetryConfig::default() }
}

/// Options win over variables. One credential among the options sets aside all those among the variables.
pub fn settings<K>(options: &Options, variables: &Options, credentials: &[K]) -> HashMap<K, String>
where
    K: std::str::FromStr + Eq + std::hash::Hash,
{
    let (options, mut settings) = (given::<K>(options), given::<K>(variables));
    if credentials.iter().any(|key| options.contains_key(key)) {
        settings.retain(|key, _| !credentials.contains(key));
    }
    settings.extend(options);
    settings
}
