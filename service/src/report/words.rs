//! Figures and names as a report says them, in a terminal or on a page.

use bytesize::ByteSize;
use offcut_shared::protocol::cause::Cause;

pub fn size(bytes: impl TryInto<u64>) -> String {
    ByteSize(bytes.try_into().unwrap_or_default()).display().si().to_string()
}

/// `1,234,567`.
pub fn number(number: impl TryInto<u64>) -> String {
    match number.try_into().unwrap_or_default() {
        small @ ..1000 => small.to_string(),
        large => format!("{},{:03}", self::number(large / 1000), large % 1000),
    }
}

/// `1 file`, `2 files`, `3 directories`.
pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    match (count.try_into().unwrap_or_default(), noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (count, Some(stem)) => format!("{} {stem}ies", number(count)),
        (count, None) => format!("{} {noun}s", number(count)),
    }
}

/// Cents below ten dollars, and whole dollars above.
pub fn dollars(usd: f64) -> String {
    match usd {
        ..=0.0 => "$0".into(),
        ..0.005 => "under $0.01".into(),
        ..10.0 => format!("${usd:.2}"),
        _ => format!("${}", number(usd.round() as i64)),
    }
}

pub fn cause(cause: &Cause) -> &str {
    match cause {
        Cause::ExpiredBackup => "Expired backups",
        Cause::DroppedTable => "Dropped tables",
        Cause::AbandonedClaim => "Tables never published",
        Cause::OrphanedLocation => "Orphaned directories",
        Cause::UnrecordedFile => "Files with no record",
        Cause::UnreferencedFile => "Files that nothing referred to",
        Cause::UnreachedFile => "Files that no Iceberg table reached",
        Cause::EmptiedTrash => "Emptied trash",
        Cause::ErasedBackup => "Erased backups",
        Cause::ErasedFile => "Erased files with no record",
        Cause::ErasedVersions => "Erased old versions",
        Cause::ClassMove => "Moves to colder classes",
        Cause::OldVersions => "Old versions",
        Cause::StaleUpload => "Unfinished uploads",
        Cause::Other(name) => name,
    }
}

/// What a plan's rule keeps.
pub fn rule(rule: &str) -> &str {
    match rule {
        "keep_within" => "Recent backups",
        "keep_last" => "Latest backups",
        "keep_hourly" => "Hourly backups",
        "keep_daily" => "Daily backups",
        "keep_weekly" => "Weekly backups",
        "keep_monthly" => "Monthly backups",
        "keep_yearly" => "Yearly backups",
        "newest" => "A site's newest backup",
        "archived" => "Expired, and archived",
        "hold" => "On hold",
        "after_run" => "Dated after the run",
        "unfinished" => "Backups in progress",
        "no_done_backup" => "Site has no finished backup",
        "no_policy" => "Site has no policy",
        "stand_in" => "In place of a missing or suspect backup",
        "needed" => "Needed by a kept backup",
        "set" => "In a set with a kept backup",
        "pinned" => "Pinned by a marker",
        "chain_unknown" => "Chain cannot be known",
        "cycle" => "Chain has a cycle",
        "mostly_absent" => "Site mostly missing from storage",
        "site_absent" => "Site not found in storage",
        "doubt" => "Could not be checked",
        "in_use" => "Due, but in use",
        "not_approved" => "Due, but not in the approved plan",
        "undo" => "Dropped tables, still restorable",
        "claim" => "Tables being created",
        "referenced" => "Files in use",
        "spared" => "Files that a guard spares",
        "grace" => "Unused files in their grace",
        "recent" => "Unused files that are too young",
        "waiting" => "Unused files that are held, or lately dropped",
        "live" => "Live tables",
        other => other,
    }
}
