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

/// `None` while nobody listens.
#[derive(Clone, Default)]
pub(crate) struct Events(Option<Arc<Listeners>>);

#[derive(Clone, Default)]
struct Listeners {
    reader: Option<mpsc::UnboundedSender<Item>>,
    outer: Option<Outer>,
    /// Present in a spawned run. Its followers learn all else from its facts.
    followed: Option<Cursor>,
    /// Nested runs send it nothing but what is emitted, and so need not stream.
    is_shallow: bool,
}

#[derive(Clone)]
struct Outer {
    events: Events,
    call_id: String,
    agent: Option<Arc<str>>,
}

impl Events {
    pub(crate) fn channel() -> (Self, mpsc::UnboundedReceiver<Item>) {
        let (reader, items) = mpsc::unbounded_channel();
        (Self::default().edited(|it| it.reader = Some(reader)), items)
    }

    pub(crate) fn shallow(self) -> Self {
        if self.are_wanted() { self.edited(|it| it.is_shallow = true) } else { self }
    }

    pub(crate) fn followed_through(cursor: Cursor) -> Self {
        Self::default().edited(|it| it.followed = Some(cursor))
    }

    pub(crate) fn followed(&self) -> Option<&Cursor> {
        self.0.as_ref()?.followed.as_ref()
    }

    /// These, for a run of `agent` that is nested in the call `call_id` of a run with `outer`.
    pub(crate) fn nested_in(self, outer: &Self, call_id: &str, agent: Option<Arc<str>>) -> Self {
        let listens =
            |it: &Listeners| (it.reader.is_some() && !it.is_shallow) || it.outer.is_some();
        if !outer.0.as_deref().is_some_and(listens) {
            return self;
        }
        let outer = Outer { events: outer.clone(), call_id: call_id.into(), agent };
        self.edited(|it| it.outer = Some(outer))
    }

    pub(crate) fn are_wanted(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn has_reader(&self) -> bool {
        self.reader().is_some()
    }

    pub(crate) fn emit(&self, event: impl FnOnce() -> Event) {
        if self.are_wanted() {
            std::hint::cold_path();
            self.send(event());
        }
    }

    pub(crate) fn send(&self, event: Event) {
        let Some(Listeners { followed, outer, .. }) = self.0.as_deref() else { return };
        if let (Some(cursor), Event::Text { .. } | Event::Thought { .. }) = (followed, &event) {
            return cursor.show(event);
        }
        let Some(outer) = outer else { return self.send_to_reader(event) };
        if self.has_reader() {
            self.send_to_reader(event.clone());
        }
        outer.events.send(event.nested_in(&outer.call_id, outer.agent.as_deref()));
    }

    pub(crate) fn send_text(&self, text: String) {
        match self.0.as_deref() {
            Some(Listeners { reader: Some(reader), outer: None, followed: None, .. }) => {
                let _ = reader.send(Item::Text(text));
            }
            _ => self.send(Event::Text { text }),
        }
    }

    pub(crate) fn send_to_reader(&self, event: Event) {
        if let Some(reader) = self.reader() {
            // The reader goes only together with the run.
            let _ = reader.send(Item::Event(Box::new(event)));
        }
    }

    /// Waits until the reader has had every event so far.
    pub(crate) async fn until_read(&self) {
        if let Some(reader) = self.reader() {
            let (mark, reached) = oneshot::channel();
            let _ = reader.send(Item::Mark(mark));
            let _ = reached.await;
        }
    }

    fn reader(&self) -> Option<&mpsc::UnboundedSender<Item>> {
        self.0.as_ref()?.reader.as_ref()
    }

    fn edited(mut self, edit: impl FnOnce(&mut Listeners)) -> Self {
        edit(Arc::make_mut(self.0.get_or_insert_default()));
        self
    }
}
