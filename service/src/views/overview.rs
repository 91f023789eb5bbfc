//! The state of environments and runs at a glance. None of it grows with the number of backups.

use offcut_consumer::plan::Share;
use offcut_shared::Result;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::views::runs;
use uuid::Uuid;

use crate::operations::Operations;

pub use offcut_shared::views::runs::Brief;

impl Operations {
    /// The latest run of each of these environments, and every held one. The newest come first.
    pub async fn latest_and_held_runs(&self, environments: &[Environment]) -> Result<Vec<Brief>> {
        let ids = environments.iter().map(|own| self.require_reach(own.id).map(|()| own.id));
        runs::latest_and_held(&self.catalog, &ids.collect::<Result<Vec<_>>>()?).await
    }

    /// What came back when a run was undone, and stays held until the run is released.
    pub async fn held_by_undoing(&self, id: Uuid) -> Result<Share> {
        let (count, bytes) =
            runs::held_by_undoing(&self.catalog, self.run(id).await?.environment_id, id).await?;
        Ok(Share { count: count.unsigned_abs(), bytes: bytes.unsigned_abs() })
    }
}
