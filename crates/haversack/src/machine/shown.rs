//! The events that facts show as, for whoever was not there to see them happen.

use std::collections::HashMap;

use haversack_wire::{History, Message, PartKind, Role, ToolResult};

use super::calls::{OpenCall, OpenCalls, Stage};
use super::fact::{Asked, CallFact, Fact};
use super::import::Import;
use super::record::standing;
use super::state::RunState;
use crate::event::Event;
use crate::outcome::Outcome;

impl RunState {
    /// What `fact` shows as. The state is the one before it.
    pub(crate) fn shown(&self, fact: &Fact) -> Vec<Event> {
        let open = |id: &str| self.open().and_then(|open| open.calls().get(open.index_of(id)?));
        match fact {
            Fact::Messages(given) | Fact::Seeded(given) => self.messages_shown(given),
            Fact::Replied(reply) => {
                let end = Event::reply_end(reply);
                said(&reply.message).chain([end]).collect()
            }
            Fact::CutShort(cut) if cut.message.text().is_empty() => Vec::new(),
            Fact::CutShort(cut) => {
                said(&cut.message).chain([Event::reply_cut(&cut.message, cut.stays)]).collect()
            }
            Fact::Call { id, fact } => open(id).map(|it| call_shown(it, fact)).unwrap_or_default(),
            Fact::Settled { corrections, .. } => {
                let corrected = corrections.iter().filter_map(|it| Some((open(it.call_id())?, it)));
                let handoffs = corrected.filter(|(open, _)| !open.is_edited);
                handoffs.map(|(open, result)| Event::tool_end(&open.call, result)).collect()
            }
            Fact::Checked { objection: Some(reason) } => {
                vec![Event::AnswerRejected { reason: reason.clone() }]
            }
            Fact::Rejected { message_id, reason } => {
                vec![Event::MessageRejected {
                    message_id: message_id.clone(),
                    reason: reason.clone(),
                }]
            }
            Fact::Emitted(event) => vec![Event::clone(event)],
            Fact::Compacted(compacted) => self.compaction_shown(compacted).into_iter().collect(),
            Fact::HandedOff(to) => vec![self.handoff_to(to)],
            Fact::Ended(outcome) => {
                let calls = self.open().filter(|_| !outcome.is_waiting()).map(OpenCalls::calls);
                let unread = calls.unwrap_or_default().iter().filter_map(unread_result_shown);
                unread.chain([Event::Outcome { outcome: outcome.clone() }]).collect()
            }
            Fact::Failed { kind, .. } => vec![Event::Failed { kind: kind.clone() }],
            Fact::Rewound { to, .. } => vec![Event::Rewound { message_id: to.to_string() }],
            Fact::Restored(state) => state.all_shown(),
            Fact::Imported(step) => self.import_shown(step),
            _ => Vec::new(),
        }
    }

    /// The conversation that `facts` make, as a page should draw it now.
    pub(crate) fn transcript<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Vec<Event> {
        Self::default().followed_by(standing(facts).iter().map(|(_, fact)| fact))
    }

    /// The part of that which `standing` facts add to this state.
    pub(crate) fn followed_by<'a>(self, standing: impl Iterator<Item = &'a Fact>) -> Vec<Event> {
        let mut state = self;
        let mut events = Vec::new();
        let mut results = HashMap::new();
        for fact in standing {
            for event in state.shown(fact) {
                let (path, own) = match &event {
                    Event::Child { path, event, .. } => (&path[..], &**event),
                    event => (&[][..], event),
                };
                let key = |call_id: &str| (path.to_vec(), call_id.to_owned());
                if let Event::ToolCall { call } = own {
                    results.remove(&key(call.id()));
                } else if let Event::ToolEnd { call_id, .. } = own {
                    // A result that was put in another's place is the only one.
                    let place = *results.entry(key(call_id)).or_insert(events.len());
                    if let Some(earlier) = events.get_mut(place) {
                        *earlier = event;
                        continue;
                    }
                }
                events.push(event);
            }
            state.apply(fact);
        }
        // What has waited in the past no longer does, and the root tells what waits now.
        events.retain(|event| !is_passing(event));
        events.extend(state.waiting_outcome().map(|outcome| Event::Outcome { outcome }));
        events
    }

    fn handoff_to(&self, to: &str) -> Event {
        let from = self.steering().agent.as_deref().map(str::to_owned);
        Event::Handoff { from, to: to.to_owned() }
    }

    /// `messages` follow the history.
    fn messages_shown(&self, messages: &History) -> Vec<Event> {
        let mut events = Vec::new();
        let mut before = self.history.last();
        for message in messages.iter().filter(|message| !message.is_summary()) {
            match message.role() {
                Role::User if !message.is_nudge() => events.push(Event::user_message(message)),
                Role::Assistant => events.extend(said(message)),
                _ => {}
            }
            let results = before.into_iter().flat_map(Message::tool_calls).zip(message.results());
            events.extend(results.map(|(call, result)| Event::tool_end(call, result)));
            before = Some(message);
        }
        events
    }

    fn all_shown(&self) -> Vec<Event> {
        let mut events = Self::default().messages_shown(&self.whole(&self.history));
        for open in self.open().into_iter().flat_map(|open| open.calls()) {
            events.extend(open.question().map(|asked| asked.shown()));
            events.extend(open.finished().map(|end| Event::tool_end(&open.call, &end.result)));
        }
        events
    }

    fn import_shown(&self, step: &Import) -> Vec<Event> {
        let mut events = self.messages_shown(&step.messages);
        let before = self.steering();
        let handed_to = step.steering.as_ref().filter(|now| {
            now.agent != before.agent
                && (now.first_agent == before.first_agent || now.agent != now.first_agent)
        });
        if let Some(to) = handed_to.and_then(|now| now.agent.as_deref()) {
            let results = events.iter().take_while(|it| matches!(it, Event::ToolEnd { .. }));
            events.insert(results.count(), self.handoff_to(to));
        }
        let last = step.messages.last().filter(|last| last.role() == Role::Assistant);
        let is_answer = last.is_some_and(|last| last.tool_calls().next().is_none());
        let outcome = step.outcome.clone().or(is_answer.then_some(Outcome::Finished));
        events.extend(outcome.map(|outcome| Event::Outcome { outcome }));
        events
    }
}

impl Asked {
    pub(crate) fn shown(&self) -> Event {
        Event::ToolCall { call: self.call.clone() }
    }

    /// Without the answer, which is for the tool alone, and which no hook could redact.
    fn end_shown(&self, is_answered: bool) -> Event {
        let result = match is_answered {
            true => ToolResult::new(&self.call, "Answered."),
            false => ToolResult::failed(&self.call, "Not answered."),
        };
        Event::tool_end(&self.call, &result)
    }
}

impl OpenCall {
    /// What `facts` show as that [close the runs nested in it](Self::closing_beneath).
    pub(crate) fn closing_shown(mut self, facts: &[Fact]) -> Vec<Event> {
        let mut events = Vec::new();
        for fact in facts {
            if let Fact::Call { fact, .. } = fact {
                events.extend(call_shown(&self, fact));
                self.apply(fact);
            }
        }
        events
    }
}

/// That a result has come from outside, but not what it is, since no hook has seen it.
fn unread_result_shown(open: &OpenCall) -> Option<Event> {
    let Stage::Delivered(result) = &open.stage else { return None };
    let shown = match result.is_error() {
        true => ToolResult::failed(&open.call, "The call failed."),
        false => ToolResult::new(&open.call, "Its result has come."),
    };
    Some(Event::tool_end(&open.call, &shown))
}

fn is_passing(event: &Event) -> bool {
    match event {
        Event::Outcome { outcome } => outcome.is_waiting(),
        Event::Rewound { .. } => true,
        Event::Child { event, .. } => is_passing(event),
        _ => false,
    }
}

fn call_shown(open: &OpenCall, fact: &CallFact) -> Vec<Event> {
    match fact {
        CallFact::Started { .. } if !open.has_begun() => {
            vec![Event::ToolStart { call: open.as_it_runs().clone() }]
        }
        CallFact::Waits(wait) => wait.question.iter().map(|asked| asked.shown()).collect(),
        CallFact::Delivered(answer) => {
            open.question().iter().map(|asked| asked.end_shown(!answer.is_error())).collect()
        }
        CallFact::Finished(finished) => {
            let unanswered = open.question().map(|asked| asked.end_shown(false));
            unanswered.into_iter().chain([Event::tool_end(&open.call, &finished.result)]).collect()
        }
        CallFact::Emitted(event) => vec![Event::clone(event)],
        // A child's input is the tool's own business, and no user's message.
        CallFact::Child { fact, .. } if matches!(**fact, Fact::Messages(_)) => Vec::new(),
        CallFact::Child { key, fact } => {
            let unborn = RunState::default();
            let child = open.child(key).unwrap_or(&unborn);
            let agent = child.steering().first_agent.as_deref();
            let events = child.shown(fact).into_iter();
            events.map(|event| event.nested_in(open.call.id(), agent)).collect()
        }
        _ => Vec::new(),
    }
}

fn said(reply: &Message) -> impl Iterator<Item = Event> {
    reply.parts().iter().filter_map(|part| part_shown(reply, part.kind()))
}

pub(crate) fn part_shown(reply: &Message, part: &PartKind) -> Option<Event> {
    match part {
        PartKind::Thought(_) | PartKind::Refusal(_) if reply.is_redacted() => None,
        PartKind::Text(text) | PartKind::Refusal(text) if !text.is_empty() => {
            Some(Event::Text { text: text.to_string() })
        }
        PartKind::Thought(text) if !text.is_empty() => {
            Some(Event::Thought { text: text.to_string() })
        }
        PartKind::ToolCall(call) => Some(Event::ToolCall { call: call.clone() }),
        PartKind::Citation(citation) => Some(Event::Citation { citation: citation.clone() }),
        PartKind::Source(source) => Some(Event::Source { source: source.clone() }),
        _ => None,
    }
}
