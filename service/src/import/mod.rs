//! Reads backups and tables from CSV or JSON Lines, as a stream. It knows nothing of the catalog.

mod batches;
mod delimited;
mod doubts;
mod json;
mod lines;
mod rows;
#[cfg(test)]
mod tests;

use std::io::Read;

use chrono::{DateTime, Utc};
use offcut_rules::chains::KindError;
use offcut_rules::time::{TimeError, TimeFormat, parse_time};
use offcut_shared::protocol::record::Links;
use offcut_shared::records::registrations::NewTable;
use offcut_shared::{Code, Result};

use rows::{Column, Kind, Row, Rows};

pub use batches::{Batches, nothing_imported};
pub use doubts::Doubts;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackupRow {
    pub line: u64,
    pub site: String,
    pub location: String,
    pub taken_at: DateTime<Utc>,
    pub policy: Option<String>,
    /// `None` only where the file gives no status at all: an empty one is refused.
    pub status: Option<String>,
    pub bytes: Option<i64>,
    pub links: Links,
    /// The headings of the columns that are filled in this row, and that Offcut does not read.
    pub unused: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct ImportError {
    /// The line of the file on which the row starts, counted from 1.
    pub line: u64,
    pub cause: String,
    pub code: Code,
}

impl ImportError {
    fn new(line: u64, cause: impl Into<String>) -> Self {
        Self { line, cause: cause.into(), code: Code::InvalidImport }
    }

    fn of_time(line: u64, error: &TimeError) -> Self {
        let code = error
            .needs_zone()
            .then_some(Code::TimezoneNeeded)
            .or(error.needs_date_order().then_some(Code::DateOrderNeeded));
        Self { line, cause: error.to_string(), code: code.unwrap_or(Code::InvalidImport) }
    }
}

const BACKUP_COLUMNS: [Column; 8] = [
    Column::required("site", Kind::Name),
    Column::required("location", Kind::Key),
    Column::required("taken_at", Kind::Quantity),
    Column::optional("policy", Kind::Name),
    Column::optional("status", Kind::Name),
    Column::optional("bytes", Kind::Quantity),
    Column::optional("kind", Kind::Name),
    Column::optional("parent", Kind::Key),
];

const TABLE_COLUMNS: [Column; 3] = [
    Column::required("name", Kind::Name),
    Column::required("location", Kind::Key),
    Column::optional("managed", Kind::Name),
];

/// Blocks while it reads. A row with a bad value is an error and the rest follow; a file that cannot be
/// read any further ends with its error.
pub fn backup_rows(
    input: impl Read + Send + 'static,
    format: TimeFormat,
) -> Result<impl Iterator<Item = Result<BackupRow, ImportError>> + Send, ImportError> {
    Ok(Rows::open(input, &BACKUP_COLUMNS)?.map(move |row| {
        let Row { line, cells: [site, location, taken_at, policy, status, bytes, kind, parent], unused } =
            row?;
        let refuse = |cause: String| ImportError::new(line, cause);
        let kind = kind.filter(|text| !is_unknown(text)).map(|text| text.parse()).transpose();
        Ok(BackupRow {
            line,
            site: site.unwrap_or_default(),
            location: location.unwrap_or_default(),
            taken_at: parse_time(&taken_at.unwrap_or_default(), format)
                .map_err(|error| ImportError::of_time(line, &error))?,
            policy: policy.filter(|policy| !policy.is_empty()),
            status: status.map(read_status).transpose().map_err(refuse)?,
            links: Links::new(
                kind.map_err(|error: KindError| refuse(error.to_string()))?,
                parent.filter(|text| !is_unknown(text.trim())),
            ),
            unused,
            bytes: bytes.filter(|text| !is_unknown(text)).map(read_size).transpose().map_err(refuse)?,
        })
    }))
}

/// As [`backup_rows`], for tables.
pub fn table_rows(
    input: impl Read + Send + 'static,
) -> Result<impl Iterator<Item = Result<NewTable, ImportError>> + Send, ImportError> {
    Ok(Rows::open(input, &TABLE_COLUMNS)?.map(|row| {
        let Row { line, cells: [name, location, managed], .. } = row?;
        let managed = match managed.unwrap_or_default().to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" => true,
            "false" | "f" | "no" | "n" | "0" | "" => false,
            other => return Err(ImportError::new(line, format!("managed is {other:?}: write yes or no"))),
        };
        Ok(NewTable {
            line: Some(line),
            name: name.unwrap_or_default(),
            location: location.unwrap_or_default(),
            managed,
        })
    }))
}

fn is_unknown(text: &str) -> bool {
    ["", "-", "null", "none", "nan", "na", "n/a", "#n/a"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// No guess at a missing status is safe. A failed backup taken as done would displace a good backup, and a
/// good backup taken as not done would go after a week.
fn read_status(text: String) -> Result<String, String> {
    if is_unknown(&text) {
        return Err("the status is missing: write done, or another status such as failed; or leave the \
                    column out if every backup is done"
            .into());
    }
    let word = text.trim_matches(|c: char| !c.is_alphanumeric());
    if word != text && word.eq_ignore_ascii_case("done") {
        return Err(format!("the status {text:?} would not count as done: write just done"));
    }
    Ok(text)
}

/// A size is whole, so a mark before exactly three last digits separates thousands in every locale.
fn read_size(text: String) -> Result<i64, String> {
    let whole = match text.rsplit_once(['.', ',']) {
        Some((whole, "0" | "00")) => whole,
        _ => &text,
    };
    let groups: Vec<_> = whole.split([',', '.', '_', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let is_grouped = match groups.as_slice() {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                && last.len() == 3
        }
        _ => true,
    };
    let size = groups.concat().parse().ok().filter(|size| is_grouped && *size >= 0);
    size.ok_or_else(|| {
        format!("the size {text:?} is not a whole number of bytes: write it in full, or leave it empty")
    })
}
