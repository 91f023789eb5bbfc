//! Files that are made from another, such as thumbnails.
//!
//! A pattern gives a derived file's path from its original's. Comparing every file with every other would take too
//! long, so each file gives its [`Kinship`]s as an original and as a derived file, and equal ones make a family.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::str::FromStr;

use super::{name_of, stem_and_extension};
use crate::location::fold;

const MAX_PATTERN_BYTES: usize = 200;

/// Matching tries every way to share a path among the fields and stars, so there may be only a few.
const MAX_WILDCARDS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Field {
    /// The original's directory under the prefix, with its final slash.
    Directory,
    Name,
    Stem,
    Extension,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Piece {
    Text(String),
    Field(Field),
    Anything,
}

#[derive(Debug, Clone)]
pub struct Pattern(Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the pattern {pattern:?} {cause}")]
pub struct PatternError {
    pattern: String,
    cause: &'static str,
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(pattern: &str) -> Result<Self, PatternError> {
        const FIELDS: [(&str, Piece); 5] = [
            ("{dir}/", Piece::Field(Field::Directory)),
            ("{name}", Piece::Field(Field::Name)),
            ("{stem}", Piece::Field(Field::Stem)),
            ("{ext}", Piece::Field(Field::Extension)),
            ("*", Piece::Anything),
        ];
        let refuse =
            |cause| Err(PatternError { pattern: pattern.chars().take(MAX_PATTERN_BYTES).collect(), cause });
        let (folded, mut pieces) = (fold(pattern.trim()), Vec::new());
        let mut rest = folded.trim_start_matches("./").trim_start_matches('/');
        while !rest.is_empty() {
            let known = FIELDS.into_iter().find(|(word, _)| rest.starts_with(word));
            let text = &rest[..rest.find(['{', '}', '*']).unwrap_or(rest.len())];
            let (word, piece) = known.unwrap_or((text, Piece::Text(text.into())));
            if word.is_empty() {
                return refuse("has an unknown field: use {dir}/, {name}, {stem} and {ext}");
            }
            pieces.push(piece);
            rest = &rest[word.len()..];
        }
        pieces.dedup_by(|a, b| *a == Piece::Anything && *b == Piece::Anything);
        let wildcards = pieces.iter().filter(|piece| !matches!(piece, Piece::Text(_))).count();
        if pattern.len() > MAX_PATTERN_BYTES || wildcards > MAX_WILDCARDS {
            refuse("is too long: the limits are 200 bytes, and 6 fields and stars")
        } else if !pieces.iter().any(|piece| matches!(piece, Piece::Field(Field::Name | Field::Stem))) {
            refuse("needs {stem} or {name}, to say which file is the original")
        } else {
            Ok(Self(pieces))
        }
    }
}

/// What an original and the files derived from it by one pattern have in common.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kinship(u64);

/// A value for each [`Field`] that a pattern has.
type Values<'a> = [Option<&'a str>; 4];

fn kinship(pattern: usize, values: &Values) -> Kinship {
    let mut hasher = DefaultHasher::new();
    (pattern, values).hash(&mut hasher);
    Kinship(hasher.finish())
}

/// The kinships of a path under the prefix, if it were an original.
pub fn as_original(patterns: &[Pattern], path: &str) -> Vec<Kinship> {
    let path = fold(path);
    let name = name_of(&path);
    let (stem, extension) = stem_and_extension(name);
    let all = [&path[..path.len() - name.len()], name, stem, extension];
    let of = |(number, pattern): (usize, &Pattern)| {
        let mut values = Values::default();
        for piece in &pattern.0 {
            if let Piece::Field(field) = piece {
                values[*field as usize] = Some(all[*field as usize]);
            }
        }
        kinship(number, &values)
    };
    patterns.iter().enumerate().map(of).collect()
}

/// The kinships of every original that a path under the prefix could be derived from.
pub fn as_derived(patterns: &[Pattern], path: &str) -> Vec<Kinship> {
    let (path, mut found) = (fold(path), Vec::new());
    for (number, pattern) in patterns.iter().enumerate() {
        each_match(&pattern.0, &path, Values::default(), &mut |values| found.push(kinship(number, values)));
    }
    found
}

/// Gives each way in which the pieces match all of a path, and says whether there was any.
fn each_match<'a>(
    pieces: &[Piece],
    path: &'a str,
    values: Values<'a>,
    found: &mut impl FnMut(&Values),
) -> bool {
    let ends = path.char_indices().map(|(at, _)| at).chain([path.len()]);
    let (field, later) = match pieces {
        [] => return path.is_empty().then(|| found(&values)).is_some(),
        [Piece::Text(text), later @ ..] => {
            return path.strip_prefix(text).is_some_and(|rest| each_match(later, rest, values, found));
        }
        [Piece::Anything, later @ ..] => {
            let has_fields = later.iter().any(|piece| matches!(piece, Piece::Field(_)));
            let mut matches = ends.filter(|&end| each_match(later, &path[end..], values, found));
            // With no field left, every other match would give the same values.
            return if has_fields { matches.count() > 0 } else { matches.next().is_some() };
        }
        [Piece::Field(field), later @ ..] => (*field, later),
    };
    let last = if field == Field::Directory { path.len() } else { path.find('/').unwrap_or(path.len()) };
    let fits = |value: &str| {
        let is_whole = field != Field::Directory || value.is_empty() || value.ends_with('/');
        is_whole && values[field as usize].is_none_or(|earlier| earlier == value)
    };
    let matches = ends.take_while(|&end| end <= last).filter(|&end| fits(&path[..end])).filter(|&end| {
        let mut values = values;
        values[field as usize] = Some(&path[..end]);
        each_match(later, &path[end..], values, found)
    });
    matches.count() > 0
}
