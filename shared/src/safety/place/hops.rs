//! The paths that a location passes through, by way of symbolic links on local disk.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags, open, readlinkat_raw};
use rustix::io::Errno;

/// Linux gives up on a path after this many links, so nothing can be reached beyond them.
const MAX_LINKS: usize = 40;

/// Remembers which directories are links, since neighbours share their parents.
#[derive(Default)]
pub(super) struct Links {
    directories: HashMap<PathBuf, Option<PathBuf>>,
    /// The directory of the last path, as it was written, if that path met no link.
    last: Option<(String, OwnedFd)>,
}

impl Links {
    /// Every path that `path` passes through on the way to its target. Empty if it meets no link.
    ///
    /// `canonicalize` gives only the target, and only if that exists. A link on the way is in use too.
    pub fn follow(&mut self, path: &str) -> Vec<PathBuf> {
        let (directory, name) = path.trim_end_matches('/').rsplit_once('/').unwrap_or_default();
        let beside =
            self.last.as_ref().filter(|(last, _)| last == directory && !matches!(name, "" | "." | ".."));
        // Neighbours mostly come together, and the kernel then has only one name to look up for each.
        if let Some((_, handle)) = beside
            && matches!(readlinkat_raw(handle, name, &mut [0; 1]), Err(Errno::INVAL | Errno::NOENT))
        {
            return Vec::new();
        }
        let hops = self.walk(Path::new(path));
        if hops.is_empty() && self.last.as_ref().is_none_or(|(last, _)| last != directory) {
            let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
            self.last = open(directory, flags, Mode::empty()).ok().map(|handle| (directory.into(), handle));
        }
        hops
    }

    fn walk(&mut self, path: &Path) -> Vec<PathBuf> {
        let mut hops = Vec::new();
        let mut reached = PathBuf::from("/");
        let mut ahead = Vec::new();
        push_parts(&mut ahead, path);
        while let Some(part) = ahead.pop() {
            if part == ".." {
                reached.pop();
                continue;
            }
            reached.push(part);
            let target = if ahead.is_empty() { reached.read_link().ok() } else { self.directory(&reached) };
            let Some(target) = target.filter(|_| hops.len() < MAX_LINKS) else { continue };
            hops.push(ahead.iter().rev().fold(reached.clone(), |path, part| path.join(part)));
            reached.pop();
            if target.is_absolute() {
                reached = PathBuf::from("/");
            }
            push_parts(&mut ahead, &target);
        }
        if !hops.is_empty() {
            hops.push(reached);
        }
        hops
    }

    fn directory(&mut self, path: &Path) -> Option<PathBuf> {
        if let Some(known) = self.directories.get(path) {
            return known.clone();
        }
        self.directories.entry(path.to_owned()).or_insert(path.read_link().ok()).clone()
    }
}

fn push_parts(ahead: &mut Vec<OsString>, path: &Path) {
    let parts =
        path.components().rev().filter(|part| matches!(part, Component::Normal(_) | Component::ParentDir));
    ahead.extend(parts.map(|part| part.as_os_str().to_owned()));
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_has_the_same_hops_whatever_was_followed_before_it() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path().canonicalize().unwrap();
        std::fs::create_dir_all(top.join("real/inner")).unwrap();
        std::fs::write(top.join("real/file"), "").unwrap();
        for (link, target) in [("real/link", "file"), ("real/dangling", "gone"), ("alias", "real")] {
            symlink(target, top.join(link)).unwrap();
        }
        let names = ["file", "link", "link/", "dangling", "absent", "inner/", "inner/..", ".", "..", "/link"];
        let paths = ["real", "alias", "absent/../real"]
            .map(|at| names.map(|name| format!("{}/{at}/{name}", top.display())));
        for (before, path) in
            paths.as_flattened().iter().flat_map(|a| paths.as_flattened().iter().map(move |b| (a, b)))
        {
            let mut links = Links::default();
            links.follow(before);
            assert_eq!(links.follow(path), Links::default().walk(Path::new(path)), "{path} after {before}");
        }
        assert_eq!(Links::default().follow(&paths[0][1]), [top.join("real/link"), top.join("real/file")]);
    }
}
