//! Passing a conversation to another agent.

use haversack_wire::{Error, ErrorKind, History, Result, Role};

use super::work::Driver;
use crate::context::RunStatus;
use crate::event::Event;
use crate::hook::BeforeHandoff;
use crate::machine::{Edit, Fact, RunState, Splice};
use crate::outcome::Outcome;
use crate::registry::Target;
use crate::unwind::contain;

impl Driver {
    /// Switches to `agent`, which is to answer next.
    pub(super) async fn hand_off(&mut self, agent: String) -> Result<()> {
        let first = &self.conversation.registry.first;
        if first.agent.is_some() || !first.handoffs.is_empty() {
            self.switch_to(&agent).await?;
            // Whoever follows the run is to learn of it before the next agent's words.
            return self.publish();
        }
        self.conversation.note(Fact::HandoffDropped);
        if self.conversation.state().ending().is_none() {
            self.conversation.note(Fact::Ending(Some(Outcome::Transferred { agent })));
        }
        Ok(())
    }

    pub(super) async fn switch_to(&mut self, agent: &str) -> Result<()> {
        let registry = &self.conversation.registry;
        let active = registry.active.clone();
        let target = active.handoffs.iter().find(|target| target.agent() == agent);
        let profile = match target {
            Some(target) if registry.first.agent.as_deref() != Some(agent) => target.profile(),
            _ => registry.agent(agent)?,
        };

        let is_handed_back = profile.agent == registry.first.agent;
        let profile = self.conversation.registry.complete(profile, &self.ctx).await?;
        let unfiltered = self.conversation.state().clone();
        let filtered = self.filter_history(target.map(AsRef::as_ref), agent).await;
        let earlier = self.conversation.snapshot.setup.model(&self.ctx.env).cloned();
        if let Err(error) = filtered.and_then(|()| self.conversation.activate(profile)) {
            if self.history() != unfiltered.history() {
                self.rewrite(&unfiltered.whole_history());
            }
            return Err(error);
        }
        // A plain call's instructions are the system messages that open its history.
        if active.agent.is_none() {
            let rest = self.history().iter().skip_while(|message| message.role() == Role::System);
            self.rewrite(&rest.cloned().collect());
        }
        self.conversation.note(Fact::HandedOff(agent.into()));
        self.conversation.follow(earlier.filter(|_| !is_handed_back), &self.ctx.env);
        self.conversation.follow_earlier_models(&self.ctx, false);
        self.trace_handoff();
        let from = active.agent.as_deref().map(str::to_owned);
        self.control.events.emit(|| Event::Handoff { from, to: agent.to_owned() });
        Ok(())
    }

    /// Passes the history through the handoff's filter, and then through the hooks. They are shown
    /// the record, so that no note or summary takes anything past them.
    async fn filter_history(&mut self, target: Option<&Target>, agent: &str) -> Result<()> {
        let filter = target.and_then(|target| target.filter.as_ref());
        let registry = &self.conversation.registry;
        if filter.is_none() && !registry.has_hooks::<BeforeHandoff>() {
            return Ok(());
        }
        let is_read = filter.is_some() || registry.defines_hooks::<BeforeHandoff>();
        let record = match self.ctx.env.stored_session() {
            Some((sessions, id)) if is_read && self.conversation.state().lacks_originals() => {
                Box::pin(sessions.history(id)).await?
            }
            _ => History::new(),
        };
        if let Some(filter) = filter {
            let state = self.state_with(&record);
            let filtered = contain(|| filter(state.whole_history())).map_err(|message| {
                Error::new(ErrorKind::Hook, format!("a handoff's filter panicked: {message}"))
            })?;
            self.rewrite(&state.view_of(checked(filtered, agent)?));
        }
        let before = self.state_with(&record).whole_history();
        let event = || BeforeHandoff { messages: before.clone(), to: agent.to_owned() };
        if let Some(event) =
            self.notify(RunStatus::Preparing, event).await?.filter(|event| event.messages != before)
        {
            let state = self.state_with(&record);
            self.rewrite(&state.view_of(checked(event.messages, agent)?));
        }
        Ok(())
    }

    pub(super) fn state_with(&self, record: &History) -> RunState {
        let mut state = self.conversation.state().clone();
        state.keep_originals(record);
        state
    }

    fn history(&self) -> &History {
        self.conversation.state().history()
    }

    fn rewrite(&mut self, history: &History) {
        if let Some(splice) = Splice::between(self.history(), history) {
            self.conversation.note(Fact::Steered(vec![Edit::Splice(splice)]));
        }
    }
}

fn checked(filtered: History, agent: &str) -> Result<History> {
    filtered.validate()?;
    if filtered.iter().all(|message| message.role() == Role::System) {
        let message = format!("the handoff leaves `{agent}` no message; keep at least one");
        return Err(Error::new(ErrorKind::InvalidInput, message));
    }
    Ok(filtered)
}
