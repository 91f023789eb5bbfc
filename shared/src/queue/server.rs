//! The connection to Redis: to one server, or to whichever one its sentinels name as the master.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use redis::aio::{ConnectionManager, ConnectionManagerConfig};
use redis::sentinel::{Sentinel, SentinelNodeConnectionInfo};
use redis::{Client, ConnectionAddr, ConnectionInfo, InfoDict, IntoConnectionInfo, TlsMode};
use tokio::sync::Mutex;
use url::Url;

use crate::protocol::text;
use crate::{Code, Error, Result};

/// redis's default of 500 ms reads every short pause as an outage.
const TIMEOUT: Duration = Duration::from_secs(4);

/// The stream of events needs `XADD NOMKSTREAM`. Valkey gives its version as 7.2.
const OLDEST: [u32; 2] = [6, 2];

const SENTINEL_PORT: u16 = 26379;

enum Route {
    Direct(ConnectionInfo),
    Sentinels { sentinels: Vec<ConnectionInfo>, service: String, master: SentinelNodeConnectionInfo },
}

pub(super) struct Server {
    route: Route,
    address: String,
    connection: Mutex<Option<ConnectionManager>>,
    /// Whether a command has failed since the sentinels were last asked.
    has_failed: AtomicBool,
}

fn malformed() -> Error {
    Code::InvalidInput.error(
        "the Redis URL is malformed: write redis://[:PASSWORD@]HOST:PORT, or redis+sentinel://[:PASSWORD@]HOST,HOST/SERVICE",
    )
}

/// The library passes over a setting that it does not know, even one that asks for TLS.
fn refuse_unknown_settings(url: &Url, known: &[&str]) -> Result<()> {
    match url.query_pairs().find(|(name, _)| !known.contains(&&**name)) {
        Some((name, _)) if name.contains('@') => Err(malformed()),
        Some((name, _)) => Err(Code::InvalidInput.error(format!(
            "the Redis URL has the setting {name:?}, which Offcut cannot honour: remove it, and for TLS write rediss://"
        ))),
        None if url.fragment().is_some() => Err(malformed()),
        None => Ok(()),
    }
}

impl Route {
    /// Gives the address to show too.
    fn parse(text: &str) -> Result<(Self, String)> {
        let Some((scheme, rest)) = text.split_once("+sentinel://") else {
            let url = Url::parse(text).map_err(|_| malformed())?;
            let known = if url.scheme().ends_with("unix") {
                &["protocol", "db", "user", "pass"][..]
            } else {
                &["protocol"]
            };
            refuse_unknown_settings(&url, known)?;
            return Ok((
                Self::Direct(url.into_connection_info().map_err(|_| malformed())?),
                text::address(text),
            ));
        };
        let (authority, path) = rest.split_once('/').ok_or_else(malformed)?;
        let (account, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        // No URL may have several hosts, so the rest is read with a stand-in for them.
        let mut url = Url::parse(&format!("{scheme}://{account}master/{path}")).map_err(|_| malformed())?;
        refuse_unknown_settings(&url, &["sentinel_username", "sentinel_password"])?;
        let path = url.path()[1..].to_owned();
        let (service, database) = path.split_once('/').unwrap_or((&path, ""));
        let setting =
            |name| url.query_pairs().find(|(own, _)| own == name).map(|(_, value)| value.into_owned());
        let sentinel = |host: &str| {
            let mut url = Url::parse(&format!("{scheme}://{host}")).ok()?;
            url.set_port(url.port().or(Some(SENTINEL_PORT))).ok()?;
            let sentinel = url.into_connection_info().ok()?;
            let mut account = sentinel.redis_settings().clone();
            account =
                setting("sentinel_username").into_iter().fold(account, |own, name| own.set_username(name));
            account = setting("sentinel_password")
                .into_iter()
                .fold(account, |own, secret| own.set_password(secret));
            Some(sentinel.set_redis_settings(account))
        };
        let sentinels = hosts.split(',').map(sentinel).collect::<Option<Vec<_>>>();
        let sentinels =
            sentinels.filter(|_| !service.is_empty() && !path.contains('@')).ok_or_else(malformed)?;
        url.set_path(database);
        let settings = url.into_connection_info().map_err(|_| malformed())?;
        let mut master = SentinelNodeConnectionInfo::default()
            .set_redis_connection_info(settings.redis_settings().clone());
        if matches!(settings.addr(), ConnectionAddr::TcpTls { .. }) {
            master = master.set_tls_mode(TlsMode::Secure);
        }
        let address = format!("{scheme}+sentinel://{hosts}/{service}");
        Ok((Self::Sentinels { sentinels, service: service.into(), master }, address))
    }
}

impl Server {
    pub async fn connect(url: &str) -> Result<Self> {
        let (route, address) = Route::parse(url)?;
        let server =
            Self { route, address, connection: Mutex::new(None), has_failed: AtomicBool::new(false) };
        server.require_supported().await?;
        Ok(server)
    }

    /// A connection to one server mends itself. One through sentinels is made again after any failure, since the master
    /// may have changed.
    pub async fn connection(&self) -> Result<ConnectionManager> {
        let mut known = self.connection.lock().await;
        if self.has_failed.swap(false, Ordering::Relaxed) && matches!(self.route, Route::Sentinels { .. }) {
            *known = None;
        }
        if let Some(connection) = &*known {
            return Ok(connection.clone());
        }
        let settings = ConnectionManagerConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT))
            .set_number_of_retries(0);
        let connection = ConnectionManager::new_with_config(self.client().await?, settings).await;
        Ok(known.insert(connection.map_err(|error| self.failure(error))?).clone())
    }

    async fn client(&self) -> Result<Client> {
        let (sentinels, service, master) = match &self.route {
            Route::Direct(server) => return Client::open(server.clone()).map_err(|_| malformed()),
            Route::Sentinels { sentinels, service, master } => (sentinels, service, master),
        };
        let mut cause = String::new();
        // Each has its own time, so that one which is silent does not hide the others.
        for sentinel in sentinels {
            let asking = async {
                Sentinel::build(vec![sentinel.clone()])?.async_master_for(service, Some(master)).await
            };
            match tokio::time::timeout(TIMEOUT, asking).await {
                Ok(Ok(client)) => return Ok(client),
                Ok(Err(error)) => cause = error.to_string(),
                Err(_) => cause = "no sentinel answered".into(),
            }
        }
        Err(self.failure(cause))
    }

    /// Notes that a command has failed, and words its error.
    pub fn failure(&self, error: impl std::fmt::Display) -> Error {
        self.has_failed.store(true, Ordering::Relaxed);
        Code::QueueUnavailable.error(format!(
            "cannot use Redis at {} ({error}): check that it is running, and OFFCUT_REDIS_URL",
            self.address
        ))
    }

    /// An account that may not ask for `INFO` goes on unchecked.
    async fn require_supported(&self) -> Result<()> {
        let asked =
            redis::cmd("INFO").arg("server").query_async::<InfoDict>(&mut self.connection().await?).await;
        let Ok(info) = asked else { return Ok(()) };
        let version: String = info.get("redis_version").unwrap_or_default();
        let numbers = Vec::from_iter(version.split('.').map_while(|number| number.parse::<u32>().ok()));
        let cause = match info.get::<String>("redis_mode").or(info.get("server_mode")).as_deref() {
            Some("cluster") => "is a cluster, which Offcut does not support".into(),
            Some("sentinel") => "is a sentinel: write redis+sentinel://HOST,HOST/SERVICE".into(),
            _ if !numbers.is_empty() && numbers[..] < OLDEST[..] => {
                format!(
                    "has version {version}, and Offcut needs {}.{} or later: upgrade it",
                    OLDEST[0], OLDEST[1]
                )
            }
            _ => return Ok(()),
        };
        Err(Code::ServerUnsupported.error(format!("Redis at {} {cause}", self.address)))
    }
}
