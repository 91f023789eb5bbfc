//! The web console. It renders what `Operations` gives, on the server, and has no rules of its own.
//!
//! `routes` names the right that each address needs, `visit` checks it, and `pages` has one file for each screen.

mod assets;
pub mod charts;
mod cookies;
mod fields;
mod frame;
mod links;
mod pages;
mod parts;
mod routes;
mod slow;
mod state;
mod visit;
mod words;

pub use routes::router;
