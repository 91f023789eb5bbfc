//! What users tell Offcut: environments, policies, sites, backups, tables, holds and sources.

pub mod adoption;
pub mod backups;
pub mod configuration;
pub mod environments;
pub mod holds;
pub mod iceberg_tables;
pub mod mirror;
pub mod policies;
pub mod positions;
pub mod registrations;
pub mod restoring;
pub mod roots;
pub mod searches;
pub mod sites;
pub mod source_parts;
pub mod sources;
pub mod tables;
pub mod time_zones;
pub mod unused_files;
