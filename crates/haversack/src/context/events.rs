//! Where a run's events go: to the reader of its stream, and to the streams of the runs around it.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

use crate::event::Event;
use crate::journal::Cursor;

/// What the reader of a stream is sent.
pub(crate) enum Item {
    /// Nearly all of a stream, and a tenth of the size of an event.
    Text(String),
    Event(Box<Event>),
    /// Dropped when the reader has come this far.
    Mark(oneshot::Sender<()>),
}

#[derive(Clone, Default)]
pub(crate) struct Events {
    reader: Option<mpsc::UnboundedSender<Item>>,
    outer: Option<Arc<Outer>>,
    /// Present in a spawned run. Its followers learn all else from its facts.
    followed: Option<Cursor>,
    /// Nested runs send it nothing but what is emitted, and so need not stream.
    is_shallow: bool,
}

struct Outer {
    events: Events,
    call_id: String,
    agent: Option<Arc<str>>,
}

impl Events {
    pub(crate) fn channel() -> (Self, mpsc::UnboundedReceiver<Item>) {
        let (reader, items) = mpsc::unbounded_channel();
        (Self { reader: Some(reader), ..Self::default() }, items)
    }

    pub(crate) fn shallow(self) -> Self {
        Self { is_shallow: true, ..self }
    }

    pub(crate) fn followed_through(cursor: Cursor) -> Self {
        Self { followed: Some(cursor), ..Self::default() }
    }

    pub(crate) fn followed(&self) -> Option<&Cursor> {
        self.followed.as_ref()
    }

    /// These, for a run of `agent` that is nested in the call `call_id` of a run with `outer`.
    pub(crate) fn nested_in(self, outer: &Self, call_id: &str, agent: Option<Arc<str>>) -> Self {
        let outer = ((outer.has_reader() && !outer.is_shallow) || outer.outer.is_some())
            .then(|| Arc::new(Outer { events: outer.clone(), call_id: call_id.into(), agent }));
        Self { outer, ..self }
    }

    pub(crate) fn are_wanted(&self) -> bool {
        self.has_reader() || self.outer.is_some() || self.followed.is_some()
    }

    pub(crate) fn has_reader(&self) -> bool {
        self.reader.is_some()
    }

    pub(crate) fn emit(&self, event: impl FnOnce() -> Event) {
        if self.are_wanted() {
            self.send(event());
        }
    }

    pub(crate) fn send(&self, event: Event) {
        if let (Some(cursor), Event::Text { .. } | Event::Thought { .. }) = (&self.followed, &event)
        {
            return cursor.show(event);
        }
        let Some(outer) = &self.outer else { return self.send_to_reader(event) };
        if self.has_reader() {
            self.send_to_reader(event.clone());
        }
        outer.events.send(event.nested_in(&outer.call_id, outer.agent.as_deref()));
    }

    pub(crate) fn send_text(&self, text: String) {
        match self {
            Self { reader: Some(reader), outer: None, followed: None, .. } => {
                let _ = reader.send(Item::Text(text));
            }
            _ => self.send(Event::Text { text }),
        }
    }

    pub(crate) fn send_to_reader(&self, event: Event) {
        if let Some(reader) = &self.reader {
            // The reader goes only together with the run.
            let _ = reader.send(Item::Event(Box::new(event)));
        }
    }

    /// Waits until the reader has had every event so far.
    pub(crate) async fn until_read(&self) {
        if let Some(reader) = &self.reader {
            let (mark, reached) = oneshot::channel();
            let _ = reader.send(Item::Mark(mark));
            let _ = reached.await;
        }
    }
}
