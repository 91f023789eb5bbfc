//! One file for each command. A command parses its arguments, calls the service and renders the result.

mod apply;
mod audit;
mod backup;
mod catalog;
mod completions;
mod demo;
mod dev;
mod doctor;
mod enqueue;
mod env;
mod export;
mod hold;
mod leftovers;
mod migrate;
mod own;
mod plan;
mod policy;
mod probes;
mod prune;
mod report;
mod run;
mod runs;
mod scheduler;
mod serve;
mod site;
mod source;
mod table;
mod token;
mod trash;
mod webhook;
mod why;
mod worker;

use crate::context::{Context, Exit};

/// Declares the commands, in the order of the help. Each module has a `run`, and either its `Args` or,
/// for a noun with several verbs, its own `Command`.
macro_rules! commands {
    ($($(#[$kind:meta])? $variant:ident($module:ident::$arguments:ident),)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$kind])? $variant($module::$arguments),)*
            Completions(completions::Args),
        }

        impl Command {
            /// `grammar` describes the whole command line, for completions.
            pub async fn run(self, context: &Context, grammar: fn() -> clap::Command) -> anyhow::Result<Exit> {
                match self {
                    $(Self::$variant(args) => $module::run(args, context).await,)*
                    Self::Completions(args) => completions::run(args, grammar()),
                }
            }
        }
    };
}

commands! {
    Demo(demo::Args),
    Prune(prune::Args),
    Dev(dev::Args),
    Migrate(migrate::Args),
    #[command(subcommand)] Catalog(catalog::Command),
    Scheduler(scheduler::Args),
    Worker(worker::Args),
    Serve(serve::Args),
    #[command(subcommand)] Env(env::Command),
    #[command(subcommand)] Policy(policy::Command),
    #[command(subcommand)] Site(site::Command),
    #[command(subcommand)] Backup(backup::Command),
    #[command(subcommand)] Hold(hold::Command),
    #[command(subcommand)] Table(table::Command),
    #[command(subcommand)] Source(source::Command),
    Plan(plan::Args),
    Why(why::Args),
    Run(run::Args),
    Enqueue(enqueue::Args),
    #[command(subcommand)] Runs(runs::Command),
    #[command(subcommand)] Trash(trash::Command),
    #[command(subcommand)] Audit(audit::Command),
    #[command(subcommand)] Token(token::Command),
    #[command(subcommand)] Webhook(webhook::Command),
    Export(export::Args),
    Apply(apply::Args),
    Report(report::Args),
    Doctor(doctor::Args),
}

impl Command {
    /// Whether the command works on this machine, whatever server is named.
    pub fn is_only_local(&self) -> bool {
        self.is_service() || matches!(self, Self::Prune(_) | Self::Demo(_))
    }

    /// Whether the command runs until it is stopped, and so logs what it does.
    pub fn is_service(&self) -> bool {
        matches!(self, Self::Dev(_) | Self::Scheduler(_) | Self::Worker(_) | Self::Serve(_))
    }
}
