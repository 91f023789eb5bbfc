//! `offcut.toml`: the policies, environments, sources and webhooks of an installation, as a file to keep in git.
//!
//! Applying a file is one transaction. A dry run is the same transaction, rolled back, so it finds every mistake
//! that applying would.

mod apply;
mod changes;
mod expiry;
mod export;
mod file;
mod values;

pub use apply::{Applied, Permission};
pub use changes::{Change, ChangeAction, ChangeKind, ChangedSetting};
pub use export::Exported;
pub use file::read;
pub use offcut_consumer::toml_file::TomlFile;
