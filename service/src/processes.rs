//! The scheduler and the worker, which run until they are stopped, and their metrics.

use offcut_consumer::worker;
use offcut_producer::scheduler;
use offcut_shared::Result;
use offcut_shared::monitoring::metrics;
use tokio_util::sync::CancellationToken;

use crate::operations::Operations;
use crate::webhooks::courier;

impl Operations {
    pub async fn serve_scheduler(&self, stop: &CancellationToken) -> Result<()> {
        let scheduling = scheduler::serve(&self.catalog, self.queue().await?, stop);
        tokio::join!(scheduling, stop.run_until_cancelled(courier::serve(&self.catalog)));
        Ok(())
    }

    pub async fn serve_worker(&self, concurrency: usize, stop: &CancellationToken) -> Result<()> {
        worker::serve(&self.catalog, self.queue().await?, concurrency, stop).await;
        Ok(())
    }

    /// Renders the metrics in Prometheus's text format.
    pub async fn metrics(&self) -> String {
        metrics::render(&self.catalog).await
    }
}
