//! What Offcut's processes share: the catalog in Postgres, the safety mechanism and the queue.

pub mod access;
pub mod audit;
pub mod catalog;
pub mod database_url;
pub mod folding;
mod meters;
pub mod monitoring;
pub mod outbox;
pub mod protocol;
pub mod queue;
pub mod records;
pub mod safety;
pub mod views;

pub use protocol::code::{Class, Code};
pub use protocol::error::{Error, Result};
