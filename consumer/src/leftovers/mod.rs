//! Listing leftovers for a person, and deleting them when that person asks. A run only counts them.

mod call;
mod candidates;
mod iceberg_directories;
mod wholes;

use std::collections::HashMap;
use std::slice;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use offcut_rules::root::{LocationError, Root};
use offcut_shared::catalog::Catalog;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::protocol::job::Subject;
use offcut_shared::records::iceberg_tables;
use offcut_shared::safety::deletions::Proposal;
use offcut_shared::safety::protections;
use offcut_shared::{Code, Error, Result};
use offcut_storage::Survey;
use serde::{Deserialize, Serialize};

use crate::cleanups::leftovers::Unowned;
use crate::executor::{BATCH, Cleanup, Depth, check};
use crate::ownership::{Ownership, preview};
use crate::plan::{Objection, Reason};
use crate::planner::screen;
use crate::scope::Scope;
use crate::sources::{self, Definition};
use candidates::{Candidates, Found};
use wholes::Wholes;

pub use call::{Consent, delete};

pub use crate::cleanups::leftovers::DEFAULT_OLDER_THAN_DAYS;

pub const MAX_OLDER_THAN_DAYS: u32 = 3650;

/// Under the timeouts that proxies and clients usually have.
pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(20);

const KEPT_BY_ENDING: &str = "a source names locations outside this root that end in paths inside it, as another \
    mount point or a CDN's address would: those paths are kept, but correct the source's `location`";

const ONLY_MANAGED: &str = "only directories under managed/ were looked at, and the source has Iceberg tables elsewhere: \
    to find dead tables in any layout, name their catalog in an [iceberg] part of the source file";

/// With a time limit, batches start this small and grow while they are quick.
const FIRST_BATCH: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Search {
    Orphans,
    /// `.` is the whole root.
    Unrecorded {
        prefix: String,
    },
}

#[derive(Debug, Clone)]
pub struct Query {
    pub search: Search,
    pub older_than_days: u32,
    pub time_limit: Option<Duration>,
    /// The `next` of a listing that reached its time limit.
    pub after: Option<String>,
    /// Goes on even though most of the locations that a source names in this root are not in storage.
    pub trust_source: bool,
}

#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Leftovers {
    pub environment: String,
    pub older_than_days: u32,
    /// False if it stopped before the end.
    pub complete: bool,
    /// Pass it back as `after` to list the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Set if the store still holds and bills what was deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_freed_because: Option<String>,
    /// Reasons to doubt that these are really unused.
    pub warnings: Vec<String>,
    pub locations: Vec<Leftover>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Leftover {
    /// Relative to the root.
    pub location: String,
    pub files: u64,
    pub bytes: u64,
    pub newest_file_at: Option<DateTime<Utc>>,
    /// A file in it is too new, or has no known age, so it is kept.
    pub recent: bool,
    /// It has left its place, for good or for the trash.
    pub deleted: bool,
    pub files_deleted: u64,
    pub bytes_deleted: u64,
    pub files_trashed: u64,
    pub bytes_trashed: u64,
    /// Until when it can be brought back, if it went into the trash.
    pub trashed_until: Option<DateTime<Utc>>,
    pub kept_because: Option<String>,
    /// It could not be read or deleted. `kept_because` says why.
    pub failed: bool,
}

impl Leftover {
    pub fn is_deletable(&self) -> bool {
        !self.recent && !self.deleted && self.kept_because.is_none()
    }

    fn fail(&mut self, cause: String) {
        (self.failed, self.kept_because) = (true, Some(cause));
    }
}

impl Leftovers {
    fn new(environment: &Environment, query: &Query) -> Self {
        let (environment, older_than_days) = (environment.name.clone(), query.older_than_days);
        Self {
            environment,
            older_than_days,
            complete: false,
            next: None,
            not_freed_because: None,
            warnings: Vec::new(),
            locations: Vec::new(),
        }
    }

    /// The store's refusal, if it let nothing at all be done.
    pub fn refusal(&self) -> Option<Error> {
        let cause = self.locations.iter().find(|leftover| leftover.failed)?.kept_because.clone()?;
        let any_done = self
            .locations
            .iter()
            .any(|leftover| leftover.files_deleted + leftover.files_trashed > 0 || leftover.is_deletable());
        (!any_done).then_some(Code::StorageRefused.error(cause))
    }
}

impl Query {
    fn check(&self) -> Result<()> {
        if (1..=MAX_OLDER_THAN_DAYS).contains(&self.older_than_days) {
            return Ok(());
        }
        Err(Code::InvalidInput.error(format!("the age must be from 1 to {MAX_OLDER_THAN_DAYS} days")))
    }

    fn cleanup(&self) -> Unowned {
        Unowned { is_of_tables: self.search == Search::Orphans, older_than_days: self.older_than_days }
    }

    async fn open(
        &self,
        catalog: &Catalog,
        environment: &Environment,
        allows_empty_catalog: bool,
    ) -> Result<Scope> {
        let scope = Scope {
            allows_empty_catalog,
            trusts_source: self.trust_source,
            ..Scope::open(catalog, environment.clone(), catalog.now().await?).await?
        };
        sources::refresh(&scope).await?;
        sources::look_up(&scope).await?;
        Ok(scope)
    }

    /// The directory below which unrecorded files are sought. `None` in a search for orphans.
    fn prefix(&self, root: &Root) -> Result<Option<String>> {
        let Search::Unrecorded { prefix } = &self.search else { return Ok(None) };
        Ok(Some(match root.key_of(prefix) {
            _ if prefix == "." => String::new(),
            Err(LocationError::IsRoot(_)) => String::new(),
            key => key?.into_directory().to_string(),
        }))
    }

    /// Whether the search is for table directories, and those may have any name and place.
    async fn is_of_any_layout(&self, catalog: &Catalog, environment: &Environment) -> Result<bool> {
        let source =
            offcut_shared::records::sources::find(&mut *catalog.connection().await?, environment.id).await?;
        let definition = source.and_then(|source| Definition::stored(&source.definition).ok());
        Ok(self.search == Search::Orphans && definition.is_some_and(|definition| definition.has_iceberg()))
    }

    async fn candidates(&self, scope: &Scope, after: Option<String>) -> Result<Candidates> {
        Ok(match self.prefix(&scope.environment.root)? {
            Some(prefix) => Candidates::Files { pages: Some(scope.store.files(&prefix)), prefix },
            None if self.is_of_any_layout(&scope.catalog, &scope.environment).await? => {
                Candidates::found(iceberg_directories::find(scope).await?, after)
            }
            None => Candidates::directories(after),
        })
    }
}

/// Sizes batches to a time limit.
struct Pace {
    limit: Option<Duration>,
    deadline: Option<Instant>,
    size: usize,
    batch_began: Instant,
}

impl Pace {
    fn new(limit: Option<Duration>) -> Self {
        let (now, size) = (Instant::now(), if limit.is_some() { FIRST_BATCH } else { BATCH });
        Self { limit, deadline: limit.and_then(|limit| now.checked_add(limit)), size, batch_began: now }
    }

    /// Ends a batch, and says whether there is time for another.
    fn goes_on(&mut self) -> bool {
        let took = std::mem::replace(&mut self.batch_began, Instant::now()).elapsed();
        if self.limit.is_some_and(|limit| took < limit / 16) {
            self.size = (self.size * 4).min(BATCH);
        }
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }
}

/// Lists leftovers, and writes nothing to storage or to the audit log.
pub async fn list(catalog: &Catalog, environment: &Environment, query: Query) -> Result<Leftovers> {
    query.check()?;
    let mut pace = Pace::new(query.time_limit);
    let scope = query.open(catalog, environment, true).await?;
    check::require_records(&mut *catalog.connection().await?, &scope, &query.cleanup().cause()).await?;
    let doubts = check::source_doubts(&mut *catalog.connection().await?, &scope).await?;
    let mut candidates = query.candidates(&scope, query.after.clone()).await?;
    let mut leftovers = Leftovers::new(environment, &query);
    leftovers.warnings.extend(doubts.iter().map(Error::to_string));
    let mut examiner = Examiner::new(&scope, &query, &mut leftovers.warnings).await?;
    loop {
        let found = candidates.next(&scope.store, pace.size, pace.deadline).await?;
        for Examined { mut leftover, deletable } in examiner.examine(found, &mut leftovers.warnings).await? {
            if deletable.is_some() && !doubts.is_empty() {
                leftover.kept_because = Some("a source is in doubt".into());
            }
            leftovers.locations.push(leftover);
        }
        leftovers.complete = candidates.is_spent();
        if leftovers.complete || !pace.goes_on() {
            leftovers.next = candidates.position().filter(|_| !leftovers.complete);
            leftovers.locations.sort_by(|a, b| a.location.cmp(&b.location));
            return Ok(leftovers);
        }
    }
}

struct Examined {
    leftover: Leftover,
    /// Set if it may be deleted.
    deletable: Option<(Proposal, Survey)>,
}

struct Examiner<'a> {
    scope: &'a Scope,
    query: &'a Query,
    /// Set in a search for single files.
    wholes: Option<Wholes>,
}

impl<'a> Examiner<'a> {
    async fn new(scope: &'a Scope, query: &'a Query, warnings: &mut Vec<String>) -> Result<Self> {
        let mut connection = scope.catalog.connection().await?;
        if protections::holds_anything_known(&mut connection, slice::from_ref(&scope.root)).await? == [false]
        {
            warnings.push(format!(
                "no backup, table or reference that Offcut knows of lies in {}, so everything in it looks unused: \
                 check the root, and that whatever uses it is registered or is a source",
                scope.environment.root
            ));
        }
        let is_elsewhere =
            iceberg_tables::any_followed_elsewhere(&mut connection, scope.environment.id).await?;
        drop(connection);
        if is_elsewhere
            && query.search == Search::Orphans
            && !query.is_of_any_layout(&scope.catalog, &scope.environment).await?
        {
            warnings.push(ONLY_MANAGED.into());
        }
        Ok(Self { scope, query, wholes: query.prefix(&scope.environment.root)?.map(Wholes::below) })
    }

    /// Passes candidates through the guards, and leaves out those that are owned or hold no file.
    async fn examine(&mut self, found: Found, warnings: &mut Vec<String>) -> Result<Vec<Examined>> {
        let (scope, query) = (self.scope, self.query);
        let page = Vec::from_iter(found.keys.iter().map(|key| Subject::Key(key.to_string())));
        let mut section = query.cleanup().plan(scope, &page, Depth::Preview).await?;
        screen::check(scope, &mut section, Depth::Preview).await?;
        section.items.retain(|item| !item.is_owned());
        preview::keep_nested(Ownership::of(scope), &mut section.items).await?;
        let mut surveys: HashMap<_, _> =
            screen::measure(scope, &mut section, Depth::Preview).await.into_iter().collect();

        let mut examined = Vec::new();
        for (at, item) in section.items.into_iter().enumerate() {
            let mut leftover = Leftover { location: item.location, ..Leftover::default() };
            match item.why {
                Reason::InUse(objection) => {
                    let is_by_ending =
                        matches!(&objection, Objection::Protected { by, .. } if by.is_by_ending());
                    if is_by_ending && !warnings.iter().any(|warning| warning == KEPT_BY_ENDING) {
                        warnings.push(KEPT_BY_ENDING.into());
                    }
                    leftover.kept_because = Some(objection.words(scope.audience));
                }
                Reason::Doubt(cause) => leftover.fail(cause),
                _ => {}
            }
            let measured = item.proposal.map(|proposal| *proposal).zip(surveys.remove(&at));
            if let Some((proposal, Survey { measure, .. })) = &measured {
                (leftover.files, leftover.bytes, leftover.newest_file_at) =
                    (measure.files, measure.bytes, measure.newest);
                leftover.recent = check::is_too_new(measure, proposal);
            }
            if leftover.files > 0 || leftover.failed {
                examined.push(Examined { deletable: measured.filter(|_| leftover.is_deletable()), leftover });
            }
        }
        if let Some(wholes) = &mut self.wholes {
            wholes.keep_recent(scope, &mut examined).await?;
        }
        for (directory, cause) in found.unreadable {
            let location =
                if query.search == Search::Orphans { directory.trim_end_matches('/') } else { &directory };
            let mut leftover = Leftover { location: location.into(), ..Leftover::default() };
            leftover.fail(cause);
            examined.push(Examined { leftover, deletable: None });
        }
        Ok(examined)
    }
}
