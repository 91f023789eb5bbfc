use anyhow::Result;
use serde_json::json;

use crate::context::{Context, Exit};

/// Create or upgrade the `offcut` schema in Postgres
#[derive(clap::Args)]
#[command(after_help = "Example: offcut migrate --database-url postgres://offcut@db.example.com/offcut")]
pub struct Args {}

pub async fn run(_: Args, context: &Context) -> Result<Exit> {
    let (before, version) = match context.remote()? {
        Some(server) => server.migrate().await?,
        None => context.servers().migrate().await?,
    };
    context.show(&json!({ "previous_version": before, "version": version }), || match before {
        0 => "Created the schema. Next: offcut env create ENV --root URL_OR_PATH".into(),
        _ if before == version => format!("The schema is already at version {version}."),
        _ => format!("Upgraded the schema from version {before} to {version}."),
    })
}
