//! The tables that show what a search found under a prefix.

use std::cmp::Reverse;

use offcut_service::report::Report;
use offcut_shared::protocol::census::{Amount, Census};
use offcut_shared::protocol::text::printable;

use crate::render::{self, number, size};
use crate::sections::{Row, Table};

/// The most rows in each table. The JSON has more.
const ROWS: usize = 20;

fn table(
    title: &'static str,
    columns: &'static [&'static str],
    figures_from: usize,
    rows: impl Iterator<Item = Vec<String>>,
) -> Table {
    Table {
        title,
        columns,
        figures_from,
        rows: rows.take(ROWS).map(|cells| Row { cells, bytes: 0 }).collect(),
    }
}

/// Each census comes with what to put before its names, which tells environments apart. A table may have no rows.
fn tables<'a>(censuses: impl Iterator<Item = (String, &'a Census)>) -> [Table; 3] {
    let censuses = Vec::from_iter(censuses);
    let amount = |Amount { files, bytes }| {
        if files == 0 { "-".into() } else { format!("{} ({})", number(files), size(bytes)) }
    };
    let mut folders = Vec::from_iter(
        censuses.iter().flat_map(|(start, census)| census.folders.iter().map(move |own| (start, own))),
    );
    folders.sort_by_key(|(_, own)| {
        Reverse((own.due.bytes, own.waiting.bytes, own.spared.bytes, own.in_use.bytes))
    });
    let folders = folders.into_iter().map(|(start, own)| {
        [format!("{start}{}", own.name)]
            .into_iter()
            .chain([own.in_use, own.waiting, own.due, own.spared].map(amount))
            .collect()
    });
    let columns = censuses.iter().flat_map(|(start, census)| {
        census
            .kept_by
            .iter()
            .map(move |own| vec![format!("{start}{}", own.column), number(own.files), number(own.only_here)])
    });
    let missing = censuses.iter().flat_map(|(start, census)| {
        census.missing.iter().map(move |own| vec![own.path.clone(), format!("{start}{}", own.named_by)])
    });
    [
        table(
            "Files under the prefix",
            &["Folder or table", "In use", "Waiting", "Due", "Spared"],
            1,
            folders,
        ),
        table("Columns that keep files", &["Column", "Files kept", "Only by it"], 1, columns),
        table("References whose file is missing", &["Missing file", "Named by"], 2, missing),
    ]
}

pub fn of_report(report: &Report) -> [Table; 3] {
    let is_alone = report.environments.len() == 1;
    let start = |name: &str| if is_alone { String::new() } else { format!("{name}: ") };
    tables(report.environments.iter().filter_map(|own| Some((start(&own.name), own.unreferenced.as_ref()?))))
}

/// A census as a plan and a source show it. It ends with an empty line, unless it is empty.
pub fn text(census: &Census) -> String {
    let mut text = String::new();
    let totals = [census.folders.len(), census.kept_by.len(), census.missing_count as usize];
    for (table, total) in tables([(String::new(), census)].into_iter()).into_iter().zip(totals) {
        let headings = Vec::from_iter(table.columns.iter().map(|column| column.to_uppercase()));
        let shown = table.rows.len();
        if shown > 0 {
            text += &render::aligned(&headings, table.rows.into_iter().map(|row| row.cells), |at| {
                at >= table.figures_from
            });
            text.extend((total > shown).then(|| format!("\n... and {} more", number(total - shown))));
            text += "\n\n";
        }
    }
    let spared = census
        .folders
        .iter()
        .filter_map(|own| Some(format!("Spared in {}: {}", own.name, own.spared_because.as_ref()?)));
    let not_searched = census.not_searched.iter().map(|what| format!("Not searched: {what}"));
    let notes = String::from_iter(
        spared.take(ROWS).chain(not_searched).map(|note| format!("{}\n", printable(&note))),
    );
    if notes.is_empty() { text } else { format!("{text}{notes}\n") }
}
