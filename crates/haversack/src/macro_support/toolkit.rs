//! Keeping a toolkit between calls, and running one outside any conversation.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use haversack_wire::{Limits, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::context::{Context, Events, Item, Toolkit};
use crate::driver::execute_alone;
use crate::event::Event;
use crate::machine::{CallFact, Wait};
use crate::tool::ToolOutput;

/// Keeps the toolkit of one attribute. It has no type parameter, since a `static` cannot name the
/// generics around it, and a macro cannot see those of an `impl` block.
#[derive(Debug, Default)]
pub struct ToolCache(OnceLock<Box<dyn Any + Send + Sync>>);

impl ToolCache {
    /// Holds nothing yet.
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    /// The toolkit that `build` makes. In a generic function only that of the first deps is kept.
    pub fn get<D: ?Sized + 'static>(&self, build: fn() -> Toolkit<D>) -> Toolkit<D> {
        self.0.get_or_init(|| Box::new(build())).downcast_ref().cloned().unwrap_or_else(build)
    }
}

/// The [`Question`](crate::Question) of a call that belongs to no conversation.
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

/// [`Toolkit::execute`], with `limits` in place of those of the context's model. `emitted` is shown
/// each of the tool's own events as it happens. A call that has asked a question goes on with the
/// answer in `answered`, which the caller has checked.
pub async fn execute_within<D: ?Sized + Send + Sync + 'static>(
    tools: &Toolkit<D>,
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
        if let Item::Event(event @ Event::Custom { .. }) = item {
            emitted(&event);
            kept.push(event);
        }
    };
    let ctx = ctx.erased();
    let earlier = answered.map(|(asked, answer)| asked.answered(call, answer)).unwrap_or_default();
    let running = execute_alone(&tools.tools, &ctx, call, earlier, Some(limits), events);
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
