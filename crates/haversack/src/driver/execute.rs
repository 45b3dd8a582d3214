//! Running the calls of one reply, side by side.

use std::pin::pin;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, stream};
use haversack_wire::{Result, ToolCall};

use super::batch::{Batch, Held};
use super::claim::Claim;
use super::conversation::Conversation;
use super::invoke::{Ending, Invocation, Invoker, MAY_HAVE_RUN, Prepared};
use crate::context::{Action, AnyContext, AnyTool, Control, Recorded, RunStatus, Scope, ToolError};
use crate::event::Event;
use crate::journal::{Nest, Outlet};
use crate::machine::{CallFact, Edit, Fact, OpenCall, OpenCalls, Stage};
use crate::outcome::ToolStatus;
use crate::sync::{out_of_line, unless};
use crate::tool::ToolOutput;

const MAX_CONCURRENT_TOOLS: usize = 16;

pub(super) struct Executor<'a> {
    pub(super) conversation: &'a Conversation,
    pub(super) ctx: &'a AnyContext,
    pub(super) control: &'a Control,
    pub(super) batch: &'a Batch,
    pub(super) outlet: &'a Outlet,
}

impl Executor<'_> {
    /// Runs the call at `only`, or all until none is due. It fails if a start cannot be stored.
    pub(super) async fn run(&self, only: Option<usize>) -> Result<()> {
        let stopped = self.conversation.options.stopping(Some(&self.batch.abort));
        let ran = match only {
            Some(index) => unless(stopped, out_of_line(|| self.run_call(index))).await,
            None => unless(stopped, pin!(self.run_due())).await,
        };
        if self.batch.is_ending() || self.conversation.is_cancelled() {
            self.close();
        }
        ran.unwrap_or(Ok(()))
    }

    async fn run_due(&self) -> Result<()> {
        let is_sequential = |name: &str| self.conversation.is_sequential(name);
        while !self.is_stopped()
            && !self.batch.is_ending()
            && !self.conversation.options.is_leaving()
        {
            let (first, second) = self.batch.tail.read(|open| {
                let mut due = open.due(&is_sequential);
                (due.next(), due.next())
            });
            let Some(first) = first else { break };
            if second.is_none() {
                self.run_call(first).await?;
            } else {
                let due = self.batch.tail.read(|open| open.due(&is_sequential).collect());
                out_of_line(|| self.run_side_by_side(due)).await?;
            }
        }
        Ok(())
    }

    async fn run_side_by_side(&self, due: Vec<usize>) -> Result<()> {
        let bound = self.conversation.registry.active.max_concurrent_tools;
        // Once a call ends the run, those that wait for their turn do not get it.
        let queue = due
            .into_iter()
            .take_while(|_| !self.batch.is_ending() && !self.conversation.options.is_leaving());
        let calls = stream::iter(queue).map(|index| self.run_call(index));
        let mut running =
            pin!(calls.buffer_unordered(bound.unwrap_or(MAX_CONCURRENT_TOOLS).max(1)));
        let mut ran = Ok(());
        while let Some(more) = running.next().await.filter(|_| !self.batch.has_fatal_output()) {
            ran = ran.and(more);
        }
        ran
    }

    /// Passes the results from outside through the hooks, however the run ends. They cannot be given
    /// again.
    pub(super) async fn take_delivered(&self) -> Result<()> {
        for index in 0..self.batch.calls.len() {
            if self.batch.tail.read(|open| open.calls()[index].is_delivered()) {
                self.run_call(index).await?;
            }
        }
        Ok(())
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.batch.abort.is_raised() || self.conversation.is_cancelled()
    }

    async fn run_call(&self, index: usize) -> Result<()> {
        let _gate = self.batch.slots[index].gate.lock().await;
        let is_stopped = self.is_stopped();
        let may_run = |open: &OpenCall| open.is_delivered() || (open.can_run() && !is_stopped);
        if !self.batch.tail.read(|open| may_run(&open.calls()[index])) {
            return Ok(());
        }
        let mut claim =
            Claim { executor: self, index, scope: None, before: None, invocation: None };
        match self.batch.hold(index, Held::Nothing) {
            Held::Detached(invocation) => claim.invocation = Some(invocation),
            held => self.start(&mut claim, held).await?,
        }
        let Some(invocation) = &mut claim.invocation else { return Ok(()) };
        let ending = invocation.ending.as_mut().await;
        claim.invocation = None;
        self.end(index, ending);
        // If this fails, it is tried again before the next request, which reports the trouble.
        let _ = self.outlet.flush().await;
        Ok(())
    }

    /// Leaves the call's invocation in `claim`, unless it is to wait.
    async fn start(&self, claim: &mut Claim<'_>, held: Held) -> Result<()> {
        let index = claim.index;
        let Self { conversation, ctx, batch, .. } = *self;
        let open = batch.tail.read(|open| open.calls()[index].clone());
        let tool = self.tool(index);
        if self.is_abandoned(&open, index) {
            self.give_up(index);
            return Ok(());
        }
        let call = &open.call;
        let snapshot = conversation.snapshot.clone();
        let scope =
            Scope::new(snapshot, RunStatus::RunningTools, Some(call.clone()), self.control.clone());
        if let Stage::Answered(answered) = &open.stage {
            scope.set_answered(answered.clone());
        }
        claim.scope = Some(scope.clone());
        let invoker = Invoker { conversation, ctx, scope, call };
        let prepared = match (&open.stage, tool) {
            (Stage::Delivered(result), _) => {
                let actions = match held {
                    Held::Actions(actions) => actions,
                    _ => self.resolve(&open.earlier_edits)?,
                };
                actions.into_iter().for_each(|action| _ = invoker.scope.act(action));
                Prepared::Answer(ToolOutput::stored(call, result.clone(), None))
            }
            (_, Some(tool)) => {
                let tools = &conversation.snapshot.setup.tools;
                let search =
                    batch.offered.as_ref().and_then(|offered| tools.narrowed(tool, offered));
                invoker.prepare(search.as_deref().unwrap_or(tool), &open).await
            }
            (_, None) => match out_of_line(|| invoker.prepare_missing(&open)).await {
                Some(prepared) => prepared,
                None => Prepared::Answer(ToolOutput::failed(call, self.unknown_tool(call))),
            },
        };
        claim.invocation = Some(match prepared {
            Prepared::Answer(output) => invoker.answer(output),
            // A hook has aborted the run, which must not let the tool slip through.
            Prepared::Run { .. } if batch.abort.is_raised() => {
                invoker.answer(ToolOutput::without_result(call, open.closing_status()))
            }
            Prepared::Pause(wait) => {
                // The hooks ask for their actions again when the call is approved.
                self.note(index, CallFact::Waits(Arc::new(wait)), &invoker.scope.close());
                return Ok(());
            }
            Prepared::Run { tool, call, arguments } => {
                let is_changed = call.arguments() != open.as_it_runs().arguments();
                let kept = (tool.is_resumable || is_changed).then(|| call.arguments().clone());
                claim.before = Some(open.stage.clone());
                let runs_once = is_changed && !tool.is_resumable;
                let started =
                    Fact::of_call(call.id(), CallFact::Started { arguments: kept, runs_once });
                batch.tail.note([started], &[], self.outlet)?;
                self.outlet.flush().await?;
                claim.before = None;
                if !matches!(open.stage, Stage::Suspended(_) | Stage::Answered(_)) {
                    self.control.events.emit(|| Event::ToolStart { call: call.clone() });
                }
                let tail = batch.tail.clone();
                let outlet = self.outlet.clone();
                invoker.scope.begin_family(Nest {
                    tail,
                    outlet,
                    index,
                    is_resumable: tool.is_resumable,
                });
                invoker.run(tool, call, arguments)
            }
        });
        claim.scope = None;
        Ok(())
    }

    fn end(&self, index: usize, ending: Ending) {
        match ending {
            Ending::Output(output) => self.finish(index, output),
            Ending::Waits(mut wait, mut recorded) => {
                wait.edits = self.batch.tail.read(|open| recorded.edits(open.base()));
                self.batch.hold(index, Held::Actions(std::mem::take(&mut recorded.actions)));
                let question = wait.question.clone();
                self.note(index, CallFact::Waits(wait.into()), &recorded);
                question.inspect(|asked| self.control.events.emit(|| asked.shown()));
            }
            // The tool asks for its actions again when it goes on.
            Ending::Suspended(recorded) => self.note(index, CallFact::Suspended, &recorded),
        }
    }

    /// Ends what a call that has failed leaves unfinished in its nested runs.
    #[cold]
    fn close_beneath(&self, index: usize) {
        let open = self.batch.tail.read(|open| open.calls()[index].clone());
        let facts = open.closing_beneath();
        open.closing_shown(&facts).into_iter().for_each(|it| self.control.events.emit(|| it));
        let _ = self.batch.tail.note(facts, &[], self.outlet);
    }

    pub(super) fn finish(&self, index: usize, output: ToolOutput) {
        if output.result().is_error() {
            self.close_beneath(index);
        }
        let is_handoff = self.tool(index).is_some_and(|tool| tool.is_handoff);
        let finished = self.batch.tail.read(|open| output.to_fact(open, index, is_handoff));
        self.batch.hold(index, Held::Output(output.clone()));
        self.note_facts(index, finished, output.recorded());
        if !(is_handoff && self.control.events.are_wanted() && !output.is_cut_short()) {
            self.batch.announce(index, output.result(), self.control);
        }
    }

    pub(super) fn note(&self, index: usize, fact: CallFact, recorded: &Recorded) {
        self.note_facts(index, Fact::of_call(self.batch.calls[index].id(), fact), recorded);
    }

    fn note_facts(&self, index: usize, fact: Fact, recorded: &Recorded) {
        let of_call = |fact| Fact::of_call(self.batch.calls[index].id(), fact);
        let mut before = Vec::new();
        if self.control.events.followed().is_some() {
            let emitted = recorded.events.iter().cloned().map(Box::new).map(CallFact::Emitted);
            before.extend(emitted.map(of_call));
        }
        if !recorded.tally.is_nothing() {
            before.push(of_call(CallFact::Spent(Box::new(recorded.tally.clone()))));
        }
        let facts = before.into_iter().chain([fact]);
        // If the outlet is behind, whoever goes on from here is told.
        let _ = self.batch.tail.note(facts, &recorded.state_keys, self.outlet);
    }

    /// Gives a result to every call that needs one, and that nobody is working on.
    #[cold]
    pub(super) fn close(&self) {
        self.close_where(|_| true);
    }

    /// The same for those that have started, and will never say how they ended.
    pub(super) fn close_abandoned(&self) {
        self.close_where(|index| {
            self.batch.is_detached(index)
                || self.batch.tail.read(|open| self.is_abandoned(&open.calls()[index], index))
        });
    }

    /// Whether a call that nobody is working on has started, and may not run again.
    fn is_abandoned(&self, open: &OpenCall, index: usize) -> bool {
        let may_run_again = |tool: &AnyTool| {
            tool.definition().is_idempotent() || (tool.is_resumable && open.has_children_kept)
        };
        open.stage == Stage::Started && !self.tool(index).is_some_and(may_run_again)
    }

    fn close_where(&self, is_closed: impl Fn(usize) -> bool) {
        for (index, slot) in self.batch.slots.iter().enumerate() {
            let Ok(_gate) = slot.gate.try_lock() else { continue };
            let is_open = || self.batch.tail.read(|open| open.calls()[index].needs_closing());
            if !is_open() || !is_closed(index) {
                continue;
            }
            if let Held::Detached(Invocation { ending, scope }) =
                self.batch.hold(index, Held::Nothing)
            {
                let unknown = || self.cut_short(index, &scope, ToolStatus::Unknown);
                self.end(index, ending.now_or_never().unwrap_or_else(|| Ending::Output(unknown())));
            } else {
                self.give_up(index);
            }
        }
    }

    #[cold]
    fn give_up(&self, index: usize) {
        let status = self.batch.tail.read(|open| open.calls()[index].closing_status());
        self.finish(index, ToolOutput::without_result(&self.batch.calls[index], status));
    }

    /// The output of a call that started and will not finish. What it asked for is dropped with it;
    /// what it spent is not.
    pub(super) fn cut_short(&self, index: usize, scope: &Scope, status: ToolStatus) -> ToolOutput {
        let call = &self.batch.calls[index];
        let output = match status {
            ToolStatus::Cancelled => {
                let told = format!("The call was cancelled after it had started. {MAY_HAVE_RUN}");
                ToolOutput::unsuccessful(call, status, ToolError::new(told))
            }
            _ => ToolOutput::without_result(call, status),
        };
        let Recorded { events, tally, .. } = scope.close();
        output.with_recorded(Recorded { events, tally, ..Recorded::default() })
    }

    /// What `open` says of the call at `index`.
    pub(super) fn output_of(&self, open: &OpenCalls, index: usize) -> Result<ToolOutput> {
        let call = &open.calls()[index];
        let Some(finished) = call.finished() else { return Ok(ToolOutput::unfinished(call)) };
        let output = ToolOutput::stored(&call.call, finished.result.clone(), Some(finished.status));
        let actions = self.resolve(&finished.edits)?;
        Ok(output.with_recorded(Recorded { actions, ..Recorded::default() }))
    }

    fn resolve(&self, edits: &[Edit]) -> Result<Vec<Action>> {
        let Conversation { registry, snapshot, .. } = self.conversation;
        let base = self.conversation.state().open().map(OpenCalls::base);
        let whole = edits.iter().map(|edit| edit.spelled_out(base));
        registry.resolve(&registry.active, &snapshot.setup, &whole.collect::<Vec<_>>())
    }

    pub(super) fn tool(&self, index: usize) -> Option<&AnyTool> {
        let name = self.batch.calls[index].name();
        let reader = || self.conversation.reader().filter(|reader| reader.name() == name);
        let tool = self.conversation.snapshot.setup.tools.get(name).or_else(reader)?;
        let open = self.conversation.state().open()?;
        (!open.calls()[index].is_withheld).then_some(tool)
    }

    #[cold]
    fn unknown_tool(&self, call: &ToolCall) -> String {
        let was_offered = |name: &&str| match &self.batch.offered {
            Some(offered) => offered.iter().any(|spec| spec.name() == *name),
            None => *name != call.name(),
        };
        let tools = self.conversation.snapshot.setup.tools.shown_names();
        let name: String = call.name().chars().take(100).collect();
        match tools.filter(was_offered).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => format!("Unknown tool `{name}`. There are no tools."),
            names => format!("Unknown tool `{name}`. The tools are: {names}."),
        }
    }
}
