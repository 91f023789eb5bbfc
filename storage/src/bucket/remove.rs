//! Deleting from a bucket. Targets share bulk requests, and each directory is listed again to confirm that it is gone.

mod requests;

use std::collections::{BTreeMap, HashSet};

use chrono::{DateTime, Utc};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use offcut_rules::root::Key;

use self::requests::{Fallbacks, Outgoing};
use super::retry::Outage;
use super::survey::{common_prefix, survey};
use super::{Bucket, ListRequest};
use crate::removal::{End, Gate, Ledger, PASSES, Target, still_filling};
use crate::survey::{Content, Object, Survey, is_newer};

/// Four bulk requests already reach S3's 3,500 deletes a second for one prefix.
const BATCHES_AT_ONCE: usize = 4;

/// A target that is not yet seen to be gone.
struct Unfinished {
    target: usize,
    survey: Survey,
    passes: u32,
    /// The depth of the markers last deleted.
    marker_depth: usize,
}

struct Remover<'a> {
    bucket: &'a Bucket,
    targets: Vec<(Key, Option<DateTime<Utc>>)>,
    ledger: &'a Ledger,
    gate: &'a dyn Gate,
    fallbacks: Fallbacks,
    outage: Outage,
}

pub(super) async fn remove(bucket: &Bucket, targets: Vec<Target>, ledger: &Ledger, gate: &dyn Gate) {
    let take_apart = |(target, Target { key, survey, cutoff })| {
        ((key, cutoff), Unfinished { target, survey, passes: 0, marker_depth: usize::MAX })
    };
    let (targets, mut unfinished): (_, Vec<_>) = targets.into_iter().enumerate().map(take_apart).unzip();
    let fallbacks = Fallbacks::default();
    let remover = Remover { bucket, targets, ledger, gate, fallbacks, outage: Outage::default() };
    loop {
        unfinished.retain_mut(|unfinished| remover.needs_pass(unfinished));
        if unfinished.is_empty() {
            return;
        }
        remover.pass(&mut unfinished).await;
        unfinished.retain(|unfinished| !ledger.has_end(unfinished.target));
        remover.look_again(&mut unfinished).await;
    }
}

impl Remover<'_> {
    fn key(&self, target: usize) -> &Key {
        &self.targets[target].0
    }

    /// Ends a target if its latest survey says to. Files go first, then markers from the deepest up:
    /// where directories are real, a marker cannot go, or must not go, before what is under it.
    fn needs_pass(&self, unfinished: &mut Unfinished) -> bool {
        let Unfinished { target, survey, passes, marker_depth } = unfinished;
        let (key, cutoff) = &self.targets[*target];
        match survey.remembered.deepest_marker {
            Some(depth) if survey.measure.files == 0 && depth < *marker_depth => *marker_depth = depth,
            _ => *passes += 1,
        }
        if let Some(newer) = survey.newer_than(*cutoff) {
            self.ledger.end(*target, End::Newer(newer.clone()));
        } else if survey.remembered.objects.as_ref().is_some_and(Vec::is_empty) {
            self.ledger.end(*target, End::Gone);
        } else if *passes > PASSES {
            self.ledger.end(*target, End::Failed(still_filling(&self.bucket.location(key.as_str()))));
        }
        !self.ledger.has_end(*target)
    }

    async fn pass(&self, unfinished: &mut [Unfinished]) {
        let sources: Vec<_> = unfinished.iter_mut().map(|unfinished| self.outgoing(unfinished)).collect();
        // Reading the first page of the next few targets ahead keeps small directories from queueing.
        let started = stream::iter(sources).map(StreamExt::into_future).buffered(BATCHES_AT_ONCE).boxed();
        let pages = started.flat_map(|(first, rest)| stream::iter(first).chain(rest)).boxed();
        let batches =
            pages.flat_map(stream::iter).chunks(self.bucket.client.protocol.abilities().bulk_size).boxed();
        batches.for_each_concurrent(BATCHES_AT_ONCE, |batch| self.delete(batch)).await;
    }

    /// What this pass deletes of one target: from its survey if that remembers, or else page by page.
    fn outgoing(&self, unfinished: &mut Unfinished) -> BoxStream<'_, Vec<Outgoing>> {
        let (target, survey) = (unfinished.target, &mut unfinished.survey);
        let (key, cutoff) = &self.targets[target];
        let markers = survey.remembered.deepest_marker.filter(|_| survey.measure.files == 0);
        let pages = match survey.remembered.objects.take() {
            Some(objects) => stream::iter([Ok(objects)]).boxed(),
            None => {
                let pages = self.bucket.pages(self.bucket.whole(key.as_str()));
                pages.inspect(|page| self.outage.note(page)).map_ok(|page| page.objects).boxed()
            }
        };
        let select = move |mut objects: Vec<Object>| {
            objects.retain(|object| {
                let inside = Key::listed(&object.key).is_some_and(|listed| key.covers(&listed));
                inside && object.is_marker().then(|| object.depth()) == markers
            });
            match objects.iter().find(|object| !object.is_marker() && is_newer(object.modified, *cutoff)) {
                Some(newer) => Err(Key::listed(&newer.key).map_or(End::Stopped, End::Newer)),
                None => Ok(objects.into_iter().map(|object| Outgoing { target, object }).collect()),
            }
        };
        stream::unfold(pages, move |mut pages| async move {
            if !self.ledger.allows(target) {
                return None;
            }
            let page = match self.outage.check() {
                Ok(()) => pages.next().await?,
                Err(error) => Err(error),
            };
            let outgoing = page.map_err(End::Failed).and_then(select);
            Some((outgoing.map_err(|end| self.ledger.end(target, end)).ok()?, pages))
        })
        .fuse()
        .boxed()
    }

    /// Surveys what a pass left, which is usually nothing.
    async fn look_again(&self, unfinished: &mut Vec<Unfinished>) {
        let mut siblings: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for key in unfinished.iter().map(|unfinished| self.key(unfinished.target).as_str()) {
            if let Some(name) = key.strip_suffix('/') {
                siblings.entry(name.trim_end_matches(|c| c != '/')).or_default().push(key);
            }
        }
        let mut absent = HashSet::new();
        for keys in siblings.into_values() {
            absent.extend(self.absent_siblings(keys).await);
        }
        let mut doubted = Vec::new();
        for unfinished in unfinished.drain(..) {
            match absent.contains(self.key(unfinished.target).as_str()) {
                true => self.ledger.end(unfinished.target, End::Gone),
                false => doubted.push(unfinished),
            }
        }
        let keys: Vec<Key> = doubted.iter().map(|doubted| self.key(doubted.target).clone()).collect();
        for (doubted, survey) in doubted.into_iter().zip(survey(self.bucket, &keys).await) {
            match survey {
                Ok(survey) if survey.content == Content::Missing => {
                    self.ledger.end(doubted.target, End::Gone)
                }
                Ok(survey) => unfinished.push(Unfinished { survey, ..doubted }),
                Err(error) => self.ledger.end(doubted.target, End::Failed(error)),
            }
        }
    }

    /// The directories that their parent no longer names. One shallow listing answers for them all,
    /// however much their living neighbours hold. The set is empty where a survey would cost no more.
    async fn absent_siblings<'k>(&self, mut keys: Vec<&'k str>) -> HashSet<&'k str> {
        keys.sort_unstable();
        keys.dedup();
        let mut pages = self.bucket.pages(ListRequest::shallow(common_prefix(&keys))).take(keys.len() / 8);
        let mut absent: HashSet<&str> = keys.into_iter().collect();
        while let Some(Ok(page)) = pages.next().await {
            for name in page.objects.into_iter().map(|object| object.key).chain(page.directories) {
                // An object may hide the directory of the same name.
                absent.remove(name.as_str());
                absent.remove((name + "/").as_str());
            }
            if page.next.is_none() {
                return absent;
            }
        }
        HashSet::new()
    }
}
