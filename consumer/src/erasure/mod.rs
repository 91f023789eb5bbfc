//! Erasing a site: its backups, its trash, the files under its prefix and the old versions of them all, in that order.
//! Each passes the usual re-check.

mod receipt;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::slice;

use futures::StreamExt;
use offcut_rules::layout::{directories_around, in_own_folder};
use offcut_rules::root::Key;
use offcut_shared::protocol::event::Event;
use offcut_shared::protocol::job::{Call, Subject};
use offcut_shared::queue::manual_deletions;
use offcut_shared::records::{holds, sites};
use offcut_shared::safety::deletions::{Pending, history};
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections;
use offcut_shared::safety::trash::{self, Selection};
use offcut_shared::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use tokio_util::sync::CancellationToken;

use crate::cleanups::erasure::ErasedSite;
use crate::cleanups::trash::holds_on;
use crate::executor::{BATCH, Cleanup};
use crate::manual::{self, NAMED, Remaining, Sweeper};
use crate::ownership::preview;
use crate::scope::{Scope, storage_error};
use crate::trash::empty_entries;
use crate::{jobs, sources};

pub use receipt::Receipt;

/// What an erasure would take, for a person to confirm.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Extent {
    pub backups: usize,
    pub in_trash: usize,
    pub files_under_prefix: usize,
}

pub struct Erasure<'a> {
    scope: &'a Scope,
    site: &'a str,
    prefix: Option<Key>,
}

impl<'a> Erasure<'a> {
    /// Refuses an erasure that could not be right, or that a hold forbids. It deletes nothing.
    pub async fn open(scope: &'a Scope, site: &'a str, prefix: Option<&str>) -> Result<Self> {
        let (catalog, environment) = (&scope.catalog, &scope.environment);
        let erasure =
            Self { scope, site, prefix: prefix.map(|prefix| read_prefix(scope, prefix)).transpose()? };
        environment.refuse_if_paused()?;
        sources::refresh(scope).await?;
        preview::require_right_to_delete(scope).await?;
        // A site that its source has dropped is still known by what it left behind.
        if history::former_locations(catalog, environment.id, site).await?.is_empty() {
            sites::get(catalog, environment, site).await?;
        }
        let refusal = |hold: String| {
            Code::SiteHeld
                .error_in(&environment.name, format!("the site {site:?} is not erased, because {hold}"))
        };
        if let Some(reason) = holds::on_site(catalog, environment.id, site).await? {
            return Err(refusal(format!("it has a hold ({reason})")));
        }
        let mut locations = erasure.recorded().await?;
        locations.extend(history::former_locations(catalog, environment.id, site).await?);
        locations.extend(
            erasure
                .entries()
                .await?
                .into_iter()
                .filter(|entry| entry.name.is_some())
                .map(|entry| entry.location),
        );
        erasure.refuse_a_neighbours_prefix(&locations).await?;
        locations.extend(erasure.prefix.iter().map(|prefix| environment.root.locate(prefix)));
        match holds_on(&mut *catalog.connection().await?, scope, &locations)
            .await?
            .into_iter()
            .flatten()
            .next()
        {
            Some(hold) => Err(refusal(hold.words(scope.audience))),
            None => Ok(erasure),
        }
    }

    /// `own` are the absolute locations that the site has, or has had.
    async fn refuse_a_neighbours_prefix(&self, own: &[String]) -> Result<()> {
        let Some(prefix) = &self.prefix else { return Ok(()) };
        let place = Place::of(&self.scope.environment.root.locate(prefix)).await?;
        let mut connection = self.scope.catalog.connection().await?;
        if own.iter().any(|location| location.starts_with(&place.location))
            || !protections::holds_anything_known(&mut connection, slice::from_ref(&place)).await?[0]
        {
            return Ok(());
        }
        let cause = format!(
            "{prefix} holds the backups or tables of others, and none of the site {:?}: check the prefix",
            self.site
        );
        Err(Code::InvalidLocation.error(cause))
    }

    pub async fn extent(&self) -> Result<Extent> {
        let (backups, in_trash) = (self.recorded().await?.len(), self.entries().await?.len());
        Ok(Extent {
            backups,
            in_trash,
            files_under_prefix: self.files_under_prefix(&mut BTreeMap::new()).await?.len(),
        })
    }

    /// Writes the receipt to the audit log however it ends.
    pub async fn erase(self, principal: &str, stop: &CancellationToken) -> Result<Receipt> {
        let Scope { catalog, environment, store, as_of, .. } = self.scope;
        manual::prepare(catalog, environment, stop).await?;
        let (site, prefix) = (self.site.to_owned(), self.prefix.as_ref().map(Key::to_string));
        let detail = Map::from_iter([("site".into(), json!(site)), ("prefix".into(), json!(prefix))]);
        let mut call = Call { principal: principal.into(), as_of: *as_of, event: Event::SiteErased, detail };
        let files_under_prefix = self.files_under_prefix(&mut BTreeMap::new()).await?.len();
        let retention = store.retention().await;
        let lease = manual_deletions::begin(catalog, environment, call.clone(), stop).await?;
        let mut sweeper = Sweeper::new(self.scope, &lease, principal, retention.is_none());
        let (mut remaining, mut versions_deleted) = (BTreeMap::new(), 0);
        let working = async {
            self.delete_files(&mut sweeper).await?;
            versions_deleted = self.delete_versions(&mut sweeper, &mut remaining).await?;
            self.look_again(&sweeper.kept, &mut remaining).await
        };
        let outcome = jobs::until_stopped(&lease, jobs::DRAIN, working).await;

        let root = environment.root.to_string();
        if let Err(error) = &outcome {
            remaining.insert(root, format!("the erasure did not finish ({error}): run it again"));
        } else if retention.is_some_and(|causes| causes.contains("soft delete")) {
            remaining.insert(
                root,
                "soft delete is on, so the store keeps what was deleted until its own time is up".into(),
            );
        }
        let receipt = Receipt {
            site,
            prefix,
            files_under_prefix,
            at: catalog.now().await?,
            principal: principal.into(),
            files_deleted: sweeper.files,
            bytes_deleted: sweeper.bytes,
            versions_deleted,
            remaining_count: remaining.len(),
            remaining: remaining
                .into_iter()
                .take(NAMED)
                .map(|(location, reason)| Remaining { location, reason })
                .collect(),
            complete: outcome.is_ok(),
        };
        call.detail.extend(json!(receipt).as_object().cloned().unwrap_or_default());
        manual_deletions::finish(
            &lease,
            &call,
            receipt.complete,
            outcome.as_ref().err().map(Error::to_string),
        )
        .await?;
        manual::is_complete(outcome).map(|_| receipt)
    }

    async fn site_id(&self) -> Result<Vec<i64>> {
        Ok(Vec::from_iter(sites::id(&self.scope.catalog, &self.scope.environment, self.site).await?))
    }

    /// The absolute locations of the site's backups.
    async fn recorded(&self) -> Result<Vec<String>> {
        let ids = self.site_id().await?;
        let sites = sites::histories(&mut *self.scope.catalog.connection().await?, &ids).await?;
        Ok(sites.into_iter().flat_map(|site| site.backups).map(|backup| backup.location).collect())
    }

    /// The site's backups in the trash, and the entries that had no record under its prefix.
    async fn entries(&self) -> Result<Vec<trash::Entry>> {
        let Scope { catalog, environment, audience, .. } = self.scope;
        let (all, site) = (Selection::all(environment.id, *audience), self.site.to_owned());
        let ids = Selection { sites: slice::from_ref(&site), ..all }.ids(catalog).await?;
        let mut entries = trash::by_ids(&mut *catalog.connection().await?, &ids).await?;
        if let Some(prefix) = &self.prefix {
            let ids =
                Selection { within: Some(&environment.root.locate(prefix)), ..all }.ids(catalog).await?;
            let under = trash::by_ids(&mut *catalog.connection().await?, &ids).await?;
            let own = |entry: &trash::Entry| {
                entry.folder.is_some() && entry.location.starts_with(&environment.root.locate(prefix))
            };
            entries.extend(under.into_iter().filter(own));
        }
        Ok(entries)
    }

    /// Whatever cannot be listed is added to `remaining`.
    async fn files_under_prefix(&self, remaining: &mut BTreeMap<String, String>) -> Result<Vec<Key>> {
        let (Some(prefix), mut keys) = (&self.prefix, Vec::new()) else { return Ok(Vec::new()) };
        let mut pages = self.scope.store.files(prefix.as_str());
        while let Some(page) = pages.next().await {
            match page {
                Ok(files) => keys.extend(files.into_iter().map(|file| file.key)),
                Err(error) if error.is_transient() => return Err(storage_error(error)),
                Err(error) => drop(remaining.insert(prefix.to_string(), error.to_string())),
            }
        }
        Ok(keys)
    }

    async fn delete_files(&self, sweeper: &mut Sweeper<'_>) -> Result<()> {
        let Scope { catalog, environment, as_of, .. } = self.scope;
        let under = self.prefix.as_ref().map(|prefix| environment.root.locate(prefix));
        let is_own = |Pending { proposal, .. }: &Pending| match &proposal.name {
            Some(name) => name == self.site && !proposal.cause.is_of_tables(),
            None => under.as_ref().is_some_and(|under| proposal.location.starts_with(under)),
        };
        sweeper.retry(is_own).await?;
        // An entry that is due does not stand in the way of a backup that overlaps it.
        let (moved, recorded): (Vec<_>, Vec<_>) =
            self.entries().await?.into_iter().partition(|entry| entry.folder.is_some());
        let mut entries = Vec::from_iter(recorded.iter().map(|entry| entry.id));
        trash::hasten(catalog, &entries, *as_of).await?;
        // Backups that overlap may have to wait for each other, so this goes on while any go.
        let site = Vec::from_iter(self.site_id().await?.into_iter().map(Subject::Id));
        let mut before = None;
        while before.replace(sweeper.done) != Some(sweeper.done) {
            sweeper.sweep(&ErasedSite, &site).await?;
        }
        empty_entries(sweeper, &entries, drop).await?;
        let key_of = |entry: &trash::Entry| Key::listed(environment.root.shorten(&entry.location));
        let own = self.apart_from_neighbours(moved.iter().filter_map(key_of).collect(), sweeper).await?;
        let own = BTreeSet::from_iter(own);
        entries = moved
            .iter()
            .filter(|entry| key_of(entry).is_some_and(|key| own.contains(&key)))
            .map(|entry| entry.id)
            .collect();
        empty_entries(sweeper, &entries, drop).await?;

        let files = self.files_under_prefix(&mut BTreeMap::new()).await?;
        let files = self.apart_from_neighbours(files, sweeper).await?;
        sweep_keys(sweeper, &ErasedSite, files).await?;
        if self.files_under_prefix(&mut BTreeMap::new()).await?.is_empty() {
            sweep_keys(sweeper, &ErasedSite, self.prefix.clone()).await?;
        }
        Ok(())
    }

    /// A prefix may have been typed too short. So a folder below it that holds anything recorded keeps all its files.
    async fn apart_from_neighbours(&self, keys: Vec<Key>, sweeper: &mut Sweeper<'_>) -> Result<Vec<Key>> {
        let (root, prefix) = (&self.scope.environment.root, self.prefix.as_ref().map_or("", Key::as_str));
        let folder_of = |key: &Key| {
            let is_below = |folder: &&str| folder.len() > prefix.len() && folder.starts_with(prefix);
            directories_around(key.as_str())
                .find(is_below)
                .filter(|_| self.prefix.is_some())
                .map(str::to_owned)
        };
        let folders = Vec::from_iter(BTreeSet::from_iter(keys.iter().filter_map(folder_of)));
        let places =
            Place::all(folders.iter().map(|folder| format!("{}{folder}", root.url())).collect()).await?;
        let known =
            protections::holds_anything_known(&mut *self.scope.catalog.connection().await?, &places).await?;
        let shared = BTreeSet::from_iter(
            folders.into_iter().zip(known).filter_map(|(folder, known)| known.then_some(folder)),
        );
        let mut own = Vec::new();
        for key in keys {
            match folder_of(&key).filter(|folder| shared.contains(folder)) {
                Some(folder) => {
                    let reason = format!(
                        "{folder} holds backups or tables that stay, so none of its files is erased by prefix"
                    );
                    sweeper.kept.entry(key.to_string()).or_insert(reason);
                }
                None => own.push(key),
            }
        }
        Ok(own)
    }

    /// Every key that has been the site's: those of its deleted backups, and the trash's folders for its prefix.
    async fn former_keys(&self) -> Result<Vec<Key>> {
        let Scope { catalog, environment, .. } = self.scope;
        let mut locations = history::former_locations(catalog, environment.id, self.site).await?;
        if let Some(prefix) = &self.prefix {
            locations.extend(
                history::trash_folders(catalog, environment.id, &environment.root.locate(prefix)).await?,
            );
        }
        Ok(locations
            .iter()
            .filter_map(|location| Key::listed(location.strip_prefix(environment.root.url())?))
            .collect())
    }
}

async fn sweep_keys(
    sweeper: &mut Sweeper<'_>,
    cleanup: &dyn Cleanup,
    keys: impl IntoIterator<Item = Key>,
) -> Result<()> {
    for page in Vec::from_iter(keys.into_iter().map(|key| Subject::Key(key.to_string()))).chunks(BATCH) {
        sweeper.sweep(cleanup, page).await?;
    }
    Ok(())
}

/// A prefix is a whole folder, so that `sites/acme` never takes `sites/acme-2`.
fn read_prefix(scope: &Scope, prefix: &str) -> Result<Key> {
    let root = &scope.environment.root;
    match root.key_of(prefix).map(Key::into_directory) {
        Ok(key) if !in_own_folder(key.as_str()) => Ok(key),
        _ => Err(Code::InvalidLocation.error(format!(
            "the prefix {prefix:?} is not a folder inside the root {root}, and is never the root itself"
        ))),
    }
}
