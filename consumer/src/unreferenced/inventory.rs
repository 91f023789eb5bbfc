//! The files under the prefix. They are gone through several times, so they are listed once into a temporary file.

use std::collections::HashMap;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use offcut_rules::layout::directories_around;
use offcut_rules::root::{Provider, Root, local_path};
use offcut_rules::unreferenced::{Terms, iceberg_table, is_table_metadata, logged_table, package};
use offcut_shared::records::searches;
use offcut_shared::{Code, Error, Result};
use offcut_storage::File;
use tempfile::SpooledTempFile;

use crate::scope::{Scope, storage_error};

/// A listing of up to this many bytes, which is about 100,000 files, needs no temporary file.
const IN_MEMORY: usize = 8 << 20;

const PAGE: u32 = 1000;

/// What stands for no time and for no entry in the temporary file.
const NONE: i64 = i64::MIN;

const IN_LOGGED_TABLE: &str = "it lies in a Delta or Hudi table, which never loses single files";
const IN_PACKAGE: &str =
    "a playlist or manifest in its directory may name it: if that is dead, list the directory in `abandoned`";
const IN_UNKNOWN_TABLE: &str = "it lies in an Iceberg table, and the source has no [iceberg] part";

pub(super) struct Listed {
    pub number: u32,
    pub key: String,
    pub bytes: u64,
    pub modified: Option<DateTime<Utc>>,
    /// Set if the file is in the trash, and is listed only to learn whether anything has come to use it.
    pub entry: Option<i64>,
}

pub(super) struct Inventory {
    spool: SpooledTempFile,
    pub count: u32,
    /// Whether any of them is in the trash.
    pub has_trash: bool,
    /// The keys that are named as Iceberg's metadata files are.
    pub metadata_files: Vec<String>,
    /// The entries of the trash at whose keys another file has been written, so that nothing can be missing them.
    pub replaced: Vec<i64>,
    /// The files and directories that stay whatever uses them, each with why.
    spared: HashMap<String, &'static str>,
}

fn spool_error(error: io::Error) -> Error {
    Code::StorageRefused.error(format!(
        "the listing cannot be kept in a temporary file ({error}): set TMPDIR to a directory with room"
    ))
}

/// The directories that a key lies in, from the root, which is the empty one.
pub(super) fn around(key: &str) -> impl Iterator<Item = &str> {
    [""].into_iter().chain(directories_around(key))
}

/// The key of what a path on disk really leads to, if that is in the root. A directory's is without its slash.
pub(super) async fn real_key(root: &Root, location: &str) -> Option<String> {
    let path = local_path(location).filter(|_| root.provider() == Provider::Local)?;
    let (target, root) =
        (tokio::fs::canonicalize(path).await, tokio::fs::canonicalize(local_path(root.url())?).await);
    target.ok()?.strip_prefix(root.ok()?).ok().and_then(Path::to_str).map(Into::into)
}

impl Inventory {
    /// It fails unless it has every file, since any of them may keep others.
    pub async fn take(scope: &Scope, terms: &Terms, knows_iceberg: bool) -> Result<Self> {
        let (root, (metadata_files, replaced, spared)) = (&scope.environment.root, Default::default());
        let mut inventory = Self {
            spool: SpooledTempFile::new(IN_MEMORY),
            count: 0,
            has_trash: false,
            metadata_files,
            replaced,
            spared,
        };
        let mut trashed = HashMap::<String, Vec<i64>>::new();
        for entry in
            searches::trashed(&mut *scope.catalog.connection().await?, scope.environment.id, None).await?
        {
            trashed.entry(root.shorten(&entry.location).into()).or_default().push(entry.id);
        }
        // The prefix may itself lie in a table.
        for directory in around(&terms.prefix).filter(|directory| *directory != terms.prefix) {
            for log in ["_delta_log/", ".hoodie/", "metadata/"] {
                match scope.store.files(&format!("{directory}{log}")).next().await {
                    Some(Err(error)) if error.is_transient() => return Err(storage_error(error)),
                    Some(Ok(files)) => {
                        files.iter().for_each(|file| inventory.note_table(file, knows_iceberg))
                    }
                    _ => {}
                }
            }
        }
        inventory.metadata_files.clear();
        let mut pages = scope.store.files(&terms.prefix);
        while let Some(files) = pages.next().await.transpose().map_err(storage_error)? {
            for file in &files {
                inventory.note_table(file, knows_iceberg);
                if let Some(directory) = package(file.key.as_str())
                    && !terms.is_abandoned(file.key.as_str())
                {
                    inventory.spared.entry(directory.into()).or_insert(IN_PACKAGE);
                }
                inventory.replaced.extend(trashed.remove(file.key.as_str()).unwrap_or_default());
                if !file.is_plain {
                    inventory.note_link(root, file).await;
                }
            }
            let rows = files.iter().map(|file| (file.key.as_str(), file.bytes, file.modified, None));
            inventory.write(rows).map_err(spool_error)?;
        }
        inventory.has_trash = !trashed.is_empty();
        let entries =
            trashed.iter().flat_map(|(key, ids)| ids.iter().map(|id| (key.as_str(), 0, None, Some(*id))));
        inventory.write(entries).map_err(spool_error)?;
        Ok(inventory)
    }

    fn note_table(&mut self, file: &File, knows_iceberg: bool) {
        let key = file.key.as_str();
        if let Some(table) = logged_table(key) {
            self.spared.insert(table.into(), IN_LOGGED_TABLE);
        } else if knows_iceberg && is_table_metadata(key) {
            self.metadata_files.push(key.into());
        } else if let Some(table) = iceberg_table(key) {
            self.spared.insert(table.into(), IN_UNKNOWN_TABLE);
        }
    }

    /// A file may be used by the name of a link to it.
    async fn note_link(&mut self, root: &Root, file: &File) {
        self.spared.insert(file.key.to_string(), "it is a link, or its name is not UTF-8");
        if let Some(target) = real_key(root, &root.locate(&file.key)).await {
            let inside = if target.is_empty() { String::new() } else { format!("{target}/") };
            self.spared.extend([target, inside].map(|key| (key, "a link leads to it")));
        }
    }

    /// Why a key stays for where it lies, if it does.
    pub fn spares(&self, key: &str) -> Option<&'static str> {
        around(key).chain([key]).find_map(|key| self.spared.get(key).copied())
    }

    fn write<'k>(
        &mut self,
        rows: impl Iterator<Item = (&'k str, u64, Option<DateTime<Utc>>, Option<i64>)>,
    ) -> io::Result<()> {
        let mut writer = BufWriter::with_capacity(1 << 17, &mut self.spool);
        for (key, bytes, modified, entry) in rows {
            self.count =
                self.count.checked_add(1).ok_or_else(|| io::Error::other("it has over 4 billion files"))?;
            let micros = modified.map_or(NONE, |time| time.timestamp_micros());
            for number in [key.len() as i64, bytes as i64, micros, entry.unwrap_or(NONE)] {
                writer.write_all(&number.to_le_bytes())?;
            }
            writer.write_all(key.as_bytes())?;
        }
        writer.flush()
    }

    /// The next page of a pass. It first lets other work run, such as the renewal of a lease.
    pub async fn next(&mut self, pass: &mut Pass) -> Result<Option<Vec<Listed>>> {
        tokio::task::yield_now().await;
        let page = self.read(pass).map_err(spool_error)?;
        Ok(Some(page).filter(|page| !page.is_empty()))
    }

    fn read(&mut self, pass: &mut Pass) -> io::Result<Vec<Listed>> {
        self.spool.seek(io::SeekFrom::Start(pass.offset))?;
        let (mut reader, mut page) = (BufReader::with_capacity(1 << 15, &mut self.spool), Vec::new());
        for number in pass.next..self.count.min(pass.next.saturating_add(PAGE)) {
            let mut head = [[0; 8]; 4];
            reader.read_exact(head.as_flattened_mut())?;
            let [length, bytes, micros, entry] = head.map(i64::from_le_bytes);
            let mut key = vec![0; length as usize];
            reader.read_exact(&mut key)?;
            (pass.next, pass.offset) = (number + 1, pass.offset + (size_of_val(&head) + key.len()) as u64);
            let (key, modified) =
                (String::from_utf8(key).map_err(io::Error::other)?, DateTime::from_timestamp_micros(micros));
            page.push(Listed {
                number,
                key,
                bytes: bytes as u64,
                modified,
                entry: (entry != NONE).then_some(entry),
            });
        }
        Ok(page)
    }
}

/// How far a pass over the files has come.
#[derive(Default)]
pub(super) struct Pass {
    next: u32,
    offset: u64,
}
