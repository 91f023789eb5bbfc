//! Putting a request on the stream, which needs only Redis.

use offcut_producer::stream_request::StreamRequest;
use offcut_shared::Result;
use offcut_shared::queue::delivery::Queue;
use serde::{Deserialize, Serialize};

use crate::operations::{Operations, Servers};

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Enqueued {
    /// The id of its entry in the stream.
    pub entry: String,
    pub environment: String,
    pub key: String,
    /// Empty for the whole environment.
    pub sites: Vec<String>,
}

async fn add(queue: &Queue, request: StreamRequest) -> Result<Enqueued> {
    let entry = queue.add_request(&request.fields()?).await?;
    let StreamRequest { environment, key, sites } = request;
    Ok(Enqueued { entry, environment, key, sites })
}

impl Servers {
    /// Only a scheduler can tell whether the environment and the sites exist.
    pub async fn enqueue(&self, env: &str, key: &str, sites: &[String]) -> Result<Enqueued> {
        let request = StreamRequest::new(env.into(), key.into(), sites.into())?;
        add(&Queue::connect(&self.redis_url.clone()?).await?, request).await
    }
}

impl Operations {
    pub async fn enqueue(&self, env: &str, key: &str, sites: &[String]) -> Result<Enqueued> {
        let request = StreamRequest::new(self.environment(env).await?.name, key.into(), sites.into())?;
        add(self.queue().await?, request).await
    }
}
