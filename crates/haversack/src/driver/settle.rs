//! Putting the results of a reply's calls into the history, and showing the step to the hooks.

use haversack_wire::{Error, ErrorKind, Result};

use super::batch::Batch;
use super::execute::Executor;
use super::hooks::TRIM_TRAFFIC;
use super::work::Driver;
use crate::context::RunStatus;
use crate::hook::AfterStep;
use crate::machine::{Fact, OpenCalls};
use crate::sync::out_of_line;
use crate::tool::ToolOutput;

impl Driver {
    /// With `moving_on` the user has more to say, which overrules a call that would fail the run.
    pub(super) async fn settle(&mut self, moving_on: bool) -> Result<()> {
        let Some(batch) = self.conversation.batch.clone() else { return Ok(()) };
        if !batch.tail.read(OpenCalls::are_finished) {
            let executor = self.executor(&batch);
            out_of_line(|| executor.take_delivered()).await?;
        }
        self.close_calls(&batch);
        self.announce_results();
        if !moving_on {
            self.fail_if_fatal(&batch)?;
        }
        let mut outputs = Vec::with_capacity(batch.calls.len());
        let calls = self.conversation.state().open().map(OpenCalls::calls).unwrap_or_default();
        for index in (0..calls.len()).filter(|&index| !calls[index].is_reviewed) {
            outputs.push(self.output_at(&batch, index)?);
        }
        self.outputs = outputs;
        if batch.abort.is_raised() && !moving_on {
            self.control.abort.raise();
        }

        let trims = self.outputs.iter().any(|output| output.actions().contains(&TRIM_TRAFFIC));
        let record = if trims { out_of_line(|| self.record_behind_summary()).await? } else { None };
        let settlement = match record {
            Some(record) => self.state_with(&record).settlement(),
            None => self.conversation.state().settlement(),
        };
        let conversation = &mut self.conversation;
        batch.tail.pass_on(&conversation.outlet)?;
        conversation.note(settlement);
        let actions = self.outputs.iter().flat_map(ToolOutput::actions);
        actions.for_each(|action| conversation.snapshot.set_up(action));
        conversation.batch = None;
        self.runs_open_calls = false;
        Ok(())
    }

    pub(super) async fn review(&mut self) -> Result<()> {
        if self.conversation.registry.has_hooks::<AfterStep>() {
            let outputs = std::mem::take(&mut self.outputs);
            self.notify(RunStatus::Preparing, || AfterStep { outputs }).await?;
            self.conversation.note(Fact::Reviewed);
        }
        Ok(())
    }

    pub(super) fn executor<'a>(&'a self, batch: &'a Batch) -> Executor<'a> {
        let Self { conversation, ctx, control, .. } = self;
        Executor { conversation, ctx, control, batch, outlet: &conversation.outlet }
    }

    /// Gives a result to each call that has none in this branch.
    pub(super) fn close_calls(&mut self, batch: &Batch) {
        self.conversation.catch_up();
        if self.conversation.state().open().is_some_and(|open| !open.are_finished()) {
            self.executor(batch).close();
            self.conversation.catch_up();
        }
    }

    pub(super) fn fail_if_fatal(&self, batch: &Batch) -> Result<()> {
        let outputs = (0..batch.calls.len()).filter_map(|index| self.live_output(batch, index));
        outputs.filter(ToolOutput::is_fatal).take(1).try_for_each(|it| Err(run_failure(&it)))
    }

    /// What the call at `index` has come to in this branch.
    pub(super) fn output_at(&self, batch: &Batch, index: usize) -> Result<ToolOutput> {
        match (self.live_output(batch, index), self.conversation.state().open()) {
            (Some(output), _) => Ok(output),
            (None, Some(open)) => self.executor(batch).output_of(open, index),
            (None, None) => Err(Batch::no_such_call(batch.calls[index].id())),
        }
    }

    /// The same, if it is at hand with all that is not stored.
    fn live_output(&self, batch: &Batch, index: usize) -> Option<ToolOutput> {
        let finished = self.conversation.state().open()?.calls()[index].finished()?;
        let is_it = |output: &ToolOutput| *output.result() == finished.result;
        let given = self.outputs.iter().rev().find(|output| is_it(output)).cloned();
        given.or_else(|| batch.output(index).filter(is_it))
    }

    pub(super) fn finished_as(&self, index: usize, output: &ToolOutput) -> Fact {
        let open = self.conversation.state().open().expect("only an open call is given an output");
        let tool = self.conversation.snapshot.setup.tools.get(output.call().name());
        output.to_fact(open, index, tool.is_some_and(|tool| tool.is_handoff))
    }

    /// Tells a stream of the results that it was not told of as they came: whether a handoff wins
    /// is known only beside the other calls.
    pub(super) fn announce_results(&self) {
        let state = self.conversation.state();
        let (Some(batch), Some(open)) = (&self.conversation.batch, state.open()) else { return };
        if !self.control.events.are_wanted() {
            return;
        }
        let corrections = state.corrections(open);
        for (index, call) in open.calls().iter().enumerate() {
            if let Some(finished) = call.finished().filter(|finished| finished.is_handoff) {
                let corrected = corrections.iter().find(|it| it.call_id() == call.call.id());
                batch.announce(index, corrected.unwrap_or(&finished.result), &self.control);
            }
        }
    }
}

fn run_failure(output: &ToolOutput) -> Error {
    let source = output.error().and_then(|error| error.shared_source());
    let own = source.as_deref().and_then(|source| source.downcast_ref::<Error>());
    if let Some(hook_error) = own.filter(|error| error.kind() == ErrorKind::Hook) {
        return hook_error.clone();
    }
    let why = source.as_ref().map(ToString::to_string).unwrap_or_default();
    let error = Error::new(
        ErrorKind::Tool,
        format!("the tool `{}` failed the run: {why}", output.call().name()),
    );
    source.into_iter().fold(error, Error::with_shared_source)
}
