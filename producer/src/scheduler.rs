//! The scheduler. Any number may run at once, with no leader: a slot's run has one id, and Postgres keeps one.

use std::time::Duration;

use offcut_shared::catalog::Catalog;
use offcut_shared::queue::delivery::{POLL, Queue, repeat};
use offcut_shared::queue::heartbeats::{self, Service};
use offcut_shared::queue::{requests, runs};
use offcut_shared::records::environments;
use offcut_shared::{Result, folding};
use tokio_util::sync::CancellationToken;

use crate::intake;

/// Schedules go down to seconds.
const TICK: Duration = Duration::from_millis(250);

/// How often it looks for an environment whose history is due to be folded.
const FOLDING_TICK: Duration = Duration::from_secs(60);

/// Environments in one transaction. Their settings cannot change until it ends.
const BATCH: usize = 500;

/// Schedules runs, takes requests, publishes events, folds history and resends jobs, until told to stop.
pub async fn serve(catalog: &Catalog, queue: &Queue, stop: &CancellationToken) {
    let scheduling = repeat("schedule runs", TICK, || async {
        let started = schedule_due(catalog).await? + requests::start_waiting(catalog).await?;
        if started > 0 { queue.dispatch(catalog).await } else { Ok(()) }
    });
    let taking = repeat("take requests", POLL, || intake::take_requests(catalog, queue));
    let publishing = repeat("publish events", TICK, || queue.publish_events(catalog));
    let folding = repeat("fold history", FOLDING_TICK, || folding::fold_due(catalog));
    let working = async { tokio::join!(scheduling, taking, publishing, folding) };
    let beating = heartbeats::beat(catalog, Service::Scheduler, stop);
    tokio::join!(stop.run_until_cancelled(working), queue.tend(catalog, stop), beating);
}

/// Makes one run for each environment whose slot has come, for the latest slot that it missed. Counts them.
pub async fn schedule_due(catalog: &Catalog) -> Result<usize> {
    let mut made = 0;
    loop {
        let mut tx = catalog.begin().await?;
        let (now, due) = environments::take_due(&mut tx, BATCH as i64).await?;
        if due.is_empty() {
            tx.commit().await?;
            return Ok(made);
        }
        let (mut slots, mut next_slots) = (Vec::new(), Vec::new());
        for environment in &due {
            let schedule = environment.parsed_schedule()?;
            let latest = schedule.as_ref().and_then(|schedule| schedule.latest(now));
            slots.extend(latest.max(environment.next_slot).map(|slot| (environment, slot)));
            next_slots.push((environment.id, schedule.and_then(|schedule| schedule.next_after(now))));
        }
        made += runs::schedule(&mut tx, &slots).await?;
        environments::set_next_slots(&mut tx, &next_slots).await?;
        tx.commit().await?;
        for (environment, slot) in slots {
            tracing::info!(environment = environment.name, "Scheduled the run for {}", slot.format("%FT%TZ"));
        }
        if due.len() < BATCH {
            return Ok(made);
        }
    }
}
