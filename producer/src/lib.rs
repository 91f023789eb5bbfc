//! Which runs are due, and recording and enqueueing them.

mod intake;
pub mod request;
pub mod scheduler;
pub mod stream_request;
