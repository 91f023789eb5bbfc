//! One file for each command.

pub mod audit;
pub mod backup;
pub mod completions;
pub mod demo;
pub mod dev;
pub mod doctor;
pub mod env;
pub mod hold;
mod import;
mod leftovers;
pub mod migrate;
pub mod plan;
pub mod policy;
pub mod prune;
pub mod report;
pub mod run;
pub mod runs;
pub mod scheduler;
pub mod serve;
pub mod site;
pub mod source;
pub mod table;
pub mod token;
pub mod why;
pub mod worker;
