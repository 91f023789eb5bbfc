//! A connection to the user's own Postgres, MySQL or MariaDB. Every value travels as text, so the rest of
//! Offcut need not know a column's type. Names are quoted, and values are bound.

mod searchable;
mod whole_rows;

use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use offcut_shared::protocol::text;
use offcut_shared::{Code, Error, Result, database_url};
use sqlx::mysql::MySqlDatabaseError;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, MySqlConnection, PgConnection, Row};

use super::definition::Fault;

pub(super) use searchable::{Searchable, SearchableColumn};
pub(super) use whole_rows::{Cascade, WholeRow, WholeRows};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A database that says nothing for this long counts as unreachable.
const SILENCE: Duration = Duration::from_secs(120);

/// The server ends any statement after ten minutes and any wait for a lock after 15 seconds. Where it can, it also
/// ends what a client has left behind by dying or freezing. Each server refuses the settings that it lacks.
const POSTGRES_LIMITS: &[&str] = &[
    "SET statement_timeout = '10min'; SET lock_timeout = '15s'; SET idle_in_transaction_session_timeout = '2min'",
    "SET client_connection_check_interval = '1s'",
    // This is no limit, but without it a copy of a row could lose the last digits of a float.
    "SET extra_float_digits = 3",
];
const MYSQL_LIMITS: &[&str] = &[
    "SET SESSION lock_wait_timeout = 15, wait_timeout = 120",
    "SET SESSION max_statement_time = 600",
    "SET SESSION max_execution_time = 600000",
];

/// Rows in one page.
pub(super) const PAGE: usize = 5000;

pub(super) type Values = Vec<Option<String>>;

pub(super) struct Database {
    client: Client,
    /// Whether it only reads. A lock that it meets is then no refusal, but a reason to try again later.
    is_reading: bool,
}

enum Client {
    Postgres(PgConnection),
    MySql(MySqlConnection),
}

/// Why a statement failed.
#[derive(Debug)]
pub(super) enum Failure {
    /// The database refused, and would whichever rows were asked for: a missing right, table or column.
    Denied(String),
    /// The database refused because of some row: a constraint, a trigger or a lock.
    Refused(String),
    /// There was no answer.
    Lost(String),
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        let Some(refusal) = error.as_database_error() else { return Self::Lost(error.to_string()) };
        let message = refusal.message().to_owned();
        // 1290 is MySQL's read-only mode, 1927 MariaDB's killed connection, and 1969 and 3024 are their time
        // limits. The rest are classes of SQLSTATE.
        let number = refusal.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
        match (refusal.code().unwrap_or_default().get(..2), number) {
            (Some("08" | "57"), _) | (_, Some(1927 | 1969 | 3024)) => Self::Lost(message),
            (Some("25" | "28" | "42"), _) | (_, Some(1290)) => Self::Denied(message),
            _ => Self::Refused(message),
        }
    }
}

impl Failure {
    fn of_reading(error: sqlx::Error) -> Self {
        let is_lock = error.as_database_error().is_some_and(|refusal| {
            let number = refusal.try_downcast_ref::<MySqlDatabaseError>().map(MySqlDatabaseError::number);
            refusal.code().as_deref() == Some("55P03") || number == Some(1205)
        });
        if is_lock { Self::Lost("a table stayed locked: see what locks it".into()) } else { error.into() }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Denied(cause) | Failure::Refused(cause) => {
                Code::SourceRefused.error(format!("its database refused: {cause}"))
            }
            Failure::Lost(cause) => {
                Code::SourceUnavailable.error(format!("its database did not answer: {cause}"))
            }
        }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Error::from(failure).into()
    }
}

pub(super) struct Table {
    /// As the source file has it.
    pub name: String,
    pub sql: String,
    columns: Vec<Column>,
}

#[derive(Debug, Clone)]
pub(super) struct Column {
    pub name: String,
    pub sql: String,
    /// The expression that gives its value as text.
    pub as_text: String,
    /// The expression that turns such text, bound at its `?`, back into a value that its index can find.
    from_text: String,
    /// Whether it is an instant, which both databases print in the session's zone, UTC.
    pub is_instant: bool,
}

impl Column {
    /// For comparing the column's text, and not its value, with what is bound.
    pub fn textual(&self) -> Self {
        Self { from_text: "?".into(), ..self.clone() }
    }
}

impl Table {
    /// The column of exactly this name, or else the only one that differs from it in case.
    pub fn column(&self, key: &str, name: &str) -> Result<Column, Fault> {
        let name = unquoted(name);
        let alike =
            Vec::from_iter(self.columns.iter().filter(|column| column.name.eq_ignore_ascii_case(name)));
        match (alike.iter().find(|column| column.name == name), &alike[..]) {
            (Some(&column), _) | (None, &[column]) => Ok(column.clone()),
            _ => {
                let known = Vec::from_iter(self.columns.iter().map(|column| column.name.as_str())).join(", ");
                Err(Fault::at(key, format!("the table {} has no column {name:?}: it has {known}", self.name)))
            }
        }
    }

    pub fn select(&self, columns: &[Column]) -> String {
        let list = Vec::from_iter(columns.iter().map(|column| column.as_text.as_str())).join(", ");
        format!("SELECT {list} FROM {}", self.sql)
    }
}

fn unquoted(name: &str) -> &str {
    let inside = |quote| name.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('`')).unwrap_or(name)
}

pub(super) async fn answer<T>(asking: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let silence = |_| Failure::Lost(format!("nothing came in {} seconds", SILENCE.as_secs()));
    tokio::time::timeout(SILENCE, asking).await.map_err(silence)?
}

/// Runs the same code on either kind of connection.
macro_rules! either {
    ($database:expr, $connection:ident => $body:expr) => {
        match $database {
            Client::Postgres($connection) => $body,
            Client::MySql($connection) => $body,
        }
    };
}

impl Database {
    /// Connects to the URL that a variable holds.
    pub async fn connect(variable: &str) -> Result<Self> {
        let mut database = Self { client: Self::open(variable).await?, is_reading: false };
        for limit in if database.is_mysql() { MYSQL_LIMITS } else { POSTGRES_LIMITS } {
            if let Err(lost @ Failure::Lost(_)) = database.run(limit).await {
                return Err(lost.into());
            }
        }
        Ok(database)
    }

    fn is_mysql(&self) -> bool {
        matches!(self.client, Client::MySql(_))
    }

    async fn open(variable: &str) -> Result<Client> {
        let url = std::env::var(variable).ok().filter(|url| !url.trim().is_empty()).ok_or_else(|| {
            Code::SourceRefused.error(format!(
                "the variable {variable} is not set: give it the database's URL wherever offcut runs"
            ))
        })?;
        let url = url.trim();
        let refused = |cause| Code::SourceRefused.error(format!("the URL in {variable} {cause}"));
        let connecting = async {
            Ok(if url.starts_with("postgres") {
                database_url::postgres(url).map_err(refused)?.connect().await.map(Client::Postgres)
            } else if url.starts_with("mysql") || url.starts_with("mariadb") {
                let options = database_url::mysql(url).map_err(refused)?;
                options.timezone("+00:00".to_owned()).charset("utf8mb4").connect().await.map(Client::MySql)
            } else {
                return Err(Code::SourceRefused.error(format!(
                    "{variable} holds no valid URL: write postgres:// or mysql://USER:PASSWORD@HOST:PORT/DATABASE"
                )));
            })
        };
        let say =
            |cause| format!("cannot connect to {} ({cause}): check it, and {variable}", text::address(url));
        match tokio::time::timeout(CONNECT_TIMEOUT, connecting).await {
            Ok(connected) => connected?.map_err(|error| match Failure::from(error) {
                Failure::Denied(cause) | Failure::Refused(cause) => Code::SourceRefused.error(say(cause)),
                Failure::Lost(cause) => Code::SourceUnavailable.error(say(cause)),
            }),
            Err(_) => Err(Code::SourceUnavailable
                .error(say(format!("no answer in {} seconds", CONNECT_TIMEOUT.as_secs())))),
        }
    }

    /// Says goodbye: MySQL logs, and may come to block, a client that only hangs up.
    pub async fn close(self) {
        let closing = async { either!(self.client, connection => connection.close().await) };
        drop(tokio::time::timeout(CONNECT_TIMEOUT, closing).await);
    }

    /// Starts a transaction that sees one state of the database, and writes nothing.
    pub async fn begin_reading(&mut self) -> Result<(), Failure> {
        self.is_reading = true;
        self.run(match self.client {
            // With row security off, a policy that would hide rows is an error instead.
            Client::Postgres(_) => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL row_security = off"
            }
            Client::MySql(_) => {
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; START TRANSACTION READ ONLY"
            }
        })
        .await
    }

    /// Starts a transaction in which a row that was read with [`Self::locking`] cannot be deleted once
    /// anyone else has changed it. It waits only briefly for the application's locks.
    pub async fn begin_deleting(&mut self) -> Result<(), Failure> {
        self.is_reading = false;
        self.run(match self.client {
            Client::Postgres(_) => {
                "BEGIN ISOLATION LEVEL REPEATABLE READ; SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL lock_timeout = '1s';
                 SET LOCAL row_security = off; SET LOCAL idle_in_transaction_session_timeout = '30s'"
            }
            Client::MySql(_) => {
                "SET SESSION innodb_lock_wait_timeout = 1, lock_wait_timeout = 1, wait_timeout = 30; START TRANSACTION"
            }
        })
        .await
    }

    /// Fails if this account could not delete from a table. It deletes nothing, and fires no trigger.
    pub async fn try_deleting(&mut self, table: &Table) -> Result<(), Failure> {
        // In Postgres a trigger may fire for no row. In MySQL, EXPLAIN needs rights that DELETE does not.
        let explain = if self.is_mysql() { "" } else { "EXPLAIN " };
        self.is_reading = true;
        self.rows(format!("{explain}DELETE FROM {} WHERE 1 = 0", table.sql), &[]).await.map(drop)
    }

    /// Postgres would ask for the right to update. Its snapshot does the same job.
    pub fn locking(&self) -> &'static str {
        if self.is_mysql() { " FOR UPDATE" } else { "" }
    }

    pub async fn run(&mut self, statements: &'static str) -> Result<(), Failure> {
        answer(async {
            Ok(either!(&mut self.client, c => sqlx::raw_sql(statements).execute(c).await.map(drop))?)
        })
        .await
    }

    /// The rows of a query, as they arrive. Bytes that are not UTF-8 become NUL, which no location may hold.
    pub fn stream<'a>(&'a mut self, sql: String, values: &[&str]) -> BoxStream<'a, Result<Values, Failure>> {
        self.stream_as(sql, values, |bytes| String::from_utf8(bytes).unwrap_or("\0".into()))
    }

    /// The rows of a query, with each value as `convert` makes it from the bytes that the server sent.
    pub fn stream_as<'a, T: Send + 'a>(
        &'a mut self,
        sql: String,
        values: &[&str],
        convert: fn(Vec<u8>) -> T,
    ) -> BoxStream<'a, Result<Vec<Option<T>>, Failure>> {
        let text = move |bytes: Option<Vec<u8>>| bytes.map(convert);
        let failure = if self.is_reading { Failure::of_reading } else { Failure::from };
        either!(&mut self.client, connection => {
            let query = values.iter().fold(sqlx::query(AssertSqlSafe(sql)), |query, value| query.bind(*value));
            let rows = query.fetch(connection).map(move |row| {
                let row = row.map_err(failure)?;
                (0..row.len()).map(|at| Ok(text(row.try_get_unchecked(at)?))).collect()
            });
            rows.fuse().boxed()
        })
    }

    pub async fn rows(&mut self, sql: String, values: &[&str]) -> Result<Vec<Values>, Failure> {
        answer(self.stream(sql, values).try_collect()).await
    }

    fn quote(&self, name: &str) -> String {
        let quote = if self.is_mysql() { "`" } else { "\"" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    /// `count` placeholders for a column's values, separated by commas.
    pub fn placeholders(&self, column: &Column, count: usize) -> String {
        let one = |number| match self.client {
            Client::Postgres(_) => column.from_text.replacen('?', &format!("${number}"), 1),
            Client::MySql(_) => column.from_text.clone(),
        };
        Vec::from_iter((1..=count).map(one)).join(", ")
    }

    /// Looks up a table or a view, which may be written with its schema.
    pub async fn table(&mut self, key: &str, name: &str) -> Result<Table, Fault> {
        let quoted =
            |name: &str| Vec::from_iter(name.split('.').map(|part| self.quote(unquoted(part)))).join(".");
        let (mut sql, folded) = (quoted(name), quoted(&name.to_lowercase()));
        let mut found = self.columns(&sql).await;
        if found.as_ref().is_ok_and(Vec::is_empty) {
            (found, sql) = (self.columns(&folded).await, folded);
        }
        match found {
            Ok(columns) if columns.is_empty() => Err(Fault::at(
                key,
                format!("there is no table or view {name:?}: check its schema and its case"),
            )),
            Ok(columns) => Ok(Table { name: name.to_owned(), sql, columns }),
            Err(Failure::Denied(cause) | Failure::Refused(cause)) => {
                Err(Fault::at(key, format!("the table {name:?} cannot be read: {cause}")))
            }
            Err(lost) => Err(lost.into()),
        }
    }

    async fn columns(&mut self, table: &str) -> Result<Vec<Column>, Failure> {
        let described = if self.is_mysql() {
            self.rows(format!("SHOW COLUMNS FROM {table}"), &[]).await?
        } else {
            let query = "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
                WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
            self.rows(query.into(), &[table]).await?
        };
        let column =
            |row: &Values| Some(self.column(table, row.first()?.as_deref()?, row.get(1)?.as_deref()?));
        Ok(described.iter().filter_map(column).collect())
    }

    fn column(&self, table: &str, name: &str, kind: &str) -> Column {
        // With its table, so that ORDER BY means the column and not its text.
        let sql = format!("{table}.{}", self.quote(name));
        let base = kind.split(['(', ' ']).next().unwrap_or_default();
        let (as_text, from_text) = match (&self.client, base) {
            (Client::Postgres(_), _) => (format!("{sql}::text"), format!("?::text::{kind}")),
            (_, "binary") => (format!("LOWER(HEX({sql}))"), "UNHEX(?)".into()),
            (_, "varbinary") if kind == "varbinary(16)" => (format!("LOWER(HEX({sql}))"), "UNHEX(?)".into()),
            (_, "bit") => (format!("CAST({sql} + 0 AS CHAR)"), "CAST(? AS UNSIGNED)".into()),
            // Compared with text, a number may be rounded to a double, and so equal its neighbours.
            (_, "tinyint" | "smallint" | "mediumint" | "int" | "bigint") => {
                let sign = if kind.contains("unsigned") { "UNSIGNED" } else { "SIGNED" };
                (format!("CAST({sql} AS CHAR)"), format!("CAST(? AS {sign})"))
            }
            (_, "decimal") => (format!("CAST({sql} AS CHAR)"), "CAST(? AS DECIMAL(65, 20))".into()),
            _ => (format!("CAST({sql} AS CHAR)"), "?".into()),
        };
        let is_instant = kind.ends_with(" with time zone") || (self.is_mysql() && base == "timestamp");
        Column { name: name.to_owned(), sql, as_text, from_text, is_instant }
    }
}

/// The next page of a stream of rows, or `None` at its end.
pub(super) async fn next_page(
    rows: &mut BoxStream<'_, Result<Values, Failure>>,
) -> Result<Option<Vec<Values>>, Failure> {
    let page: Vec<Values> = answer(rows.take(PAGE).try_collect()).await?;
    Ok(Some(page).filter(|page| !page.is_empty()))
}
