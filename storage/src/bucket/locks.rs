//! Finding the files that a store has locked, before anything gives up their records.

use chrono::{DateTime, Utc};
use futures::stream::{self, StreamExt, TryStreamExt};
use http::Method;
use offcut_rules::root::Key;

use super::client::{Client, Reply, fits_in_url};
use super::retry::Outage;
use super::{Bucket, Locking};
use crate::change::LOCKED;
use crate::error::{Result, StorageError};
use crate::survey::{Object, Survey, is_newer};

const KEYS_AT_ONCE: usize = 8;
const OBJECTS_AT_ONCE: usize = 8;

pub(super) async fn find(bucket: &Bucket, surveyed: &[(&Key, &Survey)]) -> Vec<Result<Option<&'static str>>> {
    let locking = match bucket.client.cloud.locking(&bucket.client).await {
        Ok(locking) => locking,
        Err(error) => return vec![Err(error.during("look for locks in", bucket.root.url())); surveyed.len()],
    };
    let (locking, outage) = (&locking, &Outage::default());
    let looks = Vec::from_iter(surveyed.iter().map(|&(key, survey)| async move {
        outage.check()?;
        let found = bucket.lock_on(key, survey, locking).await;
        outage.note(&found);
        found.map_err(|error| error.during("look for a lock on", &bucket.location(key.as_str())))
    }));
    stream::iter(looks).buffered(KEYS_AT_ONCE).collect().await
}

impl Bucket {
    async fn lock_on(&self, key: &Key, survey: &Survey, locking: &Locking) -> Result<Option<&'static str>> {
        let is_locked = match *locking {
            _ if survey.remembered.has_lease => return Ok(Some("somebody holds a lease on it")),
            Locking::Everything(reason) => return Ok(Some(reason)),
            Locking::Nothing => false,
            Locking::Lasts(period) => is_newer(survey.identity().newest, Some(Utc::now() - period)),
            Locking::EachKey => self.client.cloud.has_lock(&self.client, &self.name(key.as_str())).await?,
            Locking::EachObject => self.has_locked_object(key, survey).await?,
        };
        Ok(is_locked.then_some(LOCKED))
    }

    async fn has_locked_object(&self, key: &Key, survey: &Survey) -> Result<bool> {
        let mut pages = match survey.remembered.objects.clone() {
            Some(objects) => stream::iter([Ok(objects)]).boxed(),
            None => self.pages(self.whole(key.as_str())).map_ok(|page| page.objects).boxed(),
        };
        // A directory's marker can be locked too.
        let is_own = |object: &&Object| object.key.starts_with(key.as_str());
        while let Some(objects) = pages.try_next().await? {
            let mut names =
                Vec::from_iter(objects.iter().filter(is_own).map(|object| self.name(&object.key)));
            names.retain(|name| fits_in_url(name));
            let looks =
                Vec::from_iter(names.iter().map(|name| self.client.cloud.has_lock(&self.client, name)));
            let mut answers = stream::iter(looks).buffer_unordered(OBJECTS_AT_ONCE);
            while let Some(is_locked) = answers.try_next().await? {
                if is_locked {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

/// Asks something that the credentials may not be allowed to, or the store may not know. Gives `None` then.
/// A store that is only failing gives an error, so that an outage hides no lock.
pub async fn ask(client: &Client, method: Method, url: &str) -> Result<Option<Reply>> {
    let refusal = |error: StorageError| if error.is_transient() { Err(error) } else { Ok(None) };
    client.send(method, url, &[], "", |_| false).await.map(Some).or_else(refusal)
}

/// Whether a time that a store has written in either of its formats is still to come.
pub fn is_ahead(time: Option<&str>) -> bool {
    let parse =
        |time| DateTime::parse_from_rfc3339(time).or_else(|_| DateTime::parse_from_rfc2822(time)).ok();
    time.and_then(parse).is_some_and(|time| time > Utc::now())
}
