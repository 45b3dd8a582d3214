//! The public store, and the time limit on each of its operations.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use haversack::store::{Artifact, ArtifactInfo, Commit, Journal, SessionId, SessionInfo};
use haversack::store::{Memory, MemoryMatches, MemoryQuery, Owner, Store};
use haversack_wire::{BoxFuture, Result};
use tokio::sync::Mutex;

use super::schema;
use super::tables::Tables;
use crate::database::{DEFAULT_TIMEOUT, Database, Dialect};

/// A [`Store`] on SQLite or Postgres. Clones share the connections.
///
/// ```no_run
/// # async fn example() -> haversack::Result<()> {
/// use haversack::Sessions;
/// use haversack_sql::SqlStore;
///
/// let sessions = Sessions::new(SqlStore::connect("sqlite:sessions.db").await?);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct SqlStore {
    tables: Tables,
    /// SQLite has one writer, and makes the others sleep and try again. A queue is fair and faster.
    /// Writes that may wait on an object store stay out of it.
    write_queue: Option<Arc<Mutex<()>>>,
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
        database.timed(schema::migrate(&database)).await?;
        let has_pgvector = database.timed(database.has_pgvector()).await?;
        let write_queue = (database.dialect() == Dialect::Sqlite).then(Arc::default);
        let tables = Tables { database, has_pgvector, objects: None };
        Ok(Self { tables, write_queue }.with_timeout(DEFAULT_TIMEOUT))
    }

    /// Sets how long one operation may take before it fails: 60 seconds unless set.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.tables.database = self.tables.database.with_timeout(timeout, "SqlStore::with_timeout");
        self
    }

    /// Keeps the bytes of artifacts saved from now on in an object store, such as a folder or an
    /// S3 bucket. Their names and versions stay in the database.
    #[cfg(feature = "object-store-0-14")]
    #[must_use]
    pub fn with_object_store_0_14(mut self, objects: impl object_store::ObjectStore) -> Self {
        self.tables.objects = Some(super::objects::Objects(Arc::new(objects)));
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

    fn timed<'a, T: 'a>(
        &'a self,
        operation: impl Future<Output = Result<T>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>> {
        Box::pin(self.tables.database.timed(operation))
    }

    fn queued<'a, T: 'a>(
        &'a self,
        write: impl Future<Output = Result<T>> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>> {
        self.timed(async move {
            let _turn = match &self.write_queue {
                Some(queue) => Some(queue.lock().await),
                None => None,
            };
            write.await
        })
    }
}

impl Store for SqlStore {
    fn load<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Journal>> {
        self.timed(self.tables.load(session))
    }

    fn commit<'a>(&'a self, session: &'a SessionId, commit: Commit) -> BoxFuture<'a, Result<u64>> {
        self.queued(self.tables.commit(session, commit))
    }

    fn list_sessions<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>> {
        self.timed(self.tables.list_sessions(app, user))
    }

    fn delete_session<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>> {
        self.timed(self.tables.delete_session(session))
    }

    fn delete_user<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<()>> {
        self.timed(self.tables.delete_user(app, user))
    }

    fn get_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        self.timed(self.tables.get_state(owner, key))
    }

    fn list_state<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        self.timed(self.tables.list_state(owner))
    }

    fn set_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        value: Option<&'a str>,
    ) -> BoxFuture<'a, Result<()>> {
        self.queued(self.tables.set_state(owner, key, value))
    }

    fn swap_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        expected: Option<&'a str>,
        new: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.queued(self.tables.swap_state(owner, key, expected, new))
    }

    fn add_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<u64>> {
        self.queued(self.tables.add_memories(app, user, memories))
    }

    fn set_embeddings<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<()>> {
        self.queued(self.tables.set_embeddings(app, user, memories))
    }

    fn list_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Memory>>> {
        self.timed(self.tables.list_memories(app, user))
    }

    fn search_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        query: &'a MemoryQuery,
    ) -> BoxFuture<'a, Result<MemoryMatches>> {
        self.timed(self.tables.search_memories(app, user, query))
    }

    fn delete_memory<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        id: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.queued(async move { Ok(self.tables.delete_memories(app, user, Some(id)).await? > 0) })
    }

    fn delete_memories<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<u64>> {
        self.queued(self.tables.delete_memories(app, user, None))
    }

    fn save_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        mime_type: &'a str,
        bytes: Bytes,
    ) -> BoxFuture<'a, Result<u64>> {
        self.timed(self.tables.save_artifact(owner, name, mime_type, bytes))
    }

    fn load_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        version: Option<u64>,
    ) -> BoxFuture<'a, Result<Option<Artifact>>> {
        self.timed(self.tables.load_artifact(owner, name, version))
    }

    fn list_artifacts<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<ArtifactInfo>>> {
        self.timed(self.tables.list_artifacts(owner))
    }

    fn delete_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.timed(self.tables.delete_artifact(owner, name))
    }
}
