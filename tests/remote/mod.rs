//! The command line on a machine that has only a server's URL and a token.

mod limits;
mod settings;
mod suite;

use crate::harness::instance::{Instance, Running};
use crate::harness::place::Place;

/// An installation with an environment `prod`, and its server.
struct Served {
    offcut: Instance,
    place: Place,
    url: String,
    _server: Running,
}

impl Served {
    async fn start(flags: &str) -> Self {
        let (offcut, place) = (Instance::new().await, Place::disk());
        offcut.create("prod", &place, "--brake off").await;
        let (_server, url) = offcut.serve(flags).await;
        Self { offcut, place, url, _server }
    }

    /// Makes a token, with the arguments of `offcut token create`.
    async fn laptop(&self, arguments: &str) -> Instance {
        self.offcut.through(&self.url, self.offcut.ok(&format!("token create {arguments}")).await.trim())
    }
}
