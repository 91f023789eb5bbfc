//! The two streams that other programs use: requests come in on one, and events go out on the other.
//!
//! A request is acknowledged by deleting its entry. Every scheduler reads from the start of the stream, so what a
//! dead one had read is simply read again, and there is no consumer group for Redis to lose.

use super::delivery::Queue;
use crate::catalog::Catalog;
use crate::outbox::publishing;
use crate::{Code, Result};

pub const REQUESTS: &str = "offcut:requests";
pub const EVENTS: &str = "offcut:events";

/// The most that a request's names and values may add up to.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;

/// The stream keeps about this many of the latest events.
const KEPT_EVENTS: usize = 10_000;

const BATCH: usize = 200;

/// Gives each entry's id, size and fields. An oversize entry may be hundreds of megabytes, so it stays in Redis, and
/// only the short values by which its sender would know it come back.
const READ: &str = "
    local found = {}
    for _, entry in ipairs(redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', ARGV[1])) do
        local fields, size = entry[2], 0
        for _, text in ipairs(fields) do size = size + math.max(#text, 1) end
        if size > tonumber(ARGV[2]) then
            local short = {}
            for at = 1, math.min(#fields, 16), 2 do
                if #fields[at] + #fields[at + 1] < 2048 then
                    table.insert(short, fields[at])
                    table.insert(short, fields[at + 1])
                end
            end
            fields = short
        end
        table.insert(found, {entry[1], size, fields})
    end
    return found";

/// A request as it lies in the stream. It may hold anything.
pub struct Entry {
    pub id: String,
    pub bytes: usize,
    pub fields: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Queue {
    /// Adds a request, and gives the id of its entry.
    pub async fn add_request(&self, fields: &[(&str, String)]) -> Result<String> {
        let (id,) = self.query(redis::pipe().cmd("XADD").arg(REQUESTS).arg("*").arg(fields)).await?;
        Ok(id)
    }

    /// The oldest requests that have not been acknowledged.
    pub async fn requests(&self) -> Result<Vec<Entry>> {
        let (waiting,): (usize,) = self.query(redis::pipe().cmd("XLEN").arg(REQUESTS)).await?;
        if waiting == 0 {
            return Ok(Vec::new());
        }
        let mut read = redis::pipe();
        read.cmd("EVAL").arg(READ).arg(1).arg(REQUESTS).arg(BATCH).arg(MAX_REQUEST_BYTES);
        let (entries,): (Vec<redis::Value>,) = self.query(&read).await?;
        let entry = |value| {
            let (id, bytes, texts): (String, usize, Vec<Vec<u8>>) =
                redis::from_redis_value(value).map_err(|error| {
                    Code::QueueUnavailable.error(format!("Redis gave an odd answer: {error}"))
                })?;
            let fields = texts.chunks_exact(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect();
            Ok(Entry { id, bytes, fields })
        };
        entries.into_iter().map(entry).collect()
    }

    pub async fn acknowledge(&self, entries: &[Entry]) -> Result<()> {
        let ids = Vec::from_iter(entries.iter().map(|entry| &entry.id));
        self.query(redis::pipe().cmd("XDEL").arg(REQUESTS).arg(ids)).await
    }

    /// Adds to the stream the events that it lacks. If Redis has lost the stream, those are the recent ones too.
    pub async fn publish_events(&self, catalog: &Catalog) -> Result<()> {
        loop {
            let mut tx = catalog.begin().await?;
            if !publishing::take_turn(&mut tx).await? {
                return Ok(tx.commit().await?);
            }
            let (exists,): (bool,) = self.query(redis::pipe().exists(EVENTS)).await?;
            // This is committed before the stream is made anew, since nothing would show the loss after that.
            if !exists && publishing::repeat_recent(&mut tx).await? {
                tx.commit().await?;
                continue;
            }
            let events = publishing::take(&mut tx, BATCH).await?;
            if events.is_empty() {
                return Ok(tx.commit().await?);
            }
            let mut add = redis::pipe();
            for mut event in events {
                event.data["event_id"] = event.id.to_string().into();
                // Making the stream anew here would hide that Redis has just lost it.
                add.cmd("XADD").arg(EVENTS).arg(exists.then_some("NOMKSTREAM"));
                add.arg(&["MAXLEN", "~"]).arg(KEPT_EVENTS).arg("*");
                add.arg("type").arg(&event.kind).arg("json").arg(event.data.to_string());
            }
            let added: Vec<Option<String>> = self.query(&add).await?;
            if added.iter().all(Option::is_some) { tx.commit().await? } else { tx.rollback().await? }
        }
    }
}
