//! The least custom role for a root.

use offcut_rules::root::Root;
use serde_json::json;

use super::USER_PROJECT;
use crate::options::Options;
use crate::rights::{Needs, Rights, wanted};

pub fn least(root: &Root, options: &Options, needs: &Needs) -> Rights {
    let permissions = wanted(&[
        (true, &["storage.buckets.get", "storage.objects.list", "storage.objects.delete"]),
        (true, &["storage.objects.get", "storage.objects.create"]),
        (needs.moves_classes, &["storage.objects.getIamPolicy"]),
        (
            needs.aborts_uploads,
            &[
                "storage.multipartUploads.list",
                "storage.multipartUploads.listParts",
                "storage.multipartUploads.abort",
            ],
        ),
    ]);
    let mut notes = vec![format!(
        "Create this role with `gcloud iam roles create --file`, and grant it on the bucket {}.",
        root.bucket()
    )];
    let payer = options.get(USER_PROJECT);
    notes.extend(payer.map(|project| format!("Grant serviceusage.services.use on the project {project}.")));
    Rights { policy: json!({ "title": "Offcut", "stage": "GA", "includedPermissions": permissions }), notes }
}
