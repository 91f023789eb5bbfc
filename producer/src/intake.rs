//! Takes requests from the stream. Each is acknowledged only after Postgres has its run or its refusal.

use offcut_shared::catalog::Catalog;
use offcut_shared::queue::delivery::Queue;
use offcut_shared::queue::requests::{self, Intake, Refusal};
use offcut_shared::queue::streams::Entry;
use offcut_shared::records::environments;
use offcut_shared::{Class, Code, Error, Result};

use crate::stream_request::{StreamRequest, legible_field};

/// Takes requests until the stream is empty.
pub(crate) async fn take_requests(catalog: &Catalog, queue: &Queue) -> Result<()> {
    loop {
        let entries = queue.requests().await?;
        if entries.is_empty() {
            return Ok(());
        }
        record(catalog, &entries).await?;
        queue.acknowledge(&entries).await?;
        if requests::start_waiting(catalog).await? > 0 {
            queue.dispatch(catalog).await?;
        }
    }
}

/// Whether the request itself is at fault. After any other error it stays in the stream, and is taken again.
fn is_refusal(error: &Error) -> bool {
    matches!(error.class(), Class::Invalid | Class::NotFound)
        || matches!(error.code, Code::KeyReused | Code::TooManyRequests)
}

async fn record(catalog: &Catalog, entries: &[Entry]) -> Result<()> {
    let (mut intake, mut refused, mut unannounced) = (Intake::begin(catalog).await?, Vec::new(), 0);
    for entry in entries {
        let mut environment_id = None;
        let accepting = async {
            let StreamRequest { environment, key, sites } = StreamRequest::read(entry)?;
            let environment = environments::get(catalog, &environment).await?;
            environment_id = Some(environment.id);
            intake.accept(&environment, &key, &sites).await
        };
        let Error { code, message: cause, .. } = match accepting.await {
            Ok(()) => continue,
            Err(error) if is_refusal(&error) => error,
            Err(error) => return Err(error),
        };
        let (environment, key) = (legible_field(entry, "environment"), legible_field(entry, "key"));
        if let (None, Some(name), false) = (environment_id, &environment, code == Code::EnvironmentNotFound) {
            environment_id = environments::get(catalog, name).await.ok().map(|named| named.id);
        }
        let refusal = Refusal { entry: entry.id.clone(), environment, key, code, cause, environment_id };
        unannounced += usize::from(!intake.refuse(&refusal).await?);
        refused.push(refusal);
    }
    intake.commit().await?;
    // One line for a batch keeps a flood out of the log.
    if let Some(Refusal { entry, cause, .. }) = refused.first() {
        tracing::warn!(refused = refused.len(), unannounced, "Refused the request {entry}: {cause}");
    }
    Ok(())
}
