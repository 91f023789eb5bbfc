//! Named policies, which all environments share.

use offcut_rules::policy::Policy;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;

use crate::catalog::Catalog;
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page};
use crate::protocol::text;
use crate::{Code, Result, audit};

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow)]
pub struct NamedPolicy {
    pub name: String,
    #[serde(flatten)]
    #[sqlx(json)]
    pub rules: Policy,
}

/// Policy names match without case.
pub fn canonical(name: &str) -> String {
    name.trim().to_lowercase()
}

pub(crate) fn unknown(name: &str) -> String {
    format!("there is no policy {name:?}")
}

pub async fn get(catalog: &Catalog, name: &str) -> Result<NamedPolicy> {
    let query = sqlx::query_as("SELECT * FROM policies WHERE name = $1").bind(canonical(name));
    query.fetch_optional(catalog.pool()).await?.ok_or_else(|| Code::PolicyNotFound.error(unknown(name)))
}

pub async fn list(catalog: &Catalog, cursor: &Cursor) -> Result<Page<NamedPolicy>> {
    let [after] = cursor.parts()?;
    let query = sqlx::query_as("SELECT * FROM policies WHERE name > $1 ORDER BY name LIMIT $2");
    let found = query.bind(after.unwrap_or_default()).bind(cursor.fetch()).fetch_all(catalog.pool()).await?;
    Ok(cursor.page(found, |policy: &NamedPolicy| policy.name.clone()))
}

/// The policies that an environment's sites have, or those of some of its sites. One that cannot be read is left out.
pub async fn in_use(catalog: &Catalog, environment: i64, sites: &[String]) -> Result<Vec<Policy>> {
    let query = sqlx::query_scalar(
        "SELECT rules FROM policies WHERE name IN (
             SELECT policy FROM sites WHERE environment_id = $1 AND (cardinality($2::text[]) = 0 OR name = ANY ($2)))",
    );
    let found = query.bind(environment).bind(sites).fetch_all(catalog.pool()).await?;
    Ok(found.into_iter().filter_map(|rules| serde_json::from_value(rules).ok()).collect())
}

/// Creates or wholly replaces a policy. A change voids every nomination made under the old rules.
pub async fn set(catalog: &Catalog, principal: &str, name: &str, rules: Policy) -> Result<NamedPolicy> {
    let mut tx = catalog.begin().await?;
    let policy = set_in(&mut tx, principal, name, rules).await?;
    tx.commit().await?;
    Ok(policy)
}

pub async fn set_in(
    tx: &mut PgConnection,
    principal: &str,
    name: &str,
    rules: Policy,
) -> Result<NamedPolicy> {
    text::check("the policy's name", name)?;
    rules.check()?;
    let policy = NamedPolicy { name: canonical(name), rules };
    let present = sqlx::query_as("SELECT * FROM policies WHERE name = $1 FOR UPDATE").bind(&policy.name);
    let before = present.fetch_optional(&mut *tx).await?.map(|before: NamedPolicy| before.rules);
    if before.as_ref() != Some(&policy.rules) {
        sqlx::query(
            "INSERT INTO policies (name, rules) VALUES ($1, $2)
             ON CONFLICT (name) DO UPDATE SET rules = excluded.rules, revision = excluded.revision",
        )
        .bind(&policy.name)
        .bind(json!(policy.rules))
        .execute(&mut *tx)
        .await?;
        let detail = json!({ "policy": policy.name, "before": before, "after": policy.rules });
        audit::record(tx, Event::PolicySet, None, principal, detail).await?;
    }
    Ok(policy)
}

pub async fn remove(catalog: &Catalog, principal: &str, name: &str) -> Result<NamedPolicy> {
    if Policy::built_in(&canonical(name)).is_some() {
        return Err(Code::PolicyBuiltIn.error(format!("the policy {name:?} is built in")));
    }
    let mut tx = catalog.begin().await?;
    let query = sqlx::query_as("DELETE FROM policies WHERE name = $1 RETURNING *").bind(canonical(name));
    let policy: NamedPolicy =
        query.fetch_optional(&mut *tx).await?.ok_or_else(|| Code::PolicyNotFound.error(unknown(name)))?;
    let users = sqlx::query_scalar("SELECT count(*) FROM sites WHERE policy = $1").bind(&policy.name);
    let sites: i64 = users.fetch_one(&mut *tx).await?;
    if sites > 0 {
        return Err(Code::PolicyInUse.error(format!("{sites} sites use the policy {name:?}")));
    }
    audit::record(&mut tx, Event::PolicyRemoved, None, principal, json!(policy)).await?;
    tx.commit().await?;
    Ok(policy)
}
