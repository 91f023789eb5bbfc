//! End-to-end tests on real servers, built as one binary.

#![allow(clippy::disallowed_methods, reason = "tests set up and damage their own files")]

mod api;
mod cases;
pub mod harness;
mod places;
mod private_servers;
mod rules;
mod storage;
