//! The pure rules against their expected answers, and their properties.

#[path = "../cases/mod.rs"]
mod cases;
mod chains;
mod classes;
mod folders;
mod patterns;
mod properties;
mod retention;
mod suspects;
mod unreferenced;

use offcut_rules::location::{Overlap, overlap};

#[test]
fn every_location_pair_overlaps_as_expected_from_both_sides() {
    let pairs = crate::cases::locations();
    assert_eq!(pairs.len(), 44);
    for pair in pairs {
        let expected = match pair.overlap.as_str() {
            "plain" => Overlap::Plain,
            "other reading" => Overlap::OtherReading,
            _ => Overlap::None,
        };
        assert_eq!(overlap(&pair.candidate, &pair.in_use), expected, "{}", pair.note);
        assert_eq!(overlap(&pair.in_use, &pair.candidate), expected, "{}, reversed", pair.note);
    }
}

#[test]
fn presigned_and_self_hosted_urls_protect_their_object() {
    for url in [
        "https://lake.s3.amazonaws.com/a+b/c?X-Amz-Signature=1",
        "http://minio:9000/lake/a%20b/c",
        "https://lake.fra1.example.com/a%20b/c",
    ] {
        assert_eq!(overlap("s3://lake/a b/c", url), Overlap::OtherReading, "{url}");
        assert_eq!(overlap("s3://lake/a b/d", url), Overlap::None, "{url}");
    }
}
