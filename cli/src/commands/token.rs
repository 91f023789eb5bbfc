use anyhow::{Result, anyhow};
use offcut_shared::access::tokens::{Role, Token};

use crate::arguments::ListLimit;
use crate::context::{Context, Exit};
use crate::render;

/// Tokens for the REST API
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut token create nightly-dump --role writer --env prod")]
pub enum Command {
    /// Make a token, and print it. It cannot be shown again
    #[command(after_help = "Example: offcut token create nightly-dump --role writer --env prod")]
    Create {
        /// How the audit log names its holder
        name: String,
        /// A viewer reads. A writer also records backups, holds and tables. An admin also runs cleanups
        #[arg(long, value_parser = role, value_name = "admin|writer|viewer")]
        role: Role,
        /// The one environment that it is for [default: the whole instance]
        #[arg(long)]
        env: Option<String>,
    },
    /// List tokens, without their secrets
    #[command(after_help = "Example: offcut token list")]
    List(ListLimit),
    /// End a token, from its next request on
    #[command(after_help = "Example: offcut token revoke nightly-dump")]
    Revoke { name: String },
}

fn role(text: &str) -> Result<Role> {
    text.parse().map_err(|_| anyhow!("write admin, writer or viewer"))
}

fn row(token: Token) -> [String; 6] {
    let times = [Some(token.created_at), token.last_used_at, token.revoked_at];
    let [created, used, revoked] = times.map(|time| render::optional(time.map(render::time)));
    [token.name, token.role.to_string(), token.environment.unwrap_or("(all)".into()), created, used, revoked]
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    match command {
        Command::Create { name, role, env } => {
            let issued = operations.create_token(&name, role, env.as_deref()).await?;
            // Standard output holds the token alone, for `$(offcut token create …)`.
            eprintln!("Keep this token now: it cannot be shown again.");
            context.show(&issued, || issued.token.clone())
        }
        Command::List(limit) => {
            let headings = ["NAME", "ROLE", "ENVIRONMENT", "CREATED", "LAST USED", "REVOKED"];
            limit
                .print(context, ("token", headings), async |cursor| operations.tokens(cursor).await, row)
                .await
        }
        Command::Revoke { name } => {
            let token = operations.revoke_token(&name).await?;
            context.show(&token, || format!("Revoked the token {name}."))
        }
    }
}
