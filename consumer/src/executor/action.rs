//! What the executor has done to a location, and the proof that it may be done.

use async_trait::async_trait;
use offcut_rules::root::Key;
use offcut_shared::Result;
use offcut_storage::{Gate, Move, Removal, SmallFile, Store, Target};

use crate::ownership::file::Owner;
use crate::ownership::owner_file;
use crate::scope::storage_error;

/// Targets that have passed every guard. Only the executor can make this proof.
#[derive(Debug)]
pub struct Cleared(pub(super) Vec<Target>);

impl Cleared {
    pub fn into_targets(self) -> Vec<Target> {
        self.0
    }
}

/// Moves that have passed every guard. Only the executor can make this proof.
#[derive(Debug)]
pub(super) struct ClearedMoves(pub Vec<Move>);

/// One change to storage.
#[async_trait]
pub trait Action: Sync {
    /// Acts on the targets for as long as the gate allows. Gives one answer for each target, in order.
    async fn apply(&self, store: &Store, cleared: Cleared, gate: &dyn Gate) -> Vec<Removal>;
}

/// An owner file whose token the catalog has committed as pending. Only the executor can make this proof.
pub(super) struct ClearedOwnerFile {
    pub owner: Owner,
    /// The file as it was read. `None` if there was none.
    pub replaces: Option<SmallFile>,
}

/// The action that belongs to no cleanup, since the executor takes it before any of theirs.
pub(super) struct WriteOwnerFile;

impl WriteOwnerFile {
    /// False if the file is no longer as it was read, and so stays as it is.
    pub async fn apply(&self, store: &Store, cleared: ClearedOwnerFile) -> Result<bool> {
        let ClearedOwnerFile { owner, replaces } = cleared;
        write(store, &owner_file(""), &owner.text(), replaces.as_ref()).await
    }
}

/// Writes one of Offcut's own files, if it is still as `replaces` was read. Says whether it did.
#[expect(clippy::disallowed_methods, reason = "this is the one place that asks a store to write")]
pub(super) async fn write(
    store: &Store,
    key: &Key,
    text: &str,
    replaces: Option<&SmallFile>,
) -> Result<bool> {
    store.write_small(key, text, replaces).await.map_err(storage_error)
}

/// Moves files into the trash or out of it. The executor takes this action in the place of a cleanup's own.
pub(super) struct Relocate;

impl Relocate {
    #[expect(clippy::disallowed_methods, reason = "this is the one place that asks a store to move")]
    pub async fn apply(&self, store: &Store, cleared: ClearedMoves, gate: &dyn Gate) -> Vec<Removal> {
        store.relocate(cleared.0, gate).await
    }
}
