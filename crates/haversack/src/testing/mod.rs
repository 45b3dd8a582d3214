//! Testing programs that use haversack, with no network.
//!
//! ```
//! use haversack::testing::ScriptedModel;
//!
//! let script = ScriptedModel::new().text("Hello!");
//! let response = script.model().call("Hi").blocking().call()?;
//! assert_eq!(response.text(), "Hello!");
//! assert_eq!(script.requests().len(), 1);
//! # Ok::<(), haversack::Error>(())
//! ```

pub mod event;
mod recording;
mod scripted;

use haversack_wire::{History, ToolCall, unique_id};
pub use recording::Recording;
pub use scripted::{ScriptedModel, ScriptedReply};

use crate::context::{Context, Control, RunStatus, Scope, Snapshot};
use crate::machine::Fact;

/// The context that a tool would be given, to call it as a plain function. Afterwards
/// `ctx.run().actions()` tells what it asked for.
///
/// ```
/// use haversack::{Action, testing};
///
/// let ctx = testing::context(());
/// ctx.run().escalate("too hard");
/// assert_eq!(ctx.run().actions(), [Action::Escalate("too hard".into())]);
/// ```
pub fn context<D: Send + Sync + 'static>(deps: D) -> Context<D> {
    in_conversation(&Context::new(deps), History::new())
}

/// Like [`context`], from a context of your own, and in a conversation that has had `history`.
pub fn in_conversation<D: ?Sized>(ctx: &Context<D>, history: impl Into<History>) -> Context<D> {
    let mut snapshot = Snapshot::default();
    snapshot.state_mut().apply(&Fact::Seeded(history.into()));
    let call = ToolCall::new(unique_id("call_"), "test", "{}");
    let mut ctx = ctx.clone();
    ctx.scope = Some(Scope::new(snapshot, RunStatus::RunningTools, Some(call), Control::default()));
    ctx
}
