//! What an erasure says that it did. It rests on a fresh look, and not on what the deletions reported.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use offcut_shared::Result;
use offcut_shared::safety::trash;
use serde::{Deserialize, Serialize};

use super::Erasure;
use crate::manual::Remaining;
use crate::scope::storage_error;
use crate::sources;

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Receipt {
    pub site: String,
    pub prefix: Option<String>,
    /// How many files were under the prefix at the outset. If there were none, check its spelling.
    pub files_under_prefix: usize,
    pub at: DateTime<Utc>,
    pub principal: String,
    pub files_deleted: u64,
    pub bytes_deleted: u64,
    /// Old versions and delete markers.
    pub versions_deleted: u64,
    pub remaining_count: usize,
    /// The first 1,000 things that are left, each with its reason. Empty if nothing of the site was found afterwards.
    pub remaining: Vec<Remaining>,
    /// False if it stopped before the end.
    pub complete: bool,
}

impl Erasure<'_> {
    /// Adds to `remaining` whatever the source, the catalog and the store still have.
    pub(super) async fn look_again(
        &self,
        kept: &BTreeMap<String, String>,
        remaining: &mut BTreeMap<String, String>,
    ) -> Result<()> {
        let (scope, root) = (self.scope, &self.scope.environment.root);
        sources::refresh(scope).await?;
        let mut left = BTreeMap::new();
        let former = self.former_keys().await?;
        for (key, survey) in former.iter().zip(scope.store.survey(&former).await) {
            if survey.map_err(storage_error)?.measure.files > 0 {
                left.insert(key.to_string(), "a file is where one of its backups was");
            }
        }
        let (places, under) = (
            Vec::from_iter(former.iter().map(|key| root.locate(key))),
            self.prefix.as_ref().map(|prefix| root.locate(prefix)),
        );
        for (location, folder) in trash::moved_from(&scope.catalog, &places, under.as_deref()).await? {
            let reason = format!("it waits in a trash, under {}", root.shorten(&folder));
            remaining.insert(root.shorten(&location).into(), reason);
        }
        let files = self.files_under_prefix(remaining).await?;
        left.extend(files.iter().map(|key| (key.to_string(), "a file is under its prefix")));
        left.extend(
            self.entries().await?.iter().map(|entry| (entry.shown(root).into(), "it is still in the trash")),
        );
        left.extend(
            self.recorded()
                .await?
                .iter()
                .map(|location| (root.shorten(location).into(), "it is still recorded")),
        );
        remaining.extend(left.into_iter().map(|(location, what)| {
            let reason = kept.get(&location).map_or(what, String::as_str).to_owned();
            (location, reason)
        }));
        let rows = sources::row_copies::rows_of_site(scope, self.site).await?;
        remaining.extend(rows.into_iter().map(|row| (row, "the source still has this row".into())));
        Ok(())
    }
}
