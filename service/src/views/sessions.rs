//! Signing in to the console, and out of it.

use offcut_shared::access::sessions::{self, Session};
use offcut_shared::{Code, Result};

use crate::operations::Operations;

impl Operations {
    /// Begins a session for whoever holds this token, and gives the secret for its cookie.
    pub async fn sign_in(&self, token: &str) -> Result<String> {
        sessions::begin(&self.catalog, &self.authenticate(token).await?.1).await
    }

    /// Gives a cookie's session with the operations of its token, or `None` if the session has ended.
    pub async fn resume_session(&self, secret: &str) -> Result<Option<(Self, Session)>> {
        let session = sessions::find(&self.catalog, secret).await.map_err(|error| {
            tracing::warn!("Cannot check a session: {error}");
            // The caller may have no session at all, so the cause is only logged.
            Code::CatalogUnavailable.error("the catalog did not answer: see the server's log")
        })?;
        Ok(session.map(|session| {
            let mut holder = self.clone();
            (holder.principal, holder.token) = (session.token.principal(), Some(session.token.clone()));
            (holder, session)
        }))
    }

    pub async fn sign_out(&self, session: &Session) -> Result<()> {
        sessions::end(&self.catalog, session).await
    }
}
