//! A plan in pieces, for a caller that keeps nothing between them but a bookmark.

use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Datelike, Utc};
use offcut_shared::protocol::census::Census;
use offcut_shared::protocol::job::Subject;
use offcut_shared::{Code, Error, Result};
use serde::{Deserialize, Serialize};

use super::{Part, Preview};
use crate::executor::Cleanups;
use crate::plan::{Item, Totals};
use crate::scope::Scope;

#[derive(Debug, Default, Serialize, utoipa::ToSchema)]
#[schema(as = Plan)]
pub struct Excerpt {
    pub as_of: DateTime<Utc>,
    /// Of the whole plan. Null after the first page.
    pub totals: Option<Totals>,
    /// Of the whole plan. Empty after the first page.
    pub warnings: Vec<String>,
    /// What could not be looked at, and so is kept. Empty after the first page.
    pub failures: Vec<String>,
    /// Why the store would go on billing the files that the plan deletes. Null after the first page.
    pub not_freed_because: Option<String>,
    /// What lies under the prefix of the source's `[unreferenced]` part. Null after the first page.
    pub unreferenced: Option<Census>,
    pub items: Vec<Item>,
    /// Pass it back as `after`. Null on the last page.
    pub next: Option<String>,
}

/// An item's place in the order of a plan. Records that come and go do not shift it.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Position {
    /// The index of the item's cleanup. Unfinished deletions come after them all.
    cleanup: usize,
    backup: Option<(Option<String>, DateTime<Utc>, String)>,
    record: Option<i64>,
    location: String,
}

impl Position {
    fn of(cleanup: usize, item: &Item) -> Self {
        let backup = item.taken_at.map(|time| (item.site.clone(), time, item.location.clone()));
        Self { cleanup, backup, record: item.record, location: item.location.clone() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Bookmark {
    as_of: DateTime<Utc>,
    /// A subject at or before the position, so that the pages before it need not be planned again.
    subject: Option<Subject>,
    position: Position,
}

impl Bookmark {
    pub fn as_of(&self) -> DateTime<Utc> {
        self.as_of
    }

    /// How many parts lie wholly before the bookmark.
    fn passed(&self, preview: &Preview) -> usize {
        let before = preview
            .parts
            .iter()
            .take_while(|part| matches!(part, Part::Page(cleanup, _) if *cleanup < self.position.cleanup));
        let has_subject = |part: &Part| matches!((part, &self.subject), (Part::Page(cleanup, page), Some(subject)) if *cleanup == self.position.cleanup && page.contains(subject));
        preview.parts.iter().position(has_subject).unwrap_or(before.count())
    }
}

impl FromStr for Bookmark {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read =
            BASE64_URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
        read.filter(|read: &Self| (1970..=9999).contains(&read.as_of.year())).ok_or_else(|| {
            Code::InvalidCursor
                .error("that cursor did not come from a plan: pass back `next` as it was given")
        })
    }
}

impl Excerpt {
    /// Up to `limit` items. Only the first excerpt plans everything.
    pub async fn read(
        scope: &Scope,
        cleanups: Cleanups,
        sites: &[String],
        after: Option<Bookmark>,
        limit: usize,
    ) -> Result<Self> {
        let mut preview = match after {
            None => Preview::begin(scope, cleanups, sites).await?,
            Some(_) => Preview::of_refreshed(scope, cleanups, sites).await?,
        };
        let passed = after.as_ref().map_or(0, |after| after.passed(&preview));
        let totals = after.is_none().then(Totals::default);
        let mut excerpt = Self { as_of: scope.as_of, totals, ..Self::default() };
        let (mut last, mut deletes_files) = (None, false);
        preview.parts.drain(..passed);
        while let Some(part) = preview.parts.front() {
            let (cleanup, subject) = if let Part::Page(cleanup, page) = part {
                (*cleanup, page.first().cloned())
            } else {
                (cleanups.len(), None)
            };
            let position = |item: &Item| Position::of(cleanup, item);
            let mut section = preview.next().await?.unwrap_or_default();
            if let Some(totals) = &mut excerpt.totals {
                totals.add_section(&section);
                excerpt.unreferenced = section.census.map(|census| *census).or(excerpt.unreferenced.take());
                deletes_files |= section.items.iter().any(Item::loses_files);
                excerpt.warnings.extend(section.findings.warnings);
                excerpt.failures.extend(section.findings.failures);
            }
            section.items.retain(|item| after.as_ref().is_none_or(|after| position(item) > after.position));
            section.items.sort_by_cached_key(position);
            for item in section.items {
                if excerpt.items.len() < limit {
                    last = Some(Bookmark {
                        as_of: scope.as_of,
                        subject: subject.clone(),
                        position: position(&item),
                    });
                    excerpt.items.push(item);
                } else if let Some(last) = last.take() {
                    excerpt.next = Some(BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(last).to_string()));
                }
            }
            if excerpt.next.is_some() && excerpt.totals.is_none() {
                break;
            }
        }
        if deletes_files {
            excerpt.not_freed_because = scope.store.retention().await;
        }
        Ok(excerpt)
    }
}
