//! Iceberg tables: which files each one uses.
//!
//! A table uses all that its metadata reaches, wherever that lies. Nothing here decides or deletes anything. A table
//! that cannot be read in full gives only the cause, since its files may then be anywhere.

mod avro;
mod files;
mod manifests;
mod metadata;
mod reach;
pub(crate) mod rest;

pub(crate) use metadata::Metadata;
pub(crate) use reach::{Cache, Fingerprint, Reader, Table};

/// How many tables, and how many files, are read at a time.
pub(crate) const AT_ONCE: usize = 16;

/// A table or a view, as its catalog lists it.
pub(crate) struct Entry {
    /// Its catalog's own name, where several catalogs share one SQL table.
    pub catalog: Option<String>,
    pub namespace: String,
    pub name: String,
    /// The location of its current metadata file.
    pub pointer: String,
    /// What a REST catalog itself says of it. That may have more than the file has.
    pub stated: Option<Metadata>,
}

impl Entry {
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.namespace, self.name)
    }

    /// This changes with every commit.
    pub fn version(&self) -> String {
        let updated = self.stated.as_ref().map(|stated| format!("#{}", stated.last_updated_ms));
        format!("{}{}", self.pointer, updated.unwrap_or_default())
    }
}

/// All that one catalog has.
#[derive(Default)]
pub(crate) struct Contents {
    /// Each namespace, after its catalog's own name.
    pub namespaces: Vec<(Option<String>, String)>,
    pub entries: Vec<Entry>,
}
