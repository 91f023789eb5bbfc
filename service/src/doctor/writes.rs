//! Proves the rights that an environment's settings need, by taking each action on scratch files.

use offcut_consumer::actions::{Delete, DeleteOldVersions, MakeChange};
use offcut_consumer::executor::scratch::Scratch;
use offcut_consumer::scope::Scope;
use offcut_rules::change::Change;
use offcut_rules::classes::{MIN_MOVED_BYTES, Vendor};
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::{Code, Result};

use super::{Finding, Status};
use crate::rights::classes_in_use;

const CHECK: &str = "write";

pub(super) async fn check(catalog: &Catalog, environment: &Environment) -> Vec<Finding> {
    let findings = prove(catalog, environment).await;
    let findings = findings.unwrap_or_else(|error| vec![Finding::of::<()>(CHECK, &Err(error), "")]);
    findings.into_iter().map(|finding| finding.about(&environment.name)).collect()
}

async fn prove(catalog: &Catalog, environment: &Environment) -> Result<Vec<Finding>> {
    let classes = classes_in_use(catalog, environment).await?;
    let scope = Scope::open(catalog, environment.clone(), catalog.now().await?).await?;
    let Some(first) = Scratch::clear(&scope).await? else {
        return Ok(vec![Finding::new(CHECK, Status::Warning, "it is paused, so nothing was written")]);
    };
    let is_versioned = scope.store.retention_settings().await.is_versioned();
    let mut trial = Trial { environment, is_versioned, findings: Vec::new() };

    let created = first.create("first").await;
    let is_created = created.is_ok();
    trial.note("write under .offcut/", created);
    if !is_created {
        return Ok(trial.findings);
    }
    trial.note("read and replace a file there, as an owner file is", first.replace("second").await);
    // No more files are written where one cannot be deleted.
    let deleted = delete(&first).await;
    let is_deleted = deleted.is_ok();
    trial.note("delete", deleted);
    if !is_deleted {
        trial.note_remains(&first);
        return Ok(trial.findings);
    }
    if is_versioned && environment.old_versions.is_some() {
        trial.note("delete old versions", delete_versions(&first).await);
    } else {
        trial.tidy(&first).await;
    }

    if environment.vendor() != Vendor::Disk {
        let file = first.another();
        trial.note_conditions(spares_overwritten(&file).await);
        trial.tidy(&file).await;
    }
    if environment.trash.is_some() {
        let (from, to) = (first.another(), first.another());
        let moved = async {
            from.create("trash").await?;
            took_one(from.relocate(&to).await?)
        };
        trial.note("move a file, as into the trash", moved.await);
        trial.tidy(&from).await;
        trial.tidy(&to).await;
    }
    for class in classes {
        let file = first.another();
        trial.note(&format!("move a file to {class}"), move_class(&file, class, is_versioned).await);
        trial.tidy(&file).await;
    }
    Ok(trial.findings)
}

struct Trial<'a> {
    environment: &'a Environment,
    is_versioned: bool,
    findings: Vec<Finding>,
}

impl Trial<'_> {
    fn note(&mut self, deed: &str, outcome: Result<()>) {
        self.findings.push(match outcome {
            Ok(()) => Finding::new(CHECK, Status::Ok, format!("it can {deed}")),
            Err(error) => {
                let remedy = format!("`offcut env rights {}` prints what it needs", self.environment.name);
                Finding::new(CHECK, Status::Failed, format!("it cannot {deed}: {error}. {remedy}"))
            }
        });
    }

    fn note_conditions(&mut self, is_spared: Result<bool>) {
        if matches!(is_spared, Ok(false)) {
            let message = "deletes are not conditional here, so an object that is overwritten just before its \
                           delete is lost: the store ignores conditions, or they are turned off";
            return self.findings.push(Finding::new(CHECK, Status::Warning, message));
        }
        self.note("spare an object that is overwritten just before its delete", is_spared.map(drop));
    }

    fn note_remains(&mut self, file: &Scratch<'_>) {
        let message = format!("the scratch file {} remains: delete it yourself", file.location());
        self.findings.push(Finding::new(CHECK, Status::Warning, message));
    }

    /// Removes what is left of a scratch file. Its old versions stay where the credentials may not delete any.
    async fn tidy(&mut self, file: &Scratch<'_>) {
        if async { file.apply(&Delete, file.measure(None).await?).await }.await.is_err() {
            return self.note_remains(file);
        }
        if self.is_versioned
            && let Err(error) = delete_versions(file).await
        {
            tracing::debug!(%error, "The old versions of a scratch file stay");
        }
    }
}

async fn delete(file: &Scratch<'_>) -> Result<()> {
    took_one(file.apply(&Delete, file.measure(None).await?).await?)
}

async fn delete_versions(file: &Scratch<'_>) -> Result<()> {
    file.apply(&DeleteOldVersions, file.measure(None).await?).await.map(drop)
}

async fn spares_overwritten(file: &Scratch<'_>) -> Result<bool> {
    file.create("as it was listed").await?;
    let listed = file.measure(None).await?;
    file.replace("overwritten").await?;
    Ok(file.apply(&Delete, listed).await?.is_none())
}

async fn move_class(file: &Scratch<'_>, to: String, leaves_versions: bool) -> Result<()> {
    file.create(&"x".repeat(MIN_MOVED_BYTES as usize)).await?;
    let change = Change::Class { record: 0, from: file.classes().await?, to, leaves_versions };
    took_one(file.apply(&MakeChange, file.measure(Some(&change)).await?).await?)
}

fn took_one(files: Option<u64>) -> Result<()> {
    let untouched =
        || Code::StorageRefused.error("the store does not list the scratch file as it was written");
    (files == Some(1)).then_some(()).ok_or_else(untouched)
}
