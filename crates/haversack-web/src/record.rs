//! A stored conversation, turn by turn.

use haversack::{Event, EventCursor, Media, Message, Outcome, Part, SessionStatus, Transcript};
use serde_json::Value;

pub(crate) struct Record {
    pub(crate) turns: Vec<Turn>,
    /// The messages that were sent, and that no run has taken yet.
    pub(crate) unread: Vec<Turn>,
    pub(crate) cursor: EventCursor,
    pub(crate) status: SessionStatus,
}

/// A user's message, and all that happened until the next.
#[derive(Default)]
pub(crate) struct Turn {
    /// That of the message.
    pub(crate) id: String,
    /// `None` for what a conversation was seeded with before any message.
    pub(crate) question: Option<Question>,
    /// Whether a tool has run, here or elsewhere, which no rewind can undo.
    pub(crate) has_acted: bool,
    /// The id of the first reply since then, even if that was discarded.
    pub(crate) undoable_reply: Option<String>,
    /// Without the text that was discarded.
    pub(crate) events: Vec<Event>,
}

pub(crate) struct Question {
    pub(crate) text: String,
    pub(crate) media: Vec<Media>,
}

impl From<Transcript> for Record {
    fn from(transcript: Transcript) -> Self {
        let Transcript { events, unread, cursor, status, .. } = transcript;
        Self { turns: turns(events), unread: turns(unread), cursor, status }
    }
}

impl Record {
    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.turns.iter().rposition(|turn| turn.id == id)
    }

    /// Where the turn at `index` stands.
    pub(crate) fn status_of(&self, index: usize) -> &SessionStatus {
        if index + 1 == self.turns.len() { &self.status } else { &SessionStatus::Idle }
    }
}

fn turns(events: Vec<Event>) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    for event in events {
        // Messages that were stored in format 1 have no ids.
        let made_up = turns.len();
        match (event, turns.last_mut()) {
            (Event::UserMessage { text, media, message_id, .. }, _) => turns.push(Turn {
                id: message_id.unwrap_or_else(|| format!("turn-{made_up}")),
                question: Some(Question { text, media }),
                ..Turn::default()
            }),
            (event, Some(turn)) => turn.push(event),
            (event @ (Event::Text { .. } | Event::ToolCall { .. }), None) => {
                turns.push(Turn { id: "opening".into(), events: vec![event], ..Turn::default() });
            }
            (_, None) => {}
        }
    }
    turns
}

impl Turn {
    pub(crate) fn message(&self) -> Option<Message> {
        let Question { text, media } = self.question.as_ref()?;
        let text = Some(text.clone()).filter(|text| !text.is_empty()).map(Part::from);
        let parts: Vec<Part> = media.iter().cloned().map(Part::from).chain(text).collect();
        Some(Message::user(parts).with_id(&self.id))
    }

    pub(crate) fn has_reply(&self) -> bool {
        self.has_acted || self.undoable_reply.is_some()
    }

    fn push(&mut self, event: Event) {
        match &event {
            Event::ReplyEnd { message_id, .. } | Event::ReplyCut { message_id, .. } => {
                self.undoable_reply = self.undoable_reply.take().or_else(|| message_id.clone());
            }
            Event::ToolStart { .. } | Event::ToolEnd { is_error: false, .. } => {
                self.has_acted = true;
                self.undoable_reply = None;
            }
            _ => {}
        }
        let Nested { path, event: inner, .. } = Nested::of(&event);
        if voids_reply(inner) {
            self.discard(path, matches!(inner, Event::AnswerRejected { .. }));
        }
        self.events.push(event);
    }

    fn discard(&mut self, path: &[String], mut has_end: bool) {
        for at in (0..self.events.len()).rev() {
            let earlier = Nested::of(&self.events[at]);
            match earlier.event {
                _ if earlier.path != path => continue,
                Event::Custom { .. } => continue,
                Event::Text { .. }
                | Event::Thought { .. }
                | Event::Source { .. }
                | Event::Citation { .. } => {}
                Event::ReplyEnd { .. } if has_end => has_end = false,
                _ => break,
            }
            self.events.remove(at);
        }
    }
}

/// An event, and the run of the tree that it belongs to.
pub(crate) struct Nested<'a> {
    /// Empty for the root.
    pub(crate) path: &'a [String],
    pub(crate) agent: Option<&'a str>,
    pub(crate) event: &'a Event,
}

impl<'a> Nested<'a> {
    pub(crate) fn of(event: &'a Event) -> Self {
        match event {
            Event::Child { path, agent, event, .. } => {
                Self { path, agent: agent.as_deref(), event }
            }
            event => Self { path: &[], agent: None, event },
        }
    }
}

pub(crate) fn voids_reply(event: &Event) -> bool {
    matches!(event, Event::ReplyCut { is_kept: false, .. } | Event::AnswerRejected { .. })
}

/// The text of a tool's result that `event` makes the answer.
pub(crate) fn answer_in(event: &Event) -> Option<String> {
    match event {
        Event::Outcome { outcome: Outcome::Answered { result, .. }, .. } => {
            Some(result.text().to_string())
        }
        _ => None,
    }
}

/// A text such as `42` stays text, since nothing says that a number was meant.
pub(crate) fn json_or_text(text: &str) -> Value {
    let parsed = text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok());
    parsed.flatten().unwrap_or_else(|| text.into())
}
