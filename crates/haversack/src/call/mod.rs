//! Asking a model: the one builder behind `#[call]`, `#[prompt]`, `Model::call`, agents and `resume`.

mod advance;
mod computed;
mod count;
mod entry;
mod finding;
mod later_turns;
mod opening;
mod options;
mod plan;
mod spawn;
mod submit;
mod waiting;

use std::fmt;
use std::marker::PhantomData;

use haversack_wire::{BoxFuture, History, Result};

pub(crate) use computed::{Computed, OptionsFn, prompt_error};
pub(crate) use plan::{Plan, Source};
pub use spawn::RunHandle;

use crate::format::{Format, Text};
use crate::model::Model;
use crate::response::{Response, StreamResponse};

/// A request that has not been sent yet. Await it, [`stream`](Self::stream) it, or make it
/// [`blocking`](Self::blocking).
///
/// `F` is the answer's format, and `C` is `()` or the call's [`Context`](crate::Context). `'a`
/// covers what the prompt's body borrows.
///
/// ```
/// use haversack::{Call, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let model = ScriptedModel::new().text("Frank Herbert");
/// let response = Call::new("Who wrote Dune?").model(model).await?;
/// assert_eq!(response.text(), "Frank Herbert");
/// # Ok(()) }
/// ```
#[must_use = "a call does nothing until it is awaited or streamed"]
pub struct Call<'a, F = Text, C = ()> {
    pub(crate) plan: Box<Plan<'a>>,
    format: Format<F>,
    carrier: PhantomData<fn() -> C>,
}

impl<'a, F, C> Call<'a, F, C> {
    pub(crate) fn from_plan(plan: Plan<'a>, format: Format<F>) -> Self {
        Self { plan: Box::new(plan), format, carrier: PhantomData }
    }

    /// Sends the request, and gives the reply as it is written.
    ///
    /// # Errors
    /// If the request fails before the first event. A later failure is the stream's last item.
    pub async fn stream(self) -> Result<StreamResponse<F, C>> {
        StreamResponse::start(self.plan, self.format).await
    }

    /// The prompt's messages, without calling a model.
    ///
    /// # Errors
    /// If the prompt's body fails, or its session cannot be read.
    pub async fn messages(self) -> Result<History> {
        self.plan.messages().await
    }

    /// The response at which a conversation stands, without sending or running anything.
    ///
    /// With a stored session that is the session's last step, with any calls that are open or await
    /// approval; the prompt gives only its system messages. Otherwise the input is taken for the whole
    /// history, and the calls of its last message, if they have no results, are the `tool_calls()`.
    /// Restore only a history that you trust: whoever wrote it chooses what `execute_tools` runs.
    /// A history keeps the results that its open calls have, so none of those runs again.
    ///
    /// A session's `outcome()` is how its last run ended, and `None` while calls are left to finish.
    /// A worker should look at it first, since [`Input::none`](crate::Input::none) also goes on with
    /// a run that a tool or hook has ended.
    ///
    /// # Errors
    /// If the history is not valid, or the session cannot be read.
    pub async fn restore(self) -> Result<Response<F, C>> {
        let ctx = self.plan.ctx.clone();
        Ok(Response::new(self.plan.restore().await?, ctx, self.format))
    }

    /// This call as a [`Prompt`], which must be given a model.
    pub fn into_prompt(self) -> Prompt<'a, F, C> {
        Prompt(self)
    }
}

impl<'a, F: 'a, C: 'a> IntoFuture for Call<'a, F, C> {
    type Output = Result<Response<F, C>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { plan, format, .. } = self;
        let ctx = plan.ctx.clone();
        let running = plan.run();
        Box::pin(async move { Ok(Response::new(running.await?, ctx, format)) })
    }
}

impl<F, C> fmt::Debug for Call<'_, F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

/// What a `#[prompt]` function returns: a call that has no model yet.
#[must_use = "a prompt does nothing until it is called with a model"]
pub struct Prompt<'a, F = Text, C = ()>(Call<'a, F, C>);

impl<'a, F, C> Prompt<'a, F, C> {
    /// The call of this prompt on `model`, to await, stream or make blocking.
    pub fn call(self, model: impl Into<Model>) -> Call<'a, F, C> {
        self.0.model(model)
    }

    /// The prompt's messages, without calling a model.
    ///
    /// # Errors
    /// If the prompt's body fails.
    pub async fn messages(self) -> Result<History> {
        self.0.messages().await
    }
}

impl<F, C> fmt::Debug for Prompt<'_, F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Prompt").finish_non_exhaustive()
    }
}
