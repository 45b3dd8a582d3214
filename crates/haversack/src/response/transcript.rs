//! A conversation that has happened, as events.

use haversack_wire::{Message, PartKind, Role};

use super::Response;
use crate::event::Event;

impl<F, C> Response<F, C> {
    /// The conversation so far as events, so that a page can draw it with the code that draws a
    /// stream: messages, thoughts, calls, results and sources, each in one piece, then the outcome.
    /// System messages, nudges, media and what providers need echoed are left out.
    pub fn transcript(&self) -> Vec<Event> {
        let (mut events, mut calls) = (Vec::new(), Vec::new());
        for message in self.messages().iter() {
            match message.role() {
                Role::User if !message.is_nudge() => {
                    events.push(Event::UserMessage { text: message.text().to_string() });
                }
                Role::Assistant => events.extend(said(message)),
                _ => {}
            }
            let results = calls.into_iter().zip(message.results());
            events.extend(results.map(|(call, result)| Event::tool_end(call, result)));
            calls = message.tool_calls().collect();
        }
        events.extend(self.outcome().map(|outcome| Event::Outcome { outcome: outcome.clone() }));
        events
    }
}

fn said(reply: &Message) -> impl Iterator<Item = Event> {
    reply.parts().iter().filter_map(|part| match part.kind() {
        PartKind::Text(text) | PartKind::Refusal(text) if !text.is_empty() => {
            Some(Event::Text { text: text.to_string() })
        }
        PartKind::Thought(text) if !text.is_empty() => {
            Some(Event::Thought { text: text.to_string() })
        }
        PartKind::ToolCall(call) => Some(Event::ToolCall { call: call.clone() }),
        PartKind::Source(source) => Some(Event::Source { source: source.clone() }),
        _ => None,
    })
}
