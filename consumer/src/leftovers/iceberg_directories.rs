//! Finding table directories in any layout, for a source that has an `[iceberg]` part.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;
use offcut_rules::layout::{directories_around, table_directory};
use offcut_rules::root::Key;
use offcut_rules::unreferenced::{iceberg_table, logged_table};
use offcut_shared::Result;
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections;

use crate::iceberg::{Cache, Metadata, Reader};
use crate::scope::{Scope, storage_error};
use crate::unreferenced;

/// The directories under `managed/`, and those that hold Iceberg metadata and nothing known to the catalog. They are in
/// order, none lies in another, and none holds a file that `exclude` names.
pub(super) async fn find(scope: &Scope) -> Result<Vec<Key>> {
    let (mut found, mut tables, mut logged) =
        (BTreeSet::<String>::new(), BTreeMap::new(), BTreeSet::<String>::new());
    let (terms, mut excluded) = (unreferenced::terms(scope).await?, BTreeSet::<String>::new());
    let mut pages = scope.store.files("");
    while let Some(files) = pages.next().await.transpose().map_err(storage_error)? {
        for key in files.iter().map(|file| file.key.as_str()) {
            if terms.as_ref().is_some_and(|terms| terms.excludes(key)) {
                excluded.extend(directories_around(key).map(Into::into));
            }
            if let Some(directory) = table_directory(key) {
                found.insert(directory.into());
            } else if let Some(directory) = logged_table(key) {
                logged.insert(directory.into());
            } else if let Some(directory) = iceberg_table(key).filter(|directory| !directory.is_empty()) {
                let last: &mut String = tables.entry(directory.to_owned()).or_default();
                *last = key.max(last).to_owned();
            }
        }
    }
    // A Delta or Hudi table may write Iceberg's metadata too, and is in no Iceberg catalog.
    tables
        .retain(|table, _| !logged.iter().any(|other| other.starts_with(table) || table.starts_with(other)));
    let root = &scope.environment.root;
    let places = Place::all(tables.keys().map(|table| format!("{root}{table}")).collect()).await?;
    let known = protections::holds_anything_known(&mut *scope.catalog.connection().await?, &places).await?;
    let reader = Reader::new(&scope.environment, "", Cache::default()).await?;
    for ((table, key), _) in tables.into_iter().zip(known).filter(|(_, is_known)| !is_known) {
        let metadata = reader.metadata(&format!("{root}{key}")).await.ok().flatten();
        // A copy of the file, or a metadata path, may lie in any folder, which may hold anything else.
        let is_its_own = |location: &String| location.ends_with(&format!("/{}", table.trim_end_matches('/')));
        let may_go = |metadata: Metadata| {
            metadata.allows_deleting() && metadata.directories().first().is_some_and(is_its_own)
        };
        if metadata.is_some_and(may_go) {
            found.insert(table);
        }
    }
    let mut outermost = Vec::from_iter(found.difference(&excluded).cloned().filter_map(Key::listed));
    outermost.dedup_by(|inner, outer| outer.covers(inner));
    Ok(outermost)
}
