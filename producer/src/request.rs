//! Runs that a person or an application asks for.

use offcut_shared::catalog::{Catalog, identity};
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::text;
use offcut_shared::queue::runs::{self, Run};
use offcut_shared::records::sites;
use offcut_shared::{Code, Result};

#[derive(Debug, Default, Clone)]
pub struct Request {
    /// The same key gives the same run.
    pub key: Option<String>,
    /// Empty for the whole environment.
    pub sites: Vec<String>,
    /// Lifts the brake.
    pub approve: bool,
    /// The locations of the plan's items that a person was shown and said yes to. Nothing else is deleted.
    pub shown: Option<Vec<String>>,
}

/// Records the run and its first job. Any scheduler or worker then sends it: `Queue::dispatch` does so at once.
pub async fn start(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    request: Request,
) -> Result<Run> {
    let Request { key, mut sites, approve, shown } = request;
    key.iter().try_for_each(|key| text::check("the idempotency key", key))?;
    sites.sort_unstable();
    sites.dedup();
    sites::require(catalog, environment, &sites).await?;
    identity::require_original(&mut *catalog.connection().await?).await?;
    let run =
        runs::request(catalog, principal, environment, key.as_deref(), &sites, approve, shown.as_deref())
            .await?;
    if (&run.sites, run.requested_approval) != (&sites, approve) {
        return Err(Code::KeyReused.error(format!(
            "the key {:?} already started run {} with other sites or approval: use a new key",
            key.unwrap_or_default(),
            run.id
        )));
    }
    Ok(run)
}
