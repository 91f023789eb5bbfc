//! The re-check's question about chains: does anything that is still there need this backup?
//!
//! The rules have answered that once, in the sweep. This asks again under the lock, of the backup's direct dependants
//! only, so that its cost does not grow with the chain. Dependants go first, so any that remains is a reason to stop.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use offcut_rules::chains::Kind;
use sqlx::PgConnection;

use super::Entry;
use crate::Result;
use crate::protocol::record::Links;

/// Whether any backup of an environment may need another. If none does, [`still_needed`] has nothing to find.
pub async fn has_links(connection: &mut PgConnection, environment: i64) -> Result<bool> {
    // Both searches have a partial index. With `EXISTS`, Postgres might expect an early match and read the table.
    let query = sqlx::query_scalar(
        "SELECT (SELECT true FROM backups WHERE environment_id = $1 AND links IS NOT NULL ORDER BY taken_at LIMIT 1) IS NOT NULL
             OR (SELECT count(*) FROM deletions WHERE state IN ('nominated', 'started', 'failed')
                   AND record ->> 'links' IS NOT NULL AND environment_id = $1) > 0",
    );
    Ok(query.bind(environment).fetch_one(connection).await?)
}

/// For each of these backups that another needs, the location of one such dependant. A dependant whose deletion has
/// started and not finished counts, since its files may yet stay.
pub async fn still_needed(connection: &mut PgConnection, backups: &[i64]) -> Result<HashMap<i64, String>> {
    let query = sqlx::query_as(
        "WITH bases AS MATERIALIZED (
             SELECT b.id, b.environment_id, b.site_id, b.location, b.origin, b.taken_at, is_done, is_full, stands_alone,
                    -- Only the index of kinds has this order, so a large site with none is not read for each backup.
                    (SELECT true FROM backups WHERE site_id = b.site_id AND links ->> 'kind' IS NOT NULL
                     ORDER BY links ->> 'kind', taken_at LIMIT 1) IS NOT NULL AS has_kinds
             FROM backups b, LATERAL (
                 SELECT status = 'done' AS is_done, coalesce(links ->> 'kind' = 'full', false) AS is_full,
                        coalesce(links ->> 'kind' = 'full', links ->> 'parent' IS NULL) AS stands_alone) own
             WHERE b.id = ANY ($1)
         ), unfinished AS MATERIALIZED (
             SELECT environment_id, location, record -> 'links' AS links, (record ->> 'site_id')::bigint AS site_id,
                    (record ->> 'taken_at')::timestamptz AS taken_at
             FROM deletions WHERE state IN ('nominated', 'started', 'failed') AND record ->> 'links' IS NOT NULL
               AND environment_id = (SELECT environment_id FROM bases LIMIT 1)
         ), reach AS MATERIALIZED (
             -- The kinds of backup that build on each base, up to the time at which another base takes over.
             SELECT id, 'incremental' AS kind, coalesce((
                 SELECT taken_at FROM backups WHERE site_id = b.site_id AND taken_at > b.taken_at AND status = 'done'
                 ORDER BY taken_at LIMIT 1), 'infinity') AS until
             FROM bases b WHERE is_done AND (has_kinds OR EXISTS (SELECT FROM unfinished))
             UNION ALL SELECT id, 'differential', coalesce((
                 SELECT taken_at FROM backups WHERE site_id = b.site_id AND taken_at > b.taken_at AND status = 'done'
                   AND coalesce(links ->> 'kind' = 'full', NOT b.is_full AND links ->> 'parent' IS NULL)
                 ORDER BY taken_at LIMIT 1), 'infinity')
             FROM bases b WHERE is_done AND stands_alone AND (has_kinds OR EXISTS (SELECT FROM unfinished))
         )
         -- Each search has one condition and no limit, which keeps it on its own index. Otherwise Postgres would expect an
         -- early match, and read the whole site or table in search of it. The index of parents has the default collation.
         SELECT b.id, d.location FROM bases b, LATERAL (
             SELECT location, site_id FROM backups WHERE links ->> 'parent' = b.location COLLATE \"default\" OFFSET 0) d
         WHERE d.site_id = b.site_id
         UNION ALL SELECT b.id, d.location FROM bases b, LATERAL (
             SELECT location, environment_id FROM backups WHERE links #> '{listed,needs}' ? b.location OFFSET 0) d
         WHERE d.environment_id = b.environment_id
         -- A source's row in another site still names its parent by origin.
         UNION ALL SELECT b.id, d.location FROM bases b, LATERAL (
             SELECT location, environment_id FROM backups WHERE links ->> 'parent' = b.origin COLLATE \"default\" OFFSET 0) d
         WHERE b.origin LIKE 'row:%' AND d.environment_id = b.environment_id
         UNION ALL SELECT b.id, d.location FROM bases b JOIN reach r USING (id), LATERAL (
             SELECT location FROM backups
             WHERE site_id = b.site_id AND links ->> 'kind' = r.kind AND links ->> 'parent' IS NULL
               AND taken_at BETWEEN b.taken_at AND r.until AND (taken_at > b.taken_at OR b.stands_alone)
             LIMIT 1) d
         UNION ALL SELECT b.id, u.location FROM bases b JOIN unfinished u ON u.links ->> 'parent' = b.location
         UNION ALL SELECT b.id, u.location
         FROM unfinished u, jsonb_array_elements_text(u.links #> '{listed,needs}') needed, bases b
         WHERE b.location = needed
         UNION ALL SELECT b.id, u.location FROM bases b JOIN reach r USING (id) JOIN unfinished u USING (site_id)
         WHERE u.links ->> 'kind' = r.kind AND u.links ->> 'parent' IS NULL
           AND u.taken_at BETWEEN b.taken_at AND r.until AND (u.taken_at > b.taken_at OR b.stands_alone)",
    );
    Ok(query.bind(backups).fetch_all(connection).await?.into_iter().collect())
}

/// A backup that builds on another, and has a file but no record.
#[derive(Debug, sqlx::FromRow)]
pub struct Forgotten {
    pub site_id: i64,
    pub location: String,
    taken_at: DateTime<Utc>,
    #[sqlx(json)]
    links: Links,
}

impl Forgotten {
    /// The index of its base among its site's backups. If its parent has been forgotten too, that one's base is meant.
    pub fn base_among(&self, backups: &[Entry]) -> Option<usize> {
        let named = backups.iter().position(|backup| Some(&backup.location) == self.links.parent.as_ref());
        let may_be_base = |backup: &Entry| {
            let stands_alone =
                backup.links.parent.is_none() && backup.links.kind.is_none_or(|kind| kind == Kind::Full);
            backup.for_rules(false).done
                && backup.taken_at <= self.taken_at
                && backup.location != self.location
                && (stands_alone || self.links.kind != Some(Kind::Differential))
        };
        named.or_else(|| backups.iter().rposition(may_be_base))
    }
}

/// Those of these sites that were forgotten. With `in_trash`, also those in the trash, once for each base that they name.
pub async fn forgotten(
    connection: &mut PgConnection,
    environment: i64,
    sites: &[i64],
    in_trash: bool,
) -> Result<Vec<Forgotten>> {
    let query = sqlx::query_as(
        "WITH asked AS MATERIALIZED (SELECT id, name FROM sites WHERE id = ANY ($2)), unrecorded AS (
             SELECT asked.id AS site_id, location, taken_at, links FROM asked, LATERAL (
                 SELECT * FROM forgotten_backups WHERE environment_id = $1 AND site = asked.name OFFSET 0) f
             WHERE NOT EXISTS (SELECT FROM backups WHERE environment_id = $1 AND location = f.location AND site_id = asked.id)
             UNION ALL SELECT asked.id, location, (record ->> 'taken_at')::timestamptz, record -> 'links'
             FROM asked JOIN trash ON environment_id = $1 AND trash.name = asked.name AND cause = 'expired_backup' WHERE $3
             UNION ALL SELECT base.site_id, t.location, base.taken_at, jsonb_build_object('parent', base.location)
             FROM trash t, jsonb_array_elements_text(record #> '{links,listed,needs}') needed, backups base
             WHERE $3 AND t.environment_id = $1 AND (base.environment_id, base.location) = ($1, needed) AND base.site_id = ANY ($2))
         SELECT * FROM unrecorded WHERE links ->> 'parent' IS NOT NULL OR links ->> 'kind' <> 'full'",
    );
    Ok(query.bind(environment).bind(sites).bind(in_trash).fetch_all(connection).await?)
}
