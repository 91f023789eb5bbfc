//! Sources: records that live in the user's own database or bucket.

use offcut_consumer::{sources, unreferenced};
use offcut_shared::Result;
use offcut_shared::protocol::census::Census;
use offcut_shared::records::searches;

use crate::operations::Operations;

pub use offcut_consumer::sources::{Definition, PolicyRules, Sample, SourceFile, Summary};
pub use offcut_shared::records::source_parts::{FIRST_ICEBERG, Part};

impl Operations {
    pub async fn source(&self, env: &str) -> Result<Summary> {
        let summary = sources::show(&self.catalog, &self.environment(env).await?).await?;
        Ok(Summary { unreferenced: self.shown_census(summary.unreferenced), ..summary })
    }

    /// Takes even a file that could not be read, since a first source that fails for any reason is remembered.
    pub async fn set_source(&self, env: &str, file: Result<SourceFile>) -> Result<Summary> {
        let mut summary =
            sources::set(&self.catalog, &self.principal, &self.environment(env).await?, file).await?;
        // The source is in force by now, so whatever goes wrong from here on is only a warning.
        let searching = async {
            let scope = self.scope(env, None).await?;
            unreferenced::search(&scope, None).await?;
            searches::census(&self.catalog, scope.environment.id, scope.as_of).await
        };
        if Definition::stored(&summary.source.definition)?.has_unreferenced() {
            let census = Box::pin(searching).await.map_err(|error| summary.warnings.push(error.message));
            let census = census.unwrap_or_default();
            for Census { doubt, warnings, .. } in census.iter() {
                summary.warnings.extend(
                    doubt.iter().map(|doubt| format!("no unreferenced file can be deleted: {doubt}")),
                );
                summary.warnings.extend(warnings.iter().cloned());
            }
            summary.unreferenced = self.shown_census(census);
        }
        Ok(summary)
    }

    /// Forgets the source, and gives what it was.
    pub async fn remove_source(&self, env: &str) -> Result<Summary> {
        sources::remove(&self.catalog, &self.principal, &self.environment(env).await?).await
    }
}
