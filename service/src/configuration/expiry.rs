//! Which backups the policies let go, as a transaction that has not committed sees them.

use std::collections::HashSet;

use chrono::{DateTime, Utc};
use offcut_shared::Result;
use offcut_shared::catalog::Transaction;
use offcut_shared::records::configuration;
use offcut_shared::records::sites::{self, Selection};

/// Sites whose backups are read at once.
const SITES: usize = 100;

/// The ids of those backups of some sites that their policies do not keep. Holds are left out.
pub(super) async fn expired(
    tx: &mut Transaction,
    selection: Selection<'_>,
    now: DateTime<Utc>,
) -> Result<HashSet<i64>> {
    let mut expired = HashSet::new();
    for ids in configuration::site_ids(tx, selection).await?.chunks(SITES) {
        for family in sites::families(tx, ids).await? {
            let Some(policy) = family.sites[0].policy() else { continue };
            let decision = family.for_rules(|_| false).decide(&policy, now);
            let verdicts = family.entries().zip(decision.verdicts());
            expired.extend(verdicts.filter(|(_, verdict)| !verdict.keeps()).map(|(entry, _)| entry.id));
        }
    }
    Ok(expired)
}
