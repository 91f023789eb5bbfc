//! The proof that storage asks for before it deletes.

use crate::storage::Target;

/// Targets that passed the deleter's checks. Only the deleter can make one.
#[derive(Debug)]
pub struct Cleared(Vec<Target>);

impl Cleared {
    pub(super) fn new(targets: Vec<Target>) -> Self {
        Self(targets)
    }

    /// Skips the checks, so that storage can be tested alone. No release turns this feature on.
    #[cfg(feature = "unchecked")]
    pub fn unchecked(targets: Vec<Target>) -> Self {
        Self(targets)
    }

    pub(crate) fn into_targets(self) -> Vec<Target> {
        self.0
    }
}
