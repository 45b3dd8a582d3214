//! Running the tools that a response asks for.

use std::sync::Arc;

use haversack_wire::{Result, ToolCall};

use super::Response;
use crate::context::{AnyContext, Context, Toolkit};
use crate::driver::{Batch, Step, execute_alone};
use crate::tool::{ToolOutput, ToolOutputs};

impl<F, D: ?Sized + Send + Sync + 'static> Response<F, Context<D>> {
    /// Runs the calls that have no result yet, side by side, and gives every call's output in call
    /// order.
    ///
    /// Whatever goes wrong in a tool becomes a failed output that the model can act on. Each result
    /// is kept as it arrives, so calling this again never runs a tool twice. Dropping the future
    /// cancels async tools; a sync tool cannot be interrupted, and a later call waits for it.
    ///
    /// A call that was cancelled gets a result that says so, or runs again if its tool is `idempotent`.
    /// If it had started, as when it times out, the model is told that it may have taken effect.
    ///
    /// The tools get `ctx`, which may be another value than the one that the call began with.
    pub async fn execute_tools(&self, ctx: &Context<D>) -> ToolOutputs {
        execute_all(&self.step, &ctx.erased()).await
    }

    /// Like [`execute_tools`](Self::execute_tools), for one call.
    ///
    /// # Errors
    /// If `call` is not one of this response's.
    pub async fn execute_tool(&self, ctx: &Context<D>, call: &ToolCall) -> Result<ToolOutput> {
        execute_one(&self.step, &ctx.erased(), call).await
    }
}

impl<F> Response<F> {
    /// Runs the calls that have no result yet, as a [`ContextResponse`](crate::ContextResponse) does.
    pub async fn execute_tools(&self) -> ToolOutputs {
        execute_all(&self.step, &self.ctx).await
    }

    /// Runs one call.
    ///
    /// # Errors
    /// If `call` is not one of this response's.
    pub async fn execute_tool(&self, call: &ToolCall) -> Result<ToolOutput> {
        execute_one(&self.step, &self.ctx, call).await
    }
}

impl<F, C> Response<F, C> {
    /// Answers a call by hand, so that `execute_tools` passes it over.
    ///
    /// # Errors
    /// If the call is not one of this response's, or has run already; or if the output comes of a tool
    /// that steered another conversation.
    pub fn set_output(&self, output: ToolOutput) -> Result<()> {
        self.step.answer(open_batch(&self.step, output.call())?, output)
    }
}

impl<D: ?Sized + Send + Sync + 'static> Toolkit<D> {
    /// Runs one call outside any conversation, with the checks of `execute_tools`. A tool that needs
    /// approval does not run.
    ///
    /// ```
    /// use haversack::{Context, ToolCall, ToolStatus, Toolkit, tool, tools};
    ///
    /// /// Halve a number.
    /// #[tool]
    /// fn halve(number: u32) -> u32 {
    ///     number / 2
    /// }
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let toolkit: Toolkit = tools![halve];
    /// let call = ToolCall::new("call_1", "halve", r#"{"number": "many"}"#);
    /// assert_eq!(toolkit.execute(&Context::new(()), &call).await.status(), ToolStatus::Failed);
    /// # Ok(()) }
    /// ```
    pub async fn execute(&self, ctx: &Context<D>, call: &ToolCall) -> ToolOutput {
        execute_alone(&self.tools, &ctx.erased(), call, Vec::new(), None, Default::default())
            .await
            .0
    }
}

async fn execute_all(step: &Step, ctx: &AnyContext) -> ToolOutputs {
    let Some(batch) = &step.conversation.batch else { return ToolOutputs::default() };
    ToolOutputs(step.execute(ctx, batch, None).await)
}

async fn execute_one(step: &Step, ctx: &AnyContext, call: &ToolCall) -> Result<ToolOutput> {
    let batch = open_batch(step, call)?;
    Ok(step.execute(ctx, batch, Some(batch.index_of(call.id())?)).await.remove(0))
}

fn open_batch<'a>(step: &'a Step, call: &ToolCall) -> Result<&'a Arc<Batch>> {
    step.conversation.batch.as_ref().ok_or_else(|| Batch::no_such_call(call.id()))
}
