//! All the text in the source's database, as one stream. It is read in one snapshot, and nothing is written.
//!
//! A table is left out only if `skip` names it. One that cannot be read in full ends the stream with an error.

use std::collections::BTreeSet;

use futures::channel::mpsc::{self, Sender};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, SinkExt, StreamExt, TryStreamExt};
use offcut_shared::{Code, Error, Result};

use super::database::{Database, Failure, PAGE, Searchable, SearchableColumn, answer};
use super::definition::Definition;
use super::references::ReferenceSource;

/// A page ends at this many bytes, however few values it has.
const PAGE_BYTES: usize = 1 << 20;

/// How many unreadable tables a message names.
const NAMED: usize = 10;

/// One value, which may hold any number of names.
pub(crate) struct Text {
    /// An index into [`WholeDatabase::columns`].
    pub column: u32,
    pub value: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct SearchedColumn {
    /// As `skip` takes it.
    pub name: String,
    /// Whether it belongs to the database that the URL names.
    pub is_own: bool,
}

pub(crate) struct WholeDatabase {
    database: Database,
    name: String,
    tables: Vec<Searchable>,
    /// Whether to read numbers too, because some file's name is one.
    pub reads_numbers: bool,
    pub not_searched: Vec<String>,
    pub warnings: Vec<String>,
}

fn shown(table: &Searchable) -> String {
    if table.is_in_usual_schema { table.name.clone() } else { format!("{}.{}", table.schema, table.name) }
}

/// Whether an entry of `skip` names a table, or one of its columns.
fn names(entry: &str, table: &Searchable, column: Option<&SearchableColumn>) -> bool {
    let (entry, column) = (entry.trim().replace(['"', '`'], ""), column.map(|own| format!(".{}", own.name)));
    let (schema, name, end) = (&table.schema, &table.name, column.as_deref().unwrap_or_default());
    let forms =
        [format!("{}{end}", shown(table)), format!("{schema}.{name}{end}"), format!("{schema}.*{end}")];
    forms.iter().any(|form| form.eq_ignore_ascii_case(&entry))
}

impl WholeDatabase {
    /// Begins the snapshot. It fails if the account cannot read all that is not skipped.
    pub async fn open(definition: &Definition) -> Result<Self> {
        let variable = definition.database.as_ref().map_or("", |part| &part.url_env);
        let (name, tables, not_searched, warnings) = Default::default();
        let database = Database::connect(variable).await?;
        let mut whole = Self { database, name, tables, reads_numbers: false, not_searched, warnings };
        let skip = definition.unreferenced.as_ref().map_or(&[][..], |part| &part.skip);
        match whole.survey(skip).await {
            Ok(()) => Ok(whole),
            Err(error) => whole.close().map(|()| Err(error)).await,
        }
    }

    pub async fn close(self) {
        self.database.close().await;
    }

    async fn survey(&mut self, skip: &[String]) -> Result<()> {
        self.name = self.database.begin_searching().await?;
        self.tables = self.database.searchable(&self.name).await?;
        skip.iter().for_each(|entry| self.leave_out(entry));

        let mut obstacles = Vec::from_iter(self.tables.iter().filter_map(|table| {
            Some(format!(
                "{} ({})",
                shown(table),
                table.columns.iter().find_map(|own| own.obstacle.as_ref())?
            ))
        }));
        let schemas = self.tables.iter().map(|table| &table.schema).chain([&self.name]);
        for schema in BTreeSet::from_iter(schemas) {
            if !self.database.sees_all_of(schema).await? {
                obstacles.push(format!(
                    "{schema}.* (MySQL hides tables from an account without SELECT on all of it)"
                ));
            }
        }
        if !obstacles.is_empty() {
            let more = obstacles.len().checked_sub(NAMED + 1).map(|more| format!(" and {} more", more + 1));
            obstacles.truncate(NAMED);
            return Err(Code::SourceRefused.error(format!(
                "its database cannot be searched in full: {}{}. Grant the right, or list in `skip` what names no file",
                obstacles.join(", "),
                more.unwrap_or_default()
            )));
        }

        self.tables.push(self.database.column_defaults());
        let unfilled = self.tables.extract_if(.., |table| table.source.is_none());
        self.not_searched
            .extend(unfilled.map(|view| format!("{}: the view has never been filled", shown(&view))));
        if self.database.has_large_objects().await? {
            self.not_searched.push("large objects: they are in no column".into());
        }
        self.warnings.extend(self.tables.iter().find(|table| table.lacks_snapshots).map(|table| {
            format!(
                "{} has an engine with no snapshots, so a name that moves during a search may be missed",
                shown(table)
            )
        }));
        Ok(())
    }

    fn leave_out(&mut self, entry: &str) {
        let mut matches = self.tables.extract_if(.., |table| names(entry, table, None)).count();
        for table in &mut self.tables {
            let columns = std::mem::take(&mut table.columns);
            let (skipped, searched): (Vec<_>, _) =
                columns.into_iter().partition(|own| names(entry, table, Some(own)));
            (matches, table.columns) = (matches + skipped.len(), searched);
        }
        match matches {
            0 => self
                .warnings
                .push(format!("`skip` names {entry:?}, and the database has no such table or column")),
            _ => self.not_searched.push(format!("{entry}: `skip` names it")),
        }
    }

    /// Every column, whether or not its type is read.
    pub fn columns(&self) -> Vec<SearchedColumn> {
        let of = |table: &Searchable| {
            let column = |own: &SearchableColumn| SearchedColumn {
                name: format!("{}.{}", shown(table), own.name),
                is_own: table.is_own,
            };
            Vec::from_iter(table.columns.iter().map(column))
        };
        self.tables.iter().flat_map(of).collect()
    }

    async fn read(&mut self, mut pages: Sender<Vec<Text>>) -> Result<()> {
        let (mut first, mut page, mut bytes) = (0, Vec::new(), 0);
        for table in &self.tables {
            let wanted =
                (first..).zip(&table.columns).filter(|(_, own)| self.reads_numbers || !own.is_number);
            let (numbers, list): (Vec<u32>, Vec<_>) =
                wanted.filter_map(|(number, own)| Some((number, own.sql.as_deref()?))).unzip();
            first += table.columns.len() as u32;
            let Some(source) = table.source.as_ref().filter(|_| !list.is_empty()) else { continue };
            let mut rows =
                self.database.stream_as(format!("SELECT {} FROM {source}", list.join(", ")), &[], |own| own);
            let unreadable = |failure: Failure| {
                Error::from(failure).during(&format!("{} cannot be searched", shown(table)))
            };
            while let Some(row) = answer(rows.try_next()).await.map_err(unreadable)? {
                for (&column, value) in numbers.iter().zip(row) {
                    bytes += value.as_ref().map_or(0, Vec::len);
                    page.extend(value.map(|value| Text { column, value }));
                }
                if page.len() >= PAGE || bytes >= PAGE_BYTES {
                    bytes = 0;
                    pages.send(std::mem::take(&mut page)).await.map_err(|_| Error::interrupted())?;
                }
            }
        }
        pages.send(page).await.map_err(|_| Error::interrupted())?;
        let rewritten = self.database.rewritten_tables().await?;
        let was_rewritten = |table: &&Searchable| {
            rewritten.contains(&vec![Some(table.schema.clone()), Some(table.name.clone())])
        };
        if let Some(table) = self.tables.iter().find(was_rewritten) {
            let words = format!(
                "{} was truncated or rewritten during the search, which may hide its rows",
                shown(table)
            );
            return Err(Code::SourceUnavailable.error(words));
        }
        Ok(self.database.run("COMMIT").await?)
    }
}

impl ReferenceSource<Text> for WholeDatabase {
    fn name(&self) -> &str {
        &self.name
    }

    fn references(&mut self) -> BoxStream<'_, Result<Vec<Text>>> {
        let (sender, pages) = mpsc::channel(1);
        let failure =
            self.read(sender).boxed().into_stream().filter_map(|ending| std::future::ready(ending.err()));
        stream::select(pages.map(Ok), failure.map(Err)).boxed()
    }
}
