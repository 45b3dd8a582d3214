//! Running one tool call: its arguments, its hooks, and whatever can go wrong.

use std::sync::Arc;

use haversack_wire::runtime::paid_by;
use haversack_wire::{BoxFuture, Content, Error, Limits, ToolCall};
use tracing::Instrument;

use super::conversation::Conversation;
use super::decide::millis_from_now;
use crate::context::{Action, AnyContext, AnyTool, Arguments, Recorded, Scope, ToolError};
use crate::hook::{AfterTool, AnyHook, BeforeTool, MissingTool};
use crate::journal::Outlet;
use crate::machine::{Awaited, Edit, OpenCall, Stage, Wait};
use crate::outcome::ToolStatus;
use crate::sync::out_of_line;
use crate::tool::ToolOutput;
use crate::trace::ToolSpan;
use crate::unwind::contain_async;

/// To drop a tool's future undoes nothing that it has sent, so a model should not just try again.
pub(super) const MAY_HAVE_RUN: &str = "It may have taken effect.";

/// What is to become of a call.
pub(super) enum Prepared {
    /// `call` has the arguments that the tool gets.
    Run {
        tool: AnyTool,
        call: ToolCall,
        arguments: Arguments,
    },
    Pause(Wait),
    Answer(ToolOutput),
}

/// A call under way.
pub(super) struct Invocation {
    pub(super) ending: BoxFuture<'static, Ending>,
    pub(super) scope: Arc<Scope>,
}

/// How one run of a tool ends.
pub(super) enum Ending {
    Output(ToolOutput),
    /// It has left its result for later.
    Waits(Box<Wait>, Recorded),
    /// A run that is nested in it waits.
    Suspended(Recorded),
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
    pub(super) async fn prepare(&self, tool: &AnyTool, open: &OpenCall) -> Prepared {
        let prepared = self.try_prepare(tool, open).await;
        prepared.unwrap_or_else(|error| Prepared::Answer(ToolOutput::failed(self.call, error)))
    }

    /// The same for a call whose tool this process has not got. `None` unless the agent was given
    /// it before, and a hook gives it again.
    pub(super) async fn prepare_missing(&self, open: &OpenCall) -> Option<Prepared> {
        let name = self.call.name();
        let steering = self.conversation.state().steering();
        let edits = steering.edits.get(steering.agent.as_deref().unwrap_or_default())?;
        if open.is_withheld || !edits.contains(&Edit::AddTool(name.to_owned())) {
            return None;
        }
        let mut event = MissingTool { name: name.to_owned() };
        for hook in self.conversation.registry.hooks::<MissingTool>() {
            if let Err(error) = hook.run(self.ctx, &self.scope, &mut event).await {
                let failed = ToolOutput::failed(self.call, ToolError::fatal(error));
                return Some(Prepared::Answer(failed));
            }
            if let Some(tool) = self.scope.view(|run| run.setup.tools.get(name).cloned()) {
                return Some(self.prepare(&tool, open).await);
            }
        }
        tracing::warn!(
            tool = name,
            "a tool was called that is not in `spare_tools`, and that no hook adds"
        );
        None
    }

    async fn try_prepare(&self, tool: &AnyTool, open: &OpenCall) -> Result<Prepared, ToolError> {
        let limits = self.conversation.limits(self.ctx);
        let (mut call, mut arguments) = tool.read_call(open.as_it_runs(), &limits)?;
        let mut is_cleared = open.cleared.is_some();
        if self.conversation.registry.has_hooks::<BeforeTool>() {
            // A hook may be there to pin an argument, which a decision's edit must not get past.
            let is_final = is_cleared && open.stage != Stage::Approved { is_edited: true };
            let event = out_of_line(|| self.before_hooks(&call, &arguments, is_final)).await?;
            if let Some(output) = event.output {
                return Ok(Prepared::Answer(output));
            }
            if event.arguments != *arguments.as_value() {
                (call, arguments) = tool.read_edited(&call, &event.arguments, &limits)?;
                if std::mem::take(&mut is_cleared) {
                    return Ok(self.pause(tool, &call));
                }
            }
        }

        let needs_approval = async || tool.needs_approval(self.ctx, &self.scope, &arguments).await;
        if !is_cleared && contain_async(needs_approval()).await.map_err(panicked)? {
            return Ok(self.pause(tool, &call));
        }
        Ok(Prepared::Run { tool: tool.clone(), call, arguments })
    }

    async fn before_hooks(
        &self,
        call: &ToolCall,
        arguments: &Arguments,
        is_final: bool,
    ) -> Result<BeforeTool, ToolError> {
        let arguments = arguments.as_value();
        let mut event =
            BeforeTool { arguments: arguments.clone(), call: call.clone(), output: None };
        for hook in self.conversation.registry.hooks::<BeforeTool>() {
            hook.run(self.ctx, &self.scope, &mut event).await.map_err(ToolError::fatal)?;
            // Each hook must judge the arguments that will run.
            if is_final {
                event.arguments.clone_from(arguments);
            }
        }
        Ok(event)
    }

    #[cold]
    fn pause(&self, tool: &AnyTool, call: &ToolCall) -> Prepared {
        let definition = tool.definition();
        // Whoever takes the decision may not have the tool: the root of a child, or another process.
        let is_far = matches!(self.conversation.outlet, Outlet::Child(_) | Outlet::Session(_));
        Prepared::Pause(Wait {
            schema: is_far.then(|| definition.schema().as_value().clone()),
            deadline: definition.deadline().map(millis_from_now),
            ..Wait::new(Awaited::Decision, call.arguments().clone())
        })
    }

    /// `call` has the arguments that the tool gets.
    pub(super) fn run(self, tool: AnyTool, call: ToolCall, arguments: Arguments) -> Invocation {
        let ctx = self.ctx.clone();
        let scope = self.scope.clone();
        let written = self.call.clone();
        let limits = self.conversation.limits(self.ctx);
        self.finish(move || async move {
            let result = call_tool(&tool, &ctx, &scope, arguments).await;
            if scope.end_family() {
                return Ending::Suspended(scope.close());
            }
            let Some(deferred) = result.as_ref().err().and_then(ToolError::deferred) else {
                return Ending::Output(output_within(&limits, &written, result));
            };
            let wait = Wait {
                schema: Some(deferred.schema.as_value().clone()),
                deadline: deferred.deadline.or(tool.definition().deadline()).map(millis_from_now),
                question: deferred.question.clone(),
                ..Wait::new(Awaited::Result, call.arguments().clone())
            };
            Ending::Waits(Box::new(wait), scope.close())
        })
    }

    pub(super) fn answer(self, output: ToolOutput) -> Invocation {
        self.finish(|| std::future::ready(Ending::Output(output)))
    }

    /// Passes an output through the hooks, and attaches what was recorded on the way.
    fn finish<F: Future<Output = Ending> + Send>(
        self,
        run: impl FnOnce() -> F + Send + 'static,
    ) -> Invocation {
        let hooks = self.conversation.registry.hooks::<AfterTool>();
        let ctx = self.ctx.clone();
        let scope = self.scope.clone();
        let tool = self.conversation.snapshot.setup.tools.get(self.call.name());
        let spec = tool.map(|tool| tool.definition().spec());
        let traced = ToolSpan::start(&self.conversation.site(&ctx.env), self.call, spec);
        let span = traced.span();
        let ending = async move {
            let mut output = match run().await {
                Ending::Output(output) => output,
                waiting => {
                    traced.end_waiting();
                    return waiting;
                }
            };
            scope.set_past_cancelling(true);
            if !hooks.is_empty() {
                let call = output.call().clone();
                let hooked = out_of_line(|| after_hooks(&hooks, &ctx, &scope, output)).await;
                // A hook that failed may have been there to redact, so the result is withheld.
                output = hooked
                    .unwrap_or_else(|error| ToolOutput::failed(&call, ToolError::fatal(error)));
            }
            let mut recorded = scope.close();
            if output.status() != ToolStatus::Succeeded {
                recorded.actions.retain(|action| *action != Action::AnswerWithResult);
            }
            traced.end(output.result(), output.error().map(|error| (output.status(), error)));
            Ending::Output(output.with_recorded(recorded))
        };
        Invocation { ending: Box::pin(ending.instrument(span)), scope: self.scope }
    }
}

async fn call_tool(
    tool: &AnyTool,
    ctx: &AnyContext,
    scope: &Arc<Scope>,
    arguments: Arguments,
) -> Result<Content, ToolError> {
    let running = contain_async(async { tool.call(ctx, scope, arguments).await });
    let running = paid_by(scope.clone(), running);
    let finished = match tool.definition().timeout() {
        None => running.await,
        Some(limit) => {
            out_of_line(|| tokio::time::timeout(limit, running)).await.map_err(|_| {
                let rest = if scope.is_past_cancelling() || scope.has_nested_blocking() {
                    "It may still be running, and may yet take effect."
                } else {
                    MAY_HAVE_RUN
                };
                ToolError::new(format!("The tool timed out after {limit:?}. {rest}"))
            })?
        }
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

fn output_within(
    limits: &Limits,
    call: &ToolCall,
    result: Result<Content, ToolError>,
) -> ToolOutput {
    match within(limits, result) {
        Ok(content) => ToolOutput::new(call, content),
        Err(error) => ToolOutput::failed(call, error),
    }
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

#[cold]
fn panicked(message: String) -> ToolError {
    ToolError::new("The tool failed unexpectedly.")
        .with_source(format!("the tool panicked: {message}"))
}
