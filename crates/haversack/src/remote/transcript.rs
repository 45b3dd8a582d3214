//! What has happened in a session: all of it, or some turns at a time.

use haversack_wire::{Error, ErrorKind, Result, Role};
use serde::{Deserialize, Serialize};

use super::cursor::EventCursor;
use super::status::SessionStatus;
use crate::event::Event;
use crate::journal::{Loaded, Signals, keys, wait_for_dropped_runs};
use crate::machine::{Fact, RunState, standing};
use crate::store::{SessionId, Sessions};

/// A session at one moment, for a page that is about to draw it and follow it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    /// What has happened, as [`Response::transcript`](crate::Response::transcript) tells it.
    pub events: Vec<Event>,
    /// For [`Sessions::earlier_transcript`], unless `events` begin where the session does.
    pub earlier: Option<EventCursor>,
    /// The messages that have been [sent](Sessions::send) and that no run has taken yet, as
    /// [`Event::UserMessage`]s. No hook has seen them.
    pub unread: Vec<Event>,
    /// From where to [follow](Sessions::follow) what comes after.
    pub cursor: EventCursor,
    /// Where it stands.
    pub status: SessionStatus,
}

/// Some whole turns of a session's transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TranscriptPage {
    /// Oldest first.
    pub events: Vec<Event>,
    /// For [`Sessions::earlier_transcript`], unless `events` begin where the session does.
    pub earlier: Option<EventCursor>,
}

impl Sessions {
    /// All that has happened in a session, and where it stands.
    ///
    /// # Errors
    /// As for [`status`](Self::status).
    pub async fn transcript(&self, session: &SessionId) -> Result<Transcript> {
        self.transcript_of(session, None).await
    }

    /// Like [`transcript`](Self::transcript), with only the last so many turns, and at least one.
    /// It costs the same however many came before.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// # let sessions = haversack::Sessions::in_memory();
    /// # let id = haversack::SessionId::new("app", "u1", "chat-1");
    /// let recent = sessions.recent_transcript(&id, 20).await?;
    /// if let Some(before) = &recent.earlier {
    ///     // The user has scrolled up.
    ///     let page = sessions.earlier_transcript(&id, before, 20).await?;
    ///     println!("{} more events", page.events.len());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// As for [`status`](Self::status).
    pub async fn recent_transcript(&self, session: &SessionId, turns: usize) -> Result<Transcript> {
        self.transcript_of(session, Some(turns)).await
    }

    /// So many turns, and at least one, `before` the `earlier` of a transcript or of another page.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if the session has no such place, and as for [`status`](Self::status).
    pub async fn earlier_transcript(
        &self,
        session: &SessionId,
        before: &EventCursor,
        turns: usize,
    ) -> Result<TranscriptPage> {
        let loaded = self.last_turns(session, before.line, turns).await?;
        if loaded.end < before.line {
            let message =
                "the cursor is not one of this session's, or the session has been deleted";
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let mut page = page_of(&loaded, turns);
        page.events.pop_if(|it| matches!(it, Event::Outcome { outcome } if outcome.is_waiting()));
        Ok(page)
    }

    async fn transcript_of(&self, session: &SessionId, turns: Option<usize>) -> Result<Transcript> {
        // First, so that a message which is being taken is found in one of them.
        let sent = Signals::read(self, session, keys::DRAFT).await?.inbox;
        wait_for_dropped_runs(session, self.lease()).await;
        let loaded = match turns {
            Some(turns) => self.last_turns(session, usize::MAX, turns).await?,
            None => Loaded::read(self.store(), session, 0, usize::MAX).await?,
        };
        let status = self.status_at(session, &loaded).await?;
        let sent = sent.iter().map(|(_, message)| message);
        let unread = sent.filter(|it| !it.id().is_some_and(|id| loaded.state.knows_message(id)));
        let unread = unread.map(Event::user_message).collect();
        let TranscriptPage { events, earlier } = page_of(&loaded, turns.unwrap_or(usize::MAX));
        Ok(Transcript { events, earlier, unread, cursor: EventCursor::at_line(loaded.end), status })
    }

    async fn last_turns(&self, session: &SessionId, end: usize, turns: usize) -> Result<Loaded> {
        let has_them = |loaded: &Loaded| start_of_last(&standing(&loaded.facts), turns).is_some();
        Loaded::back_until(self.store(), session, end, has_them).await
    }
}

fn page_of(loaded: &Loaded, turns: usize) -> TranscriptPage {
    let standing = standing(&loaded.facts);
    let start = start_of_last(&standing, turns);
    let (before, shown) = standing.split_at(start.unwrap_or(0));
    let state = RunState::fold(before.iter().map(|(_, fact)| fact));
    TranscriptPage {
        events: state.followed_by(shown.iter().map(|(_, fact)| fact)),
        earlier: start.map(|start| EventCursor::at_line(loaded.line_of(standing[start].0))),
    }
}

/// Where the last so many turns begin, if another comes before them.
fn start_of_last(facts: &[(usize, Fact)], turns: usize) -> Option<usize> {
    let starts = (0..facts.len()).rev().filter(|&at| begins_turn(&facts[at].1));
    let mut starts = starts.skip(turns.saturating_sub(1));
    starts.next().filter(|_| starts.next().is_some())
}

fn begins_turn(fact: &Fact) -> bool {
    fact.messages().next().is_some_and(|first| match first.role() {
        Role::User => !first.is_nudge(),
        role => role == Role::System,
    })
}
