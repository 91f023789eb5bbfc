//! The HTTP client that webhooks and the remote command line share.

use std::error::Error as _;
use std::time::Duration;

use offcut_shared::{Code, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A client that follows no redirect, since that would take a signed event or a token somewhere else.
pub fn client() -> Result<reqwest::Client> {
    // An error means only that the TLS provider is installed already.
    #[allow(deprecated, reason = "ring is the one provider in the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .user_agent(concat!("offcut/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT);
    client.build().map_err(|error| Code::CommandFailed.error(format!("cannot set up HTTP: {}", cause(error))))
}

/// The deepest cause of a failed request. It leaves out the URL, which may be a secret.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let deepest = std::iter::successors(error.source(), |inner| (*inner).source()).last();
    deepest.map_or_else(|| error.to_string(), ToString::to_string)
}
