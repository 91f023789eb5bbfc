//! Delivery of jobs through Redis, and the only module that knows apalis.
//!
//! A message is a hint that a job's row is worth looking at. apalis's worker receives it, and the handler takes
//! the job's lease in Postgres. The message is removed as it is received, and sent again if nobody takes the job,
//! so apalis's retries and acknowledgements stay unused.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use apalis::prelude::{Backend, Identity, Task, TaskBuilder, TaskId, WorkerBuilder, WorkerContext};
use apalis_core::backend::BackendConfig;
use apalis_core::backend::finalize::Ephemeral;
use apalis_redis::{Config, queries};
use futures::stream::{self, BoxStream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::jobs;
use super::server::Server;
use crate::Result;
use crate::catalog::Catalog;
use crate::protocol::job::Lane;
use crate::safety::upkeep;

/// The backlog stays in Postgres. A few thousand messages due at once break apalis's fetch script,
/// and a job cannot overtake those that are already in Redis.
const MAX_DEPTH: i64 = 32;

/// How often a receiver shows that it is alive.
const HEARTBEAT: Duration = Duration::from_secs(30);

/// A receiver that has been silent for this long was killed, and its registration is removed.
const STALE_RECEIVER_SECONDS: i64 = 3600;

/// How often an idle worker looks for a message.
pub const POLL: Duration = Duration::from_millis(50);

/// How long a worker waits after Postgres or Redis has failed it.
pub const RECOVERY: Duration = Duration::from_millis(500);

const UPKEEP_INTERVAL: Duration = Duration::from_secs(300);

#[derive(Debug, Serialize, Deserialize)]
pub struct Message {
    pub version: i32,
    pub job: Uuid,
}

#[derive(Clone)]
pub struct Queue {
    server: Arc<Server>,
    /// Wakes this process's idle worker when the process has sent a message.
    sent: Arc<Notify>,
}

fn config(lane: Lane) -> Config {
    Config::default().queue(format!("offcut:{lane}")).batch_size(1).lock_tasks(false).emit_events(false)
}

impl Queue {
    pub async fn connect(url: &str) -> Result<Self> {
        let queue = Self { server: Arc::new(Server::connect(url).await?), sent: Arc::default() };
        queue.depth(Lane::Manual).await?;
        Ok(queue)
    }

    /// How many messages wait in a lane.
    pub async fn depth(&self, lane: Lane) -> Result<i64> {
        let config = config(lane);
        let mut count = redis::pipe();
        count.llen(config.active_jobs_list()).zcard(config.scheduled_jobs_set());
        let (ready, scheduled): (i64, i64) = self.query(&count).await?;
        Ok(ready + scheduled)
    }

    pub(super) async fn query<T: redis::FromRedisValue>(&self, commands: &redis::Pipeline) -> Result<T> {
        commands
            .query_async(&mut self.server.connection().await?)
            .await
            .map_err(|error| self.server.failure(error))
    }

    /// Sends a message for each job that is owed one, while there is room.
    pub async fn dispatch(&self, catalog: &Catalog) -> Result<()> {
        for lane in Lane::BY_PRIORITY {
            let room = MAX_DEPTH - self.depth(lane).await?;
            if room <= 0 {
                continue;
            }
            let task = |(job, version, delivery): (Uuid, i32, i32)| {
                let message = serde_json::json!(Message { version, job }).to_string().into_bytes();
                // apalis re-parses an id that looks like a number, and drops one that it has seen.
                TaskBuilder::new(message)
                    .task_id(TaskId::from_string(format!("job-{job}-{delivery}")))
                    .build()
            };
            let tasks: Vec<_> = jobs::take_unsent(catalog, lane, room).await?.into_iter().map(task).collect();
            if !tasks.is_empty() {
                let mut connection = self.server.connection().await?;
                let pushed = queries::push_tasks(&mut connection, &config(lane), &tasks).await;
                pushed.map_err(|error| self.server.failure(error))?;
                self.sent.notify_one();
            }
        }
        Ok(())
    }

    /// Resends what was lost and trims what is finished, until told to stop. Schedulers and workers all do.
    pub async fn tend(&self, catalog: &Catalog, stop: &CancellationToken) {
        let tick = (catalog.lease() / 8).min(Duration::from_millis(500));
        let resending = repeat("resend jobs", tick, || self.dispatch(catalog));
        let trimming = repeat("trim the catalog", UPKEEP_INTERVAL, || upkeep::trim(catalog));
        stop.run_until_cancelled(futures::future::join(resending, trimming)).await;
    }

    /// Runs an apalis worker until told to stop, and then until the handlers under way have ended.
    pub async fn work<F>(
        &self,
        concurrency: usize,
        stop: &CancellationToken,
        handler: impl FnMut(Message) -> F + Send + 'static,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let tasks = stream::unfold(Vec::new(), |mut receivers| async move {
            Some((TaskBuilder::new(self.next_message(&mut receivers, stop).await?).build(), receivers))
        });
        let worker = WorkerBuilder::new("offcut").backend(Inbox { tasks: tasks.boxed(), concurrency });
        if let Err(error) = worker.build(handler).run().await {
            tracing::error!("The worker has ended: {error}");
        }
    }

    /// Waits for a message, through any fault of Redis. `None` once told to stop.
    async fn next_message(&self, receivers: &mut Vec<Receiver>, stop: &CancellationToken) -> Option<Message> {
        let mut failing = false;
        while !stop.is_cancelled() {
            let received = self.receive(receivers).await;
            let was_failing = std::mem::replace(&mut failing, received.is_err());
            match received {
                Ok(Some(message)) => return Some(message),
                Ok(None) => drop(tokio::time::timeout(POLL, self.sent.notified()).await),
                Err(error) => {
                    if !was_failing {
                        tracing::warn!("Cannot take jobs, and will keep trying: {error}");
                    }
                    self.close(receivers).await;
                    tokio::time::sleep(RECOVERY).await;
                }
            }
        }
        self.close(receivers).await;
        None
    }

    /// The message that waits in the most urgent lane. `receivers` holds one receiver for each lane, in that order.
    async fn receive(&self, receivers: &mut Vec<Receiver>) -> Result<Option<Message>> {
        for &lane in &Lane::BY_PRIORITY[receivers.len()..] {
            receivers.push(self.receiver(lane).await?);
        }
        for receiver in receivers {
            if let Some(message) = receiver.receive().await? {
                return Ok(Some(message));
            }
        }
        Ok(None)
    }

    /// Errors are ignored, since a later worker removes a registration that is left behind.
    async fn close(&self, receivers: &mut Vec<Receiver>) {
        futures::future::join_all(receivers.iter().map(|each| self.unregister(&each.config, &each.name)))
            .await;
        receivers.clear();
    }

    /// Registers a new receiver. A receiver is of no more use after any error.
    pub async fn receiver(&self, lane: Lane) -> Result<Receiver> {
        let config = config(lane);
        let mut stale = redis::pipe();
        stale.zrangebyscore(config.workers_set(), 0, chrono::Utc::now().timestamp() - STALE_RECEIVER_SECONDS);
        let (names,): (Vec<String>,) = self.query(&stale).await?;
        for name in names {
            self.unregister(&config, &WorkerContext::new(&name)).await?;
        }
        let name = WorkerContext::new(&format!("receiver-{}", Uuid::new_v4()));
        Ok(Receiver { queue: self.clone(), config, name, registered_at: None })
    }

    async fn unregister(&self, config: &Config, name: &WorkerContext) -> Result<()> {
        self.remove_fetched(config, name).await?;
        let mut commands = redis::pipe();
        self.query(commands.zrem(config.workers_set(), name.name()).del(config.worker_metadata_key(name)))
            .await
    }

    /// The ids are read from Redis, since apalis may have changed one, or failed to read its message.
    async fn remove_fetched(&self, config: &Config, name: &WorkerContext) -> Result<()> {
        let fetched = config.inflight_set_for(name);
        let (ids,): (Vec<String>,) = self.query(redis::pipe().smembers(&fetched)).await?;
        let mut remove = redis::pipe();
        for id in ids {
            remove.hdel(config.job_data_hash(), &id).del(format!("{}:{id}", config.job_meta_hash()));
        }
        self.query(remove.atomic().del(fetched)).await
    }
}

/// Runs a pass for ever, and logs only the first of a series of errors.
pub async fn repeat<F: Future<Output = Result<()>>>(
    what: &str,
    interval: Duration,
    mut pass: impl FnMut() -> F,
) {
    let mut failing = false;
    loop {
        match (pass().await, std::mem::take(&mut failing)) {
            (Err(error), was_failing) => {
                failing = true;
                if !was_failing {
                    tracing::warn!("Cannot {what}, and will keep trying: {error}");
                }
            }
            (Ok(()), true) => tracing::info!("Can {what} again"),
            (Ok(()), false) => {}
        }
        tokio::time::sleep(interval).await;
    }
}

pub struct Receiver {
    queue: Queue,
    config: Config,
    name: WorkerContext,
    registered_at: Option<Instant>,
}

impl Receiver {
    /// Takes the next message, if one waits. One that cannot be decoded is dropped.
    pub async fn receive(&mut self) -> Result<Option<Message>> {
        loop {
            // apalis's own registration would also write a key outside `offcut:`, which an account may not be allowed.
            if self.registered_at.is_none_or(|at| at.elapsed() > HEARTBEAT) {
                let (set, now) = (self.config.workers_set(), chrono::Utc::now().timestamp());
                self.queue.query::<()>(redis::pipe().zadd(set, self.name.name(), now)).await?;
                self.registered_at = Some(Instant::now());
            }
            let tasks =
                queries::fetch_next(&mut self.queue.server.connection().await?, &self.name, &self.config)
                    .await;
            let tasks = tasks.map_err(|error| self.queue.server.failure(error))?;
            let Some(task) = tasks.into_iter().next() else { return Ok(None) };
            self.queue.remove_fetched(&self.config, &self.name).await?;
            match serde_json::from_slice(&task.args) {
                Ok(message) => return Ok(Some(message)),
                Err(_) => {
                    tracing::warn!("Dropped a message that cannot be read. Its job, if any, is sent again")
                }
            }
        }
    }
}

/// Both lanes as one backend for apalis's worker. It never fails: given `RedisStorage` itself, the worker would
/// end at the first fault of Redis or unreadable message, and could not prefer one lane to the other.
struct Inbox<'a> {
    tasks: BoxStream<'a, Task<Message>>,
    concurrency: usize,
}

type Polled<T> = Poll<Result<T, Infallible>>;

impl Backend for Inbox<'_> {
    type Task = Task<Message>;
    type Error = Infallible;

    /// A full worker leaves messages in Redis for other workers. apalis asks again whenever a handler ends.
    fn poll_ready(&mut self, _: &mut Context<'_>, worker: &WorkerContext) -> Polled<()> {
        if worker.task_count() < self.concurrency { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        _: &WorkerContext,
    ) -> Poll<Option<Result<Self::Task, Infallible>>> {
        self.tasks.poll_next_unpin(cx).map(|task| task.map(Ok))
    }

    /// apalis closes a backend whose tasks have ended, but then waits until the worker is stopped too.
    fn poll_close(&mut self, _: &mut Context<'_>, worker: &WorkerContext) -> Polled<()> {
        let _ = worker.stop();
        Poll::Ready(Ok(()))
    }
}

impl BackendConfig for Inbox<'_> {
    type Args = Message;
    type Id = Uuid;
    type Kind = Ephemeral;
    type Config = ();
    type Layer = Identity;

    fn config(&self) -> &() {
        &()
    }

    fn middleware(&mut self, _: &mut WorkerContext) -> Identity {
        Identity::new()
    }
}
