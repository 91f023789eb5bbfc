//! What every command has: settings, connections, who is asking, and a way to ask them.

use std::io::{IsTerminal, Write};
use std::sync::OnceLock;

use anyhow::Result;
use offcut_api::client::{Client, Remote};
use offcut_service::{CONCURRENCY, Operations, Servers};
use offcut_shared::protocol::lease_term::LeaseTerm;
use offcut_shared::{Code, Error};
use serde::Serialize;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::render;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    /// Some items failed, or the brake held the run.
    Partial = 3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "table")]
    Text,
    Json,
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Settings {
    /// `json` prints one JSON value on standard output
    #[arg(
        long,
        global = true,
        env = "OFFCUT_OUTPUT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    pub output: Format,
    /// Work through this `offcut serve`, with a token. OFFCUT_URL does so where no database is set
    #[arg(long, global = true, value_name = "URL")]
    pub url: Option<String>,
    /// The token for that server
    #[arg(long, global = true, env = "OFFCUT_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub token: Option<String>,
    /// The catalog's Postgres. DATABASE_URL works too
    #[arg(long, global = true, env = "OFFCUT_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,
    /// The queue's Redis. REDIS_URL works too
    #[arg(long, global = true, env = "OFFCUT_REDIS_URL", hide_env_values = true, value_name = "URL")]
    pub redis_url: Option<String>,
    /// How long a silent worker keeps a job
    #[arg(long, global = true, env = "OFFCUT_LEASE", default_value = "60s", value_name = "SPAN")]
    pub lease: LeaseTerm,
    /// The form of the logs on standard error
    #[arg(
        long,
        global = true,
        env = "OFFCUT_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    pub log_format: Format,
}

pub struct Context {
    pub settings: Settings,
    /// The login and host, for the audit log.
    principal: String,
    stop: OnceLock<CancellationToken>,
}

fn url(given: &Option<String>, server: &str, variable: &str) -> Result<String, Error> {
    given.clone().or_else(|| std::env::var(variable).ok()).filter(|url| !url.is_empty()).ok_or_else(|| {
        Code::ServerNotSet.error(format!(
            "no {server} is set: set OFFCUT_{variable} or {variable}, or start one with `offcut dev`"
        ))
    })
}

impl Context {
    pub fn new(settings: Settings) -> Self {
        let user =
            whoami::username().unwrap_or_else(|_| format!("uid {}", rustix::process::getuid().as_raw()));
        let principal = format!("{user}@{}", whoami::hostname().unwrap_or_default());
        Self { settings, principal, stop: OnceLock::new() }
    }

    /// The same person, on other servers.
    pub fn on(&self, database_url: String, redis_url: String) -> Self {
        let settings = Settings {
            url: None,
            database_url: Some(database_url),
            redis_url: Some(redis_url),
            ..self.settings.clone()
        };
        Self { settings, principal: self.principal.clone(), stop: self.stop.clone() }
    }

    pub fn servers(&self) -> Servers {
        Servers {
            database_url: url(&self.settings.database_url, "Postgres", "DATABASE_URL"),
            redis_url: url(&self.settings.redis_url, "Redis", "REDIS_URL"),
            lease: self.settings.lease,
        }
    }

    /// The server to work through, if the settings name one. `--url` never falls back on a database.
    pub fn remote(&self) -> Result<Option<Remote>, Error> {
        let url = match &self.settings.url {
            Some(url) => url.clone(),
            None if self.servers().database_url.is_ok() => return Ok(None),
            None => match std::env::var("OFFCUT_URL") {
                Ok(url) if !url.is_empty() => url,
                _ => return Ok(None),
            },
        };
        match self.settings.token.as_deref().filter(|token| !token.trim().is_empty()) {
            Some(token) => Remote::new(&url, token).map(Some),
            None if self.settings.url.is_none() => Ok(None),
            None => Err(Code::ServerNotSet.error("--url needs a token: set OFFCUT_TOKEN, or pass --token")),
        }
    }

    /// The operations of the server that the settings name, or else of this process.
    pub async fn client(&self) -> Result<Client, Error> {
        if let Some(remote) = self.remote()? {
            return Ok(Client::Remote(remote));
        }
        let operations = self.operations().await.map_err(|mut error| {
            if error.code == Code::ServerNotSet {
                error.message += ". To work through a server, set both OFFCUT_URL and OFFCUT_TOKEN";
            }
            error
        })?;
        Ok(Client::Local(operations.into()))
    }

    /// The operations of this process, which needs the database.
    pub async fn operations(&self) -> Result<Operations, Error> {
        self.operations_for(CONCURRENCY).await
    }

    /// Connects with room for so many jobs at once.
    pub async fn operations_for(&self, jobs: usize) -> Result<Operations, Error> {
        self.servers().connect(&self.principal, jobs).await
    }

    /// From now on, Ctrl-C or SIGTERM cancels this token. A second one ends the process.
    pub fn stop(&self) -> Result<CancellationToken> {
        if let Some(stop) = self.stop.get() {
            return Ok(stop.clone());
        }
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let stop = self.stop.get_or_init(CancellationToken::new).clone();
        let token = stop.clone();
        tokio::spawn(async move {
            loop {
                tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                if token.is_cancelled() {
                    std::process::exit(Exit::Failed as i32);
                }
                token.cancel();
            }
        });
        Ok(stop)
    }

    pub fn is_json(&self) -> bool {
        self.settings.output == Format::Json
    }

    /// Prints a command's result: the value as JSON, or else the text.
    pub fn show(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<Exit> {
        render::print(&if self.is_json() { serde_json::to_string_pretty(value)? } else { text() });
        Ok(Exit::Done)
    }

    /// Prints text for a person, and keeps it out of the way of JSON.
    pub fn tell(&self, text: &str) {
        if self.is_json() { eprintln!("{text}") } else { render::print(text) }
    }

    /// Succeeds only if a person at a terminal answers yes.
    pub fn confirm(&self, question: &str) -> Result<()> {
        if !std::io::stdin().is_terminal() {
            let cause = "nothing was changed: there is no terminal to ask on, so pass --yes to go ahead";
            return Err(Code::TerminalNeeded.error(cause).into());
        }
        eprint!("{question} [y/N] ");
        std::io::stderr().flush()?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        let agreed = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
        if agreed { Ok(()) } else { Err(Code::Declined.error("nothing was changed").into()) }
    }
}
