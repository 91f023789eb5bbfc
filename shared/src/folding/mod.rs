//! Bounded history. A deletion is folded when it ended longer ago than its environment's span, any export that the
//! environment requires has it, and nothing [`needs`] it. Its row and its audit entries then give way to totals.
//!
//! Each batch is one transaction under the environment's lock for folding, and adds to the totals just the rows that it
//! removes. So a crash or a second process neither loses a figure nor counts one twice. The totals of reports and
//! metrics were written when each deletion ended, and are not touched.

mod deletions;
mod entries;
pub mod exports;
pub mod needs;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use self::needs::{Need, Readers};
use crate::catalog::{self, Catalog, identity, schema};
use crate::protocol::environment::{Environment, HistoryExport};
use crate::protocol::paging::{Cursor, parsed};
use crate::records::environments;
use crate::{Code, Result};

/// Rows that one transaction looks at.
const BATCH: i64 = 2000;

/// A call starts no batch after this long.
const CALL_TIME: Duration = Duration::from_secs(10);

#[derive(Debug, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Folding {
    /// Only what is older than this is folded. Null while the environment waits for its first export.
    pub before: Option<DateTime<Utc>>,
    /// How many deletions were folded.
    pub deletions: u64,
    /// How many audit entries were folded.
    pub entries: u64,
    /// How many deletions are old enough and stay, by what needs them.
    #[schema(value_type = BTreeMap<String, u64>)]
    pub kept: BTreeMap<Need, u64>,
    /// Null at the end. Otherwise pass it back as `after`.
    pub next: Option<String>,
}

impl Folding {
    /// Adds the call that went on from this one.
    pub fn add(&mut self, later: Self) {
        (self.before, self.next) = (later.before, later.next);
        self.deletions += later.deletions;
        self.entries += later.entries;
        later.kept.into_iter().for_each(|(need, count)| *self.kept.entry(need).or_default() += count);
    }
}

/// The last row that was looked at. Deletions come first, since an entry stays while its deletion does.
#[derive(Clone, Copy)]
enum Position {
    Deletion(DateTime<Utc>, i64),
    Entry(i64),
}

impl Position {
    fn read(after: Option<String>) -> Result<Self> {
        let [id, ended_at] = Cursor { after, limit: 0 }.parts()?;
        let Some(id) = parsed(id)? else { return Ok(Self::Deletion(DateTime::UNIX_EPOCH, 0)) };
        let ended_at = parsed(ended_at.filter(|time| !time.is_empty()))?;
        Ok(ended_at.map_or(Self::Entry(id), |ended_at| Self::Deletion(ended_at, id)))
    }

    fn written(self) -> String {
        hex::encode(match self {
            Self::Deletion(ended_at, id) => format!("{id}:{}", ended_at.to_rfc3339()),
            Self::Entry(id) => format!("{id}:"),
        })
    }
}

/// The time before which the environment's history may be folded. It is `None` while a first export is awaited.
async fn horizon(tx: &mut PgConnection, environment: &Environment) -> Result<Option<DateTime<Utc>>> {
    let name = &environment.name;
    let unbounded =
        || format!("environment {name} keeps its history for ever: give it a span of history first");
    let span = environment.history.ok_or_else(|| Code::InvalidInput.error_in(name, unbounded()))?;
    environment.refuse_if_paused()?;
    identity::require_original(tx).await?;
    schema::require_current(tx).await?;
    let old_enough = span.before(catalog::now(tx).await?, environment.timezone).max(DateTime::UNIX_EPOCH);
    Ok(match environment.history_export {
        HistoryExport::Optional => Some(old_enough),
        HistoryExport::Required => environment.history_exported_until.map(|until| until.min(old_enough)),
    })
}

/// Folds an environment's history for a few seconds. `after` is the `next` of the call before.
pub async fn fold(catalog: &Catalog, principal: &str, id: i64, after: Option<String>) -> Result<Folding> {
    let (began, mut folding, mut position) =
        (Instant::now(), Folding::default(), Some(Position::read(after)?));
    let readers = Readers::of(catalog, id).await?;
    while let Some(after) = position {
        let mut tx = catalog.begin().await?;
        let lock = "SELECT pg_advisory_xact_lock(hashtextextended('folding/' || $1::bigint, 0))";
        sqlx::query(lock).bind(id).execute(&mut *tx).await?;
        let environment = environments::by_id(&mut tx, id).await?;
        folding.before = horizon(&mut tx, &environment).await?;
        position = match (folding.before, after) {
            (None, _) => None,
            (Some(before), Position::Deletion(ended_at, last)) => {
                let old = deletions::ended(&mut tx, id, before, (ended_at, last)).await?;
                let mut unneeded = Vec::new();
                for (deletion, need) in readers.needs(&mut tx, &catalog::column(&old, |one| one.1)).await? {
                    match need {
                        Some(need) => *folding.kept.entry(need).or_default() += 1,
                        None => unneeded.push(deletion),
                    }
                }
                folding.deletions += deletions::fold(&mut tx, &unneeded).await?;
                Some(
                    old.last().map_or(Position::Entry(0), |&(ended_at, id)| Position::Deletion(ended_at, id)),
                )
            }
            (Some(before), Position::Entry(last)) => {
                let old = entries::written(&mut tx, &environment, before, last).await?;
                folding.entries += entries::fold(&mut tx, &environment, principal, &old).await?;
                old.last().copied().map(Position::Entry)
            }
        };
        tx.commit().await?;
        if began.elapsed() > CALL_TIME {
            break;
        }
    }
    Ok(Folding { next: position.map(Position::written), ..folding })
}

/// Folds each environment that has a span, once a day. If a pass fails or is cut short, another starts in an hour.
pub async fn fold_due(catalog: &Catalog) -> Result<()> {
    let take = "UPDATE environments SET next_fold_at = now() + interval '1 hour' WHERE id = (
            SELECT id FROM environments WHERE history IS NOT NULL AND mode <> 'paused' AND (next_fold_at > now()) IS NOT TRUE
            LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id, name";
    while let Some((id, name)) =
        sqlx::query_as::<_, (i64, String)>(take).fetch_optional(catalog.pool()).await?
    {
        let mut folding = fold(catalog, "scheduler", id, None).await?;
        while let Some(after) = folding.next.take() {
            folding.add(fold(catalog, "scheduler", id, Some(after)).await?);
        }
        let rest = "UPDATE environments SET next_fold_at = now() + interval '1 day' WHERE id = $1";
        sqlx::query(rest).bind(id).execute(catalog.pool()).await?;
        let Folding { deletions, entries, kept, .. } = folding;
        tracing::info!(
            environment = name,
            deletions,
            entries,
            kept = kept.values().sum::<u64>(),
            "Folded old history"
        );
    }
    Ok(())
}
