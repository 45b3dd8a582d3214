//! From the names in a run's state to the tools, agents, hooks and models of this process.

mod names;
mod profile;
mod reachable;

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result};
pub(crate) use profile::{Instructions, InstructionsFn, Profile, Target, tool_name_of};

use crate::context::Setup;
use crate::hook::{AnyHook, HookEvent};
use crate::machine::Steering;
use crate::model::{Model, SharedParams};

#[derive(Clone)]
pub(crate) struct Registry {
    /// The call or agent that the application started.
    pub(crate) first: Arc<Profile>,
    pub(crate) active: Arc<Profile>,
    choices: Vec<Arc<Choice>>,
    /// The handoffs' targets that have computed their options.
    completed: Vec<Arc<Profile>>,
}

/// The model and parameters that the caller chose: for the first agent, or on a `resume` for the
/// active one.
pub(crate) struct Choice {
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) model: Option<Model>,
    pub(crate) params: SharedParams,
}

impl Registry {
    pub(crate) fn new(first: Arc<Profile>) -> Self {
        Self { active: first.clone(), first, choices: Vec::new(), completed: Vec::new() }
    }

    pub(crate) fn choose(&mut self, choice: Choice) {
        self.choices.retain(|earlier| earlier.agent != choice.agent);
        self.choices.push(Arc::new(choice));
    }

    pub(crate) fn choice_for(&self, profile: &Profile) -> Option<&Choice> {
        self.choices.iter().map(Arc::as_ref).find(|choice| choice.agent == profile.agent)
    }

    /// The agent of this name, among those that the first can reach.
    pub(crate) fn agent(&self, name: &str) -> Result<Arc<Profile>> {
        let reachable = self.reachable();
        let found = reachable.iter().find(|profile| profile.agent.as_deref() == Some(name));
        found.cloned().ok_or_else(|| {
            let known: Vec<&str> = reachable.iter().filter_map(|it| it.agent.as_deref()).collect();
            let message = format!(
                "no agent called `{name}` can be reached from here (known: {}); add it to `handoffs`",
                known.join(", ")
            );
            Error::new(ErrorKind::NotFound, message)
        })
    }

    /// Makes `profile` the one that answers, with all that `steering` has changed about it. After
    /// an error, nothing has changed.
    pub(crate) fn activate(
        &mut self,
        profile: Arc<Profile>,
        setup: &mut Setup,
        steering: &Steering,
    ) -> Result<()> {
        let edits = steering.edits.get(profile.agent.as_deref().unwrap_or_default());
        let actions = edits.map(|edits| self.resolve(&profile, setup, edits)).transpose()?;
        let earlier_choice = setup.chosen_model.take();
        // An agent without a model of its own goes on with the one in use.
        let inherited =
            || earlier_choice.or(setup.default_model.take()).or(self.first.model.clone());
        setup.default_model = profile.model.clone().or_else(inherited);
        setup.default_params = profile.params.clone();
        let choice = self.choice_for(&profile);
        setup.chosen_model = choice.and_then(|choice| choice.model.clone());
        setup.chosen_params = choice.map(|choice| choice.params.clone()).unwrap_or_default();
        match &profile.instructions {
            Instructions::Fixed(text) => setup.default_instructions = Some(text.clone()),
            _ if self.active.agent != profile.agent => setup.default_instructions = None,
            _ => {}
        }
        setup.description = profile.description.clone();
        setup.tools = profile.offered_tools();
        actions.iter().flatten().for_each(|action| setup.change(action));
        self.active = profile;
        Ok(())
    }

    /// Activates the agent that `steering` names, in a process that has not seen how it got there.
    /// False if that agent cannot be reached.
    pub(crate) fn catch_up(&mut self, setup: &mut Setup, steering: &Steering) -> Result<bool> {
        let first = self.first.clone();
        let Some(name) = steering.agent.as_ref().filter(|_| steering.agent != first.agent) else {
            return self.activate(first, setup, steering).map(|()| true);
        };
        let Ok(active) = self.agent(name) else { return Ok(false) };
        // A model that is handed down is not stored, so it is handed down again the way it came.
        self.activate(first, setup, steering)?;
        for agent in steering.visited.iter().skip(steering.earlier_visits).rev().skip(1).rev() {
            if let Ok(profile) = self.agent(agent) {
                self.activate(profile, setup, steering)?;
            }
        }
        self.activate(active, setup, steering).map(|()| true)
    }

    /// The hooks for events of type `E`: the first profile's, then the active one's.
    pub(crate) fn hooks<E: HookEvent>(&self) -> Vec<AnyHook> {
        if self.has_any_hook() { self.hooks_at(E::NAME).cloned().collect() } else { Vec::new() }
    }

    pub(crate) fn has_hooks<E: HookEvent>(&self) -> bool {
        self.has_any_hook() && self.hooks_at(E::NAME).next().is_some()
    }

    /// The same, without those that implement `Hook` and leave that method out.
    pub(crate) fn defines_hooks<E: HookEvent>(&self) -> bool {
        self.all_hooks().any(AnyHook::defines::<E>)
    }

    /// Whether any of the application's code that can steer the run is called while the model is asked.
    pub(crate) fn may_abort_a_request(&self) -> bool {
        self.has_any_hook() || matches!(self.active.instructions, Instructions::Computed(_))
    }

    fn has_any_hook(&self) -> bool {
        !(self.first.hooks.is_empty() && self.active.hooks.is_empty())
    }

    #[cold]
    fn hooks_at(&self, point: &'static str) -> impl Iterator<Item = &AnyHook> {
        self.all_hooks().filter(move |hook| hook.handles(point))
    }

    fn all_hooks(&self) -> impl Iterator<Item = &AnyHook> {
        let active = self.active.hooks.iter().filter(|_| self.active.agent != self.first.agent);
        self.first.hooks.iter().chain(active)
    }
}
