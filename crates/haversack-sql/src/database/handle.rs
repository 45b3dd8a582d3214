//! The public handle on a database.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack_wire::{Error, ErrorKind, Result};

use super::dialect::Dialect;
use super::error::{bad_url, is_pool_timeout};
use super::timeout::{DEFAULT_TIMEOUT, Timeout, patience};
use super::transaction::{Pool, Transaction};
use super::value::Row;

/// Postgres cuts names at 63 bytes, and the longest of ours must still fit.
const LONGEST_PREFIX: usize = 30;

/// A pool of connections to SQLite or Postgres. Clones share the pool.
///
/// Connect by URL. With the feature `sqlx-0-9`, `Database::from` also takes the application's own
/// `SqlitePool` or `PgPool`. A pooler in transaction mode, such as PgBouncer, needs no setting.
///
/// ```
/// use haversack_sql::{Database, SqlStore};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let database = Database::connect("sqlite::memory:").await?.with_table_prefix("chat_")?;
/// let store = SqlStore::new(&database).await?;
/// # Ok(()) }
/// ```
///
/// # Where the tables are on Postgres
///
/// haversack uses its tables in whichever schema of the `search_path` has them, and needs no right
/// to create any once they are there. If none has, it makes them in the first schema.
///
/// So each tenant or test gets its own set in a schema that its path names, or that is named after
/// its role. Where it could be a mistake to share a set or to start another, opening fails, and the
/// error says how to do either:
///
/// - `public` has a set, and the path starts with another schema in which the role could make one,
///   and which is not named after it.
/// - A set is off the path, and one of the two would be in `public`, or only one in a role's schema.
#[derive(Clone)]
pub struct Database {
    pool: Pool,
    prefix: Arc<str>,
    timeout: Timeout,
}

impl Database {
    /// Connects to `sqlite:PATH`, `sqlite::memory:` or `postgres://…`.
    ///
    /// A SQLite file is created if it is missing, and is put in write-ahead-log mode so that
    /// several processes can share it.
    ///
    /// One try waits at most 30 seconds for SQLite's lock, and 10 for a connection to Postgres. There, a
    /// statement outside a transaction that has timed out goes on running on the server, unless the role or
    /// the database has a `statement_timeout`.
    pub async fn connect(url: &str) -> Result<Self> {
        let url = url.trim();
        let scheme = url.split_once(':').map(|(scheme, _)| scheme);
        match scheme {
            #[cfg(feature = "sqlite")]
            Some("sqlite") => Ok(Self::new(Pool::Sqlite(super::sqlite::connect(url).await?))),
            #[cfg(not(feature = "sqlite"))]
            Some("sqlite") => Err(bad_url("haversack-sql was built without its `sqlite` feature")),
            #[cfg(feature = "postgres")]
            Some("postgres" | "postgresql") => {
                Ok(Self::new(Pool::Postgres(super::postgres::connect(url).await?)))
            }
            #[cfg(not(feature = "postgres"))]
            Some("postgres" | "postgresql") => {
                Err(bad_url("haversack-sql was built without its `postgres` feature"))
            }
            _ if url.is_empty() => Err(bad_url("it is empty")),
            _ => Err(bad_url("it names neither SQLite nor Postgres")),
        }
    }

    /// Starts the name of every table that haversack creates with `prefix`, not `haversack_`.
    ///
    /// A prefix is up to 30 lower-case letters, digits and underscores, and starts with a letter.
    pub fn with_table_prefix(mut self, prefix: &str) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        let starts_well = prefix.starts_with(|c: char| c.is_ascii_lowercase());
        if !starts_well || prefix.len() > LONGEST_PREFIX || !prefix.chars().all(allowed) {
            let message = format!(
                "{prefix:?} cannot be a table prefix; use up to {LONGEST_PREFIX} lower-case \
                 letters, digits and underscores, starting with a letter"
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        self.prefix = prefix.into();
        Ok(self)
    }

    /// Waits for the connections in use, and closes the pool for every clone.
    pub async fn close(&self) {
        self.pool.close().await;
    }

    fn new(pool: Pool) -> Self {
        let timeout = Timeout { limit: DEFAULT_TIMEOUT, option: None };
        Self { pool, prefix: "haversack_".into(), timeout }
    }

    /// Sets the limit of [`Self::timed`] for this handle, in the name of the public `option`.
    pub(crate) fn with_timeout(mut self, limit: Duration, option: &'static str) -> Self {
        self.pool.set_patience(patience(limit));
        Self { timeout: Timeout { limit, option: Some(option) }, ..self }
    }

    /// Fails `operation` if it takes too long. Dropping it rolls back what it has not committed.
    pub(crate) fn timed<T>(
        &self,
        operation: impl Future<Output = Result<T>>,
    ) -> impl Future<Output = Result<T>> {
        // Boxed, since each layer of `async` would otherwise hold its own copy of a large future.
        let operation = Box::pin(operation);
        async move {
            let ended = tokio::time::timeout(self.timeout.limit, operation).await.ok();
            if ended.as_ref().is_none_or(|ended| ended.as_ref().is_err_and(is_pool_timeout)) {
                self.pool.discard_idle();
            }
            ended.unwrap_or_else(|| Err(self.timeout.error()))
        }
    }

    pub(super) fn time_limit(&self) -> Duration {
        self.timeout.limit
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self.pool {
            #[cfg(feature = "sqlite")]
            Pool::Sqlite(_) => Dialect::Sqlite,
            #[cfg(feature = "postgres")]
            Pool::Postgres(_) => Dialect::Postgres,
        }
    }

    pub(crate) fn prefix(&self) -> &str {
        &self.prefix
    }

    /// Fills in `{prefix}`, `{bytes}` (the type), `{serial}` (a generated primary key), `{now}`
    /// (the database's clock, in milliseconds since 1970) and `{for_update}`.
    pub(crate) fn sql(&self, template: &str) -> String {
        self.dialect().expand(template, &self.prefix)
    }

    /// For single statements, each its own transaction.
    pub(crate) fn pool(&self) -> &Pool {
        &self.pool
    }

    /// Begins a transaction that sees one snapshot. End it by dropping it: Postgres refuses a
    /// write in it, and SQLite then rolls one back.
    pub(crate) async fn read(&self) -> Result<Transaction> {
        self.read_within(self.timeout.limit, "").await
    }

    /// Postgres ends it after a silence of `limit`: the snapshot and the locks of a connection that
    /// was given up would hold back vacuuming and migrations. It also runs `script` in the same exchange.
    pub(crate) async fn read_within(&self, limit: Duration, script: &str) -> Result<Transaction> {
        let on_postgres = format!(
            "{}; SET LOCAL idle_in_transaction_session_timeout = {}; {script}",
            begin_on_postgres("REPEATABLE READ READ ONLY", limit),
            millis_after(limit),
        );
        Ok(self.pool.begin(self.dialect().pick("BEGIN", &on_postgres)).await?.0)
    }

    /// Begins a transaction that writes. SQLite takes its lock at once, since it cannot wait for
    /// it once the transaction has read.
    pub(crate) async fn write(&self) -> Result<Transaction> {
        Ok(self.write_within(self.timeout.limit, "").await?.0)
    }

    /// Like [`Self::write`], for a transaction that waits on nothing but the database. Postgres
    /// ends it if this process falls silent, so that a machine that vanishes keeps no locks.
    pub(crate) async fn write_briefly(&self) -> Result<Transaction> {
        let setting = "SET LOCAL idle_in_transaction_session_timeout = '30s'";
        Ok(self.write_within(self.timeout.limit, setting).await?.0)
    }

    /// On Postgres, also runs `script` in the same exchange, and gives the last row.
    pub(crate) async fn write_within(
        &self,
        limit: Duration,
        script: &str,
    ) -> Result<(Transaction, Option<Row>)> {
        let on_postgres = format!("{}; {script}", begin_on_postgres("READ COMMITTED", limit));
        self.pool.begin(self.dialect().pick("BEGIN IMMEDIATE", &on_postgres)).await
    }

    /// Whether pgvector's type is on the search path. Creating the extension is the owner's choice.
    pub(crate) async fn has_pgvector(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM pg_extension \
                   WHERE extname = 'vector' AND to_regtype('vector') IS NOT NULL";
        Ok(self.dialect() == Dialect::Postgres
            && self.pool.fetch_optional(sql, &[]).await?.is_some())
    }
}

/// A statement that we have given up on after `limit` would go on waiting, with its locks and its
/// connection. A timeout that the application has set stays.
fn begin_on_postgres(level: &str, limit: Duration) -> String {
    let millis = millis_after(limit);
    format!(
        "BEGIN ISOLATION LEVEL {level}; SELECT set_config('statement_timeout', '{millis}', true) \
         WHERE current_setting('statement_timeout') = '0'"
    )
}

/// For the server, a little later than we give up ourselves.
fn millis_after(limit: Duration) -> u128 {
    (limit.as_millis() + 500).min(i32::MAX as u128)
}

#[cfg(all(feature = "sqlite", feature = "sqlx-0-9"))]
impl From<sqlx::SqlitePool> for Database {
    fn from(pool: sqlx::SqlitePool) -> Self {
        Self::new(Pool::Sqlite(pool))
    }
}

#[cfg(all(feature = "postgres", feature = "sqlx-0-9"))]
impl From<sqlx::PgPool> for Database {
    fn from(pool: sqlx::PgPool) -> Self {
        Self::new(Pool::Postgres(super::connections::Connections::new(pool)))
    }
}

impl From<&Database> for Database {
    fn from(database: &Database) -> Self {
        database.clone()
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Database")
            .field("dialect", &self.dialect())
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}
