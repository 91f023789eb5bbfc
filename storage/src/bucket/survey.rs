//! Measuring many keys with few listings.
//!
//! Not every store lists in order, so nothing here relies on order. An object is proven by being seen.
//! A directory's measure, or any absence, is proven only by a listing that ran from the start of a
//! covering prefix to its end. Keys share the listing of their common prefix while that saves
//! requests. Otherwise they are split at their next character, and each part is listed by itself.
//! Order is only a hint: objects are first looked for where a store that lists in order would have them, and a
//! listing goes on while it passes the places of wanted keys.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::stream::{FuturesUnordered, StreamExt, TryStreamExt};
use offcut_rules::layout::{OWNER_FILE, in_own_folder};
use offcut_rules::names::marks_failure;
use offcut_rules::root::Key;

use super::retry::Outage;
use super::{Bucket, ListRequest};
use crate::backend::PAGE_SIZE;
use crate::error::Result;
use crate::survey::{Content, Object, Remembered, Survey};

const LISTINGS_AT_ONCE: usize = 8;
/// Memory for the objects that one call remembers: about 100,000 of them.
const REMEMBERED_BYTES: usize = 16 << 20;
/// Pages in a row with nothing wanted on them, after which a shared listing is given up.
const BARREN_PAGES: usize = 4;
/// A listing is split to run in parallel when each part would fill this many pages.
const PAGES_A_PART: usize = 3;

/// What one listing settled, and the groups of keys that still need one.
#[derive(Default)]
struct Progress<'k> {
    settled: Vec<(&'k str, Result<Survey>)>,
    groups: Vec<Vec<&'k str>>,
}

pub(super) async fn survey(bucket: &Bucket, keys: &[Key]) -> Vec<Result<Survey>> {
    let mut asked: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, key) in keys.iter().enumerate() {
        asked.entry(key.as_str()).or_default().push(index);
    }
    let mut all: Vec<&str> = asked.keys().copied().collect();
    all.sort_unstable();

    let (room, outage) = (AtomicUsize::new(REMEMBERED_BYTES), Outage::default());
    let mut answers = Vec::with_capacity(keys.len());
    let mut waiting = Vec::from_iter((!all.is_empty()).then_some(all));
    let mut running = FuturesUnordered::new();
    // A listing that seeks can settle only an object that is there, which an owner file seldom is.
    let is_worth_seeking = |key: &Key| !key.is_directory() && !key.as_str().ends_with(OWNER_FILE);
    let mut seeks = bucket.client.protocol.abilities().lists_after && keys.iter().all(is_worth_seeking);
    loop {
        while running.len() < LISTINGS_AT_ONCE
            && let Some(group) = waiting.pop()
        {
            running.push(bucket.survey_group(group, std::mem::take(&mut seeks), &room, &outage));
        }
        let Some(progress) = running.next().await else { break };
        waiting.extend(progress.groups.into_iter().rev());
        for (key, answer) in progress.settled {
            let indexes = &asked[key];
            answers.extend(indexes.iter().zip(std::iter::repeat_n(answer, indexes.len())));
        }
    }
    answers.sort_unstable_by_key(|(index, _)| **index);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

impl Bucket {
    async fn survey_group<'k>(
        &self,
        keys: Vec<&'k str>,
        seeks: bool,
        room: &AtomicUsize,
        outage: &Outage,
    ) -> Progress<'k> {
        let mut tally = Tally::new(keys, room);
        let outcome = match outage.check() {
            Ok(()) => self.list_into(&mut tally, seeks, outage).await,
            Err(error) => Err(error),
        };
        tally.conclude(outcome)
    }

    /// Returns whether the listing ran from its start to its end. A listing that `seeks` begins at the first key.
    async fn list_into(&self, tally: &mut Tally<'_, '_>, seeks: bool, outage: &Outage) -> Result<bool> {
        let (prefix, wanted) = (tally.prefix, tally.keys.len());
        if wanted == 1 && prefix.ends_with('/') && self.client.lists_in_order {
            let mut pages = self.list_ranges(prefix).inspect(|page| outage.note(page));
            while let Some(objects) = pages.try_next().await? {
                objects.iter().for_each(|object| tally.add(object));
            }
            return Ok(true);
        }
        let flat = tally.keys.iter().all(|key| !key.ends_with('/') && !key[prefix.len()..].contains('/'));
        let (first, last) = (tally.keys[0], tally.keys[wanted - 1]);
        let before_first = &first[..first.floor_char_boundary(first.len() - 1)];
        let after = (seeks && before_first.len() > prefix.len()).then(|| before_first.to_owned());
        let skips = after.is_some();
        let listing = if flat { ListRequest::shallow(prefix) } else { self.whole(prefix) };
        let mut pages = self.pages(ListRequest { after, ..listing });
        let allowance = (1 + wanted / 16).min(BARREN_PAGES);
        let (mut read, mut barren, mut passed) = (0, 0, 0);
        loop {
            let page = pages.try_next().await;
            outage.note(&page);
            let Some(page) = page? else { return Ok(!skips) };
            let before = (tally.matches, passed);
            page.objects.iter().for_each(|object| tally.add(object));
            if page.next.is_none() {
                return Ok(!skips);
            }
            let passed_all = skips && page.objects.last().is_some_and(|object| object.key.as_str() > last);
            if tally.objects_seen == wanted || passed_all {
                return Ok(false);
            }
            read += 1;
            if let Some(object) = page.objects.last().filter(|_| !skips) {
                passed = passed.max(tally.keys.partition_point(|key| *key < object.key.as_str()));
            }
            barren = if (tally.matches, passed) == before { barren + 1 } else { 0 };
            let reached = tally.keys_seen.max(passed);
            // Listed alone, each key costs a request, and each 1,000 of its objects another.
            let pays =
                reached > 0 && barren < allowance && read < allowance + reached + tally.matches / PAGE_SIZE;
            let expected_pages = wanted.checked_div(tally.keys_seen).unwrap_or(0);
            let long =
                !skips && read == 1 && expected_pages >= PAGES_A_PART * split(&tally.keys, prefix).len();
            if wanted > 1 && (long || !pays) {
                return Ok(false);
            }
        }
    }
}

/// The longest start that sorted keys share.
pub(super) fn common_prefix<'k>(keys: &[&'k str]) -> &'k str {
    let (Some(first), Some(last)) = (keys.first(), keys.last()) else { return "" };
    let shared = first.chars().zip(last.chars()).take_while(|(a, b)| a == b);
    &first[..shared.map(|(c, _)| c.len_utf8()).sum()]
}

/// Sorted keys, grouped by their character after `prefix`.
pub(super) fn split<'k>(keys: &[&'k str], prefix: &str) -> Vec<Vec<&'k str>> {
    let next = |key: &str| key[prefix.len()..].chars().next();
    keys.chunk_by(|a, b| next(a) == next(b)).map(<[_]>::to_vec).collect()
}

/// The surveys of one group of keys, as its listing goes by.
struct Tally<'k, 'r> {
    /// Sorted, with no repeats.
    keys: Vec<&'k str>,
    prefix: &'k str,
    surveys: Vec<Survey>,
    /// MinIO leaves `a/b` out of a listing from above when an object `a` exists.
    shadowed: Vec<bool>,
    room: &'r AtomicUsize,
    matches: usize,
    keys_seen: usize,
    objects_seen: usize,
}

fn weight(object: &Object) -> usize {
    2 * size_of::<Object>() + object.key.len() + object.tag.as_ref().map_or(0, String::len)
}

impl<'k, 'r> Tally<'k, 'r> {
    fn new(keys: Vec<&'k str>, room: &'r AtomicUsize) -> Self {
        let remembered = Remembered { objects: Some(Vec::new()), ..Remembered::default() };
        Self {
            prefix: common_prefix(&keys),
            surveys: vec![Survey { remembered, ..Survey::default() }; keys.len()],
            shadowed: vec![false; keys.len()],
            keys,
            room,
            matches: 0,
            keys_seen: 0,
            objects_seen: 0,
        }
    }

    fn add(&mut self, object: &Object) {
        let key = object.key.as_str();
        let directories = key.match_indices('/').map(|(slash, _)| &key[..=slash]);
        for covering in directories.chain((!key.ends_with('/')).then_some(key)) {
            if let Ok(index) = self.keys.binary_search(&covering) {
                self.count(index, object);
            }
        }
        if key.len() >= self.prefix.len() && !key.ends_with('/') {
            let shadow = format!("{key}/");
            let first = self.keys.partition_point(|key| *key < shadow.as_str());
            let under = self.keys[first..].iter().take_while(|key| key.starts_with(&shadow)).count();
            self.shadowed[first..first + under].fill(true);
        }
    }

    fn count(&mut self, index: usize, object: &Object) {
        let (survey, directory) = (&mut self.surveys[index], self.keys[index].ends_with('/'));
        if survey.content == Content::Missing {
            self.keys_seen += 1;
            self.objects_seen += usize::from(!directory);
        } else if !directory {
            return;
        }
        self.matches += 1;
        survey.measure.holds_own_folder |= directory && in_own_folder(&object.key);
        survey.remembered.has_lease |= object.is_leased;
        survey.content = survey.content.max(Content::of_size(object.bytes));
        if object.is_marker() {
            survey.remembered.deepest_marker = survey.remembered.deepest_marker.max(Some(object.depth()));
        } else {
            let name = object.key.rsplit('/').next().unwrap_or_default().as_bytes();
            survey.add_file(name, object.bytes, object.modified, object.tag.as_deref(), || {
                Key::listed(&object.key)
            });
            object.stored().add_to(&mut survey.stored);
            survey.is_marked_failed |=
                directory && object.key.strip_prefix(self.keys[index]).is_some_and(marks_failure);
        }
        let Some(objects) = &mut survey.remembered.objects else { return };
        let take = |room: usize| room.checked_sub(weight(object));
        if !directory {
            *objects = vec![object.clone()];
        } else if self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).is_ok() {
            objects.push(object.clone());
        } else {
            forget(survey, self.room);
        }
    }

    fn conclude(self, complete: Result<bool>) -> Progress<'k> {
        let mut progress = Progress::default();
        let mut open = Vec::new();
        for ((key, mut survey), shadowed) in self.keys.into_iter().zip(self.surveys).zip(self.shadowed) {
            let seen = !key.ends_with('/') && survey.content != Content::Missing;
            if seen || (complete == Ok(true) && !shadowed) {
                progress.settled.push((key, Ok(survey)));
                continue;
            }
            forget(&mut survey, self.room);
            match &complete {
                Ok(_) => open.push(key),
                Err(error) => progress.settled.push((key, Err(error.clone()))),
            }
        }
        progress.groups = split(&open, self.prefix);
        progress
    }
}

fn forget(survey: &mut Survey, room: &AtomicUsize) {
    room.fetch_add(survey.remembered.objects.take().iter().flatten().map(weight).sum(), Ordering::Relaxed);
}
