//! The processes, and the faults that strike them and their servers.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::Utc;
use rand::prelude::*;
use rustix::process::Signal;
use tokio::task::JoinSet;
use tokio::time::sleep;
use uuid::Uuid;

use super::mishaps::{self, Mishaps};
use super::stage::{ENVIRONMENTS, LEASE_SECONDS, Stage, TRASHING, delete_orphans};
use super::{faults_in, setting};
use crate::harness::instance::{Running, eventually};
use crate::harness::messages::{LANES, Messages, message};
use crate::harness::proxy::{Fate, Request};
use crate::harness::servers::fresh_name;

/// Long enough for another worker to take the job over.
const FREEZE: Duration = Duration::from_millis(LEASE_SECONDS * 1000 + 1200);

/// How long a fault waits for a deletion to start, so as to strike in the middle of one.
const AIM: Duration = Duration::from_millis(400);

#[derive(Debug, Clone, Copy)]
enum Fault {
    KillWorker,
    StopWorker,
    FreezeWorker,
    KillScheduler,
    KillCall,
    FreezeCall,
    EmptyRedis,
    RestartRedis,
    RestartPostgres,
    CutConnections,
    DuplicateMessages,
    CorruptMessages,
    CopyCatalog,
    SnapshotCatalog,
    RestoreCatalog,
    EmptySource,
    HalfRestoreSource,
    SwapRoot,
    TruncateKeepers,
    Store(StoreFault),
}

#[derive(Debug, Clone, Copy)]
enum StoreFault {
    ServerError,
    SlowDown,
    Stall,
    CutOffListing,
    LoseReply,
    FailKey,
}

impl Fault {
    /// Every fault, in a random order. Those that take under a second come `CAMPAIGN_QUICK` times each.
    fn deck(on_disk: bool, random: &mut StdRng) -> Vec<Self> {
        use {Fault::*, StoreFault::*};
        let mut quick = vec![KillWorker, KillWorker, StopWorker, KillScheduler, KillCall, CutConnections];
        quick.extend([EmptyRedis, RestartRedis, DuplicateMessages, CorruptMessages]);
        let mut deck = vec![FreezeWorker, FreezeCall, RestartPostgres];
        deck.extend([CopyCatalog, SnapshotCatalog, RestoreCatalog]);
        deck.extend([EmptySource, HalfRestoreSource, TruncateKeepers]);
        if on_disk {
            deck.push(SwapRoot);
        } else {
            quick.extend([ServerError, SlowDown, Stall, CutOffListing, LoseReply, FailKey].map(Store));
        }
        deck.extend(quick.repeat(setting("CAMPAIGN_QUICK", 1) as usize));
        deck.shuffle(random);
        deck
    }
}

impl StoreFault {
    /// `None` if it does not apply to such a request.
    fn fate(self, request: &Request, random: &mut StdRng) -> Option<Fate> {
        match self {
            Self::ServerError => Some(Fate::error(500, "InternalError")),
            Self::SlowDown => Some(Fate::slow_down()),
            Self::Stall => Some(Fate::Stall),
            Self::CutOffListing => request.is_listing().then_some(Fate::CutOff),
            Self::LoseReply => request.is_delete().then_some(Fate::LoseReply),
            Self::FailKey => request.is_bulk_delete().then(|| {
                let key = request.deleted_keys().choose(random).cloned();
                Fate::FailKeys(Vec::from_iter(key), ["AccessDenied", "InternalError"].choose(random).unwrap())
            }),
        }
    }
}

/// A fault that waits in the proxy. It counts once, when it strikes its first request.
struct Armed {
    fault: StoreFault,
    requests: u32,
    has_struck: bool,
}

pub struct Saboteur<'a> {
    stage: &'a Stage,
    pub mishaps: Mishaps<'a>,
    random: StdRng,
    workers: Vec<Running>,
    schedulers: Vec<Running>,
    /// Deletions of orphaned locations.
    calls: Vec<Running>,
    frozen_workers: JoinSet<Running>,
    frozen_calls: JoinSet<Running>,
    armed: Arc<Mutex<VecDeque<Armed>>>,
}

impl<'a> Saboteur<'a> {
    pub async fn start(stage: &'a Stage, mishaps: Mishaps<'a>) -> Self {
        let (workers, schedulers, calls, frozen_workers, frozen_calls, armed) = Default::default();
        let random = StdRng::seed_from_u64(stage.seed * 100);
        let mut this =
            Self { stage, mishaps, random, workers, schedulers, calls, frozen_workers, frozen_calls, armed };
        this.man_proxy();
        this.staff().await;
        this
    }

    fn man_proxy(&mut self) {
        let Some(proxy) = &self.stage.proxy else { return };
        let (armed, history) = (self.armed.clone(), self.stage.history.clone());
        let random = Mutex::new(StdRng::seed_from_u64(self.random.random()));
        proxy.decide(move |request| {
            let (mut armed, random) = (armed.lock().unwrap(), &mut *random.lock().unwrap());
            let fate = armed.iter_mut().find_map(|armed| {
                let fate = armed.fault.fate(&request, random)?;
                if !std::mem::replace(&mut armed.has_struck, true) {
                    history.note(&format!("fault: {:?}", armed.fault), &request.uri.to_string());
                }
                armed.requests -= 1;
                Some(fate)
            });
            armed.retain(|armed| armed.requests > 0);
            // A real store's delay, in which other faults find the request under way.
            let delay =
                Duration::from_millis(if request.is_delete() { random.random_range(0..250) } else { 0 });
            async move {
                sleep(delay).await;
                fate.unwrap_or(Fate::Pass)
            }
        });
    }

    /// Brings the processes back up to two workers, two schedulers and a call.
    async fn staff(&mut self) {
        let offcut = &self.stage.offcut;
        self.workers.extend(self.frozen_workers.try_join_next().map(Result::unwrap));
        self.calls.extend(self.frozen_calls.try_join_next().map(Result::unwrap));
        self.assert_all_alive();
        while self.workers.len() + self.frozen_workers.len() < 2 {
            self.workers.push(offcut.service("worker").await);
        }
        while self.schedulers.len() < 2 {
            self.schedulers.push(offcut.service("scheduler").await);
        }
        self.calls.retain_mut(|call| {
            assert!(!call.log().contains("panicked"), "{}", call.log());
            call.is_alive()
        });
        if self.calls.is_empty() {
            let environment = ENVIRONMENTS.into_iter().chain([TRASHING]).choose(&mut self.random).unwrap();
            self.calls.push(offcut.spawn(&delete_orphans(environment)));
        }
    }

    pub fn assert_all_alive(&mut self) {
        for service in self.workers.iter_mut().chain(&mut self.schedulers) {
            assert_eq!(service.exit_status(), None, "a service ended by itself: {}", service.log());
            assert!(!service.log().contains("panicked"), "{}", service.log());
        }
    }

    /// Injects at least so many faults, then leaves everything running and at peace.
    pub async fn strike(&mut self, faults: u64) {
        let (stage, mut deck) = (self.stage, Vec::new());
        while faults_in(&stage.history.tally()) < faults {
            if deck.is_empty() {
                deck = Fault::deck(stage.proxy.is_none(), &mut self.random);
            }
            sleep(Duration::from_millis(self.random.random_range(0..400))).await;
            self.staff().await;
            let fault = deck.pop().unwrap();
            let mid_deletion = !matches!(fault, Fault::Store(_)) && self.aim().await;
            if self.inject(fault).await {
                stage.history.note(&format!("fault: {fault:?}"), "");
                stage.history.count("faults that found a deletion started", mid_deletion.into());
            }
        }
        self.armed.lock().unwrap().clear();
        self.wait_for_thaw().await;
        self.staff().await;
    }

    async fn wait_for_thaw(&mut self) {
        self.workers.extend(std::mem::take(&mut self.frozen_workers).join_all().await);
        self.calls.extend(std::mem::take(&mut self.frozen_calls).join_all().await);
    }

    /// Kills every process, restores a dump over the catalog, and starts them again before anyone has adopted it.
    async fn restore_catalog(&mut self) {
        self.wait_for_thaw().await;
        let (stage, _alone) = (self.stage, self.stage.postgres.write().await);
        for mut process in self.workers.drain(..).chain(self.schedulers.drain(..)).chain(self.calls.drain(..))
        {
            if process.is_alive() {
                process.kill().await;
            }
        }
        cut_connections(stage).await;
        mishaps::restore_catalog(stage).await;
        self.staff().await;
        mishaps::adopt_catalog(stage).await;
    }

    async fn aim(&self) -> bool {
        let (began, started) = (Instant::now(), "SELECT id FROM deletions WHERE state = 'started'");
        while began.elapsed() < AIM {
            if !self.stage.select::<i64>(started).await.is_empty() {
                return true;
            }
            sleep(Duration::from_millis(15)).await;
        }
        false
    }

    /// False if it has not struck: it found no victim, or waits for a request.
    async fn inject(&mut self, fault: Fault) -> bool {
        let Self { stage, random, .. } = self;
        let messages = Messages::of(&stage.offcut);
        let victims = match fault {
            Fault::KillScheduler => &mut self.schedulers,
            Fault::KillCall | Fault::FreezeCall => &mut self.calls,
            _ => &mut self.workers,
        };
        let mut victim = || {
            let at = (0..victims.len()).filter(|&at| victims[at].is_alive()).choose(random)?;
            Some(victims.swap_remove(at))
        };
        match fault {
            Fault::KillWorker | Fault::KillScheduler | Fault::KillCall => {
                let Some(mut victim) = victim() else { return false };
                victim.kill().await;
            }
            Fault::StopWorker => {
                let Some(mut victim) = victim() else { return false };
                victim.signal(Signal::TERM);
                assert_eq!(victim.wait().await, Some(0), "{}", victim.log());
            }
            Fault::FreezeWorker | Fault::FreezeCall => {
                let Some(victim) = victim() else { return false };
                victim.signal(Signal::STOP);
                stage.freezes.lock().unwrap().push((Utc::now(), Utc::now() + FREEZE));
                let is_call = matches!(fault, Fault::FreezeCall);
                (if is_call { &mut self.frozen_calls } else { &mut self.frozen_workers }).spawn(async {
                    sleep(FREEZE).await;
                    victim.signal(Signal::CONT);
                    victim
                });
            }
            Fault::EmptyRedis => messages.ask(&["FLUSHALL"]),
            Fault::RestartRedis => stage.offcut.redis().lock().unwrap().restart().unwrap(),
            Fault::RestartPostgres => stage.postgres.write().await.server.restart().unwrap(),
            Fault::CutConnections => {
                let _alone = stage.postgres.write().await;
                cut_connections(stage).await;
            }
            Fault::CopyCatalog => self.mishaps.copy_catalog().await,
            Fault::SnapshotCatalog => self.mishaps.snapshot_catalog(random).await,
            Fault::RestoreCatalog => self.restore_catalog().await,
            Fault::EmptySource => self.mishaps.empty_source(random).await,
            Fault::HalfRestoreSource => self.mishaps.half_restore_source(random).await,
            Fault::SwapRoot => self.mishaps.swap_root().await,
            Fault::TruncateKeepers => self.mishaps.truncate_keepers(random).await,
            Fault::DuplicateMessages => {
                let jobs = stage.select::<Uuid>("SELECT id FROM jobs").await;
                for (job, lane) in jobs.iter().flat_map(|&job| LANES.map(|lane| (job, lane))) {
                    messages.push(lane, &fresh_name(), &message(1, job));
                }
                return !jobs.is_empty();
            }
            Fault::CorruptMessages => corrupt(&messages, random),
            Fault::Store(fault) => {
                // Six in a row use up a request's retries.
                let requests =
                    if matches!(fault, StoreFault::Stall) { 1 } else { random.random_range(1..=6) };
                self.armed.lock().unwrap().push_back(Armed { fault, requests, has_struck: false });
                return false;
            }
        }
        true
    }
}

/// The caller keeps the writers out.
async fn cut_connections(stage: &Stage) {
    let others =
        "SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
    let mut own = stage.catalog.connection().await.unwrap();
    let cut: Vec<i32> = sqlx::query_scalar(others).fetch_all(&mut *own).await.unwrap();
    let terminate = sqlx::query("SELECT pg_terminate_backend(pid) FROM unnest($1::int[]) pid");
    terminate.bind(&cut).execute(&mut *own).await.unwrap();
    eventually("the connections have ended", async || {
        let left: Vec<i32> = sqlx::query_scalar(others).fetch_all(&mut *own).await.unwrap();
        left.iter().all(|pid| !cut.contains(pid)).then_some(())
    })
    .await;
}

/// Garbles the messages that wait, and adds one that is broken in some other way.
fn corrupt(messages: &Messages, random: &mut StdRng) {
    for lane in LANES {
        for id in messages.stored(lane) {
            messages.ask::<()>(&["HSET", &format!("{lane}:data"), &id, r#"{"version":1,"jo"#]);
        }
    }
    let (lane, id, no_job) = (LANES.choose(random).unwrap(), fresh_name(), Uuid::from_u128(random.random()));
    match random.random_range(0..4) {
        0 => messages.push(lane, &id, &random.random::<[u8; 24]>()),
        1 => messages.push(lane, &id, &message(1, no_job)),
        2 => messages.push(lane, &id, &message(2, no_job)),
        _ => messages.push_torn(lane, &id),
    }
}
