//! An answer that is sent as it is made, as JSON Lines: any number of parts, and then a result or an error. The
//! server's time limit for a request ends when the first byte is sent, so such an answer may take as long as it needs.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use chrono_tz::Tz;
use offcut_service::plans::{Item, PlanBatch};
use offcut_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

/// An empty line is sent after this long, since proxies close an answer that falls silent.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<Part, Outcome> {
    Part(Part),
    Result(Outcome),
    Error(Error),
}

impl<Part, Outcome> From<Result<Outcome>> for Line<Part, Outcome> {
    fn from(outcome: Result<Outcome>) -> Self {
        outcome.map_or_else(Self::Error, Self::Result)
    }
}

/// Gives the answer, and the sender that fills it. The answer ends when every sender is dropped.
pub fn answer<L: Serialize + Send + 'static>() -> (mpsc::Sender<L>, Response) {
    let (sender, lines) = mpsc::channel::<L>(1);
    let text = |line: L| serde_json::to_string(&line).expect("a result has only text for keys") + "\n";
    let stream = futures::stream::unfold(lines, move |mut lines| async move {
        let next = tokio::time::timeout(LONGEST_SILENCE, lines.recv()).await;
        let written = next.map_or_else(|_| Some("\n".to_owned()), |line| line.map(text))?;
        Some((Ok::<_, Infallible>(written), lines))
    });
    (sender, ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(stream)).into_response())
}

/// Some of a plan's items. A site is never split between parts.
#[derive(Serialize, Deserialize)]
pub struct PlanPart {
    pub items: Vec<Item>,
    /// What a run is given as `shown`, so that it may act on these items and on no others.
    pub shown: Vec<String>,
    /// How many parts the whole plan has.
    pub parts: usize,
    /// For each site that the request names, the zone in which its policy counts days.
    pub timezones: HashMap<String, Tz>,
}

impl From<PlanBatch<'_>> for PlanPart {
    fn from(PlanBatch { items, batches, timezones }: PlanBatch) -> Self {
        let shown = items.iter().filter_map(Item::approval).collect();
        Self { items, shown, parts: batches, timezones: timezones.clone() }
    }
}
