//! Offcut's worker, cleanups, sources and executor. Internal to the offcut command.

pub mod actions;
pub mod cleanups;
pub mod erasure;
pub mod executor;
mod iceberg;
mod jobs;
pub mod keepers;
pub mod leftovers;
pub mod manual;
pub mod ownership;
pub mod plan;
pub mod planner;
pub mod price;
pub mod prune;
pub mod scope;
pub mod sources;
pub mod toml_file;
pub mod trash;
pub mod unreferenced;
pub mod worker;
