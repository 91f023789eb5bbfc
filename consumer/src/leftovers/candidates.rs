//! Finding the locations that may be leftovers, a batch at a time.

use std::time::Instant;

use futures::StreamExt;
use futures::stream::BoxStream;
use offcut_rules::layout::{MANAGED, table_directory};
use offcut_rules::root::{Key, MAX_LOCATION_BYTES};
use offcut_shared::Result;
use offcut_storage::{File, StorageError, Store};

use crate::scope::storage_error;

#[derive(Default)]
pub(super) struct Found {
    pub keys: Vec<Key>,
    /// Directories that could not be looked into, and why.
    pub unreadable: Vec<(String, String)>,
}

pub(super) enum Candidates {
    /// Table directories, in order, so that a later call can go on from any of them.
    Directories {
        ahead: Vec<String>,
        after: String,
        reached: String,
    },
    Files {
        prefix: String,
        pages: Option<BoxStream<'static, Result<Vec<File>, StorageError>>>,
    },
    /// Table directories that have all been found already, last first.
    Found {
        ahead: Vec<Key>,
        reached: String,
    },
    /// What a person was shown, last first.
    Shown(Vec<Key>),
}

impl Candidates {
    pub fn directories(after: Option<String>) -> Self {
        let after = after.unwrap_or_default();
        Self::Directories { ahead: vec![MANAGED.into()], reached: after.clone(), after }
    }

    /// `all` is in order.
    pub fn found(all: Vec<Key>, after: Option<String>) -> Self {
        let reached = after.unwrap_or_default();
        Self::Found {
            ahead: all.into_iter().rev().filter(|key| key.as_str() > reached.as_str()).collect(),
            reached,
        }
    }

    pub fn is_spent(&self) -> bool {
        match self {
            Self::Directories { ahead, .. } => ahead.is_empty(),
            Self::Files { pages, .. } => pages.is_none(),
            Self::Found { ahead: keys, .. } | Self::Shown(keys) => keys.is_empty(),
        }
    }

    /// Everything up to here has been handed out.
    pub fn position(&self) -> Option<String> {
        if let Self::Directories { reached, .. } | Self::Found { reached, .. } = self {
            Some(reached.clone())
        } else {
            None
        }
    }

    /// About `size` more. A store that does not answer is an error; one unreadable directory is not.
    pub async fn next(&mut self, store: &Store, size: usize, deadline: Option<Instant>) -> Result<Found> {
        let mut found = Found::default();
        match self {
            Self::Directories { ahead, after, reached } => {
                let is_late = |reached: &str| {
                    reached > after.as_str() && deadline.is_some_and(|end| Instant::now() > end)
                };
                while let Some(directory) = ahead.pop() {
                    if table_directory(&directory).is_some() {
                        found.keys.extend(Key::listed(&*directory).filter(|_| directory > *after));
                    } else if directory.len() > MAX_LOCATION_BYTES {
                        found
                            .unreadable
                            .push((directory.clone(), "it is nested too deeply to hold a table".into()));
                    } else if directory > *after || after.starts_with(&directory) {
                        match store.directories(&directory).await {
                            Ok(inside) => ahead.extend(inside.iter().rev().map(Key::to_string)),
                            Err(error) if error.is_transient() || directory == MANAGED => {
                                return Err(storage_error(error));
                            }
                            Err(error) => found.unreadable.push((directory.clone(), error.to_string())),
                        }
                    }
                    let is_namespace = table_directory(&directory).is_none() && directory != MANAGED;
                    *reached = directory.max(std::mem::take(reached));
                    if found.keys.len() >= size || (is_namespace && is_late(reached)) {
                        break;
                    }
                }
            }
            Self::Files { prefix, pages } => match pages.as_mut().map(StreamExt::next) {
                None => {}
                Some(page) => match page.await {
                    Some(Ok(files)) => found.keys.extend(files.into_iter().map(|file| file.key)),
                    Some(Err(error)) if error.is_transient() => return Err(storage_error(error)),
                    Some(Err(error)) => found.unreadable.push((prefix.clone(), error.to_string())),
                    None => *pages = None,
                },
            },
            Self::Found { ahead, reached } => {
                found.keys.extend(ahead.drain(ahead.len().saturating_sub(size)..).rev());
                *reached = found.keys.last().map_or(reached.clone(), Key::to_string);
            }
            Self::Shown(keys) => found.keys.extend(keys.drain(keys.len().saturating_sub(size)..).rev()),
        }
        Ok(found)
    }
}
