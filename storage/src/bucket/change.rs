//! Finding the pieces of a change, and carrying them out.

use futures::stream::{self, FuturesUnordered, StreamExt, TryStreamExt};
use http::Method;
use offcut_rules::change::Change;
use offcut_rules::layout::in_own_folder;
use offcut_rules::root::Key;

use super::client::{Reply, error_of, request, with_query};
use super::retry::{Backoff, Outage};
use super::{Bucket, ClassMove, survey};
use crate::change::{Ability, SCRATCH, Step};
use crate::error::{Result, StorageError};
use crate::removal::{End, Gate, Ledger, Target};
use crate::survey::{Object, Piece, Survey};

const AT_ONCE: usize = 16;

/// The executor's say over one target.
#[derive(Clone, Copy)]
pub struct Permit<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) gate: &'a dyn Gate,
    pub(super) target: usize,
}

impl Permit<'_> {
    /// Asks the gate for one request, and may wait.
    pub async fn ask(self) -> bool {
        self.ledger.admit(self.gate, 1).await;
        self.is_valid()
    }

    fn is_valid(self) -> bool {
        self.ledger.is_open(self.gate) && self.ledger.allows(self.target)
    }
}

pub(super) async fn survey_changes(bucket: &Bucket, changes: &[(Key, &Change)]) -> Vec<Result<Survey>> {
    let is_move = |change: &Change| matches!(change, Change::Class { .. });
    let moving =
        Vec::from_iter(changes.iter().filter(|(_, change)| is_move(change)).map(|(key, _)| key.clone()));
    let (mut present, outage) = (survey::survey(bucket, &moving).await.into_iter(), &Outage::default());
    let looks = Vec::from_iter(changes.iter().map(|(key, change)| {
        let present = if is_move(change) { present.next() } else { None };
        async move {
            outage.check()?;
            let found = bucket.survey_change(key, change, present.transpose()?.unwrap_or_default()).await;
            outage.note(&found);
            found
        }
    }));
    stream::iter(looks).buffered(AT_ONCE).collect().await
}

pub(super) async fn apply(bucket: &Bucket, targets: Vec<Target>, ledger: &Ledger, gate: &dyn Gate) {
    // The versions of one key go in their order. All other pieces are independent.
    let is_same_history = |a: &Piece, b: &Piece| matches!((a, b), (Piece::Version { key: a, .. }, Piece::Version { key: b, .. }) if a == b);
    let (outage, mut sequences) = (Outage::default(), Vec::new());
    for (target, Target { survey, .. }) in targets.iter().enumerate() {
        for pieces in survey.remembered.pieces.chunk_by(is_same_history) {
            sequences.push((pieces, Permit { ledger, gate, target }));
        }
    }
    let (mut waiting, mut running) = (sequences.into_iter(), FuturesUnordered::new());
    loop {
        while running.len() < AT_ONCE
            && let Some((pieces, permit)) = waiting.next()
        {
            running.push(apply_in_order(bucket, pieces, permit, &outage));
        }
        if running.next().await.is_none() {
            break;
        }
    }
    (0..targets.len()).for_each(|target| ledger.end(target, End::Gone));
}

/// Whatever leaves a piece undone gives its target an end.
async fn apply_in_order(bucket: &Bucket, pieces: &[Piece], permit: Permit<'_>, outage: &Outage) {
    let Permit { ledger, target, .. } = permit;
    for piece in pieces {
        let step = match outage.check() {
            Ok(()) if ledger.allows(target) && permit.ask().await => bucket.apply_piece(piece, permit).await,
            Ok(()) => Ok(Step::Stopped),
            Err(error) => return ledger.end(target, End::Failed(error)),
        };
        outage.note(&step);
        match step {
            Ok(Step::Done { bytes }) => ledger.count(target, bytes),
            Ok(Step::Overtaken) => ledger.note(target, End::Kept("it was written to meanwhile")),
            Ok(Step::Kept(reason)) => ledger.note(target, End::Kept(reason)),
            Ok(Step::Stopped) => return ledger.end(target, End::Stopped),
            Err(error) => ledger.fail_and_go_on(target, error),
        }
    }
}

impl Bucket {
    /// `present` is the key's ordinary survey, which only a move needs.
    async fn survey_change(&self, key: &Key, change: &Change, present: Survey) -> Result<Survey> {
        let mut found = Survey::default();
        match change {
            Change::Class { from, to, .. } => {
                found.measure.holds_own_folder = present.measure.holds_own_folder;
                let mut pages = match present.remembered.objects {
                    Some(objects) => stream::iter([Ok(objects)]).boxed(),
                    None => self.pages(self.whole(key.as_str())).map_ok(|page| page.objects).boxed(),
                };
                let is_inside = |object: &Object| {
                    (!in_own_folder(&object.key) || object.key.starts_with(SCRATCH))
                        && Key::listed(&object.key).is_some_and(|own| key.covers(&own))
                };
                while let Some(objects) = pages.try_next().await? {
                    for object in objects.into_iter().filter(is_inside) {
                        let stored = object.stored();
                        if stored.is_large && from.contains(&stored.class) {
                            found.add_piece(stored, Piece::Move { object, to: to.clone() });
                        }
                    }
                }
            }
            Change::Versions(trace) => self.survey_versions(key, trace, &mut found).await?,
            Change::Uploads { idle_since } => self.survey_uploads(key, *idle_since, &mut found).await?,
        }
        Ok(found)
    }

    async fn apply_piece(&self, piece: &Piece, permit: Permit<'_>) -> Result<Step> {
        match piece {
            Piece::Move { object, to } => {
                let name = self.name(&object.key);
                let job = ClassMove { bucket: self.root.bucket(), name: &name, object, to, permit };
                let moved = self.client.cloud.move_class(&self.client, job).await;
                let failed = |error| self.explain(error, Ability::MoveTo(to));
                moved.map_err(|error| failed(error).during("move", &self.location(&object.key)))
            }
            Piece::Version { key, version } => self.remove_left_version(key, version, permit).await,
            Piece::Upload { key, id, idle_since } => self.abort_if_idle(key, id, *idle_since, permit).await,
        }
    }

    /// Names the rights that an ability needs, if the store refused for lack of any.
    pub(super) fn explain(&self, error: StorageError, ability: Ability<'_>) -> StorageError {
        error.needing(self.client.cloud.rights(ability))
    }

    /// Sends one DELETE, with a look at the gate before each try. What is not there counts as deleted.
    pub(super) async fn delete_at(&self, url: &str, bytes: u64, permit: Permit<'_>) -> Result<Step> {
        let (client, mut backoff) = (&self.client, Backoff::patient());
        loop {
            let once = async {
                let signed = client.sign(request(Method::DELETE, url, &[], String::new())?).await?;
                if !permit.is_valid() {
                    return Ok(Step::Stopped);
                }
                let reply = client.exchange(signed).await?;
                match error_of(&reply) {
                    (code, message) if speaks_of_lock(&code, &message) => Ok(Step::LOCKED),
                    _ if reply.status() == 404 => Ok(Step::Done { bytes }),
                    _ => client.accept(reply).map(|_| Step::Done { bytes }),
                }
            };
            match once.await {
                Err(error) if backoff.wait(&error).await => {}
                outcome => return outcome,
            }
        }
    }

    /// Sends an ability's requests for a key that does not exist, so that only the rights decide the answer.
    pub(super) async fn try_ability(&self, ability: Ability<'_>) -> Result<()> {
        let (client, key) = (&self.client, format!(".offcut/probe-{}", uuid::Uuid::new_v4().simple()));
        let trying = async {
            match ability {
                Ability::MoveTo(to) => {
                    client.cloud.try_moving(client, self.root.bucket(), &self.name(&key), to).await
                }
                Ability::DeleteVersions => self.try_versions(&key).await,
                Ability::AbortUploads => self.try_uploads(&key).await,
            }
        };
        trying.await.map_err(|error| self.explain(error, ability))
    }

    /// Fails only if the credentials are refused, since stores answer in many ways for what does not exist.
    pub(super) async fn try_request(&self, method: Method, key: &str, parameter: (&str, &str)) -> Result<()> {
        let url = with_query(&self.client.object_url(&self.name(key))?, &[parameter]);
        let is_answer = |reply: &Reply| matches!(reply.status().as_u16(), 400 | 404);
        self.client.send(method, &url, &[], "", is_answer).await.map(drop)
    }
}

/// S3 gives a locked version the code of a missing right, and tells them apart only in its message.
fn speaks_of_lock(code: &str, message: &str) -> bool {
    matches!(code, "RetentionPolicyNotMet" | "ObjectUnderActiveHold" | "ObjectLocked")
        || code.starts_with("BlobImmutable")
        || ["object lock", "worm protected"].iter().any(|words| message.to_ascii_lowercase().contains(words))
}
