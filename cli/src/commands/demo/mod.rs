mod exhibit;
mod sample;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use chrono::TimeDelta;
use offcut_service::Operations;
use offcut_service::plans::PlanRequest;
use offcut_shared::protocol::environment::Mode;
use offcut_shared::protocol::paging::Cursor;
use offcut_shared::queue::runs::{Run, RunState};
use offcut_shared::records::environments::Settings;
use offcut_shared::records::holds::HoldTarget;

use super::plan::{Detail, Summary};
use super::run::follow;
use super::serve;
use crate::context::{Context, Exit};
use crate::launcher::process::{Process, scratch_dir};
use crate::launcher::{Postgres, Redis};
use crate::{arguments, html, render, sections};

const ENV: &str = "demo";

/// Watch the whole job on sample data, on throwaway servers
#[derive(clap::Args)]
#[command(after_help = "Example: offcut demo --serve")]
pub struct Args {
    /// How many sample sites to make
    #[arg(long, default_value_t = 200, value_name = "N", value_parser = clap::value_parser!(u32).range(2..=999))]
    sites: u32,
    /// Where to write the report
    #[arg(long, default_value = "offcut-demo.html", value_name = "FILE")]
    html: PathBuf,
    /// Afterwards, leave the sample data up in the web console until Ctrl-C
    #[arg(long)]
    serve: bool,
    /// Where --serve answers [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, requires = "serve", value_name = "ADDRESS")]
    listen: Option<String>,
    #[command(flatten)]
    limits: serve::Limits,
}

pub async fn run(args: Args, context: &Context) -> Result<Exit> {
    let (stop, dir) = (context.stop()?, scratch_dir()?);
    let listening = if args.serve { Some(serve::listen_nearby(args.listen.as_deref()).await?) } else { None };
    context.tell("1. Starting a throwaway Postgres and Redis.");
    let (postgres, redis) = (Postgres::start(&dir, false)?, Redis::start(&dir)?);
    let context = context.on(postgres.url(), redis.url());
    let stopped = "the demo was stopped";
    let _services = stop.run_until_cancelled(show(&args, &context, &dir)).await.context(stopped)??;
    if let Some((listener, address)) = listening {
        let operations = context.operations_for(serve::REQUESTS).await?;
        let token =
            stop.run_until_cancelled(exhibit::prepare(&operations, &dir)).await.context(stopped)??;
        context.tell(&format!(
            "\n7. The console is at http://{address}/ until Ctrl-C. A second environment has a run that waits for you.\n   \
             Sign in with this token: {token}"
        ));
        serve::answer(listener, operations, &args.limits, &stop).await;
    }
    context.tell(
        "\nThe servers and the sample data are removed now. To try your own data, see `offcut --help`.",
    );
    Ok(Exit::Done)
}

/// Gives the scheduler and the workers, which run until they are dropped.
async fn show(args: &Args, context: &Context, dir: &Path) -> Result<Vec<Process>> {
    let servers = context.servers();
    servers.migrate().await?;
    let operations = &context.operations().await?;
    context.tell(&format!(
        "2. Writing 14 months of nightly backups for {} made-up sites, as sparse files.",
        args.sites
    ));
    fill(operations, &dir.join("bucket"), args.sites).await?;
    context.tell(&format!("   {} is on hold, and {} has no record.\n", sample::HELD, sample::UNRECORDED));

    let summary = Summary::of(operations, ENV, &PlanRequest::default(), Detail::Dropped).await?;
    context.tell(&format!("3. {}\n", summary.text(ENV)));

    context.tell("4. Starting the scheduler and two workers, as separate processes.");
    let start = |(role, log): (&str, &str)| {
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg(role)
            .env("OFFCUT_DATABASE_URL", servers.database_url.clone()?)
            .env("OFFCUT_REDIS_URL", servers.redis_url.clone()?);
        command.env_remove("OFFCUT_LOG").env_remove("OFFCUT_METRICS_LISTEN");
        Process::spawn(role, &command, "TERM", &dir.join(log))?.ready_when(|log| log.contains("is running"))
    };
    let roles = [("scheduler", "scheduler.log"), ("worker", "worker-1.log"), ("worker", "worker-2.log")];
    let services = roles.map(start).into_iter().collect::<Result<Vec<_>>>()?;
    let mut run = follow(context, operations, scheduled_run(operations).await?, false).await?;
    if let Some(reason) = &run.held_because {
        context.tell(&format!("   The brake held the scheduled run, because {reason}. Approving it."));
        run = follow(context, operations, operations.approve_run(run.id).await?, false).await?;
    }

    context.tell("\n5. What was kept and freed:");
    super::runs::show(context, operations, &run).await?;
    ensure!(run.state == RunState::Succeeded, "the demo's run ended as {}", run.state);

    let report = operations.report(None).await?;
    context.tell(&format!("\n6. At S3's list price: {}", sections::headline(&report)));
    // The demo has done its job even where it may not write.
    context.tell(&match html::write(&report, Some("Sample data from offcut demo"), &args.html) {
        Ok(()) => format!("   Open the report in a browser: {}", std::path::absolute(&args.html)?.display()),
        Err(error) => format!("   Give --html FILE for the report: {error:#}"),
    });
    Ok(services)
}

async fn fill(operations: &Operations, root: &Path, sites: u32) -> Result<()> {
    std::fs::create_dir(root)?;
    let settings = Settings {
        root: Some(arguments::root(&root.to_string_lossy())?),
        schedule: Some(None),
        mode: Some(Mode::Enforce),
        price_per_gb_month: Some(Some(sample::PRICE)),
        ..Settings::default()
    };
    operations.create_environment(ENV, settings).await?;
    let (now, scale, bar) = (operations.now().await?, sample::scale(root)?, render::bar(sites.into()));
    let backups = bar.wrap_iter(1..=sites).map(|number| sample::site(root, number, scale, now));
    operations.add_backups(ENV, backups.collect::<Result<_>>()?).await?;
    std::fs::File::create(root.join(sample::UNRECORDED))?.set_len(9000 * scale)?;
    operations.add_hold(ENV, &HoldTarget::Location(sample::HELD.into()), "a customer's dispute").await?;
    Ok(())
}

/// Moves the nightly slot to a moment from now, and waits for the scheduler to make its run.
async fn scheduled_run(operations: &Operations) -> Result<Run> {
    let slot = operations.now().await? + TimeDelta::seconds(3);
    let settings = Settings {
        schedule: Some(Some(slot.format("%-S %-M %-H * * *").to_string())),
        ..Settings::default()
    };
    operations.update_environment(ENV, settings).await?;
    let waiting = async {
        loop {
            if let Some(run) = operations.runs(Some(ENV), &Cursor::first(1)).await?.items.pop() {
                return Ok(run);
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.context("the scheduler made no run")?
}
