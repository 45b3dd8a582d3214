//! A session's events from a cursor on.

use std::collections::VecDeque;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use haversack_wire::{Error, ErrorKind, Result};
use tokio::sync::watch;

use super::cursor::{EventCursor, Seen, piece_of};
use super::feed::{Feed, Line, LineKind, Shown};
use crate::event::Event;
use crate::store::{SessionId, Sessions};

/// An event, and the place after it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Followed {
    /// What happened.
    pub event: Event,
    /// From where to follow again, to miss nothing and get nothing twice.
    pub cursor: EventCursor,
}

/// A [`Stream`] of a session's events; see [`Sessions::follow`]. It ends after an error.
#[must_use]
pub struct Follower {
    unstarted: Option<Start>,
    events: BoxStream<'static, Result<Followed>>,
}

struct Start {
    sessions: Sessions,
    id: SessionId,
    after: EventCursor,
    ends_when_idle: bool,
}

impl Sessions {
    /// The session's events after the cursor `after`, or from its beginning, and then each new one.
    /// It waits for later runs too, unless it is told to end [when idle](Follower::until_idle).
    ///
    /// The events are those of a [`transcript`](Self::transcript). The text and thoughts of a
    /// [spawned](crate::Call::spawn) run also come as they are written: at once if it was spawned
    /// through a clone of these `Sessions`, and otherwise in batches, five to a second. A nested
    /// run's come reply by reply. Text that turns out to be void, as when its worker has died or a
    /// hook has rewritten it, is followed by an [`Event::ReplyCut`] that says to discard it.
    ///
    /// A slow follower never slows a run, and the followers of one session share one reader.
    ///
    /// ```
    /// use haversack::{Agent, Context, Event, Sessions, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let sessions = Sessions::in_memory();
    /// let ctx = Context::new(()).with_session(&sessions, "port", "u1", "chat-1");
    /// let pilot = Agent::new("pilot").model(ScriptedModel::new().text("At six."));
    /// pilot.run(&ctx, "When is high water?").spawn().await?;
    ///
    /// let mut follower = sessions.follow(ctx.session(), None).until_idle();
    /// while let Some(followed) = follower.next_event().await {
    ///     if let Event::Text { text, .. } = followed?.event {
    ///         print!("{text}");
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    pub fn follow(&self, session: &SessionId, after: Option<EventCursor>) -> Follower {
        let start = Start {
            sessions: self.clone(),
            id: session.clone(),
            after: after.unwrap_or_default(),
            ends_when_idle: false,
        };
        Follower { unstarted: Some(start), events: stream::empty().boxed() }
    }
}

impl Follower {
    /// Ends once it has given every event and no run is at work on the session.
    pub fn until_idle(mut self) -> Self {
        self.unstarted.iter_mut().for_each(|start| start.ends_when_idle = true);
        self
    }

    /// The next event, for those who would rather not import `StreamExt`.
    pub async fn next_event(&mut self) -> Option<Result<Followed>> {
        self.next().await
    }
}

impl Stream for Follower {
    type Item = Result<Followed>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(start) = self.unstarted.take() {
            let next =
                async |mut reading: Reading| Ok(reading.next().await?.map(|it| (it, reading)));
            self.events = stream::try_unfold(Reading::new(start), next).fuse().boxed();
        }
        self.events.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follower").finish_non_exhaustive()
    }
}

struct Reading {
    _feed: Arc<Feed>,
    shown: watch::Receiver<Shown>,
    /// What was read before this may be older than the cursor.
    first_read: u64,
    ends_when_idle: bool,
    place: Place,
}

/// Where a follower stands, and the events that lead there and that it has not yet been given.
struct Place {
    cursor: EventCursor,
    /// How many pieces of the draft at the cursor's line it has had, if that is known.
    pieces: Option<usize>,
    ready: VecDeque<Followed>,
}

impl Reading {
    fn new(start: Start) -> Self {
        let feed = Feed::of(&start.sessions, &start.id, start.after.line);
        Self {
            shown: feed.shown.clone(),
            first_read: feed.refresh(),
            _feed: feed,
            ends_when_idle: start.ends_when_idle,
            place: Place { cursor: start.after, pieces: None, ready: VecDeque::new() },
        }
    }

    async fn next(&mut self) -> Result<Option<Followed>> {
        loop {
            if let Some(followed) = self.place.ready.pop_front() {
                return Ok(Some(followed));
            }
            {
                let shown = self.shown.borrow_and_update();
                if shown.reads_ended >= self.first_read && self.place.advance(&shown)? {
                    continue;
                }
                shown.failure.clone().map_or(Ok(()), Err)?;
                if self.ends_when_idle && shown.reads_ended >= self.first_read && !shown.is_running
                {
                    return Ok(None);
                }
            }
            if self.shown.changed().await.is_err() {
                let gone = "the runtime that was reading the session has shut down";
                return Err(Error::new(ErrorKind::Store, gone));
            }
        }
    }
}

impl Place {
    /// Says whether it has moved.
    fn advance(&mut self, shown: &Shown) -> Result<bool> {
        let place = self.cursor.line.checked_sub(shown.first_line);
        let Some(place) = place.filter(|&place| place <= shown.lines.len()) else {
            let message =
                "the cursor is not one of this session's, or the session has been deleted";
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let line = shown.lines.get(place);
        match line {
            Some(line) => self.take_line(line),
            None => self.take_draft(&shown.draft),
        }
        Ok(line.is_some() || !self.ready.is_empty())
    }

    fn take_line(&mut self, line: &Line) {
        let mut skipped = [0, 0];
        // Thoughts that a `stream_chunk` hook let through are no reason to give the reply again.
        if line.is_redacted {
            self.cursor.seen[0] = Seen::default();
        }
        if line.kind != LineKind::Aside && self.cursor.has_seen_text() {
            let events = if line.kind == LineKind::Reply { &line.events[..] } else { &[] };
            match self.has_seen_start_of(events) {
                Some(true) => skipped = self.cursor.seen.map(|seen| seen.bytes),
                _ => self.discard(),
            }
        }
        let given = self.cursor.event;
        for (index, event) in line.events.iter().enumerate() {
            let event = match piece_of(event).filter(|_| line.kind == LineKind::Reply) {
                Some(_) => rest_of(event, &mut skipped),
                None => Some(event.clone()),
            };
            if let Some(event) = event.filter(|_| index >= given) {
                self.cursor.event = index + 1;
                self.give(event, line.kind == LineKind::Reply);
            }
        }
        let seen = if line.kind == LineKind::Aside { self.cursor.seen } else { Default::default() };
        self.cursor = EventCursor { line: self.cursor.line + 1, event: 0, seen };
        self.ready.back_mut().into_iter().for_each(|last| last.cursor = self.cursor.clone());
        self.pieces = None;
    }

    fn take_draft(&mut self, draft: &[Event]) {
        let mut skipped = [0, 0];
        if self.pieces.is_none() && self.cursor.has_seen_text() {
            match self.has_seen_start_of(draft) {
                // This process has not got as far as the one that the cursor came from.
                None => return,
                Some(true) => skipped = self.cursor.seen.map(|seen| seen.bytes),
                Some(false) => self.discard(),
            }
        }
        let new = draft.get(self.pieces.unwrap_or(0)..).unwrap_or_default();
        let new = new.iter().filter_map(|piece| rest_of(piece, &mut skipped));
        Event::joined(new).into_iter().for_each(|piece| self.give(piece, true));
        self.pieces = Some(draft.len());
    }

    /// Whether the reply in `events` begins with what has been given. `None` if it is shorter.
    fn has_seen_start_of(&self, events: &[Event]) -> Option<bool> {
        let mut start = [Seen::default(); 2];
        for (kind, text) in events.iter().filter_map(piece_of) {
            let wanted = self.cursor.seen[kind].bytes - start[kind].bytes;
            start[kind].add(&text.as_bytes()[..wanted.min(text.len())]);
        }
        let lengths = |seen: [Seen; 2]| seen.map(|seen| seen.bytes);
        (lengths(start) == lengths(self.cursor.seen)).then_some(start == self.cursor.seen)
    }

    fn discard(&mut self) {
        self.cursor.seen = Default::default();
        self.give(Event::ReplyCut { is_kept: false, message_id: None }, false);
    }

    fn give(&mut self, event: Event, is_of_reply: bool) {
        if let Some((kind, text)) = piece_of(&event).filter(|_| is_of_reply) {
            self.cursor.seen[kind].add(text.as_bytes());
        }
        self.ready.push_back(Followed { event, cursor: self.cursor.clone() });
    }
}

/// What is left of `piece` once so many bytes of thought and of text have been `skipped`.
fn rest_of(piece: &Event, skipped: &mut [usize; 2]) -> Option<Event> {
    let (kind, text) = piece_of(piece)?;
    let skip = skipped[kind].min(text.len());
    skipped[kind] -= skip;
    let text = text.get(skip..).filter(|rest| !rest.is_empty())?.to_owned();
    Some(if kind == 0 { Event::Thought { text } } else { Event::Text { text } })
}
