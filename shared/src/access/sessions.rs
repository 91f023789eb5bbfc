//! Sessions of the console. A session stands for the token that began it, and has no right of its own.

use chrono::TimeDelta;
use sha2::{Digest, Sha256};

use super::tokens::Token;
use crate::Result;
use crate::catalog::Catalog;

pub const LIFETIME: TimeDelta = TimeDelta::hours(12);

/// Past this many sessions of one token, signing in ends the oldest.
const MAX_OF_ONE_TOKEN: i64 = 1000;

#[derive(Debug, Clone)]
pub struct Session {
    /// It tells sessions apart, and does not give the cookie away.
    pub id: [u8; 32],
    pub token: Token,
    /// Every form of the session carries this. Another site cannot work it out.
    pub form_key: String,
}

impl Session {
    /// Compares digests, so that the time taken says nothing about the key.
    pub fn has_form_key(&self, given: &str) -> bool {
        Sha256::digest(given) == Sha256::digest(&self.form_key)
    }
}

/// Begins a session, and gives the secret for its cookie.
pub async fn begin(catalog: &Catalog, token: &Token) -> Result<String> {
    let secret = hex::encode(rand::random::<[u8; 32]>());
    let insert = sqlx::query(
        "WITH own AS (SELECT id FROM tokens WHERE name = $2 AND created_at = $3 AND revoked_at IS NULL),
         ended AS (
             DELETE FROM sessions WHERE ends_at <= now() OR hash IN (
                 SELECT hash FROM sessions WHERE token_id = (SELECT id FROM own) ORDER BY ends_at DESC OFFSET $5))
         INSERT INTO sessions (hash, token_id, ends_at) SELECT $1, id, now() + $4::interval FROM own",
    );
    let insert = insert.bind(Sha256::digest(&secret).to_vec()).bind(&token.name).bind(token.created_at);
    insert.bind(LIFETIME).bind(MAX_OF_ONE_TOKEN - 1).execute(catalog.pool()).await?;
    Ok(secret)
}

/// The session of a cookie, unless it has ended or its token is revoked. Nothing is cached, so revoking acts at once.
pub async fn find(catalog: &Catalog, secret: &str) -> Result<Option<Session>> {
    let id: [u8; 32] = Sha256::digest(secret).into();
    let query = sqlx::query_as(
        "WITH own AS (
             SELECT t.* FROM sessions s JOIN tokens t ON t.id = s.token_id
             WHERE s.hash = $1 AND s.ends_at > now() AND t.revoked_at IS NULL),
         used AS (
             UPDATE tokens SET last_used_at = now()
             WHERE id = (SELECT id FROM own) AND (last_used_at > now() - interval '1 minute') IS NOT TRUE)
         SELECT own.*, (SELECT name FROM environments WHERE id = own.environment_id) AS environment FROM own",
    );
    let token = query.bind(&id[..]).fetch_optional(catalog.pool()).await?;
    let form_key = hex::encode(Sha256::digest(format!("form/{secret}")));
    Ok(token.map(|token| Session { id, token, form_key }))
}

pub async fn end(catalog: &Catalog, session: &Session) -> Result<()> {
    sqlx::query("DELETE FROM sessions WHERE hash = $1").bind(&session.id[..]).execute(catalog.pool()).await?;
    Ok(())
}
