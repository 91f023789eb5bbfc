//! The scan: measures an environment, counts what nothing owns, and looks for what is kept. It deletes nothing.

use std::collections::HashMap;

use futures::{FutureExt, StreamExt};
use offcut_rules::layout::table_directory;
use offcut_rules::location::readings;
use offcut_shared::Result;
use offcut_shared::monitoring::scans::{self, Scan};
use offcut_shared::monitoring::stops::Stops;
use offcut_shared::protocol::job::Subject;
use offcut_shared::queue::progress::{self, Findings};
use offcut_shared::queue::runs::Run;
use offcut_shared::safety::leases::Lease;
use offcut_shared::safety::protections;
use offcut_storage::{File, Hidden, StorageError};

use crate::cleanups::backups::ExpiredBackups;
use crate::cleanups::leftovers::ORPHANS;
use crate::executor::{BATCH, Cleanup, Depth};
use crate::keepers::{self, Lookout, Shortfall};
use crate::planner::{self, screen};
use crate::scope::{Scope, storage_error};
use crate::unreferenced;

pub(super) async fn scan(scope: &Scope, lease: &Lease, run: &Run) -> Result<()> {
    // A run of some sites does not list the whole root.
    let (sites, listed) = if run.sites.is_empty() {
        let mut lookout = Lookout::load(scope).await?;
        let mut hidden = Scan::default();
        let ((scan, unreadable), ()) = futures::try_join!(
            list(scope, lease, &mut lookout).boxed(),
            measure_hidden(scope, &mut hidden).boxed()
        )?;
        let Scan { old_versions, old_version_bytes, old_version_classes, .. } = hidden;
        let Scan { unfinished_uploads, unfinished_upload_bytes, .. } = hidden;
        let scan = Scan {
            old_versions,
            old_version_bytes,
            old_version_classes,
            unfinished_uploads,
            unfinished_upload_bytes,
            ..scan
        };
        let listed = (scan, unreadable);
        (lookout.sites_in_doubt(), Some((listed, Stops::find(&scope.catalog, &scope.environment).await?)))
    } else {
        (ExpiredBackups.subjects(scope, &run.sites).await?, None)
    };
    let Shortfall { missing, suspect, mut warnings } = keepers::look(scope, sites).await?;
    warnings.retain(|warning| !run.warnings.contains(warning));
    let findings = Findings { warnings, failures: Vec::new() };
    planner::log(&findings);

    let mut tx = lease.begin().await?;
    if let Some(((scan, unreadable), stops)) = listed {
        stops.announce(&mut tx, &scope.environment).await?;
        scans::record(&mut tx, &lease.job, &scan).await?;
        progress::note_unreadable(&mut tx, &lease.job, &unreadable).await?;
    }
    progress::note_keepers(&mut tx, &lease.job, missing, suspect).await?;
    super::finish(tx, lease, &findings, None).await
}

/// Lists the whole root, and gives its measures with the reasons why parts of it could not be read.
async fn list(scope: &Scope, lease: &Lease, lookout: &mut Lookout) -> Result<(Scan, Vec<String>)> {
    let mut scan = Scan { at: scope.catalog.now().await?, complete: true, ..Scan::default() };
    let (mut directories, mut unreadable) = (HashMap::<String, i64>::new(), Vec::new());
    // The census of the search counts the files under its prefix.
    let searched = unreferenced::terms(scope).await?.map(|terms| terms.prefix);
    let mut pages = scope.store.files("");
    while let Some(page) = pages.next().await {
        let files = match page {
            Ok(files) => files,
            Err(error) if error.is_transient() && !lease.is_last_attempt() => {
                return Err(storage_error(error));
            }
            Err(error) => {
                scan.complete = false;
                tracing::warn!(target: "findings", "the scan is incomplete: {error}");
                unreadable.push(error.to_string());
                continue;
            }
        };
        let mut loose = Vec::new();
        for file in files {
            lookout.see(&file);
            (scan.files, scan.bytes) = (scan.files + 1, scan.bytes.saturating_add_unsigned(file.bytes));
            if let Some(class) = &file.class {
                let bytes = scan.classes.entry(class.clone()).or_default();
                *bytes = bytes.saturating_add_unsigned(file.bytes);
            }
            match table_directory(file.key.as_str()) {
                Some(directory) => *directories.entry(directory.into()).or_default() += file.bytes as i64,
                None if searched.as_ref().is_some_and(|prefix| file.key.as_str().starts_with(prefix)) => {}
                None => loose.push(file),
            }
        }
        count_unrecorded(scope, &loose, &mut scan).await?;
    }
    let (keys, sizes): (Vec<_>, Vec<_>) =
        directories.into_iter().map(|(key, bytes)| (Subject::Key(key), bytes)).unzip();
    for (keys, sizes) in keys.chunks(BATCH).zip(sizes.chunks(BATCH)) {
        let mut section = ORPHANS.plan(scope, keys, Depth::Preview).await?;
        screen::check(scope, &mut section, Depth::Preview).await?;
        for (_, bytes) in section.items.iter().zip(sizes).filter(|(item, _)| !item.is_owned()) {
            scan.orphaned_directories += 1;
            scan.orphaned_bytes = scan.orphaned_bytes.saturating_add(*bytes);
        }
    }
    log(&scope.environment.name, &scan);
    Ok((scan, unreadable))
}

/// Measures what is billed and no listing shows. The rights for this are optional, so a refusal is no finding.
async fn measure_hidden(scope: &Scope, scan: &mut Scan) -> Result<()> {
    let known = |hidden: Result<Hidden, StorageError>| {
        hidden.inspect_err(|error| tracing::debug!("Not measured: {error}")).ok()
    };
    let (retention, uploads) = futures::join!(scope.store.retention_settings(), scope.store.hidden_uploads());
    if let Some(Hidden { count, bytes, .. }) = known(uploads) {
        (scan.unfinished_uploads, scan.unfinished_upload_bytes) = (Some(count as i64), Some(bytes as i64));
    }
    if retention.is_versioned() {
        if let Some(Hidden { count, bytes, classes }) = known(scope.store.hidden_versions().await) {
            (scan.old_versions, scan.old_version_bytes) = (Some(count as i64), Some(bytes as i64));
            scan.old_version_classes = classes;
        }
    } else if let Some(period) = retention.soft_delete {
        scans::note_soft_delete(&scope.catalog, scope.environment.id, period).await?;
    }
    Ok(())
}

async fn count_unrecorded(scope: &Scope, files: &[File], scan: &mut Scan) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let read = Vec::from_iter(files.iter().map(|file| readings(&scope.environment.root.locate(&file.key))));
    for (file, _) in files
        .iter()
        .zip(protections::unaccounted(&scope.catalog, &scope.root, &read).await?)
        .filter(|pair| pair.1)
    {
        scan.unrecorded_files += 1;
        scan.unrecorded_bytes = scan.unrecorded_bytes.saturating_add_unsigned(file.bytes);
    }
    Ok(())
}

fn log(environment: &str, scan: &Scan) {
    if scan.orphaned_directories > 0 {
        tracing::warn!(
            "{} table directories under managed/ in the storage of environment {environment} have no location record",
            scan.orphaned_directories
        );
    }
    if scan.unrecorded_files > 0 {
        tracing::info!(
            "{} files in the storage of environment {environment} have no record",
            scan.unrecorded_files
        );
    }
}
