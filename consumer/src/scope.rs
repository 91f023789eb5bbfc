//! One environment, its store, and the time as of which everything about it is decided.

use std::sync::atomic::AtomicBool;

use chrono::{DateTime, Utc};
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::Audience;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::safety::deletions::Proposal;
use offcut_shared::safety::place::Place;
use offcut_shared::safety::protections::Asker;
use offcut_shared::{Code, Error, Result};
use offcut_storage::{StorageError, Store};

use crate::iceberg::Cache;

pub struct Scope {
    pub catalog: Catalog,
    pub environment: Environment,
    pub store: Store,
    pub root: Place,
    pub as_of: DateTime<Utc>,
    /// Whom the reasons are worded for.
    pub audience: Audience,
    /// Whether a person has said that the catalog may rightly hold no table.
    pub allows_empty_catalog: bool,
    /// Whether a person has said that a source is right although most of its locations are not in storage.
    pub trusts_source: bool,
    /// When the work was asked for, if that was before now.
    pub(crate) asked_at: Option<DateTime<Utc>>,
    /// Whether this job has changed the tokens of the owner files over its root.
    pub(crate) has_changed_tokens: AtomicBool,
    /// The manifests of its source's Iceberg tables that have been read for this work.
    pub(crate) manifests: Cache,
}

impl Scope {
    /// Sends no request to the store.
    pub async fn open(catalog: &Catalog, environment: Environment, as_of: DateTime<Utc>) -> Result<Self> {
        let store = Store::open(&environment.root, &environment.options).await.map_err(storage_error)?;
        let root = Place::of(environment.root.url()).await?;
        Ok(Self {
            catalog: catalog.clone(),
            environment,
            store,
            root,
            as_of,
            audience: Audience::Instance,
            allows_empty_catalog: false,
            trusts_source: false,
            asked_at: None,
            has_changed_tokens: AtomicBool::new(false),
            manifests: Cache::default(),
        })
    }

    /// Whether a new deletion would go into the trash.
    pub fn trashes(&self, proposal: &Proposal) -> bool {
        self.environment.trash.is_some() && !proposal.cause.is_final() && proposal.change.is_none()
    }

    pub fn asker(&self, own_areas: bool) -> Asker<'_> {
        Asker { environment: &self.environment, root: &self.root, as_of: self.as_of, own_areas }
    }
}

/// Gives a store's error its code.
pub fn storage_error(error: StorageError) -> Error {
    let code = if error.is_transient() { Code::StorageUnavailable } else { Code::StorageRefused };
    code.error(error.to_string())
}
