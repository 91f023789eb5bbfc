//! An import's rows, parsed on their own thread and handed over a batch at a time.

use offcut_shared::{Class, Error, Result};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::ImportError;

const BATCH: usize = 5000;

pub struct Batches<T> {
    batches: mpsc::Receiver<Vec<T>>,
    reader: JoinHandle<Result<(), ImportError>>,
}

impl<T: Send + 'static> Batches<T> {
    pub fn read<Rows: Iterator<Item = Result<T, ImportError>>>(
        rows: impl FnOnce() -> Result<Rows, ImportError> + Send + 'static,
    ) -> Self {
        let (sender, batches) = mpsc::channel(1);
        let reader = tokio::task::spawn_blocking(move || {
            let mut rows = rows()?;
            loop {
                let batch: Vec<T> = rows.by_ref().take(BATCH).collect::<Result<_, _>>()?;
                if batch.is_empty() || sender.blocking_send(batch).is_err() {
                    return Ok(());
                }
            }
        });
        Self { batches, reader }
    }

    /// It must not be called again after `None` or an error.
    pub async fn next(&mut self) -> Result<Option<Vec<T>>> {
        if let Some(batch) = self.batches.recv().await {
            return Ok(Some(batch));
        }
        let read = (&mut self.reader).await?;
        read.map(|()| None).map_err(|error| nothing_imported(error.code.error(error.to_string())))
    }
}

/// Says so, if the error is about the file.
pub fn nothing_imported(error: Error) -> Error {
    match error.class() {
        Class::Invalid | Class::Refused => error.during("nothing was imported"),
        _ => error,
    }
}
