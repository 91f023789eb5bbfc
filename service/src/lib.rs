//! Everything that a person or a program can ask of Offcut, as methods of [`Operations`], with one file for
//! each noun. Only migrating, the doctor and pruning stand apart, since they work with no catalog open.

pub mod audit;
pub mod backups;
pub mod configuration;
pub mod doctor;
mod environments;
mod holds;
pub mod http;
mod import;
pub mod leftovers;
mod operations;
pub mod ownership;
pub mod plans;
mod policies;
mod processes;
pub mod prune;
mod redaction;
pub mod report;
pub mod requests;
pub mod rights;
pub mod runs;
pub mod sites;
pub mod sources;
mod tables;
mod tokens;
pub mod trash;
pub mod views;
pub mod webhooks;
pub mod why;

pub use operations::{CONCURRENCY, Operations, Servers};
