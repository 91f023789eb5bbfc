//! The record sweep: nominates what is due in one page, and chains the job that deletes it.

use offcut_shared::{
    Result,
    catalog::{
        deletions,
        jobs::{self, Work},
        leases::Lease,
    },
};

use crate::{
    planner::{Page, Purpose, backups::Draft, tables},
    scope::Scope,
};

pub(super) async fn sites(scope: &Scope, lease: &Lease, ids: &[i64]) -> Result<()> {
    let mut draft = Draft::of(scope, ids).await?;
    let passing_trouble = draft.prove(scope).await;
    if let Some(error) = passing_trouble.filter(|_| !lease.is_last_attempt()) {
        return Err(error.into());
    }
    nominate(scope, lease, draft.into_page(scope)).await
}

pub(super) async fn tables(scope: &Scope, lease: &Lease, ids: &[i64]) -> Result<()> {
    nominate(scope, lease, tables::page(scope, ids).await?).await
}

async fn nominate(scope: &Scope, lease: &Lease, mut page: Page) -> Result<()> {
    super::log(&page.findings);
    page.check(scope, Purpose::Sweep).await?;
    let nominations = Vec::from_iter(page.items.iter().filter_map(|item| item.nomination.as_ref()));
    let mut tx = lease.begin().await?;
    if !nominations.is_empty() {
        let delete = lease.job.then(Work::Delete, 0);
        deletions::nominate(&mut tx, &delete, &nominations).await?;
        jobs::add(&mut tx, &[delete]).await?;
    }
    super::finish(tx, lease, &page.findings, None).await
}
