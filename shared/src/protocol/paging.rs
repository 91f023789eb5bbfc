//! Lists are read a page at a time, by a cursor that survives changes between pages.

use std::str::FromStr;

use crate::{Code, Error, Result};

#[derive(Debug, Clone)]
pub struct Cursor {
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: u32,
}

#[derive(Debug, serde::Deserialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl Cursor {
    pub fn first(limit: u32) -> Self {
        Self { after: None, limit }
    }

    /// The position, split into the `N` parts that [`Self::page`] was given. Only the last may hold `:`.
    pub(crate) fn parts<const N: usize>(&self) -> Result<[Option<String>; N]> {
        let Some(after) = &self.after else { return Ok([const { None }; N]) };
        let text =
            hex::decode(after).ok().and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(foreign)?;
        text.splitn(N, ':')
            .map(|part| Some(part.to_owned()))
            .collect::<Vec<_>>()
            .try_into()
            .map_err(|_| foreign())
    }

    /// How many rows to fetch: one more than the limit, to learn whether another page follows.
    pub(crate) fn fetch(&self) -> i64 {
        i64::from(self.limit) + 1
    }

    pub(crate) fn page<T>(&self, mut items: Vec<T>, position: impl Fn(&T) -> String) -> Page<T> {
        let more = items.len() > self.limit as usize;
        items.truncate(self.limit as usize);
        let next = items.last().filter(|_| more).map(|last| hex::encode(position(last)));
        Page { items, next }
    }
}

pub(crate) fn parsed<T: FromStr>(part: Option<String>) -> Result<Option<T>> {
    part.map(|part| part.parse().map_err(|_| foreign())).transpose()
}

fn foreign() -> Error {
    Code::InvalidCursor.error("that cursor did not come from this list: pass back `next` as it was given")
}
