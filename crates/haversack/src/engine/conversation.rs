//! All that is carried from one step to the next.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Limits, Params, Reply, Result, Str, ToolCall};

use super::batch::Batch;
use super::profile::{Instructions, Profile};
use crate::context::{AnyContext, Budget, Control, Snapshot};
use crate::format::AnyFormat;
use crate::hook::{AnyHook, HookEvent};
use crate::journal::Cursor;
use crate::model::Model;
use crate::outcome::Outcome;
use crate::sync::CancelToken;

#[derive(Clone)]
pub(crate) struct Conversation {
    pub(crate) snapshot: Snapshot,
    /// The call or agent that the application started.
    pub(super) first: Arc<Profile>,
    pub(super) active: Arc<Profile>,
    pub(super) format: AnyFormat,
    /// Whether the engine runs the tools, rather than the caller.
    pub(super) runs_tools: bool,
    pub(super) max_steps: Option<u32>,
    pub(super) max_tokens: Option<u64>,
    pub(super) budget: Option<Arc<Budget>>,
    pub(super) cancel: Option<CancelToken>,
    pub(super) choices: Vec<Arc<Choice>>,
    pub(super) cursor: Option<Cursor>,
    /// How many entries of the open calls' `Batch::paused_usage` are in the snapshot's usage.
    pub(super) pauses_counted: usize,
}

/// The model and parameters that the caller chose: for the first agent, or on a `resume` for the
/// active one.
#[derive(Clone)]
pub(super) struct Choice {
    pub(super) agent: Option<Arc<str>>,
    pub(super) model: Option<Model>,
    pub(super) params: Params,
}

impl Conversation {
    pub(super) fn new(first: Arc<Profile>) -> Self {
        Self {
            snapshot: Snapshot::default(),
            active: first.clone(),
            first,
            format: AnyFormat::default(),
            runs_tools: false,
            max_steps: None,
            max_tokens: None,
            budget: None,
            cancel: None,
            choices: Vec::new(),
            cursor: None,
            pauses_counted: 0,
        }
    }

    /// Makes `profile` the one that answers. History and scoped instructions stay.
    pub(super) fn activate(&mut self, profile: Arc<Profile>) {
        let setup = Arc::make_mut(&mut self.snapshot.setup);
        let earlier_choice = setup.chosen_model.take();
        // An agent without a model of its own goes on with the one in use.
        let inherited =
            || earlier_choice.clone().or(setup.default_model.take()).or(self.first.model.clone());
        setup.default_model = profile.model.clone().or_else(inherited);
        setup.default_params = profile.params.clone();
        let choice = self.choices.iter().find(|choice| choice.agent == profile.agent);
        setup.chosen_model = choice.and_then(|choice| choice.model.clone());
        setup.chosen_params = choice.map(|choice| choice.params.clone()).unwrap_or_default();
        match &profile.instructions {
            Instructions::Fixed(text) => setup.default_instructions = Some(text.clone()),
            _ if setup.agent != profile.agent => setup.default_instructions = None,
            _ => {}
        }
        if let Some(agent) =
            profile.agent.as_ref().filter(|&agent| setup.visited.last() != Some(agent))
        {
            setup.visited.push(agent.clone());
        }
        setup.agent.clone_from(&profile.agent);
        setup.description = profile.description.clone();
        setup.tools = profile.offered_tools();
        setup.redo_edits();
        self.active = profile;
    }

    pub(super) fn choose(&mut self, choice: Choice) {
        self.choices.retain(|earlier| earlier.agent != choice.agent);
        self.choices.push(Arc::new(choice));
    }

    /// A conversation inside a tool or hook shares the turn of the one around it.
    pub(super) fn nest_in(&mut self, ctx: &AnyContext) {
        if let Some(outer) = &ctx.scope {
            self.snapshot.temp = outer.view(|run| run.temp.clone());
        }
    }

    /// The hooks for events of type `E`: the first profile's, then the active one's.
    pub(super) fn hooks<E: HookEvent>(&self) -> Vec<AnyHook> {
        let active = self.active.hooks.iter().filter(|_| self.active.agent != self.first.agent);
        self.first.hooks.iter().chain(active).filter(|hook| hook.handles::<E>()).cloned().collect()
    }

    pub(super) fn control(&self, ctx: &AnyContext, abort: CancelToken) -> Control {
        Control { abort, events: None, budget: self.budget.clone(), parent: ctx.scope.clone() }
    }

    pub(crate) fn limits(&self, ctx: &AnyContext) -> Limits {
        let of_model = || self.snapshot.setup.model(&ctx.env).map(Model::own_limits);
        self.first.limits.or_else(of_model).unwrap_or_default()
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.as_ref().is_some_and(CancelToken::is_cancelled)
    }

    /// Refuses a context that is not bound to the session that the conversation is stored in.
    pub(super) fn check_session(&self, ctx: &AnyContext) -> Result<()> {
        let given = ctx.env.stored_session().map(|(_, id)| id);
        if self.cursor.as_ref().is_some_and(|cursor| Some(cursor.session()) != given) {
            let message = "this conversation belongs to a stored session, and the context is not bound to \
                           that one; go on with a context for the same app, user and session";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(())
    }
}

/// Where a conversation stands when the engine hands it back.
#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) conversation: Conversation,
    /// The newest reply, if the engine got one.
    pub(crate) reply: Option<Reply>,
    pub(crate) text: Str,
    /// The calls of the last message, while they have no results in the history.
    pub(crate) batch: Option<Arc<Batch>>,
    pub(crate) outcome: Option<Outcome>,
    /// Whether it was read from a history or a session, and not reached by a run.
    pub(crate) is_restored: bool,
}

impl Step {
    /// Whether the model, a tool, a hook or the caller has ended the run. A limit only interrupts it.
    pub(crate) fn has_ended(&self) -> bool {
        let is_limit = matches!(self.outcome, Some(Outcome::StepLimit | Outcome::TokenLimit));
        self.batch.is_none() && !is_limit && !self.is_restored
    }

    /// The calls that the caller should run now.
    pub(crate) fn tool_calls(&self) -> &[ToolCall] {
        self.batch.as_ref().filter(|_| self.outcome.is_none()).map_or(&[], |batch| &batch.calls)
    }
}
