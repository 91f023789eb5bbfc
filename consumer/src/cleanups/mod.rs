//! The kinds of garbage. Each module opens by saying exactly what its garbage is.

mod aliases;
pub mod backups;
pub(crate) mod dated_files;
pub(crate) mod erasure;
pub(crate) mod family;
mod forgotten;
pub mod leftovers;
mod moves;
mod old_versions;
pub mod tables;
pub mod trash;
pub mod unreferenced;
mod uploads;
mod warnings;

use crate::executor::Cleanups;

/// The cleanups of every run. A new one is registered here.
pub const BUILT_IN: Cleanups = &[
    &backups::ExpiredBackups,
    &tables::EndedTables,
    &leftovers::ORPHANS,
    &trash::DueTrash,
    &erasure::ErasedSite,
    &erasure::ErasedVersions,
    &moves::ClassMoves,
    &old_versions::OldVersions,
    &uploads::StaleUploads,
    &unreferenced::UnreferencedFiles,
];
