//! Where a conversation stands when it is handed back.

use std::sync::{Mutex, OnceLock};

use haversack_wire::{History, Reply, Str, ToolCall};

use super::conversation::Conversation;
use crate::machine::Awaited;
use crate::outcome::Outcome;
use crate::sync::lock;

pub(crate) struct Step {
    pub(crate) conversation: Conversation,
    pub(crate) outcome: Option<Outcome>,
    /// Present if it stands on a reply, and filled when that is asked for.
    reply: Option<OnceLock<Reply>>,
    pub(crate) text: Str,
    view: History,
    /// Filled when it is asked for, if it differs from the view.
    whole: OnceLock<History>,
    pub(crate) pending_results: Vec<ToolCall>,
    /// Whether it was read from a history or a session, and not reached by a run.
    pub(crate) is_restored: bool,
    /// How far a `resume` got that stored something and then failed. The next goes on from there.
    sequel: Mutex<Option<Box<Conversation>>>,
}

impl Step {
    /// `has_reply` is whether the newest reply is this run's.
    pub(crate) fn new(
        mut conversation: Conversation,
        outcome: Option<Outcome>,
        has_reply: bool,
    ) -> Self {
        conversation.seal();
        conversation.end_run();
        let state = conversation.state();
        let stands_on_reply = matches!(outcome, None | Some(Outcome::Finished));
        let reply = state
            .reply()
            .filter(|_| has_reply || (stands_on_reply && state.last_reply().is_some()));
        let text = match (&outcome, reply) {
            (Some(Outcome::Answered { result }), _) => result.text(),
            // Text before a tool call is not an answer.
            (Some(_), Some(reply)) if reply.message.tool_calls().next().is_some() => Str::default(),
            (_, Some(_)) => state.text(),
            (_, None) => Str::default(),
        };
        let view = match &conversation.batch {
            Some(batch) => state.history().clone().with_open_results(batch.tail.clone()),
            None => state.history().clone(),
        };
        let waits = state.open().filter(|_| outcome.is_some());
        Self {
            reply: reply.map(|_| OnceLock::new()),
            pending_results: waits
                .map(|open| open.waiting_for(Awaited::Result))
                .unwrap_or_default(),
            text,
            view,
            whole: OnceLock::new(),
            outcome,
            is_restored: false,
            sequel: Mutex::default(),
            conversation,
        }
    }

    /// Where `conversation` stands, without any run having taken it there.
    pub(crate) fn restored(conversation: Conversation) -> Self {
        let outcome = conversation.state().outcome();
        let has_reply = conversation.state().last_reply().is_some();
        Self { is_restored: true, ..Self::new(conversation, outcome, has_reply) }
    }

    pub(crate) fn messages(&self) -> &History {
        let Conversation { snapshot, batch, .. } = &self.conversation;
        if !snapshot.state.is_compacted() {
            return &self.view;
        }
        self.whole.get_or_init(|| match (snapshot.state.whole(&self.view), batch) {
            (whole, Some(batch)) => whole.with_open_results(batch.tail.clone()),
            (whole, None) => whole,
        })
    }

    pub(crate) fn reply(&self) -> Option<&Reply> {
        let replied = self.conversation.state().reply()?;
        Some(self.reply.as_ref()?.get_or_init(|| replied.to_reply()))
    }

    /// Whether the model, a tool, a hook or the caller has ended the run. A limit only interrupts it.
    pub(crate) fn has_ended(&self) -> bool {
        let is_limit = self.outcome.as_ref().is_some_and(Outcome::is_limit);
        self.conversation.batch.is_none() && !is_limit && !self.is_restored
    }

    /// The calls that the caller should run now.
    pub(crate) fn tool_calls(&self) -> &[ToolCall] {
        let batch = self.conversation.batch.as_ref().filter(|_| self.outcome.is_none());
        batch.map_or(&[], |batch| &batch.calls)
    }

    pub(crate) fn sequel(&self) -> Option<Box<Conversation>> {
        lock(&self.sequel).clone()
    }

    pub(super) fn set_sequel(&self, conversation: Box<Conversation>) {
        *lock(&self.sequel) = Some(conversation);
    }
}
