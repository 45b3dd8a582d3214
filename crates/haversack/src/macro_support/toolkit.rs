//! Keeping a toolkit between calls, and running one outside any conversation.

use std::any::Any;
use std::sync::OnceLock;

use haversack_wire::{Limits, ToolCall};

use crate::context::{Context, Events, Item, Toolkit};
use crate::driver::execute_alone;
use crate::event::Event;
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

/// [`Toolkit::execute`], with `limits` in place of those of the context's model. `emitted` is shown
/// each of the tool's own events as it happens.
pub async fn execute_within<D: ?Sized + Send + Sync + 'static>(
    tools: &Toolkit<D>,
    ctx: &Context<D>,
    call: &ToolCall,
    limits: Limits,
    mut emitted: impl FnMut(&Event),
) -> ToolOutput {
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
    let mut running = std::pin::pin!(execute_alone(&tools.tools, &ctx, call, Some(limits), events));
    let output = loop {
        tokio::select! {
            output = &mut running => break output,
            Some(item) = items.recv() => take(item),
        }
    };
    std::iter::from_fn(|| items.try_recv().ok()).for_each(take);
    let mut recorded = output.recorded().clone();
    recorded.events.append(&mut kept);
    output.with_recorded(recorded)
}
