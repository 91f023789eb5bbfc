//! A name that is a constant in the server, such as a rule's, as a client reads it.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Deserializer};

/// With this alias, serde does not try to borrow the name from its input.
pub type Constant = &'static str;

/// Keeps one copy of each name until the process ends. Only the remote command line calls it.
pub fn read<'de, D: Deserializer<'de>>(reader: D) -> Result<Constant, D::Error> {
    static KNOWN: Mutex<BTreeSet<Constant>> = Mutex::new(BTreeSet::new());
    let (name, mut known) =
        (String::deserialize(reader)?, KNOWN.lock().unwrap_or_else(PoisonError::into_inner));
    let constant = known.get(name.as_str()).copied().unwrap_or_else(|| name.leak());
    known.insert(constant);
    Ok(constant)
}
