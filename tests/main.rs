//! End-to-end tests on real servers, built as one binary.

#![allow(clippy::disallowed_methods, reason = "tests set up and damage their own files")]

mod api;
mod backups;
mod campaign;
#[path = "../rules/tests/cases/mod.rs"]
mod cases;
mod cheaper;
mod compatibility;
mod configuration;
mod console;
mod deploy;
mod doctor;
mod errors;
mod events;
mod evidence;
pub mod harness;
mod history;
mod iceberg;
mod manual;
mod metrics;
mod own_cleanup;
mod places;
mod private_servers;
mod remote;
mod report;
mod services;
mod sources;
mod storage;
mod strain;
mod structure;
mod tables;
mod trash;
mod unreferenced;
