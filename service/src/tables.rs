//! Tables, from claim to purge.

use std::io::Read;

use offcut_rules::span::Span;
use offcut_shared::Result;
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::protocol::record::TableState;
use offcut_shared::records::backups::Recorded;
use offcut_shared::records::registrations::{self, NewTable, Registrar};
use offcut_shared::records::tables::{self, DEFAULT_TTL, Table, Which};

use crate::import::{Batches, nothing_imported, table_rows};
use crate::operations::Operations;

impl Operations {
    pub async fn tables(&self, env: &str, state: Option<TableState>, cursor: &Cursor) -> Result<Page<Table>> {
        tables::list(&self.catalog, &self.environment(env).await?, state, cursor).await
    }

    pub async fn table(&self, env: &str, which: Which<'_>) -> Result<Table> {
        tables::get(&self.catalog, &self.environment(env).await?, which).await
    }

    pub async fn register_table(&self, env: &str, table: NewTable) -> Result<Table> {
        let environment = self.environment(env).await?;
        if let Some(boundary) = self.boundary(&environment).await? {
            boundary.check_table(&table.location, table.managed).await?;
        }
        registrations::register(&self.catalog, &self.principal, &environment, table).await
    }

    /// Registers every row of CSV or JSON Lines, or none.
    pub async fn import_tables(&self, env: &str, input: impl Read + Send + 'static) -> Result<Recorded> {
        let environment = self.environment(env).await?;
        let boundary = self.boundary(&environment).await?;
        let mut registrar = Registrar::begin(&self.catalog, &environment).await?;
        let mut batches = Batches::read(move || table_rows(input));
        while let Some(tables) = batches.next().await? {
            if let Some(boundary) = &boundary {
                for table in &tables {
                    boundary.check_table(&table.location, table.managed).await.map_err(nothing_imported)?;
                }
            }
            registrar.add(tables).await.map_err(nothing_imported)?;
        }
        registrar.commit(&self.principal).await
    }

    pub async fn claim_table(&self, env: &str, name: &str, ttl: Option<Span>) -> Result<Table> {
        let ttl = ttl.map_or_else(|| DEFAULT_TTL.parse(), Ok)?;
        tables::claim(&self.catalog, &self.principal, &self.environment(env).await?, name, ttl).await
    }

    pub async fn renew_table(&self, env: &str, which: Which<'_>, ttl: Option<Span>) -> Result<Table> {
        tables::renew(&self.catalog, &self.principal, &self.environment(env).await?, which, ttl).await
    }

    pub async fn publish_table(&self, env: &str, which: Which<'_>) -> Result<Table> {
        tables::publish(&self.catalog, &self.principal, &self.environment(env).await?, which).await
    }

    /// With `purge`, the table has no undo period.
    pub async fn drop_table(&self, env: &str, which: Which<'_>, purge: bool) -> Result<Table> {
        tables::drop(&self.catalog, &self.principal, &self.environment(env).await?, which, purge).await
    }

    pub async fn undrop_table(&self, env: &str, which: Which<'_>) -> Result<Table> {
        tables::undrop(&self.catalog, &self.principal, &self.environment(env).await?, which).await
    }
}
