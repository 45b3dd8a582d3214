//! Running prompts and hooks, and noting what they asked for.

use std::sync::Arc;

use haversack_wire::{History, Result, Trim};

use super::work::Driver;
use crate::context::{Action, RunStatus, Scope};
use crate::hook::{AnyHook, HookEvent};
use crate::machine::{Edit, Fact, Splice, summary_end};
use crate::sync::out_of_line;

pub(super) const TRIM_TRAFFIC: Action = Action::TrimMessages(Trim::ToolTraffic);

impl Driver {
    /// Shows an event to its hooks, if it has any, and gives it back as they left it.
    pub(super) async fn notify<E: HookEvent>(
        &mut self,
        status: RunStatus,
        event: impl FnOnce() -> E,
    ) -> Result<Option<E>> {
        let hooks = self.conversation.registry.hooks::<E>();
        if hooks.is_empty() {
            return Ok(None);
        }
        let mut event = Box::new(event());
        for hook in &hooks {
            out_of_line(|| self.run_hook(hook, status, &mut *event)).await?;
        }
        Ok(Some(*event))
    }

    pub(super) async fn run_hook<E: HookEvent>(
        &mut self,
        hook: &AnyHook,
        status: RunStatus,
        event: &mut E,
    ) -> Result<Vec<Action>> {
        let scope = self.enter(status);
        hook.run(&self.ctx, &scope, event).await.inspect_err(|_| self.abandon_scope())?;
        self.trim_behind_summary(&scope).await.inspect_err(|_| self.abandon_scope())?;
        Ok(self.leave())
    }

    /// Has a trim of tool traffic in `scope` reach what a stored summary was written from.
    pub(crate) async fn trim_behind_summary(&self, scope: &Scope) -> Result<()> {
        let trims = scope.record(|recorded| recorded.actions.contains(&TRIM_TRAFFIC));
        if trims && let Some(record) = out_of_line(|| self.record_behind_summary()).await? {
            scope.keep_originals(&record);
            scope.act(TRIM_TRAFFIC);
        }
        Ok(())
    }

    /// The record, if only the journal has the messages that the summary stands for.
    pub(super) async fn record_behind_summary(&self) -> Result<Option<History>> {
        let state = self.conversation.state();
        match self.conversation.outlet.cursor() {
            Some(cursor) if state.lacks_originals() && summary_end(state.history()) > 0 => {
                cursor.sessions().history(cursor.session()).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    /// The scope for a prompt, instructions or a hook.
    pub(crate) fn enter(&mut self, status: RunStatus) -> Arc<Scope> {
        let mut snapshot = self.conversation.snapshot.clone();
        self.arrived.iter().for_each(|reply| snapshot.state_mut().anticipate(reply));
        self.salvage.scope.insert(Scope::new(snapshot, status, None, self.control.clone())).clone()
    }

    /// Does what was asked for in that scope, and gives it back.
    pub(crate) fn leave(&mut self) -> Vec<Action> {
        let Some(scope) = self.salvage.scope.clone() else { return Vec::new() };
        let actions = self.close_scope();
        if !actions.is_empty() {
            self.take_actions(&actions, &scope);
        }
        actions
    }

    #[cold]
    fn take_actions(&mut self, actions: &[Action], scope: &Scope) {
        let mut edits: Vec<_> = actions.iter().map(Action::to_edit).collect();
        if edits.iter().any(Edit::rewrites_history) {
            edits.retain(|edit| !edit.rewrites_history());
            let before = self.conversation.state().history();
            let splice = scope.view(|run| Splice::between(before, run.state.history()));
            edits.extend(splice.map(Edit::Splice));
        }
        // A hook that sets the same instructions before each request is not to fill the journal.
        let has_one = edits.len() == 1;
        let scopes = &self.conversation.state().steering().instructions;
        let is_idle = |edit: &Edit| matches!(edit, Edit::SetInstructions { scope, text } if has_one && scopes.get(scope) == Some(text));
        if !edits.iter().all(is_idle) {
            self.conversation.note(if self.is_preparing {
                Fact::Prepared(edits)
            } else {
                Fact::Steered(edits)
            });
        }
        actions.iter().for_each(|action| self.conversation.snapshot.set_up(action));
    }

    /// Drops what was asked for in a scope that failed or was interrupted. What it spent counts.
    pub(super) fn abandon_scope(&mut self) {
        self.close_scope();
    }

    fn close_scope(&mut self) -> Vec<Action> {
        let Some(scope) = self.salvage.scope.take() else { return Vec::new() };
        let recorded = scope.close();
        self.written.extend(recorded.state_keys);
        if self.control.events.followed().is_some() {
            let emitted = recorded.events.into_iter().map(|event| Fact::Emitted(Box::new(event)));
            emitted.for_each(|fact| self.conversation.note(fact));
        }
        if !recorded.tally.is_nothing() {
            self.salvage.unpublished += recorded.tally.clone();
            self.conversation.note(Fact::Spent(Box::new(recorded.tally)));
        }
        recorded.actions
    }
}
