//! What a page showed when it asked a question, so that the answer covers that and nothing more.

use sha2::{Digest, Sha256};

use crate::access::sessions::Session;
use crate::catalog::Catalog;
use crate::{Code, Result};

#[derive(Debug, Default, sqlx::FromRow)]
pub struct ShownPlan {
    /// Each item that goes or moves, as an approval remembers it.
    pub items: Vec<String>,
    /// The size of those that go.
    pub bytes: i64,
}

/// Remembers a plan in place of the one shown before for this question. The page sends back the digest that it gives.
pub async fn remember(
    catalog: &Catalog,
    session: &Session,
    question: &str,
    plan: &ShownPlan,
) -> Result<String> {
    let mut hasher = Sha256::new();
    for text in plan.items.iter().map(String::as_str).chain([question]) {
        hasher.update(text);
        hasher.update([0]);
    }
    let digest = hex::encode(hasher.finalize());
    let upsert = sqlx::query(
        "INSERT INTO shown_plans AS old (session, question, digest, items, bytes) VALUES ($1, $2, $3, $4, $5)
         ON CONFLICT (session, question) DO UPDATE SET digest = $3, items = $4, bytes = $5
         WHERE (old.digest, old.bytes) <> ($3, $5)",
    );
    let upsert = upsert.bind(&session.id[..]).bind(question).bind(&digest).bind(&plan.items).bind(plan.bytes);
    upsert.execute(catalog.pool()).await?;
    Ok(digest)
}

/// Gives a plan back once, so a form that is sent twice acts once.
pub async fn take(catalog: &Catalog, session: &Session, question: &str, digest: &str) -> Result<ShownPlan> {
    let delete = sqlx::query_as(
        "DELETE FROM shown_plans WHERE session = $1 AND question = $2 AND digest = $3 RETURNING items, bytes",
    );
    let plan =
        delete.bind(&session.id[..]).bind(question).bind(digest).fetch_optional(catalog.pool()).await?;
    plan.ok_or_else(|| {
        Code::ConcurrentChange.error("that page was out of date, so nothing was done: look at it again")
    })
}
