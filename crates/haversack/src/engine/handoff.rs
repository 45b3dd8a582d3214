//! Passing a conversation to another agent.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, History, Message, Result, Role};

use super::driver::Driver;
use super::profile::{Profile, Target};
use crate::context::RunStatus;
use crate::event::Event;
use crate::hook::BeforeHandoff;
use crate::outcome::Outcome;
use crate::unwind::contain;

const HANDED_OVER: &str = "(The conversation has been handed over to you. Go on.)";

impl Driver {
    /// Switches to `agent`, which is to answer next.
    pub(super) async fn hand_off(&mut self, agent: String) -> Result<()> {
        self.switch_to(agent).await?;
        let snapshot = &mut self.conversation.snapshot;
        // Some models refuse a history that ends with a reply.
        if snapshot.flow.end.is_none()
            && snapshot.history.last().is_some_and(|last| last.role() == Role::Assistant)
        {
            snapshot.history.push(Message::nudge(HANDED_OVER));
        }
        Ok(())
    }

    pub(super) async fn switch_to(&mut self, agent: String) -> Result<()> {
        let (first, active) = (self.conversation.first.clone(), self.conversation.active.clone());
        if first.agent.is_none() && first.handoffs.is_empty() {
            self.conversation.snapshot.flow.end.get_or_insert(Outcome::Transferred { agent });
            return Ok(());
        }
        let target = active.handoffs.iter().find(|target| target.agent() == agent);
        let profile = match target {
            Some(target) if first.agent.as_deref() != Some(&agent) => target.profile(),
            _ => find_agent(&first.reachable(), &agent)?,
        };

        let unfiltered = self.conversation.snapshot.history.clone();
        if let Err(error) = self.filter_history(target.map(AsRef::as_ref), &agent).await {
            self.conversation.snapshot.rewrite(unfiltered);
            return Err(error);
        }

        // A plain call's instructions are the system messages that open its history.
        let snapshot = &mut self.conversation.snapshot;
        if active.agent.is_none() {
            snapshot.rewrite(
                snapshot.history.iter().skip_while(|m| m.role() == Role::System).cloned().collect(),
            );
        }
        snapshot.tool_choice_spent = false;
        let earlier = snapshot.setup.model(&self.ctx.env).cloned();
        let is_handed_back = profile.agent == first.agent;
        self.conversation.activate(profile);
        self.conversation.follow(earlier.filter(|_| !is_handed_back), &self.ctx.env);
        self.conversation.follow_earlier_models(&self.ctx, false);
        self.trace_handoff();
        self.control.emit(|| Event::Handoff {
            from: active.agent.as_deref().map(str::to_owned),
            to: agent,
        });
        Ok(())
    }

    /// Passes the history through the handoff's filter, and then through the hooks.
    async fn filter_history(&mut self, target: Option<&Target>, agent: &str) -> Result<()> {
        if let Some(filter) = target.and_then(|target| target.filter.as_ref()) {
            let snapshot = &mut self.conversation.snapshot;
            let filtered = contain(|| filter(snapshot.history.clone())).map_err(|message| {
                Error::new(ErrorKind::Hook, format!("a handoff's filter panicked: {message}"))
            })?;
            snapshot.rewrite(checked(filtered, agent)?);
        }
        let before = self.conversation.snapshot.history.clone();
        let event = || BeforeHandoff { messages: before.clone(), to: agent.to_owned() };
        if let Some(event) =
            self.notify(RunStatus::Preparing, event).await?.filter(|event| event.messages != before)
        {
            self.conversation.snapshot.rewrite(checked(event.messages, agent)?);
        }
        Ok(())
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

pub(super) fn find_agent(reachable: &[Arc<Profile>], agent: &str) -> Result<Arc<Profile>> {
    reachable.iter().find(|profile| profile.agent.as_deref() == Some(agent)).cloned().ok_or_else(|| {
        let known: Vec<&str> = reachable.iter().filter_map(|profile| profile.agent.as_deref()).collect();
        let message = format!(
            "no agent called `{agent}` can be reached from here (known: {}); add it to `handoffs`",
            known.join(", ")
        );
        Error::new(ErrorKind::NotFound, message)
    })
}
