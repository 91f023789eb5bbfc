//! The fence: nothing may start using a location whose deletion has started.
//!
//! It stands until an hour after the deletion ends. A worker that froze just after its last look at its
//! lease may send one more request when it wakes, and that must find nothing new to delete.

use chrono::{DateTime, Utc};
use offcut_rules::location::Reading;
use sqlx::PgConnection;

use super::{column, uses::Probes};
use crate::{Error, Result, place::Place};

macro_rules! standing {
    () => {
        "(d.state = 'started' OR d.ended_at > now() - interval '1 hour')"
    };
}
pub(super) use standing;

macro_rules! overlapping {
    ($($condition:tt)*) => {
        concat!(
            "SELECT p.probe, found.location FROM unnest($1::text[], $2::text[]) WITH ORDINALITY p (low, high, probe),
             LATERAL (SELECT d.location FROM fences f, LATERAL (SELECT * FROM deletions WHERE id = f.deletion_id LIMIT 1) d
                      WHERE f.reading >= p.low AND f.reading < p.high AND ",
            $($condition)*,
            " LIMIT 1) found"
        )
    };
}

pub(super) async fn raise(tx: &mut PgConnection, deletions: &[(i64, &Place)]) -> Result<()> {
    let rows: Vec<_> =
        deletions.iter().flat_map(|(id, place)| place.readings().map(|r| (r.as_str(), *id))).collect();
    sqlx::query("INSERT INTO fences SELECT * FROM unnest($1::text[], $2::bigint[]) ON CONFLICT DO NOTHING")
        .bind(column(&rows, |row| row.0))
        .bind(column(&rows, |row| row.1))
        .execute(tx)
        .await?;
    Ok(())
}

fn refusal(location: &str) -> Error {
    Error::Refused(format!(
        "{location:?} overlaps a deletion that has started, or that ended less than an hour ago: use another location"
    ))
}

/// The first place that is fenced, with its refusal. The caller holds the lock shared.
pub(super) async fn first_refusal(tx: &mut PgConnection, places: &[Place]) -> Result<Option<(usize, Error)>> {
    let probes = Probes::new(places);
    let query =
        sqlx::query_as(concat!(overlapping!(standing!()), " LIMIT 1")).bind(&probes.from).bind(&probes.to);
    let found: Option<(i64, String)> = query.fetch_optional(tx).await?;
    Ok(found
        .map(|(probe, _)| probes.places[probe as usize - 1][0])
        .map(|at| (at, refusal(&places[at].location))))
}

pub(super) async fn refuse(tx: &mut PgConnection, places: &[Place]) -> Result<()> {
    first_refusal(tx, places).await?.map_or(Ok(()), |(_, refusal)| Err(refusal))
}

/// Refuses a root that is or lies inside a fenced location, or that would put one in use: by its
/// unrecorded areas, or by lying around it and strictly inside the root of the environment that deletes it.
pub(super) async fn refuse_root(
    tx: &mut PgConnection,
    environment: i64,
    root: &Place,
    areas: &[Place],
) -> Result<()> {
    let probes = Probes::new(areas);
    let query = sqlx::query(overlapping!(concat!(standing!(), " AND d.environment_id <> $3")));
    let in_area =
        query.bind(&probes.from).bind(&probes.to).bind(environment).fetch_optional(&mut *tx).await?;

    let probes = Probes::new([root]);
    let query = sqlx::query(overlapping!(concat!(
        standing!(),
        " AND (length(f.reading) = length(p.low) OR (d.environment_id <> $3 AND NOT EXISTS (
              SELECT FROM uses u, unnest($4::text[]) new
              WHERE u.owner = d.environment_id AND u.kind = 'root' AND new = p.low AND starts_with(u.reading, new))))"
    )));
    let readings = Vec::from_iter(root.readings().map(Reading::as_str));
    let on_root =
        query.bind(&probes.from).bind(&probes.to).bind(environment).bind(readings).fetch_optional(tx).await?;
    if in_area.is_some() || on_root.is_some() { Err(refusal(&root.location)) } else { Ok(()) }
}

/// For each place, whether a deletion has been at work there since it was measured, or one that is not among
/// `own` failed and has yet to count what it measured. Starting there would count the same files twice.
pub async fn disturbed(
    connection: &mut PgConnection,
    places: &[&Place],
    own: &[i64],
    measured_at: DateTime<Utc>,
) -> Result<Vec<bool>> {
    let probes = Probes::new(places.iter().copied());
    let query = sqlx::query_scalar(overlapping!(
        "(d.state = 'started' OR d.ended_at > $3 OR d.files > 0 AND d.id <> ALL ($4))"
    ));
    let found: Vec<i64> =
        query.bind(&probes.from).bind(&probes.to).bind(measured_at).bind(own).fetch_all(connection).await?;
    let mut disturbed = vec![false; places.len()];
    for probe in found {
        probes.places[probe as usize - 1].iter().for_each(|&at| disturbed[at] = true);
    }
    Ok(disturbed)
}
