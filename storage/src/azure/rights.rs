//! The least built-in roles for a root.

use offcut_rules::root::Root;
use serde_json::json;

use crate::rights::{Needs, Rights};

pub fn least(root: &Root, needs: &Needs) -> Rights {
    let role =
        if needs.deletes_versions { "Storage Blob Data Owner" } else { "Storage Blob Data Contributor" };
    let assignments = [json!({ "role": role, "container": root.bucket() })];
    let notes = [
        "Give the role with `az role assignment create`, with the container as the scope.",
        "Soft delete is seen only with the role Reader on the storage account.",
    ];
    Rights { policy: json!({ "assignments": assignments }), notes: notes.map(Into::into).into() }
}
