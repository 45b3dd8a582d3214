//! Running a call that belongs to no conversation, as a server does for another program's model.

use std::sync::Arc;

use haversack_wire::{Limits, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::context::{Context, Events, Item, Toolkit};
use crate::driver::execute_alone;
use crate::event::Event;
use crate::machine::{CallFact, Wait};
use crate::tool::ToolOutput;

/// The [`Question`](crate::Question) of a call that belongs to no conversation, from
/// [`Toolkit::execute_within`]. It holds what the tool goes on from, so keep it where whoever
/// answers cannot change it.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenQuestion {
    /// How it is shown.
    pub shown: ToolCall,
    /// What the answer must fit.
    pub schema: Value,
    /// In milliseconds since 1970.
    pub deadline: Option<u64>,
    wait: Arc<Wait>,
}

impl OpenQuestion {
    fn of(wait: Arc<Wait>) -> Option<Self> {
        let shown = wait.question.as_ref()?.call.clone();
        Some(Self { shown, schema: wait.schema.clone()?, deadline: wait.deadline, wait })
    }

    fn answered(self, call: &ToolCall, answer: Option<Value>) -> Vec<CallFact> {
        let result = match answer {
            Some(value) => ToolResult::new(call, value.to_string()),
            None => ToolResult::failed(call, "Declined."),
        };
        vec![CallFact::Waits(self.wait), CallFact::Delivered(result)]
    }
}

impl<D: ?Sized + Send + Sync + 'static> Toolkit<D> {
    /// [`Toolkit::execute`], with `limits` in place of those of the context's model. `emitted` is shown
    /// each of the tool's own events as it happens. A call that has asked a question goes on with the
    /// answer in `answered`, which the caller has checked.
    pub async fn execute_within(
        &self,
        ctx: &Context<D>,
        call: &ToolCall,
        answered: Option<(OpenQuestion, Option<Value>)>,
        limits: Limits,
        mut emitted: impl FnMut(&Event),
    ) -> (ToolOutput, Option<OpenQuestion>) {
        let (events, mut items) = Events::channel();
        let events = events.shallow();
        let mut kept = Vec::new();
        let mut take = |item| {
            if let Item::Event(event) = item
                && matches!(*event, Event::Custom { .. })
            {
                emitted(&event);
                kept.push(*event);
            }
        };
        let ctx = ctx.erased();
        let earlier =
            answered.map(|(asked, answer)| asked.answered(call, answer)).unwrap_or_default();
        let running = execute_alone(&self.tools, &ctx, call, earlier, Some(limits), events);
        let mut running = std::pin::pin!(running);
        let (output, wait) = loop {
            tokio::select! {
                output = &mut running => break output,
                Some(item) = items.recv() => take(item),
            }
        };
        std::iter::from_fn(|| items.try_recv().ok()).for_each(take);
        let mut recorded = output.recorded().clone();
        recorded.events.append(&mut kept);
        (output.with_recorded(recorded), wait.and_then(OpenQuestion::of))
    }
}
