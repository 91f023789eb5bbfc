//! The one transaction in which a configuration file is applied.

use sqlx::PgConnection;

use super::sites::Selection;
use crate::Result;
use crate::catalog::{Catalog, Transaction, schema};

/// "OFAP": the class of the advisory lock under which files are applied one at a time.
const LOCK: i32 = 0x4f46_4150;

pub async fn begin(catalog: &Catalog) -> Result<Transaction> {
    let mut tx = catalog.begin_bulk().await?;
    sqlx::query("SELECT pg_advisory_xact_lock($1, 0)").bind(LOCK).execute(&mut *tx).await?;
    schema::require_current(&mut tx).await?;
    Ok(tx)
}

/// The ids of the sites that a policy or an environment has, as this transaction sees them.
pub async fn site_ids(tx: &mut PgConnection, selection: Selection<'_>) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM sites WHERE ($1::bigint IS NULL OR environment_id = $1) AND ($2::text IS NULL OR policy = $2)
         ORDER BY environment_id, name",
    );
    Ok(query.bind(selection.environment).bind(selection.policy).fetch_all(tx).await?)
}
