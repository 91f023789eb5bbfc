//! Recognising a value that looks like the path of an upload, where no file has that name. It is only reported.

use std::collections::HashSet;
use std::ops::Range;

use super::{name_of, stem_and_extension};

const MAX_EXTENSION_BYTES: usize = 8;
const MAX_PATH_BYTES: usize = 400;

/// No more folders or extensions than this are remembered.
const MAX_KNOWN: usize = 10_000;

/// What the paths of the files under a prefix look like.
#[derive(Default)]
pub struct Likeness {
    folders: HashSet<Box<[u8]>, foldhash::fast::RandomState>,
    extensions: HashSet<Box<[u8]>, foldhash::fast::RandomState>,
}

impl Likeness {
    /// Learns from a file, and from the folder by which a database's paths to it would be known.
    pub fn add(&mut self, key: &str, folder: &str) {
        let (_, extension) = stem_and_extension(name_of(key));
        let is_usual = extension.len() <= MAX_EXTENSION_BYTES && extension.contains(char::is_alphabetic);
        let extension = if is_usual { extension } else { "" };
        for (known, text) in [(&mut self.folders, folder), (&mut self.extensions, extension)] {
            if !text.is_empty() && known.len() < MAX_KNOWN && !known.contains(text.as_bytes()) {
                known.insert(text.as_bytes().into());
            }
        }
    }

    /// The path that ends in a stretch of a value, if it looks like one of theirs.
    pub fn path_in<'v>(&self, value: &'v [u8], stretch: Range<usize>) -> Option<&'v [u8]> {
        let length = value[stretch.clone()].iter().position(|byte| b"\"'<>?#)\\\n,;".contains(byte));
        let end = length.map_or(stretch.end, |length| stretch.start + length);
        let dot = value[stretch.start..end].iter().rposition(|&byte| byte == b'.')?;
        if value.get(end) == Some(&b'/') || !self.extensions.contains(&value[stretch.start + dot + 1..end]) {
            return None;
        }
        let earliest = stretch.start.saturating_sub(MAX_PATH_BYTES);
        let edge = value[earliest..stretch.start].iter().rposition(|byte| b" \t\n\"'(=,>".contains(byte));
        let path = &value[edge.map_or(earliest, |edge| earliest + edge + 1)..end];
        let is_plain_value = path.len() == value.len() && !path.iter().any(|byte| b": @".contains(byte));
        let mut directories = path.split(|&byte| byte == b'/').rev().skip(1);
        let is_theirs = is_plain_value
            || directories.any(|part| self.folders.contains(part.strip_suffix(b"\\").unwrap_or(part)));
        (is_theirs && path.len() <= MAX_PATH_BYTES).then_some(path)
    }
}
