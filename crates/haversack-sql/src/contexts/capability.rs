//! What callers are given in place of a database: a named use of one context.

use std::fmt;

use haversack::{Arguments, Content, Context, Provides, Tool, ToolDefinition, ToolError};
use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result, Schema};
use serde_json::{Map, Value as Json, json};

use super::arguments::only_declared;
use super::context::AgentContext;
use super::engine::Request;
use super::model::ReadModel;
use super::proposal::{Proposal, ProposalStatus, Proposer};
use super::reading::Fields;
use super::trusted::Trusted;

const LONGEST_TOOL_NAME: usize = 64;

/// A named use of a context, which is a tool and can also be called with JSON.
///
/// An [`invoke`](Self::invoke) capability reads. A [`propose`](Self::propose) capability stores a
/// proposal, which the application then [approves](Self::approve) and [applies](Self::apply); no
/// tool does either.
pub struct Capability<T = Fields> {
    context: AgentContext<T>,
    name: String,
    description: String,
    proposer: Option<Proposer>,
}

impl<T: ReadModel> AgentContext<T> {
    /// The tool that reads this context: an INVOKE capability named after it, such as
    /// `support_ticket_context`. Its schema has the `ARG`s and nothing else.
    pub fn tool(&self) -> Capability<T> {
        let name = self.definition().name().chars().take(LONGEST_TOOL_NAME);
        let name = name.enumerate().map(|(at, c)| {
            if c.is_ascii_alphabetic() || at > 0 && c.is_ascii_digit() { c } else { '_' }
        });
        Capability::invoke(name.collect::<String>(), self)
    }
}

impl<T: ReadModel> Capability<T> {
    /// INVOKE: reads `context`.
    pub fn invoke(name: impl Into<String>, context: &AgentContext<T>) -> Self {
        let description = match T::description() {
            "" => describe(context.definition()),
            written => written.to_owned(),
        };
        Self { context: context.clone(), name: name.into(), description, proposer: None }
    }

    /// PROPOSE: asks to change `columns` of the context's `ROOT` row, and changes nothing.
    ///
    /// Its arguments are the context's `ARG`s, and an optional new value for each column. It fails
    /// if a column is missing, is part of the row's key, or holds a hidden value.
    pub fn propose(
        name: impl Into<String>,
        context: &AgentContext<T>,
        columns: &[impl AsRef<str>],
    ) -> Result<Self> {
        let name = name.into();
        let proposer = Some(Proposer::new(&context.engine, &name, columns)?);
        let row = context.definition().root().map_or("row", |root| &root.alias);
        let description = format!(
            "Proposes a change to the current {row}. Nothing changes until it is approved."
        );
        Ok(Self { context: context.clone(), name, description, proposer })
    }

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
        let proposer = self.proposer.as_mut().ok_or_else(|| only_reads(&self.name))?;
        proposer.limit(column, choices.into_iter().map(Into::into).collect())?;
        Ok(self)
    }

    /// The name, which is also the tool's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Json {
        let required = self.context.definition().arguments();
        let text =
            json!({ "type": "string", "description": "What to search for, in plain words." });
        let all = required
            .iter()
            .map(|&name| (name, text.clone()))
            .chain(self.proposer.iter().flat_map(Proposer::properties));
        let properties: Map<_, _> = all.map(|(name, schema)| (name.to_owned(), schema)).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    /// Calls it as a model would, and returns what the model would be shown.
    ///
    /// An error of the kind [`ErrorKind::InvalidInput`] is about the arguments, and is written for
    /// whoever sent them.
    pub async fn call_json<D>(&self, ctx: &Context<D>, arguments: Json) -> Result<Json>
    where
        D: ?Sized + Provides<T::Deps>,
    {
        self.serve(T::trusted(D::provide(&ctx.deps)), arguments, ctx.call_id()).await
    }

    /// The proposal with this id, or `None` if there is none or it was made with other bindings.
    pub async fn proposal(&self, deps: &T::Deps, id: &str) -> Result<Option<Proposal>> {
        self.proposer()?.get(&T::trusted(deps), id).await
    }

    /// The proposals that were made with these bindings and stand at `status`, oldest first.
    pub async fn proposals(&self, deps: &T::Deps, status: ProposalStatus) -> Result<Vec<Proposal>> {
        self.proposer()?.list(&T::trusted(deps), status).await
    }

    /// Approves a pending proposal in the name of `reviewer`. The row does not change yet.
    pub async fn approve(&self, deps: &T::Deps, id: &str, reviewer: &str) -> Result<Proposal> {
        self.proposer()?.decide(&T::trusted(deps), id, ProposalStatus::Approved, reviewer).await
    }

    /// Rejects a proposal that is pending or approved, in the name of `reviewer`.
    pub async fn reject(&self, deps: &T::Deps, id: &str, reviewer: &str) -> Result<Proposal> {
        self.proposer()?.decide(&T::trusted(deps), id, ProposalStatus::Rejected, reviewer).await
    }

    /// Writes an approved proposal to its row, once.
    ///
    /// It fails with [`ErrorKind::NotFound`] under other bindings, and with [`ErrorKind::Conflict`]
    /// if the proposal is not approved, was applied before, or any column of its row has changed.
    pub async fn apply(&self, deps: &T::Deps, id: &str) -> Result<Proposal> {
        let trusted = T::trusted(deps);
        self.proposer()?
            .apply(&trusted, id)
            .await
            .map_err(|error| trusted.redact(self.context.definition(), error))
    }

    fn proposer(&self) -> Result<&Proposer> {
        self.proposer.as_ref().ok_or_else(|| only_reads(&self.name))
    }

    async fn serve(
        &self,
        trusted: Trusted,
        arguments: Json,
        call_id: Option<&str>,
    ) -> Result<Json> {
        let definition = self.context.definition();
        let mut declared = definition.arguments();
        declared.extend(self.proposer.iter().flat_map(Proposer::properties).map(|(name, _)| name));
        let request = Request { trusted, arguments: only_declared(arguments, &declared)?, call_id };
        match &self.proposer {
            Some(proposer) => proposer
                .propose(&request)
                .await
                .map_err(|error| request.trusted.redact(definition, error)),
            None => {
                let outcome = self.context.engine.read(&request).await?;
                // The struct's types hold for what a model is shown, too.
                outcome.fields.as_ref().map(T::from_fields).transpose()?;
                Ok(outcome.to_json())
            }
        }
    }
}

impl<T: ReadModel, D: ?Sized + Provides<T::Deps, T>> Tool<D> for Capability<T> {
    fn definition(&self) -> ToolDefinition {
        let schema =
            Schema::new(self.schema()).expect("a flat object of plain types is a valid schema");
        ToolDefinition::new(&self.name, &self.description, schema).with_idempotent(true)
    }

    async fn call(&self, ctx: Context<D>, arguments: Arguments) -> Result<Content, ToolError> {
        match self
            .serve(T::trusted(D::provide(&ctx.deps)), arguments.into_value(), ctx.call_id())
            .await
        {
            Ok(shown) => Ok(shown.to_string().into()),
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                Err(ToolError::new(error.message()))
            }
            // A missing SESSION value or index: no model can work around it.
            Err(error) if error.kind() == ErrorKind::Config => Err(ToolError::fatal(error)),
            Err(error) => Err(error.into()),
        }
    }
}

fn describe(definition: &Definition) -> String {
    let row = definition.root().filter(|root| !root.slots.is_empty()).map(|root| {
        let slots: Vec<_> = root.slots.iter().map(|slot| slot.name.as_str()).collect();
        format!("Reads the current {}: {}.", root.alias, slots.join(", "))
    });
    let searches = definition
        .searches()
        .iter()
        .map(|search| format!("Searches {} for `{}`.", search.name, search.argument));
    row.into_iter().chain(searches).collect::<Vec<_>>().join(" ")
}

fn only_reads(name: &str) -> Error {
    Error::new(
        ErrorKind::Config,
        format!("capability `{name}` only reads; proposals need `Capability::propose`"),
    )
}

impl<T> Clone for Capability<T> {
    fn clone(&self) -> Self {
        let Self { context, name, description, proposer } = self;
        Self {
            context: context.clone(),
            name: name.clone(),
            description: description.clone(),
            proposer: proposer.clone(),
        }
    }
}

impl<T> fmt::Debug for Capability<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capability")
            .field("name", &self.name)
            .field("context", &self.context)
            .finish_non_exhaustive()
    }
}
