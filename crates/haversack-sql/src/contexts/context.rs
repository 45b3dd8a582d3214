//! A prepared context.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use haversack::{Context, Provides};
use haversack_grammar::Definition;
use haversack_wire::Result;
use serde_json::Value as Json;

use super::arguments::only_declared;
use super::engine::{Engine, Request};
use super::evidence::Evidence;
use super::model::ReadModel;
use super::reading::{Fields, Reading};
use super::search::IndexProgress;

/// A context that has been checked against its database, and is ready to read. Cheap to clone.
///
/// It holds no `SESSION` value, so one serves every tenant. `T` is the struct under
/// [`agent_context`](crate::agent_context), or [`Fields`] for a statement that is loaded at run time.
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

    /// The bundle with this id, or `None` if there is none or it was made with other bindings.
    pub async fn evidence(&self, deps: &T::Deps, id: &str) -> Result<Option<Evidence>> {
        let Engine { database, guard, .. } = &*self.engine;
        database.timed(Evidence::load(database, guard, &T::trusted(deps), id)).await
    }

    /// Builds the index of each `SEARCH` step for all tenants, or catches up with what has changed.
    ///
    /// It reads every row and embeds only the changed ones. Work is committed as it goes, so a call
    /// that fails or is dropped is continued by the next.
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

    /// Deletes the steps' indexes, as after a move to another embedder. Contexts that search the
    /// same column in the same way share them.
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
        let (name, version) = (self.definition().name(), self.definition().version());
        f.debug_struct("AgentContext")
            .field("name", &name)
            .field("version", &version)
            .finish_non_exhaustive()
    }
}
