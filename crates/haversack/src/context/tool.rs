//! The trait that every tool implements.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use haversack_wire::{BoxFuture, Content, Limits, Schema, SchemaError, ToolCall};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::definition::ToolDefinition;
use super::deps::Lens;
use super::scope::Scope;
use super::tool_error::ToolError;
use super::{AnyContext, Context};

/// Something that a model can call, in a conversation whose deps are `D`.
///
/// `#[tool]` implements it for a function. By hand:
///
/// ```
/// use haversack::{Arguments, Content, Context, Schema, Tool, ToolDefinition, ToolError};
///
/// struct WhoAmI;
///
/// impl Tool<String> for WhoAmI {
///     fn definition(&self) -> ToolDefinition {
///         ToolDefinition::new("who_am_i", "Gives the user's name.", Schema::empty())
///     }
///
///     async fn call(&self, ctx: Context<String>, _: Arguments) -> Result<Content, ToolError> {
///         Ok(ctx.deps.as_str().into())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool for `Context<{D}>`",
    note = "put `#[tool]` on a function, or implement `Tool<{D}>`"
)]
pub trait Tool<D: ?Sized = ()>: Send + Sync + 'static {
    /// The tool's name, schema and options. Asked once, when the tool joins a [`Toolkit`](crate::Toolkit).
    fn definition(&self) -> ToolDefinition;

    /// Runs the tool. The arguments have been validated against its schema.
    fn call(
        &self,
        ctx: Context<D>,
        arguments: Arguments,
    ) -> impl Future<Output = Result<Content, ToolError>> + Send;

    /// Whether this call must wait for the application's [`Decision`](crate::Decision).
    fn needs_approval(
        &self,
        ctx: &Context<D>,
        arguments: &Arguments,
    ) -> impl Future<Output = bool> + Send {
        let _ = (ctx, arguments);
        std::future::ready(false)
    }

    /// Whether all that a call does is to run a child, which can go on from where it was.
    #[doc(hidden)]
    fn is_child_run(&self) -> bool {
        false
    }
}

/// The arguments of a tool call, valid against the tool's schema.
#[derive(Clone, Debug, PartialEq)]
pub struct Arguments(Value);

impl Arguments {
    /// The arguments as a `T`.
    ///
    /// # Errors
    /// One that tells the model which argument does not fit.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ToolError> {
        self.clone().into_parsed()
    }

    pub(crate) fn into_parsed<T: DeserializeOwned>(self) -> Result<T, ToolError> {
        Schema::deserialize(self.0).map_err(Self::invalid)
    }

    /// The arguments as JSON.
    pub fn as_value(&self) -> &Value {
        &self.0
    }

    /// The arguments as JSON.
    pub fn into_value(self) -> Value {
        self.0
    }

    pub(crate) fn invalid(why: SchemaError) -> ToolError {
        ToolError::new(format!("Invalid arguments: {why}"))
    }
}

impl From<Value> for Arguments {
    fn from(value: Value) -> Self {
        Self(value)
    }
}

/// A tool whose type has been erased, as an [`Action`](crate::Action) holds it.
#[derive(Clone)]
pub struct AnyTool {
    definition: ToolDefinition,
    tool: Arc<dyn Erased>,
    lens: Lens,
    pub(crate) is_handoff: bool,
    /// A call that was interrupted, or whose child waits, may be run again.
    pub(crate) is_resumable: bool,
}

impl AnyTool {
    pub(crate) fn new<D: ?Sized + Send + Sync + 'static>(tool: impl Tool<D>) -> Self {
        let definition = tool.definition();
        let is_resumable = definition.is_idempotent() || tool.is_child_run();
        let tool = Arc::new(Typed(tool, PhantomData::<fn(&D)>));
        Self { definition, tool, lens: Lens::default(), is_handoff: false, is_resumable }
    }

    pub(crate) fn handoff(tool: impl Tool) -> Self {
        Self { is_handoff: true, ..Self::new(tool) }
    }

    /// The tool's name, schema and options.
    pub fn definition(&self) -> &ToolDefinition {
        &self.definition
    }

    pub(crate) fn name(&self) -> &str {
        self.definition.name()
    }

    /// `call` with its arguments as the tool will get them, and those arguments. Hooks and approvals
    /// must be shown these, and not what the model wrote.
    pub(crate) fn read_call(
        &self,
        call: &ToolCall,
        limits: &Limits,
    ) -> Result<(ToolCall, Arguments), ToolError> {
        let read = self.definition.schema().read_call(call, limits);
        read.map(|(call, value)| (call, Arguments(value))).map_err(Arguments::invalid)
    }

    /// The same, once a hook has changed the arguments.
    pub(crate) fn read_edited(
        &self,
        call: &ToolCall,
        arguments: &Value,
        limits: &Limits,
    ) -> Result<(ToolCall, Arguments), ToolError> {
        self.read_call(&self.definition.schema().with_value(call, arguments), limits)
    }

    pub(super) fn deferred(self) -> Self {
        Self { definition: self.definition.with_deferred(true), ..self }
    }

    pub(super) fn behind(self, lens: &Lens) -> Self {
        Self { lens: lens.then(&self.lens), ..self }
    }

    pub(crate) fn call<'a>(
        &'a self,
        ctx: &AnyContext,
        scope: &Arc<Scope>,
        arguments: Arguments,
    ) -> BoxFuture<'a, Result<Content, ToolError>> {
        self.tool.call(Entry { ctx, lens: &self.lens, scope }, arguments)
    }

    pub(crate) fn needs_approval<'a>(
        &'a self,
        ctx: &AnyContext,
        scope: &Arc<Scope>,
        arguments: &'a Arguments,
    ) -> BoxFuture<'a, bool> {
        self.tool.needs_approval(Entry { ctx, lens: &self.lens, scope }, arguments)
    }
}

impl PartialEq for AnyTool {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.tool, &other.tool)
    }
}

impl fmt::Debug for AnyTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyTool").field(&self.name()).finish()
    }
}

/// What a tool's own context is made from.
struct Entry<'a> {
    ctx: &'a AnyContext,
    lens: &'a Lens,
    scope: &'a Arc<Scope>,
}

impl Entry<'_> {
    fn context<D: ?Sized + 'static>(&self) -> Context<D> {
        self.ctx.view(self.lens, Some(self.scope.clone()))
    }
}

trait Erased: Send + Sync {
    fn call(
        &self,
        entry: Entry<'_>,
        arguments: Arguments,
    ) -> BoxFuture<'_, Result<Content, ToolError>>;
    fn needs_approval<'a>(
        &'a self,
        entry: Entry<'_>,
        arguments: &'a Arguments,
    ) -> BoxFuture<'a, bool>;
}

struct Typed<T, D: ?Sized>(T, PhantomData<fn(&D)>);

impl<T: Tool<D>, D: ?Sized + Send + Sync + 'static> Erased for Typed<T, D> {
    fn call(
        &self,
        entry: Entry<'_>,
        arguments: Arguments,
    ) -> BoxFuture<'_, Result<Content, ToolError>> {
        Box::pin(self.0.call(entry.context(), arguments))
    }

    fn needs_approval<'a>(
        &'a self,
        entry: Entry<'_>,
        arguments: &'a Arguments,
    ) -> BoxFuture<'a, bool> {
        let ctx = entry.context();
        Box::pin(async move { self.0.needs_approval(&ctx, arguments).await })
    }
}
