//! A file under the prefix of a source's `[unreferenced]` part is garbage when it is older than `older_than`, and every
//! search for at least the grace has found it unused. The last of those searches must be under an hour old, and no
//! Iceberg table that has had a commit since may reach the file. [`crate::unreferenced`] makes the searches.

use std::collections::HashMap;

use async_trait::async_trait;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use offcut_rules::unreferenced::MAX_SEARCH_AGE;
use offcut_shared::Result;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::records::searches::{self, Search, Trashed};
use offcut_shared::records::unused_files::{self, Sighting};
use offcut_shared::safety::deletions::{Pending, Proposal};
use offcut_shared::safety::lock::Exclusive;
use sqlx::PgConnection;

use crate::actions::Delete;
use crate::executor::{Action, Cleanup, Depth};
use crate::plan::{Item, Kind, Objection, Reason, Section};
use crate::scope::Scope;
use crate::{sources, unreferenced};

/// Its subjects are the unused files, by their ids, and one key that stands for all the others.
pub struct UnreferencedFiles;

fn all_others() -> Subject {
    Subject::Key(String::new())
}

fn key<'a>(scope: &Scope, location: &'a str) -> &'a str {
    location.strip_prefix(scope.environment.root.url()).unwrap_or(location)
}

fn keys<'a>(scope: &Scope, deletions: &[&'a Pending]) -> Vec<&'a str> {
    deletions.iter().map(|deletion| key(scope, &deletion.proposal.location)).collect()
}

#[async_trait]
impl Cleanup for UnreferencedFiles {
    fn name(&self) -> &'static str {
        "unreferenced"
    }

    fn owns(&self, cause: &Cause) -> bool {
        cause.is_of_search()
    }

    fn action(&self) -> &'static dyn Action {
        &Delete
    }

    async fn gather(&self, scope: &Scope) -> Result<()> {
        unreferenced::search(scope, None).await.map(drop)
    }

    async fn subjects(&self, scope: &Scope, sites: &[String]) -> Result<Vec<(Subject, usize)>> {
        let id = scope.environment.id;
        let search = searches::latest(&mut *scope.catalog.connection().await?, id).await?;
        let Some(search) = search.filter(|_| sites.is_empty()) else { return Ok(Vec::new()) };
        let ids =
            if search.doubt.is_none() { unused_files::ids(&scope.catalog, id).await? } else { Vec::new() };
        Ok([all_others()]
            .into_iter()
            .chain(ids.into_iter().map(Subject::Id))
            .map(|subject| (subject, 1))
            .collect())
    }

    async fn plan(&self, scope: &Scope, page: &[Subject], _: Depth) -> Result<Section> {
        let (mut section, mut connection) = (Section::default(), scope.catalog.connection().await?);
        let Some(search) = searches::latest(&mut connection, scope.environment.id).await? else {
            return Ok(section);
        };
        for sighting in unused_files::by_ids(&mut connection, &Subject::ids(page)).await? {
            let item = item(scope, &sighting);
            section.unaffected.extend((!item.goes()).then_some(Subject::Id(sighting.id)));
            section.items.push(item);
        }
        drop(connection);
        if page.contains(&all_others()) {
            section.unaffected.push(all_others());
            section.census =
                searches::census(&scope.catalog, scope.environment.id, scope.as_of).await?.map(Box::new);
            let findings = &mut section.findings;
            findings.warnings.extend(section.census.iter().flat_map(|census| census.warnings.clone()));
            let list = if search.has_failed { &mut findings.failures } else { &mut findings.warnings };
            list.extend(search.doubt.map(|doubt| format!("no unreferenced file is deleted: {doubt}")));
        }
        Ok(section)
    }

    async fn prepare(&self, scope: &Scope, deletions: &[&Pending]) -> Result<()> {
        unreferenced::renew(scope).await?;
        let keys = keys(scope, deletions);
        let kept = keys
            .iter()
            .zip(unreferenced::kept_since(scope, &keys).await?)
            .filter_map(|(key, by)| by.map(|_| *key));
        unused_files::forget(
            &mut *scope.catalog.connection().await?,
            scope.environment.id,
            &Vec::from_iter(kept),
        )
        .await
    }

    async fn veto(
        &self,
        scope: &Scope,
        lock: &mut Exclusive,
        deletions: &[&Pending],
    ) -> Result<Vec<Option<Objection>>> {
        let (connection, keys) = (lock.connection(), keys(scope, deletions));
        let searched_at = match believed_search(connection, scope).await? {
            Ok(search) => search.searched_at,
            Err(doubt) => return Ok(vec![Some(Objection::Doubt(doubt)); deletions.len()]),
        };
        let sightings = unused_files::by_keys(connection, scope.environment.id, &keys).await?;
        let sightings: HashMap<&str, &Sighting> =
            sightings.iter().map(|own| (own.file.key.as_str(), own)).collect();
        let veto = |key: &&str| match sightings.get(key) {
            Some(own) if own.due_at() <= searched_at => own.file.waits_for.clone().map(Objection::Doubt),
            _ => Some(Objection::Stale("it has come into use, or has been written again")),
        };
        Ok(keys.iter().map(veto).collect())
    }

    async fn forget(&self, scope: &Scope, tx: &mut PgConnection, gone: &[&Pending]) -> Result<()> {
        unused_files::forget(tx, scope.environment.id, &keys(scope, gone)).await
    }
}

/// The latest search if a file may be deleted on its word, and otherwise why none may.
async fn believed_search(connection: &mut PgConnection, scope: &Scope) -> Result<Result<Search, String>> {
    Ok(match searches::latest(connection, scope.environment.id).await? {
        None => Err("no search has been made since the source was set".into()),
        Some(Search { doubt: Some(doubt), .. }) => Err(doubt),
        Some(search) if search.age() > MAX_SEARCH_AGE => {
            Err("the latest search began over an hour ago".into())
        }
        Some(search) => Ok(search),
    })
}

fn item(scope: &Scope, sighting: &Sighting) -> Item {
    let (file, due_at) = (&sighting.file, sighting.due_at());
    let time = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::Secs, true);
    let (cause, unused) = match &file.table_name {
        Some(_) => (Cause::UnreachedFile, "no Iceberg table has reached it"),
        None => (Cause::UnreferencedFile, "nothing has referred to it"),
    };
    let unused = format!("{unused} since {}", time(sighting.unused_since));
    let (rule, words) = match &file.waits_for {
        Some(why) => ("waiting", format!("{unused}, but {why}")),
        None if due_at <= scope.as_of => ("unreferenced", unused),
        None if file.old_at > sighting.grace_ends_at => (
            "recent",
            format!("{unused}, but it or a file of its family is too young until {}", time(due_at)),
        ),
        None => ("grace", format!("{unused}, and its grace lasts until {}", time(due_at))),
    };
    let goes = rule == "unreferenced";
    let mut item = Item::new(Kind::Unreferenced, file.key.clone(), Reason::Other { rule, goes, words });
    if goes {
        // The catalog keeps a time only to the microsecond.
        let cutoff = Some(file.modified + TimeDelta::microseconds(1));
        item.propose(Proposal {
            cutoff,
            ..Proposal::new(cause, format!("{}{}", scope.environment.root, file.key))
        });
    }
    (item.name, item.bytes) = (file.table_name.clone(), Some(file.bytes));
    item.until = Some(due_at).filter(|due_at| *due_at > scope.as_of);
    item
}

/// Those of these entries of the trash that a search put there. Once the source asks for no search, it gives only
/// those that were last found in use.
async fn searched_entries(connection: &mut PgConnection, scope: &Scope, ids: &[i64]) -> Result<Vec<Trashed>> {
    let mut entries = searches::trashed(connection, scope.environment.id, Some(ids)).await?;
    if !entries.is_empty()
        && !sources::own(connection, scope).await?.is_some_and(|(_, own)| own.has_unreferenced())
    {
        entries.retain(|entry| entry.used_by.is_some());
    }
    Ok(entries)
}

/// Looks again for whatever uses those of these entries of the trash that a search put there.
pub(super) async fn search_for_entries(scope: &Scope, ids: &[i64]) -> Result<()> {
    let entries = searched_entries(&mut *scope.catalog.connection().await?, scope, ids).await?;
    if entries.is_empty() {
        return Ok(());
    }
    unreferenced::renew(scope).await?;
    let keys = Vec::from_iter(entries.iter().map(|entry| key(scope, &entry.location)));
    for (entry, words) in entries.iter().zip(unreferenced::kept_since(scope, &keys).await?) {
        if let Some(words) = words {
            searches::note_trash_in_use(&scope.catalog, entry.id, &words).await?;
        }
    }
    Ok(())
}

/// What the latest search has against emptying each of these entries of the trash.
pub(super) async fn reasons_to_keep_entries(
    connection: &mut PgConnection,
    scope: &Scope,
    ids: &[i64],
) -> Result<HashMap<i64, Reason>> {
    let entries = searched_entries(connection, scope, ids).await?;
    if entries.is_empty() {
        return Ok(HashMap::new());
    }
    let search = believed_search(connection, scope).await?;
    let reason = |entry: Trashed| {
        let reason = match (&search, entry.used_by) {
            (_, Some(words)) => {
                Reason::InUse(Objection::Doubt(format!("{words}, so restore it from the trash")))
            }
            (Err(doubt), _) => Reason::Doubt(format!("it could not be searched for again: {doubt}")),
            (Ok(search), _) if entry.searched_at == Some(search.searched_at) => return None,
            (Ok(_), _) => Reason::Doubt("the latest search did not look for it".into()),
        };
        Some((entry.id, reason))
    };
    Ok(entries.into_iter().filter_map(reason).collect())
}
