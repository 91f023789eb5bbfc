//! Families: each original with the files that are derived from it. The caller numbers the files from 0.

use super::derived::{Kinship, Pattern, as_derived, as_original};

/// Families in the making. Every file is offered first as a derived file, and then every file as an original.
pub struct Matchmaker<'a> {
    patterns: &'a [Pattern],
    derived: Vec<(Kinship, u32)>,
    is_sorted: bool,
    /// Each file's link towards the lowest number in its family.
    links: Vec<u32>,
}

impl<'a> Matchmaker<'a> {
    pub fn new(patterns: &'a [Pattern], files: u32) -> Self {
        Self { patterns, derived: Vec::new(), is_sorted: false, links: (0..files).collect() }
    }

    pub fn offer_derived(&mut self, file: u32, path: &str) {
        self.derived.extend(as_derived(self.patterns, path).into_iter().map(|kinship| (kinship, file)));
    }

    pub fn offer_original(&mut self, file: u32, path: &str) {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.derived.sort_unstable();
        }
        for kinship in as_original(self.patterns, path) {
            let first = self.derived.partition_point(|(other, _)| *other < kinship);
            let end = first + self.derived[first..].partition_point(|(other, _)| *other == kinship);
            for at in first..end {
                // The first original joins them all, and leaves one number behind for any other to join.
                let (relative, is_joined) =
                    (self.derived[at].1, self.derived[at].1 == self.derived[end - 1].1);
                self.join(file, relative);
                if is_joined {
                    break;
                }
                self.derived[at].1 = self.derived[end - 1].1;
            }
        }
    }

    fn head(&mut self, mut file: u32) -> u32 {
        while self.links[file as usize] != file {
            self.links[file as usize] = self.links[self.links[file as usize] as usize];
            file = self.links[file as usize];
        }
        file
    }

    fn join(&mut self, one: u32, other: u32) {
        let (one, other) = (self.head(one), self.head(other));
        self.links[one.max(other) as usize] = one.min(other);
    }

    pub fn into_families(mut self) -> Families {
        let mut has_relatives = vec![false; self.links.len()];
        for file in 0..self.links.len() {
            let head = self.links[self.links[file] as usize];
            self.links[file] = head;
            has_relatives[head as usize] |= head as usize != file;
        }
        Families { heads: self.links, has_relatives }
    }
}

pub struct Families {
    heads: Vec<u32>,
    has_relatives: Vec<bool>,
}

impl Families {
    /// The lowest number in a file's family, which stands for all of it.
    pub fn head(&self, file: u32) -> usize {
        self.heads[file as usize] as usize
    }

    pub fn has_relatives(&self, file: u32) -> bool {
        self.has_relatives[self.head(file)]
    }
}
