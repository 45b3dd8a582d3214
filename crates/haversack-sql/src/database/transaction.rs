//! Running statements, on a pool or inside a transaction.

use std::time::Duration;

use haversack_wire::Result;

#[cfg(feature = "postgres")]
use super::connections::{Borrowed, Connections};
use super::error::failed;
use super::value::{Row, Value};

/// The statement with its values bound. Postgres prepares it once, with the types of its first
/// values, so each parameter of a statement must always be the same variant, or NULL.
macro_rules! bound {
    ($driver:ident, $sql:expr, $values:expr) => {{
        let unbound = sqlx::query::<super::$driver::Driver>(sqlx::AssertSqlSafe($sql));
        $values.iter().fold(unbound, |query, value| match value {
            Value::Null => query.bind(super::$driver::NULL),
            Value::Bool(value) => query.bind(value),
            Value::Int(value) => query.bind(value),
            Value::Float(value) => query.bind(value),
            Value::Text(value) => query.bind(value),
            Value::Bytes(value) => query.bind(value),
            Value::Json(value) => query.bind(value.to_string()),
        })
    }};
}

/// Reads each column of the driver's rows.
fn read<R: sqlx::Row>(
    rows: Vec<R>,
    column: fn(&R, usize) -> sqlx::Result<Value>,
) -> Result<Vec<Row>> {
    let read_row = |row: R| (0..row.len()).map(|index| column(&row, index)).collect();
    rows.into_iter().map(|row| sqlx::Result::map(read_row(row), Row).map_err(failed)).collect()
}

#[derive(Clone)]
pub(crate) enum Pool {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(Connections),
}

impl Pool {
    /// Runs one statement, and returns how many rows it changed.
    pub(crate) async fn execute(&self, sql: &str, values: &[Value]) -> Result<u64> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref pool) => {
                Ok(bound!(sqlite, sql, values).execute(pool).await.map_err(failed)?.rows_affected())
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(ref pool) => {
                let mut open = Transaction::Postgres(pool.for_statement().await.map_err(failed)?);
                let changed = open.execute(sql, values).await?;
                open.commit().await.map(|()| changed)
            }
        }
    }

    /// Runs one statement to its end, and returns its rows.
    pub(crate) async fn fetch_all(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref pool) => {
                let rows = bound!(sqlite, sql, values).fetch_all(pool).await;
                read(rows.map_err(failed)?, super::sqlite::column)
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(ref pool) => {
                let mut open = Transaction::Postgres(pool.for_statement().await.map_err(failed)?);
                let rows = open.fetch_all(sql, values).await?;
                open.commit().await.map(|()| rows)
            }
        }
    }

    /// Runs a statement that gives at most one row.
    pub(crate) async fn fetch_optional(&self, sql: &str, values: &[Value]) -> Result<Option<Row>> {
        Ok(self.fetch_all(sql, values).await?.into_iter().next())
    }

    /// Runs a script that starts with `BEGIN`. On Postgres, also gives its last row.
    pub(super) async fn begin(&self, script: &str) -> Result<(Transaction, Option<Row>)> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref pool) => {
                let open = pool.begin_with(sqlx::AssertSqlSafe(script.to_owned())).await;
                Ok((Transaction::Sqlite(open.map_err(failed)?), None))
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(ref pool) => {
                let mut open = pool.borrow().await.map_err(failed)?;
                let last = open.begin(script).await.map_err(failed)?;
                let last = read(Vec::from_iter(last), super::postgres::column)?.pop();
                Ok((Transaction::Postgres(open), last))
            }
        }
    }

    pub(crate) fn most_connections(&self) -> usize {
        let most: u32 = match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref pool) => pool.options().get_max_connections(),
            #[cfg(feature = "postgres")]
            Self::Postgres(ref connections) => connections.pool.options().get_max_connections(),
        };
        most as usize
    }

    /// Sets how long a connection that is given back may take to answer.
    pub(super) fn set_patience(&mut self, patience: Duration) {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => _ = patience,
            #[cfg(feature = "postgres")]
            Self::Postgres(ref mut pool) => pool.patience = patience,
        }
    }

    /// Closes the connections that are not in use, if they can go silent.
    pub(super) fn discard_idle(&self) {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(_) => {}
            #[cfg(feature = "postgres")]
            Self::Postgres(ref pool) => pool.discard_idle(),
        }
    }

    pub(super) async fn close(&self) {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref pool) => pool.close().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(ref connections) => connections.pool.close().await,
        }
    }
}

/// An open transaction. Dropping it rolls it back.
pub(crate) enum Transaction {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::Transaction<'static, sqlx::Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(Borrowed),
}

impl Transaction {
    /// Runs one statement, and returns how many rows it changed.
    pub(crate) async fn execute(&mut self, sql: &str, values: &[Value]) -> Result<u64> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref mut open) => {
                let query = bound!(sqlite, sql, values);
                Ok(query.execute(&mut **open).await.map_err(failed)?.rows_affected())
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(ref mut open) => {
                let query = bound!(postgres, sql, values).persistent(open.is_direct);
                let done = query.execute(open.connection()).await;
                Ok(open.heed(done).map_err(failed)?.rows_affected())
            }
        }
    }

    /// Runs one statement to its end, and returns its rows.
    pub(crate) async fn fetch_all(&mut self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref mut open) => {
                let rows = bound!(sqlite, sql, values).fetch_all(&mut **open).await;
                read(rows.map_err(failed)?, super::sqlite::column)
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(ref mut open) => {
                let query = bound!(postgres, sql, values).persistent(open.is_direct);
                let rows = query.fetch_all(open.connection()).await;
                read(open.heed(rows).map_err(failed)?, super::postgres::column)
            }
        }
    }

    /// Runs a statement that gives at most one row.
    pub(crate) async fn fetch_optional(
        &mut self,
        sql: &str,
        values: &[Value],
    ) -> Result<Option<Row>> {
        Ok(self.fetch_all(sql, values).await?.into_iter().next())
    }

    /// Runs any number of statements that take no parameters.
    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        let script = sqlx::raw_sql(sqlx::AssertSqlSafe(sql));
        let ran: sqlx::Result<()> = match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref mut open) => script.execute(&mut **open).await.map(drop),
            #[cfg(feature = "postgres")]
            Self::Postgres(ref mut open) => script.execute(open.connection()).await.map(drop),
        };
        ran.map_err(failed)
    }

    /// Waits until no other write transaction holds the lock `name`, and holds it to the end.
    pub(crate) async fn lock(&mut self, name: &str) -> Result<()> {
        // SQLite's write transactions already exclude each other.
        #[cfg(feature = "postgres")]
        if matches!(self, Self::Postgres(_)) {
            let sql = "SELECT pg_advisory_xact_lock(hashtextextended(encode($1, 'hex'), 0))";
            self.execute(sql, &[name.as_bytes().into()]).await?;
        }
        let _ = name;
        Ok(())
    }

    pub(crate) async fn commit(self) -> Result<()> {
        let committed: sqlx::Result<()> = match self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(open) => open.commit().await,
            #[cfg(feature = "postgres")]
            Self::Postgres(open) => open.commit().await,
        };
        committed.map_err(failed)
    }
}
