//! What the report, the doctor and the metrics read. No decision to delete depends on it.

pub mod class_totals;
pub mod health;
pub mod history;
pub mod keepers;
pub mod metrics;
pub mod scans;
pub mod stops;
