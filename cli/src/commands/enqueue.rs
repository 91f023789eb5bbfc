use anyhow::Result;

use crate::context::{Context, Exit};
use crate::render;

/// Ask for a run with only Redis. It waits its turn, and obeys the mode and the brake as a scheduled run does
#[derive(clap::Args)]
#[command(after_help = "Example: offcut enqueue prod --key after-dump-42 --site shop")]
pub struct Args {
    env: String,
    /// One key in one environment is one run, however often it is sent
    #[arg(long)]
    key: String,
    /// Only this site, and no tables or scan. May be repeated
    #[arg(long = "site", value_name = "SITE")]
    sites: Vec<String>,
}

pub async fn run(Args { env, key, sites }: Args, context: &Context) -> Result<Exit> {
    let enqueued = match context.remote()? {
        Some(server) => server.enqueue(&env, &key, &sites).await?,
        None => context.servers().enqueue(&env, &key, &sites).await?,
    };
    context.show(&enqueued, || {
        format!(
            "Sent the request {}. Its outcome will be on the stream offcut:events, and its run in: offcut runs list {}",
            render::word(&key),
            render::word(&env)
        )
    })
}
