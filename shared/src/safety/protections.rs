//! Protections: everything that keeps a location, indexed by each of its readings in the table `uses`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use chrono::{DateTime, SecondsFormat, Utc};
use chrono_tz::Tz;
use offcut_rules::evidence;
use offcut_rules::guards::MAX_PROTECTIONS;
use offcut_rules::location::Reading;
use offcut_rules::span::Span;
use sqlx::PgConnection;

use super::lock::Shared;
use super::place::Place;
use crate::Result;
use crate::catalog::{Catalog, column};
use crate::protocol::environment::Environment;
use crate::protocol::named_enum;
use crate::protocol::record::TableState;

named_enum! {
    ProtectionKind {
        Hold,
        Backup,
        Table,
        /// A source's row that cannot be judged or has vanished, and so only protects.
        Row,
        Reference,
        Listing,
        /// `raw/`, `artifacts/` or `_artifacts/`.
        Area,
        Root,
        /// An entry of the trash whose files wait in place.
        Trash,
    }
}

#[derive(Debug, sqlx::FromRow)]
pub struct Protection {
    pub reading: String,
    pub owner: i64,
    pub kind: ProtectionKind,
    /// As it was written.
    pub location: String,
    pub environment_id: i64,
    pub environment: String,
    /// A backup's site, a table's name, a hold's reason, or a source's note.
    pub label: Option<String>,
    pub table_state: Option<TableState>,
    pub managed: Option<bool>,
    /// When a dropped table's, a claim's, a deleted environment's or a trash entry's time is up.
    pub until: Option<DateTime<Utc>>,
    /// When the source stopped naming it, if it has.
    pub vanished_at: Option<DateTime<Utc>>,
    /// Whether a person has set the source since it vanished.
    pub is_confirmed: bool,
}

impl Protection {
    /// Whether it is a table of this environment's own `[iceberg]` catalogs. Of what lies in such a table's
    /// directories, a search knows exactly which files the table uses.
    pub fn is_cataloged_by(&self, environment: i64) -> bool {
        (self.kind, self.environment_id) == (ProtectionKind::Reference, environment)
            && self.label.as_deref() == Some(IN_CATALOG)
            && !self.is_by_ending()
    }

    /// Whether it lies outside the asker's root, and only ends in the path that was asked about.
    pub fn is_by_ending(&self) -> bool {
        evidence::is_ending(&self.reading)
    }
}

/// The note on each location that a table of a source's `[iceberg]` catalogs uses.
pub const IN_CATALOG: &str = "an Iceberg table in a catalog";

/// The note on each further location that is used by a table which a `[[references]]` part names.
pub const FOLLOWED: &str = "an Iceberg table that is a reference";

/// What protects a place: its kind, its owner, the place, and a note.
pub(crate) type Entry<'a> = (ProtectionKind, i64, &'a Place, Option<&'a str>);

/// Protects places for their owners. A `note` is shown as the reason where the owner has no name of its own.
pub(crate) async fn add<'a>(
    lock: &mut Shared<'_>,
    environment: i64,
    protections: impl IntoIterator<Item = Entry<'a>>,
) -> Result<()> {
    let protections = Vec::from_iter(protections);
    lock.require(protections.iter().map(|protection| protection.2))?;
    index(lock, environment, &protections, &[]).await
}

/// Indexes each protection by its readings, and by its `endings` if it has any. The caller answers for the lock.
pub(crate) async fn index<'a>(
    lock: &mut Shared<'_>,
    environment: i64,
    protections: &[Entry<'a>],
    endings: &'a [Vec<String>],
) -> Result<()> {
    let mut rows = Vec::new();
    for (at, &(kind, owner, place, note)) in protections.iter().enumerate() {
        let row = |linked| move |text: &'a str| (kind, text, owner, linked, place, note);
        rows.extend(place.written().iter().map(Reading::as_str).map(row(false)));
        rows.extend(place.linked().iter().map(Reading::as_str).map(row(true)));
        rows.extend(endings.get(at).into_iter().flatten().map(String::as_str).map(row(false)));
    }
    sqlx::query(
        "INSERT INTO uses (environment_id, kind, reading, owner, linked, location, note)
         SELECT $1, * FROM unnest($2::text[], $3::text[], $4::bigint[], $5::boolean[], $6::text[], $7::text[])",
    )
    .bind(environment)
    .bind(column(&rows, |row| row.0.to_string()))
    .bind(column(&rows, |row| row.1))
    .bind(column(&rows, |row| row.2))
    .bind(column(&rows, |row| row.3))
    .bind(column(&rows, |row| row.4.location.as_str()))
    .bind(column(&rows, |row| row.5))
    .execute(&mut **lock)
    .await?;
    Ok(())
}

/// The first text after all that starts with a reading or an ending. Those end in `/`, and `0` is the next byte.
fn end_of_range(text: &str) -> String {
    format!("{}0", &text[..text.len() - 1])
}

/// Index ranges that find whatever overlaps some places: for each reading, all that is or lies inside
/// it, and each of its ancestors exactly. Places share the probes that they have in common.
pub(crate) struct Probes<'a> {
    pub from: Vec<&'a str>,
    pub to: Vec<String>,
    /// For each probe, the places that it is made for.
    pub places: Vec<Vec<usize>>,
}

impl<'a> Probes<'a> {
    pub fn new(places: impl IntoIterator<Item = &'a Place>) -> Self {
        let mut probes = Self { from: Vec::new(), to: Vec::new(), places: Vec::new() };
        let (mut insides, mut ancestors) = (HashMap::new(), HashMap::new());
        for (at, place) in places.into_iter().enumerate() {
            for reading in place.readings() {
                let text = reading.as_str();
                let probe = *insides.entry(text).or_insert_with(|| probes.push(text, end_of_range(text)));
                probes.places[probe].push(at);
                for ancestor in reading.ancestors() {
                    let probe = *ancestors
                        .entry(ancestor)
                        .or_insert_with(|| probes.push(ancestor, format!("{ancestor}\u{1}")));
                    probes.places[probe].push(at);
                }
            }
        }
        probes
    }

    fn push(&mut self, from: &'a str, to: String) -> usize {
        self.from.push(from);
        self.to.push(to);
        self.places.push(Vec::new());
        self.places.len() - 1
    }
}

macro_rules! select_uses {
    () => {
        "SELECT u.reading, u.owner, u.kind, u.location, u.environment_id, e.name AS environment,
                CASE u.kind
                    WHEN 'backup' THEN (SELECT s.name FROM backups b JOIN sites s ON s.id = b.site_id WHERE b.id = u.owner)
                    WHEN 'hold' THEN (SELECT reason FROM holds WHERE id = u.owner)
                    ELSE coalesce(t.name, u.note)
                END AS label,
                t.state AS table_state, t.managed, e.undo, l.vanished_at, l.is_confirmed IS TRUE AS is_confirmed,
                CASE WHEN u.kind IN ('root', 'area') THEN e.restorable_until
                     WHEN u.kind = 'trash' THEN (SELECT until FROM trash WHERE id = u.owner)
                     ELSE t.purge_after END AS until
         FROM uses u
         CROSS JOIN LATERAL (SELECT name, restorable_until, undo FROM environments WHERE id = u.environment_id LIMIT 1) e
         LEFT JOIN LATERAL (SELECT * FROM tables WHERE u.kind = 'table' AND id = u.owner LIMIT 1) t ON true
         LEFT JOIN LATERAL (
             SELECT * FROM source_locations WHERE u.kind IN ('reference', 'row') AND id = u.owner LIMIT 1) l ON true "
    };
}

/// The statement behind every check. A root that shares or surrounds the asker's keeps nothing, and
/// neither does an external table or a deleted environment once its undo period is over.
pub const OVERLAPPING: &str = concat!(
    "SELECT p.probe, found.* FROM unnest($1::text[], $2::text[], $3::bigint[]) WITH ORDINALITY p (low, high, own, probe),
     LATERAL (",
    select_uses!(),
    "WHERE u.reading >= p.low AND u.reading < p.high AND u.owner <> p.own
           AND (u.kind <> 'root' OR u.reading <> ALL ($4))
           AND (u.kind NOT IN ('root', 'listing') OR u.environment_id <> $5)
           AND (u.kind <> 'area' OR u.environment_id <> $5 OR $6)
           AND (u.kind NOT IN ('root', 'area') OR u.environment_id = $5 OR (e.restorable_until <= $7) IS NOT TRUE)
           AND (NOT t.managed AND t.purge_after <= $7) IS NOT TRUE
         LIMIT $8) found"
);

/// Finds sources' locations by how they end. One that lies inside the asker's root means only what it says.
const BY_ENDING: &str = concat!(
    "SELECT p.probe, found.* FROM unnest($1::text[], $2::text[]) WITH ORDINALITY p (low, high, probe), LATERAL (",
    select_uses!(),
    "WHERE u.reading >= p.low AND u.reading < p.high
           AND NOT EXISTS (SELECT FROM uses WHERE owner = u.owner AND reading ^@ ANY ($3::text[]) OFFSET 0)
         LIMIT $4) found"
);

#[derive(sqlx::FromRow)]
struct Found {
    probe: i64,
    undo: String,
    #[sqlx(flatten)]
    protection: Protection,
}

impl Found {
    /// The index of the probe, and what it found. Whatever has vanished from a source is shown as a row that says so.
    fn into_parts(self) -> Result<(usize, Arc<Protection>)> {
        let mut protection = self.protection;
        if let Some(vanished_at) = protection.vanished_at {
            let until = self.undo.parse::<Span>()?.after(vanished_at, Tz::UTC);
            let until = until.to_rfc3339_opts(SecondsFormat::Secs, true);
            protection.kind = ProtectionKind::Row;
            protection.label = Some(format!("the row has vanished, and protects until {until}"));
        }
        Ok((self.probe as usize - 1, Arc::new(protection)))
    }
}

/// Who is asking what is in use.
#[derive(Clone, Copy)]
pub struct Asker<'a> {
    pub environment: &'a Environment,
    pub root: &'a Place,
    pub as_of: DateTime<Utc>,
    /// Whether the environment's own `raw/`, `artifacts/` and `_artifacts/` count.
    pub own_areas: bool,
}

pub(crate) fn root_and_ancestors(root: &Place) -> Vec<&str> {
    root.readings().flat_map(|reading| reading.ancestors().chain([reading.as_str()])).collect()
}

/// For each place, what overlaps it, apart from the record given beside it.
pub async fn overlapping(
    connection: &mut PgConnection,
    asker: Asker<'_>,
    places: &[(&Place, Option<i64>)],
) -> Result<Vec<Vec<Arc<Protection>>>> {
    overlapping_up_to(connection, asker, places, MAX_PROTECTIONS).await
}

/// A place that has more than `limit` protections is given at least that many of them.
pub async fn overlapping_up_to(
    connection: &mut PgConnection,
    asker: Asker<'_>,
    places: &[(&Place, Option<i64>)],
    limit: usize,
) -> Result<Vec<Vec<Arc<Protection>>>> {
    let probes = Probes::new(places.iter().map(|(place, _)| *place));
    let own = column(
        &probes.places,
        |made_for| if let [only] = made_for[..] { places[only].1.unwrap_or(0) } else { 0 },
    );
    let found: Vec<Found> = sqlx::query_as(OVERLAPPING)
        .bind(&probes.from)
        .bind(&probes.to)
        .bind(own)
        .bind(root_and_ancestors(asker.root))
        .bind(asker.environment.id)
        .bind(asker.own_areas)
        .bind(asker.as_of)
        .bind(limit as i64 + 1)
        .fetch_all(&mut *connection)
        .await?;
    let mut protections = by_ending(connection, asker.root, places, limit).await?;
    for found in found {
        let (probe, protection) = found.into_parts()?;
        for &at in probes.places[probe].iter().filter(|&&at| places[at].1 != Some(protection.owner)) {
            protections[at].push(Arc::clone(&protection));
        }
    }
    for protections in &mut protections {
        protections.sort_by_key(|by| (by.vanished_at.is_some(), by.is_by_ending(), by.kind, by.owner));
    }
    Ok(protections)
}

/// For each place, the locations outside the root that end in its path below the root, or in a directory around it.
async fn by_ending(
    connection: &mut PgConnection,
    root: &Place,
    places: &[(&Place, Option<i64>)],
    limit: usize,
) -> Result<Vec<Vec<Arc<Protection>>>> {
    // Few catalogs have any such location, and one probe shows that.
    let any = sqlx::query("SELECT FROM uses WHERE reading >= $1 AND reading < $2 ORDER BY reading LIMIT 1");
    let any = any.bind(evidence::ENDING).bind(end_of_range(evidence::ENDING));
    if any.fetch_optional(&mut *connection).await?.is_none() {
        return Ok(vec![Vec::new(); places.len()]);
    }
    let mut probes = BTreeMap::<String, BTreeSet<usize>>::new();
    for (at, (place, _)) in places.iter().enumerate() {
        for (root, reading) in root.readings().flat_map(|root| place.readings().map(move |own| (root, own))) {
            for ending in evidence::protecting_endings(root, reading) {
                probes.entry(ending).or_default().insert(at);
            }
        }
    }
    let (endings, made_for): (Vec<_>, Vec<_>) = probes.into_iter().unzip();
    let found: Vec<Found> = sqlx::query_as(BY_ENDING)
        .bind(&endings)
        .bind(column(&endings, |ending| end_of_range(ending)))
        .bind(Vec::from_iter(root.readings().map(Reading::as_str)))
        .bind(limit as i64 + 1)
        .fetch_all(connection)
        .await?;
    let mut protections = vec![Vec::new(); places.len()];
    for found in found {
        let (probe, protection) = found.into_parts()?;
        made_for[probe].iter().for_each(|&at| protections[at].push(Arc::clone(&protection)));
    }
    Ok(protections)
}

/// For each place, whether any environment's record, or any source's location, is or lies inside it.
pub async fn holds_anything_known(connection: &mut PgConnection, places: &[Place]) -> Result<Vec<bool>> {
    let readings =
        places.iter().enumerate().flat_map(|(at, place)| place.readings().map(move |own| (at, own)));
    let readings = Vec::from_iter(readings);
    let found: Vec<i64> = sqlx::query_scalar(
        "SELECT probe FROM unnest($1::text[], $2::text[]) WITH ORDINALITY p (low, high, probe), LATERAL (
             SELECT FROM uses WHERE reading >= low AND reading < high AND kind IN ('backup', 'table', 'reference', 'row', 'trash')
             ORDER BY reading LIMIT 1) found",
    )
    .bind(column(&readings, |(_, reading)| reading.as_str()))
    .bind(column(&readings, |(_, reading)| end_of_range(reading.as_str())))
    .fetch_all(connection)
    .await?;
    let mut known = vec![false; places.len()];
    found.into_iter().for_each(|probe| known[readings[probe as usize - 1].0] = true);
    Ok(known)
}

pub(crate) async fn holds_in(
    connection: &mut PgConnection,
    space: &str,
    after: i64,
) -> Result<Vec<Protection>> {
    let query = concat!(
        select_uses!(),
        "WHERE u.kind = 'hold' AND u.reading >= $1 || '/' AND u.reading < $1 || '0' AND u.owner > $2"
    );
    Ok(sqlx::query_as(query).bind(space).bind(after).fetch_all(connection).await?)
}

/// Which files no record of any environment accounts for. It only counts: it does not decide a deletion.
pub async fn unaccounted(catalog: &Catalog, root: &Place, files: &[Vec<Reading>]) -> Result<Vec<bool>> {
    fn around(file: &[Reading]) -> impl Iterator<Item = &str> {
        file.iter().flat_map(|reading| reading.ancestors().chain([reading.as_str()]))
    }
    let asked: BTreeSet<&str> = files.iter().flat_map(|file| around(file)).collect();
    let free: Vec<String> = sqlx::query_scalar(
        "SELECT asked FROM unnest($1::text[]) asked LEFT JOIN LATERAL (
             SELECT true AS used FROM uses
             WHERE reading = asked AND kind <> 'hold' AND (kind <> 'root' OR reading <> ALL ($2)) LIMIT 1) u ON true
         WHERE used IS NULL",
    )
    .bind(Vec::from_iter(asked))
    .bind(root_and_ancestors(root))
    .fetch_all(catalog.pool())
    .await?;
    let free: HashSet<&str> = free.iter().map(String::as_str).collect();
    Ok(files.iter().map(|file| around(file).all(|reading| free.contains(reading))).collect())
}

/// Whether the whole catalog holds any table or reference.
pub async fn knows_any_table(connection: &mut PgConnection) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM tables)
        OR EXISTS (SELECT FROM source_locations WHERE kind = 'reference' AND vanished_at IS NULL)";
    Ok(sqlx::query_scalar(query).fetch_one(connection).await?)
}
