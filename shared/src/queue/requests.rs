//! The runs that requests on the stream make. Each is recorded at once, and gets its first job when its turn comes.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use super::{announcements, jobs, runs};
use crate::catalog::{Catalog, Transaction, column, schema};
use crate::outbox::{EventType, NewEvent};
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::job::{Job, Lane};
use crate::records::sites;
use crate::{Code, Result, audit};

/// How many of an environment's requests may be waiting, running or held at once.
const MAX_OPEN: i64 = 1000;

/// How many refusals in an hour get an event, and how many of those also go to webhooks.
const MAX_REFUSALS: i64 = 10_000;
const MAX_REFUSALS_FOR_WEBHOOKS: i64 = 100;

/// "OFRQ": the class of the advisory lock under which schedulers take turns at requests.
const LOCK: i32 = 0x4f46_5251;

/// The audit log's name for whoever wrote to Redis.
const PRINCIPAL: &str = "queue";

/// What a `request.refused` event says.
#[derive(Debug, Serialize)]
pub struct Refusal {
    /// The id of the request's entry in the stream.
    pub entry: String,
    pub environment: Option<String>,
    pub key: Option<String>,
    pub code: Code,
    pub cause: String,
    #[serde(skip)]
    pub environment_id: Option<i64>,
}

/// One transaction in which requests are recorded or refused. The same request may come again, and changes nothing.
pub struct Intake<'a> {
    catalog: &'a Catalog,
    tx: Transaction,
    /// How many refusals have had an event in the last hour, once that has been counted.
    refusals: Option<i64>,
}

async fn locked(catalog: &Catalog) -> Result<Transaction> {
    let mut tx = catalog.begin().await?;
    sqlx::query("SELECT pg_advisory_xact_lock($1, 0)").bind(LOCK).execute(&mut *tx).await?;
    schema::require_current(&mut tx).await?;
    Ok(tx)
}

impl<'a> Intake<'a> {
    pub async fn begin(catalog: &'a Catalog) -> Result<Self> {
        Ok(Self { catalog, tx: locked(catalog).await?, refusals: None })
    }

    /// Records the run of a key, unless the key has one. `sites` are sorted, with none repeated.
    pub async fn accept(&mut self, environment: &Environment, key: &str, sites: &[String]) -> Result<()> {
        let id = runs::id_of_key(environment, key);
        match runs::read(&mut self.tx, id).await {
            Ok(run) if run.sites != sites => {
                let cause =
                    format!("the key {key:?} already started run {id} with other sites: use a new key");
                return Err(Code::KeyReused.error(cause));
            }
            Ok(run) if run.state.is_active() => return Ok(()),
            Ok(run) => return announcements::outcome_again(&mut self.tx, run).await,
            Err(error) if error.code == Code::RunNotFound => {}
            Err(error) => return Err(error),
        }
        sites::require(self.catalog, environment, sites).await?;
        let open = sqlx::query_scalar(
            "SELECT count(*) FROM runs
             WHERE environment_id = $1 AND trigger = 'queue' AND state IN ('queued', 'running', 'held')",
        );
        let open: i64 = open.bind(environment.id).fetch_one(&mut *self.tx).await?;
        if open >= MAX_OPEN {
            return Err(Code::TooManyRequests.error(format!(
                "{MAX_OPEN} requests for environment {} are waiting or held: send this one again later",
                environment.name
            )));
        }
        let insert = sqlx::query(
            "INSERT INTO runs (id, environment_id, trigger, as_of, principal, sites, key, awaits_turn)
             VALUES ($1, $2, 'queue', now(), $3, $4, $5, true) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(id).bind(environment.id).bind(PRINCIPAL).bind(sites).bind(key);
        if insert.execute(&mut *self.tx).await?.rows_affected() == 0 {
            return Ok(());
        }
        let detail = json!({ "run": id, "sites": sites, "approved": false, "key": key });
        audit::record(&mut self.tx, Event::RunRequested, Some(environment), PRINCIPAL, detail).await
    }

    /// Writes the event of a refusal. It gives false if there have been too many lately for this one to get any.
    pub async fn refuse(&mut self, refusal: &Refusal) -> Result<bool> {
        let recent =
            "SELECT count(*) FROM events WHERE type = 'request.refused' AND at > now() - interval '1 hour'";
        let earlier = match self.refusals {
            Some(counted) => counted,
            None => sqlx::query_scalar(recent).fetch_one(&mut *self.tx).await?,
        };
        self.refusals = Some(earlier + 1);
        if earlier >= MAX_REFUSALS {
            return Ok(false);
        }
        let data = json!(refusal);
        let event = NewEvent {
            // Two schedulers that have read the same entry make the same event.
            id: Uuid::new_v5(&Uuid::NAMESPACE_OID, data.to_string().as_bytes()),
            is_for_webhooks: earlier < MAX_REFUSALS_FOR_WEBHOOKS,
            ..NewEvent::new(EventType::RequestRefused, refusal.environment_id, data)
        };
        event.record(&mut self.tx).await.map(|()| true)
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.tx.commit().await?)
    }
}

/// Gives its first job to the oldest waiting run of each environment in which no run is under way, and counts those.
/// A slot of the schedule that came before the request goes first. The run decides as of now.
pub async fn start_waiting(catalog: &Catalog) -> Result<usize> {
    let any = sqlx::query_scalar("SELECT EXISTS (SELECT FROM runs WHERE awaits_turn AND state = 'queued')");
    if !any.fetch_one(catalog.pool()).await? {
        return Ok(0);
    }
    let mut tx = locked(catalog).await?;
    let started: Vec<(Uuid, i64, DateTime<Utc>)> = sqlx::query_as(
        "UPDATE runs SET awaits_turn = false, as_of = now() WHERE awaits_turn AND state = 'queued' AND id = ANY (ARRAY(
             SELECT first.id FROM (
                 SELECT DISTINCT ON (environment_id) id, environment_id, created_at FROM runs
                 WHERE awaits_turn AND state = 'queued' ORDER BY environment_id, number) first
             JOIN environments e ON e.id = first.environment_id
             WHERE (e.next_slot <= first.created_at) IS NOT TRUE AND NOT EXISTS (
                 SELECT FROM runs WHERE environment_id = e.id AND state IN ('queued', 'running') AND NOT awaits_turn)))
         RETURNING id, environment_id, as_of",
    )
    .fetch_all(&mut *tx)
    .await?;
    let plans =
        column(&started, |&(run, environment, now)| Job::plan(environment, run, 0, Lane::Scheduled, now));
    jobs::add(&mut tx, &plans).await?;
    tx.commit().await?;
    Ok(started.len())
}
