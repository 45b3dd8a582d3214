//! What becomes of a call when the work on it is dropped.

use std::sync::Arc;

use super::batch::Held;
use super::execute::Executor;
use super::invoke::Invocation;
use crate::context::{Recorded, Scope};
use crate::machine::{CallFact, Stage};
use crate::outcome::ToolStatus;

/// Leaves a call as it should be however the work on it ends, by being dropped too.
pub(super) struct Claim<'a> {
    pub(super) executor: &'a Executor<'a>,
    pub(super) index: usize,
    /// Present while the call is being prepared.
    pub(super) scope: Option<Arc<Scope>>,
    /// The stage that it goes back to, while its start is being stored.
    pub(super) before: Option<Stage>,
    pub(super) invocation: Option<Invocation>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let executor = self.executor;
        let index = self.index;
        if let Some(stage) = self.before.take() {
            executor.note(index, CallFact::Withdrawn(stage), &Recorded::default());
        }
        let scope = match self.invocation.take() {
            Some(it) if it.scope.is_past_cancelling() && !std::thread::panicking() => {
                executor.batch.hold(index, Held::Detached(it));
                return;
            }
            Some(Invocation { ending, scope }) => {
                // First, so that the runs which are nested in it tell what they have spent.
                drop(ending);
                if !executor.tool(index).is_some_and(|tool| tool.is_resumable) {
                    // A session that is left like this reads the same as after a crash.
                    let is_left = executor.outlet.is_stored()
                        && !executor.is_stopped()
                        && !executor.batch.is_ending();
                    let is_unknown = is_left || scope.has_nested_blocking();
                    let status =
                        if is_unknown { ToolStatus::Unknown } else { ToolStatus::Cancelled };
                    return executor.finish(index, executor.cut_short(index, &scope, status));
                }
                Some(scope)
            }
            None => self.scope.take(),
        };
        // Closed, since what the call has spawned must not wait for a result to store its writes.
        let tally = scope.map(|scope| scope.close().tally).filter(|tally| !tally.is_nothing());
        if let Some(tally) = tally {
            executor.note(index, CallFact::Spent(Box::new(tally)), &Recorded::default());
        }
    }
}
