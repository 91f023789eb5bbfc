//! The catalog's part in bringing entries back.
//!
//! An entry is held before anything else is done to it. So no run empties it half way, a crash loses nothing, and the
//! next run does not repeat the mistake. The entry goes only in the transaction that gives its record back.

use std::collections::HashSet;

use serde_json::json;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::catalog::{Catalog, column};
use crate::protocol::Audience;
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::records::environments::{self, RowLock};
use crate::safety::deletions::{self, DeletionState};
use crate::safety::fences::{self, fence_seconds, is_raised};
use crate::safety::lock::Shared;
use crate::safety::place::Place;
use crate::safety::protections::{self, ProtectionKind};
use crate::safety::trash::Entry;
use crate::{Result, audit};

/// What is known of an entry once it is held.
#[derive(Debug, sqlx::FromRow)]
pub struct Claim {
    pub id: i64,
    /// The state of the deletion that made it.
    pub state: DeletionState,
    /// Whether a worker that froze during that deletion might still send one more request.
    pub is_fenced: bool,
    /// Whether another deletion has started at its location, or ended there less than an hour ago.
    #[sqlx(skip)]
    pub is_in_the_way: bool,
    pub fingerprint: Option<String>,
    pub origin: Option<String>,
    pub source_row: Option<String>,
}

/// Holds entries for the run that is undone, if any. It gives a claim, in order, for each that still exists.
pub async fn hold(
    catalog: &Catalog,
    principal: &str,
    environment: i64,
    run: Option<Uuid>,
    entries: &[Entry],
    places: &[Place],
) -> Result<Vec<Option<Claim>>> {
    let mut tx = catalog.begin().await?;
    environments::locked(&mut tx, environment, RowLock::Writer).await?;
    let mut lock = Shared::take(&mut tx, places).await?;
    let ids = column(entries, |entry| entry.id);
    let own = column(entries, |entry| entry.deletion_id);
    deletions::give_up(&mut lock, &own).await?;
    let query = concat!(
        "SELECT t.id, d.state, t.record ->> 'origin' AS origin, t.record ->> 'fingerprint' AS fingerprint, source_row,
                folder IS NOT NULL AND ",
        is_raised!(),
        " AND EXISTS (SELECT FROM fences WHERE deletion_id = d.id) AS is_fenced
         FROM trash t, LATERAL (SELECT * FROM deletions WHERE id = t.deletion_id LIMIT 1) d
         WHERE t.id = ANY ($1) ORDER BY t.id"
    );
    let mut found =
        sqlx::query_as::<_, Claim>(query).bind(&ids).fetch_all(&mut *lock).await?.into_iter().peekable();
    let in_the_way = fences::of_others(&mut lock, places, &own).await?;
    let claim = |(id, is_in_the_way)| Some(Claim { is_in_the_way, ..found.next_if(|claim| claim.id == id)? });
    let claims = Vec::from_iter(ids.into_iter().zip(in_the_way).map(claim));

    let present = Vec::from_iter((0..entries.len()).filter(|&at| claims[at].is_some()));
    let made: Vec<(i64, i64)> = sqlx::query_as(
        "WITH given AS (SELECT * FROM unnest($2::text[], $3::uuid[], $4::bigint[]) g (location, run, at)), made AS (
             INSERT INTO holds (environment_id, location, reason, principal, is_of_restore, run_id)
             SELECT $1, location, coalesce('restored from run ' || run, 'restored from the trash'), $5, true, run
             FROM given ORDER BY location ON CONFLICT DO NOTHING RETURNING id, location)
         SELECT made.id, min(at) FROM made JOIN given ON given.location = made.location GROUP BY made.id",
    )
    .bind(environment)
    .bind(column(&present, |&at| entries[at].location.as_str()))
    .bind(column(&present, |&at| run.or(entries[at].run)))
    .bind(column(&present, |&at| at as i64))
    .bind(principal)
    .fetch_all(&mut *lock)
    .await?;
    let protection = |&(hold, at): &(i64, i64)| (ProtectionKind::Hold, hold, &places[at as usize], None);
    protections::add(&mut lock, environment, column(&made, protection)).await?;
    tx.commit().await?;
    Ok(claims)
}

/// An entry whose files and row are back.
pub struct Returning<'a> {
    pub entry: &'a Entry,
    pub place: &'a Place,
    /// Whether the trash keeps a copy of its files, and so keeps the entry until its time.
    pub leaves_copy: bool,
}

/// Gives entries their records back, and gives the ids of those that are restored. A record never replaces another.
pub async fn finish(
    catalog: &Catalog,
    environment: i64,
    returning: &[Returning<'_>],
) -> Result<HashSet<i64>> {
    let mut tx = catalog.begin().await?;
    environments::locked(&mut tx, environment, RowLock::Writer).await?;
    let mut lock = Shared::take(&mut tx, &column(returning, |one| one.place.clone())).await?;
    let ids = column(returning, |one| one.entry.id);
    let sites = "INSERT INTO sites (environment_id, name)
        SELECT DISTINCT environment_id, name FROM trash WHERE id = ANY ($1) AND cause = 'expired_backup' ORDER BY name
        ON CONFLICT DO NOTHING";
    sqlx::query(sites).bind(&ids).execute(&mut *lock).await?;
    // A mirror that is not inserted has been made by a sync already, or has no source any more.
    let restored: Vec<(i64, Option<i64>, bool)> = sqlx::query_as(
        "WITH given AS MATERIALIZED (
             SELECT t.id, deletion_id, cause, name, record, (record ->> 'id')::bigint AS record_id, at, leaves_copy
             FROM unnest($2::bigint[], $3::boolean[]) WITH ORDINALITY g (id, leaves_copy, at),
                 LATERAL (SELECT * FROM trash WHERE id = g.id FOR UPDATE) t
         ), of_backups AS (
             INSERT INTO backups SELECT b.* FROM given g, jsonb_populate_record(NULL::backups, record ||
                 jsonb_build_object('site_id', (SELECT id FROM sites WHERE environment_id = $1 AND name = g.name))) b
             WHERE cause = 'expired_backup' AND (b.origin = '' OR EXISTS (SELECT FROM sources WHERE environment_id = $1))
             ON CONFLICT DO NOTHING RETURNING id, false AS is_table
         ), of_tables AS (
             INSERT INTO tables SELECT t.* FROM given, jsonb_populate_record(NULL::tables, record) t
             WHERE cause IN ('dropped_table', 'abandoned_claim') ON CONFLICT DO NOTHING RETURNING id, true AS is_table
         ), back AS MATERIALIZED (
             SELECT given.id, deletion_id, at, leaves_copy, new.id AS new_record, is_table
             FROM given LEFT JOIN (SELECT * FROM of_backups UNION ALL SELECT * FROM of_tables) new ON new.id = record_id
             WHERE new.id IS NOT NULL OR record IS NULL OR record ->> 'origin' <> ''
         ), ended AS (
             DELETE FROM trash WHERE id = ANY (ARRAY(SELECT id FROM back WHERE NOT leaves_copy))
         ), noted AS (
             UPDATE deletions SET restored_at = now()
             WHERE id = ANY (ARRAY(SELECT deletion_id FROM back))
         )
         SELECT at, new_record, is_table IS TRUE FROM back",
    )
    .bind(environment)
    .bind(&ids)
    .bind(column(returning, |one| one.leaves_copy))
    .fetch_all(&mut *lock)
    .await?;
    let protection = |&(at, record, is_table): &(i64, Option<i64>, bool)| {
        let kind = if is_table { ProtectionKind::Table } else { ProtectionKind::Backup };
        Some((kind, record?, returning[at as usize - 1].place, None))
    };
    protections::add(&mut lock, environment, Vec::from_iter(restored.iter().filter_map(protection))).await?;
    // A table's record names its directory without the final slash, and so does its protection.
    let tables = Vec::from_iter(restored.iter().filter(|one| one.2).filter_map(|one| one.1));
    let respell =
        "UPDATE uses SET location = t.location FROM tables t WHERE t.id = ANY ($1) AND owner = t.id";
    sqlx::query(respell).bind(tables).execute(&mut *lock).await?;
    tx.commit().await?;
    Ok(restored.into_iter().map(|(at, ..)| ids[at as usize - 1]).collect())
}

/// What a run deleted that is not in the trash and was not brought back.
#[derive(Debug, Default, sqlx::FromRow)]
pub struct Lost {
    pub count: i64,
    /// How many of them have been folded into totals, and so have no name any more.
    pub folded: i64,
    /// The first of them, as absolute locations.
    pub locations: Vec<String>,
    /// For each of those, whether a backup is recorded there now.
    pub are_recorded: Vec<bool>,
}

pub async fn lost(catalog: &Catalog, run: Uuid, audience: Audience, named: usize) -> Result<Lost> {
    let query = sqlx::query_as(
        "WITH lost AS MATERIALIZED (
             SELECT id, environment_id, location FROM deletions d
             WHERE run_id = $1 AND trashed_until IS NOT NULL AND restored_at IS NULL AND (record IS NOT NULL OR $2)
               AND NOT EXISTS (SELECT FROM trash WHERE deletion_id = d.id)
         ), named AS MATERIALIZED (SELECT * FROM lost ORDER BY id LIMIT $3)
         SELECT (SELECT count(*) FROM lost) + folded AS count, folded, ARRAY(SELECT location FROM named ORDER BY id) AS locations,
             ARRAY(SELECT EXISTS (SELECT FROM backups WHERE (environment_id, location) = (n.environment_id, n.location))
                   FROM named n ORDER BY id) AS are_recorded
         FROM coalesce((SELECT CASE WHEN $2 THEN lost ELSE lost_with_record END FROM folded_runs WHERE run_id = $1), 0) folded",
    );
    Ok(query
        .bind(run)
        .bind(audience == Audience::Instance)
        .bind(named as i64)
        .fetch_one(catalog.pool())
        .await?)
}

/// Removes the holds that undoing a run made, and counts them.
pub async fn release(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    run: Uuid,
) -> Result<u64> {
    let mut tx = catalog.begin().await?;
    let remove = sqlx::query("DELETE FROM holds WHERE environment_id = $1 AND run_id = $2");
    let released = remove.bind(environment.id).bind(run).execute(&mut *tx).await?.rows_affected();
    if released > 0 {
        let detail = json!({ "run": run, "released": released });
        audit::record(&mut tx, Event::RunReleased, Some(environment), principal, detail).await?;
    }
    tx.commit().await?;
    Ok(released)
}

/// The sites of those of these entries that are backups in a chain or a set.
pub async fn linked_sites(connection: &mut PgConnection, ids: &[i64]) -> Result<Vec<String>> {
    let query = "SELECT DISTINCT name FROM trash WHERE id = ANY ($1) AND record ->> 'links' IS NOT NULL";
    Ok(sqlx::query_scalar(query).bind(ids).fetch_all(connection).await?)
}
