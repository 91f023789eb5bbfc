//! The queries that only the console's screens need.

pub mod runs;
pub mod search;
pub mod shown_plans;
pub mod sites;
