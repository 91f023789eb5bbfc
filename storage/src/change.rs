//! What became of the pieces of a change, and the rights that each kind of change needs.

use std::collections::BTreeMap;

/// How the keys of the doctor's scratch files begin. They are the only files of Offcut's own that change class.
pub const SCRATCH: &str = ".offcut/scratch-";

pub(crate) const LOCKED: &str = "the store has a lock or a hold on it";

/// What became of a piece.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Step {
    Done {
        bytes: u64,
    },
    /// Somebody has written there since the survey, so it is left alone.
    Overtaken,
    /// It stays for this reason, which is no fault.
    Kept(&'static str),
    Stopped,
}

impl Step {
    pub const LOCKED: Self = Self::Kept(LOCKED);
}

/// Something that credentials which may list and delete may still not be allowed to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ability<'a> {
    MoveTo(&'a str),
    DeleteVersions,
    AbortUploads,
}

/// How many old versions or unfinished uploads a root holds, and their size.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Hidden {
    pub count: u64,
    pub bytes: u64,
    /// The part of `bytes` in each class but the standard one.
    pub classes: BTreeMap<String, i64>,
}
