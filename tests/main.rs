//! End-to-end tests on real servers, built as one binary.

pub mod harness;
mod places;
mod private_servers;
