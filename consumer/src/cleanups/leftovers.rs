//! A leftover is garbage when no record owns it, nothing in it is newer than some days, and a person has asked for
//! it to go. It is either a table directory, or any file under a prefix that the person names.

use async_trait::async_trait;
use chrono::TimeDelta;
use offcut_rules::location::{Overlap, overlap};
use offcut_rules::root::{Key, Root};
use offcut_rules::unreferenced::Terms;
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
        let searched = Searched::of(&mut *scope.catalog.connection().await?, scope).await?;
        let item = |key: Key| {
            let proposal = Proposal::new(self.cause(), root.locate(&key));
            let objection = searched.as_ref().and_then(|own| own.objection(&proposal));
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
        let searched = Searched::of(lock.connection(), scope).await?;
        Ok(deletions.iter().map(|deletion| searched.as_ref()?.objection(&deletion.proposal)).collect())
    }
}

/// What the source's `[unreferenced]` part takes upon itself.
struct Searched {
    root: Root,
    terms: Terms,
    /// Whether only a search of the database knows which files are in use, so that no directory may go whole.
    is_by_name: bool,
}

impl Searched {
    async fn of(connection: &mut PgConnection, scope: &Scope) -> Result<Option<Self>> {
        let Some((_, definition)) = sources::own(connection, scope).await? else { return Ok(None) };
        let (root, is_by_name) = (scope.environment.root.clone(), definition.searches_database());
        Ok(definition.terms(&root)?.map(|terms| Self { root, terms, is_by_name }))
    }

    fn objection(&self, proposal: &Proposal) -> Option<Objection> {
        let prefix = format!("{}{}", self.root, self.terms.prefix);
        let words = if overlap(&prefix, &proposal.location) == Overlap::None {
            return None;
        } else if self.is_by_name || proposal.cause == Cause::UnrecordedFile {
            "it is under the prefix of [unreferenced], where runs delete the files that nothing uses"
        } else if proposal.key(&self.root).is_some_and(|key| self.terms.excludes(key.as_str())) {
            "`exclude` names it"
        } else {
            return None;
        };
        Some(Objection::Doubt(words.into()))
    }
}
