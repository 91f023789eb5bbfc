//! An event as a message for Slack. Names come from users, so no part of a message is ever read as markup.

use offcut_shared::outbox::{EventType, OutboxEvent};
use offcut_shared::protocol::text::printable;
use serde_json::{Value, json};

use crate::report::words::{count, size};

/// Slack refuses a section of more than 3,000 characters, and escaping can make one character five.
const MAX_CHARS: usize = 580;

/// How many sites a message names.
const NAMED: usize = 10;

pub(super) fn message(event: &OutboxEvent) -> Value {
    let words = words(event);
    let words = printable(&words);
    let mut text = String::from_iter(words.chars().take(MAX_CHARS));
    if text.len() < words.len() {
        text.push('…');
    }
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({
        "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false,
        "blocks": [{ "type": "section", "text": { "type": "plain_text", "text": text, "emoji": false } }],
    })
}

fn words(OutboxEvent { kind, data, .. }: &OutboxEvent) -> String {
    let text = |field: &str| data[field].as_str().unwrap_or_default();
    let number = |field: &str| data[field].as_i64().unwrap_or_default();
    let first = |field: &str| data[field][0].as_str().map(|note| format!(" {note}")).unwrap_or_default();
    let (environment, id) = (text("environment"), text("id"));
    let sites = Vec::from_iter(data["sites"].as_array().into_iter().flatten().filter_map(Value::as_str));
    let more = if sites.len() > NAMED { " and others" } else { "" };
    let named = format!("{}{more}", sites[..sites.len().min(NAMED)].join(", "));
    let only = if sites.is_empty() { String::new() } else { format!(" Sites: {named}.") };
    match kind.parse() {
        Ok(EventType::RunEnded) => {
            let amount = |files, bytes| format!("{} ({})", count(number(files), "file"), size(number(bytes)));
            let deeds = match number("files_trashed") {
                _ if data["report_only"] == true => "only planned, because of the mode".into(),
                0 => format!("deleted {}", amount("files_deleted", "bytes_deleted")),
                _ => format!(
                    "deleted {} and trashed {}",
                    amount("files_deleted", "bytes_deleted"),
                    amount("files_trashed", "bytes_trashed")
                ),
            };
            let (state, failure) = (text("state"), first("failures"));
            format!("Run {id} of {environment} ended as {state}, and {deeds}.{only}{failure}")
        }
        Ok(EventType::RunHeld) => format!(
            "The brake holds a run of {environment}, because {}. To go on: offcut runs approve {id}{only}",
            text("held_because")
        ),
        Ok(EventType::RequestRefused) => {
            format!("The request {} was refused: {}", text("entry"), text("cause"))
        }
        Ok(EventType::BackupsStopped) => {
            format!("Backups have stopped for {} of {environment}: {named}", count(number("count"), "site"))
        }
        Ok(EventType::BackupsMissing) => format!(
            "The storage of {environment} lacks {}. See offcut runs show {id}{}",
            count(number("missing"), "kept backup"),
            first("warnings")
        ),
        Err(_) => format!("Offcut sent the event {kind}."),
    }
}
