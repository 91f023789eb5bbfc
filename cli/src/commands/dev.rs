use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use offcut_service::CONCURRENCY;

use super::serve;
use crate::context::{Context, Exit};
use crate::launcher::{Postgres, Redis};
use crate::render;

/// Run the whole service on a private Postgres and Redis, until Ctrl-C
#[derive(clap::Args)]
#[command(after_help = "Example: offcut dev, and in another shell: . .offcut/env")]
pub struct Args {
    /// Where the servers keep their data from one start to the next
    #[arg(long, env = "OFFCUT_DEV_DIR", default_value = ".offcut")]
    dir: PathBuf,
    /// Where the console and the REST API answer [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, env = "OFFCUT_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    limits: serve::Limits,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let stop = context.stop()?;
    let (listener, address) = serve::listen_nearby(args.listen.as_deref()).await?;
    let (postgres, redis) = (Postgres::start(&args.dir, true)?, Redis::start(&args.dir)?);
    let context = context.on(postgres.url(), redis.url());
    context.servers().migrate().await?;
    // The URLs hold passwords, so they go in a file and not on the screen.
    let file = args.dir.join("env");
    let exports = format!(
        "export OFFCUT_DATABASE_URL='{}'\nexport OFFCUT_REDIS_URL='{}'\nexport OFFCUT_URL='http://{address}'\n",
        postgres.url(),
        redis.url()
    );
    let opened = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&file);
    opened
        .and_then(|mut file| file.write_all(exports.as_bytes()))
        .with_context(|| format!("cannot write {}", file.display()))?;

    // The API has a pool of its own, so that requests cannot starve the worker.
    let (operations, api) = (context.operations().await?, context.operations_for(serve::REQUESTS).await?);
    operations.require_queue().await?;
    let file = render::word(&std::path::absolute(file)?.to_string_lossy());
    context.tell(&format!(
        "Offcut is running until Ctrl-C, with its API at http://{address}. To use it from another shell: . {file}\n\
         The console is at http://{address}/ and asks for a token. To make one there: offcut token create me --role admin"
    ));
    let (scheduler, worker) =
        (operations.serve_scheduler(&stop), operations.serve_worker(CONCURRENCY, &stop));
    let api = serve::answer(listener, api, &args.limits, &stop);
    let ((), scheduled, worked) = tokio::join!(api, scheduler, worker);
    scheduled.and(worked)?;
    Ok(Exit::Done)
}
