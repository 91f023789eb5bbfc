//! The least IAM policy for a root.

use offcut_rules::layout::{OWN_FOLDER, OWNER_FILE, directories_around};
use offcut_rules::root::Root;
use serde_json::json;

use super::{Setting, partition};
use crate::options::{Options, given, variable};
use crate::rights::{Needs, Rights, wanted};

pub fn least(root: &Root, options: &Options, needs: &Needs) -> Rights {
    let region = given::<Setting>(options).remove(&Setting::Region).or_else(|| variable("AWS_REGION"));
    let (partition, _) = partition(&region.unwrap_or_default());
    let bucket = |root: &Root| format!("arn:{partition}:s3:::{}", root.bucket());
    let key = |root: &Root, key: &str| format!("{}/{}", bucket(root), literal(key));
    let all = |root: &Root| key(root, root.prefix()) + "*";
    let allow = |id: &str, actions: &[&str], resources: Vec<String>| json!({ "Sid": id, "Effect": "Allow", "Action": actions, "Resource": resources });

    // With a condition on the prefix, S3 would answer 403 for an object that is only absent.
    let on_bucket = wanted(&[
        (true, &["s3:ListBucket", "s3:GetBucketVersioning", "s3:GetBucketObjectLockConfiguration"]),
        (needs.deletes_versions, &["s3:ListBucketVersions"]),
        (needs.aborts_uploads, &["s3:ListBucketMultipartUploads"]),
    ]);
    let on_objects = wanted(&[
        (true, &["s3:DeleteObject", "s3:GetObject", "s3:GetObjectRetention", "s3:GetObjectLegalHold"]),
        (
            needs.has_trash || needs.moves_classes,
            &["s3:PutObject", "s3:GetObjectTagging", "s3:PutObjectTagging"],
        ),
        (needs.moves_classes, &["s3:AbortMultipartUpload"]),
        (needs.deletes_versions, &["s3:DeleteObjectVersion"]),
        (needs.aborts_uploads, &["s3:ListMultipartUploadParts", "s3:AbortMultipartUpload"]),
    ]);
    let own_folder = key(root, &format!("{}{OWN_FOLDER}/", root.prefix())) + "*";
    let mut statements = vec![
        allow("Bucket", &on_bucket, vec![bucket(root)]),
        allow("Root", &on_objects, vec![all(root)]),
        allow("OwnFolder", &["s3:PutObject"], vec![own_folder]),
    ];
    if !root.prefix().is_empty() {
        let around = [""].into_iter().chain(directories_around(root.prefix()));
        let files = around.map(|directory| key(root, &format!("{directory}{OWNER_FILE}")));
        statements.push(allow("OwnersAround", &["s3:GetObject"], files.collect()));
    }
    if let Some(warehouse) = &needs.warehouse {
        statements.push(allow("WarehouseBucket", &["s3:ListBucket"], vec![bucket(warehouse)]));
        statements.push(allow("Warehouse", &["s3:GetObject"], vec![all(warehouse)]));
    }
    let mut notes = vec![
        "Attach this policy to the user or role that Offcut runs as.".to_owned(),
        "Objects under a KMS key also need kms:Decrypt and kms:GenerateDataKey on that key.".to_owned(),
    ];
    notes.extend((!needs.deletes_versions).then(|| {
        "In a versioned bucket, erasing a site also needs s3:ListBucketVersions and s3:DeleteObjectVersion.".into()
    }));
    Rights { policy: json!({ "Version": "2012-10-17", "Statement": statements }), notes }
}

/// A key in which no character is a wildcard or begins a variable.
fn literal(key: &str) -> String {
    key.chars().map(|c| if "*?$".contains(c) { format!("${{{c}}}") } else { c.into() }).collect()
}
