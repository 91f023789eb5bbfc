//! Setting a source, and showing what it holds.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use offcut_shared::catalog::{Catalog, Transaction};
use offcut_shared::monitoring::class_totals::{self, Flow};
use offcut_shared::protocol::census::Census;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::mirror::Mirror;
use offcut_shared::records::source_parts::{self, BACKUPS, Part};
use offcut_shared::records::sources::{self, Counts, Source};
use offcut_shared::records::{policies, searches, sites};
use offcut_shared::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::database::{Database, Failure};
use super::definition::{Definition, Fault, SourceFile};
use super::rows::BackupTable;
use super::sync::{self, Samples};
use super::texts::WholeDatabase;
use super::{lookup, row_copies, turns};
use crate::iceberg::Cache;
use crate::scope::{Scope, storage_error};

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = SourceSummary)]
pub struct Summary {
    #[serde(flatten)]
    pub source: Source,
    #[serde(flatten)]
    pub counts: Counts,
    /// Its `[backups]` and `[[references]]`, each counted alone.
    pub parts: Vec<Part>,
    /// The policies that it names, or has given to a site.
    pub policies: Vec<PolicyRules>,
    /// The first rows of each part, as they resolve. Only setting a source looks at them.
    pub samples: Vec<Sample>,
    /// Whether the account may insert into the table of backups, as an undo must. Only setting a source asks.
    pub may_insert: Option<bool>,
    /// The foreign keys by which deleting a backup's row changes other tables. No undo brings those rows back.
    pub cascades: Vec<String>,
    /// What the latest search for unreferenced files found. Null if there has been none.
    pub unreferenced: Option<Census>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = SourcePolicy)]
pub struct PolicyRules {
    pub name: String,
    /// What the policy keeps, in words.
    pub rules: String,
    /// How many of the source's sites have it.
    pub sites: i64,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Sample {
    /// The number of its part. It is 0 for a backup.
    pub part: i32,
    /// Null for a reference, like the time and the status.
    pub site: Option<String>,
    pub location: String,
    pub taken_at: Option<DateTime<Utc>>,
    pub status: Option<String>,
    /// Null if it lies outside the root, or the store gave no answer.
    pub exists: Option<bool>,
}

/// The source as it was last synced. This asks neither the source nor the store.
pub async fn show(catalog: &Catalog, environment: &Environment) -> Result<Summary> {
    let source = sources::get(catalog, environment).await?;
    let counts = sources::counts(catalog, environment).await?;
    let parts = source_parts::of(&mut *catalog.connection().await?, environment.id).await?;
    let elsewhere = |part: &Part| {
        let words = || format!("no location of {} lies inside the root {}", part.name(), environment.root);
        (part.located > 0 && part.inside_root == 0).then(words)
    };
    let doubts = parts.iter().flat_map(|part| [part.fall(), part.absence(), elsewhere(part)]).flatten();
    let warnings = doubts.chain(source.doubts()).chain(super::problems(&source)).collect();
    let unreferenced = searches::census(catalog, environment.id, catalog.now().await?).await?;
    let policies = policy_rules(catalog, environment, &source).await?;
    Ok(Summary { source, counts, parts, policies, unreferenced, warnings, ..Summary::default() })
}

/// A name in the user's table may mean other rules there than it does here, so the rules are spelled out.
async fn policy_rules(
    catalog: &Catalog,
    environment: &Environment,
    source: &Source,
) -> Result<Vec<PolicyRules>> {
    let definition = Definition::stored(&source.definition).ok();
    let named = definition.iter().flat_map(Definition::policies);
    let mut sites = BTreeMap::from_iter(named.map(|(_, name)| (policies::canonical(name), 0)));
    sites.extend(sources::policies(catalog, environment).await?);
    let mut all = Vec::new();
    for (name, sites) in sites {
        match policies::get(catalog, &name).await {
            Ok(policy) => all.push(PolicyRules { name, rules: policy.rules.to_string(), sites }),
            Err(error) if error.code == Code::PolicyNotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(all)
}

/// Reads all of a new source. It takes the old one's place only if that succeeds.
pub async fn set(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    file: Result<SourceFile>,
) -> Result<Summary> {
    let is_first = sources::note_attempt(catalog, environment).await?;
    let outcome = async { replace(catalog, principal, environment, &file?).await };
    outcome.await.map_err(|mut error| {
        if is_first {
            error.message +=
                " (until a source is set or removed, nothing without a record is deleted in this root)";
        }
        error
    })
}

/// Reads all of a new source in the caller's transaction, and gives that back with the warnings about the account.
/// `new_policies` are those that only the transaction has yet.
pub async fn set_in(
    tx: Transaction,
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    file: &SourceFile,
    new_policies: &[String],
) -> Result<(Transaction, Vec<String>)> {
    let (definition, rights) = (&file.definition, check(catalog, environment, file, new_policies).await?);
    let syncing = async {
        let (mirror, returned) =
            Mirror::replace_in(tx, catalog.lease(), principal, environment.id, json!(definition)).await?;
        sync::sync(mirror, definition, Cache::default()).await.map_err(|fault| file.locate(fault))?;
        returned.await.map_err(|_| Code::Internal.error("the sync kept its transaction"))
    };
    Ok((turns::limited(Box::pin(syncing)).await?, rights.warnings))
}

/// Looks in storage for the locations of a source that [`set_in`] has set, once that is committed, and gives what a
/// person should hear about.
pub async fn review(catalog: &Catalog, environment: &Environment) -> Vec<String> {
    let looked = look_in_storage(catalog, environment, &mut []).await;
    let warnings =
        show(catalog, environment).await.map_or_else(|error| vec![error.message], |summary| summary.warnings);
    looked.err().map(|error| error.message).into_iter().chain(warnings).collect()
}

/// Refuses a source that cannot work in this environment, before all of it is read.
async fn check(
    catalog: &Catalog,
    environment: &Environment,
    file: &SourceFile,
    new_policies: &[String],
) -> Result<Rights> {
    let definition = &file.definition;
    for (key, name) in definition.policies() {
        if new_policies.contains(&policies::canonical(name)) {
            continue;
        }
        policies::get(catalog, name).await.map_err(|error| match error.code {
            Code::PolicyNotFound => {
                Error { code: Code::UnknownPolicy, ..file.locate(Fault::at(key, error.message)) }
            }
            _ => error,
        })?;
    }
    if definition.dates_by_modification()
        && environment.vendor().moves_by_copying()
        && class_totals::of(catalog, Some(environment.id))
            .await?
            .iter()
            .any(|total| total.flow == Flow::MovedIn)
    {
        let cause = "backups here have been moved to other classes, which reset their modification times: date them by name";
        return Err(file.locate(Fault::at("listing.time_from", cause)));
    }
    if definition.has_iceberg() && definition.unreferenced.as_ref().is_some_and(|part| part.search.is_none())
    {
        let before = sources::find(&mut *catalog.connection().await?, environment.id).await?;
        if before
            .is_some_and(|own| Definition::stored(&own.definition).is_ok_and(|own| own.searches_database()))
        {
            let cause = "the database is searched today, and [iceberg] would end that: write search = true or search = false";
            return Err(file.locate(Fault::at("unreferenced", cause)));
        }
    }
    if definition.searches_database() {
        WholeDatabase::open(definition).await?.close().await;
    }
    rights(definition, environment).await.map_err(|fault| file.locate(fault))
}

async fn replace(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    file: &SourceFile,
) -> Result<Summary> {
    let definition = &file.definition;
    let Rights { mut warnings, may_insert, cascades } = check(catalog, environment, file, &[]).await?;
    if definition.unreferenced.is_some() && environment.trash.is_none() {
        warnings.push(format!(
            "environment {0} has no trash, so a file that a run deletes cannot be brought back: \
             offcut env update {0} --trash 30d",
            environment.name
        ));
    }
    let syncing = async {
        let mirror = Mirror::replace(catalog, principal, environment.id, json!(definition)).await?;
        sync::sync(mirror, definition, Cache::default()).await.map_err(|fault| file.locate(fault))
    };
    let mut samples = shown(environment, turns::limited(Box::pin(syncing)).await?);
    warnings
        .extend(look_in_storage(catalog, environment, &mut samples).await.err().map(|error| error.message));

    let mut summary = Summary { samples, may_insert, cascades, ..show(catalog, environment).await? };
    let is_warned = summary.parts.iter().any(|part| part.absence().is_some());
    if summary.samples.is_empty() && definition.sites.is_none() && !definition.searches_database() {
        warnings.push("the source holds no backup and no reference yet".into());
    } else if !is_warned
        && !summary.samples.is_empty()
        && summary.samples.iter().all(|sample| sample.exists == Some(false))
    {
        warnings.push(format!(
            "none of these is in storage: check `location`, and the root {}",
            environment.root
        ));
    }
    let ended = sites::ended(catalog, environment.id).await?;
    warnings.extend((ended > 0).then(|| {
        format!("{ended} sites are retired and their time is up, so the next run deletes all their backups")
    }));
    summary.warnings.splice(..0, warnings);
    Ok(summary)
}

/// Forgets the source, or a failed attempt to set the first one, and gives what there was.
pub async fn remove(catalog: &Catalog, principal: &str, environment: &Environment) -> Result<Summary> {
    let summary = match (show(catalog, environment).await, sources::attempted_at(catalog, environment).await?)
    {
        (Err(error), Some(at)) if error.code == Code::SourceNotFound => {
            let (environment, definition) = (environment.name.clone(), json!({}));
            let source = Source { environment, definition, set_at: at, read_at: at, ..Source::default() };
            Summary { source, ..Summary::default() }
        }
        (summary, _) => summary?,
    };
    Mirror::remove(catalog, principal, environment.id).await?;
    Ok(summary)
}

/// Syncs a source and looks for its locations, and gives what a person should hear about.
pub async fn examine(catalog: &Catalog, environment: &Environment) -> Result<Vec<String>> {
    turns::refresh(
        catalog,
        &sources::get(catalog, environment).await?,
        catalog.now().await?,
        Cache::default(),
    )
    .await?;
    let source = sources::get(catalog, environment).await?;
    let definition = Definition::stored(&source.definition)?;
    let mut warnings = rights(&definition, environment).await.map_err(|fault| fault.error)?.warnings;
    warnings.extend(look_in_storage(catalog, environment, &mut []).await.err().map(|error| error.message));
    let parts = source_parts::of(&mut *catalog.connection().await?, environment.id).await?;
    for part in parts {
        // A part's only location may be a table that has no file yet. Its counts show that well enough.
        warnings.extend(part.fall().into_iter().chain(part.absence().filter(|_| part.looked_for > 1)));
    }
    let search = searches::latest(&mut *catalog.connection().await?, environment.id).await?;
    let doubt = search.and_then(|search| search.doubt).filter(|_| source.doubts.is_empty());
    warnings.extend(doubt.map(|doubt| format!("its last search could delete no unreferenced file: {doubt}")));
    warnings.extend(source.doubts());
    warnings.extend(source.warnings);
    let unjudged = source.problem_count;
    warnings.extend((unjudged > 0).then(|| {
        format!(
            "{unjudged} of its rows or files cannot be judged: see `offcut source show {}`",
            environment.name
        )
    }));
    Ok(warnings)
}

/// What the account may do to the table of backups.
#[derive(Default)]
struct Rights {
    warnings: Vec<String>,
    may_insert: Option<bool>,
    cascades: Vec<String>,
}

/// An account that may only read is enough for plans, so a lack gives a warning and not a refusal.
async fn rights(definition: &Definition, environment: &Environment) -> Result<Rights, Fault> {
    let (Some(part), Some(backups)) = (&definition.database, &definition.backups) else {
        return Ok(Rights::default());
    };
    let mut database = Database::connect(&part.url_env).await?;
    let trying = async {
        let backups = BackupTable::open(&mut database, &part.url_env, backups).await?;
        let (name, mut warnings) = (&backups.table.name, Vec::new());
        match database.try_deleting(&backups.table).await {
            Ok(()) => {}
            Err(Failure::Denied(cause) | Failure::Refused(cause)) => warnings.push(format!(
                "this account cannot delete from {name} ({cause}): plans work, but runs keep every file until it can"
            )),
            Err(lost) => return Err(lost.into()),
        }
        let (refusal, cascades) = row_copies::examine(&mut database, &backups).await?;
        if let Some(cause) = refusal.as_ref().filter(|_| environment.trash.is_some()) {
            warnings.push(format!(
                "this account cannot insert into {name} ({cause}): an undo brings back no row until it can"
            ));
        }
        Ok(Rights { warnings, may_insert: Some(refusal.is_none()), cascades })
    };
    let tried = trying.await;
    database.close().await;
    tried
}

fn shown(environment: &Environment, samples: Samples) -> Vec<Sample> {
    let sample = |part, location: &str| Sample {
        part,
        location: environment.root.shorten(location).to_owned(),
        site: None,
        taken_at: None,
        status: None,
        exists: None,
    };
    let backups = samples.backups.into_iter().map(|backup| Sample {
        site: Some(backup.site),
        taken_at: Some(backup.taken_at),
        status: Some(backup.status),
        ..sample(BACKUPS, &backup.location)
    });
    backups.chain(samples.references.iter().map(|(part, location)| sample(*part, location))).collect()
}

/// Looks for each part's locations, and for the samples.
async fn look_in_storage(catalog: &Catalog, environment: &Environment, samples: &mut [Sample]) -> Result<()> {
    let scope = Scope::open(catalog, environment.clone(), catalog.now().await?).await?;
    scope.store.check().await.map_err(storage_error)?;
    lookup::look_up(&scope).await?;
    let absolute = |sample: &Sample| environment.root.join(&sample.location).unwrap_or_default();
    let answers = lookup::exist(&scope, samples.iter().map(absolute).collect()).await?;
    samples.iter_mut().zip(answers).for_each(|(sample, exists)| sample.exists = exists);
    Ok(())
}
