//! An imitation of S3's paging, for counting requests and measuring memory.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::proxy::{Fate, Proxy, Request};

const OLD: &str = "<LastModified>2020-01-01T00:00:00.000Z</LastModified>";

/// Answers listings and bulk deletes for more keys than a real store could be given in a test's time.
pub struct Synthetic {
    pub keys: BTreeSet<String>,
    /// Keys listed since this was last zeroed, less those deleted, and the most that has been.
    pub ahead: usize,
    pub most_ahead: usize,
}

impl Synthetic {
    /// From now on, the proxy answers by itself.
    pub fn behind(proxy: &Proxy, keys: impl IntoIterator<Item = String>) -> Arc<Mutex<Self>> {
        Self::far_behind(proxy, keys, Duration::ZERO)
    }

    /// The same, with each answer delayed.
    pub fn far_behind(
        proxy: &Proxy,
        keys: impl IntoIterator<Item = String>,
        latency: Duration,
    ) -> Arc<Mutex<Self>> {
        let bucket = Arc::new(Mutex::new(Self { keys: keys.into_iter().collect(), ahead: 0, most_ahead: 0 }));
        let served = bucket.clone();
        proxy.decide(move |request| {
            let mut bucket = served.lock().unwrap();
            let fate = match request {
                _ if request.is_listing() => Fate::Answer(200, bucket.list(&request)),
                _ if request.is_delete() => Fate::Answer(200, bucket.delete(&request)),
                _ => Fate::Pass,
            };
            async move {
                if !latency.is_zero() {
                    tokio::time::sleep(latency).await;
                }
                fate
            }
        });
        bucket
    }

    fn list(&mut self, request: &Request) -> String {
        let (prefix, shallow) =
            (request.query("prefix").unwrap_or_default(), request.query("delimiter").is_some());
        let after = request.query("start-after").map(|after| after + "\0");
        let mut from = request.query("continuation-token").or(after).unwrap_or(prefix.clone());
        let mut body = String::from("<ListBucketResult>");
        for listed in 0.. {
            let mut rest = self.keys.range::<str, _>((Bound::Included(from.as_str()), Bound::Unbounded));
            let Some(key) = rest.next().filter(|key| key.starts_with(&prefix)) else { break };
            if listed == 1000 {
                let next = format!("<NextContinuationToken>{key}</NextContinuationToken>");
                return body + &next + "<IsTruncated>true</IsTruncated></ListBucketResult>";
            }
            if let Some(slash) = key[prefix.len()..].find('/').filter(|_| shallow) {
                let directory = &key[..prefix.len() + slash];
                body += &format!("<CommonPrefixes><Prefix>{directory}/</Prefix></CommonPrefixes>");
                from = format!("{directory}0");
            } else {
                let size = u8::from(!key.ends_with('/'));
                body += &format!("<Contents><Key>{key}</Key><Size>{size}</Size>{OLD}</Contents>");
                from = format!("{key} ");
                self.ahead += 1;
                self.most_ahead = self.most_ahead.max(self.ahead);
            }
        }
        body + "<IsTruncated>false</IsTruncated></ListBucketResult>"
    }

    fn delete(&mut self, request: &Request) -> String {
        let keys = request.deleted_keys();
        assert!(keys.len() <= 1000 && keys.iter().all(|key| self.keys.remove(key)));
        self.ahead -= keys.len();
        let deleted: String = keys.iter().map(|key| format!("<Deleted><Key>{key}</Key></Deleted>")).collect();
        format!("<DeleteResult>{deleted}</DeleteResult>")
    }
}
