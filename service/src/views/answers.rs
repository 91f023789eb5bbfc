//! A person's answers to questions that showed a number or made a promise. Each is refused if that no longer holds.

use offcut_rules::span::Span;
use offcut_shared::records::sites::Site;
use offcut_shared::{Code, Result};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::leftovers::{Consent, Leftovers, Query};
use crate::operations::Operations;
use crate::report::words::{count, number};
use crate::trash::Release;

pub(super) fn refuse_more(now: u64, shown: u64, noun: &str) -> Result<()> {
    if now <= shown {
        return Ok(());
    }
    let (now, shown) = (count(now, noun), number(shown));
    Err(Code::ConcurrentChange
        .error(format!("nothing was done: this now covers {now}, and that page showed {shown}")))
}

impl Operations {
    pub async fn retire_as_shown(&self, env: &str, name: &str, after: Span, backups: u64) -> Result<Site> {
        refuse_more(self.site(env, name).await?.backups.unsigned_abs(), backups, "backup")?;
        self.retire_site(env, name, after).await
    }

    pub async fn release_as_shown(&self, id: Uuid, holds: u64) -> Result<Release> {
        refuse_more(self.held_by_undoing(id).await?.count, holds, "hold")?;
        self.release_run(id).await
    }

    /// Deletes no leftover but these, and only while the root and the trash are still those of the question.
    pub async fn delete_leftovers_as_shown(
        &self,
        env: &str,
        query: Query,
        locations: Vec<String>,
        (root, trash): (String, Option<Span>),
        stop: &CancellationToken,
    ) -> Result<Leftovers> {
        let now = self.environment(env).await?;
        for (what, is_same) in [("root", now.root.url() == root), ("trash", now.trash == trash)] {
            if !is_same {
                let cause = format!("nothing was done: the {what} has changed since that page was shown");
                return Err(Code::ConcurrentChange.error(cause));
            }
        }
        self.delete_leftovers(env, query, Consent { shown: Some(locations), ..Consent::default() }, stop)
            .await
    }
}
