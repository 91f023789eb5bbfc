use anyhow::Result;
use chrono::{DateTime, Utc};
use offcut_service::audit;
use offcut_shared::audit::{AuditEntry, Filter};
use uuid::Uuid;

use crate::arguments::{self, ListLimit};
use crate::context::{Context, Exit};
use crate::render;

/// The audit log: every change, and every deletion with its cause
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut audit list --env prod")]
pub enum Command {
    /// List entries, newest first
    #[command(after_help = "Example: offcut audit list --env prod --event LOCATION_DELETED")]
    List {
        /// Only this environment's, even if it has been forgotten
        #[arg(long)]
        env: Option<String>,
        /// Only events of this name
        #[arg(long, value_name = "NAME")]
        event: Option<String>,
        /// Only the entries about this run
        #[arg(long, value_name = "ID")]
        run: Option<Uuid>,
        /// Only from this time on
        #[arg(long, value_parser = arguments::time, value_name = "TIME")]
        since: Option<DateTime<Utc>>,
        #[command(flatten)]
        limit: ListLimit,
    },
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let Command::List { env, event, run, since, limit } = command;
    let event = event.as_deref().map(audit::event).transpose()?;
    let filter = Filter { environment: env, environment_id: None, event, run, since };
    let operations = context.client().await?;
    let row = |AuditEntry { at, event, environment, principal, detail, .. }| {
        [render::time(at), event, render::optional(environment), principal, detail.to_string()]
    };
    let columns = ("entry", ["AT", "EVENT", "ENVIRONMENT", "BY", "DETAIL"]);
    limit
        .print(context, columns, async |cursor| operations.audit_log(filter.clone(), cursor).await, row)
        .await
}
