use anyhow::{Result, anyhow};
use offcut_service::webhooks::{Webhook, WebhookFormat, WebhookSettings};
use offcut_shared::protocol::text::printable;

use crate::arguments::ListLimit;
use crate::context::{Context, Exit};
use crate::render;

const HEADINGS: [&str; 7] = ["NAME", "FORMAT", "URL IN", "EVENTS", "ENVIRONMENT", "WAITING", "STATE"];

/// Webhooks: where events are sent
#[derive(clap::Subcommand)]
#[command(after_help = "Example: offcut webhook add on-call --url-env SLACK_URL --format slack")]
pub enum Command {
    /// Have the schedulers send events to a URL from now on
    #[command(
        after_help = "Example: offcut webhook add on-call --url-env SLACK_URL --format slack --event run.held"
    )]
    Add {
        name: String,
        /// The variable that holds the URL, in each scheduler's environment
        #[arg(long, value_name = "VARIABLE")]
        url_env: String,
        /// The variable that holds the secret with which JSON is signed: whsec_ and then base64
        #[arg(long, value_name = "VARIABLE")]
        secret_env: Option<String>,
        /// The whole event, or a sentence for a person
        #[arg(long, default_value = "json", value_parser = format, value_name = "json|slack")]
        format: WebhookFormat,
        /// Only run.ended, run.held, request.refused, backups.stopped or backups.missing. May be repeated
        #[arg(long = "event", value_name = "TYPE")]
        events: Vec<String>,
        /// Only this environment's events
        #[arg(long)]
        env: Option<String>,
    },
    /// List webhooks, with how their deliveries have gone
    #[command(after_help = "Example: offcut webhook list")]
    List(ListLimit),
    /// Send one event now, and say whether the receiver accepted it
    #[command(after_help = "Example: offcut webhook test on-call")]
    Test { name: String },
    /// Remove a webhook, with the events that it has yet to receive
    #[command(after_help = "Example: offcut webhook remove on-call")]
    Remove { name: String },
}

fn format(text: &str) -> Result<WebhookFormat> {
    text.parse().map_err(|_| anyhow!("write json or slack"))
}

pub async fn run(command: Command, context: &Context) -> Result<Exit> {
    let operations = context.client().await?;
    match command {
        Command::Add { name, url_env, secret_env, format, events, env } => {
            let settings = WebhookSettings { name, url_env, secret_env, format, events, environment: env };
            let webhook = operations.add_webhook(settings).await?;
            context.show(&webhook, || {
                let Webhook { name, url_env, .. } = &webhook;
                let table = render::table(&HEADINGS, [row(webhook.clone())]);
                format!("{table}\nEach scheduler needs {url_env}. Next: offcut webhook test {name}")
            })
        }
        Command::List(limit) => {
            let fetch = async |cursor: &_| operations.webhooks(cursor).await;
            limit.print(context, ("webhook", HEADINGS), fetch, row).await
        }
        Command::Test { name } => {
            let test = operations.test_webhook(&name).await?;
            context.show(&test, || match &test.error {
                Some(cause) => format!("The test of {name} failed: {}.", printable(cause)),
                None => format!("The receiver of {name} accepted the test."),
            })?;
            Ok(if test.delivered { Exit::Done } else { Exit::Failed })
        }
        Command::Remove { name } => {
            let removed = operations.remove_webhook(&name).await?;
            context.show(&removed, || format!("Removed the webhook {name}."))
        }
    }
}

fn row(webhook: Webhook) -> [String; 7] {
    let Webhook { name, format, url_env, events, environment, waiting, .. } = webhook;
    let state = match (webhook.last_error, webhook.last_success_at) {
        (Some(cause), _) => format!("failing: {cause}"),
        (None, Some(at)) => format!("delivered at {}", render::time(at)),
        (None, None) => "nothing sent yet".into(),
    };
    let events = if events.is_empty() { "(all)".into() } else { events.join(",") };
    [
        name,
        format.to_string(),
        url_env,
        events,
        environment.unwrap_or("(all)".into()),
        render::number(waiting),
        state,
    ]
}
