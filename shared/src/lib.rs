//! The contract between Offcut's processes: the catalog, the lock, jobs and the queue.

pub mod catalog;
mod error;
pub mod lock;
pub mod metrics;
pub mod place;
pub mod queue;
pub mod schedule;
pub mod text;

pub use error::{Error, Result};
