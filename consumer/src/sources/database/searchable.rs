//! Finding every table of a database that a search has to read, and whatever would hide rows from it.

use sqlx::AssertSqlSafe;
use sqlx::mysql::MySqlDatabaseError;

use super::{Client, Database, Failure, Values, answer};

/// Each row is a column: its schema, table and name, how to read it, what forbids that, and a note on its table.
///
/// A partition is read through its parent, since the rights are given there. Dates, flags, shapes and vectors hold no name.
const POSTGRES_COLUMNS: &str = "
    SELECT nspname::text, relname::text, attname::text,
           CASE WHEN typcategory IN ('B', 'D', 'G', 'I', 'T', 'V')
                     OR typname IN ('geography', 'geometry', 'halfvec', 'raster', 'sparsevec', 'vector') THEN 'none'
                WHEN typcategory = 'N' THEN 'number' WHEN typname = 'bytea' THEN 'bytes' ELSE 'text' END,
           CASE WHEN NOT has_schema_privilege(n.oid, 'USAGE') THEN 'the account lacks USAGE on its schema'
                WHEN NOT has_column_privilege(c.oid, attnum, 'SELECT') THEN 'the account lacks SELECT'
                WHEN row_security_active(c.oid) THEN 'row security may hide rows, so the account needs BYPASSRLS' END,
           CASE WHEN NOT relispopulated THEN 'empty' WHEN relkind = 'r' THEN 'only' END
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped JOIN pg_type t ON t.oid = atttypid
    WHERE relkind IN ('r', 'p', 'm', 'f') AND NOT relispartition AND nspname !~ '^pg_' AND nspname <> 'information_schema'
      AND NOT (nspname = 'offcut' AND EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'uses'))
    ORDER BY nspname, relname, attnum";

/// The same for MySQL, with the URL's own database first. It hides the tables that the account has no right to.
const MYSQL_COLUMNS: &str = "
    SELECT CAST(TABLE_SCHEMA AS CHAR), CAST(TABLE_NAME AS CHAR), CAST(COLUMN_NAME AS CHAR),
           CASE WHEN CAST(DATA_TYPE AS CHAR) REGEXP '^(tiny|small|medium|big)?int$|^decimal$' THEN 'number'
                WHEN CAST(DATA_TYPE AS CHAR) REGEXP '^(bit|date|datetime|double|float|time|timestamp|vector|year)$|geom|point|linestring|polygon'
                THEN 'none' ELSE 'bytes' END, NULL, NULL
    FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
    ORDER BY TABLE_SCHEMA <> DATABASE(), CAST(TABLE_SCHEMA AS BINARY), CAST(TABLE_NAME AS BINARY), ORDINAL_POSITION";

const MYSQL_TABLES: &str = "
    SELECT CAST(TABLE_SCHEMA AS CHAR), CAST(TABLE_NAME AS CHAR), CAST(TABLE_TYPE AS CHAR), CAST(ENGINE AS CHAR)
    FROM information_schema.TABLES
    WHERE TABLE_SCHEMA NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')";

/// A column's default may name a file, such as a placeholder, that no row names yet.
const POSTGRES_DEFAULTS: &str = "(SELECT pg_get_expr(adbin, adrelid) AS defaults FROM pg_attrdef
    JOIN pg_class c ON c.oid = adrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname <> 'offcut') own";
const MYSQL_DEFAULTS: &str =
    "(SELECT CAST(COLUMN_DEFAULT AS CHAR) AS defaults FROM information_schema.COLUMNS
    WHERE TABLE_SCHEMA NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')) own";

/// A replica whose last change is over an hour old, and that is not receiving or not replaying.
const STALE_REPLICA: &str = "
    SELECT 'stale' WHERE CASE WHEN pg_is_in_recovery() THEN
        coalesce(pg_last_xact_replay_timestamp() < now() - interval '1 hour', true)
        AND (NOT EXISTS (SELECT FROM pg_stat_wal_receiver) OR pg_last_wal_receive_lsn() > pg_last_wal_replay_lsn()) END";

/// Truncating, dropping or rewriting a table gives it a new file, and an older snapshot then sees it as empty.
const REWRITTEN: &str = "
    SELECT nspname::text, root.relname::text FROM pg_class c
    JOIN pg_class root ON root.oid = coalesce(pg_partition_root(c.oid), c.oid) JOIN pg_namespace n ON n.oid = root.relnamespace
    WHERE c.relkind IN ('r', 'm') AND c.relfilenode <> 0 AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(c.oid)";

const POSTGRES_SETTINGS: &[&str] = &["SET statement_timeout = '1h'; SET bytea_output = 'escape'"];

/// A server may be set to cut every result short without a word. Each server refuses the settings that it lacks.
const MYSQL_SETTINGS: &[&str] = &[
    "SET SESSION sql_select_limit = 18446744073709551615, net_write_timeout = 600",
    "SET SESSION max_statement_time = 3600",
    "SET SESSION max_execution_time = 3600000",
];

const NO_SUCH_TABLE: u16 = 1146;

pub(in crate::sources) struct Searchable {
    pub schema: String,
    pub name: String,
    /// Whether people write it without its schema.
    pub is_in_usual_schema: bool,
    /// False if it is no sign of what the application uses, as with another database of a MySQL server.
    pub is_own: bool,
    /// What follows `FROM`. `None` for a materialised view that has never been filled.
    pub source: Option<String>,
    /// Whether its rows are read as they are at the time, and not as they were at the snapshot.
    pub lacks_snapshots: bool,
    pub columns: Vec<SearchableColumn>,
}

pub(in crate::sources) struct SearchableColumn {
    pub name: String,
    /// The expression that gives its value as bytes or text. `None` if its type can hold no name.
    pub sql: Option<String>,
    pub is_number: bool,
    /// Why the account cannot read all of it.
    pub obstacle: Option<String>,
}

fn text(row: &Values, at: usize) -> &str {
    row[at].as_deref().unwrap_or_default()
}

impl Database {
    /// Starts the one snapshot of a search, and gives the database's name.
    pub async fn begin_searching(&mut self) -> Result<String, Failure> {
        for setting in if self.is_mysql() { MYSQL_SETTINGS } else { POSTGRES_SETTINGS } {
            if let Err(lost @ Failure::Lost(_)) = self.run(setting).await {
                return Err(lost);
            }
        }
        if !self.is_mysql() {
            match self.rows(STALE_REPLICA.into(), &[]).await {
                Ok(rows) if !rows.is_empty() => {
                    return Err(Failure::Refused(
                        "it is a replica that is over an hour behind, or no longer follows".into(),
                    ));
                }
                Err(lost @ Failure::Lost(_)) => return Err(lost),
                // Some managed services refuse the functions that this asks.
                Ok(_) | Err(Failure::Denied(_) | Failure::Refused(_)) => {}
            }
        }
        self.begin_reading().await?;
        let name = if self.is_mysql() {
            "SELECT CAST(DATABASE() AS CHAR)"
        } else {
            "SELECT current_database()::text"
        };
        let name = self.rows(name.into(), &[]).await?.concat().pop().flatten();
        name.ok_or_else(|| Failure::Refused("the URL names no database".into()))
    }

    /// Every table, partitioned table and materialised view outside the server's own schemas and Offcut's.
    pub async fn searchable(&mut self, database: &str) -> Result<Vec<Searchable>, Failure> {
        let is_mysql = self.is_mysql();
        let rows = self.rows(if is_mysql { MYSQL_COLUMNS } else { POSTGRES_COLUMNS }.into(), &[]).await?;
        let described = if is_mysql { self.rows(MYSQL_TABLES.into(), &[]).await? } else { Vec::new() };
        let described =
            std::collections::HashMap::<_, _>::from_iter(described.iter().map(|row| (&row[..2], row)));
        let mut tables = Vec::new();
        for rows in rows.chunk_by(|a, b| a[..2] == b[..2]) {
            let (schema, name, note) = (text(&rows[0], 0), text(&rows[0], 1), text(&rows[0], 5));
            let described = described.get(&rows[0][..2]);
            if described.is_some_and(|row| matches!(text(row, 2), "VIEW" | "SEQUENCE")) {
                continue;
            }
            let only = if note == "only" { "ONLY " } else { "" };
            // MariaDB keeps the earlier rows of such a table, and shows them only when asked.
            let is_versioned = described.is_some_and(|row| text(row, 2) == "SYSTEM VERSIONED");
            let history = if is_versioned { " FOR SYSTEM_TIME ALL" } else { "" };
            tables.push(Searchable {
                schema: schema.into(),
                name: name.into(),
                is_in_usual_schema: schema == if is_mysql { database } else { "public" },
                is_own: !is_mysql || schema == database,
                source: (note != "empty")
                    .then(|| format!("{only}{}.{}{history}", self.quote(schema), self.quote(name))),
                lacks_snapshots: described
                    .is_some_and(|row| matches!(text(row, 3), "MyISAM" | "Aria" | "MEMORY")),
                columns: rows.iter().map(|row| self.searchable_column(row)).collect(),
            });
        }
        Ok(tables)
    }

    /// The defaults of all columns, as a table of one column.
    pub fn column_defaults(&self) -> Searchable {
        let name = String::from("defaults");
        Searchable {
            schema: String::new(),
            name: "(columns)".into(),
            is_in_usual_schema: true,
            is_own: false,
            source: Some(if self.is_mysql() { MYSQL_DEFAULTS } else { POSTGRES_DEFAULTS }.into()),
            lacks_snapshots: false,
            columns: vec![SearchableColumn {
                sql: Some(name.clone()),
                name,
                is_number: false,
                obstacle: None,
            }],
        }
    }

    fn searchable_column(&self, row: &Values) -> SearchableColumn {
        let (quoted, kind) = (self.quote(text(row, 2)), text(row, 3));
        let sql = match kind {
            "none" => None,
            "bytes" => Some(quoted),
            _ if self.is_mysql() => Some(format!("CAST({quoted} AS CHAR)")),
            _ => Some(format!("{quoted}::text")),
        };
        SearchableColumn {
            name: text(row, 2).into(),
            sql,
            is_number: kind == "number",
            obstacle: row[4].clone(),
        }
    }

    /// Whether the account sees every table of a schema. MySQL says that a table does not exist only to an account
    /// that could have read it, whether by a grant or through a role.
    pub async fn sees_all_of(&mut self, schema: &str) -> Result<bool, Failure> {
        let query = format!("SELECT 1 FROM {}.offcut_{}", self.quote(schema), uuid::Uuid::new_v4().simple());
        let Client::MySql(connection) = &mut self.client else { return Ok(true) };
        answer(async {
            let Err(error) = sqlx::raw_sql(AssertSqlSafe(query)).execute(connection).await else {
                return Ok(true);
            };
            let number =
                error.as_database_error().and_then(|own| own.try_downcast_ref::<MySqlDatabaseError>());
            match (number.map(MySqlDatabaseError::number), Failure::from(error)) {
                (Some(NO_SUCH_TABLE), _) => Ok(true),
                (_, Failure::Denied(_)) => Ok(false),
                (_, other) => Err(other),
            }
        })
        .await
    }

    /// Whether Postgres holds any large object.
    pub async fn has_large_objects(&mut self) -> Result<bool, Failure> {
        let any = "SELECT 'any' FROM pg_largeobject_metadata LIMIT 1";
        Ok(!self.is_mysql() && !self.rows(any.into(), &[]).await?.is_empty())
    }

    /// The schema and name of each table whose rows the snapshot may have missed. MySQL refuses to read such a table.
    pub async fn rewritten_tables(&mut self) -> Result<Vec<Values>, Failure> {
        if self.is_mysql() { Ok(Vec::new()) } else { self.rows(REWRITTEN.into(), &[]).await }
    }
}
