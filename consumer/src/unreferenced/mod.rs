//! The search for files that nothing refers to. It deletes nothing: it only records which files it found unused.
//!
//! 1. [`warehouse`] reads what the source's Iceberg tables reach.
//! 2. [`inventory`] lists the prefix.
//! 3. [`names`] looks for each file's name in the source's database. That comes after the listing, so a file that is
//!    uploaded meanwhile is not judged.
//! 4. [`judgement`] puts those together with families, guards and the catalog's protections.
//! 5. [`tally`] counts the folders, and picks out the unused files.

mod inventory;
mod judgement;
mod names;
mod tally;
mod warehouse;

use std::collections::HashSet;

use chrono::TimeDelta;
use chrono_tz::Tz;
use futures::FutureExt;
use offcut_rules::unreferenced::{MAX_SEARCH_AGE, Terms};
use offcut_shared::protocol::census::Census;
use offcut_shared::records::searches::{self, Outcome, Recording};
use offcut_shared::records::sources::Source;
use offcut_shared::{Code, Result};

use crate::executor::check;
use crate::iceberg::Reader;
use crate::scope::Scope;
use crate::sources::catalogs::{self, TableCatalog};
use crate::sources::{self, Definition};
use inventory::Inventory;
use judgement::Judgement;
use warehouse::Warehouse;

pub use judgement::Answer;

/// A search is repeated this long before it is too old, so that a batch which has begun can end.
const MARGIN: TimeDelta = TimeDelta::minutes(10);

/// Searches, if the source asks for that, and records what it finds. The sources must have been synced. A search
/// that fails is recorded as that, and is no error. It gives what keeps the `asked` key, if anything does.
pub async fn search(scope: &Scope, asked: Option<&str>) -> Result<Option<Answer>> {
    let own = sources::own(&mut *scope.catalog.connection().await?, scope).await?;
    let Some((source, definition)) = own else { return Ok(None) };
    let Some(terms) = definition.terms(&scope.environment.root)? else { return Ok(None) };
    let grace_from = |now| terms.grace.after(now, Tz::UTC);
    match judge(scope, &source, &definition, &terms, asked).boxed().await {
        Ok((recording, outcome, answer)) => recording.commit(outcome, grace_from).await.map(|()| answer),
        Err(error) if is_of_evidence(error.code) => {
            let (searched_at, doubt) = (scope.catalog.now().await?, Some(error.message.replace('\0', "")));
            let census = Census { searched_at, prefix: terms.prefix.clone(), doubt, ..Census::default() };
            let failure = Outcome { census, has_failed: true, ..Outcome::default() };
            Recording::begin(&scope.catalog, &scope.environment, &source)
                .await?
                .commit(failure, grace_from)
                .await?;
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

fn is_of_evidence(code: Code) -> bool {
    use Code::{SourceInDoubt, SourceRefused, SourceUnavailable, StorageRefused, StorageUnavailable};
    matches!(code, SourceInDoubt | SourceRefused | SourceUnavailable | StorageRefused | StorageUnavailable)
}

async fn judge<'a>(
    scope: &'a Scope,
    source: &'a Source,
    definition: &Definition,
    terms: &Terms,
    asked: Option<&str>,
) -> Result<(Recording<'a>, Outcome, Option<Answer>)> {
    let catalog = &scope.catalog;
    sources::look_up(scope).await?;
    if let Some(doubt) =
        check::source_doubts(&mut *catalog.connection().await?, scope).await?.into_iter().next()
    {
        return Err(doubt);
    }
    let mut outcome = Outcome { is_complete: true, ..Outcome::default() };
    let census = &mut outcome.census;
    (census.searched_at, census.prefix) = (catalog.now().await?, terms.prefix.clone());

    let reader = Reader::new(&scope.environment, &terms.prefix, scope.manifests.clone()).await?;
    let catalogs = readable_catalogs(definition, &reader, &HashSet::new()).await?;
    let tables = Vec::from_iter(catalogs.into_iter().flat_map(|catalog| catalog.tables));
    outcome.table_versions = tables.iter().map(|(entry, _)| entry.version()).collect();
    let mut inventory = Inventory::take(scope, terms, definition.has_iceberg()).await?;
    let warehouse = match definition.has_iceberg() {
        true => {
            let departed = catalogs::departed(scope, definition).await?;
            Some(
                Warehouse::survey(scope, terms, reader, tables, departed, &mut inventory, census)
                    .boxed()
                    .await?,
            )
        }
        false => None,
    };
    let mut names = None;
    if definition.searches_database() {
        if warehouse.is_none() {
            census.searched_at = catalog.now().await?;
        }
        names = Some(names::look_for(definition, terms, &mut inventory, census).boxed().await?);
    }

    let mut judgement =
        Judgement::reach(scope, terms, &mut inventory, names, warehouse, asked).boxed().await?;
    outcome.finding = judgement.names.as_ref().map(|names| names.finding(census));
    let mut recording = Recording::begin(catalog, &scope.environment, source).await?;
    let answer = tally::count(&mut judgement, &mut inventory, &mut recording, &mut outcome).boxed().await?;
    Ok((recording, outcome, answer))
}

async fn readable_catalogs(
    definition: &Definition,
    reader: &Reader,
    known: &HashSet<String>,
) -> Result<Vec<TableCatalog>> {
    let catalogs = TableCatalog::all(definition, reader, known).await?;
    let trouble = catalogs.iter().find_map(|catalog| catalog.troubles().next());
    trouble.map_or(Ok(catalogs), |trouble| Err(Code::SourceInDoubt.error(trouble)))
}

/// Searches again, unless a search has begun since the scope's work was asked for, and is young enough to delete by.
pub(crate) async fn renew(scope: &Scope) -> Result<()> {
    let latest = searches::latest(&mut *scope.catalog.connection().await?, scope.environment.id).await?;
    let oldest = scope.as_of.max(scope.catalog.now().await? - MAX_SEARCH_AGE + MARGIN);
    if latest.is_none_or(|search| search.searched_at < oldest) && terms(scope).await?.is_some() {
        sources::refresh(scope).await?;
        search(scope, None).await?;
    }
    Ok(())
}

/// What the environment's `[unreferenced]` part asks for, if it has one.
pub async fn terms(scope: &Scope) -> Result<Option<Terms>> {
    let own = sources::own(&mut *scope.catalog.connection().await?, scope).await?;
    own.map_or(Ok(None), |(_, definition)| definition.terms(&scope.environment.root))
}

/// Lists every Iceberg catalog again, and reads each table that has had a commit since the latest search. For each
/// key it gives the words for such a table that now keeps it. It fails if any of that cannot be read.
pub(crate) async fn kept_since(scope: &Scope, keys: &[&str]) -> Result<Vec<Option<String>>> {
    let known = searches::table_versions(&scope.catalog, scope.environment.id).await?;
    kept_by_tables(scope, keys, &HashSet::from_iter(known)).await
}

/// The words for a table of the source's Iceberg catalogs that keeps a key, if one does.
pub async fn table_keeping(scope: &Scope, key: &str) -> Result<Option<String>> {
    match kept_by_tables(scope, &[key], &HashSet::new()).await {
        // The source's own doubts say so.
        Err(error) if error.code == Code::SourceInDoubt => Ok(None),
        kept => Ok(kept?.pop().flatten()),
    }
}

async fn kept_by_tables(
    scope: &Scope,
    keys: &[&str],
    known: &HashSet<String>,
) -> Result<Vec<Option<String>>> {
    let own = sources::own(&mut *scope.catalog.connection().await?, scope).await?;
    let Some((_, definition)) = own.filter(|(_, definition)| definition.has_iceberg()) else {
        return Ok(vec![None; keys.len()]);
    };
    let reader = Reader::new(&scope.environment, "", scope.manifests.clone()).await?;
    let catalogs = readable_catalogs(&definition, &reader, known).await?;
    let tables = Vec::from_iter(catalogs.into_iter().flat_map(|catalog| catalog.tables));
    Ok(Warehouse::keeping(&scope.environment.root, &reader, tables, keys).await)
}
