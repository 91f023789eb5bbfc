//! Private servers for `offcut dev`, `offcut demo` and the tests.
//!
//! Each listens on loopback, keeps its files in a directory that the caller names, and never outlives this
//! process. The tests include this folder by path, so it refers to nothing else in the crate.

pub mod home;
pub mod postgres;
pub mod process;
pub mod programs;
pub mod redis;

pub use self::{postgres::Postgres, redis::Redis};
