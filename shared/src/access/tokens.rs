//! Tokens for the REST API, each with a role on the instance or on one environment.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::catalog::Catalog;
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::named_enum;
use crate::protocol::paging::{Cursor, Page, parsed};
use crate::{Code, Result, audit};

/// Lets people and secret scanners tell what a leaked token is for.
const PREFIX: &str = "offcut_";

const MAX_NAME_BYTES: usize = 100;

named_enum! {
    /// Each may do all that the ones before it may.
    Role { Viewer, Writer, Admin }
}

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Token {
    #[serde(skip)]
    id: i64,
    pub name: String,
    pub role: Role,
    #[serde(skip)]
    pub environment_id: Option<i64>,
    /// Null for the whole instance.
    pub environment: Option<String>,
    pub created_at: DateTime<Utc>,
    /// To the minute.
    pub last_used_at: Option<DateTime<Utc>>,
    pub revoked_at: Option<DateTime<Utc>>,
}

impl Token {
    /// How the audit log names it.
    pub fn principal(&self) -> String {
        format!("token:{}", self.name)
    }

    pub fn is_instance_admin(&self) -> bool {
        self.role == Role::Admin && self.environment_id.is_none()
    }
}

/// A new token with its secret, which cannot be read again.
#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[schema(as = IssuedToken)]
pub struct Issued {
    pub token: String,
    #[serde(flatten)]
    pub record: Token,
}

/// A token is 256 random bits, so a fast unsalted hash leaves nothing to guess.
fn hash(secret: &str) -> Vec<u8> {
    Sha256::digest(secret).to_vec()
}

macro_rules! columns {
    () => {
        "t.*, (SELECT name FROM environments WHERE id = t.environment_id) AS environment"
    };
}

pub async fn create(
    catalog: &Catalog,
    principal: &str,
    name: &str,
    role: Role,
    environment: Option<&Environment>,
) -> Result<Issued> {
    // The name stands for its holder in the audit log, so it cannot be made to look like another.
    let plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-@".contains(c));
    if !plain || name.len() > MAX_NAME_BYTES {
        return Err(Code::InvalidInput.error(format!(
            "a token's name is up to {MAX_NAME_BYTES} letters, digits, dots, dashes, underscores and @, \
             and starts with a letter or digit"
        )));
    }
    let token = format!("{PREFIX}{}", hex::encode(rand::random::<[u8; 32]>()));
    let mut tx = catalog.begin().await?;
    let record: Token = sqlx::query_as(concat!(
        "INSERT INTO tokens AS t (name, hash, role, environment_id) VALUES ($1, $2, $3, $4)
         ON CONFLICT DO NOTHING RETURNING ",
        columns!()
    ))
    .bind(name)
    .bind(hash(&token))
    .bind(role)
    .bind(environment.map(|environment| environment.id))
    .fetch_optional(&mut *tx)
    .await?
    .ok_or_else(|| Code::TokenExists.error_in(name, format!("a token named {name} exists")))?;
    let detail = json!({ "name": name, "role": role });
    audit::record(&mut tx, Event::TokenCreated, environment, principal, detail).await?;
    tx.commit().await?;
    Ok(Issued { token, record })
}

/// The token that a secret belongs to, unless it is revoked. Nothing is cached, so revoking acts at once.
pub async fn authenticate(catalog: &Catalog, secret: &str) -> Result<Option<Token>> {
    let query = sqlx::query_as(concat!(
        "WITH used AS (
             UPDATE tokens SET last_used_at = now()
             WHERE hash = $1 AND revoked_at IS NULL AND (last_used_at > now() - interval '1 minute') IS NOT TRUE)
         SELECT ",
        columns!(),
        " FROM tokens t WHERE hash = $1 AND revoked_at IS NULL"
    ));
    Ok(query.bind(hash(secret)).fetch_optional(catalog.pool()).await?)
}

/// Oldest first, with those that are revoked.
pub async fn list(catalog: &Catalog, cursor: &Cursor) -> Result<Page<Token>> {
    let [after] = cursor.parts()?;
    let query =
        sqlx::query_as(concat!("SELECT ", columns!(), " FROM tokens t WHERE id > $1 ORDER BY id LIMIT $2"));
    let query = query.bind(parsed(after)?.unwrap_or(0_i64)).bind(cursor.fetch());
    Ok(cursor.page(query.fetch_all(catalog.pool()).await?, |token: &Token| token.id.to_string()))
}

pub async fn revoke(catalog: &Catalog, principal: &str, name: &str) -> Result<Token> {
    let mut tx = catalog.begin().await?;
    let query = sqlx::query_as(concat!(
        "UPDATE tokens t SET revoked_at = now() WHERE name = $1 AND revoked_at IS NULL RETURNING ",
        columns!()
    ));
    // The message leaves the name out, in case a secret was pasted in its place.
    let missing = || Code::TokenNotFound.error("no token in use has that name");
    let token: Token = query.bind(name).fetch_optional(&mut *tx).await?.ok_or_else(missing)?;
    let own = sqlx::query_as("SELECT * FROM environments WHERE id = $1").bind(token.environment_id);
    let environment: Option<Environment> = own.fetch_optional(&mut *tx).await?;
    let detail = json!({ "name": name, "role": token.role });
    audit::record(&mut tx, Event::TokenRevoked, environment.as_ref(), principal, detail).await?;
    tx.commit().await?;
    Ok(token)
}
