//! What `backup import` and `table import` share: a file, read on its own thread, a batch at a time.

use std::{fs::File, io::Read, path::Path};

use offcut_consumer::import::ImportError;
use offcut_shared::{Error, Result, catalog::backups::Recorded};
use tokio::sync::mpsc;

use crate::render;

const BATCH: usize = 5000;

type Input = Box<dyn Read + Send>;

/// Hands every row of a file, or of standard input for `-`, to `add`. It stops at the first error.
pub async fn read<T: Send + 'static, Rows: Iterator<Item = Result<T, ImportError>>>(
    path: &Path,
    rows: impl FnOnce(Input) -> Result<Rows, ImportError> + Send + 'static,
    mut add: impl AsyncFnMut(Vec<T>) -> Result<()>,
) -> Result<()> {
    let input: Input = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        let opened = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file)));
        let (length, file) =
            opened.map_err(|error| Error::Invalid(format!("cannot read {}: {error}", path.display())))?;
        Box::new(render::bar(length).wrap_read(file))
    };
    let (sender, mut batches) = mpsc::channel(1);
    let reader = tokio::task::spawn_blocking(move || {
        let mut rows = rows(input)?;
        loop {
            let batch: Vec<T> = rows.by_ref().take(BATCH).collect::<Result<_, _>>()?;
            if batch.is_empty() || sender.blocking_send(batch).is_err() {
                return Ok(());
            }
        }
    });
    let imported = async {
        while let Some(batch) = batches.recv().await {
            add(batch).await?;
        }
        reader.await?.map_err(|error: ImportError| Error::Invalid(error.to_string()))
    };
    imported.await.map_err(|error| match error {
        Error::Invalid(cause) => Error::Invalid(format!("nothing was imported: {cause}")),
        Error::Refused(cause) => Error::Refused(format!("nothing was imported: {cause}")),
        other => other,
    })
}

pub fn summary(recorded: Recorded, noun: &str) -> String {
    let (updated, unchanged) = (render::number(recorded.updated), render::number(recorded.unchanged));
    format!("Added {}; {updated} updated, {unchanged} unchanged.", render::count(recorded.added, noun))
}
