//! Runs, their jobs, and the delivery of those jobs to workers.

mod announcements;
pub mod approvals;
pub mod delivery;
pub mod heartbeats;
pub mod jobs;
pub mod manual_deletions;
pub mod progress;
pub mod rates;
pub mod requests;
pub mod runs;
mod server;
pub mod streams;
