//! Questions before a deletion. A person may take minutes to answer, so what a question showed is looked at again
//! afterwards, and the answer counts only if that is still the same.

use anyhow::Result;
use offcut_api::client::Client;
use offcut_rules::span::Span;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::{Code, Error};

use crate::context::Context;

/// The question before a deletion, which says whether it can be undone.
pub fn deleting(what: &str, trash: Option<Span>) -> String {
    match trash {
        Some(span) => format!("Put {what} in the trash, for {span}?"),
        None => format!("Delete {what} for good?"),
    }
}

pub fn require_unchanged<T: PartialEq>(what: &str, shown: T, now: T) -> Result<()> {
    let cause = format!(
        "nothing was changed, because {what} changed while the question waited: run the command again"
    );
    if shown == now { Ok(()) } else { Err(Code::ConcurrentChange.error(cause).into()) }
}

impl Context {
    /// Asks about deleting in an environment as it was `shown`.
    pub async fn confirm_in(&self, operations: &Client, shown: &Environment, question: &str) -> Result<()> {
        self.confirm(question)?;
        let now = operations.environment(&shown.name).await?;
        require_unchanged("the root or the trash", (&shown.root, shown.trash), (&now.root, now.trash))
    }

    /// Makes a change. If the change would expire more backups, it asks, and then makes the change confirmed.
    pub async fn confirming<T>(
        &self,
        yes: bool,
        change: impl AsyncFn(bool) -> Result<T, Error>,
    ) -> Result<T> {
        let shown = match change(yes).await {
            Err(Error { code: Code::ExpiresMore, subject: Some(backups), .. }) => backups,
            outcome => return Ok(outcome?),
        };
        self.tell(&format!("This expires {shown} that would stay. The next run deletes them."));
        self.confirm("Go ahead?")?;
        match change(false).await {
            Err(Error { code: Code::ExpiresMore, subject: Some(now), .. }) => {
                require_unchanged("the number of backups", shown, now)?;
                Ok(change(true).await?)
            }
            outcome => Ok(outcome?),
        }
    }
}
