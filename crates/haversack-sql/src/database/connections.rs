//! Borrowing connections from a Postgres pool, so that neither a connection that has gone silent
//! nor a pooler such as PgBouncer gets in the way.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sqlx::pool::PoolConnection;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgConnection, PgPool, Postgres, Row as _};

use super::error::READ_ONLY_TRANSACTION;
use super::timeout::{DEFAULT_TIMEOUT, patience};

#[derive(Clone)]
pub(crate) struct Connections {
    pub(super) pool: PgPool,
    /// How long a connection that is given back may take to answer.
    pub(super) patience: Duration,
    is_direct: Arc<OnceLock<bool>>,
}

impl Connections {
    pub(super) fn new(pool: PgPool) -> Self {
        Self { pool, patience: patience(DEFAULT_TIMEOUT), is_direct: Arc::default() }
    }

    /// A connection for one statement, to be followed by [`Borrowed::commit`].
    pub(super) async fn for_statement(&self) -> sqlx::Result<Borrowed> {
        let mut borrowed = self.borrow().await?;
        if !borrowed.is_direct {
            // Preparing a statement and running it are two exchanges, which must reach one server.
            borrowed.begin("BEGIN").await?;
        }
        Ok(borrowed)
    }

    pub(super) async fn borrow(&self) -> sqlx::Result<Borrowed> {
        let mut borrowed = Borrowed {
            connection: Some(self.pool.acquire().await?),
            patience: self.patience,
            is_direct: false,
            is_in_transaction: false,
            is_spent: false,
        };
        borrowed.is_direct = match self.is_direct.get() {
            Some(known) => *known,
            None => {
                let found = is_direct(borrowed.connection()).await?;
                *self.is_direct.get_or_init(|| found)
            }
        };
        Ok(borrowed)
    }

    /// Whether a pooler has been found before the server, as it is by the first statement.
    pub(super) fn is_pooled(&self) -> bool {
        self.is_direct.get() == Some(&false)
    }

    /// When one connection has gone silent, the others probably have, and each would cost a wait.
    pub(super) fn discard_idle(&self) {
        for _ in 0..self.pool.num_idle() {
            drop(self.pool.try_acquire().map(PoolConnection::detach));
        }
    }
}

/// Whether the session on the server is this connection's own, and so keeps its prepared
/// statements. sqlx sends these two settings when it connects, and a pooler applies them with `SET`.
pub(super) async fn is_direct(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let sql = "SELECT count(*) = 2 FROM pg_settings \
               WHERE name IN ('DateStyle', 'TimeZone') AND source = 'client'";
    let rows = sqlx::raw_sql(sql).fetch_all(connection).await?;
    rows.first().map_or(Ok(false), |row| row.try_get(0))
}

/// A connection in use. Dropping it rolls back what it has not committed.
pub(crate) struct Borrowed {
    connection: Option<PoolConnection<Postgres>>,
    patience: Duration,
    pub(super) is_direct: bool,
    is_in_transaction: bool,
    is_spent: bool,
}

impl Borrowed {
    pub(super) fn connection(&mut self) -> &mut PgConnection {
        self.connection.as_mut().expect("it is taken only on drop")
    }

    /// Runs a script that starts with `BEGIN`, and gives its last row.
    pub(super) async fn begin(&mut self, script: &str) -> sqlx::Result<Option<PgRow>> {
        // A pooler does not pass this on, and without it a server may round floats.
        let digits = if self.is_direct { "" } else { "; SET LOCAL extra_float_digits = 2" };
        self.is_in_transaction = true;
        let script = sqlx::raw_sql(AssertSqlSafe(format!("{script}{digits}")));
        let rows = script.fetch_all(self.connection()).await;
        Ok(self.heed(rows)?.pop())
    }

    /// Closes the connection afterwards if its server takes no writes: a primary that was demoted
    /// still answers pings, and only a new connection finds its successor.
    pub(super) fn heed<T>(&mut self, result: sqlx::Result<T>) -> sqlx::Result<T> {
        let code = result.as_ref().err().and_then(|error| error.as_database_error()?.code());
        self.is_spent |= code.is_some_and(|code| code == READ_ONLY_TRANSACTION);
        result
    }

    pub(super) async fn commit(mut self) -> sqlx::Result<()> {
        if self.is_in_transaction {
            sqlx::raw_sql("COMMIT").execute(self.connection()).await?;
            self.is_in_transaction = false;
        }
        Ok(())
    }
}

impl Drop for Borrowed {
    /// sqlx pings a connection that it gets back, with no time limit, so one that has gone silent
    /// would keep its place in the pool for ever.
    fn drop(&mut self) {
        let Some(mut connection) = self.connection.take() else { return };
        connection.close_on_drop();
        if self.is_spent {
            return;
        }
        let is_in_transaction = self.is_in_transaction;
        let give_back = async move {
            if is_in_transaction {
                sqlx::raw_sql("ROLLBACK").execute(&mut *connection).await?;
            }
            connection.return_to_pool().await;
            Ok::<(), sqlx::Error>(())
        };
        tokio::spawn(tokio::time::timeout(self.patience, give_back));
    }
}
