//! End-to-end tests on real servers, built as one binary.

#![allow(clippy::disallowed_methods, reason = "tests set up and damage their own files")]

mod api;
mod backups;
mod campaign;
#[path = "../rules/tests/cases/mod.rs"]
mod cases;
mod cheaper;
mod compatibility;
mod console;
mod doctor;
mod errors;
mod evidence;
pub mod harness;
mod manual;
mod metrics;
mod own_cleanup;
mod places;
mod private_servers;
mod report;
mod sources;
mod storage;
mod strain;
mod structure;
mod tables;
mod trash;
