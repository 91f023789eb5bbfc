//! Reading a small file, and replacing it if it is still as it was read. A reader sees the old file or the new, whole.

#![allow(clippy::disallowed_methods, reason = "this is the storage layer of the executor's write")]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::time::Duration;

use offcut_rules::root::Key;
use rustix::fs::{self, AtFlags, FlockOperation, Mode, OFlags};
use rustix::io::Errno;

use super::{Disk, split};
use crate::error::{Result, StorageError};
use crate::small_file::{MAX_SMALL_BYTES, SmallFile};

/// Another writer holds the folder's lock only while it compares and renames, unless it has frozen.
const LOCK_TRIES: u32 = 200;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

fn errno_of(error: io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::IO)
}

fn first_bytes(folder: &OwnedFd, name: &str, flags: OFlags, limit: usize) -> Result<Option<Vec<u8>>, Errno> {
    // Without `NONBLOCK`, opening a pipe of that name would wait for ever.
    let flags = flags | OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = match fs::openat(folder, name, flags, Mode::empty()) {
        Err(Errno::NOENT) => return Ok(None),
        file => File::from(file?),
    };
    let mut bytes = Vec::new();
    file.take(limit as u64).read_to_end(&mut bytes).map_err(errno_of)?;
    Ok(Some(bytes))
}

fn read(folder: &OwnedFd, name: &str) -> Result<Option<SmallFile>, Errno> {
    let bytes = first_bytes(folder, name, OFlags::NOFOLLOW, MAX_SMALL_BYTES)?;
    Ok(bytes.map(|bytes| SmallFile { bytes, condition: None }))
}

/// Anyone may read the file, since whoever deletes in the root has to.
fn write_draft(folder: &OwnedFd, name: &str, text: &str) -> Result<(), Errno> {
    let (flags, mode) =
        (OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC, Mode::from_raw_mode(0o644));
    let mut draft = File::from(fs::openat(folder, name, flags, mode)?);
    let _ = fs::fchmod(&draft, mode);
    draft.write_all(text.as_bytes()).and_then(|()| draft.sync_all()).map_err(errno_of)
}

/// False if another writer keeps the lock. A file system that has no such locks goes without.
fn lock(folder: &OwnedFd) -> bool {
    (0..LOCK_TRIES).any(|_| {
        let is_taken = fs::flock(folder, FlockOperation::NonBlockingLockExclusive) == Err(Errno::WOULDBLOCK);
        if is_taken {
            std::thread::sleep(LOCK_PAUSE);
        }
        !is_taken
    })
}

impl Disk {
    pub(super) fn read_file(&self, key: &Key) -> Result<Option<SmallFile>> {
        let (prefix, name) = split(key);
        let Some(folder) = self.open(prefix)? else { return Ok(None) };
        read(&folder, name).map_err(|errno| self.error("read", key.as_str(), errno))
    }

    /// The file itself may be a link, since whatever wrote it would follow that too.
    pub(super) fn read_through_link(&self, key: &Key, limit: usize) -> Result<Option<Vec<u8>>> {
        let (prefix, name) = split(key);
        let Some(folder) = self.open(prefix)? else { return Ok(None) };
        first_bytes(&folder, name, OFlags::empty(), limit)
            .map_err(|errno| self.error("read", key.as_str(), errno))
    }

    pub(super) fn write_file(&self, key: &Key, text: &str, replaces: Option<&SmallFile>) -> Result<bool> {
        let (prefix, name) = split(key);
        let folder = match self.open(prefix)? {
            Some(folder) => folder,
            None if replaces.is_some() => return Ok(false),
            None => {
                let folder = self.create(prefix)?;
                let _ = fs::fsync(self.open_root()?);
                folder
            }
        };
        let draft = format!("{name}.{}", uuid::Uuid::new_v4().simple());
        let failed = |errno| self.error("write", key.as_str(), errno);
        let replace = || {
            write_draft(&folder, &draft, text).map_err(failed)?;
            if !lock(&folder) {
                return Err(StorageError::transient(format!(
                    "another process has locked {}",
                    self.path(prefix)
                )));
            }
            if read(&folder, name).map_err(failed)?.as_ref() != replaces {
                return Ok(false);
            }
            fs::renameat(&folder, &draft, &folder, name).map_err(failed)?;
            let _ = fs::flock(&folder, FlockOperation::Unlock);
            match fs::fsync(&folder) {
                // Some file systems cannot sync a directory.
                Ok(()) | Err(Errno::INVAL | Errno::NOTSUP) => Ok(true),
                Err(errno) => Err(failed(errno)),
            }
        };
        let outcome = replace();
        if outcome != Ok(true) {
            let _ = fs::unlinkat(&folder, &draft, AtFlags::empty());
        }
        outcome
    }
}
