//! Running one tool call: its arguments, its hooks, and whatever can go wrong.

use std::sync::Arc;

use haversack_wire::{Content, Error, Limits, ToolCall};
use tracing::Instrument;

use super::batch::{Invocation, MAY_HAVE_RUN};
use super::conversation::Conversation;
use crate::context::{Action, AnyContext, AnyTool, Arguments, Scope, ToolError};
use crate::hook::{AfterTool, AnyHook, BeforeTool};
use crate::tool::{ToolOutput, ToolStatus};
use crate::trace::ToolSpan;
use crate::unwind::contain_async;

/// What is to become of a call.
pub(super) enum Prepared {
    /// `call` has the arguments that the tool gets.
    Run {
        tool: AnyTool,
        call: ToolCall,
        arguments: Arguments,
    },
    Pause(ToolCall),
    Answer(ToolOutput),
}

/// One call, and what it runs with.
pub(super) struct Invoker<'a> {
    pub(super) conversation: &'a Conversation,
    pub(super) ctx: &'a AnyContext,
    pub(super) scope: Arc<Scope>,
    pub(super) call: &'a ToolCall,
}

impl Invoker<'_> {
    /// Validates the arguments, runs the hooks, and asks whether the call needs approval.
    pub(super) async fn prepare(&self, tool: &AnyTool, approved: Option<&ToolCall>) -> Prepared {
        let prepared = self.try_prepare(tool, approved).await;
        prepared.unwrap_or_else(|error| Prepared::Answer(ToolOutput::failed(self.call, error)))
    }

    async fn try_prepare(
        &self,
        tool: &AnyTool,
        approved: Option<&ToolCall>,
    ) -> Result<Prepared, ToolError> {
        let limits = self.conversation.limits(self.ctx);
        let (mut call, mut arguments) = tool.read_call(approved.unwrap_or(self.call), &limits)?;

        let hooks = self.conversation.hooks::<BeforeTool>();
        if !hooks.is_empty() {
            let mut event = BeforeTool {
                arguments: arguments.as_value().clone(),
                call: call.clone(),
                output: None,
            };
            for hook in hooks {
                hook.run(self.ctx, &self.scope, &mut event).await.map_err(ToolError::fatal)?;
                // Approved arguments are final, and each hook must judge those that will run.
                if approved.is_some() {
                    event.arguments.clone_from(arguments.as_value());
                }
            }
            if let Some(output) = event.output {
                return Ok(Prepared::Answer(output));
            }
            if event.arguments != *arguments.as_value() {
                (call, arguments) = tool.read_edited(&call, &event.arguments, &limits)?;
            }
        }

        let needs_approval = async || tool.needs_approval(self.ctx, &self.scope, &arguments).await;
        if approved.is_none() && contain_async(needs_approval()).await.map_err(panicked)? {
            return Ok(Prepared::Pause(call));
        }
        Ok(Prepared::Run { tool: tool.clone(), call, arguments })
    }

    pub(super) fn run(self, tool: AnyTool, arguments: Arguments) -> Invocation {
        let (ctx, scope, call) = (self.ctx.clone(), self.scope.clone(), self.call.clone());
        let limits = self.conversation.limits(self.ctx);
        self.finish(async move {
            match within(&limits, call_tool(&tool, &ctx, &scope, arguments).await) {
                Ok(content) => ToolOutput::new(&call, content),
                Err(error) => ToolOutput::failed(&call, error),
            }
        })
    }

    /// Passes an output through the hooks, and attaches what was recorded on the way.
    pub(super) fn finish(
        self,
        output: impl Future<Output = ToolOutput> + Send + 'static,
    ) -> Invocation {
        let (hooks, ctx, scope) =
            (self.conversation.hooks::<AfterTool>(), self.ctx.clone(), self.scope.clone());
        let tool = self.conversation.snapshot.setup.tools.get(self.call.name());
        let spec = tool.map(|tool| tool.definition().spec());
        let traced = ToolSpan::start(&self.conversation.site(&ctx.env), self.call, spec);
        let span = traced.span();
        let output = async move {
            let mut output = output.await;
            scope.set_past_cancelling(true);
            if !hooks.is_empty() {
                let call = output.call().clone();
                let hooked = after_hooks(&hooks, &ctx, &scope, output).await;
                // A hook that failed may have been there to redact, so the result is withheld.
                output = hooked
                    .unwrap_or_else(|error| ToolOutput::failed(&call, ToolError::fatal(error)));
            }
            let mut recorded = scope.close();
            if output.status() != ToolStatus::Succeeded {
                recorded.actions.retain(|action| *action != Action::AnswerWithResult);
            }
            traced.end(output.result(), output.error().map(|error| (output.status(), error)));
            output.with_recorded(recorded)
        };
        Invocation { output: Box::pin(output.instrument(span)), scope: self.scope }
    }
}

async fn call_tool(
    tool: &AnyTool,
    ctx: &AnyContext,
    scope: &Arc<Scope>,
    arguments: Arguments,
) -> Result<Content, ToolError> {
    let running = contain_async(async { tool.call(ctx, scope, arguments).await });
    let finished = match tool.definition().timeout() {
        None => running.await,
        Some(limit) => tokio::time::timeout(limit, running).await.map_err(|_| {
            let rest = if scope.is_past_cancelling() || scope.has_nested_blocking() {
                "It may still be running, and may yet take effect."
            } else {
                MAY_HAVE_RUN
            };
            ToolError::new(format!("The tool timed out after {limit:?}. {rest}"))
        })?,
    };
    finished.map_err(panicked)?
}

async fn after_hooks(
    hooks: &[AnyHook],
    ctx: &AnyContext,
    scope: &Arc<Scope>,
    output: ToolOutput,
) -> Result<ToolOutput, Error> {
    let mut event = AfterTool { output };
    for hook in hooks {
        hook.run(ctx, scope, &mut event).await?;
    }
    Ok(event.output)
}

fn within(limits: &Limits, result: Result<Content, ToolError>) -> Result<Content, ToolError> {
    let size = result.as_ref().map_or_else(ToolError::shown_len, Content::byte_len);
    let limit = limits.tool_result_bytes;
    if size <= limit {
        return result;
    }
    let what = if result.is_ok() { "ran, but its result" } else { "failed, and its error" };
    let told =
        format!("The tool {what} of {size} bytes is over the limit of {limit}. Ask for less.");
    Err(ToolError::new(told).with_source(Limits::exceeded(
        "the size of a tool's result",
        "tool_result_bytes",
        limit,
    )))
}

fn panicked(message: String) -> ToolError {
    ToolError::new("The tool failed unexpectedly.")
        .with_source(format!("the tool panicked: {message}"))
}
