//! The ways to make a [`Call`].

use futures_util::TryFutureExt as _;
use haversack_wire::Result;

use super::{Call, Plan, Source};
use crate::context::{AnyContext, Context};
use crate::format::{Format, Text};
use crate::input::Input;
use crate::model::Model;
use crate::response::Response;
use crate::tool::ToolOutputs;

impl<'a> Call<'a> {
    /// A call without a context.
    pub fn new(input: impl Into<Input>) -> Self {
        Self::from_source(Context::new(()).erased(), Source::Given(input.into()))
    }

    /// A call without a context, whose input `body` makes when the call is sent.
    pub fn from_fn<I: Into<Input> + 'a, Fut>(body: impl FnOnce() -> Fut + Send + 'a) -> Self
    where
        Fut: Future<Output = Result<I>> + Send + 'a,
    {
        Self::from_source(
            Context::new(()).erased(),
            Source::Body(Box::new(|_, _| Box::pin(body().map_ok(Into::into)))),
        )
    }
}

impl<'a, D: ?Sized + Send + Sync + 'static> Call<'a, Text, Context<D>> {
    /// A call with a context.
    pub fn with_context(ctx: &Context<D>, input: impl Into<Input>) -> Self {
        Self::from_source(ctx.erased(), Source::Given(input.into()))
    }

    /// A call whose input `body` makes when the call is sent. The context that `body` gets is part
    /// of the conversation, so `ctx.run()` works there.
    pub fn from_context_fn<I: Into<Input> + 'a, Fut>(
        ctx: &Context<D>,
        body: impl FnOnce(Context<D>) -> Fut + Send + 'a,
    ) -> Self
    where
        Fut: Future<Output = Result<I>> + Send + 'a,
    {
        Self::from_source(
            ctx.erased(),
            Source::Body(Box::new(|ctx, scope| {
                Box::pin(body(ctx.enter(scope)).map_ok(Into::into))
            })),
        )
    }
}

impl<'a, C> Call<'a, Text, C> {
    fn from_source(ctx: AnyContext, source: Source<'a>) -> Self {
        Self::from_plan(Plan::new(ctx, source, None), Format::text())
    }
}

impl Model {
    /// A call of this model without a context.
    pub fn call<'a>(&self, input: impl Into<Input>) -> Call<'a> {
        Call::new(input).model(self)
    }

    /// A call of this model with a context.
    pub fn context_call<'a, D: ?Sized + Send + Sync + 'static>(
        &self,
        ctx: &Context<D>,
        input: impl Into<Input>,
    ) -> Call<'a, Text, Context<D>> {
        Call::with_context(ctx, input).model(self)
    }
}

impl<F, D: ?Sized + Send + Sync + 'static> Response<F, Context<D>> {
    /// Goes on with tool outputs, a new user message, [`Decision`](crate::Decision)s, or
    /// [`Input::none`].
    ///
    /// The response is only borrowed, so after an error it can be resumed again. A call without a
    /// result is an error before anything is sent. If a tool has ended the run, or a call awaits
    /// approval, nothing is sent and the new response has that [`outcome`](Self::outcome).
    ///
    /// ```
    /// use haversack::{Context, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let model = ScriptedModel::new().text("Frank Herbert").text("1965").model();
    /// let ctx = Context::new(());
    /// let first = model.context_call(&ctx, "Who wrote Dune?").await?;
    /// let second = first.resume(&ctx, "When?").await?;
    /// assert_eq!(second.messages().len(), 4);
    /// # Ok(()) }
    /// ```
    pub fn resume<'a>(&self, ctx: &Context<D>, input: impl Into<Input>) -> Call<'a, F, Context<D>> {
        self.resumed(ctx.erased(), input.into())
    }

    /// Runs the whole loop, until the model answers or another [`outcome`](Self::outcome) ends it.
    /// It makes at most 25 requests, unless [`Call::max_steps`] says otherwise.
    ///
    /// A run that has ended stays as it is, unless a limit ended it: then it goes on.
    /// Otherwise what the call has spent of its limits still counts.
    pub fn run_tools<'a>(&self, ctx: &Context<D>) -> Call<'a, F, Context<D>> {
        self.resume(ctx, self.rest_of_loop()).run_tools()
    }
}

impl<F> Response<F> {
    /// Goes on, as a [`ContextResponse`](crate::ContextResponse) does.
    pub fn resume<'a>(&self, input: impl Into<Input>) -> Call<'a, F> {
        self.resumed(self.ctx.clone(), input.into())
    }

    /// Runs the whole loop, as a [`ContextResponse`](crate::ContextResponse) does.
    pub fn run_tools<'a>(&self) -> Call<'a, F> {
        self.resume(self.rest_of_loop()).run_tools()
    }
}

impl<F, C> Response<F, C> {
    /// [`Input::none`] would start an ended run again, which having no outputs does not.
    fn rest_of_loop(&self) -> Input {
        if self.step.has_ended() { ToolOutputs::default().into() } else { Input::none() }
    }

    fn resumed<'a>(&self, ctx: AnyContext, input: Input) -> Call<'a, F, C> {
        let mut plan = Plan::new(ctx, Source::Given(input), None);
        plan.from = Some(self.step.clone());
        Call::from_plan(plan, self.format.clone())
    }
}
