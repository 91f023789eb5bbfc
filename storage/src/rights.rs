//! What an environment asks of its store, and the least rights that allow it.

use serde_json::Value;

/// What is asked for beyond listing, deleting, reading under the root, and keeping an owner file.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    pub has_trash: bool,
    pub moves_classes: bool,
    pub deletes_versions: bool,
    pub aborts_uploads: bool,
}

#[derive(Debug, Clone)]
pub struct Rights {
    /// A document in the provider's own format.
    pub policy: Value,
    /// How to grant it, and what it leaves out.
    pub notes: Vec<String>,
}

/// The names of all the groups that are wanted, sorted and with no repeats.
pub(crate) fn wanted(groups: &[(bool, &[&'static str])]) -> Vec<&'static str> {
    let chosen = groups.iter().filter(|(is_wanted, _)| *is_wanted);
    let mut names = Vec::from_iter(chosen.flat_map(|(_, names)| names.iter().copied()));
    names.sort_unstable();
    names.dedup();
    names
}
