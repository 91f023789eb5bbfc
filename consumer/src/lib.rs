//! Offcut's worker, planner, deleter and storage. Internal to the offcut command.

mod check;
pub mod deleter;
pub mod doctor;
pub mod import;
mod jobs;
pub mod leftovers;
pub mod planner;
pub mod prune;
pub mod report;
pub mod scope;
pub mod settings;
pub mod sources;
pub mod storage;
pub mod why;
pub mod worker;
