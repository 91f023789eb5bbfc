//! The least IAM policy for a root.

use offcut_rules::layout::{OWN_FOLDER, OWNER_FILE, directories_around};
use offcut_rules::root::Root;
use serde_json::{Value, json};

use super::{Setting, partition};
use crate::options::{Options, given, variable};
use crate::rights::{Needs, Rights, wanted};

pub fn least(root: &Root, options: &Options, needs: &Needs) -> Rights {
    let region = given::<Setting>(options).remove(&Setting::Region).or_else(|| variable("AWS_REGION"));
    let (partition, _) = partition(&region.unwrap_or_default());
    let bucket = format!("arn:{partition}:s3:::{}", root.bucket());
    let key = |key: &str| format!("{bucket}/{}", literal(key));
    let allow = |id: &str, actions: &[&str], on: Vec<String>| -> Value {
        json!({ "Sid": id, "Effect": "Allow", "Action": actions, "Resource": on })
    };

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
    let own_folder = key(&format!("{}{OWN_FOLDER}/", root.prefix())) + "*";
    let mut statements = vec![
        allow("Bucket", &on_bucket, vec![bucket.clone()]),
        allow("Root", &on_objects, vec![key(root.prefix()) + "*"]),
        allow("OwnFolder", &["s3:PutObject"], vec![own_folder]),
    ];
    if !root.prefix().is_empty() {
        let around = [""].into_iter().chain(directories_around(root.prefix()));
        let files = around.map(|directory| key(&format!("{directory}{OWNER_FILE}")));
        statements.push(allow("OwnersAround", &["s3:GetObject"], files.collect()));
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
