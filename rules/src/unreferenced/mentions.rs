//! Finding which of millions of names appear anywhere in a stream of text.
//!
//! Only a salted hash of each name is held, with about 15 bytes a name in all. At each position of a text, the last four
//! bytes say which lengths a name that ends there can have, and only those are looked up. Two names with one hash keep
//! each other, and the next search has another salt.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::quality::RandomState;

use super::spelling::{fold, fold_ascii, unescaped};
use super::stem_and_extension;

const ENDING_BYTES: usize = 4;
const ENDING_BITS: u32 = 18;

/// A name this long does not appear inside another word by chance.
const DISTINCTIVE_BYTES: usize = 12;

/// No more columns than this are remembered for one name.
const MAX_COLUMNS: usize = 32;

/// The names to look for.
pub struct Names {
    salt: RandomState,
    hashes: Vec<u64>,
    /// For the hash of each ending, a bit for each length of a name, modulo 64.
    lengths: Vec<u64>,
    /// The same bits for the names that are shorter than an ending.
    short_lengths: u64,
    longest: usize,
    are_ascii: bool,
    folded: Vec<u8>,
}

impl Default for Names {
    fn default() -> Self {
        let (salt, hashes, short_lengths, longest, folded) = Default::default();
        Self {
            salt,
            hashes,
            lengths: vec![0; 1 << ENDING_BITS],
            short_lengths,
            longest,
            are_ascii: true,
            folded,
        }
    }
}

fn slot(ending: u32) -> usize {
    (ending.wrapping_mul(0x9e37_79b1) >> (32 - ENDING_BITS)) as usize
}

impl Names {
    pub fn add(&mut self, name: &str) {
        fold(name.as_bytes(), &mut self.folded);
        let length = 1 << (self.folded.len() % 64);
        match self.folded.last_chunk::<ENDING_BYTES>() {
            Some(ending) => self.lengths[slot(u32::from_be_bytes(*ending))] |= length,
            None if self.folded.is_empty() => return,
            None => self.short_lengths |= length,
        }
        self.longest = self.longest.max(self.folded.len());
        self.are_ascii &= name.is_ascii();
        self.hashes.push(self.salt.hash_one(self.folded.as_slice()));
    }

    pub fn into_mentions(mut self) -> Mentions {
        self.hashes.sort_unstable();
        let runs = self.hashes.chunk_by(|a, b| a == b);
        let marks = Vec::from_iter(runs.map(|run| Mark { is_shared: run.len() > 1, is_firm: false }));
        self.hashes.dedup();
        self.hashes.shrink_to_fit();
        let shift = 64 - (self.hashes.len() / 4).max(2).ilog2();
        let mut starts = Vec::with_capacity((1 << (64 - shift)) + 1);
        for (at, hash) in self.hashes.iter().enumerate() {
            starts.resize((hash >> shift) as usize + 1, at as u32);
        }
        starts.resize((1 << (64 - shift)) + 1, self.hashes.len() as u32);
        let (columns, sets) = (vec![ColumnSet::default(); marks.len()], vec![Vec::new()]);
        Mentions { names: self, shift, starts, marks, columns, sets, unions: HashMap::new() }
    }
}

#[derive(Clone, Copy)]
struct Mark {
    /// Whether several files have the name.
    is_shared: bool,
    is_firm: bool,
}

/// Some columns. Names that appear in the same columns share one of these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ColumnSet(u32);

/// Where a name has appeared.
#[derive(Debug, Clone, Copy)]
pub struct Mention {
    pub columns: ColumnSet,
    /// False if it may be chance, as with `1.jpg` in `photo1.jpg`. That keeps the file, but is no sign that the
    /// database names the files of its folder.
    pub is_firm: bool,
    /// Whether several files have the name, so that another may be meant.
    pub is_shared: bool,
}

/// Where each name has appeared so far. The caller numbers the columns.
pub struct Mentions {
    names: Names,
    /// For the top bits of a hash, where such hashes start.
    starts: Vec<u32>,
    shift: u32,
    marks: Vec<Mark>,
    columns: Vec<ColumnSet>,
    sets: Vec<Vec<u32>>,
    unions: HashMap<(ColumnSet, u32), ColumnSet>,
}

impl Mentions {
    /// Notes every name in a value. `unmatched` gets each stretch between slashes that holds no name.
    pub fn read(&mut self, column: u32, value: &[u8], mut unmatched: impl FnMut(Range<usize>)) {
        let (mut folded, mut start) = (std::mem::take(&mut self.names.folded), 0);
        let fold = if self.names.are_ascii { fold_ascii } else { fold };
        // No name and no escape holds a slash, and few of the short stretches between them need unescaping.
        for stretch in value.split(|&byte| byte == b'/') {
            let (others, mut is_matched) = (unescaped(stretch), false);
            for text in [stretch].into_iter().chain(others.iter().map(Vec::as_slice)) {
                fold(text, &mut folded);
                is_matched |= self.scan(column, &folded);
            }
            if !is_matched {
                unmatched(start..start + stretch.len());
            }
            start += stretch.len() + 1;
        }
        self.names.folded = folded;
    }

    fn scan(&mut self, column: u32, text: &[u8]) -> bool {
        let (mut ending, mut is_matched) = (0_u32, false);
        for (at, &byte) in text.iter().enumerate() {
            ending = ending << 8 | u32::from(byte);
            let (end, mut lengths) = (at + 1, self.names.lengths[slot(ending)] | self.names.short_lengths);
            while lengths != 0 {
                for length in (lengths.trailing_zeros() as usize..=end.min(self.names.longest)).step_by(64) {
                    if let Some(name) = self.position(&text[end - length..end]) {
                        self.note(name, column, text, end - length..end);
                        is_matched = true;
                    }
                }
                lengths &= lengths - 1;
            }
        }
        is_matched
    }

    fn position(&self, folded: &[u8]) -> Option<usize> {
        let hash = self.names.salt.hash_one(folded);
        let top = (hash >> self.shift) as usize;
        (self.starts[top] as usize..self.starts[top + 1] as usize).find(|&at| self.names.hashes[at] == hash)
    }

    fn note(&mut self, name: usize, column: u32, text: &[u8], at: Range<usize>) {
        let (mark, before) = (&mut self.marks[name], self.columns[name]);
        mark.is_firm = mark.is_firm || is_firm(text, at, mark.is_shared);
        let known = &self.sets[before.0 as usize];
        if known.len() < MAX_COLUMNS && !known.contains(&column) {
            self.columns[name] = *self.unions.entry((before, column)).or_insert_with(|| {
                self.sets.push([&self.sets[before.0 as usize][..], &[column]].concat());
                ColumnSet(self.sets.len() as u32 - 1)
            });
        }
    }

    /// `None` if the name has appeared nowhere. A name that could not be looked for counts as having appeared.
    pub fn of(&mut self, name: &str) -> Option<Mention> {
        fold(name.as_bytes(), &mut self.names.folded);
        let Some(at) = self.position(&self.names.folded) else {
            return Some(Mention { columns: ColumnSet::default(), is_firm: false, is_shared: false });
        };
        let (columns, Mark { is_firm, is_shared }) = (self.columns[at], self.marks[at]);
        (columns != ColumnSet::default()).then_some(Mention { columns, is_firm, is_shared })
    }

    pub fn columns(&self, set: ColumnSet) -> &[u32] {
        &self.sets[set.0 as usize]
    }
}

fn is_firm(text: &[u8], at: Range<usize>, is_shared: bool) -> bool {
    let (before, name, after) = (text[..at.start].last(), &text[at.clone()], text.get(at.end));
    let (stem, _) = stem_and_extension(str::from_utf8(name).unwrap_or_default());
    let is_whole = !after.is_some_and(u8::is_ascii_alphanumeric);
    if stem.bytes().all(|byte| byte.is_ascii_digit()) {
        // Every folder whose names are built from ids has a `1.jpg`.
        return is_whole && !is_shared && before.is_none_or(|byte| b"/:=[{,".contains(byte));
    }
    let continues_word =
        |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-.".contains(byte);
    name.len() >= DISTINCTIVE_BYTES || (is_whole && !before.is_some_and(continues_word))
}
