//! A deletion's states. Every change of state is made in this module.
//!
//! ```text
//! a proposal ─nominate─▶ nominated ──────mark──────▶ started ──outcome──▶ done
//!                         │  │   ▲                    │   │
//!                         │  │   ╰─hand_over─╮        │   │
//!                         │  ╰─outcome─▶ failed ◀─outcome │
//!                         │                │              │
//!                      outcome        settle_seen    outcome, or undo
//!                         │                ▼              │
//!                         ╰──────────▶ discarded ◀────────╯
//! ```
//!
//! A deletion that stops after it has removed its record fails, because its row is then all that remembers the
//! files, and the next run nominates it again. A deletion with nothing to remember is discarded. Two changes leave
//! the state as it is: [`hand_over`] moves a nominated deletion to another job, and [`mark`] resumes a started one.
//!
//! A deletion into the [`trash`] has the same states. If it has failed, restoring its entry discards it.
//! So have [`changes`], which delete no present file, stop no writer, and never fail.

pub mod changes;
pub mod history;
pub mod outcomes;
pub mod releases;

use std::collections::HashSet;

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use offcut_rules::change::Change;
use offcut_rules::guards::Grounds;
use offcut_rules::root::{Key, Root};
use offcut_rules::trash::Identity;
use sqlx::PgConnection;
use uuid::Uuid;

use super::lock::Exclusive;
use super::place::Place;
use super::{fences, trash};
use crate::Result;
use crate::catalog::{Catalog, column};
use crate::protocol::cause::Cause;
use crate::protocol::job::Job;
use crate::protocol::named_enum;

named_enum! {
    DeletionState { Nominated, Started, Done, Failed, Discarded }
}

/// What a cleanup proposes to delete. It harms nothing until it has passed the executor's re-check.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Proposal {
    #[sqlx(try_from = "String")]
    pub cause: Cause,
    pub reason: String,
    /// Absolute and exact. A directory ends in `/`.
    pub location: String,
    /// The site or the table.
    pub name: Option<String>,
    pub record_id: Option<i64>,
    pub site_revision: Option<i64>,
    pub policy_revision: Option<i64>,
    /// False if only the record goes.
    pub takes_files: bool,
    /// No file written after this is deleted.
    pub cutoff: Option<DateTime<Utc>>,
    /// A job's deletions go wave by wave, so that a backup goes before those that it needs.
    pub wave: i32,
    /// If this is set, the files go only while they are still these.
    #[sqlx(json(nullable))]
    pub identity: Option<Identity>,
    /// If this is set, it is done at the location in the place of a deletion.
    #[sqlx(json(nullable))]
    pub change: Option<Box<Change>>,
}

impl Proposal {
    /// Proposes to delete the files at a location that has no record.
    pub fn new(cause: Cause, location: String) -> Self {
        let (reason, name, record_id, site_revision, policy_revision, cutoff) = Default::default();
        Self {
            cause,
            reason,
            location,
            name,
            record_id,
            site_revision,
            policy_revision,
            takes_files: true,
            cutoff,
            wave: 0,
            identity: None,
            change: None,
        }
    }

    /// Whether its site and that site's policy still have the revisions that the sweep read. `revisions` is what
    /// [`pin_revisions`](crate::records::sites::pin_revisions) gave.
    pub fn has_revisions(&self, revisions: &HashMap<String, (i64, Option<i64>)>) -> bool {
        let now = self.name.as_ref().and_then(|site| revisions.get(site));
        now.is_some_and(|&(site, policy)| (Some(site), policy) == (self.site_revision, self.policy_revision))
    }

    pub fn of_change(cause: Cause, location: String, change: Change) -> Self {
        // Deletions come first, and share no batch with changes.
        Self { change: Some(change.into()), wave: i32::MAX, ..Self::new(cause, location) }
    }

    /// `is_started` says whether an attempt has marked the deletion, and so removed its record.
    pub fn grounds(&self, is_started: bool) -> Grounds {
        match self.change.as_deref() {
            Some(Change::Class { record, .. }) => return Grounds::Move(*record),
            Some(Change::Versions(_)) => return Grounds::Versions,
            Some(Change::Uploads { .. }) => return Grounds::Uploads,
            None => {}
        }
        match (self.record_id, &self.cause) {
            (Some(_), _) | (None, Cause::OrphanedLocation) if is_started => Grounds::Resumed,
            (Some(record), _) => Grounds::Record(record),
            (None, Cause::OrphanedLocation) => Grounds::Orphan,
            (None, Cause::UnreachedFile) => Grounds::Unreached,
            (None, _) => Grounds::Unrecorded,
        }
    }

    /// The exact key to delete, or `None` if no file is to go or the location is outside the root.
    pub fn key(&self, root: &Root) -> Option<Key> {
        // A listed key is taken as it is, since it may be one that nobody could record, such as `a/../b`.
        let listed = self.location.strip_prefix(root.url()).and_then(Key::listed);
        listed.or_else(|| root.key_of(&self.location).ok()).filter(|_| self.takes_files)
    }

    /// Whether the location is a folder of the trash, which only the trash's own cleanups may delete.
    pub fn is_trash_folder(&self, root: &Root) -> bool {
        matches!(self.cause, Cause::EmptiedTrash | Cause::ErasedVersions | Cause::OldVersions)
            && offcut_rules::trash::is_inside(root.shorten(&self.location))
    }

    /// The location as people see it: relative to the root, and a table's directory without its final slash.
    pub fn shown<'a>(&'a self, root: &Root) -> &'a str {
        self.cause.shown(root.shorten(&self.location))
    }
}

/// A deletion that has not ended for good.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Pending {
    pub id: i64,
    pub state: DeletionState,
    #[sqlx(flatten)]
    pub proposal: Proposal,
    /// Set once any attempt has marked it, and so removed its record.
    pub started_at: Option<DateTime<Utc>>,
    /// What an earlier attempt measured, and nobody has counted yet.
    pub files: Option<i64>,
    pub bytes: Option<i64>,
    pub note: Option<String>,
    /// Set if it puts its location in the trash, and deletes nothing. The first mark decides that.
    pub trashed_until: Option<DateTime<Utc>>,
    /// Where in the trash its files move to, if they have no record and so leave their place.
    pub trash_folder: Option<String>,
}

impl Pending {
    /// A deletion that is stored nowhere, because there is no catalog.
    pub fn unsaved(proposal: Proposal) -> Self {
        Self {
            id: 0,
            state: DeletionState::Nominated,
            proposal,
            started_at: None,
            files: None,
            bytes: None,
            note: None,
            trashed_until: None,
            trash_folder: None,
        }
    }

    /// Whether it goes into the trash with no request to the store.
    pub fn waits_in_place(&self) -> bool {
        self.trashed_until.is_some() && self.trash_folder.is_none()
    }

    /// The id of its record, until a mark removes that record.
    pub fn record(&self) -> Option<i64> {
        self.proposal.record_id.filter(|_| self.started_at.is_none())
    }
}

/// Hands proposals to a job, in order, and gives their ids.
pub async fn nominate(tx: &mut PgConnection, job: &Job, proposals: &[&Proposal]) -> Result<Vec<i64>> {
    let insert = sqlx::query_scalar(
        "INSERT INTO deletions (environment_id, run_id, job_id, cause, reason, location, name, record_id,
             site_revision, policy_revision, takes_files, cutoff, wave, identity, change)
         SELECT $1, $2, $3, * FROM unnest($4::text[], $5::text[], $6::text[], $7::text[], $8::bigint[], $9::bigint[],
             $10::bigint[], $11::boolean[], $12::timestamptz[], $13::integer[], $14::jsonb[], $15::jsonb[])
         RETURNING id",
    )
    .bind(job.environment_id)
    .bind(job.run_id)
    .bind(job.id)
    .bind(column(proposals, |n| n.cause.to_string()))
    .bind(column(proposals, |n| n.reason.as_str()))
    .bind(column(proposals, |n| n.location.as_str()))
    .bind(column(proposals, |n| n.name.as_deref()))
    .bind(column(proposals, |n| n.record_id))
    .bind(column(proposals, |n| n.site_revision))
    .bind(column(proposals, |n| n.policy_revision))
    .bind(column(proposals, |n| n.takes_files))
    .bind(column(proposals, |n| n.cutoff))
    .bind(column(proposals, |n| n.wave))
    .bind(column(proposals, |n| n.identity.map(sqlx::types::Json)))
    .bind(column(proposals, |n| n.change.as_ref().map(sqlx::types::Json)));
    Ok(insert.fetch_all(tx).await?)
}

/// The failed deletions of an environment, or of some of its sites.
pub async fn failed(
    connection: &mut PgConnection,
    environment: i64,
    sites: &[String],
) -> Result<Vec<Pending>> {
    let query = sqlx::query_as(
        "SELECT * FROM deletions WHERE environment_id = $1 AND state = 'failed'
           AND (cardinality($2::text[]) = 0 OR cause <> ALL ('{dropped_table, abandoned_claim}') AND name = ANY ($2)) ORDER BY id",
    );
    Ok(query.bind(environment).bind(sites).fetch_all(connection).await?)
}

/// Hands to a job those of these deletions that are still in the state `from`, and gives their ids.
pub async fn hand_over(
    tx: &mut PgConnection,
    ids: &[i64],
    from: DeletionState,
    job: &Job,
) -> Result<Vec<i64>> {
    let update = "UPDATE deletions SET state = 'nominated', job_id = $3, run_id = $4
        WHERE id = ANY ($1) AND state = $2 RETURNING id";
    Ok(sqlx::query_scalar(update).bind(ids).bind(from).bind(job.id).bind(job.run_id).fetch_all(tx).await?)
}

/// Discards those of these deletions that have failed, because a person is bringing back what they took.
pub(crate) async fn give_up(tx: &mut PgConnection, ids: &[i64]) -> Result<()> {
    let discard = "UPDATE deletions SET state = 'discarded', files = NULL, bytes = NULL WHERE id = ANY ($1) AND state = 'failed'";
    sqlx::query(discard).bind(ids).execute(tx).await?;
    Ok(())
}

/// The ids of a job's open deletions: by wave and then as nominated, or so that those which overlap come together.
pub async fn of_job(connection: &mut PgConnection, job: Uuid, by_location: bool) -> Result<Vec<i64>> {
    let query = "SELECT id FROM deletions WHERE job_id = $1 AND state IN ('nominated', 'started')
        ORDER BY CASE WHEN $2 THEN lower(location) END, wave, id";
    Ok(sqlx::query_scalar(query).bind(job).bind(by_location).fetch_all(connection).await?)
}

/// The deletions with these ids, in the order given.
pub async fn pending(connection: &mut PgConnection, ids: &[i64]) -> Result<Vec<Pending>> {
    let query = sqlx::query_as(
        "SELECT d.* FROM unnest($1::bigint[]) WITH ORDINALITY given (id, at), LATERAL (
             SELECT id, state, cause, reason, location, name, record_id, site_revision, policy_revision, takes_files,
                    cutoff, wave, identity, change, started_at, files, bytes, note, trashed_until, trash_folder
             FROM deletions WHERE id = given.id LIMIT 1) d
         ORDER BY at",
    );
    Ok(query.bind(ids).fetch_all(connection).await?)
}

/// Those of these records that exist and, if they are tables or entries of the trash, are due.
pub async fn due_records(lock: &mut Exclusive, ids: &[i64], as_of: DateTime<Utc>) -> Result<HashSet<i64>> {
    let query = "SELECT id FROM backups WHERE id = ANY ($1)
        UNION ALL SELECT id FROM tables WHERE id = ANY ($1) AND purge_after <= $2
        UNION ALL SELECT id FROM trash t WHERE id = ANY ($1) AND until <= $2
            AND (SELECT state FROM deletions WHERE id = t.deletion_id) IN ('done', 'discarded')";
    Ok(sqlx::query_scalar(query)
        .bind(ids)
        .bind(as_of)
        .fetch_all(lock.connection())
        .await?
        .into_iter()
        .collect())
}

/// A deletion that has passed the re-check.
pub struct Mark<'a> {
    pub pending: &'a Pending,
    pub place: &'a Place,
    /// Why its files stay, if only its record goes.
    pub spared: Option<&'a str>,
    pub files: u64,
    pub bytes: u64,
    pub newest: Option<DateTime<Utc>>,
    /// What is at the location, if it was measured.
    pub identity: Option<Identity>,
}

/// Marks deletions started, moves their records into them, and raises their fences.
///
/// The mark also fixes a cutoff, so that a later attempt spares whatever was written after the first began. The
/// extra second is for stores that round their times.
///
/// A mirror is not counted until its source gives up the original ([`releases`]). Until then the
/// original may yet stay, so it is fenced even if only its record is to go.
pub async fn mark(lock: &mut Exclusive, job: &Job, marks: &[Mark<'_>]) -> Result<()> {
    let mirrors: Vec<Option<i64>> = sqlx::query_scalar(
        "WITH backups_gone AS (DELETE FROM backups b WHERE id = ANY ($2) RETURNING id, to_jsonb(b) AS record),
              tables_gone AS (DELETE FROM tables t WHERE id = ANY ($2) RETURNING id, to_jsonb(t) AS record),
              gone AS (SELECT * FROM backups_gone UNION ALL SELECT * FROM tables_gone),
              emptied AS (DELETE FROM trash WHERE id = ANY ($2)
                          RETURNING id, jsonb_build_object('cause', cause, 'location', location) AS entry),
              own AS (SELECT count(*) FROM gone WHERE coalesce(record ->> 'origin', '') = ''),
              counted AS (UPDATE runs SET records_deleted = records_deleted + own.count FROM own WHERE id = $7)
         UPDATE deletions d SET state = 'started', started_at = coalesce(d.started_at, now()), ended_at = NULL,
             trashed_until = m.trashed_until, trash_folder = m.trash_folder,
             record = coalesce(d.record, gone.record, emptied.entry), takes_files = m.spared IS NULL, note = m.spared,
             files = greatest(d.files, m.files), bytes = greatest(d.bytes, m.bytes),
             cutoff = coalesce(d.cutoff, greatest(now(), m.newest + interval '1 second'))
         FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::bigint[], $5::bigint[], $6::timestamptz[],
             $8::timestamptz[], $9::text[]) m (id, record_id, spared, files, bytes, newest, trashed_until, trash_folder)
         LEFT JOIN gone ON gone.id = m.record_id LEFT JOIN emptied ON emptied.id = m.record_id
         WHERE d.id = m.id AND d.id = ANY ($1)
         RETURNING CASE WHEN d.record ->> 'origin' <> '' THEN d.id END",
    )
    .bind(column(marks, |mark| mark.pending.id))
    .bind(column(marks, |mark| mark.pending.record()))
    .bind(column(marks, |mark| mark.spared))
    .bind(column(marks, |mark| mark.files as i64))
    .bind(column(marks, |mark| mark.bytes as i64))
    .bind(column(marks, |mark| mark.newest))
    .bind(job.run_id)
    .bind(column(marks, |mark| mark.pending.trashed_until))
    .bind(column(marks, |mark| mark.pending.trash_folder.as_deref()))
    .fetch_all(lock.connection())
    .await?;
    let mirrors: HashSet<i64> = mirrors.into_iter().flatten().collect();
    trash::enter(lock, job, marks).await?;
    let touches_files = |Mark { spared, pending, .. }: &Mark| {
        spared.is_none()
            && !pending.waits_in_place()
            && matches!(pending.proposal.change.as_deref(), None | Some(Change::Class { .. }))
    };
    let fenced = marks.iter().filter(|mark| touches_files(mark) || mirrors.contains(&mark.pending.id));
    let fenced = fenced.map(|mark| (mark.pending.id, mark.place));
    fences::raise(lock, &Vec::from_iter(fenced)).await
}

/// Whether any deletion of the environment has started and not ended.
pub async fn any_started(catalog: &Catalog, environment: i64) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM jobs j, deletions d
        WHERE j.environment_id = $1 AND j.ended_at IS NULL AND d.job_id = j.id AND d.state = 'started')";
    Ok(sqlx::query_scalar(query).bind(environment).fetch_one(catalog.pool()).await?)
}
