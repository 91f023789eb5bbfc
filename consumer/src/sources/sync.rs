//! A sync: all of a source, read into its mirror.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use futures::{StreamExt, stream};
use offcut_rules::layout::{MANAGED, UNRECORDED_AREAS};
use offcut_shared::protocol::environment::Environment;
use offcut_shared::records::mirror::{Account, Mirror, Seen, SeenBackup, SeenLocation};
use offcut_shared::records::policies;
use offcut_shared::records::source_parts::{BACKUPS, FIRST_ICEBERG};
use offcut_shared::safety::protections::{FOLLOWED, IN_CATALOG, ProtectionKind};
use offcut_shared::{Error, Result};
use offcut_storage::{File, Store};
use tokio::sync::mpsc::{self, Sender};

use super::catalogs::TableCatalog;
use super::counter::Counter;
use super::database::{Database, PAGE, next_page};
use super::definition::{Definition, Fault, Listing};
use super::listing::{AsListed, Found, LISTED, Sorter};
use super::references::{Reference, ReferenceSource, ReferenceTable, table_around};
use super::rows::{BackupTable, SiteTable, protected};
use crate::iceberg::{AT_ONCE, Cache, Reader};
use crate::scope::storage_error;

/// How many resolved rows of each part `source set` shows.
const SAMPLES: usize = 5;

/// How many unknown statuses are named.
const STATUSES: usize = 20;

/// How many unreadable Iceberg tables are named.
const DOUBTS: usize = 3;

/// The first rows of each part.
#[derive(Default)]
pub(super) struct Samples {
    pub backups: Vec<SeenBackup>,
    /// Each location, with the number of its part.
    pub references: Vec<(i32, String)>,
}

/// Reads the whole source while the mirror stages it, and then commits the mirror.
///
/// `cache` keeps the manifests that it reads for whatever the caller does next in the same environment.
pub(super) async fn sync(
    mut mirror: Mirror,
    definition: &Definition,
    cache: Cache,
) -> Result<Samples, Fault> {
    let (sender, receiver) = mpsc::channel(1);
    let (environment, samples, account) =
        (mirror.environment.clone(), Samples::default(), Account::default());
    let reading =
        Syncing { sender, environment, samples, account, pointers: BTreeSet::new() }.read(definition, cache);
    let ((samples, account), ()) = tokio::try_join!(reading, async { Ok(mirror.stage(receiver).await?) })?;
    mirror.commit(&account).await?;
    Ok(samples)
}

struct Syncing {
    sender: Sender<Seen>,
    environment: Environment,
    samples: Samples,
    account: Account,
    /// The metadata files that `[[references]]` parts name. They are followed once the database is let go.
    pointers: BTreeSet<String>,
}

impl Syncing {
    async fn read(mut self, definition: &Definition, cache: Cache) -> Result<(Samples, Account), Fault> {
        if let Some(part) = &definition.database {
            let mut database = Database::connect(&part.url_env).await?;
            let read = self.tables(&mut database, &part.url_env, definition).await;
            database.close().await;
            read?;
        }
        if let Some(part) = &definition.listing {
            self.listing(part).await?;
        }
        let mut prefix = String::new();
        if let Some(part) = &definition.unreferenced {
            prefix = part.terms(&self.environment.root)?.prefix;
            // No other environment can know which files this one's database names.
            if definition.searches_database() || !definition.has_iceberg() {
                let location = format!("{}{prefix}", self.environment.root);
                let seen = SeenLocation { kind: ProtectionKind::Listing, location, note: prefix.clone() };
                self.send(Seen::Locations(vec![seen])).await?;
            }
        }
        if definition.has_iceberg() || !self.pointers.is_empty() {
            let reader = Reader::new(&self.environment, &prefix, cache).await?;
            self.follow_pointers(&reader).await?;
            for (number, mut catalog) in
                (FIRST_ICEBERG..).zip(TableCatalog::all(definition, &reader, &HashSet::new()).await?)
            {
                catalog.troubles().for_each(|trouble| self.doubt(trouble));
                catalog.add_to(&mut self.account.iceberg);
                self.references(number, &mut catalog).await?;
            }
        }
        Ok((self.samples, self.account))
    }

    async fn follow_pointers(&mut self, reader: &Reader) -> Result<()> {
        let pointers = Vec::from_iter(std::mem::take(&mut self.pointers));
        for pointers in pointers.chunks(AT_ONCE * 4) {
            let reads = Vec::from_iter(pointers.iter().map(|pointer| reader.table(pointer, None)));
            for table in stream::iter(reads).buffered(AT_ONCE).collect::<Vec<_>>().await {
                match table {
                    Ok(table) => self.protect(table.locations().cloned().collect(), FOLLOWED).await?,
                    Err(cause) => self.doubt(format!(
                        "a reference to an Iceberg table cannot be followed: {cause}. To protect only each table's \
                         directory, set follow = false in [[references]]"
                    )),
                }
            }
        }
        Ok(())
    }

    async fn protect(&mut self, locations: Vec<String>, note: &str) -> Result<()> {
        let seen = |location: &String| SeenLocation {
            kind: ProtectionKind::Reference,
            location: location.clone(),
            note: note.into(),
        };
        for page in locations.chunks(PAGE) {
            self.send(Seen::Locations(page.iter().map(seen).collect())).await?;
        }
        Ok(())
    }

    fn doubt(&mut self, doubt: String) {
        if self.account.doubts.len() < DOUBTS {
            self.account.doubts.push(doubt.replace('\0', ""));
        }
    }

    async fn send(&self, seen: Seen) -> Result<()> {
        self.sender.send(seen).await.map_err(|_| Error::interrupted())
    }

    async fn tables(
        &mut self,
        database: &mut Database,
        variable: &str,
        definition: &Definition,
    ) -> Result<(), Fault> {
        database.begin_reading().await?;
        let sites = SiteTable::open(database, definition).await?;
        if let Some(part) = &definition.backups {
            let table = BackupTable::open(database, variable, part).await?;
            self.backups(database, &table).await?;
        }
        if let Some(sites) = &sites {
            let mut rows = database.stream(sites.table.select(&sites.columns), &[]);
            while let Some(page) = next_page(&mut rows).await? {
                for (row, cause) in page.iter().filter_map(|row| Some((row, sites.retired_at(row).err()?))) {
                    let site = row[0].as_deref().unwrap_or_default();
                    self.problem(format!("the site {site:?} is not taken for retired: {cause}"), None);
                }
                self.send(Seen::Sites(page.iter().filter_map(|row| sites.resolve(row)).collect())).await?;
            }
        }
        if let Some(part) = &definition.sites {
            // A site that the table lacks has no policy, so a view can bring sites in a few at a time.
            let policy = part.default_policy.as_deref().filter(|_| sites.is_none()).map(policies::canonical);
            self.send(Seen::OtherSites(policy)).await?;
        }
        for (number, part) in definition.references.iter().enumerate() {
            let root = self.environment.root.clone();
            let mut table = ReferenceTable::open(database, &root, number, part).await?;
            self.references(BACKUPS + 1 + number as i32, &mut table).await?;
        }
        Ok(database.run("COMMIT").await?)
    }

    async fn backups(&mut self, database: &mut Database, backups: &BackupTable<'_>) -> Result<(), Fault> {
        let (id, table) = (backups.id(), &backups.table);
        // Pages would skip a row whose id is null or shared, and then nothing would protect its archive.
        let repeats = format!("SELECT 'x' FROM {} HAVING count(*) <> count(DISTINCT {})", table.sql, id.sql);
        if !database.rows(repeats, &[]).await?.is_empty() {
            let cause = format!(
                "the column {} of {} repeats or is null in some rows: name its key",
                id.name, table.name
            );
            return Err(Fault::at("backups.id", cause));
        }
        let (select, order) = (table.select(&backups.columns), format!("ORDER BY {} LIMIT {PAGE}", id.sql));
        let following = format!("{select} WHERE {} > {} {order}", id.sql, database.placeholders(id, 1));
        let mut page = database.rows(format!("{select} {order}"), &[]).await?;
        let mut counter = Counter::new(BACKUPS, &table.name, &self.environment.root).await?;
        let mut statuses = BTreeMap::<String, u64>::new();
        let mut sites_with_unread_dependants = BTreeSet::new();
        loop {
            let (mut good, mut kept) = (Vec::new(), Vec::new());
            for row in &page {
                match backups.resolve(&self.environment.root, row) {
                    Ok(backup) => good.push(backup),
                    Err(problem) => {
                        sites_with_unread_dependants.extend(backups.site_if_dependant(row).map(String::from));
                        kept.extend(self.problem(problem.note, problem.location));
                    }
                }
                if let Some(status) = backups.unknown_status(row)
                    && (statuses.len() < STATUSES || statuses.contains_key(&status))
                {
                    *statuses.entry(status).or_default() += 1;
                }
            }
            // A backup that failed need not have left a file.
            let judged = good.iter().map(|backup| (backup.location.as_str(), backup.status == "done"));
            let located = judged.chain(kept.iter().map(|seen| (seen.location.as_str(), false)));
            counter.add(page.len(), Vec::from_iter(located)).await?;
            self.add_backups(good).await?;
            self.send(Seen::Locations(kept)).await?;
            let Some(last) = page.get(PAGE - 1) else { break };
            let last = last[0].clone().filter(|id| !id.contains('\0'));
            let last =
                last.ok_or_else(|| Fault::at("backups.id", format!("the column {} is not text", id.name)))?;
            page = database.rows(following.clone(), &[&last]).await?;
        }
        if backups.has_chains() {
            self.send(Seen::EndOfChains { unknown_in: Vec::from_iter(sites_with_unread_dependants) }).await?;
        }
        self.account.tallies.push(counter.finish());
        self.account.warnings.extend(statuses.into_iter().map(|(status, count)| {
            format!(
                "the status {status:?} is on {count} of the rows of {}, which expire as failed backups do: add it to \
                 `done` if they are good, or to `not_done` if they are not",
                table.name
            )
        }));
        Ok(())
    }

    async fn references(&mut self, number: i32, source: &mut dyn ReferenceSource) -> Result<()> {
        let name = source.name().to_owned();
        let mut counter = Counter::new(number, &name, &self.environment.root).await?;
        let (mut pages, shown) = (source.references(), self.samples.references.len() + SAMPLES);
        while let Some(page) = pages.next().await.transpose()? {
            let (rows, mut seen) = (page.len(), Vec::new());
            for reference in page {
                let (location, note) = match reference {
                    Reference::To(location) => (location, name.as_str()),
                    Reference::Pointer(pointer) => {
                        let around = table_around(&pointer).to_owned();
                        self.pointers.insert(pointer);
                        (around, name.as_str())
                    }
                    Reference::Table(mut locations) => {
                        let first = locations.remove(0);
                        self.protect(locations, IN_CATALOG).await?;
                        (first, IN_CATALOG)
                    }
                    Reference::Unusable(cause) => {
                        self.account.add_problem(format!("a row of {name} protects nothing: {cause}"));
                        continue;
                    }
                };
                seen.push(SeenLocation { kind: ProtectionKind::Reference, location, note: note.into() });
            }
            let room = shown - self.samples.references.len();
            self.samples
                .references
                .extend(seen.iter().take(room).map(|seen| (number, seen.location.clone())));
            counter.add(rows, Vec::from_iter(seen.iter().map(|seen| (seen.location.as_str(), true)))).await?;
            self.send(Seen::Locations(seen)).await?;
        }
        self.account.tallies.push(counter.finish());
        Ok(())
    }

    async fn listing(&mut self, part: &Listing) -> Result<(), Fault> {
        let root = self.environment.root.clone();
        let prefix = match part.prefix.as_str() {
            "" | "." | "./" | "/" => String::new(),
            prefix => {
                let key =
                    root.key_of(prefix).map_err(|error| Fault::at("listing.prefix", error.to_string()))?;
                key.into_directory().to_string()
            }
        };
        let store = Store::open(&root, &self.environment.options).await.map_err(storage_error)?;
        // On disk, a root that is not mounted would list as empty.
        store.check().await.map_err(storage_error)?;
        let mut sorter = Sorter::with_options(&root, &prefix, part.options()?)?;
        // Tables and files that have no records are not backups, unless the prefix itself lies among them.
        let in_area = |file: &File| {
            let mut areas = UNRECORDED_AREAS.iter().chain([&MANAGED]);
            prefix.is_empty() && areas.any(|area| file.key.as_str().starts_with(area))
        };
        let mut pages = store.files(&prefix);
        while let Some(page) = pages.next().await {
            sorter.add(page.map(|files| files.into_iter().filter(|file| !in_area(file)).collect()))?;
        }

        let Found { backups, unjudged, left_out, unreadable, suggestions } = sorter.finish();
        unreadable.into_iter().chain(suggestions).for_each(|cause| self.account.add_problem(cause));
        let base = format!("{root}{prefix}");
        let mut kept = vec![SeenLocation {
            kind: ProtectionKind::Listing,
            location: base.clone(),
            note: prefix.clone(),
        }];
        kept.extend(left_out.iter().filter_map(|key| {
            let location = protected(&root, &format!("{base}{key}"))?;
            Some(SeenLocation {
                kind: ProtectionKind::Row,
                location,
                note: "the filters leave it out".into(),
            })
        }));
        for file in unjudged {
            let location = protected(&root, &format!("{base}{}", file.key));
            kept.extend(self.problem(format!("{prefix}{} is kept: {}", file.key, file.reason), location));
        }
        for page in backups.chunks(PAGE) {
            let mut good = Vec::new();
            for backup in page {
                let location = format!("{base}{}", backup.key);
                // The executor finds the key from the location, so the one must give back the other.
                if !root.key_of(&location).is_ok_and(|key| root.locate(&key) == location) {
                    let note = format!("{prefix}{} is kept: its name cannot be recorded exactly", backup.key);
                    kept.extend(self.problem(note, protected(&root, &location)));
                    continue;
                }
                good.push(SeenBackup {
                    site: backup.series.clone(),
                    location,
                    taken_at: backup.taken_at,
                    status: if backup.complete { "done" } else { "incomplete" }.into(),
                    bytes: backup.bytes.try_into().ok(),
                    origin: LISTED.into(),
                    fingerprint: AsListed::of(backup).fingerprint(),
                    links: backup.links.clone(),
                });
            }
            self.add_backups(good).await?;
        }
        for page in kept.chunks(PAGE) {
            self.send(Seen::Locations(page.to_vec())).await?;
        }
        Ok(self.send(Seen::OtherSites(Some(policies::canonical(&part.policy)))).await?)
    }

    async fn add_backups(&mut self, backups: Vec<SeenBackup>) -> Result<()> {
        self.samples.backups.extend(backups.iter().take(SAMPLES - self.samples.backups.len()).cloned());
        self.send(Seen::Backups(backups)).await
    }

    /// Reports something that cannot be judged, and gives what protects its location.
    fn problem(&mut self, note: String, location: Option<String>) -> Option<SeenLocation> {
        self.account.add_problem(note.clone());
        Some(SeenLocation { kind: ProtectionKind::Row, location: location?, note })
    }
}
