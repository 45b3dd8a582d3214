//! Tools that are made at run time.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use haversack_wire::{BoxFuture, Content, Media, Part, Schema};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::tool_content;
use crate::context::{Arguments, Context, Tool, ToolDefinition, ToolError};

type Body<D> =
    dyn Fn(Context<D>, Arguments) -> BoxFuture<'static, Result<Content, ToolError>> + Send + Sync;
type Predicate<D> = dyn Fn(&Context<D>, &Arguments) -> BoxFuture<'static, bool> + Send + Sync;

/// A tool made from a closure.
///
/// ```
/// use haversack::{Context, FnTool, schemars::JsonSchema};
///
/// #[derive(serde::Deserialize, JsonSchema)]
/// # #[schemars(crate = "haversack::schemars")]
/// struct Sum { a: i64, b: i64 }
///
/// let add = FnTool::new("add", "Adds two numbers.", |_: Context, sum: Sum| async move {
///     Ok(sum.a.saturating_add(sum.b))
/// });
/// ```
pub struct FnTool<D: ?Sized = ()> {
    definition: ToolDefinition,
    body: Arc<Body<D>>,
    approval: Option<Arc<Predicate<D>>>,
}

impl<D: ?Sized + Send + Sync + 'static> FnTool<D> {
    /// A tool whose arguments are the fields of `A`. Its result may be [`Content`], [`Media`] or any
    /// `Serialize` value.
    pub fn new<A, R, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        body: impl Fn(Context<D>, A) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + 'static,
        R: Serialize + 'static,
        Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        Self::from_definition(
            ToolDefinition::new(name, description, Schema::for_reading::<A>()),
            body,
        )
    }

    /// A tool with a definition of your own, as when the schema is only known at run time. Take the
    /// arguments as a `serde_json::Value`, or as any type that fits the schema.
    pub fn from_definition<A, R, Fut>(
        definition: ToolDefinition,
        body: impl Fn(Context<D>, A) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned,
        R: Serialize + 'static,
        Fut: Future<Output = Result<R, ToolError>> + Send + 'static,
    {
        let body: Arc<Body<D>> = Arc::new(move |ctx, arguments| {
            let running = arguments.into_parsed().map(|arguments| body(ctx, arguments));
            Box::pin(async move { content_of(&running?.await?) })
        });
        Self { definition, body, approval: None }
    }

    /// Changes the definition, to set a timeout, say.
    #[must_use]
    pub fn map_definition(self, edit: impl FnOnce(ToolDefinition) -> ToolDefinition) -> Self {
        Self { definition: edit(self.definition), ..self }
    }

    /// Makes the calls for which `needs_approval` holds wait for a [`Decision`](crate::Decision).
    #[must_use]
    pub fn with_approval(
        self,
        needs_approval: impl Fn(&Context<D>, &Arguments) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.with_async_approval(move |ctx, arguments| {
            std::future::ready(needs_approval(&ctx, &arguments))
        })
    }

    /// The same, for an answer that has to be looked up.
    #[must_use]
    pub fn with_async_approval<Fut: Future<Output = bool> + Send + 'static>(
        self,
        needs_approval: impl Fn(Context<D>, Arguments) -> Fut + Send + Sync + 'static,
    ) -> Self {
        let approval: Arc<Predicate<D>> = Arc::new(move |ctx, arguments| {
            Box::pin(needs_approval(ctx.clone(), arguments.clone()))
        });
        Self { approval: Some(approval), ..self }
    }
}

fn content_of<R: Serialize + 'static>(value: &R) -> Result<Content, ToolError> {
    let any: &dyn Any = value;
    let content = (any.downcast_ref::<Content>().cloned())
        .or_else(|| any.downcast_ref::<Option<Content>>()?.clone())
        .or_else(|| Some(any.downcast_ref::<Media>()?.clone().into()))
        .or_else(|| Some(any.downcast_ref::<Option<Media>>()?.clone()?.into()))
        .or_else(|| Some(any.downcast_ref::<Vec<Media>>()?.iter().cloned().collect()))
        .or_else(|| Some(any.downcast_ref::<Part>()?.clone().into()))
        .or_else(|| Some(any.downcast_ref::<Vec<Part>>()?.clone().into()));
    content.map_or_else(|| tool_content(value), Ok)
}

impl<D: ?Sized + Send + Sync + 'static> Tool<D> for FnTool<D> {
    fn definition(&self) -> ToolDefinition {
        self.definition.clone()
    }

    fn call(
        &self,
        ctx: Context<D>,
        arguments: Arguments,
    ) -> impl Future<Output = Result<Content, ToolError>> + Send {
        (self.body)(ctx, arguments)
    }

    fn needs_approval(
        &self,
        ctx: &Context<D>,
        arguments: &Arguments,
    ) -> impl Future<Output = bool> + Send {
        let asked = self.approval.as_ref().map(|needs_approval| needs_approval(ctx, arguments));
        async { OptionFuture::from(asked).await.unwrap_or(false) }
    }
}

impl<D: ?Sized> Clone for FnTool<D> {
    fn clone(&self) -> Self {
        Self {
            definition: self.definition.clone(),
            body: self.body.clone(),
            approval: self.approval.clone(),
        }
    }
}

impl<D: ?Sized> fmt::Debug for FnTool<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FnTool").field(&self.definition.name()).finish()
    }
}
