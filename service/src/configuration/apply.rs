//! Making the catalog agree with a file. What the file leaves out is not touched.

use std::collections::{BTreeMap, HashSet};

use chrono::{DateTime, Utc};
use offcut_consumer::sources::{self, Definition, SourceFile};
use offcut_consumer::toml_file::TomlFile;
use offcut_rules::policy::Policy;
use offcut_shared::catalog::Transaction;
use offcut_shared::outbox::webhooks::{self, WebhookSettings};
use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::environments::{self, Settings};
use offcut_shared::records::sites::Selection;
use offcut_shared::records::{self, configuration, policies};
use offcut_shared::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::changes::{Change, ChangeKind};
use super::expiry::expired;
use super::export::{of_environment, of_policy, of_source, of_webhook};
use super::file::Configuration;
use crate::environments::check as check_root;
use crate::operations::Operations;
use crate::report::words::count;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    /// Nothing is changed.
    DryRun,
    /// The file is refused if it expires more backups than this.
    ToExpire(u64),
}

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Applied {
    pub dry_run: bool,
    pub changes: Vec<Change>,
    /// The sum over the changes.
    pub newly_expired: u64,
    pub warnings: Vec<String>,
}

impl Operations {
    /// Makes every change that the file asks for, or none.
    pub async fn apply(&self, file: &TomlFile, permission: Permission) -> Result<Applied> {
        let wanted: Configuration = file.parse()?;
        let wanted_policies = Vec::<(_, Policy)>::from_iter(
            wanted.policies.into_iter().map(|(name, table)| (name, table.into())),
        );
        for (name, rules) in &wanted_policies {
            self.sync_users_of(name, rules).await?;
        }
        let mut applying = Applying {
            operations: self,
            file,
            now: self.now().await?,
            with_new_sources: Vec::new(),
            applied: Applied::default(),
        };
        let (mut tx, mut names, mut sources) =
            (configuration::begin(&self.catalog).await?, Vec::new(), Vec::new());
        if wanted_policies.is_empty() && wanted.environments.is_empty() && wanted.webhooks.is_empty() {
            applying.applied.warnings.push("the file names no policy, environment or webhook".into());
        }
        for (name, rules) in wanted_policies {
            let set = if names.contains(&policies::canonical(&name)) {
                Err(Code::InvalidConfiguration.error("another table names the same policy, in another case"))
            } else {
                applying.policy(&mut tx, &name, rules).await
            };
            set.map_err(|error| locate(file, &["policies", &name], error))?;
            names.push(policies::canonical(&name));
        }
        for (name, table) in wanted.environments {
            let (settings, definition) = table.into_parts();
            let environment = applying.environment(&mut tx, &name, settings).await;
            let environment = environment.map_err(|error| locate(file, &["environments", &name], error))?;
            sources.extend(definition.map(|definition| (environment, definition)));
        }
        for (name, table) in wanted.webhooks {
            let set = applying.webhook(&mut tx, table.named(&name)).await;
            set.map_err(|error| locate(file, &["webhooks", &name], error))?;
        }
        // Sources come last, since reading one may take long and every cheaper mistake should be found first.
        for (environment, definition) in sources {
            tx = applying.source(tx, &environment, definition, &names).await?;
        }

        let newly_expired = applying.applied.changes.iter().map(|change| change.newly_expired).sum();
        match permission {
            Permission::DryRun => tx.rollback().await?,
            Permission::ToExpire(allowed) if newly_expired <= allowed => {
                tx.commit().await?;
                for environment in std::mem::take(&mut applying.with_new_sources) {
                    applying.warn(&environment.name, sources::review(&self.catalog, &environment).await);
                }
            }
            Permission::ToExpire(_) => {
                let backups = count(newly_expired, "backup");
                return Err(
                    Code::ExpiresMore.error_in(&backups, format!("this expires {backups} that would stay"))
                );
            }
        }
        Ok(Applied { dry_run: permission == Permission::DryRun, newly_expired, ..applying.applied })
    }
}

/// Adds the line of the setting that is the error's subject, or else that of the table.
fn locate(file: &TomlFile, table: &[&str], error: Error) -> Error {
    let is_located = error.message.starts_with("line ");
    let path = [table, &[error.subject.as_deref().unwrap_or_default()]].concat();
    match file.line_of(&path) {
        Some(line) if !is_located && error.code != Code::CatalogUnavailable => {
            error.during(&format!("line {line}"))
        }
        _ => error,
    }
}

struct Applying<'a> {
    operations: &'a Operations,
    file: &'a TomlFile,
    now: DateTime<Utc>,
    with_new_sources: Vec<Environment>,
    applied: Applied,
}

impl Applying<'_> {
    fn warn(&mut self, env: &str, warnings: Vec<String>) {
        self.applied
            .warnings
            .extend(warnings.iter().map(|warning| format!("the source of {env}: {warning}")));
    }

    /// Notes a change that has been made, given the backups of its sites that had expired without it.
    async fn note(
        &mut self,
        tx: &mut Transaction,
        change: Change,
        sites: Selection<'_>,
        before: HashSet<i64>,
    ) -> Result<()> {
        let newly_expired = expired(tx, sites, self.now).await?.difference(&before).count() as u64;
        self.applied.changes.push(Change { newly_expired, ..change });
        Ok(())
    }

    async fn policy(&mut self, tx: &mut Transaction, name: &str, rules: Policy) -> Result<()> {
        let name = policies::canonical(name);
        let present = match self.operations.policy(&name).await {
            Ok(present) => Some(of_policy(&present.rules)),
            Err(error) if error.code == Code::PolicyNotFound => None,
            Err(error) => return Err(error),
        };
        let Some(change) = Change::between(ChangeKind::Policy, &name, present, of_policy(&rules)) else {
            return Ok(());
        };
        let sites = Selection { policy: Some(&name), ..Selection::default() };
        let before = expired(tx, sites, self.now).await?;
        policies::set_in(tx, &self.operations.principal, &name, rules).await?;
        self.note(tx, change, sites, before).await
    }

    async fn environment(
        &mut self,
        tx: &mut Transaction,
        name: &str,
        mut settings: Settings,
    ) -> Result<Environment> {
        let principal = &self.operations.principal;
        let Some(present) = environments::find(tx, name).await? else {
            if let Some(root) = &settings.root {
                check_root(root, &settings.options_over(&BTreeMap::new())).await?;
            }
            let created = environments::create_in(tx, principal, name, settings).await?;
            self.applied.changes.extend(Change::between(
                ChangeKind::Environment,
                name,
                None,
                of_environment(&created),
            ));
            return Ok(created);
        };
        if present.deleted_at.is_some() {
            return Err(Code::EnvironmentDeleted.error_in(name, format!("environment {name} is deleted")));
        }
        let mut wanted = present.clone();
        wanted.apply(settings.clone(), self.now)?;
        let change = Change::between(
            ChangeKind::Environment,
            name,
            Some(of_environment(&present)),
            of_environment(&wanted),
        );
        let Some(change) = change else { return Ok(present) };
        if (&wanted.root, &wanted.options) != (&present.root, &present.options) {
            check_root(&wanted.root, &wanted.options).await?;
        }
        // Giving a root makes the update wait for every writer.
        settings.root.take_if(|root| *root == present.root);
        self.applied.changes.push(change);
        environments::update_in(tx, principal, present.id, settings).await
    }

    async fn webhook(&mut self, tx: &mut Transaction, settings: WebhookSettings) -> Result<()> {
        let settings = settings.checked()?;
        let present =
            webhooks::find(tx, &settings.name).await?.map(|present| of_webhook(&present.settings()));
        let Some(change) =
            Change::between(ChangeKind::Webhook, &settings.name, present, of_webhook(&settings))
        else {
            return Ok(());
        };
        self.applied.changes.push(change);
        webhooks::set(tx, &self.operations.principal, &settings).await.map_err(|error| match error.code {
            Code::EnvironmentNotFound => Code::InvalidConfiguration.error_in("env", error.message),
            _ => error,
        })
    }

    /// `named_policies` are those of the file.
    async fn source(
        &mut self,
        mut tx: Transaction,
        environment: &Environment,
        definition: Definition,
        named_policies: &[String],
    ) -> Result<Transaction> {
        let (Operations { catalog, principal, .. }, name) = (self.operations, &environment.name);
        let table = ["environments", name, "source"];
        let source = SourceFile::within(self.file, &table, definition)?;
        let stored = records::sources::find(&mut tx, environment.id).await?;
        let present = stored.map(|stored| Definition::stored(&stored.definition)).transpose()?;
        let (present, wanted) = (present.as_ref().map(of_source), of_source(source.definition()));
        let Some(change) = Change::between(ChangeKind::Source, name, present, wanted) else { return Ok(tx) };
        let sites = Selection { environment: Some(environment.id), ..Selection::default() };
        let before = expired(&mut tx, sites, self.now).await?;
        let set =
            Box::pin(sources::set_in(tx, catalog, principal, environment, &source, named_policies)).await;
        let (mut tx, warnings) = set.map_err(|error| locate(self.file, &table, error))?;
        self.warn(name, warnings);
        self.with_new_sources.push(environment.clone());
        self.note(&mut tx, change, sites, before).await?;
        Ok(tx)
    }
}
