//! The one path to a deletion.

mod cleared;

pub use cleared::Cleared;
