//! The least rights that an environment's settings need in its store.

use std::collections::BTreeSet;

use offcut_rules::policy::Policy;
use offcut_shared::Result;
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::{policies, sources};
use offcut_storage::{Needs, Rights, least_rights};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::operations::Operations;

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct LeastRights {
    pub environment: String,
    /// An IAM policy for S3, a custom role for GCS, role assignments for Azure, or a directory's mode.
    #[schema(value_type = Object)]
    pub policy: Value,
    /// How to grant it, and what it leaves out.
    pub notes: Vec<String>,
}

impl Operations {
    /// Sends no request to the store.
    pub async fn least_rights(&self, name: &str) -> Result<LeastRights> {
        let environment = self.environment(name).await?;
        let needs = Needs {
            has_trash: environment.trash.is_some(),
            moves_classes: !classes_in_use(&self.catalog, &environment).await?.is_empty(),
            deletes_versions: environment.old_versions.is_some(),
            aborts_uploads: environment.stale_uploads.is_some(),
        };
        let Rights { policy, mut notes } = least_rights(&environment.root, &environment.options, &needs);
        if sources::find(&mut *self.catalog.connection().await?, environment.id).await?.is_some() {
            notes.push(
                "If its source names Iceberg tables outside the root, add the right to read them.".into(),
            );
        }
        Ok(LeastRights { environment: environment.name, policy, notes })
    }
}

/// The classes that the policies of an environment's sites move backups to.
pub(crate) async fn classes_in_use(catalog: &Catalog, environment: &Environment) -> Result<BTreeSet<String>> {
    let policies = policies::in_use(catalog, environment.id, &[]).await?;
    let tiers = policies.iter().flat_map(Policy::tiers);
    Ok(tiers.filter_map(|tier| environment.storage_classes().name(tier)).map(Into::into).collect())
}
