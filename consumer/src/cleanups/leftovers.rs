//! A leftover is garbage when no record owns it, nothing in it is newer than some days, and a person has asked for
//! it to go. It is either a table directory, or any file under a prefix that the person names.

use async_trait::async_trait;
use chrono::TimeDelta;
use offcut_rules::location::{Overlap, overlap};
use offcut_rules::root::Key;
use offcut_shared::Result;
use offcut_shared::protocol::cause::Cause;
use offcut_shared::protocol::job::Subject;
use offcut_shared::safety::deletions::{Pending, Proposal};
use offcut_shared::safety::lock::Exclusive;
use sqlx::PgConnection;

use crate::actions::Delete;
use crate::executor::{Action, Cleanup, Depth};
use crate::plan::{Item, Kind, Objection, Reason, Section};
use crate::scope::Scope;
use crate::sources;

pub const DEFAULT_OLDER_THAN_DAYS: u32 = 30;

/// The search by which a run counts orphaned directories.
pub const ORPHANS: Unowned = Unowned { is_of_tables: true, older_than_days: DEFAULT_OLDER_THAN_DAYS };

pub struct Unowned {
    /// Whether the subjects are table directories, and not single files.
    pub is_of_tables: bool,
    pub older_than_days: u32,
}

impl Unowned {
    pub fn cause(&self) -> Cause {
        if self.is_of_tables { Cause::OrphanedLocation } else { Cause::UnrecordedFile }
    }
}

#[async_trait]
impl Cleanup for Unowned {
    fn name(&self) -> &'static str {
        "leftovers"
    }

    fn owns(&self, cause: &Cause) -> bool {
        matches!(cause, Cause::OrphanedLocation | Cause::UnrecordedFile)
    }

    fn action(&self) -> &'static dyn Action {
        &Delete
    }

    /// A run deletes no leftover. A person's command brings its own subjects.
    async fn subjects(&self, _: &Scope, _: &[String]) -> Result<Vec<(Subject, usize)>> {
        Ok(Vec::new())
    }

    /// Proposes every key. The guards then keep whatever is owned, in use or too new.
    async fn plan(&self, scope: &Scope, page: &[Subject], _: Depth) -> Result<Section> {
        let (root, days) = (&scope.environment.root, self.older_than_days);
        let searched = searched_prefix(&mut *scope.catalog.connection().await?, scope).await?;
        let item = |key: Key| {
            let proposal = Proposal::new(self.cause(), root.locate(&key));
            let objection = left_to_search(searched.as_deref(), &proposal);
            let shown = if self.is_of_tables { key.as_str().trim_end_matches('/') } else { key.as_str() };
            let mut item = Item::new(Kind::Leftover, shown.into(), Reason::Leftover { days });
            item.propose(Proposal { cutoff: Some(scope.as_of - TimeDelta::days(days.into())), ..proposal });
            objection.into_iter().for_each(|objection| item.decide(Reason::InUse(objection), scope.audience));
            item
        };
        Ok(Subject::keys(page).into_iter().map(item).collect())
    }

    async fn veto(
        &self,
        scope: &Scope,
        lock: &mut Exclusive,
        deletions: &[&Pending],
    ) -> Result<Vec<Option<Objection>>> {
        let searched = searched_prefix(lock.connection(), scope).await?;
        Ok(deletions.iter().map(|deletion| left_to_search(searched.as_deref(), &deletion.proposal)).collect())
    }
}

/// The location under which only a search of the source's database knows which files are in use.
async fn searched_prefix(connection: &mut PgConnection, scope: &Scope) -> Result<Option<String>> {
    let (own, root) = (sources::own(connection, scope).await?, &scope.environment.root);
    let Some((_, definition)) = own.filter(|(_, definition)| definition.searches_database()) else {
        return Ok(None);
    };
    Ok(definition.terms(root)?.map(|terms| format!("{root}{}", terms.prefix)))
}

fn left_to_search(searched: Option<&str>, proposal: &Proposal) -> Option<Objection> {
    let words = "it is under the prefix of [unreferenced], where runs delete what the database does not name";
    searched
        .filter(|prefix| overlap(prefix, &proposal.location) != Overlap::None)
        .map(|_| Objection::Doubt(words.into()))
}
