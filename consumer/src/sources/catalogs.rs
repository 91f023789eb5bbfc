//! A source's Iceberg catalogs: listing their tables, and reading what each table uses.

use std::collections::HashSet;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use offcut_rules::root::check_location;
use offcut_shared::records::iceberg_tables::{self, KnownTable, SeenTables};
use offcut_shared::{Code, Result};

use super::database::Database;
use super::definition::{Definition, Fault, Iceberg, Protocol};
use super::references::{Reference, ReferenceSource, table_around};
use crate::iceberg::rest::{self, Settings, SignIn};
use crate::iceberg::{AT_ONCE, Contents, Entry, Reader, Table};
use crate::scope::Scope;

/// A writer may remove a table's old files, or rename it, while it is being read. So a catalog gets so many tries.
const TRIES: usize = 3;

/// One catalog, as it was read.
pub(crate) struct TableCatalog {
    name: String,
    namespaces: Vec<(Option<String>, String)>,
    /// Each entry, with its table or the reason why that cannot be read.
    pub tables: Vec<(Entry, Result<Table, String>)>,
}

impl TableCatalog {
    /// Reads every catalog of a source. Tables whose versions are `known` are left out.
    pub async fn all(definition: &Definition, reader: &Reader, known: &HashSet<String>) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for part in &definition.iceberg {
            all.push(Self::read(definition, part, reader, known).boxed().await?);
        }
        Ok(all)
    }

    async fn read(
        definition: &Definition,
        part: &Iceberg,
        reader: &Reader,
        known: &HashSet<String>,
    ) -> Result<Self> {
        let (mut tries, mut failed) = (0, Vec::new());
        loop {
            tries += 1;
            let Contents { namespaces, mut entries } = match list(definition, part).await {
                Err(error) if error.is_transient() && part.catalog == Protocol::Rest && tries < TRIES => {
                    continue;
                }
                contents => contents?,
            };
            entries.retain(|entry| !known.contains(&entry.version()));
            let reads = Vec::from_iter(
                entries.iter().map(|entry| reader.table(&entry.pointer, entry.stated.as_ref())),
            );
            let read: Vec<_> = stream::iter(reads).buffered(AT_ONCE).collect().await;
            let tables = Vec::from_iter(entries.into_iter().zip(read));
            let unreadable = tables.iter().filter(|(_, table)| table.is_err());
            let unreadable = Vec::from_iter(unreadable.map(|(entry, _)| entry.version()));
            if unreadable.is_empty() || unreadable == failed || tries == TRIES {
                return Ok(Self { name: part.name(), namespaces, tables });
            }
            failed = unreadable;
        }
    }

    /// Why each table that cannot be read cannot.
    pub fn troubles(&self) -> impl Iterator<Item = String> {
        self.tables.iter().filter_map(|(entry, table)| {
            Some(format!("the Iceberg table {} cannot be read: {}", entry.full_name(), table.as_ref().err()?))
        })
    }

    pub(super) fn add_to(&self, seen: &mut SeenTables) {
        let named =
            |own: &Option<String>| own.iter().fold(self.name.clone(), |name, own| format!("{name}, {own}"));
        let with_tables = self.tables.iter().map(|(entry, _)| (&entry.catalog, &entry.namespace));
        let all = self.namespaces.iter().map(|(catalog, namespace)| (catalog, namespace)).chain(with_tables);
        seen.namespaces.extend(all.map(|(catalog, namespace)| (named(catalog), namespace.clone())));
        seen.has_unreadable |= self.troubles().next().is_some();
        seen.tables.extend(self.tables.iter().filter_map(|(entry, table)| {
            let Table { uuid, directories, last_updated_ms, .. } = table.as_ref().ok()?;
            Some(KnownTable {
                uuid: uuid.clone()?,
                name: entry.full_name(),
                catalog: named(&entry.catalog),
                namespace: entry.namespace.clone(),
                directories: directories.clone(),
                last_updated_ms: *last_updated_ms,
                left_at: None,
            })
        }));
    }
}

impl ReferenceSource for TableCatalog {
    fn name(&self) -> &str {
        &self.name
    }

    fn references(&mut self) -> BoxStream<'_, Result<Vec<Reference>>> {
        let page = |(entry, table): &(Entry, Result<Table, String>)| {
            let around = || vec![table_around(&entry.pointer).to_owned()];
            Ok(vec![match table {
                _ if check_location(&entry.pointer).is_err() => {
                    Reference::Unusable("it has no metadata file".into())
                }
                Ok(table) => Reference::Table(table.locations().cloned().collect()),
                Err(_) => Reference::Table(around()),
            }])
        };
        stream::iter(self.tables.iter().map(page)).boxed()
    }
}

/// The tables that were seen to leave the source's catalogs. One that turns out only to be hidden is forgotten.
pub(crate) async fn departed(scope: &Scope, definition: &Definition) -> Result<Vec<KnownTable>> {
    let (catalog, environment) = (&scope.catalog, scope.environment.id);
    let all = iceberg_tables::departed(catalog, environment).await?;
    let mut hidden = Vec::new();
    for part in &definition.iceberg {
        let own = Vec::from_iter(all.iter().filter(|table| table.catalog == part.name()));
        let Some(settings) = rest_settings(part)?.filter(|_| !own.is_empty()) else { continue };
        let names = Vec::from_iter(
            own.iter().map(|table| (&*table.namespace, &table.name[table.namespace.len() + 1..])),
        );
        let forbidden = rest::forbidden(settings, &names).boxed().await?;
        hidden.extend(
            own.iter().zip(forbidden).filter(|(_, is_hidden)| *is_hidden).map(|(table, _)| &*table.uuid),
        );
    }
    iceberg_tables::forget(catalog, environment, &hidden).await?;
    iceberg_tables::departed(catalog, environment).await
}

/// `None` for a SQL catalog.
fn rest_settings(part: &Iceberg) -> Result<Option<Settings<'_>>> {
    let Some(uri) = &part.uri else { return Ok(None) };
    let sign_in = match (&part.token_env, &part.credential_env) {
        (Some(variable), _) => SignIn::Token(secret(variable)?),
        (_, Some(variable)) => SignIn::Credential {
            credential: secret(variable)?,
            server: part.oauth2_server_uri.as_deref(),
            scope: part.scope.as_deref(),
        },
        _ => SignIn::None,
    };
    Ok(Some(Settings { uri, warehouse: part.warehouse.as_deref(), sign_in }))
}

async fn list(definition: &Definition, part: &Iceberg) -> Result<Contents> {
    if let Some(settings) = rest_settings(part)? {
        return rest::contents(settings).boxed().await;
    }
    let variable = part.url_env.as_ref().or(definition.database.as_ref().map(|own| &own.url_env));
    let mut database = Database::connect(variable.map_or("", String::as_str)).await?;
    let contents = list_rows(&mut database, part.table()).await;
    database.close().await;
    contents.map_err(|fault| fault.error)
}

fn secret(variable: &str) -> Result<String> {
    let value = std::env::var(variable).map(|value| value.trim().to_owned());
    value.ok().filter(|value| !value.is_empty()).ok_or_else(|| {
        Code::SourceRefused.error(format!("the variable {variable} is not set: set it wherever offcut runs"))
    })
}

/// The SQL and JDBC catalogs keep tables and views in one table, and several catalogs may share that.
async fn list_rows(database: &mut Database, name: &str) -> Result<Contents, Fault> {
    const KEY: &str = "iceberg";
    const CATALOG: &str = "catalog_name";
    let tables = database.table(KEY, name).await?;
    let schema = name.rsplit_once('.').map(|(schema, _)| format!("{schema}.")).unwrap_or_default();
    let namespaces = database.table(KEY, &format!("{schema}iceberg_namespace_properties")).await.ok();
    let columns = ["table_namespace", "table_name", "metadata_location"];
    let mut columns: Vec<_> =
        columns.iter().map(|name| tables.column(KEY, name)).collect::<Result<_, _>>()?;
    columns.extend(tables.column(KEY, CATALOG).ok());
    database.begin_reading().await?;
    let mut contents = Contents::default();
    for row in database.rows(tables.select(&columns), &[]).await? {
        let [namespace, name, pointer] = [0, 1, 2].map(|at| row[at].clone().unwrap_or_default());
        contents.entries.push(Entry {
            catalog: row.get(3).cloned().flatten(),
            namespace,
            name,
            pointer,
            stated: None,
        });
    }
    if let Some(table) = namespaces {
        // An account that may read only the tables knows of no empty namespace.
        let columns = Vec::from_iter(
            [table.column(KEY, "namespace")?].into_iter().chain(table.column(KEY, CATALOG).ok()),
        );
        let rows = database.rows(table.select(&columns), &[]).await.unwrap_or_default();
        contents
            .namespaces
            .extend(rows.iter().filter_map(|row| Some((row.get(1).cloned().flatten(), row[0].clone()?))));
    }
    contents.entries.sort_by_key(Entry::full_name);
    Ok(contents)
}
