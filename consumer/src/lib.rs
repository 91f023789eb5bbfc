//! Offcut's worker, planner, deleter and storage. Internal to the offcut command.

pub mod import;
