//! What may still need the row of a deletion that has ended. Whoever adds a reader of old deletions adds its case here.

use chrono::{DateTime, Utc};
use offcut_rules::classes::Vendor;
use sqlx::PgConnection;
use uuid::Uuid;

use crate::Result;
use crate::catalog::Catalog;
use crate::protocol::named_enum;
use crate::records::environments;
use crate::views::runs::usual_nights;

named_enum! {
    Need {
        /// It has an entry in the trash, which is restored and emptied by its row.
        Trash,
        /// Its run is not over, or is one of the usual nights with which a review compares a plan.
        Run,
        /// Its site or its location has a hold, which an erasure finds by the site's former locations.
        Hold,
        /// It, or the emptying of its entry, left files or has some to count. An erasure looks for those.
        FilesLeft,
        /// The store may hold old versions that it left, which runs and erasures find only by its row.
        OldVersions,
        /// Its location has also been another site's, and its row keeps that site's erasure away.
        SharedLocation,
    }
}

/// What is known of an environment's readers as a whole.
pub(super) struct Readers {
    runs: Vec<Uuid>,
    /// The environments with holds whose roots overlap this one's.
    holders: Vec<i64>,
    may_have_versions: bool,
}

impl Readers {
    pub(super) async fn of(catalog: &Catalog, id: i64) -> Result<Self> {
        let environment = environments::by_id(&mut *catalog.connection().await?, id).await?;
        let open = "SELECT id, created_at FROM runs WHERE environment_id = $1 AND state IN ('queued', 'running', 'held')";
        let open: Vec<(Uuid, DateTime<Utc>)> =
            sqlx::query_as(open).bind(id).fetch_all(catalog.pool()).await?;
        let mut runs = usual_nights(catalog, id, catalog.now().await?).await?;
        for (run, created_at) in open {
            runs.push(run);
            runs.extend(usual_nights(catalog, id, created_at).await?);
        }
        let (holders, has_shown_versions): (Vec<i64>, bool) = sqlx::query_as(
            "SELECT ARRAY(SELECT id FROM environments e WHERE (root ^@ $2 OR $2 ^@ root)
                            AND EXISTS (SELECT FROM holds WHERE environment_id = e.id)),
                 EXISTS (SELECT FROM daily_totals WHERE environment_id = $1 AND bytes_not_freed > 0 AND freed_on IS NULL)
                 OR EXISTS (SELECT FROM scans WHERE environment_id = $1 AND old_versions IS NOT NULL)",
        )
        .bind(id)
        .bind(environment.root.url())
        .fetch_one(catalog.pool())
        .await?;
        let looks_for_versions = environment.old_versions.is_some() && environment.vendor() != Vendor::Disk;
        Ok(Self { runs, holders, may_have_versions: has_shown_versions || looks_for_versions })
    }

    /// Gives each of these deletions with the first thing that needs it.
    ///
    /// A deletion into the trash and the emptying of its entry are two rows. The first says whose the files were and the
    /// second what became of them, so what one of them left keeps both.
    pub(super) async fn needs(&self, tx: &mut PgConnection, ids: &[i64]) -> Result<Vec<(i64, Option<Need>)>> {
        let query = sqlx::query_as(
            "SELECT d.id, CASE
                 WHEN EXISTS (SELECT FROM trash WHERE deletion_id = d.id OFFSET 0) THEN 'trash'
                 WHEN d.run_id = ANY ($2) THEN 'run'
                 WHEN cardinality($3::bigint[]) > 0 AND (
                     EXISTS (SELECT FROM holds WHERE environment_id = d.environment_id AND site = d.name OFFSET 0)
                     OR EXISTS (SELECT FROM holds WHERE environment_id = ANY ($3)
                                AND location >= bare || '/' AND location < bare || '0' OFFSET 0)
                     OR EXISTS (SELECT FROM holds WHERE environment_id = ANY ($3) AND location = ANY (ARRAY(
                         SELECT array_to_string(parts[:depth], '/') || ending FROM string_to_array(bare, '/') parts,
                             generate_subscripts(parts, 1) depth, unnest(ARRAY['', '/']) ending)) OFFSET 0)) THEN 'hold'
                 WHEN pair.left_files THEN 'files_left'
                 WHEN pair.left_originals OR $4 AND pair.left_versions THEN 'old_versions'
                 WHEN d.name IS NOT NULL AND EXISTS (
                     SELECT FROM deletions WHERE location = d.location AND started_at IS NOT NULL AND name IS NOT NULL
                       AND (environment_id <> d.environment_id OR name <> d.name) OFFSET 0) THEN 'shared_location'
                 END
             FROM deletions d, rtrim(d.location, '/') bare, LATERAL (
                 SELECT bool_or(files > 0 OR change IS NULL AND restored_at IS NULL
                                AND (state <> 'done' OR NOT takes_files OR note IS NOT NULL)) AS left_files,
                     bool_or(originals <> '{}') AS left_originals,
                     bool_or(change IS NULL AND NOT versions_cleared
                             AND (trashed_until IS NULL OR trash_folder IS NOT NULL)) AS left_versions
                 FROM deletions WHERE id = ANY (ARRAY[
                     d.id,
                     (SELECT min(id + 0) FROM deletions WHERE d.trashed_until IS NOT NULL AND cause = 'emptied_trash'
                        AND location = coalesce(d.trash_folder, d.location) AND started_at IS NOT NULL AND id > d.id),
                     (SELECT min(id + 0) FROM deletions WHERE d.cause = 'emptied_trash' AND trash_folder = d.location
                        AND location = d.record ->> 'location' AND started_at IS NOT NULL)])) pair
             WHERE d.id = ANY ($1)",
        );
        let query = query.bind(ids).bind(&self.runs).bind(&self.holders).bind(self.may_have_versions);
        Ok(query.fetch_all(tx).await?)
    }
}
