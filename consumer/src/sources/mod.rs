//! Records that the user already has: their tables, another catalog's references, or a listing.
//!
//! Each is mirrored into the catalog at the start of a run, call or preview, and from there on is planned,
//! checked and marked like any other record. Only the executor's release goes back to the source.

pub(crate) mod catalogs;
mod counter;
mod database;
mod definition;
pub(crate) mod listing;
mod lookup;
mod references;
pub(crate) mod removal;
pub(crate) mod row_copies;
mod rows;
mod setup;
mod sync;
mod template;
pub(crate) mod texts;
mod turns;

use chrono::{DateTime, TimeDelta, Utc};
use futures::FutureExt;
use offcut_rules::root::Provider;
use offcut_shared::protocol::Audience;
use offcut_shared::records::holds;
use offcut_shared::records::source_parts::{self, Part};
use offcut_shared::records::sources::{self, Source};
use offcut_shared::safety::links;
use offcut_shared::{Class, Code, Error, Result};
use sqlx::PgConnection;

use crate::iceberg::Cache;
use crate::scope::{Scope, storage_error};

pub use definition::{Definition, SourceFile};
pub(crate) use lookup::look_up;
pub use references::{Reference, ReferenceSource};
pub use setup::{PolicyRules, Sample, Summary, examine, remove, review, set, set_in, show};

/// Runs that fall due together share one sync of each other's sources, if it began no longer ago than this.
const MAX_SHARED_AGE: TimeDelta = TimeDelta::minutes(1);

/// Starts every run, manual deletion and preview: sees that the store answers, and brings up to date whatever
/// protects a location without telling the catalog. Gives warnings about the sources.
pub async fn refresh(scope: &Scope) -> Result<Vec<String>> {
    scope.store.check().await.map_err(storage_error)?;
    if scope.environment.root.provider() == Provider::Local {
        links::resolve(&scope.catalog, scope.asked_at.unwrap_or(DateTime::<Utc>::MAX_UTC)).await?;
    }
    let mut warnings = sync_all(scope).boxed().await?;
    holds::cover_new_backups(&scope.catalog, scope.environment.id, &scope.root).await?;
    let emptied = holds::on_emptied_sites(&scope.catalog, scope.environment.id).await?.into_iter();
    warnings.extend(emptied.map(|site| {
        format!("the site {site:?} has a hold and no backups: if it has a new name, hold that too")
    }));
    Ok(warnings)
}

/// The environment's own source, with its definition.
pub(crate) async fn own(
    connection: &mut PgConnection,
    scope: &Scope,
) -> Result<Option<(Source, Definition)>> {
    let Some(source) = sources::find(connection, scope.environment.id).await? else { return Ok(None) };
    let definition = Definition::stored(&source.definition)?;
    Ok(Some((source, definition)))
}

/// Syncs every source that can point into the scope's bucket.
///
/// It fails if a source that is known to point there cannot be read. Any other source is synced only in case it has
/// begun to point there, so its trouble is a warning.
async fn sync_all(scope: &Scope) -> Result<Vec<String>> {
    let (catalog, own) = (&scope.catalog, scope.environment.id);
    let mut warnings = Vec::new();
    let all = sources::all(catalog).await?;
    if all.is_empty() {
        return Ok(warnings);
    }
    let now = catalog.now().await?;
    let shared_since = scope.asked_at.map_or(now, |asked_at| asked_at.clamp(now - MAX_SHARED_AGE, now));
    for source in all {
        let is_own = source.environment_id == own;
        let asked_at = if is_own || source.moved { now } else { shared_since };
        let is_here = source.points_at(&scope.root);
        let read = async {
            let definition = Definition::stored(&source.definition)?;
            // Another environment's listing keeps its whole prefix, whatever is in it.
            let is_fixed = definition.database.is_none() && !source.moved;
            if is_own || (is_here && !is_fixed) || definition.may_point_anywhere() {
                let cache = if is_own { scope.manifests.clone() } else { Cache::default() };
                turns::refresh(catalog, &source, asked_at, cache).await?;
            }
            Ok(())
        };
        match read.await.map_err(|error| unreadable(scope, &source, error)) {
            Ok(()) => {}
            Err(error) if is_own || is_here => return Err(about("nothing can be deleted here", error)),
            Err(error) if scope.audience == Audience::Tenant => tracing::warn!("Going on, though {error}"),
            Err(error) => warnings.push(format!("{error}; it is not known to point into this bucket")),
        }
    }
    let source = sources::find(&mut *catalog.connection().await?, own).await?;
    if let Some(source) = source {
        let parts = source_parts::of(&mut *catalog.connection().await?, own).await?;
        warnings.extend(parts.iter().filter_map(Part::fall).chain(source.doubts()).chain(problems(&source)));
    }
    Ok(warnings)
}

fn unreadable(scope: &Scope, source: &Source, error: Error) -> Error {
    let error = about(&format!("the source of environment {} cannot be read", source.environment), error);
    if scope.audience == Audience::Instance || source.environment_id == scope.environment.id {
        return error;
    }
    tracing::error!("{error}");
    let hidden = "another environment's source cannot be read: the log names it".to_owned();
    error.code.error(hidden)
}

/// Says what an error stood in the way of. It is never the caller's own input that was wrong.
fn about(what: &str, error: Error) -> Error {
    match error.class() {
        _ if error.is_interrupted() => error,
        Class::Unavailable | Class::Failed => error.during(what),

        _ => Code::SourceRefused.error(error.during(what).message),
    }
}

fn problems(source: &Source) -> impl Iterator<Item = String> {
    let more = source.problem_count - source.problems.len() as i64;
    let more = (more > 0)
        .then(|| format!("{more} more of the source's rows or files cannot be judged, and are kept"));
    source.warnings.iter().chain(&source.problems).cloned().chain(more)
}
