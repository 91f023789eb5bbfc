//! Environments and their settings.

use std::collections::BTreeMap;

use offcut_consumer::scope::storage_error;
use offcut_rules::root::{Provider, Root};
use offcut_shared::protocol::environment::{Environment, Mode};
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::records::environments::{self, Settings};
use offcut_shared::records::roots;
use offcut_shared::{Code, Result};
use offcut_storage::{Store, check_options};

use crate::operations::Operations;

impl Operations {
    /// A caller who is confined to another environment is refused, whether or not this name exists.
    pub async fn environment(&self, name: &str) -> Result<Environment> {
        self.narrow(Some(name))?;
        let environment = environments::get(&self.catalog, name).await?;
        self.require_reach(environment.id)?;
        Ok(environment)
    }

    /// The environment asked for, or else the token's own. `None` stands for the whole instance.
    pub(crate) async fn narrowed_environment(&self, asked: Option<&str>) -> Result<Option<Environment>> {
        let Some(name) = self.narrow(asked)? else { return Ok(None) };
        self.environment(name).await.map(Some)
    }

    pub async fn environments(&self, cursor: &Cursor) -> Result<Page<Environment>> {
        match self.narrowed_environment(None).await? {
            Some(own) => Ok(Page { items: vec![own], next: None }),
            None => environments::list(&self.catalog, cursor).await,
        }
    }

    pub async fn create_environment(&self, name: &str, settings: Settings) -> Result<Environment> {
        if let Some(root) = &settings.root {
            check(root, &settings.options_over(&BTreeMap::new())).await?;
        }
        environments::create(&self.catalog, &self.principal, name, settings).await
    }

    /// Only a new root or option needs the store, so an environment can be paused while its store is down.
    pub async fn update_environment(&self, name: &str, settings: Settings) -> Result<Environment> {
        let Environment { id, root, options, .. } = self.environment(name).await?;
        if settings.root.is_some() || !settings.options.is_empty() {
            check(settings.root.as_ref().unwrap_or(&root), &settings.options_over(&options)).await?;
        }
        environments::update(&self.catalog, &self.principal, id, settings).await
    }

    /// The emergency stop. Unlike every other setting, it is open to an admin of the one environment.
    pub async fn pause_environment(&self, name: &str) -> Result<Environment> {
        self.update_environment(name, Settings { mode: Some(Mode::Paused), ..Settings::default() }).await
    }

    pub async fn delete_environment(&self, name: &str) -> Result<Environment> {
        roots::delete(&self.catalog, &self.principal, self.environment(name).await?.id).await
    }

    pub async fn restore_environment(&self, name: &str) -> Result<Environment> {
        roots::restore(&self.catalog, &self.principal, self.environment(name).await?.id).await
    }

    pub async fn forget_environment(&self, name: &str) -> Result<Environment> {
        roots::forget(&self.catalog, &self.principal, self.environment(name).await?.id).await
    }
}

/// Refuses a root whose bucket denies access. Any other failure is a warning, since the workers may have a
/// mount, a route or a variable that this machine lacks.
pub(crate) async fn check(root: &Root, options: &BTreeMap<String, String>) -> Result<()> {
    Root::given(root.url())?;
    check_options(root, options, true)
        .map_err(|error| Code::InvalidInput.error_in("option", error.to_string()))?;
    let doubt = match Store::open(root, options).await {
        Ok(store) => match store.check().await {
            Ok(()) => return Ok(()),
            Err(error) if !error.is_transient() && root.provider() != Provider::Local => {
                return Err(storage_error(error));
            }
            Err(error) => error,
        },
        Err(error) => error,
    };
    tracing::warn!("The root cannot be read from here, and runs fail until the workers can read it: {doubt}");
    Ok(())
}
