//! Which files under a prefix nothing refers to, and when such a file may go.
//!
//! Every match here may err, but only towards keeping a file.

pub mod dangling;
pub mod derived;
pub mod families;
pub mod folders;
pub mod mentions;
pub mod precedent;
mod spelling;

use chrono::TimeDelta;
use globset::{GlobBuilder, GlobSet};

use crate::folder::Filter;
use crate::span::Span;
use derived::Pattern;

/// No file is deleted on the word of a search that began longer ago than this.
pub const MAX_SEARCH_AGE: TimeDelta = TimeDelta::hours(1);

/// Web servers read these files by their names, so no database mentions them.
const SERVERS_FILES: [&str; 4] = ["index.php", "index.html", "index.htm", "web.config"];

/// What a source's `[unreferenced]` part asks for. Every key here is relative to the root.
#[derive(Clone)]
pub struct Terms {
    /// Empty, or ending in `/`.
    pub prefix: String,
    pub older_than: Span,
    pub grace: Span,
    pub derived: Vec<Pattern>,
    /// Each glob of `exclude`, as it was written and as a filter.
    pub exclude: Vec<(String, Filter)>,
    pub abandoned: Abandoned,
}

impl Terms {
    /// A key's path under the prefix. A key outside the prefix is left as it is.
    pub fn path<'k>(&self, key: &'k str) -> &'k str {
        key.strip_prefix(&self.prefix).unwrap_or(key)
    }

    /// The folder directly under the prefix that holds a key. It is empty for a file that lies in no folder.
    pub fn folder<'k>(&self, key: &'k str) -> &'k str {
        self.path(key).split_once('/').map_or("", |(folder, _)| folder)
    }

    /// People write a glob with the prefix or without, and either keeps.
    pub fn is_excluded_by(&self, glob: &Filter, key: &str) -> bool {
        !glob.admits(key) || !glob.admits(self.path(key))
    }

    pub fn excludes(&self, key: &str) -> bool {
        self.exclude.iter().any(|(_, glob)| self.is_excluded_by(glob, key))
    }

    /// Whether `abandoned` lists a directory around a key.
    pub fn is_abandoned(&self, key: &str) -> bool {
        let path = self.path(key);
        path.match_indices('/').any(|(end, _)| self.abandoned.lists(&path[..end]))
    }
}

/// The directories, by their paths under the prefix, that a person has said nothing builds names for.
#[derive(Clone)]
pub struct Abandoned {
    paths: Vec<String>,
    globs: GlobSet,
}

impl Abandoned {
    pub fn new(paths: &[String]) -> Result<Self, globset::Error> {
        let paths = Vec::from_iter(
            paths.iter().map(|path| path.trim_start_matches("./").trim_matches('/').to_owned()),
        );
        // A name with brackets in it means only itself.
        let globs = paths.iter().filter(|path| path.contains('*'));
        let globs = globs.map(|glob| GlobBuilder::new(glob).literal_separator(true).build());
        Ok(Self { globs: GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)?, paths })
    }

    pub fn lists(&self, directory: &str) -> bool {
        self.paths.iter().any(|path| path == directory) || self.globs.is_match(directory)
    }
}

/// The last part of a path.
pub fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A name's stem and extension. A name with no dot has an empty extension.
fn stem_and_extension(name: &str) -> (&str, &str) {
    name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).unwrap_or((name, ""))
}

/// Whether a file sets up the directory that it lies in, as `.htaccess` does, and so is no upload.
pub fn is_housekeeping(key: &str) -> bool {
    let name = name_of(key);
    name.starts_with('.') || SERVERS_FILES.iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// The directory of a streamed video or a course, if this key is the playlist or manifest that names its other files.
pub fn package(key: &str) -> Option<&str> {
    let name = name_of(key);
    let is_playlist =
        ["m3u8", "mpd"].iter().any(|known| stem_and_extension(name).1.eq_ignore_ascii_case(known));
    (is_playlist || name.eq_ignore_ascii_case("imsmanifest.xml")).then(|| &key[..key.len() - name.len()])
}

/// Whether engines pass over a path in a table, as they do `_checkpoints/`. A partition's name is not hidden.
pub fn is_hidden_in_table(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with(['_', '.']) && !part.contains('='))
}

/// The file whose checksum this is, as Hadoop names one on local disk.
pub fn checksummed(key: &str) -> Option<String> {
    let name = name_of(key);
    let original = name.strip_prefix('.')?.strip_suffix(".crc").filter(|original| !original.is_empty())?;
    Some(format!("{}{original}", &key[..key.len() - name.len()]))
}

/// The directory of the Delta or Hudi table whose log holds this key. The root is the empty directory.
pub fn logged_table(key: &str) -> Option<&str> {
    let starts = [0].into_iter().chain(key.match_indices('/').map(|(at, _)| at + 1));
    let is_log = |rest: &str| rest.starts_with("_delta_log/") || rest.starts_with(".hoodie/");
    starts.into_iter().find(|&start| is_log(&key[start..])).map(|start| &key[..start])
}

/// Whether a location is named as the file that describes an Iceberg table or view is.
pub fn is_table_metadata(location: &str) -> bool {
    let tail = &location[location.floor_char_boundary(location.len().saturating_sub(20))..];
    let ends_in = |end: &str| {
        tail.len() >= end.len()
            && tail.as_bytes()[tail.len() - end.len()..].eq_ignore_ascii_case(end.as_bytes())
    };
    ends_in(".metadata.json") || ends_in(".metadata.json.gz")
}

/// The directory of the Iceberg table whose `metadata/` folder holds this metadata file.
pub fn iceberg_table(key: &str) -> Option<&str> {
    let directory = key[..key.len() - name_of(key).len()].strip_suffix("metadata/")?;
    (is_table_metadata(key) && (directory.is_empty() || directory.ends_with('/'))).then_some(directory)
}
