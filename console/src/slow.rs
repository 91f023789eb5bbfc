//! The parts of pages that may take long, such as a plan. Each is worked out on a thread of its own, and until
//! that ends its page shows the progress and asks again.
//!
//! A part belongs to one session, and is handed over once. It only reads, so dropping it at any point is safe.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use maud::Markup;
use offcut_shared::{Code, Result};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

/// How long a request waits for a part before it answers with the progress.
const PATIENCE: Duration = Duration::from_millis(150);
/// A part that nobody has asked about for this long is dropped. A hidden tab may ask only once a minute.
const ABANDONED: Duration = Duration::from_secs(90);
/// A person who opens a page anew is not given a finished part that was last asked about longer ago than this.
const FRESH: Duration = Duration::from_secs(5);
/// Past this many parts of one session, the one that was asked about longest ago is dropped.
const MAX_OF_SESSION: usize = 3;
/// Past this many unfinished parts, a new one starts only when its page asks again and there is room. This leaves some
/// of the server's 18 connections to the catalog for the API and for pausing.
const MAX_UNFINISHED: usize = 12;

/// How many of how many steps are done. Both are zero until that is known.
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<(usize, usize)>>);

impl Progress {
    pub fn set(&self, done: usize, steps: usize) {
        *locked(&self.0) = (done, steps);
    }
}

pub enum Answer {
    Finished(Result<Markup>),
    Working { done: usize, steps: usize },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PartKey {
    pub session: [u8; 32],
    pub name: String,
}

type Outcome = watch::Receiver<Option<Result<Markup>>>;
pub type Work<'a> = Box<dyn FnOnce(Progress) -> BoxFuture<'static, Result<Markup>> + Send + 'a>;

struct Part {
    progress: Progress,
    outcome: Outcome,
    asked_at: Instant,
    task: JoinHandle<()>,
    /// Dropping the part stops its task.
    _stopper: DropGuard,
}

#[derive(Clone)]
pub struct SlowParts {
    parts: Arc<Mutex<HashMap<PartKey, Part>>>,
    stop: CancellationToken,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl SlowParts {
    /// Also starts the task that drops abandoned parts.
    pub fn new(stop: CancellationToken) -> Self {
        let all = Self { parts: Arc::default(), stop: stop.clone() };
        let watched = all.parts.clone();
        tokio::spawn(async move {
            while stop.run_until_cancelled(tokio::time::sleep(FRESH)).await.is_some() {
                locked(&watched).retain(|_, part| part.asked_at.elapsed() < ABANDONED);
            }
        });
        all
    }

    /// Starts the part unless it is under way, and waits a moment for it.
    pub async fn ask(&self, key: PartKey, is_poll: bool, work: Work<'_>) -> Answer {
        let Some((progress, mut outcome)) = self.find_or_start(&key, is_poll, work) else {
            return Answer::Working { done: 0, steps: 0 };
        };
        let waiting = async { outcome.wait_for(Option::is_some).await.ok().and_then(|found| found.clone()) };
        if let Ok(result) = tokio::time::timeout(PATIENCE, waiting).await {
            let mut parts = locked(&self.parts);
            let is_listed = parts.get(&key).is_some_and(|part| part.outcome.same_channel(&outcome));
            if is_listed {
                parts.remove(&key);
            }
            // A task that ends with no result has panicked, unless it was dropped or the server is stopping.
            let panicked = || Err(Code::Internal.error("this part of the page failed: see the server's log"));
            if let Some(result) = result.or_else(|| (is_listed && !self.stop.is_cancelled()).then(panicked)) {
                return Answer::Finished(result);
            }
        }
        let (done, steps) = *locked(&progress.0);
        Answer::Working { done, steps }
    }

    fn find_or_start(&self, key: &PartKey, is_poll: bool, work: Work<'_>) -> Option<(Progress, Outcome)> {
        let mut parts = locked(&self.parts);
        if let Some(part) = parts.get_mut(key)
            && (is_poll || !part.task.is_finished() || part.asked_at.elapsed() < FRESH)
        {
            part.asked_at = Instant::now();
            return Some((part.progress.clone(), part.outcome.clone()));
        }
        parts.remove(key);
        let own = Vec::from_iter(parts.iter().filter(|(other, _)| other.session == key.session));
        let oldest = own.iter().min_by_key(|(_, part)| part.asked_at).map(|(other, _)| (*other).clone());
        if let Some(oldest) = oldest.filter(|_| own.len() >= MAX_OF_SESSION) {
            parts.remove(&oldest);
        }
        if parts.values().filter(|part| !part.task.is_finished()).count() >= MAX_UNFINISHED {
            return None;
        }
        let (progress, (sender, outcome)) = (Progress::default(), watch::channel(None));
        let stop = self.stop.child_token();
        let work = stop.clone().run_until_cancelled_owned(work(progress.clone()));
        // A plan computes for long stretches, which on the server's own threads would hold up other requests.
        let task = tokio::task::spawn_blocking(move || {
            sender.send_replace(Handle::current().block_on(work));
        });
        let (asked_at, _stopper) = (Instant::now(), stop.drop_guard());
        let part = Part { progress: progress.clone(), outcome: outcome.clone(), asked_at, task, _stopper };
        parts.insert(key.clone(), part);
        Some((progress, outcome))
    }

    /// Drops a session's parts, so that it is not shown what was worked out before it changed something.
    pub fn forget(&self, session: [u8; 32]) {
        locked(&self.parts).retain(|key, _| key.session != session);
    }
}
