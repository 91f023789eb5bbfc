//! How the syncs of one process wait for each other, so that a source that stalls cannot use up the process's
//! connections to the catalog.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use offcut_shared::catalog::Catalog;
use offcut_shared::records::mirror::Mirror;
use offcut_shared::records::source_parts::{self, BACKUPS};
use offcut_shared::records::sources::Source;
use offcut_shared::{Code, Error, Result};
use tokio::sync::{Mutex as AsyncMutex, Semaphore};

use super::definition::Definition;
use super::sync;
use crate::iceberg::Cache;

/// No sync takes longer than this, its wait for a turn included.
const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// Each sync holds a connection to the catalog, and an API server has three times this many.
static SYNCS: Semaphore = Semaphore::const_new(6);

/// The syncs of one source queue on this. It holds when and how the last one found the source unavailable.
type Queue = AsyncMutex<Option<(Instant, Error)>>;

/// The queues in which anyone waits, by the unique id of the source's environment.
static QUEUES: Mutex<BTreeMap<u128, Weak<Queue>>> = Mutex::new(BTreeMap::new());

fn queue_of(source: &Source) -> Arc<Queue> {
    let mut queues = QUEUES.lock().unwrap_or_else(PoisonError::into_inner);
    queues.retain(|_, queue| queue.strong_count() > 0);
    let entry = queues.entry(source.environment_uid.as_u128()).or_default();
    let queue = entry.upgrade().unwrap_or_default();
    *entry = Arc::downgrade(&queue);
    queue
}

/// Runs a sync when the process has room for it, and within the time limit.
pub(super) async fn limited<T>(syncing: BoxFuture<'_, Result<T>>) -> Result<T> {
    let admitted = async {
        let _permit = SYNCS.acquire().await;
        syncing.await
    };
    let late = |_| {
        Code::SourceUnavailable.error(format!("its sync took over {} minutes", TIME_LIMIT.as_secs() / 60))
    };
    tokio::time::timeout(TIME_LIMIT, admitted).await.map_err(late)?
}

/// Syncs a source, unless a sync that began after `asked_at` has. It fails if the source has lost every reference.
///
/// Whoever was waiting when a sync found the source unavailable fails with it, and does not wait as long again.
pub(super) async fn refresh(
    catalog: &Catalog,
    source: &Source,
    asked_at: DateTime<Utc>,
    cache: Cache,
) -> Result<()> {
    let (queue, arrived) = (queue_of(source), Instant::now());
    let mut failure = queue.lock().await;
    if let Some((_, error)) = failure.as_ref().filter(|(ended, _)| *ended > arrived) {
        return Err(error.clone());
    }
    let syncing = async {
        if source.read_at >= asked_at {
            return Ok(());
        }
        let Some(mirror) = Mirror::refresh(catalog, source.environment_id, asked_at).await? else {
            return Ok(());
        };
        // The source may have been set again while this waited its turn.
        let definition = Definition::stored(&mirror.definition)?;
        sync::sync(mirror, &definition, cache).await.map(drop).map_err(|fault| fault.error)
    };
    let synced = limited(Box::pin(syncing)).await;
    let unavailable = synced.as_ref().err().filter(|error| error.code == Code::SourceUnavailable);
    *failure = unavailable.map(|error| (Instant::now(), error.clone()));
    drop(failure);
    synced?;

    let mut parts = source_parts::of(&mut *catalog.connection().await?, source.environment_id).await?;
    parts.retain(|part| part.number != BACKUPS);
    if parts.iter().all(|part| part.located == 0) && parts.iter().any(|part| part.fall().is_some()) {
        return Err(
            Code::ReferencesVanished.error_in(&source.environment, "it had references and now has none")
        );
    }
    Ok(())
}
