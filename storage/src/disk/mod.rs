//! Local disk, reached through directory handles so that no link below the root is ever followed.

mod relocate;
mod remove;
mod small_file;
mod walk;

use std::ffi::CString;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use futures::stream::{self, BoxStream, StreamExt};
use offcut_rules::layout::OWN_FOLDER;
use offcut_rules::names::marks_failure;
use offcut_rules::root::{Key, Root};
use offcut_rules::trash::TRASH;
use rustix::fs::{self, AtFlags, Dir, FileType, Gid, Mode, OFlags, Uid};
use rustix::io::Errno;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::backend::{Backend, File, PAGE_SIZE};
use crate::error::{Result, StorageError};
use crate::removal::{End, Gate, Ledger, Move, OldVersion, Target};
use crate::retention::Retention;
use crate::small_file::SmallFile;
use crate::survey::{Content, Survey};
use walk::{Inode, Step, Walk, inspect, open_below};

#[derive(Clone)]
pub(super) struct Disk {
    root: Arc<Root>,
}

/// What a key names on disk.
enum Found {
    Nothing,
    File(Arc<OwnedFd>, Inode),
    Directory(Arc<OwnedFd>, CString, Walk),
}

/// The last directory opened, and its key. Neighbouring keys mostly share it.
type LastParent = Option<(String, Option<Arc<OwnedFd>>)>;

/// Twice the cores, because a thread spends much of its time waiting for the file system.
fn threads() -> usize {
    std::thread::available_parallelism().map_or(4, |cores| (cores.get() * 2).clamp(4, 16))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    joined(spawn_blocking(work)).await
}

async fn joined<T>(task: JoinHandle<T>) -> T {
    match task.await.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this task too.
        Err(Err(_)) => std::future::pending().await,
    }
}

impl Disk {
    pub fn new(root: Arc<Root>) -> Self {
        Self { root }
    }

    fn path(&self, key: &str) -> String {
        format!("/{}{key}", self.root.prefix())
    }

    fn error(&self, action: &str, key: &str, errno: Errno) -> StorageError {
        let remedy = match errno {
            Errno::ACCESS | Errno::PERM => "give Offcut's user the right to, or run it as the owner",
            Errno::NOENT | Errno::NOTDIR => "check the path, and that its disk is mounted",
            Errno::MFILE => "raise the limit on open files",
            _ => "check the file system",
        };
        let message = format!("cannot {action} {}: {errno}: {remedy}", self.path(key));
        match errno {
            Errno::IO | Errno::STALE | Errno::TIMEDOUT | Errno::MFILE | Errno::NFILE | Errno::INTR => {
                StorageError::transient(message)
            }
            _ => StorageError::permanent(message),
        }
    }

    fn refusal(&self, key: &str, why: &str) -> StorageError {
        StorageError::permanent(format!("{} {why}", self.path(key)))
    }

    /// The root itself may be reached through links. A missing root is an error: it may be unmounted.
    fn open_root(&self) -> Result<OwnedFd> {
        fs::open(self.path(""), OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .map_err(|errno| self.error("open the root", "", errno))
    }

    fn name(&self, part: &str, key: &str) -> Result<CString> {
        let name = CString::new(part).ok().filter(|_| !matches!(part, "" | "." | ".."));
        name.ok_or_else(|| self.refusal(key, "is not a plain path: write it without `.`, `..` or `//`"))
    }

    /// Opens `prefix` one name at a time. `None` if there is no such directory.
    fn open(&self, prefix: &str) -> Result<Option<OwnedFd>> {
        let mut directory = self.open_root()?;
        let mut end = 0;
        for part in prefix.split_terminator('/') {
            end += part.len();
            let (name, key) = (self.name(part, prefix)?, &prefix[..end]);
            end += 1;
            directory = match open_below(directory.as_fd(), &name) {
                Ok(child) => child,
                Err(errno) => match inspect(directory.as_fd(), name) {
                    Ok(Some(inode)) if inode.kind == FileType::Symlink => {
                        let why =
                            "is a symbolic link, and none below the root is followed: make its target a root";
                        return Err(self.refusal(key, why));
                    }
                    Ok(None) => return self.confirm_absent(directory.as_fd(), part, key).map(|()| None),
                    Ok(Some(inode)) if inode.kind != FileType::Directory => return Ok(None),
                    _ => return Err(self.error("open", key, errno)),
                },
            };
        }
        Ok(Some(directory))
    }

    /// Opens `prefix`, and first makes whatever part of it is missing. A new directory gets its parent's owner and mode
    /// where that is allowed, so that a worker can write in one that an administrator made.
    fn create(&self, prefix: &str) -> Result<OwnedFd> {
        let (mut parent, mut made) = (self.open_root()?, String::new());
        for part in prefix.split_terminator('/') {
            made += part;
            made.push('/');
            let (name, failed) = (self.name(part, prefix)?, |errno| self.error("create", &made, errno));
            let model = fs::fstat(&parent).map_err(failed)?;
            let mut mode = Mode::from_raw_mode(model.st_mode);
            if made == TRASH {
                // Files come here from private directories too, so only those who may write the root may look in.
                mode.remove(if mode.contains(Mode::WGRP) { Mode::RWXO } else { Mode::RWXG | Mode::RWXO });
            }
            let is_new = match fs::mkdirat(&parent, &name, mode) {
                Err(Errno::EXIST) => false,
                outcome => outcome.map(|()| true).map_err(failed)?,
            };
            let directory = open_below(parent.as_fd(), &name).map_err(|errno| match errno {
                Errno::NOTDIR | Errno::LOOP => self.refusal(&made, "is a file or a link: move it away"),
                errno => failed(errno),
            })?;
            if is_new {
                let _ = fs::fchown(
                    &directory,
                    Some(Uid::from_raw(model.st_uid)),
                    Some(Gid::from_raw(model.st_gid)),
                );
                let _ = fs::fchmod(&directory, mode);
            }
            parent = directory;
        }
        Ok(parent)
    }

    /// A listing shows a name that is not UTF-8 with U+FFFD in it. That key names nothing, yet the file is there.
    fn confirm_absent(&self, parent: BorrowedFd<'_>, part: &str, key: &str) -> Result<()> {
        if !part.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(());
        }
        let unreadable = |errno| self.error("read", key, errno);
        for entry in Dir::read_from(parent).map_err(unreadable)? {
            if entry.map_err(unreadable)?.file_name().to_string_lossy() == part {
                return Err(
                    self.refusal(key, "has a name that is not UTF-8, so no location can name it: rename it")
                );
            }
        }
        Ok(())
    }

    fn find(&self, key: &Key, last: &mut LastParent) -> Result<Found> {
        let (prefix, part) = split(key);
        let name = self.name(part, key.as_str())?;
        let parent = match last {
            Some((known, parent)) if known == prefix => parent.clone(),
            _ => last.insert((prefix.into(), self.open(prefix)?.map(Arc::new))).1.clone(),
        };
        let Some(parent) = parent else { return Ok(Found::Nothing) };
        let unreadable = |errno| self.error("read", key.as_str(), errno);
        let Some(inode) = inspect(parent.as_fd(), name).map_err(unreadable)? else {
            return self.confirm_absent(parent.as_fd(), part, key.as_str()).map(|()| Found::Nothing);
        };
        match (inode.kind, key.is_directory()) {
            (FileType::Directory, true) => {
                let directory = open_below(parent.as_fd(), &inode.name).map_err(unreadable)?;
                let walk = Walk::new(self.clone(), directory, key.as_str())?.within(inode.device);
                Ok(Found::Directory(parent, inode.name, walk))
            }
            (FileType::Directory, false) => {
                Err(self.refusal(key.as_str(), "is a directory, not one file: end its location in `/`"))
            }
            (FileType::Symlink, _) | (_, false) => Ok(Found::File(parent, inode)),
            // A file of the same name is not the directory.
            (_, true) => Ok(Found::Nothing),
        }
    }

    fn survey_one(&self, key: &Key, last: &mut LastParent) -> Result<Survey> {
        let mut survey = Survey::default();
        match self.find(key, last)? {
            Found::Nothing => {}
            Found::File(parent, inode) => {
                survey
                    .add_file(inode.name.as_bytes(), inode.bytes, inode.modified, None, || Some(key.clone()));
                survey.content = content(parent.as_fd(), &inode);
                if inode.kind == FileType::Symlink {
                    let target = fs::statat(parent.as_fd(), &inode.name, AtFlags::empty());
                    survey.linked_bytes = target.map_or(0, |target| target.st_size.try_into().unwrap_or(0));
                }
            }
            Found::Directory(_, _, mut walk) => {
                survey.content = Content::Empty;
                while let Some(step) = walk.step() {
                    let inode = match step? {
                        Step::File(inode) => inode,
                        Step::Left(name) => {
                            survey.measure.holds_own_folder |=
                                name.as_bytes().eq_ignore_ascii_case(OWN_FOLDER.as_bytes());
                            continue;
                        }
                    };
                    survey.add_file(inode.name.as_bytes(), inode.bytes, inode.modified, None, || {
                        Key::listed(walk.key(&inode.name))
                    });
                    // Few names could be a marker's at any depth, and only those need their whole key.
                    survey.is_marked_failed |= marks_failure(&inode.name.to_string_lossy())
                        && walk.key(&inode.name).strip_prefix(key.as_str()).is_some_and(marks_failure);
                    if survey.content != Content::Present {
                        survey.content = survey.content.max(content(walk.here()?, &inode));
                    }
                }
            }
        }
        Ok(survey)
    }
}

#[async_trait]
impl Backend for Disk {
    async fn clock(&self) -> Result<Option<DateTime<Utc>>> {
        let disk = self.clone();
        blocking(move || disk.open_root().map(|_| None)).await
    }

    fn files(&self, prefix: &str) -> BoxStream<'static, Result<Vec<File>>> {
        let (disk, prefix) = (self.clone(), prefix.to_owned());
        let opening = blocking(move || {
            disk.open(&prefix)?.map(|directory| Walk::new(disk.clone(), directory, &prefix)).transpose()
        });
        // The next page is read while the caller works on the last.
        let read_ahead = |walk: Option<Walk>| walk.map(|walk| spawn_blocking(|| next_page(walk)));
        let next = move |reading: Option<JoinHandle<_>>| async move {
            let (items, rest) = joined(reading?).await;
            Some((items, read_ahead(rest)))
        };
        let pages = move |opened| match opened {
            Ok(walk) => stream::unfold(read_ahead(walk), next).flat_map(stream::iter).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        };
        stream::once(opening).flat_map(pages).boxed()
    }

    async fn directories(&self, prefix: &str) -> Result<Vec<Key>> {
        let (disk, prefix) = (self.clone(), prefix.to_owned());
        blocking(move || {
            let Some(directory) = disk.open(&prefix)? else { return Ok(Vec::new()) };
            let names =
                walk::subdirectories(directory).map_err(|errno| disk.error("read", &prefix, errno))?;
            let key = |name: &CString| Key::listed(format!("{prefix}{}/", name.to_string_lossy()));
            Ok(names.iter().filter_map(key).collect())
        })
        .await
    }

    async fn survey(&self, keys: &[Key]) -> Vec<Result<Survey>> {
        let threads = threads();
        // Several shares a thread, so that one large directory does not leave the others idle.
        let share = (keys.len() / (threads * 4)).clamp(1, 500);
        let shares: Vec<Vec<Key>> = keys.chunks(share).map(<[Key]>::to_vec).collect();
        let survey = |keys: Vec<Key>| {
            let disk = self.clone();
            blocking(move || {
                let mut last = None;
                keys.iter().map(|key| disk.survey_one(key, &mut last)).collect::<Vec<_>>()
            })
        };
        stream::iter(shares).map(survey).buffered(threads).concat().await
    }

    async fn remove(&self, targets: Vec<Target>, ledger: &Arc<Ledger>, gate: &dyn Gate) {
        remove::remove(self, targets, ledger, gate).await;
    }

    async fn relocate(&self, moves: Vec<Move>, ledger: &Arc<Ledger>, gate: &dyn Gate) {
        relocate::relocate(self, moves, ledger, gate).await;
    }

    async fn old_versions(&self, _: &Key) -> Result<Vec<OldVersion>> {
        Ok(Vec::new())
    }

    async fn remove_old_versions(&self, targets: Vec<Target>, ledger: &Ledger, _: &dyn Gate) {
        (0..targets.len()).for_each(|target| ledger.end(target, End::Gone));
    }

    async fn read(&self, key: &Key, limit: usize) -> Result<Option<Vec<u8>>> {
        let (disk, key) = (self.clone(), key.clone());
        blocking(move || disk.read_through_link(&key, limit)).await
    }

    async fn read_small(&self, key: &Key) -> Result<Option<SmallFile>> {
        let (disk, key) = (self.clone(), key.clone());
        blocking(move || disk.read_file(&key)).await
    }

    async fn write_small(&self, key: &Key, text: &str, replaces: Option<&SmallFile>) -> Result<bool> {
        let (disk, key, text, replaces) = (self.clone(), key.clone(), text.to_owned(), replaces.cloned());
        blocking(move || disk.write_file(&key, &text, replaces.as_ref())).await
    }

    /// A path that no root can spell stays as it was written.
    async fn real_root(&self) -> Result<Arc<Root>> {
        let disk = self.clone();
        blocking(move || {
            disk.open_root()?;
            let path = std::fs::canonicalize(disk.path("")).ok();
            Ok(path.and_then(|path| Root::parse(path.to_str()?).ok()).map_or(disk.root, Arc::new))
        })
        .await
    }

    fn at(&self, root: Arc<Root>) -> Arc<dyn Backend> {
        Arc::new(Self::new(root))
    }

    async fn retention(&self) -> Retention {
        Retention::default()
    }
}

/// The next files and errors of a walk, and the walk if it has more.
fn next_page(mut walk: Walk) -> (Vec<Result<Vec<File>>>, Option<Walk>) {
    let (mut files, mut items) = (Vec::new(), Vec::new());
    let mut more = true;
    while more && files.len() + items.len() < PAGE_SIZE {
        match walk.step() {
            Some(Ok(Step::File(Inode { name, kind, bytes, modified, .. }))) => {
                let key = walk.key(&name);
                let is_plain = kind != FileType::Symlink && !key.contains(char::REPLACEMENT_CHARACTER);
                files.extend(Key::listed(key).map(|key| File {
                    key,
                    bytes,
                    modified,
                    is_plain,
                    class: None,
                }));
            }
            Some(Ok(Step::Left(_))) => {}
            Some(Err(error)) => items.push(Err(error)),
            None => more = false,
        }
    }
    if !files.is_empty() {
        items.push(Ok(files));
    }
    (items, more.then_some(walk))
}

/// A restore would follow a link, so a link's content is its target's. The target is only read.
fn content(parent: BorrowedFd<'_>, inode: &Inode) -> Content {
    if inode.kind != FileType::Symlink {
        return Content::of_size(inode.bytes);
    }
    let Ok(stat) = fs::statat(parent, &inode.name, AtFlags::empty()) else { return Content::Missing };
    if FileType::from_raw_mode(stat.st_mode) != FileType::Directory {
        return Content::of_size(stat.st_size.try_into().unwrap_or(0));
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    match fs::openat(parent, &inode.name, flags, Mode::empty()).and_then(Dir::new) {
        Ok(mut directory) => match walk::next_entry(&mut directory) {
            Some(Ok(_)) => Content::Present,
            _ => Content::Empty,
        },
        Err(_) => Content::Missing,
    }
}

/// The folder of a key, which ends in `/` unless it is the root, and the key's last name.
fn split(key: &Key) -> (&str, &str) {
    let path = key.as_str().strip_suffix('/').unwrap_or(key.as_str());
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}
