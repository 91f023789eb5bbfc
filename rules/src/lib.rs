//! Offcut's pure decisions: locations and their overlap, policies, verdicts and dates in names.
//!
//! Nothing here reads a file, a socket or a clock.

pub mod names;
pub mod root;
pub mod time;
