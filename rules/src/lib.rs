//! Pure decisions: locations and their overlap, policies, verdicts, and dates in names.
//!
//! Nothing here reads a file, a socket or a clock.

pub mod brake;
pub mod chains;
pub mod change;
pub mod classes;
pub mod evidence;
pub mod folder;
pub mod guards;
pub mod history;
pub mod layout;
pub mod location;
pub mod names;
pub mod policy;
pub mod proof;
pub mod retention;
pub mod retirement;
pub mod root;
pub mod schedule;
pub mod span;
mod suspects;
pub mod time;
pub mod trash;
pub mod unreferenced;
pub mod versions;
