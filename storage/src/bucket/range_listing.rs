//! Listing ranges of keys side by side, in a store that lists in order.
//!
//! Nothing says beforehand where the keys lie. So a listing that has more pages, while requests are free, splits in
//! two: the keys that begin as its last one does, and those that come after all such keys. Each full page adds at most
//! one range, so the listing never makes more than twice the requests of a plain one.

use futures::future::{BoxFuture, FutureExt};
use futures::stream::{self, BoxStream, FuturesUnordered, StreamExt};

use super::retry::Backoff;
use super::survey::common_prefix;
use super::{Bucket, ListReply, ListRequest};
use crate::error::{Result, StorageError};
use crate::options::IN_ORDER;
use crate::survey::Object;

const RANGES_AT_ONCE: usize = 16;
/// A listing of up to this many pages is not split.
const PLAIN_PAGES: usize = 3;
/// A store may refuse to begin after a name that is longer than any key, which has at most 1,024 bytes.
const LONGEST_STEM: usize = 1000;

/// The keys of a listing from where it has got to.
struct Range {
    listing: ListRequest,
    /// The keys that begin with this belong to another range.
    except: Option<String>,
}

/// A page that is on its way, with the range that it is of.
type Fetch = BoxFuture<'static, (Range, Result<ListReply>)>;

impl Bucket {
    /// Every object whose key begins with `prefix`, once, in no order. An error ends it.
    pub(super) fn list_ranges(&self, prefix: &str) -> BoxStream<'static, Result<Vec<Object>>> {
        let whole = self.fetch(Range { listing: ListRequest::deep(prefix), except: None });
        let turn = |(bucket, mut fetches, pages): (Self, FuturesUnordered<Fetch>, usize)| async move {
            let Some((mut range, page)) = fetches.next().await else { return Ok(None) };
            let ListReply { mut objects, next, .. } = page?;
            let keys = objects.iter().map(|object| object.key.as_str());
            if !range.listing.after.as_deref().into_iter().chain(keys).is_sorted_by(|a, b| a < b) {
                return Err(out_of_order().during("list", &bucket.location(&range.listing.prefix)));
            }
            let last = objects.last().map(|object| object.key.clone());
            objects.retain(|object| range.except.as_ref().is_none_or(|stem| !object.key.starts_with(stem)));
            if next.is_some() {
                let may_split = pages >= PLAIN_PAGES && fetches.len() + 2 <= RANGES_AT_ONCE;
                let longest = LONGEST_STEM.saturating_sub(bucket.root.prefix().len());
                let halves = range
                    .halves(&objects)
                    .filter(|[own, _]| may_split && own.listing.prefix.len() <= longest);
                // The store goes on from the token. The last key is kept only to check the order of the next page.
                (range.listing.token, range.listing.after) = (next, last.or(range.listing.after));
                fetches.extend(
                    halves.map_or(vec![range], Vec::from).into_iter().map(|range| bucket.fetch(range)),
                );
            }
            Ok(Some((objects, (bucket, fetches, pages + 1))))
        };
        stream::try_unfold((self.clone(), FuturesUnordered::from_iter([whole]), 1), turn).boxed()
    }

    fn fetch(&self, range: Range) -> Fetch {
        let bucket = self.clone();
        let fetching = async move {
            let page = bucket.page(&range.listing, Backoff::patient()).await;
            (range, page)
        };
        fetching.boxed()
    }
}

impl Range {
    /// What is left after a page, in two ranges. Their stem is half-way from the range's prefix to what the page's keys
    /// share, so that a long start which all keys have in common is passed in a few steps.
    fn halves(&self, page: &[Object]) -> Option<[Self; 2]> {
        let (prefix, last) = (&self.listing.prefix, &page.last()?.key);
        let shared = common_prefix(&[&page.first()?.key, last]).len();
        let stem =
            &last[..last.ceil_char_boundary((prefix.len() + shared).div_ceil(2).max(prefix.len() + 1))];
        let range = |prefix: &str, after: String, except: Option<&str>| Self {
            listing: ListRequest { after: Some(after), ..ListRequest::deep(prefix) },
            except: except.map(Into::into),
        };
        (stem.len() > prefix.len()).then(|| {
            [range(stem, last.clone(), None), range(prefix, format!("{stem}{}", char::MAX), Some(stem))]
        })
    }
}

fn out_of_order() -> StorageError {
    StorageError::permanent(format!(
        "the store lists its keys out of order: set the storage option {IN_ORDER}=false"
    ))
}
