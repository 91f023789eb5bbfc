//! The audit log as CSV that is safe to open in a spreadsheet. It is streamed, so its size has no limit.

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures::stream::{self, StreamExt};
use offcut_shared::audit::AuditEntry;
use offcut_shared::protocol::paging::Cursor;
use offcut_shared::protocol::text::printable;
use offcut_shared::{Error, Result};
use serde_json::Value;

use super::audit;
use crate::visit::Visit;

/// The byte order mark tells Excel that the file is UTF-8.
const HEADING: &str = "\u{feff}id,at,event,environment,principal,run,name,location,files,bytes,detail\r\n";
const ENTRIES_AT_ONCE: u32 = 2000;

/// The characters that start a formula, with their full-width forms.
const FORMULA_SIGNS: &str = "=+-@＝＋－＠";

/// Quotes a cell, and puts an apostrophe before a sign that would start a formula. That includes one after a semicolon,
/// where a spreadsheet in some languages starts a new cell.
fn cell(text: &str) -> String {
    let (mut cell, mut may_start_cell) = (String::from('"'), true);
    for character in printable(text).chars() {
        if may_start_cell && FORMULA_SIGNS.contains(character) {
            cell.push('\'');
        } else if character == '"' {
            cell.push('"');
        }
        cell.push(character);
        may_start_cell =
            character == ';' || may_start_cell && (character == '"' || character.is_whitespace());
    }
    cell + "\""
}

fn line(entry: &AuditEntry) -> String {
    let detail = |name: &str| match &entry.detail[name] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let cells = [
        entry.id.to_string(),
        entry.at.format("%Y-%m-%dT%H:%M:%SZ").to_string(),
        entry.event.clone(),
        entry.environment.clone().unwrap_or_default(),
        entry.principal.clone(),
        detail("run"),
        detail(if entry.detail["site"].is_null() { "name" } else { "site" }),
        detail("location"),
        detail("files"),
        detail("bytes"),
        entry.detail.to_string(),
    ];
    cells.map(|text| cell(&text)).join(",") + "\r\n"
}

/// The first entries are read before the answer begins, so that a refusal is a page. A later failure breaks the
/// connection, and the browser then reports the download as failed.
pub async fn download(visit: &Visit) -> Result<Response> {
    let (operations, filter) = (visit.operations.clone(), audit::filter(visit)?);
    let read = move |after: Option<String>| {
        let (operations, filter) = (operations.clone(), filter.clone());
        async move {
            let page = operations.audit_log(filter, &Cursor { after, limit: ENTRIES_AT_ONCE }).await?;
            Ok::<_, Error>((String::from_iter(page.items.iter().map(line)), page.next))
        }
    };
    let (first, next) = read(None).await?;
    let rest = stream::try_unfold(next, move |after: Option<String>| {
        let reading = after.map(|after| read(Some(after)));
        async move {
            match reading {
                Some(reading) => reading.await.map(Some),
                None => Ok(None),
            }
        }
    });
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=\"offcut-audit.csv\""),
    ];
    Ok((headers, Body::from_stream(stream::iter([Ok(format!("{HEADING}{first}"))]).chain(rest)))
        .into_response())
}
