//! The start-up check of a context, and its options.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use haversack_wire::{BoxFuture, Embedder, Error, ErrorKind, Result};

use super::context::AgentContext;
use super::engine::{Engine, Options};
use super::model::ReadModel;
use super::proposal;
use super::reading::Fields;
use super::search::Indexing;
use super::statement::Statement;
use crate::database::{DEFAULT_TIMEOUT, Database};

const SMALLEST_CHUNK: usize = 64;

/// Await it to check a context's tables and columns against the database. The error names all
/// that is missing, and each table that a `BIND` does not reach, with the line to write.
///
/// A `BIND` reaches a table by a column of its name, by a `FILTER` or a `LOOKUP` on its `SESSION`
/// value, or by `MAP`. `WAIVE` excuses a table, and `SHARED` a searched one in a step that no `SESSION`
/// value constrains; neither lifts a constraint. A `ROOT` that another `BIND` reaches is excused from
/// the one named `principal`, so to keep its rows to their user, give it a column of that name or a
/// `MAP`.
///
/// It also creates haversack's own tables if they are missing, and registers a statement that has a
/// `VERSION` in the [`Catalog`](super::Catalog).
///
/// # Roles on Postgres
///
/// Prepare once as a role that owns haversack's tables and that no policy restricts. The role that serves
/// requests then needs:
///
/// | to | grant |
/// |---|---|
/// | read | `SELECT` on the columns that the statement uses, the searched tables' keys and haversack's tables |
/// | store evidence and proposals | `INSERT` on their tables |
/// | review | `UPDATE` on the table of proposals, and on the proposed columns |
///
/// A policy does not hold for a superuser, nor for the table's owner without `FORCE ROW LEVEL SECURITY`.
#[must_use = "nothing is prepared until this is awaited"]
pub struct Prepare<T> {
    database: Database,
    statement: Statement,
    options: Options,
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
            options: Options {
                indexing: Indexing { embedder: None, chunk_bytes: 1000 },
                max_query_bytes: 64 * 1024,
                mappings: Vec::new(),
                settings: Vec::new(),
            },
            model: PhantomData,
        }
        .timeout(DEFAULT_TIMEOUT)
    }

    /// Adds `MAP` and `WAIVE` clauses that are not in the statement, so that a version which is
    /// already registered fits the database. Its digest stays, and its records still open.
    ///
    /// ```no_run
    /// # use haversack_sql::contexts::{AgentContext, Catalog};
    /// # async fn run(database: haversack_sql::Database) -> haversack::Result<()> {
    /// let version = Catalog::open(&database).await?.pinned("support.ticket", 1).await?;
    /// let tickets = AgentContext::prepare(&database, version)
    ///     .mappings("MAP tenant_id TO notes.org_id WAIVE principal FOR help")
    ///     .await?;
    /// # Ok(()) }
    /// ```
    pub fn mappings(mut self, clauses: impl Into<String>) -> Self {
        self.options.mappings.push(clauses.into());
        self
    }

    /// On Postgres, sets `name` to the value of the `SESSION` key in each transaction, for the
    /// row-level security policies that you have: `.setting("app.current_tenant", "tenant_id")`.
    ///
    /// Each `BIND` is set as `haversack.<name>` and each `FILTER` as `haversack.<key>` in any case.
    pub fn setting(mut self, name: impl Into<String>, key: impl Into<String>) -> Self {
        self.options.settings.push((name.into(), key.into()));
        self
    }

    /// Searches by meaning as well as by keyword. On Postgres this needs pgvector.
    ///
    /// Vectors are scanned exactly, so a search takes time in proportion to the tenant's own rows.
    pub fn embedder(mut self, embedder: impl Embedder) -> Self {
        self.options.indexing.embedder = Some(Arc::new(embedder));
        self
    }

    /// Sets the size of the longest chunk: at least 64, and 1,000 by default.
    pub fn chunk_bytes(mut self, bytes: usize) -> Self {
        self.options.indexing.chunk_bytes = bytes;
        self
    }

    /// Sets the size of the longest search text that is accepted. The default is 64 KiB.
    ///
    /// The embedder is given all of it. The keyword ranking uses 64 distinct words: up to 32 from
    /// codes (terms with a digit or `_`) wherever they stand, then the earliest.
    pub fn max_query_bytes(mut self, bytes: usize) -> Self {
        self.options.max_query_bytes = bytes;
        self
    }

    /// Sets how long the database may take over one operation: preparing, a read, a proposal, a
    /// review, or one step of indexing. The default is 60 seconds.
    ///
    /// The embedder's time is not counted. A database that is away, silent or locked gives an
    /// `ErrorKind::Store`, and the same context works again when it is back. Postgres cancels the
    /// statement half a second later, which frees its connection, unless you have set a
    /// `statement_timeout`.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.database = self.database.with_timeout(timeout, "Prepare::timeout");
        self
    }
}

impl<T: ReadModel> IntoFuture for Prepare<T> {
    type Output = Result<AgentContext<T>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { database, statement, options, .. } = self;
        Box::pin(async move {
            if options.indexing.chunk_bytes < SMALLEST_CHUNK {
                return Err(Error::new(
                    ErrorKind::Config,
                    format!("`chunk_bytes` must be at least {SMALLEST_CHUNK}"),
                ));
            }
            let definition = statement.into_definition()?;
            let prepare = Engine::prepare(database.clone(), definition, options);
            let work = async {
                let engine = prepare.await?;
                database.migrate(&proposal::MIGRATIONS).await?;
                super::keys::note(&database, &engine.definition).await;
                Ok(engine)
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
