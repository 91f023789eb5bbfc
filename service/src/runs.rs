//! Starting, following and steering runs.

use std::time::{Duration, Instant};

use offcut_consumer::worker;
use offcut_producer::request;
use offcut_shared::monitoring::scans::{self, Scan};
use offcut_shared::protocol::paging::{Cursor, Page};
use offcut_shared::queue::runs::{self, Run};
use offcut_shared::{Code, Error, Result};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::operations::{CONCURRENCY, Operations};

pub use offcut_producer::request::Request;

/// The shortest pause between two looks at a run. It grows to ten times this for a long run.
const POLL: Duration = Duration::from_millis(50);

/// Reads a run again and again, until it has ended or is held.
pub async fn follow<F: Future<Output = Result<Run>>>(
    mut run: Run,
    read: impl Fn() -> F,
    mut progress: impl FnMut(&Run),
) -> Result<Run> {
    let began = Instant::now();
    while run.state.is_active() {
        tokio::time::sleep((began.elapsed() / 50).clamp(POLL, POLL * 10)).await;
        run = read().await?;
        progress(&run);
    }
    Ok(run)
}

impl Operations {
    pub async fn start_run(&self, env: &str, request: Request) -> Result<Run> {
        let run =
            request::start(&self.catalog, &self.principal, &self.environment(env).await?, request).await?;
        self.dispatch().await.map(|()| run.shown_to(self.audience()))
    }

    pub async fn runs(&self, env: Option<&str>, cursor: &Cursor) -> Result<Page<Run>> {
        let page = runs::list(&self.catalog, self.narrowed_environment(env).await?.as_ref(), cursor).await?;
        Ok(Page {
            items: page.items.into_iter().map(|run| run.shown_to(self.audience())).collect(),
            next: page.next,
        })
    }

    /// A caller who is confined to one environment cannot tell another's run from a run that does not exist.
    pub async fn run(&self, id: Uuid) -> Result<Run> {
        match runs::get(&self.catalog, id).await {
            Ok(run) => self.require_reach(run.environment_id).map(|()| run.shown_to(self.audience())),
            Err(Error { code: Code::RunNotFound, .. }) if self.confined_to().is_some() => {
                Err(self.out_of_scope())
            }
            Err(error) => Err(error),
        }
    }

    pub async fn scan_of_run(&self, id: Uuid) -> Result<Option<Scan>> {
        scans::of_run(&self.catalog, self.run(id).await?.id).await
    }

    pub async fn approve_run(&self, id: Uuid) -> Result<Run> {
        let run = runs::approve(&self.catalog, &self.principal, self.run(id).await?.id).await?;
        self.dispatch().await.map(|()| run.shown_to(self.audience()))
    }

    pub async fn retry_run(&self, id: Uuid) -> Result<Run> {
        let run = runs::retry(&self.catalog, &self.principal, self.run(id).await?.id).await?;
        self.dispatch().await.map(|()| run.shown_to(self.audience()))
    }

    pub async fn cancel_run(&self, id: Uuid) -> Result<Run> {
        Ok(runs::cancel(&self.catalog, &self.principal, self.run(id).await?.id)
            .await?
            .shown_to(self.audience()))
    }

    /// Waits until a run has ended or is held, and passes each state that it sees to `progress`.
    pub async fn follow_run(&self, run: Run, progress: impl FnMut(&Run)) -> Result<Run> {
        let id = run.id;
        follow(run, || self.run(id), progress).await
    }

    /// Does a run's jobs in this process, with no Redis. `stop` cancels the run.
    pub async fn run_inline(
        &self,
        run: Run,
        stop: &CancellationToken,
        progress: impl FnMut(&Run),
    ) -> Result<Run> {
        let following = async {
            // A failure to follow loses only the progress, since the jobs report their own errors.
            let _ = self.follow_run(run.clone(), progress).await;
            std::future::pending().await
        };
        tokio::select! {
            ended = worker::inline(&self.catalog, &run, CONCURRENCY, stop) => Ok(ended?.shown_to(self.audience())),
            never = following => never,
        }
    }
}
