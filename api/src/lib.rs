//! The REST API: its routes, the role that each needs, and the client by which the command line calls them.

mod access;
pub mod client;
mod input;
mod lines;
mod openapi;
mod paging;
mod problem;
mod routes;
mod server;
mod state;

pub use routes::health::probes;
pub use server::serve;
