//! Running statements, on a pool or inside a transaction.

use haversack_wire::Result;

use super::error::failed;
use super::value::{Row, Value};

/// Evaluates `$body` for whichever database `$value` holds, with `$driver` naming its module.
macro_rules! on_either {
    ($kind:ident, $value:expr, |$inner:pat_param $(, $driver:ident)?| $body:expr) => {
        match $value {
            #[cfg(feature = "sqlite")]
            $kind::Sqlite($inner) => {
                $(use super::sqlite as $driver;)?
                $body
            }
            #[cfg(feature = "postgres")]
            $kind::Postgres($inner) => {
                $(use super::postgres as $driver;)?
                $body
            }
            #[cfg(not(any(feature = "sqlite", feature = "postgres")))]
            _ => unreachable!("without a driver there is no pool"),
        }
    };
}

/// The statement with its values bound. Postgres prepares it once, with the types of its first
/// values, so each parameter of a statement must always be the same variant, or NULL.
macro_rules! bound {
    ($driver:ident, $sql:expr, $values:expr) => {{
        let unbound = sqlx::query::<$driver::Driver>(sqlx::AssertSqlSafe($sql));
        $values.iter().fold(unbound, |query, value| match value {
            Value::Null => query.bind($driver::NULL),
            Value::Bool(value) => query.bind(value),
            Value::Int(value) => query.bind(value),
            Value::Float(value) => query.bind(value),
            Value::Text(value) => query.bind(value),
            Value::Bytes(value) => query.bind(value),
            Value::Json(value) => query.bind(value.to_string()),
        })
    }};
}

/// Defines the statement methods on an enum of drivers, given how to get an executor from it.
macro_rules! statements {
    ($kind:ident, $receiver:ty, |$inner:ident| $executor:expr) => {
        impl $kind {
            /// Runs one statement, and returns how many rows it changed.
            pub(crate) async fn execute(
                self: $receiver,
                sql: &str,
                values: &[Value],
            ) -> Result<u64> {
                on_either!($kind, self, |$inner, driver| {
                    let query = bound!(driver, sql, values);
                    Ok(query.execute($executor).await.map_err(failed)?.rows_affected())
                })
            }

            /// Runs one statement to its end, and returns its rows.
            pub(crate) async fn fetch_all(
                self: $receiver,
                sql: &str,
                values: &[Value],
            ) -> Result<Vec<Row>> {
                on_either!($kind, self, |$inner, driver| {
                    let query = bound!(driver, sql, values);
                    let rows = query.fetch_all($executor).await.map_err(failed)?;
                    let read = |row| {
                        let columns = 0..sqlx::Row::len(&row);
                        let values = columns.map(|index| driver::column(&row, index));
                        values.collect::<sqlx::Result<_>>().map(Row).map_err(failed)
                    };
                    rows.into_iter().map(read).collect()
                })
            }

            /// Runs a statement that gives at most one row.
            pub(crate) async fn fetch_optional(
                self: $receiver,
                sql: &str,
                values: &[Value],
            ) -> Result<Option<Row>> {
                Ok(self.fetch_all(sql, values).await?.into_iter().next())
            }
        }
    };
}

#[derive(Clone)]
pub(crate) enum Pool {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::SqlitePool),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::PgPool),
}

statements!(Pool, &Self, |pool| pool);

impl Pool {
    pub(super) async fn begin(&self, statement: impl sqlx::SqlSafeStr) -> Result<Transaction> {
        let begun: sqlx::Result<_> = match *self {
            #[cfg(feature = "sqlite")]
            Self::Sqlite(ref pool) => pool.begin_with(statement).await.map(Transaction::Sqlite),
            #[cfg(feature = "postgres")]
            Self::Postgres(ref pool) => pool.begin_with(statement).await.map(Transaction::Postgres),
        };
        begun.map_err(failed)
    }

    pub(super) async fn close(&self) {
        on_either!(Pool, self, |pool| pool.close().await);
    }
}

/// An open transaction. Dropping it rolls it back.
pub(crate) enum Transaction {
    #[cfg(feature = "sqlite")]
    Sqlite(sqlx::Transaction<'static, sqlx::Sqlite>),
    #[cfg(feature = "postgres")]
    Postgres(sqlx::Transaction<'static, sqlx::Postgres>),
}

statements!(Transaction, &mut Self, |open| &mut **open);

impl Transaction {
    /// Runs any number of statements that take no parameters.
    pub(crate) async fn script(&mut self, sql: &str) -> Result<()> {
        let script = sqlx::raw_sql(sqlx::AssertSqlSafe(sql));
        on_either!(Self, self, |open| script.execute(&mut **open).await.map(drop).map_err(failed))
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
        on_either!(Self, self, |open| open.commit().await.map_err(failed))
    }
}
