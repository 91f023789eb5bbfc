//! Which runs are due, and recording and enqueueing them.

pub mod request;
pub mod scheduler;
