//! What every request shares.

use std::time::Duration;

use offcut_service::Operations;
use offcut_shared::Result;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::slow::SlowParts;

#[derive(Clone)]
pub struct Console {
    /// The server's own operations, which no token confines. A page uses those of its `Visit`.
    pub operations: Operations,
    /// How long a call that can be continued may work.
    pub time_limit: Duration,
    /// What the server waits for before it ends.
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
    pub slow_parts: SlowParts,
}

impl Console {
    /// Does a call in a task of its own, so that it ends and writes its event even if the browser leaves. The call is
    /// told to stop at the time limit.
    pub async fn within_limit<T, F>(&self, call: impl FnOnce(CancellationToken) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (stop, timer) = (self.stop.child_token(), tokio::time::sleep(self.time_limit));
        let call = self.tasks.spawn(call(stop.clone()));
        tokio::spawn(async move {
            timer.await;
            stop.cancel();
        });
        call.await?
    }
}
