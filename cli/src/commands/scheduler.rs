use anyhow::Result;

use super::probes;
use crate::context::{Context, Exit};

/// Start each environment's runs on its schedule and on request, and deliver events. Several may run at once
#[derive(clap::Args)]
#[command(after_help = "Example: offcut scheduler")]
pub struct Args {
    #[command(flatten)]
    probes: probes::Args,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let operations = context.operations().await?;
    operations.require_queue().await?;
    args.probes.start(&operations).await?;
    let stop = context.stop()?;
    tracing::info!("The scheduler is running");
    operations.serve_scheduler(&stop).await?;
    tracing::info!("The scheduler has stopped");
    Ok(Exit::Done)
}
