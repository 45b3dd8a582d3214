//! A conversation as its prompts, tools and hooks see it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use haversack_wire::{Request, Str};

use super::action::Action;
use super::setup::Setup;
use crate::machine::{Fact, RunState};
use crate::session::PendingState;

/// A run's state at one moment, with what its names stand for. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) state: Arc<RunState>,
    pub(crate) setup: Arc<Setup>,
    /// The `temp:` keys of this user turn, as JSON.
    pub(crate) temp: Arc<Mutex<HashMap<String, String>>>,
    /// Present when the conversation is in a stored session.
    pub(crate) pending_state: Option<Arc<PendingState>>,
}

impl Snapshot {
    pub(crate) fn state_mut(&mut self) -> &mut RunState {
        Arc::make_mut(&mut self.state)
    }

    /// Shows what `action` will do, to the one who asks for it.
    pub(super) fn preview(&mut self, action: &Action) {
        self.state_mut().apply(&Fact::Steered(vec![action.to_edit()]));
        self.set_up(action);
    }

    /// Does the part of `action` that is not data.
    pub(crate) fn set_up(&mut self, action: &Action) {
        if Setup::is_changed_by(action) {
            Arc::make_mut(&mut self.setup).learn(&self.state.steering().agent, action);
        }
    }

    /// The default instructions, then the scopes by name, then those of the answer's format.
    pub(crate) fn instructions(&self) -> Option<Str> {
        let Setup { default_instructions, format_instructions, .. } = &*self.setup;
        let scopes = &self.state.steering().instructions;
        if scopes.is_empty() && format_instructions.is_none() {
            return default_instructions.clone();
        }
        let texts = default_instructions.iter().chain(scopes.values()).chain(format_instructions);
        let texts: Vec<_> = texts.filter(|text| !text.is_empty()).map(Str::to_text).collect();
        Some(texts.join("\n\n").into())
    }

    pub(crate) fn system_prompt(&self) -> Option<Str> {
        let mut request = Request::new("", self.state.history().clone());
        request.instructions = self.instructions();
        request.system_prompt()
    }
}
