use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use offcut_rules::span::Span;
use offcut_service::Operations;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::context::{Context, Exit};

pub const ADDRESS: &str = "127.0.0.1:8080";

/// Requests that may use the catalog at once. Each takes up to two connections.
pub const REQUESTS: usize = 8;

/// Serve the web console and the REST API. Any number may run at once
#[derive(clap::Args)]
#[command(after_help = "Example: offcut serve --listen 0.0.0.0:8080")]
pub struct Args {
    /// The address and port to answer on, in plain HTTP
    #[arg(long, env = "OFFCUT_LISTEN", default_value = ADDRESS, value_name = "ADDRESS")]
    listen: String,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
pub struct Limits {
    /// How long a request to the REST API may take
    #[arg(long, env = "OFFCUT_REQUEST_TIMEOUT", default_value = "60s", value_parser = timeout, value_name = "SPAN")]
    request_timeout: Duration,
}

fn timeout(text: &str) -> Result<Duration> {
    let timeout = text.parse::<Span>()?.duration();
    ensure!((1..=3600).contains(&timeout.as_secs()), "a request's time is from 1s to 1h");
    Ok(timeout)
}

pub async fn listen(address: &str) -> Result<(TcpListener, SocketAddr)> {
    let bound = TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
    let (bound, listener) = bound.with_context(|| {
        format!("cannot listen on {address:?}: give a free one, as in --listen 127.0.0.1:8081")
    })?;
    Ok((listener, bound))
}

/// Listens on the usual address, or on a free port if that is taken, unless an address is given.
pub async fn listen_nearby(address: Option<&str>) -> Result<(TcpListener, SocketAddr)> {
    match listen(address.unwrap_or(ADDRESS)).await {
        Err(_) if address.is_none() => listen("127.0.0.1:0").await,
        listening => listening,
    }
}

/// Answers for the API and the console until told to stop.
pub async fn answer(
    listener: TcpListener,
    operations: Operations,
    limits: &Limits,
    stop: &CancellationToken,
) {
    let console =
        |operations, time_limit, tasks| offcut_console::router(operations, time_limit, tasks, stop.clone());
    offcut_api::serve(listener, operations, limits.request_timeout, stop.clone(), console).await;
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let (operations, stop) = (context.operations_for(REQUESTS).await?, context.stop()?);
    let (listener, address) = listen(&args.listen).await?;
    tracing::info!("The API is running at http://{address} with the console at its root");
    answer(listener, operations, &args.limits, &stop).await;
    tracing::info!("The API has stopped");
    Ok(Exit::Done)
}
