//! What callers are given in place of a database: a named use of one context.

use std::fmt;

use haversack::{Arguments, Content, Context, Provides, Tool, ToolDefinition, ToolError};
use haversack_grammar::{Definition, Source};
use haversack_wire::Result;
use serde_json::Value as Json;

use super::arguments::only_declared;
use super::context::AgentContext;
use super::engine::Request;
use super::model::ReadModel;
use super::reading::Fields;
use super::tool;
use super::trusted::Trusted;

const LONGEST_TOOL_NAME: usize = 64;

/// A named use of a context, which is a tool and can also be called with JSON.
///
/// This one reads; [`AgentContext`] has an example. [`Capability::propose`] declares the other kind, a
/// [`ProposeCapability`](super::ProposeCapability).
pub struct Capability<T = Fields> {
    context: AgentContext<T>,
    name: String,
    description: String,
}

impl<T: ReadModel> AgentContext<T> {
    /// The tool that reads this context: an INVOKE capability named after it, such as `support_ticket`
    /// for `support.ticket`. Its schema has the `ARG`s and nothing else.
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
        Self { context: context.clone(), name: name.into(), description }
    }

    /// Sets what a model is told about the tool.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// The name, which is also the tool's.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Json {
        tool::schema(self.context.definition(), [])
    }

    /// Calls it as a model would, and returns what the model would be shown.
    ///
    /// An error of the kind `ErrorKind::InvalidInput` is about the arguments, and is written for
    /// whoever sent them.
    pub async fn call_json<D>(&self, ctx: &Context<D>, arguments: Json) -> Result<Json>
    where
        D: ?Sized + Provides<T::Deps>,
    {
        self.serve(T::trusted(D::provide(&ctx.deps)), arguments, ctx.call_id()).await
    }

    async fn serve(
        &self,
        trusted: Trusted,
        arguments: Json,
        call_id: Option<&str>,
    ) -> Result<Json> {
        let arguments = only_declared(arguments, &self.context.definition().arguments())?;
        let outcome = self.context.engine.read(&Request { trusted, arguments, call_id }).await?;
        // The struct's types hold for what a model is shown, too.
        outcome.fields.as_ref().map(T::from_fields).transpose()?;
        Ok(outcome.to_json())
    }
}

impl<T: ReadModel, D: ?Sized + Provides<T::Deps, T>> Tool<D> for Capability<T> {
    fn definition(&self) -> ToolDefinition {
        tool::definition(&self.name, &self.description, self.schema())
    }

    async fn call(&self, ctx: Context<D>, arguments: Arguments) -> Result<Content, ToolError> {
        let trusted = T::trusted(D::provide(&ctx.deps));
        tool::output(self.serve(trusted, arguments.into_value(), ctx.call_id()).await)
    }
}

fn describe(definition: &Definition) -> String {
    let slots = |source: &Source| {
        source.slots.iter().map(|slot| slot.name.as_str()).collect::<Vec<_>>().join(", ")
    };
    let root = definition.root().map(|root| &root.source).filter(|root| !root.slots.is_empty());
    let row = root.map(|root| format!("Reads the current {}: {}.", root.alias, slots(root)));
    let rows = definition.rows().iter().map(|rows| &rows.source);
    let rows = rows.map(|rows| format!("Lists its {}: {}.", rows.alias, slots(rows)));
    let searches = definition.searches().iter();
    let searches = searches
        .map(|search| format!("Searches {} for `{}`.", search.source.alias, search.argument));
    row.into_iter().chain(rows).chain(searches).collect::<Vec<_>>().join(" ")
}

impl<T> Clone for Capability<T> {
    fn clone(&self) -> Self {
        let Self { context, name, description } = self;
        Self { context: context.clone(), name: name.clone(), description: description.clone() }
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
