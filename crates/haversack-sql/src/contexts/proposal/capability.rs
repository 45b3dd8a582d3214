//! The capability that proposes, and the application's calls on its proposals.

use std::fmt;
use std::marker::PhantomData;

use haversack::{Arguments, Content, Context, Provides, Tool, ToolDefinition, ToolError};
use haversack_wire::Result;
use serde_json::Value as Json;

use super::proposer::Proposer;
use super::queue::ReviewerQueue;
use super::stored::{Proposal, ProposalStatus};
use crate::contexts::arguments::only_declared;
use crate::contexts::capability::Capability;
use crate::contexts::context::AgentContext;
use crate::contexts::engine::Request;
use crate::contexts::model::ReadModel;
use crate::contexts::reading::Fields;
use crate::contexts::record::Access;
use crate::contexts::tool;
use crate::contexts::trusted::Trusted;

/// What [`Capability::propose`] declares: a tool that stores a proposal, and changes nothing.
///
/// The application then [approves](Self::approve) and [applies](Self::apply) it. No tool can.
pub struct ProposeCapability<T = Fields> {
    proposer: Proposer,
    description: String,
    model: PhantomData<fn() -> T>,
}

impl<T: ReadModel> Capability<T> {
    /// PROPOSE: asks to change `columns` of the context's `ROOT` row, and changes nothing.
    ///
    /// Its arguments are the context's `ARG`s, and an optional new value for each column. Null
    /// keeps the present value, so NULL cannot be proposed. It fails if a column is missing, is part
    /// of the row's key or of an `ON`, or holds a hidden value.
    ///
    /// ```
    /// use haversack::{Context, serde_json::json};
    /// use haversack_sql::contexts::{AgentContext, Capability, ProposalStatus, Trusted};
    ///
    /// # #[cfg(not(feature = "sqlx-0-9"))] fn main() {}
    /// # #[cfg(feature = "sqlx-0-9")] #[tokio::main] async fn main() -> Result<(), haversack::BoxError> {
    /// # let pool = sqlx::sqlite::SqlitePoolOptions::new().max_connections(1).connect("sqlite::memory:").await?;
    /// # sqlx::raw_sql("
    /// #     CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant_id TEXT, status TEXT);
    /// #     INSERT INTO tickets VALUES (7, 'north', 'open');
    /// # ").execute(&pool).await?;
    /// let tickets = AgentContext::prepare(pool, "
    ///     CREATE AGENT CONTEXT support.ticket
    ///     ROOT tickets AS ticket LOOKUP ticket.id = SESSION ticket_id
    ///     BIND tenant_id FROM SESSION tenant_id
    ///     OUTPUT SLOTS status AS ticket.status;").await?;
    /// let set_status = Capability::propose("set_status", &tickets, &["status"])?;
    ///
    /// let ctx = Context::new(Trusted::new().with("tenant_id", "north").with("ticket_id", 7));
    /// set_status.call_json(&ctx, json!({"status": "solved"})).await?;
    ///
    /// let pending = set_status.proposals(&ctx.deps, ProposalStatus::Pending).await?;
    /// set_status.approve(&ctx.deps, &pending[0].id, "lead").await?;
    /// assert_eq!(set_status.apply(&ctx.deps, &pending[0].id).await?.status, ProposalStatus::Applied);
    /// # Ok(()) }
    /// ```
    pub fn propose(
        name: impl Into<String>,
        context: &AgentContext<T>,
        columns: &[impl AsRef<str>],
    ) -> Result<ProposeCapability<T>> {
        let proposer = Proposer::new(&context.engine, &name.into(), columns)?;
        let description = format!(
            "Proposes a change to the current {}. Nothing changes until it is approved.",
            proposer.lookup.root.source.alias
        );
        Ok(ProposeCapability { proposer, description, model: PhantomData })
    }
}

impl<T: ReadModel> ProposeCapability<T> {
    /// Sets what a model is told about the tool.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// Limits the values that may be proposed for one of the columns.
    pub fn with_choices(
        mut self,
        column: &str,
        choices: impl IntoIterator<Item: Into<Json>>,
    ) -> Result<Self> {
        self.proposer.limit(column, choices.into_iter().map(Into::into).collect())?;
        Ok(self)
    }

    /// The name, which is also the tool's.
    pub fn name(&self) -> &str {
        &self.proposer.name
    }

    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Json {
        tool::schema(&self.proposer.engine.definition, self.proposer.properties())
    }

    /// Calls it as a model would, like [`Capability::call_json`].
    pub async fn call_json<D>(&self, ctx: &Context<D>, arguments: Json) -> Result<Json>
    where
        D: ?Sized + Provides<T::Deps>,
    {
        self.serve(T::trusted(D::provide(&ctx.deps)), arguments, ctx.call_id()).await
    }

    /// The proposal with this id, or `None` if there is none or it was made with other `SESSION`
    /// values, those of `LOOKUP` included.
    pub async fn proposal(&self, deps: &T::Deps, id: &str) -> Result<Option<Proposal>> {
        self.proposer.get(&Self::maker(deps), id).await
    }

    /// The proposals that were made with these `SESSION` values and stand at `status`, oldest
    /// first. For a whole tenant's, see [`Self::reviewer_queue`].
    ///
    /// To list those of a version of the context that has other `SESSION` keys, declare the
    /// capability on that [pinned](crate::contexts::Catalog::pinned) version, which applying them
    /// needs too.
    pub async fn proposals(&self, deps: &T::Deps, status: ProposalStatus) -> Result<Vec<Proposal>> {
        self.proposer.list(&Self::maker(deps), status).await
    }

    /// Approves a pending proposal in the name of `reviewer`. The row does not change yet.
    pub async fn approve(&self, deps: &T::Deps, id: &str, reviewer: &str) -> Result<Proposal> {
        self.proposer.decide(&Self::maker(deps), id, ProposalStatus::Approved, reviewer).await
    }

    /// Rejects a proposal that is pending or approved, in the name of `reviewer`.
    pub async fn reject(&self, deps: &T::Deps, id: &str, reviewer: &str) -> Result<Proposal> {
        self.proposer.decide(&Self::maker(deps), id, ProposalStatus::Rejected, reviewer).await
    }

    /// Writes an approved proposal to its row, once.
    ///
    /// It fails with `ErrorKind::NotFound` under other `SESSION` values. It fails with
    /// `ErrorKind::Conflict` if the proposal is not approved, was applied before, or was made by a
    /// statement with another digest; if the row would not hold exactly the approved values; or if
    /// any column that the proposing role could read has changed, which makes the proposal `Stale`.
    ///
    /// After an `ErrorKind::Store` it may have taken effect. Call it again: that waits for the first
    /// try, and after a `Conflict` the proposal's status is final.
    pub async fn apply(&self, deps: &T::Deps, id: &str) -> Result<Proposal> {
        self.proposer.apply(&Self::maker(deps), id).await
    }

    /// The proposals of everyone who shares the values `among`, such as a tenant's id, for a person
    /// whom your application allows to review them all.
    ///
    /// `among` needs the key of every `BIND` but `principal` or, if there is no such `BIND`, of every
    /// `FILTER`. It fails if it is empty, or has a key that the statement lacks.
    ///
    /// ```no_run
    /// # use haversack_sql::contexts::{ProposalStatus, ProposeCapability, Trusted};
    /// # async fn run(set_status: ProposeCapability) -> haversack::Result<()> {
    /// let queue = set_status.reviewer_queue(Trusted::new().with("tenant_id", "north"))?;
    /// for proposal in queue.proposals(ProposalStatus::Pending).await? {
    ///     queue.approve(&proposal.id, "lead").await?;
    ///     queue.apply(&proposal.id).await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub fn reviewer_queue(&self, among: Trusted) -> Result<ReviewerQueue> {
        ReviewerQueue::new(self.proposer.clone(), among)
    }

    fn maker(deps: &T::Deps) -> Access {
        Access::Maker(T::trusted(deps))
    }

    async fn serve(
        &self,
        trusted: Trusted,
        arguments: Json,
        call_id: Option<&str>,
    ) -> Result<Json> {
        let mut declared = self.proposer.engine.definition.arguments();
        declared.extend(self.proposer.properties().map(|(name, _)| name));
        let arguments = only_declared(arguments, &declared)?;
        self.proposer.propose(&Request { trusted, arguments, call_id }).await
    }
}

impl<T: ReadModel, D: ?Sized + Provides<T::Deps, T>> Tool<D> for ProposeCapability<T> {
    fn definition(&self) -> ToolDefinition {
        tool::definition(self.name(), &self.description, self.schema())
    }

    async fn call(&self, ctx: Context<D>, arguments: Arguments) -> Result<Content, ToolError> {
        let trusted = T::trusted(D::provide(&ctx.deps));
        tool::output(self.serve(trusted, arguments.into_value(), ctx.call_id()).await)
    }
}

impl<T> Clone for ProposeCapability<T> {
    fn clone(&self) -> Self {
        let Self { proposer, description, .. } = self;
        Self { proposer: proposer.clone(), description: description.clone(), model: PhantomData }
    }
}

impl<T> fmt::Debug for ProposeCapability<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProposeCapability")
            .field("name", &self.proposer.name)
            .field("context", &self.proposer.engine.definition.name())
            .finish_non_exhaustive()
    }
}
