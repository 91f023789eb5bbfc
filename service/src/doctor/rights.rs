//! Whether the store will allow the moves, and the cleanup of old versions and uploads, that an environment asks for.

use offcut_consumer::scope::storage_error;
use offcut_rules::classes::Vendor;
use offcut_shared::Result;
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_storage::{Ability, Store};

use super::{Finding, Status};
use crate::rights::classes_in_use;

pub(super) async fn check(catalog: &Catalog, environment: &Environment) -> Vec<Finding> {
    let findings = probe(catalog, environment).await;
    let findings =
        findings.unwrap_or_else(|error| vec![Finding::new("rights", Status::Failed, error.to_string())]);
    findings.into_iter().map(|finding| finding.about(&environment.name)).collect()
}

async fn probe(catalog: &Catalog, environment: &Environment) -> Result<Vec<Finding>> {
    if environment.vendor() == Vendor::Disk {
        return Ok(Vec::new());
    }
    let classes = classes_in_use(catalog, environment).await?;
    let mut wanted = Vec::from_iter(
        classes.iter().map(|class| (Ability::MoveTo(class), format!("move backups to {class}"))),
    );
    wanted.extend(environment.old_versions.map(|_| (Ability::DeleteVersions, "delete old versions".into())));
    wanted.extend(environment.stale_uploads.map(|_| (Ability::AbortUploads, "abort stale uploads".into())));

    let (store, mut findings) =
        (Store::open(&environment.root, &environment.options).await.map_err(storage_error)?, Vec::new());
    for (ability, deed) in wanted {
        findings.push(match store.require(ability).await {
            Ok(()) => Finding::new("rights", Status::Ok, format!("runs may {deed}")),
            Err(error) => Finding::new("rights", Status::Failed, format!("runs cannot {deed}: {error}")),
        });
    }
    Ok(findings)
}
