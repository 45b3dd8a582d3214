//! The public store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack_wire::Result;

use super::queue::Queue;
use super::receipts::Receipts;
use super::schema;
use super::tables::{Shared, Tables};
use super::watchers::Watchers;
use crate::database::{DEFAULT_TIMEOUT, Database};

/// A [`Store`](haversack::store::Store) on SQLite or Postgres. Clones share the connections.
///
/// ```
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// use haversack::Sessions;
/// use haversack_sql::SqlStore;
///
/// let sessions = Sessions::new(SqlStore::connect("sqlite::memory:").await?);
/// # Ok(()) }
/// ```
///
/// Open it once for a process: the commits that come together through one store share a
/// transaction, and so a sync. Under load, runs that are under way come first, and new ones wait.
///
/// While the database is away or a connection is silent, an operation is tried again until
/// [its timeout](Self::with_timeout). A write whose answer was lost is not made twice.
///
/// While sessions are watched, one more connection to Postgres listens for all of them. On SQLite
/// and behind a pooler, one query asks for all of them every 100 ms.
#[derive(Clone)]
pub struct SqlStore {
    pub(super) tables: Arc<Tables>,
}

impl SqlStore {
    /// Connects as [`Database::connect`] does, and creates or upgrades the tables.
    pub async fn connect(url: &str) -> Result<Self> {
        Self::new(Database::connect(url).await?).await
    }

    /// Creates or upgrades the tables in a [`Database`], or with the feature `sqlx-0-9` in the
    /// application's own pool.
    ///
    /// Any number of processes may do so at once. Tables that a newer version has changed
    /// beyond this one's use are refused.
    pub async fn new(database: impl Into<Database>) -> Result<Self> {
        let database = database.into();
        schema::migrate(&database).await?;
        let has_pgvector = database.timed(database.has_pgvector()).await?;
        let shared = Arc::new(Shared {
            queue: Queue::new(&database),
            receipts: database.timed(Receipts::left_behind(&database)).await?,
            watchers: Watchers::default(),
            shortest_lease_millis: u64::MAX.into(),
        });
        let tables = Tables { database, has_pgvector, objects: None, fence: None, shared };
        Ok(Self { tables: Arc::new(tables) }.with_timeout(DEFAULT_TIMEOUT))
    }

    /// Sets how long one operation may take, with its waits and all its tries: 60 seconds unless set.
    ///
    /// On Postgres, a first try that has no answer after an eighth of this, or 5 seconds if that is
    /// less, is made again on a new connection, and each such try gets three times as long.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        let database = self.database().clone().with_timeout(timeout, "SqlStore::with_timeout");
        Arc::make_mut(&mut self.tables).database = database;
        self
    }

    /// Keeps the bytes of artifacts saved from now on in an object store, such as a folder or an
    /// S3 bucket. Their names and versions stay in the database.
    ///
    /// Objects get random names, and artifacts that were saved earlier stay readable. Every process that
    /// shares the database needs the same object store.
    #[cfg(feature = "object-store-0-14")]
    #[must_use]
    pub fn with_object_store_0_14(mut self, objects: impl object_store::ObjectStore) -> Self {
        Arc::make_mut(&mut self.tables).objects = Some(super::objects::Objects(Arc::new(objects)));
        self
    }

    /// Whether pgvector compares the memories' vectors. Without it they are compared more slowly,
    /// with the same results.
    pub fn uses_pgvector(&self) -> bool {
        self.tables.has_pgvector
    }

    /// The database, for sharing with agent contexts or for closing.
    pub fn database(&self) -> &Database {
        &self.tables.database
    }
}

impl fmt::Debug for SqlStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlStore")
            .field("database", self.database())
            .field("objects", &self.tables.objects)
            .finish_non_exhaustive()
    }
}
