//! Following a table's metadata to every file that it uses.
//!
//! A file is held only as the fingerprints of its readings below the root, so a million take 8 MB. Two files with one
//! fingerprint keep each other.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::quality::FixedState;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use offcut_rules::location::{Reading, readings};
use offcut_rules::root::check_location;
use offcut_shared::protocol::environment::Environment;
use offcut_shared::safety::place::Place;
use tokio::sync::OnceCell;

use super::AT_ONCE;
use super::files::Files;
use super::manifests::{ListedManifest, parse_list, parse_manifest};
use super::metadata::{Metadata, Snapshot};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Fingerprint(u64);

impl Fingerprint {
    /// About where it stands among so many sorted ones, since fingerprints are spread evenly.
    pub fn rank_among(self, count: usize) -> usize {
        ((u128::from(self.0) * count as u128) >> u64::BITS) as usize
    }
}

/// Some files of one table, such as a manifest with all that it names.
#[derive(Default)]
struct Group {
    /// One fingerprint of each file that a reader of the table needs, and that lies under the prefix.
    needed: Vec<Fingerprint>,
    others: Vec<Fingerprint>,
    /// The locations of those that lie outside the table's directories.
    outside: Vec<String>,
    /// The locations of those that the reader was asked to name.
    named: Vec<String>,
}

pub(crate) struct Table {
    pub uuid: Option<String>,
    pub directories: Vec<String>,
    pub allows_deleting: bool,
    pub last_updated_ms: i64,
    /// When the oldest metadata file in its log was written.
    pub log_begins_ms: i64,
    groups: Vec<Arc<Group>>,
}

impl Table {
    /// Each fingerprint, with whether a listing of the prefix ought to have it.
    pub fn fingerprints(&self) -> impl Iterator<Item = (Fingerprint, bool)> {
        self.groups.iter().flat_map(|group| {
            group.needed.iter().map(|own| (*own, true)).chain(group.others.iter().map(|own| (*own, false)))
        })
    }

    /// Its directories, and then the files that it uses outside them.
    pub fn locations(&self) -> impl Iterator<Item = &String> {
        self.directories.iter().chain(self.groups.iter().flat_map(|group| &group.outside))
    }

    pub fn named(&self) -> impl Iterator<Item = &String> {
        self.groups.iter().flat_map(|group| &group.named)
    }
}

type Groups = Arc<[Arc<Group>]>;

/// What is known of a manifest or a list, by its location and the directories of its table.
type Known = HashMap<(String, u64), Arc<OnceCell<Groups>>>;

/// The manifests and lists that have been read for one root. Such a file never changes.
#[derive(Clone, Default)]
pub(crate) struct Cache(Arc<Mutex<Known>>);

/// Where a table's own files lie.
struct Home {
    directories: Vec<Reading>,
    hash: u64,
}

pub(crate) struct Reader {
    files: Files,
    cache: Cache,
    root_url: String,
    root: Place,
    prefix: Place,
    to_name: HashSet<Fingerprint>,
}

impl Reader {
    /// `prefix` is that of the listing which the tables' files will be compared with.
    pub async fn new(environment: &Environment, prefix: &str, cache: Cache) -> offcut_shared::Result<Self> {
        let root_url = environment.root.url().to_owned();
        let (root, prefix) = (Place::of(&root_url).await?, Place::of(&format!("{root_url}{prefix}")).await?);
        Ok(Self { files: Files::of(environment), cache, root_url, root, prefix, to_name: HashSet::new() })
    }

    /// From now on, each table is read anew, and gives the locations of those of its files that have these fingerprints.
    pub fn naming(self, to_name: HashSet<Fingerprint>) -> Self {
        Self { to_name, cache: Cache::default(), ..self }
    }

    /// The fingerprints of a key.
    pub fn fingerprints(&self, key: &str) -> Vec<Fingerprint> {
        readings(&[&self.root_url, key].concat()).iter().filter_map(|own| self.fingerprint(own)).collect()
    }

    fn fingerprint(&self, reading: &Reading) -> Option<Fingerprint> {
        let below = self.root.readings().filter_map(|root| reading.as_str().strip_prefix(root.as_str()));
        Some(Fingerprint(FixedState::default().hash_one(below.min_by_key(|path| path.len())?)))
    }

    /// Reads a metadata file, and follows nothing. `None` if there is no such file.
    pub async fn metadata(&self, location: &str) -> Result<Option<Metadata>, String> {
        self.files.decode(location, Metadata::parse).await
    }

    /// Follows a metadata file, and also whatever a catalog has `stated` of the same table.
    pub fn table<'a>(
        &'a self,
        pointer: &'a str,
        stated: Option<&'a Metadata>,
    ) -> BoxFuture<'a, Result<Table, String>> {
        self.follow(pointer, stated).boxed()
    }

    async fn follow(&self, pointer: &str, stated: Option<&Metadata>) -> Result<Table, String> {
        let metadata = self.metadata(pointer).await?.ok_or_else(|| missing(pointer))?;
        let all = Vec::from_iter([&metadata].into_iter().chain(stated));
        all.iter().try_for_each(|one| one.check()).map_err(|cause| format!("{pointer} {cause}"))?;
        let (mut directories, mut seen) =
            (Vec::from_iter(all.iter().flat_map(|one| one.directories())), HashSet::new());
        directories.retain(|directory| seen.insert(directory.clone()));
        let home = Home {
            directories: places(directories.clone())
                .await?
                .iter()
                .flat_map(Place::readings)
                .cloned()
                .collect(),
            hash: FixedState::default().hash_one(&directories),
        };
        let side_files = all.iter().flat_map(|one| one.side_files()).collect();
        let mut groups = vec![
            self.group(&home, vec![pointer.into()], true).await?,
            self.group(&home, side_files, false).await?,
        ];
        let snapshots = all.iter().flat_map(|one| one.snapshots());
        let snapshots = Vec::from_iter(snapshots.map(|snapshot| self.snapshot(&home, snapshot).boxed()));
        let (mut snapshots, mut seen) = (stream::iter(snapshots).buffer_unordered(AT_ONCE), HashSet::new());
        while let Some(more) = snapshots.try_next().await? {
            groups.extend(more.iter().filter(|group| seen.insert(Arc::as_ptr(group) as usize)).cloned());
        }
        Ok(Table {
            uuid: metadata.uuid(),
            directories,
            allows_deleting: all.iter().all(|one| one.allows_deleting()),
            last_updated_ms: metadata.last_updated_ms,
            log_begins_ms: metadata
                .log()
                .first()
                .map_or(metadata.last_updated_ms, |entry| entry.timestamp_ms),
            groups,
        })
    }

    async fn snapshot(&self, home: &Home, snapshot: &Snapshot) -> Result<Groups, String> {
        let Some(list) = &snapshot.manifest_list else {
            let listed =
                Vec::from_iter(snapshot.manifests.iter().flatten().map(|path| ListedManifest::at(path)));
            return Ok(self.manifests(home, &listed).await?.into());
        };
        let has_data_files = snapshot.has_data_files();
        let reading = async {
            let listed = self.files.decode(list, move |bytes| parse_list(bytes, has_data_files)).await?;
            let mut groups = self.manifests(home, &listed.ok_or_else(|| missing(list))?).await?;
            groups.push(self.group(home, vec![list.clone()], true).await?);
            Ok(groups.into())
        };
        self.once(home, list, reading.boxed()).await
    }

    async fn manifests(&self, home: &Home, listed: &[ListedManifest]) -> Result<Vec<Arc<Group>>, String> {
        let reads = Vec::from_iter(listed.iter().map(|manifest| self.manifest(home, manifest).boxed()));
        let read: Vec<Groups> = stream::iter(reads).buffer_unordered(AT_ONCE).try_collect().await?;
        Ok(read.iter().flat_map(|groups| groups.iter().cloned()).collect())
    }

    async fn manifest(&self, home: &Home, listed: &ListedManifest) -> Result<Groups, String> {
        let (path, expected) = (&listed.manifest_path, listed.live_files());
        let reading = async {
            let _turn = self.files.turn().await;
            let files = self.files.decode_in_turn(path, move |bytes| parse_manifest(bytes, expected)).await?;
            let mut files = files.ok_or_else(|| missing(path))?;
            files.push(path.clone());
            Ok([self.group(home, files, true).await?].into())
        };
        self.once(home, path, reading.boxed()).await
    }

    /// Whoever asks for a file while another is reading it waits for that answer.
    async fn once(
        &self,
        home: &Home,
        location: &str,
        reading: BoxFuture<'_, Result<Groups, String>>,
    ) -> Result<Groups, String> {
        let key = (location.to_owned(), home.hash);
        let cell =
            self.cache.0.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        cell.get_or_try_init(|| reading).await.cloned()
    }

    async fn group(
        &self,
        home: &Home,
        locations: Vec<String>,
        are_needed: bool,
    ) -> Result<Arc<Group>, String> {
        let mut group = Group::default();
        for place in places(locations).await? {
            let mut is_needed = are_needed && self.prefix.readings().any(|prefix| place.is_within(prefix));
            for fingerprint in place.readings().filter_map(|reading| self.fingerprint(reading)) {
                group.named.extend(self.to_name.contains(&fingerprint).then(|| place.location.clone()));
                if std::mem::take(&mut is_needed) {
                    group.needed.push(fingerprint);
                } else if group.needed.last() != Some(&fingerprint) {
                    group.others.push(fingerprint);
                }
            }
            if !place.readings().all(|own| home.directories.iter().any(|directory| directory.contains(own))) {
                group.outside.push(place.location);
            }
        }
        group.needed.shrink_to_fit();
        Ok(Arc::new(group))
    }
}

fn missing(location: &str) -> String {
    format!("{location} is missing")
}

async fn places(locations: Vec<String>) -> Result<Vec<Place>, String> {
    for location in &locations {
        check_location(location)
            .map_err(|error| format!("it names a file that cannot be compared: {error}"))?;
        if !location.starts_with('/') && !location.contains(":/") {
            return Err(format!("it names {location:?}, which is relative and so may be anywhere"));
        }
    }
    Place::all(locations).await.map_err(|error| error.message)
}
