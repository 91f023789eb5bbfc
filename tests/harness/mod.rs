//! What the tests stand on: real servers, and storage roots to fill and inspect.

#[path = "../../cli/src/launcher/mod.rs"]
pub mod launcher;

pub mod bucket;
pub mod cluster;
pub mod garage;
pub mod guide;
pub mod instance;
pub mod messages;
pub mod place;
pub mod proxy;
pub mod receiver;
pub mod servers;
pub mod stage;
pub mod synthetic;
pub mod terminal;
