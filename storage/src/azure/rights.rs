//! The least built-in roles for a root.

use offcut_rules::root::Root;
use serde_json::json;

use crate::rights::{Needs, Rights};

pub fn least(root: &Root, needs: &Needs) -> Rights {
    let role =
        if needs.deletes_versions { "Storage Blob Data Owner" } else { "Storage Blob Data Contributor" };
    let mut assignments = vec![json!({ "role": role, "container": root.bucket() })];
    let warehouse =
        needs.warehouse.as_ref().map(Root::bucket).filter(|container| *container != root.bucket());
    assignments
        .extend(warehouse.map(|name| json!({ "role": "Storage Blob Data Reader", "container": name })));
    let notes = [
        "Give each role with `az role assignment create`, with its container as the scope.",
        "Soft delete is seen only with the role Reader on the storage account.",
    ];
    Rights { policy: json!({ "assignments": assignments }), notes: notes.map(Into::into).into() }
}
