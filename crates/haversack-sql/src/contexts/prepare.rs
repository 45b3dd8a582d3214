//! The start-up check of a context, and its options.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use haversack_wire::{BoxFuture, Embedder, Error, ErrorKind, Result};

use super::context::AgentContext;
use super::engine::Engine;
use super::model::ReadModel;
use super::proposal;
use super::reading::Fields;
use super::search::Indexing;
use super::statement::Statement;
use crate::database::{DEFAULT_TIMEOUT, Database};

const SMALLEST_CHUNK: usize = 64;

/// Await it to check a context's tables and columns against the database. The error names all
/// that is missing.
///
/// It also creates haversack's own tables if they are missing, and registers a statement that has a
/// `VERSION` in the [`Catalog`](super::Catalog).
#[must_use = "nothing is prepared until this is awaited"]
pub struct Prepare<T> {
    database: Database,
    statement: Statement,
    indexing: Indexing,
    max_query_bytes: usize,
    model: PhantomData<fn() -> T>,
}

impl AgentContext {
    /// Prepares a statement that is loaded at run time. Its deps are a [`Trusted`](super::Trusted).
    pub fn prepare(
        database: impl Into<Database>,
        statement: impl Into<Statement>,
    ) -> Prepare<Fields> {
        Prepare::new(database, statement)
    }
}

impl<T: ReadModel> Prepare<T> {
    /// Prepares any statement for `T`, such as a version that is pinned in the catalog.
    pub fn new(database: impl Into<Database>, statement: impl Into<Statement>) -> Self {
        Self {
            database: database.into(),
            statement: statement.into(),
            indexing: Indexing { embedder: None, chunk_bytes: 1000 },
            max_query_bytes: 64 * 1024,
            model: PhantomData,
        }
        .timeout(DEFAULT_TIMEOUT)
    }

    /// Searches by meaning as well as by keyword. On Postgres this needs pgvector.
    pub fn embedder(mut self, embedder: impl Embedder) -> Self {
        self.indexing.embedder = Some(Arc::new(embedder));
        self
    }

    /// Sets the size of the longest chunk: at least 64, and 1,000 by default.
    pub fn chunk_bytes(mut self, bytes: usize) -> Self {
        self.indexing.chunk_bytes = bytes;
        self
    }

    /// Sets the size of the longest search text that is accepted. The default is 64 KiB.
    pub fn max_query_bytes(mut self, bytes: usize) -> Self {
        self.max_query_bytes = bytes;
        self
    }

    /// Sets how long the database may take over one operation: preparing, a read, a proposal, a
    /// review, or one step of indexing. The default is 60 seconds.
    ///
    /// The embedder's time is not counted.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.database = self.database.with_timeout(timeout, "Prepare::timeout");
        self
    }
}

impl<T: ReadModel> IntoFuture for Prepare<T> {
    type Output = Result<AgentContext<T>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { database, statement, indexing, max_query_bytes, .. } = self;
        Box::pin(async move {
            if indexing.chunk_bytes < SMALLEST_CHUNK {
                return Err(Error::new(
                    ErrorKind::Config,
                    format!("`chunk_bytes` must be at least {SMALLEST_CHUNK}"),
                ));
            }
            let definition = statement.into_definition()?;
            let prepare = Engine::prepare(database.clone(), definition, indexing, max_query_bytes);
            let work = async {
                let engine = prepare.await?;
                database.migrate(&proposal::MIGRATIONS).await.map(|()| engine)
            };
            let engine = database.timed(work).await?;
            Ok(AgentContext { engine: Arc::new(engine), model: PhantomData })
        })
    }
}

impl<T> fmt::Debug for Prepare<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prepare").field("statement", &self.statement).finish_non_exhaustive()
    }
}
