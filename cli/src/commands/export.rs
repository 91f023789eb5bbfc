use anyhow::Result;

use crate::context::{Context, Exit};

/// Print the policies, environments, sources and webhooks as a file for `apply`
#[derive(clap::Args)]
#[command(after_help = "Example: offcut export > offcut.toml")]
pub struct Args {}

pub async fn run(_: Args, context: &Context) -> Result<Exit> {
    let exported = context.client().await?.export().await?;
    context.show(&exported, || exported.toml.trim_end().into())
}
