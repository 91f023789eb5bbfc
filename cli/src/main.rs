//! The `offcut` command: arguments and rendering. It holds no rules of its own.

mod arguments;
mod calendar;
mod census;
mod commands;
mod context;
mod html;
mod launcher;
mod logging;
mod questions;
mod remedies;
mod render;
mod sections;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use offcut_shared::protocol::text::printable;
use offcut_shared::{Class, Code, Error};
use serde_json::json;

use crate::commands::Command;
use crate::context::{Context, Exit, Settings};

/// Deletes expired backups, dropped tables and orphaned directories, and proves first that nothing uses them.
#[derive(Parser)]
#[command(name = "offcut", version, after_help = "Example: offcut demo")]
struct Cli {
    #[command(flatten)]
    settings: Settings,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let exit = match Cli::try_parse() {
        Ok(cli) => run(cli),
        Err(usage) if usage.use_stderr() && asks_for_json() => {
            let message = usage.to_string();
            fail(&Code::InvalidUsage.error(message.trim_start_matches("error: ").trim_end()).into(), true)
        }
        Err(usage) => usage.exit(),
    };
    ExitCode::from(exit as u8)
}

fn run(Cli { settings, command }: Cli) -> Exit {
    logging::start(settings.log_format, command.is_service());
    let context = Context::new(settings);
    if context.settings.url.is_some() && command.is_only_local() {
        let refusal = Code::InvalidUsage.error("this command works only on this machine: leave out --url");
        return fail(&refusal.into(), context.is_json());
    }
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(command.run(&context, Cli::command));
        // A thread may be stuck on a mount that hangs, or on standard input.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| fail(&error, context.is_json()))
}

/// Finds the output format in a command line that clap has refused.
fn asks_for_json() -> bool {
    let words = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
    let mut words = words.iter().flat_map(|word| word.splitn(2, '=')).skip_while(|word| *word != "--output");
    let format = words.nth(1).map(Into::into).or_else(|| std::env::var("OFFCUT_OUTPUT").ok());
    format.is_some_and(|format| format.eq_ignore_ascii_case("json"))
}

/// Prints an error with its remedy on standard error, and gives the exit status.
fn fail(error: &anyhow::Error, as_json: bool) -> Exit {
    let coded = error.downcast_ref::<Error>();
    let code = coded.map_or(Code::CommandFailed, |error| error.code);
    let message = format!("{error:#}{}", coded.map(remedies::remedy).unwrap_or_default());
    if as_json {
        eprintln!("{}", json!({ "code": code, "message": message }));
    } else {
        eprintln!("error: {}", printable(&message));
    }
    if code.class() == Class::Invalid { Exit::Usage } else { Exit::Failed }
}
