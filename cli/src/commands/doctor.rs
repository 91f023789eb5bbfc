use anyhow::Result;
use offcut_service::doctor::{self, Finding, Probing, Status};
use serde_json::json;

use crate::context::{Context, Exit};
use crate::render::{self, count};

/// Check the servers, the stores and the sources, and say what to do. It deletes none of your files
#[derive(clap::Args)]
#[command(after_help = "Example: offcut doctor")]
pub struct Args {
    /// Prove each environment's rights: write, move and delete scratch files under .offcut/ in its root
    #[arg(long)]
    write: bool,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let probing = if args.write { Probing::Write } else { Probing::ReadOnly };
    let mut findings = match context.remote()? {
        Some(server) => render::spinning("Checking", server.examine(probing)).await?,
        None => render::spinning("Checking", doctor::examine(&context.servers(), probing)).await,
    };
    for finding in &mut findings {
        finding.message.extend(finding.error.as_ref().map(crate::remedies::remedy));
    }
    let with = |status| findings.iter().filter(|finding| finding.status == status).count();
    let (failed, warnings) = (with(Status::Failed), with(Status::Warning));
    context.show(&json!({ "healthy": failed == 0, "findings": findings }), || {
        let totals = format!("{} failed, with {}.", count(failed, "check"), count(warnings, "warning"));
        let totals = if failed + warnings == 0 { "All is well." } else { &totals };
        format!("{}\n\n{totals}", render::table(&[], findings.iter().map(row)))
    })?;
    Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
}

fn row(finding: &Finding) -> [String; 3] {
    let status = match finding.status {
        Status::Ok => "ok",
        Status::Warning => "warning",
        Status::Failed => "FAILED",
    };
    let name = finding.environment.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
    [status.into(), format!("{}{name}", finding.check), finding.message.clone()]
}
