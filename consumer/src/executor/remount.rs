//! A disk may be unmounted when files are looked for, and be back by the time that its owner file is. So an absence on
//! disk is believed only if it is seen on both sides of the look at the owner file.

use offcut_rules::root::Provider;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::{Code, Error};
use offcut_storage::Store;

use super::Attempt;

/// Looks again for files that were not found, and gives the attempts that have them after all.
pub(super) async fn found_again<'a>(store: &Store, absent: Vec<&'a mut Attempt>) -> Vec<&'a mut Attempt> {
    if store.root().provider() != Provider::Local {
        return Vec::new();
    }
    let of_files = absent
        .into_iter()
        .filter(|attempt| !attempt.is_change() && *attempt.cause() != Cause::ErasedVersions);
    let (keys, attempts): (Vec<_>, Vec<_>) =
        of_files.filter_map(|attempt| Some((attempt.key.clone()?, attempt))).unzip();
    let surveys = attempts.into_iter().zip(store.survey(&keys).await);
    surveys
        .filter(|(_, survey)| !survey.as_ref().is_ok_and(|own| own.measure.files == 0))
        .map(|(attempt, _)| attempt)
        .collect()
}

pub(super) fn error() -> Error {
    Code::StorageUnavailable
        .error("its files were missing, and a moment later were not: check the root's mount")
}
