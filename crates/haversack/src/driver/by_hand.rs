//! Running and answering calls outside the loop: for a response, or for no conversation at all.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Limits, Message, Result, ToolCall};

use super::batch::{Batch, refuse_actions};
use super::conversation::Conversation;
use super::execute::Executor;
use super::step::Step;
use crate::context::{AnyContext, Control, Events, Tools};
use crate::machine::{CallFact, Fact, RunState, Stage, Wait};
use crate::registry::Profile;
use crate::sync::{lock, out_of_line};
use crate::tool::ToolOutput;

impl Step {
    /// Runs the call at `only`, or all, unless they have results. What keeps it from doing so is
    /// left for `resume` to report.
    pub(crate) async fn execute(
        &self,
        ctx: &AnyContext,
        batch: &Arc<Batch>,
        only: Option<usize>,
    ) -> Vec<ToolOutput> {
        self.conversation_at(batch)
            .as_deref()
            .unwrap_or(&self.conversation)
            .execute(ctx, batch, only, Events::default())
            .await
    }

    /// Answers a call by hand.
    pub(crate) fn answer(&self, batch: &Arc<Batch>, output: ToolOutput) -> Result<()> {
        let index = batch.index_of(output.call().id())?;
        refuse_actions(&output)?;
        let gate = batch.slots[index].gate.try_lock();
        let is_finished = batch.tail.read(|open| open.calls()[index].finished().is_some());
        if gate.is_err() || is_finished || batch.is_detached(index) {
            let message = format!(
                "the call of `{}` has run or been answered already; to tell the model something else, \
                 pass that output to `resume`",
                output.call().name()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        if output.is_answer() {
            let fact = batch.tail.read(|open| output.to_fact(open, index, false));
            batch.keep_outputs(&[output]);
            // If this response is behind, the one that is not passes the fact on.
            let _ = batch.tail.note([fact], &[], &self.conversation.outlet);
        }
        Ok(())
    }

    /// Where a failed `resume` left the conversation, if that is still at these calls.
    fn conversation_at(&self, batch: &Arc<Batch>) -> Option<Box<Conversation>> {
        self.sequel().filter(|it| it.batch.as_ref().is_some_and(|own| Arc::ptr_eq(own, batch)))
    }
}

impl Conversation {
    async fn execute(
        &self,
        ctx: &AnyContext,
        batch: &Batch,
        only: Option<usize>,
        events: Events,
    ) -> Vec<ToolOutput> {
        let outlet = self.outlet_in(ctx);
        let control = Control {
            allowance: batch.allowance.get_or_init(|| self.allowance()).clone(),
            ..self.control(ctx, events, batch.abort.clone())
        };
        let executor =
            Executor { conversation: self, ctx, control: &control, batch, outlet: &outlet };
        let wanted = only.map_or(0..batch.calls.len(), |index| index..index + 1);
        let run = async {
            self.check_session(ctx).await?;
            let is_done = batch
                .tail
                .read(|it| it.calls()[wanted.clone()].iter().all(|it| it.finished().is_some()));
            let Some(cursor) = outlet.cursor().filter(|_| !is_done) else {
                return executor.run(only).await;
            };
            let lease = out_of_line(|| cursor.lease()).await?;
            let run = || async {
                // A hook is not to run, nor a call to be given up, beside another writer.
                outlet.flush().await?;
                executor.run(only).await
            };
            let ran = out_of_line(run).await;
            // A result that cannot be stored now is stored by the next `resume`.
            let _ = out_of_line(|| lease.release()).await;
            ran
        };
        let failure = run.await.err();
        *lock(&batch.failure) = failure;
        let output = |index| {
            let stored = || batch.tail.read(|open| executor.output_of(open, index));
            let output = batch.output(index).map_or_else(stored, Ok);
            output.unwrap_or_else(|error| {
                *lock(&batch.failure) = Some(error);
                ToolOutput::without_result(&batch.calls[index], crate::ToolStatus::NotRun)
            })
        };
        wanted.map(output).collect()
    }
}

/// Runs one call that belongs to no conversation, and to which `earlier` has happened. Also gives
/// what it waits for, if anything.
pub(crate) async fn execute_alone(
    tools: &Tools,
    ctx: &AnyContext,
    call: &ToolCall,
    earlier: Vec<CallFact>,
    limits: Option<Limits>,
    events: Events,
) -> (ToolOutput, Option<Arc<Wait>>) {
    let profile = Profile { tools: tools.clone(), limits, ..Profile::default() };
    let mut conversation = Conversation::new(Arc::new(profile));
    let mut state = RunState::default();
    state.apply(&Fact::Seeded(vec![Message::assistant(call.clone())].into()));
    earlier.into_iter().for_each(|fact| state.apply(&Fact::of_call(call.id(), fact)));
    conversation.take_up(state, Vec::new()).expect("nothing has been steered");
    conversation.nest_in(ctx);
    let batch = conversation.batch.clone().expect("the reply has a call");
    let output = conversation.execute(ctx, &batch, None, events).await.remove(0);
    let wait = batch.tail.read(|open| match &open.calls()[0].stage {
        Stage::Waiting(wait) => Some(wait.clone()),
        _ => None,
    });
    (output, wait)
}
