use std::path::PathBuf;

use anyhow::Result;
use offcut_rules::span::Span;
use offcut_shared::protocol::record::TableState;
use offcut_shared::records::registrations::NewTable;
use offcut_shared::records::tables::{DEFAULT_TTL, Table, Which};

use crate::arguments::{self, ListLimit};
use crate::context::{Context, Exit};
use crate::render;

const HEADINGS: [&str; 5] = ["NAME", "STATE", "KIND", "PURGE AFTER", "LOCATION"];

/// Tables: a directory each, from the claim to the end of the undo period
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut table drop prod gold.orders")]
pub enum Command {
    /// Record a new table before its first file, and print its directory, relative to the root
    #[command(after_help = "Example: offcut table claim prod gold.orders")]
    Claim {
        env: String,
        name: String,
        /// The claim and its files are given up after this, unless it is renewed or published
        #[arg(long, default_value = DEFAULT_TTL, value_name = "SPAN")]
        ttl: Span,
    },
    /// Extend a claim from now
    #[command(after_help = "Example: offcut table renew prod gold.orders")]
    Renew {
        #[command(flatten)]
        table: Named,
        /// [default: as long as it was first given]
        #[arg(long, value_name = "SPAN")]
        ttl: Option<Span>,
    },
    /// Make a claimed table live
    #[command(after_help = "Example: offcut table publish prod gold.orders")]
    Publish(Named),
    /// Record a table that exists already. Without --managed it only protects its location
    #[command(after_help = "Example: offcut table register prod events s3://lake/events")]
    Register {
        env: String,
        name: String,
        location: String,
        /// Delete its directory once it is dropped
        #[arg(long)]
        managed: bool,
    },
    /// Register tables from CSV or JSON Lines: name, location, and optionally managed
    #[command(after_help = "Example: offcut table import prod tables.csv")]
    Import {
        env: String,
        /// Or - for standard input
        file: PathBuf,
    },
    /// Start a table's undo period. A run deletes its files after that
    #[command(after_help = "Example: offcut table drop prod gold.orders")]
    Drop {
        #[command(flatten)]
        table: Named,
        /// Make it due at once
        #[arg(long)]
        purge: bool,
    },
    /// Restore a dropped table whose deletion has not started
    #[command(after_help = "Example: offcut table undrop prod gold.orders")]
    Undrop(Named),
    /// List an environment's tables
    #[command(after_help = "Example: offcut table list prod --state dropped")]
    List {
        env: String,
        /// Only those in this state
        #[arg(long, value_name = "claimed|live|dropped|abandoned")]
        state: Option<TableState>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a table
    #[command(after_help = "Example: offcut table show prod gold.orders")]
    Show(Named),
}

#[derive(clap::Args)]
pub struct Named {
    env: String,
    name: String,
    /// Which table is meant, if several have had the name
    #[arg(long)]
    location: Option<String>,
}

impl Named {
    fn which(&self) -> Which<'_> {
        Which { name: &self.name, location: self.location.as_deref() }
    }
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    use Command::{Claim, Drop, Import, List, Publish, Register, Renew, Show, Undrop};
    let env = match &command {
        Claim { env, .. } | Register { env, .. } | Import { env, .. } | List { env, .. } => env,
        Renew { table, .. } | Drop { table, .. } | Publish(table) | Undrop(table) | Show(table) => &table.env,
    };
    let (operations, env) = (context.client().await?, &env.clone());
    let table = match command {
        Claim { name, ttl, .. } => {
            let table = operations.claim_table(env, &name, Some(ttl)).await?;
            eprintln!(
                "Write its files under {}, then: offcut table publish {env} {}",
                render::word(&table.url),
                render::word(&name)
            );
            return context.show(&table, || table.location.clone());
        }
        Renew { table, ttl } => operations.renew_table(env, table.which(), ttl).await?,
        Publish(table) => operations.publish_table(env, table.which()).await?,
        Drop { table, purge } => operations.drop_table(env, table.which(), purge).await?,
        Undrop(table) => operations.undrop_table(env, table.which()).await?,
        Show(table) => operations.table(env, table.which()).await?,
        Register { name, location, managed, .. } => {
            operations.register_table(env, NewTable { line: None, name, location, managed }).await?
        }
        Import { file, .. } => {
            let recorded = operations.import_tables(env, arguments::input(&file)?).await?;
            return context.show(&recorded, || render::recorded(recorded, "table"));
        }
        List { state, limit, .. } => {
            let fetch = async |cursor: &_| operations.tables(env, state, cursor).await;
            return limit.print(context, ("table", HEADINGS), fetch, |table| row(&table)).await;
        }
    };
    context.show(&table, || {
        let undo = format!("\nTo undo: offcut table undrop {env} {}", render::word(&table.name));
        render::table(&HEADINGS, [row(&table)]) + if table.state == TableState::Dropped { &undo } else { "" }
    })
}

fn row(table: &Table) -> [String; 5] {
    let kind = if table.managed { "managed" } else { "external" };
    let purge_after = render::optional(table.purge_after.map(render::time));
    [table.name.clone(), table.state.to_string(), kind.into(), purge_after, table.location.clone()]
}
