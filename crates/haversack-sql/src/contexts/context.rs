//! A prepared context.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use haversack::{Context, Provides};
use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result};
use serde::Serialize;
use serde_json::Value as Json;

use super::arguments::only_declared;
use super::engine::{Engine, Request};
use super::evidence::Evidence;
use super::model::ReadModel;
use super::reading::{Fields, Reading};
use super::record::Access;
use super::search::IndexProgress;

/// A context that has been checked against its database, and is ready to read. Cheap to clone.
///
/// It holds no `SESSION` value, so one serves every tenant. `T` is the struct under
/// [`agent_context`](crate::agent_context), or [`Fields`] for a statement that is loaded at run time.
///
/// ```
/// use haversack::{Context, serde_json::json};
/// use haversack_sql::contexts::{AgentContext, Trusted};
///
/// # #[cfg(not(feature = "sqlx-0-9"))] fn main() {}
/// # #[cfg(feature = "sqlx-0-9")] #[tokio::main] async fn main() -> Result<(), haversack::BoxError> {
/// # let pool = sqlx::sqlite::SqlitePoolOptions::new().max_connections(1).connect("sqlite::memory:").await?;
/// # sqlx::raw_sql("
/// #     CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant_id TEXT, subject TEXT);
/// #     INSERT INTO tickets VALUES (7, 'north', 'Late parcel');
/// # ").execute(&pool).await?;
/// let tickets = AgentContext::prepare(pool, "
///     CREATE AGENT CONTEXT support.ticket
///     ROOT tickets AS ticket LOOKUP ticket.id = SESSION ticket_id
///     BIND tenant_id FROM SESSION tenant_id
///     OUTPUT SLOTS subject AS ticket.subject;").await?;
///
/// let of = |tenant: &str| Context::new(Trusted::new().with("tenant_id", tenant).with("ticket_id", 7));
/// assert!(tickets.load(&of("north"), json!({})).await?.found().is_some());
/// assert!(tickets.load(&of("south"), json!({})).await?.found().is_none());
///
/// // As a model would call it.
/// let shown = tickets.tool().call_json(&of("north"), json!({})).await?;
/// assert!(shown.to_string().contains("Late parcel"));
/// # Ok(()) }
/// ```
pub struct AgentContext<T = Fields> {
    pub(super) engine: Arc<Engine>,
    pub(super) model: PhantomData<fn() -> T>,
}

impl<T: ReadModel> AgentContext<T> {
    /// Reads with the `SESSION` values of `ctx.deps`, and a JSON object that has each `ARG`.
    ///
    /// Inside a tool, the evidence names the tool call. A struct's own `load` function calls this
    /// with arguments that the compiler has checked.
    pub async fn load<D>(&self, ctx: &Context<D>, arguments: Json) -> Result<Reading<T>>
    where
        D: ?Sized + Provides<T::Deps>,
    {
        let arguments = only_declared(arguments, &self.definition().arguments())?;
        let request = Request {
            trusted: T::trusted(D::provide(&ctx.deps)),
            arguments,
            call_id: ctx.call_id(),
        };
        let outcome = self.engine.read(&request).await?;
        Ok(Reading { value: outcome.fields.as_ref().map(T::from_fields).transpose()?, outcome })
    }

    /// The bundle with this id, or `None` if there is none or it was made with other `SESSION`
    /// values, those of `LOOKUP` included.
    pub async fn evidence(&self, deps: &T::Deps, id: &str) -> Result<Option<Evidence>> {
        let access = Access::Maker(T::trusted(deps));
        self.engine.run(access.trusted(), Evidence::load(&self.engine, &access, id)).await
    }

    /// Builds the index of each `SEARCH` step for all tenants, or catches up with what has changed.
    ///
    /// It reads every row and embeds only the changed ones. Work is committed as it goes, so a call
    /// that fails or is dropped is continued by the next. Searching before a call has finished is an
    /// error.
    ///
    /// A searched table needs a primary key, an `id` column or a unique index. Rows that share an
    /// `id`, as a view's may, are all found. A key that is NULL or not UTF-8 is an error.
    ///
    /// Under row-level security it needs a role that no policy holds for, and fails otherwise.
    pub async fn index(&self) -> Result<Vec<IndexProgress>> {
        self.index_with_progress(|_| {}).await
    }

    /// Like [`Self::index`], and calls `report` after every few hundred rows.
    pub async fn index_with_progress(
        &self,
        mut report: impl FnMut(&IndexProgress) + Send,
    ) -> Result<Vec<IndexProgress>> {
        let mut finished = Vec::new();
        for step in &self.engine.steps {
            finished.push(step.catch_up(&mut report).await?);
        }
        Ok(finished)
    }

    /// Does for one row of `table` what [`Self::index`] does for all, in time that does not grow
    /// with the table. Call it once you have committed the row's insert, update or delete.
    ///
    /// `key` is the row's primary key: a value or, for several columns, a tuple in their order. For
    /// a view it is `id`, then each column that a `SESSION` value constrains, by name. After a change
    /// to a joined table that moves rows to another tenant, call [`Self::index`].
    ///
    /// ```no_run
    /// # async fn run(help: haversack_sql::contexts::AgentContext) -> haversack::Result<()> {
    /// help.index_row("articles", 42).await?;
    /// help.index_row("pages", ("north", "refunds")).await?;
    /// # Ok(()) }
    /// ```
    pub fn index_row(
        &self,
        table: &str,
        key: impl Serialize,
    ) -> impl Future<Output = Result<()>> + Send {
        let key = serde_json::to_value(key).unwrap_or_default();
        let engine = &self.engine;
        async move {
            let steps: Vec<_> = engine.steps.iter().filter(|step| step.searches(table)).collect();
            if steps.is_empty() {
                let context = engine.definition.name();
                let message = format!("context `{context}` has no SEARCH of a table `{table}`");
                return Err(Error::new(ErrorKind::Config, message));
            }
            for step in steps {
                step.catch_up_row(&key).await?;
            }
            Ok(())
        }
    }

    /// Deletes the steps' indexes, as after a move to another embedder.
    ///
    /// Steps share an index, across contexts, if they have the same tables, column, conditions,
    /// `SESSION` keys, embedder and chunk size. After a change to any of these, index the new
    /// context, and call this on the old one if no other uses its indexes.
    pub async fn drop_index(&self) -> Result<()> {
        for step in &self.engine.steps {
            step.drop_index().await?;
        }
        Ok(())
    }
}

impl<T> AgentContext<T> {
    /// The statement.
    pub fn definition(&self) -> &Definition {
        &self.engine.definition
    }

    /// A SHA-256 digest, in hex, of the statement's [meaning](Definition::meaning).
    pub fn digest(&self) -> &str {
        &self.engine.digest
    }
}

impl<T> Clone for AgentContext<T> {
    fn clone(&self) -> Self {
        Self { engine: self.engine.clone(), model: PhantomData }
    }
}

impl<T> fmt::Debug for AgentContext<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AgentContext")
            .field("name", &self.definition().name())
            .field("version", &self.definition().version())
            .finish_non_exhaustive()
    }
}
