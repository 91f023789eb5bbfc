//! Tables, from the claim before their first file to the end of their undo period.

use chrono::{DateTime, Utc};
use offcut_rules::layout::new_table_directory;
use offcut_rules::span::Span;
use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::PgConnection;
use uuid::Uuid;

use super::environments::{self, RowLock};
use crate::catalog::{Catalog, Transaction};
use crate::protocol::environment::Environment;
use crate::protocol::event::Event;
use crate::protocol::paging::{Cursor, Page, parsed};
use crate::protocol::record::TableState;
use crate::protocol::text;
use crate::safety::deletions::history;
use crate::safety::fences;
use crate::safety::lock::Shared;
use crate::safety::place::Place;
use crate::safety::protections::{self, ProtectionKind};
use crate::{Code, Error, Result, audit};

/// How long an unpublished claim lasts unless it is renewed.
pub const DEFAULT_TTL: &str = "24h";

#[derive(Debug, Clone, Serialize, Deserialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct Table {
    #[serde(skip)]
    pub id: i64,
    pub name: String,
    pub state: TableState,
    /// Relative to the root, if it lies inside.
    pub location: String,
    #[sqlx(rename = "location")]
    pub url: String,
    /// Only a managed table's files are ever deleted.
    pub managed: bool,
    /// The end of a claim, or of a dropped table's undo period.
    pub purge_after: Option<DateTime<Utc>>,
    pub dropped_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    #[serde(skip)]
    ttl: Option<String>,
}

impl Table {
    fn shortened(mut self, environment: &Environment) -> Self {
        self.location = environment.root.shorten(&self.url).to_owned();
        self
    }
}

/// One transaction that changes tables of one environment.
struct Change {
    tx: Transaction,
    environment: Environment,
}

impl Change {
    async fn begin(catalog: &Catalog, environment: &Environment) -> Result<Self> {
        let mut tx = catalog.begin().await?;
        let environment = environments::for_writing(&mut tx, environment.id).await?;
        Ok(Self { tx, environment })
    }

    /// Takes the lock for a table, then reads it again, since a deletion may have come first.
    async fn take(
        &mut self,
        name: &str,
        states: &[TableState],
        location: Option<&str>,
    ) -> Result<(Table, [Place; 1])> {
        let seen = current(&mut self.tx, &self.environment, name, states, location).await?;
        let places = [Place::of(&seen.url).await?];
        let mut lock = Shared::take(&mut self.tx, &places).await?;
        let again = sqlx::query_as("SELECT * FROM tables WHERE id = $1 AND state = $2 FOR UPDATE");
        let table = again.bind(seen.id).bind(seen.state).fetch_optional(&mut *lock).await?;
        let gone = || {
            Code::WrongTableState
                .error(format!("the table {name:?} has just changed, or its deletion has started"))
        };
        Ok((table.ok_or_else(gone)?, places))
    }

    async fn take_claim(&mut self, name: &str, location: Option<&str>) -> Result<(Table, DateTime<Utc>)> {
        let (table, places) = self.take(name, &[TableState::Claimed], location).await?;
        let now = crate::catalog::now(&mut self.tx).await?;
        if table.purge_after.is_some_and(|end| end <= now) {
            return Err(
                Code::ClaimExpired.error(format!("the claim on {name:?} has expired: claim a new directory"))
            );
        }
        fences::refuse(&mut Shared::take(&mut self.tx, &places).await?, &places).await?;
        Ok((table, now))
    }

    async fn commit(mut self, principal: &str, event: Event, table: Table) -> Result<Table> {
        let table = table.shortened(&self.environment);
        audit::record(&mut self.tx, event, Some(&self.environment), principal, json!(table)).await?;
        self.tx.commit().await?;
        Ok(table)
    }

    async fn set_state(mut self, principal: &str, event: Event, table: Table) -> Result<Table> {
        let update = "UPDATE tables SET state = $2, purge_after = $3, dropped_at = $4, dropped_with_environment = false
            WHERE id = $1 RETURNING *";
        let query = sqlx::query_as(update).bind(table.id).bind(table.state).bind(table.purge_after);
        let table = query.bind(table.dropped_at).fetch_one(&mut *self.tx).await?;
        self.commit(principal, event, table).await
    }
}

/// An expired claim no longer holds its name.
pub(crate) async fn free_names(tx: &mut PgConnection, environment: i64, names: &[&str]) -> Result<()> {
    let free = "UPDATE tables SET state = 'abandoned'
        WHERE environment_id = $1 AND name = ANY ($2) AND state = 'claimed' AND purge_after <= clock_timestamp()";
    sqlx::query(free).bind(environment).bind(names).execute(tx).await?;
    Ok(())
}

pub(crate) fn taken(name: &str) -> Error {
    Code::TableExists.error(format!("there is already a table or a claim named {name:?}: drop it first"))
}

/// Of the tables with this name, the one in `states` that holds the name, or else was dropped last.
async fn current(
    tx: &mut PgConnection,
    environment: &Environment,
    name: &str,
    states: &[TableState],
    location: Option<&str>,
) -> Result<Table> {
    let url = location.map(|location| environment.root.join(location)).transpose()?;
    let all: Vec<Table> = sqlx::query_as(
        "SELECT * FROM tables
         WHERE environment_id = $1 AND name = $2 AND ($3::text IS NULL OR location IN ($3, rtrim($3, '/')))
         ORDER BY state IN ('claimed', 'live') DESC, dropped_at DESC NULLS LAST, id DESC",
    )
    .bind(environment.id)
    .bind(name)
    .bind(url)
    .fetch_all(&mut *tx)
    .await?;
    if let Some(table) = all.iter().find(|table| states.is_empty() || states.contains(&table.state)) {
        return Ok(table.clone());
    }
    let environment_name = &environment.name;
    Err(match all.first() {
        Some(other) => {
            Code::WrongTableState.error(format!("the table {name:?} is {}, not {}", other.state, states[0]))
        }
        None if !states.is_empty() && history::purged_table(tx, environment.id, name).await? => {
            Code::WrongTableState
                .error(format!("it is too late for the table {name:?}: its deletion has started or is done. If it is in the trash, restore it from there first"))
        }
        None => Code::TableNotFound
            .error_in(environment_name, format!("environment {environment_name} has no table {name:?}")),
    })
}

fn check_ttl(ttl: Span) -> Result<Span> {
    if ttl.is_zero() { Err(Code::InvalidInput.error("a claim must last at least a second")) } else { Ok(ttl) }
}

/// Records a new directory before its first file is written.
pub async fn claim(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    name: &str,
    ttl: Span,
) -> Result<Table> {
    text::check("the table's name", name)?;
    let mut change = Change::begin(catalog, environment).await?;
    let environment = &change.environment;
    let key = environment.root.key_of(&new_table_directory(name, Uuid::new_v4().as_u128()))?;
    let places = [Place::of(environment.root.locate(&key).trim_end_matches('/')).await?];
    let tx = &mut Shared::take(&mut change.tx, &places).await?;
    fences::refuse(tx, &places).await?;
    free_names(tx, environment.id, &[name]).await?;
    let table: Table = sqlx::query_as(
        "INSERT INTO tables (environment_id, name, location, managed, state, ttl, purge_after)
         VALUES ($1, $2, $3, true, 'claimed', $4, clock_timestamp() + make_interval(secs => $5))
         ON CONFLICT DO NOTHING RETURNING *",
    )
    .bind(environment.id)
    .bind(name)
    .bind(&places[0].location)
    .bind(ttl.to_string())
    .bind(check_ttl(ttl)?.duration().as_secs_f64())
    .fetch_optional(&mut **tx)
    .await?
    .ok_or_else(|| taken(name))?;
    protections::add(tx, environment.id, [(ProtectionKind::Table, table.id, &places[0], None)]).await?;
    change.commit(principal, Event::TableClaimed, table).await
}

/// Names a table. With its location too, a slow writer cannot act on a later table of the same name.
#[derive(Debug, Clone, Copy)]
pub struct Which<'a> {
    pub name: &'a str,
    pub location: Option<&'a str>,
}

/// Extends a claim from now, by `ttl` or by as long as it was first given.
pub async fn renew(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    which: Which<'_>,
    ttl: Option<Span>,
) -> Result<Table> {
    let mut change = Change::begin(catalog, environment).await?;
    let (table, now) = change.take_claim(which.name, which.location).await?;
    let ttl = check_ttl(ttl.map_or_else(|| table.ttl.as_deref().unwrap_or(DEFAULT_TTL).parse(), Ok)?)?;
    change
        .set_state(principal, Event::TableRenewed, Table { purge_after: Some(now + ttl.duration()), ..table })
        .await
}

pub async fn publish(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    which: Which<'_>,
) -> Result<Table> {
    let mut change = Change::begin(catalog, environment).await?;
    let (table, _) = change.take_claim(which.name, which.location).await?;
    change
        .set_state(
            principal,
            Event::TablePublished,
            Table { state: TableState::Live, purge_after: None, ..table },
        )
        .await
}

/// Starts a table's undo period. `purge` ends it at once, also for a table that is already dropped.
pub async fn drop(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    which: Which<'_>,
    purge: bool,
) -> Result<Table> {
    use TableState::{Abandoned, Claimed, Dropped, Live};
    let mut tx = catalog.begin().await?;
    let environment = environments::locked(&mut tx, environment.id, RowLock::Writer).await?;
    let mut change = Change { tx, environment };
    let states: &[_] = if purge { &[Live, Claimed, Dropped, Abandoned] } else { &[Live, Claimed] };
    let (table, _) = change.take(which.name, states, which.location).await?;
    let now = crate::catalog::now(&mut change.tx).await?;
    let undo_end = change.environment.undo.after(now, change.environment.timezone);
    let dropped = Table {
        state: if matches!(table.state, Live | Dropped) { Dropped } else { Abandoned },
        purge_after: if purge { Some(now) } else { table.purge_after.or(Some(undo_end)) },
        dropped_at: table.dropped_at.or(Some(now)),
        ..table
    };
    change.set_state(principal, Event::TableDropped, dropped).await
}

/// Wins wholly until the deletion is marked started, and is refused after.
pub async fn undrop(
    catalog: &Catalog,
    principal: &str,
    environment: &Environment,
    which: Which<'_>,
) -> Result<Table> {
    let mut change = Change::begin(catalog, environment).await?;
    let (table, places) = change.take(which.name, &[TableState::Dropped], which.location).await?;
    fences::refuse(&mut Shared::take(&mut change.tx, &places).await?, &places).await?;
    free_names(&mut change.tx, environment.id, &[which.name]).await?;
    let holder =
        "SELECT FROM tables WHERE environment_id = $1 AND name = $2 AND state IN ('claimed', 'live')";
    if sqlx::query(holder)
        .bind(environment.id)
        .bind(which.name)
        .fetch_optional(&mut *change.tx)
        .await?
        .is_some()
    {
        return Err(taken(which.name));
    }
    let live = Table { state: TableState::Live, purge_after: None, dropped_at: None, ..table };
    change.set_state(principal, Event::TableUndropped, live).await
}

pub(crate) async fn drop_all(tx: &mut PgConnection, environment: i64, until: DateTime<Utc>) -> Result<u64> {
    let drop = "UPDATE tables SET state = 'dropped', purge_after = $2, dropped_at = now(), dropped_with_environment = true
        WHERE environment_id = $1 AND state = 'live'";
    Ok(sqlx::query(drop).bind(environment).bind(until).execute(tx).await?.rows_affected())
}

pub(crate) async fn undrop_all(tx: &mut Transaction, environment: i64) -> Result<u64> {
    let read = sqlx::query_scalar(
        "SELECT location FROM tables WHERE environment_id = $1 AND dropped_with_environment",
    );
    let places = Place::all(read.bind(environment).fetch_all(&mut **tx).await?).await?;
    fences::refuse(&mut Shared::take(tx, &places).await?, &places).await?;
    let undrop = "UPDATE tables SET state = 'live', purge_after = NULL, dropped_at = NULL, dropped_with_environment = false
        WHERE environment_id = $1 AND dropped_with_environment";
    Ok(sqlx::query(undrop).bind(environment).execute(&mut **tx).await?.rows_affected())
}

pub async fn get(catalog: &Catalog, environment: &Environment, which: Which<'_>) -> Result<Table> {
    let table =
        current(&mut *catalog.connection().await?, environment, which.name, &[], which.location).await?;
    Ok(table.shortened(environment))
}

pub async fn list(
    catalog: &Catalog,
    environment: &Environment,
    state: Option<TableState>,
    cursor: &Cursor,
) -> Result<Page<Table>> {
    let [id, name] = cursor.parts()?;
    let found: Vec<Table> = sqlx::query_as(
        "SELECT * FROM tables WHERE environment_id = $1 AND ($2::text IS NULL OR state = $2) AND (name, id) > ($3, $4)
         ORDER BY name, id LIMIT $5",
    )
    .bind(environment.id)
    .bind(state)
    .bind(name.unwrap_or_default())
    .bind(parsed(id)?.unwrap_or(0_i64))
    .bind(cursor.fetch())
    .fetch_all(catalog.pool())
    .await?;
    let found = found.into_iter().map(|table| table.shortened(environment)).collect();
    Ok(cursor.page(found, |table| format!("{}:{}", table.id, table.name)))
}

/// The ids of the tables that are not live, and so will be due some day.
pub async fn not_live(catalog: &Catalog, environment: &Environment) -> Result<Vec<i64>> {
    let query = sqlx::query_scalar(
        "SELECT id FROM tables WHERE environment_id = $1 AND purge_after IS NOT NULL ORDER BY id",
    );
    Ok(query.bind(environment.id).fetch_all(catalog.pool()).await?)
}

pub async fn by_ids(catalog: &Catalog, environment: &Environment, ids: &[i64]) -> Result<Vec<Table>> {
    let query = sqlx::query_as(
        "SELECT * FROM tables WHERE environment_id = $1 AND id = ANY ($2) ORDER BY location, id",
    );
    let found: Vec<Table> = query.bind(environment.id).bind(ids).fetch_all(catalog.pool()).await?;
    Ok(found.into_iter().map(|table| table.shortened(environment)).collect())
}
