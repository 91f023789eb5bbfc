//! Offcut's worker, planner, deleter and storage. Internal to the offcut command.

pub mod deleter;
pub mod import;
pub mod storage;
