//! Backup records.

use std::io::Read;

use offcut_rules::time::TimeFormat;
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::protocol::record::NewBackup;
use offcut_shared::records::backups::{self, Backup, Recorded, Recorder};
use offcut_shared::{Code, Result};
use serde::{Deserialize, Serialize};

use crate::import::{BackupRow, Batches, Doubts, backup_rows, nothing_imported};
use crate::operations::Operations;

/// The status of a backup whose caller gives none.
pub const DEFAULT_STATUS: &str = "done";

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Imported {
    #[serde(flatten)]
    pub recorded: Recorded,
    /// The columns and statuses that may have been misread.
    pub warnings: Vec<String>,
}

impl Operations {
    pub async fn backups(&self, env: &str, site: Option<&str>, cursor: &Cursor) -> Result<Page<Backup>> {
        backups::list(&self.catalog, &self.environment(env).await?, site, cursor).await
    }

    pub async fn add_backup(&self, env: &str, backup: NewBackup) -> Result<Backup> {
        self.recorder(env).await?.commit_one(&self.principal, backup).await
    }

    /// Records every batch or none.
    pub async fn add_backups(&self, env: &str, batches: Vec<Vec<NewBackup>>) -> Result<Recorded> {
        let mut recorder = self.recorder(env).await?;
        for batch in batches {
            recorder.add(batch).await?;
        }
        recorder.commit(&self.principal).await
    }

    /// Records every row of CSV or JSON Lines, or none. `policy` is for the rows that name no policy.
    pub async fn import_backups(
        &self,
        env: &str,
        input: impl Read + Send + 'static,
        times: TimeFormat,
        policy: Option<String>,
    ) -> Result<Imported> {
        let new = |BackupRow {
                       line, site, location, taken_at, policy: own, status, bytes, links, ..
                   }| {
            let (policy, status) = (own.or_else(|| policy.clone()), status.unwrap_or(DEFAULT_STATUS.into()));
            NewBackup { line: Some(line), site, location, taken_at, policy, status, bytes, links }
        };
        let (mut recorder, mut doubts) = (self.recorder(env).await?, Doubts::default());
        let mut batches = Batches::read(move || backup_rows(input, times));
        while let Some(rows) = batches.next().await? {
            rows.iter().for_each(|row| doubts.note(row));
            recorder.add(rows.into_iter().map(new).collect()).await.map_err(nothing_imported)?;
        }
        let recorded = recorder.commit(&self.principal).await.map_err(|error| match error.code {
            Code::InvalidParent => error.during("nothing was imported"),
            _ => error,
        })?;
        Ok(Imported { recorded, warnings: doubts.warnings() })
    }

    pub async fn remove_backup(&self, env: &str, location: &str) -> Result<Backup> {
        backups::remove(&self.catalog, &self.principal, &self.environment(env).await?, location).await
    }

    async fn recorder(&self, env: &str) -> Result<Recorder> {
        let recorder = Recorder::begin(&self.catalog, &self.environment(env).await?).await?;
        let Some(token) = &self.token else { return Ok(recorder) };
        recorder.on_behalf_of(token).await
    }
}
