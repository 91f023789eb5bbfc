//! The delete requests of a removal. Each object goes only if it is still as it was listed, wherever the store and
//! the credentials allow such a condition.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use futures::future::join_all;
use http::{Method, StatusCode};
use offcut_rules::root::Key;

use super::Remover;
use crate::bucket::client::{error_of, request};
use crate::bucket::retry::Backoff;
use crate::bucket::survey::survey;
use crate::bucket::{Answer, Condition};
use crate::error::{Kind, Result, StorageError};
use crate::options::{NO_BULK, NO_CONDITIONS};
use crate::removal::End;
use crate::survey::Object;

/// Single requests that are admitted and sent together.
const SINGLES_A_BATCH: usize = 16;

/// An object to delete, with the index of its target.
pub(super) struct Outgoing {
    pub target: usize,
    pub object: Object,
}

/// What the store has refused during this removal, and is not asked for again.
#[derive(Default)]
pub(super) struct Fallbacks {
    no_bulk: AtomicBool,
    no_bulk_conditions: AtomicBool,
    no_single_conditions: AtomicBool,
}

#[derive(Clone, Copy)]
struct Form {
    is_bulk: bool,
    is_conditional: bool,
}

impl Remover<'_> {
    pub(super) async fn delete(&self, batch: Vec<Outgoing>) {
        let client = &self.bucket.client;
        let goes_in_bulk = |outgoing: &Outgoing| {
            let would_lose_condition = client.has_conditions
                && !client.cloud.has_bulk_conditions()
                && self.condition(outgoing).is_some();
            client.bulk && !would_lose_condition && client.protocol.fits_in_bulk(&self.name(outgoing))
        };
        let (mut together, mut singles): (Vec<_>, Vec<_>) = batch.into_iter().partition(goes_in_bulk);
        while !together.is_empty() && !self.fallbacks.no_bulk.load(Relaxed) {
            let mut part = take(&mut together, client.bulk_size.get());
            if self.admit(&mut part, |_| 1).await {
                singles.extend(self.send(part, true).await);
            }
        }
        singles.append(&mut together);
        while !singles.is_empty() {
            let mut group = take(&mut singles, SINGLES_A_BATCH);
            if self.admit(&mut group, |keys| keys as u32).await {
                join_all(group.into_iter().map(|outgoing| self.send(vec![outgoing], false))).await;
            }
        }
    }

    /// Drops the objects of stopped targets, and asks the gate for the rest. Returns whether any object is left.
    async fn admit(&self, batch: &mut Vec<Outgoing>, requests: fn(usize) -> u32) -> bool {
        if let Err(error) = self.outage.check() {
            batch.drain(..).for_each(|outgoing| self.ledger.end(outgoing.target, End::Failed(error.clone())));
        }
        batch.retain(|outgoing| self.ledger.allows(outgoing.target));
        if !batch.is_empty() {
            self.ledger.admit(self.gate, requests(batch.len())).await;
        }
        !batch.is_empty()
    }

    /// One request and its retries, which may be smaller. Returns the objects if the store refuses bulk deletes.
    async fn send(&self, mut waiting: Vec<Outgoing>, is_bulk: bool) -> Vec<Outgoing> {
        let (client, fallbacks) = (&self.bucket.client, &self.fallbacks);
        let no_conditions =
            if is_bulk { &fallbacks.no_bulk_conditions } else { &fallbacks.no_single_conditions };
        let (mut backoff, mut is_repeated) = (Backoff::patient(), false);
        while !waiting.is_empty() {
            let mut batch = take(&mut waiting, client.bulk_size.get());
            let is_conditional = client.has_conditions
                && !no_conditions.load(Relaxed)
                && batch.iter().any(|outgoing| self.condition(outgoing).is_some());
            let answers = match self.attempt(&mut batch, Form { is_bulk, is_conditional }).await {
                Err(error) if is_bulk && !is_conditional && error.kind() == Kind::Unsupported => {
                    tracing::debug!(%error, "deleting one object at a time");
                    fallbacks.no_bulk.store(true, Relaxed);
                    waiting.append(&mut batch);
                    return waiting;
                }
                Err(error) => vec![Err(error); batch.len()],
                Ok(answers) => answers,
            };
            let drops_conditions = is_conditional && self.refuses_conditions(&batch, &answers).await;
            no_conditions.fetch_or(drops_conditions, Relaxed);
            let (sent, mut again, mut differing) = (batch.len(), Vec::new(), Vec::new());
            for (outgoing, answer) in batch.into_iter().zip(answers) {
                match answer {
                    Ok(Answer::Differs) => differing.push(outgoing),
                    // On a retry, "not there" most likely means that the lost attempt worked.
                    Ok(answer) => self.confirm(&outgoing, answer == Answer::Deleted || is_repeated),
                    Err(error) if drops_conditions && error.is_denied_or_unsupported() => {
                        waiting.push(outgoing)
                    }
                    Err(error) if error.is_transient() => again.push((outgoing, error)),
                    Err(error) => self.fail(&outgoing, &error),
                }
            }
            self.settle(differing, is_repeated).await;
            if again.len() < sent {
                self.outage.note(&Ok(()));
                backoff = Backoff::patient();
            }
            let Some(error) = again.first().map(|(_, error)| error.clone()) else {
                client.bulk_size.grow();
                continue;
            };
            client.bulk_size.shrink(sent);
            if !backoff.wait(&error).await {
                self.outage.note::<()>(&Err(error.during("delete from", self.bucket.root.url())));
                again.iter().for_each(|(outgoing, error)| self.fail(outgoing, error));
                waiting.iter().for_each(|outgoing| self.fail(outgoing, &error));
                break;
            }
            waiting.extend(again.into_iter().map(|(outgoing, _)| outgoing));
            is_repeated = true;
        }
        Vec::new()
    }

    /// The one place where a delete request leaves. `batch` loses whatever may no longer go.
    async fn attempt(&self, batch: &mut Vec<Outgoing>, form: Form) -> Result<Vec<Result<Answer>>> {
        let client = &*self.bucket.client;
        let entry = |outgoing: &Outgoing| {
            (self.name(outgoing), self.condition(outgoing).filter(|_| form.is_conditional))
        };
        let (entries, signed) = loop {
            batch.retain(|outgoing| self.ledger.allows(outgoing.target));
            let entries = Vec::from_iter(batch.iter().map(entry));
            let unsigned = match entries.first() {
                None => return Ok(Vec::new()),
                Some((name, condition)) if !form.is_bulk => {
                    let header = condition.as_ref().map(|(header, value)| (*header, value.as_str()));
                    request(Method::DELETE, &client.object_url(name)?, header.as_slice(), String::new())?
                }
                Some(_) => client.protocol.bulk_request(client, &entries).await?,
            };
            // Signing may wait for a token, so the last look at the gate comes after it.
            let signed = client.sign(unsigned).await?;
            if self.ledger.is_open(self.gate)
                && batch.iter().all(|outgoing| self.ledger.allows(outgoing.target))
            {
                break (entries, signed);
            }
        };
        let reply = client.exchange(signed).await?;
        if !form.is_bulk {
            let answer = Answer::of_code(&error_of(&reply).0);
            return Ok(vec![answer.map_or_else(|| client.accept(reply).map(|_| Answer::Deleted), Ok)]);
        }
        let reply = client.accept(reply).map_err(|error| match error.kind() {
            // Azure asks more rights of a batch than of a delete, and some gateways forbid one.
            kind @ (Kind::Permanent | Kind::Denied) => StorageError::new(
                kind,
                format!("{error}. If only bulk deletes are refused, set the storage option {NO_BULK}=true"),
            ),
            _ => error,
        })?;
        client.protocol.bulk_reply(client, &Vec::from_iter(entries.into_iter().map(|(name, _)| name)), &reply)
    }

    /// Whether it was the conditions that a request was refused for. Either the store has none, or the credentials
    /// may not read the object, which S3 demands for a condition. Any other refusal leaves the conditions on.
    async fn refuses_conditions(&self, batch: &[Outgoing], answers: &[Result<Answer>]) -> bool {
        let client = &self.bucket.client;
        let refused = |kind| {
            let has_kind = |answer: &Result<Answer>| answer.as_ref().is_err_and(|error| error.kind() == kind);
            batch
                .iter()
                .zip(answers)
                .find(|(_, answer)| has_kind(answer))
                .map(|(outgoing, _)| self.name(outgoing))
        };
        if refused(Kind::Unsupported).is_some() {
            return true;
        }
        let Some(Ok(url)) = refused(Kind::Denied).map(|name| client.object_url(&name)) else { return false };
        let read = client.send(Method::HEAD, &url, &[], "", |reply| reply.status().is_client_error()).await;
        read.is_ok_and(|reply| reply.status() == StatusCode::FORBIDDEN)
    }

    /// Looks at the objects whose condition failed, to tell those that were overwritten from those that have gone.
    async fn settle(&self, differing: Vec<Outgoing>, is_repeated: bool) {
        let with_key = |outgoing: Outgoing| Some((Key::listed(&outgoing.object.key)?, outgoing));
        let (keys, differing): (Vec<_>, Vec<_>) = differing.into_iter().filter_map(with_key).unzip();
        let surveys = survey(self.bucket, &keys).await;
        for ((outgoing, key), survey) in differing.into_iter().zip(keys).zip(surveys) {
            let is_same = |now: &Object| {
                (&now.tag, &now.generation, now.modified)
                    == (&outgoing.object.tag, &outgoing.object.generation, outgoing.object.modified)
            };
            match survey {
                Ok(now) if now.measure.files == 0 => self.confirm(&outgoing, is_repeated),
                Ok(now) if now.remembered.objects.iter().flatten().any(is_same) => {
                    let cause = format!(
                        "the store says that it has changed, and lists it as before: if that goes on, set the \
                         storage option {NO_CONDITIONS}=true"
                    );
                    self.fail(&outgoing, &StorageError::transient(cause));
                }
                Ok(_) => self.ledger.end(outgoing.target, End::Newer(key)),
                Err(error) => self.fail(&outgoing, &error),
            }
        }
    }

    /// A marker has no content to lose.
    fn condition(&self, Outgoing { object, .. }: &Outgoing) -> Option<Condition> {
        self.bucket.client.cloud.if_unchanged(object).filter(|_| !object.is_marker())
    }

    /// The object's name in the bucket.
    fn name(&self, Outgoing { object, .. }: &Outgoing) -> String {
        let key = object.key.strip_suffix('/').filter(|_| object.folder).unwrap_or(&object.key);
        self.bucket.name(key)
    }

    fn confirm(&self, Outgoing { target, object }: &Outgoing, counts: bool) {
        if counts && !object.is_marker() {
            self.ledger.count(*target, object.bytes);
        }
        if !self.key(*target).is_directory() {
            self.ledger.end(*target, End::Gone);
        }
    }

    fn fail(&self, Outgoing { target, object }: &Outgoing, error: &StorageError) {
        self.ledger.fail_and_go_on(*target, error.during("delete", &self.bucket.location(&object.key)));
    }
}

/// Takes up to so many objects from the front.
fn take(all: &mut Vec<Outgoing>, most: usize) -> Vec<Outgoing> {
    all.drain(..all.len().min(most)).collect()
}
