//! Reads the owner files that bear on a deletion, and has [`offcut_rules::guards::owner`] rule on each.
//!
//! Those are the files of the root itself, of every directory around it, and of every directory between the root and a
//! candidate. A file is looked for in a listing, so only a root that has one needs the right to read.

pub(crate) mod absence;
pub(crate) mod file;
pub mod preview;

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;
use offcut_rules::guards::owner::{self, Found, Refusal};
use offcut_rules::layout::{OWNER_FILE, directories_around, in_own_folder};
use offcut_rules::root::{Key, Provider};
use offcut_shared::catalog::Catalog;
use offcut_shared::safety::owner_tokens::{self, OwnerId};
use offcut_shared::{Code, Error, Result};
use offcut_storage::{Content, SmallFile, StorageError, Store, Survey};

use crate::plan::Objection;
use crate::scope::{Scope, storage_error};
use file::Owner;

/// How often an owner file is read again because it changed while it was being judged.
const REREADS: usize = 10;

const OWN_FOLDER: &str = "it is, or holds, Offcut's own folder .offcut/";

/// Keys in at least this many directories are listed together with those directories' owner files.
const SCATTERED: usize = 16;

/// What a survey showed of some owner files.
pub(crate) type OwnerSurveys = HashMap<Key, Result<Survey, StorageError>>;

/// Whose deletions are in question.
#[derive(Clone, Copy)]
pub struct Ownership<'a> {
    store: &'a Store,
    /// `None` for `prune`, which compares only the installation's name.
    scope: Option<&'a Scope>,
}

/// An owner file that allows this installation to delete.
#[derive(Clone)]
pub struct Held {
    /// The store of the root that the file is in.
    pub(crate) store: Store,
    pub(crate) file: SmallFile,
    pub(crate) owner: Owner,
    /// `None` with no catalog.
    pub(crate) id: Option<OwnerId>,
}

/// The ruling on one owner file. `Ok(None)` means that there is none, and that none is expected.
pub(crate) type Ruling = Result<Option<Held>, Refusal>;

impl Held {
    /// The URL of the root that the file is in.
    pub fn root(&self) -> &str {
        self.store.root().url()
    }
}

impl<'a> Ownership<'a> {
    pub fn of(scope: &'a Scope) -> Self {
        Self { store: &scope.store, scope: Some(scope) }
    }

    pub fn by_name(store: &'a Store) -> Self {
        Self { store, scope: None }
    }

    fn catalog(&self) -> Option<&'a Catalog> {
        self.scope.map(|scope| &scope.catalog)
    }

    /// Fails if the owner file of the root, or of a root around it, forbids deleting. Gives the files that allow it,
    /// the nearest first.
    pub async fn require(&self) -> Result<Vec<Held>> {
        let (own, around) = tokio::join!(self.own_file(), self.require_around());
        let own = own?.1.map_err(|refusal| self.refuse(self.store, "", &refusal))?;
        Ok(own.into_iter().chain(around?).collect())
    }

    /// The root's own file, with the ruling on it.
    pub(crate) async fn own_file(&self) -> Result<(Option<SmallFile>, Ruling)> {
        let is_expected = self.expected(vec![self.store.root().url().into()]).await?[0];
        let is_there = is_listed(self.store).await?;
        let file = if is_there { read(self.store, "").await? } else { None };
        Ok((file.clone(), self.judge(self.store, "", file, is_expected).await?))
    }

    /// Credentials may reach no further than the root, so a directory around it that refuses a listing is passed over.
    pub(crate) async fn require_around(&self) -> Result<Vec<Held>> {
        let stores = self.store.surrounding().await.map_err(storage_error)?;
        let expected = self.expected(stores.iter().map(|store| store.root().url().into()).collect()).await?;
        let listed = join_all(stores.iter().map(is_listed)).await;
        let mut held = Vec::new();
        for ((store, is_expected), is_there) in stores.iter().zip(expected).zip(listed) {
            let file = match is_there {
                Ok(true) => read(store, "").await?,
                Ok(false) => None,
                Err(error) if error.is_transient() => return Err(error),
                Err(_) => continue,
            };
            let ruling = self.judge(store, "", file, is_expected).await?;
            held.extend(ruling.map_err(|refusal| self.refuse(store, "", &refusal))?);
        }
        Ok(held)
    }

    /// Reads again a file that allowed deleting, and fails unless it still does.
    pub(crate) async fn renew(&self, held: &Held) -> Result<Held> {
        let ruling = self.judge(&held.store, "", read(&held.store, "").await?, true).await?;
        let held_now = ruling.and_then(|held| held.ok_or(Refusal::Missing));
        held_now.map_err(|refusal| self.refuse(&held.store, "", &refusal))
    }

    /// For each key, why Offcut's own folder or the owner file of a nested root keeps it. The owner files in `seen`
    /// are not looked for again.
    pub(crate) async fn objections(
        &self,
        keys: &[&Key],
        mut seen: OwnerSurveys,
    ) -> Result<Vec<Result<Option<Objection>>>> {
        let around = keys.iter().flat_map(|key| directories_around(key.as_str()).enumerate());
        let by_depth = Vec::from_iter(BTreeSet::from_iter(around));
        // Neighbours share a listing. With their parent's file among them, it would have to cover the whole parent.
        let mut surveys = Vec::new();
        for level in by_depth.chunk_by(|a, b| a.0 == b.0) {
            let files = Vec::from_iter(level.iter().map(|(_, directory)| owner_file(directory)));
            let unseen = Vec::from_iter(files.iter().filter(|file| !seen.contains_key(*file)).cloned());
            let found = self.store.survey(&unseen).await;
            seen.extend(unseen.into_iter().zip(found));
            surveys.extend(files.iter().map(|file| seen[file].clone()));
        }
        let directories = Vec::from_iter(by_depth.into_iter().map(|(_, directory)| directory));
        let root = self.store.root();
        let expected = self.expected(directories.iter().map(|key| format!("{root}{key}")).collect()).await?;
        let mut obstacles = HashMap::new();
        for ((directory, is_expected), survey) in directories.into_iter().zip(expected).zip(surveys) {
            let ruling = async {
                let is_there = survey.map_err(storage_error)?.content != Content::Missing;
                let file = if is_there { read(self.store, directory).await? } else { None };
                self.judge(self.store, directory, file, is_expected).await
            };
            let obstacle = match ruling.await {
                Ok(Ok(_)) => continue,
                Ok(Err(refusal)) => {
                    Ok(Objection::Doubt(self.refuse(self.store, directory, &refusal).message))
                }
                Err(error) => Err(error),
            };
            obstacles.insert(directory, obstacle);
        }
        let objection = |key: &&Key| match in_own_folder(key.as_str()) {
            true => Ok(Some(own_folder())),
            false => directories_around(key.as_str()).find_map(|at| obstacles.get(at)).cloned().transpose(),
        };
        Ok(keys.iter().map(objection).collect())
    }

    async fn expected(&self, directories: Vec<String>) -> Result<Vec<bool>> {
        match self.catalog() {
            Some(catalog) => owner_tokens::expected(catalog, directories).await,
            None => Ok(vec![false; directories.len()]),
        }
    }

    /// Another job of this catalog may change the token twice between the read of the file and that of the catalog. So
    /// a token is foreign only if the file still holds it afterwards.
    async fn judge(
        &self,
        store: &Store,
        directory: &str,
        mut file: Option<SmallFile>,
        is_expected: bool,
    ) -> Result<Ruling> {
        let asker = file::installation();
        let rule = |found| owner::rule(found, asker.as_deref());
        for _ in 0..REREADS {
            let Some(seen) = file else { return Ok(rule(Found::Nothing { is_expected }).map(|()| None)) };
            let Some(owner) = Owner::parse(&seen.bytes) else {
                return Ok(rule(Found::Garbled).map(|()| None));
            };
            let id = match self.catalog() {
                Some(catalog) => Some(owner_tokens::holder(catalog, &owner.token).await?),
                None => None,
            };
            let found =
                Found::Owner { installation: &owner.installation, holds_token: id.map(|id| id.is_some()) };
            match owner::rule(found, asker.as_deref()) {
                Ok(()) => {
                    return Ok(Ok(Some(Held { store: store.clone(), file: seen, owner, id: id.flatten() })));
                }
                Err(Refusal::OtherToken) => file = read(store, directory).await?,
                Err(refusal) => return Ok(Err(refusal)),
            }
            if file.as_ref().is_some_and(|again| again.bytes == seen.bytes) {
                return Ok(Err(Refusal::OtherToken));
            }
        }
        Err(keeps_changing(store, directory))
    }

    /// The error's subject is the environment only if taking over its root would mend the refusal.
    pub(crate) fn refuse(&self, store: &Store, directory: &str, refusal: &Refusal) -> Error {
        let code =
            if *refusal == Refusal::Missing { Code::OwnerFileMissing } else { Code::RootOwnedElsewhere };
        let root = store.root();
        let message = format!("nothing is deleted under {root}{directory}, because its owner file {refusal}");
        let is_mendable = root == self.store.root()
            && directory.is_empty()
            && !matches!(refusal, Refusal::NoInstallation { .. });
        match self.scope.filter(|_| is_mendable) {
            Some(scope) => code.error_in(&scope.environment.name, message),
            None => code.error(message),
        }
    }
}

pub(crate) fn own_folder() -> Objection {
    Objection::Doubt(OWN_FOLDER.into())
}

pub(crate) fn keeps_changing(store: &Store, directory: &str) -> Error {
    Code::StorageUnavailable.error(format!("the owner file of {}{directory} keeps changing", store.root()))
}

/// The key of the owner file of a directory, which is empty for the root.
pub(crate) fn owner_file(directory: &str) -> Key {
    Key::listed(format!("{directory}{OWNER_FILE}")).expect("the name of the owner file is not empty")
}

/// The owner files that one listing shows along with these keys. In a bucket, keys that are scattered over many
/// directories take a listing of those directories, and so does the look for an owner file in each.
pub(crate) fn files_beside(store: &Store, keys: &[Key]) -> Vec<Key> {
    let directories =
        BTreeSet::from_iter(keys.iter().filter_map(|key| directories_around(key.as_str()).last()));
    let is_shared = directories.len() >= SCATTERED && store.root().provider() != Provider::Local;
    directories.into_iter().filter(|_| is_shared).map(owner_file).collect()
}

async fn is_listed(store: &Store) -> Result<bool> {
    let survey = store.survey(&[owner_file("")]).await.remove(0);
    Ok(survey.map_err(storage_error)?.content != Content::Missing)
}

async fn read(store: &Store, directory: &str) -> Result<Option<SmallFile>> {
    store.read_small(&owner_file(directory)).await.map_err(storage_error)
}
