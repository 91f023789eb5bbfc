//! A source, copied into the catalog so that the planner and the check need know nothing of sources.
//!
//! A sync is staged in temporary tables with no bucket lock held. Then only its differences are written,
//! under the shared lock and in one transaction, so nobody ever sees part of a sync. Syncs of one source take
//! turns, and a process that falls silent loses its turn after one lease.

mod borrowing;
mod locations;
mod records;

use std::time::Duration;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use serde_json::{Value, json};
use sqlx::postgres::PgRow;
use sqlx::{FromRow, PgConnection};
use tokio::sync::mpsc::Receiver;
use tokio::sync::oneshot;

use super::environments::{self, RowLock};
use super::iceberg_tables::{self, SeenTables};
use super::source_parts::{self, Circumstances, Tally};
use super::sources;
use crate::catalog::{Catalog, Transaction, column};
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::record::Links;
use crate::safety::deletions::releases;
use crate::safety::lock::Shared;
use crate::safety::place::Place;
use crate::safety::protections::ProtectionKind;
use crate::{Result, audit};

/// A mirrored row's origin is this and its id.
pub const ROW: &str = "row:";

/// How many problems a source keeps the text of.
const SHOWN: usize = 100;

/// "OFSY": the class of the advisory lock that is a source's turn.
const TURNS: i32 = 0x4f46_5359;

/// How long a sync waits before it asks for its turn again. It holds no connection meanwhile.
const PAUSE: Duration = Duration::from_millis(50);

/// The audit log's name for a change that a sync found, and that no caller of Offcut made.
const SOURCE: &str = "source";

#[derive(Debug, Clone)]
pub struct SeenSite {
    pub name: String,
    pub policy: Option<String>,
    pub retired_at: Option<DateTime<Utc>>,
    /// When a retired site loses its backups.
    pub ends_at: Option<DateTime<Utc>>,
}

/// A row or a listed archive that can be judged.
#[derive(Debug, Clone, FromRow)]
pub struct SeenBackup {
    pub site: String,
    /// Absolute, and strictly inside the root.
    pub location: String,
    pub taken_at: DateTime<Utc>,
    pub status: String,
    pub bytes: Option<i64>,
    pub origin: String,
    pub fingerprint: String,
    #[sqlx(json)]
    pub links: Links,
}

/// A location that the source only protects.
#[derive(Debug, Clone, FromRow)]
pub struct SeenLocation {
    pub kind: ProtectionKind,
    pub location: String,
    pub note: String,
}

/// One step of what a source is seen to hold.
pub enum Seen {
    /// A site that is given two policies has none. One whose rows disagree about its retirement is in service.
    Sites(Vec<SeenSite>),
    /// The policy, if any, of every site that has backups and has not been seen.
    OtherSites(Option<String>),
    Backups(Vec<SeenBackup>),
    /// Every backup has been sent, each naming its parent by origin. These sites also have a row that cannot be judged
    /// and may need any of their backups.
    EndOfChains {
        unknown_in: Vec<String>,
    },
    Locations(Vec<SeenLocation>),
}

/// What a sync has to say about the source as a whole.
#[derive(Default)]
pub struct Account {
    pub tallies: Vec<Tally>,
    pub warnings: Vec<String>,
    /// Why nothing without a record may be deleted in its buckets.
    pub doubts: Vec<String>,
    pub iceberg: SeenTables,
    problems: Vec<String>,
    problem_count: i64,
}

impl Account {
    pub fn add_problem(&mut self, problem: String) {
        self.problem_count += 1;
        if self.problems.len() < SHOWN {
            self.problems.push(problem);
        }
    }
}

pub struct Mirror {
    tx: Transaction,
    pub environment: Environment,
    pub definition: Value,
    lease: Duration,
    began: DateTime<Utc>,
    /// The person who has just set or removed the source, and so vouches for what it has lost.
    principal: Option<String>,
    staged_backups: i64,
    /// Set if the transaction is a caller's, who gets it back uncommitted.
    lender: Option<oneshot::Sender<Transaction>>,
}

impl Mirror {
    /// Waits for any sync under way. `None` if one that began after `asked_at` has made this needless,
    /// or if the source is gone.
    pub async fn refresh(
        catalog: &Catalog,
        environment: i64,
        asked_at: DateTime<Utc>,
    ) -> Result<Option<Self>> {
        let mut mirror = Self::in_turn(catalog, environment, None).await?;
        let stale =
            "SELECT definition FROM sources WHERE environment_id = $1 AND read_at < $2 FOR NO KEY UPDATE";
        let query = sqlx::query_scalar(stale).bind(environment).bind(asked_at);
        let definition = query.fetch_optional(&mut *mirror.tx).await?;
        Ok(definition.map(|definition| Self { definition, ..mirror }))
    }

    /// Begins the first sync of a new definition. The old one stays in force unless this commits.
    pub async fn replace(
        catalog: &Catalog,
        principal: &str,
        environment: i64,
        definition: Value,
    ) -> Result<Self> {
        let mut mirror = Self::in_turn(catalog, environment, Some(principal)).await?;
        sqlx::query(
            "INSERT INTO sources (environment_id, definition) VALUES ($1, $2)
             ON CONFLICT (environment_id) DO UPDATE SET definition = $2, set_at = now(), spaces = '{}',
                 lasting_doubts = '{}'",
        )
        .bind(environment)
        .bind(&definition)
        .execute(&mut *mirror.tx)
        .await?;
        let detail = json!({ "source": definition });
        audit::record(&mut mirror.tx, Event::SourceSet, Some(&mirror.environment), principal, detail).await?;
        Ok(Self { definition, ..mirror })
    }

    /// Forgets a source and its mirror, or else a failed attempt to set one. No row of the source's and no file
    /// is touched.
    pub async fn remove(catalog: &Catalog, principal: &str, environment: i64) -> Result<()> {
        let mut nothing = Self::in_turn(catalog, environment, Some(principal)).await?;
        let find = sqlx::query_scalar("SELECT definition FROM sources WHERE environment_id = $1 FOR UPDATE");
        let definition: Option<Value> = find.bind(environment).fetch_optional(&mut *nothing.tx).await?;
        if nothing.end_attempt().await? == 0 && definition.is_none() {
            return Err(sources::missing(&nothing.environment));
        }
        let detail = json!({ "source": definition });
        audit::record(&mut nothing.tx, Event::SourceRemoved, Some(&nothing.environment), principal, detail)
            .await?;
        let root = nothing.lock().await?;
        nothing.apply_sites().await?;
        nothing.forget_backups(&root, false).await?;
        nothing.forget_sites().await?;
        nothing.execute("DELETE FROM sources WHERE environment_id = $1").await?;
        Ok(nothing.tx.commit().await?)
    }

    async fn in_turn(catalog: &Catalog, environment: i64, principal: Option<&str>) -> Result<Self> {
        let lease = catalog.lease();
        let tx = loop {
            let mut tx = catalog.begin().await?;
            if take_turn(&mut tx, environment, lease).await? {
                break tx;
            }
            tx.rollback().await?;
            tokio::time::sleep(PAUSE).await;
        };
        Self::begin(tx, environment, lease, principal).await
    }

    /// Begins a sync in a transaction that has the source's turn.
    async fn begin(
        mut tx: Transaction,
        environment: i64,
        lease: Duration,
        principal: Option<&str>,
    ) -> Result<Self> {
        let environment = environments::locked(&mut tx, environment, RowLock::Writer).await?;
        let staging = r#"
            CREATE TEMP TABLE seen_sites (name text COLLATE "C", policy text COLLATE "C", retired_at timestamptz,
                ends_at timestamptz) ON COMMIT DROP;
            CREATE INDEX ON seen_sites (name);
            CREATE TEMP TABLE seen_locations (kind text, location text COLLATE "C", note text) ON COMMIT DROP;
            CREATE TEMP TABLE seen_backups (site text COLLATE "C", location text COLLATE "C", taken_at timestamptz,
                status text, bytes bigint, origin text COLLATE "C", fingerprint text, links jsonb) ON COMMIT DROP;
            SET LOCAL cursor_tuple_fraction = 1"#;
        sqlx::raw_sql(staging).execute(&mut *tx).await?;
        let (began, principal) = (crate::catalog::now(&mut tx).await?, principal.map(Into::into));
        Ok(Self {
            tx,
            environment,
            definition: Value::Null,
            lease,
            began,
            principal,
            staged_backups: 0,
            lender: None,
        })
    }

    /// Stages all that is sent, until the sender is dropped. While the source is slow, it shows the catalog that
    /// this process is still alive.
    pub async fn stage(&mut self, mut steps: Receiver<Seen>) -> Result<()> {
        loop {
            match tokio::time::timeout(self.lease / 4, steps.recv()).await {
                Ok(Some(Seen::Sites(sites))) => self.add_sites(&sites).await?,
                Ok(Some(Seen::OtherSites(policy))) => self.add_other_sites(policy).await?,
                Ok(Some(Seen::Backups(backups))) => self.add_backups(&backups).await?,
                Ok(Some(Seen::EndOfChains { unknown_in })) => self.link_chains(&unknown_in).await?,
                Ok(Some(Seen::Locations(locations))) => self.add_locations(&locations).await?,
                Ok(None) => return Ok(()),
                Err(_) => crate::catalog::now(&mut self.tx).await.map(drop)?,
            }
        }
    }

    async fn add_sites(&mut self, sites: &[SeenSite]) -> Result<()> {
        sqlx::query("INSERT INTO seen_sites SELECT * FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::timestamptz[])")
            .bind(column(sites, |site| site.name.as_str()))
            .bind(column(sites, |site| site.policy.as_deref()))
            .bind(column(sites, |site| site.retired_at))
            .bind(column(sites, |site| site.ends_at))
            .execute(&mut *self.tx)
            .await?;
        Ok(())
    }

    async fn add_other_sites(&mut self, policy: Option<String>) -> Result<()> {
        let others = "INSERT INTO seen_sites SELECT site, $1 FROM (
            SELECT site FROM seen_backups EXCEPT SELECT name FROM seen_sites) others";
        sqlx::query(others).bind(policy).execute(&mut *self.tx).await?;
        Ok(())
    }

    async fn add_backups(&mut self, backups: &[SeenBackup]) -> Result<()> {
        self.staged_backups += backups.len() as i64;
        sqlx::query(
            "INSERT INTO seen_backups SELECT * FROM unnest($1::text[], $2::text[], $3::timestamptz[], $4::text[],
                 $5::bigint[], $6::text[], $7::text[], $8::jsonb[])",
        )
        .bind(column(backups, |backup| backup.site.as_str()))
        .bind(column(backups, |backup| backup.location.as_str()))
        .bind(column(backups, |backup| backup.taken_at))
        .bind(column(backups, |backup| backup.status.as_str()))
        .bind(column(backups, |backup| backup.bytes))
        .bind(column(backups, |backup| backup.origin.as_str()))
        .bind(column(backups, |backup| backup.fingerprint.as_str()))
        .bind(column(backups, |backup| sqlx::types::Json(&backup.links)))
        .execute(&mut *self.tx)
        .await?;
        Ok(())
    }

    async fn add_locations(&mut self, locations: &[SeenLocation]) -> Result<()> {
        sqlx::query("INSERT INTO seen_locations SELECT * FROM unnest($1::text[], $2::text[], $3::text[])")
            .bind(column(locations, |seen| seen.kind.to_string()))
            .bind(column(locations, |seen| seen.location.as_str()))
            .bind(column(locations, |seen| seen.note.as_str()))
            .execute(&mut *self.tx)
            .await?;
        Ok(())
    }

    /// Makes the catalog agree with what was staged.
    pub async fn commit(mut self, account: &Account) -> Result<()> {
        let (id, is_set) = (self.environment.id, self.principal.is_some());
        let root = self.lock().await?;
        let last = sqlx::query_as("SELECT mirrored, has_endings FROM sources WHERE environment_id = $1");
        let (were_mirrored, has_endings): (i64, bool) = last.bind(id).fetch_one(&mut *self.tx).await?;
        if is_set {
            source_parts::forget(&mut self.tx, id).await?;
            self.end_attempt().await?;
        } else if !has_endings {
            source_parts::start_from_mirror(&mut self.tx, id, &account.tallies).await?;
        }
        if self.lender.is_some() {
            source_parts::forget_others(&mut self.tx, id, &account.tallies).await?;
        }
        let deleted = (were_mirrored - self.count_mirrored().await?).max(0);

        self.apply_sites().await?;
        releases::settle_seen(&mut Shared::take(&mut self.tx, &root).await?, id, self.began).await?;
        // A new definition starts its list of buckets again, so every location is added again.
        let added = self.apply_locations(is_set || !has_endings).await?;
        self.forget_backups(&root, true).await?;
        let added_backups = self.store_backups().await?;
        self.forget_sites().await?;
        let at = crate::catalog::now(&mut self.tx).await?;
        let since = self.environment.undo.before(at, Tz::UTC);
        self.settle_vanished(since).await?;
        crate::catalog::analyse_after(&mut self.tx, added.count + added_backups).await?;

        let mirrored = self.count_mirrored().await?;
        let circumstances = Circumstances { at, since, deleted, leaving: self.staged_backups - mirrored };
        source_parts::record(&mut self.tx, id, &account.tallies, circumstances).await?;
        let vanished = iceberg_tables::record(&mut self.tx, id, &account.iceberg, self.began).await?;
        let lasting_doubt = vanished.first().filter(|_| !is_set).map(|namespace| {
            format!("the namespace {namespace:?} had tables and has vanished: if that is right, set the source again")
        });
        sqlx::query(
            "UPDATE sources SET read_at = $2, root = $3, problem_count = $4, problems = $5, warnings = $7, mirrored = $8,
                 doubts = $9, lasting_doubts = (lasting_doubts || $10)[:10],
                 has_endings = true, spaces = ARRAY(SELECT DISTINCT unnest(spaces || $6)) WHERE environment_id = $1",
        )
        .bind(id)
        .bind(self.began)
        .bind(self.environment.root.url())
        .bind(account.problem_count)
        .bind(&account.problems)
        .bind(Vec::from_iter(added.spaces))
        .bind(&account.warnings)
        .bind(mirrored)
        .bind(&account.doubts)
        .bind(Vec::from_iter(lasting_doubt))
        .execute(&mut *self.tx)
        .await?;
        self.end().await
    }

    /// Ends the staging, and takes the shared lock of the root that it gives.
    async fn lock(&mut self) -> Result<[Place; 1]> {
        sqlx::raw_sql("ANALYZE seen_sites, seen_backups, seen_locations").execute(&mut *self.tx).await?;
        let root = [Place::of(self.environment.root.url()).await?];
        Shared::take(&mut self.tx, &root).await?;
        Ok(root)
    }

    async fn end_attempt(&mut self) -> Result<u64> {
        self.execute("DELETE FROM source_attempts WHERE environment_id = $1").await
    }

    async fn execute(&mut self, statement: &'static str) -> Result<u64> {
        Ok(sqlx::query(statement).bind(self.environment.id).execute(&mut *self.tx).await?.rows_affected())
    }

    /// Runs a statement that compares all that was staged with all that is mirrored. Stale statistics could make
    /// Postgres choose a nested loop, whose time would grow with the square of the rows.
    async fn compare(&mut self, statement: &'static str) -> Result<()> {
        sqlx::raw_sql("SET LOCAL enable_nestloop = off").execute(&mut *self.tx).await?;
        self.execute(statement).await?;
        sqlx::raw_sql("SET LOCAL enable_nestloop = on").execute(&mut *self.tx).await?;
        Ok(())
    }
}

/// Takes a source's turn until the transaction ends, unless another sync has it.
async fn take_turn(tx: &mut PgConnection, environment: i64, lease: Duration) -> Result<bool> {
    let turn = sqlx::query_scalar(
        "SELECT pg_try_advisory_xact_lock($1, ($2::bigint % 2147483647)::integer),
                set_config('idle_in_transaction_session_timeout', $3, true),
                set_config('tcp_user_timeout', $3, true)",
    );
    Ok(turn.bind(TURNS).bind(environment).bind(lease.as_millis().to_string()).fetch_one(tx).await?)
}

/// The next page of the cursor `differences`. At its end the cursor is closed, and there is none.
async fn next_differences<T>(tx: &mut PgConnection) -> Result<Option<Vec<T>>>
where
    T: for<'r> FromRow<'r, PgRow> + Send + Unpin,
{
    // Each cursor of this name has other columns, so the statement must not be cached.
    let page: Vec<T> =
        sqlx::query_as("FETCH 5000 FROM differences").persistent(false).fetch_all(&mut *tx).await?;
    if page.is_empty() {
        sqlx::raw_sql("CLOSE differences").execute(tx).await?;
        return Ok(None);
    }
    Ok(Some(page))
}
