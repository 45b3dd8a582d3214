//! Waiting for a turn that some other process takes.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result};

use crate::driver::{Conversation, Step};
use crate::event::Event;
use crate::journal::{Cursor, Loaded, Outlet};
use crate::machine::{Fact, Progress, RunState, end_of_turn, standing};
use crate::outcome::Outcome;
use crate::remote::{EventCursor, SessionStatus};
use crate::store::{SessionId, Sessions};
use crate::sync::Abort;

#[derive(Default)]
pub(super) struct Awaited {
    /// The message that begins the turn, or `None` for the newest.
    message_id: Option<String>,
    /// No run has taken that message yet.
    is_unread: bool,
    pub(super) after: EventCursor,
}

impl Awaited {
    pub(super) fn taken(message_id: Option<&str>) -> Self {
        Self { message_id: message_id.map(Into::into), ..Self::default() }
    }

    pub(super) fn unread(message_id: Option<&str>) -> Self {
        Self { is_unread: true, ..Self::taken(message_id) }
    }

    pub(super) async fn end(mut self, sessions: Sessions, id: SessionId) -> Result<Arc<Step>> {
        let mut failure = None;
        let mut was_at_rest = false;
        loop {
            if let Some(step) = self.look(&sessions, &id).await? {
                return Ok(step);
            }
            let mut follower = sessions.follow(&id, Some(self.after.clone())).until_idle();
            while let Some(followed) = follower.next_event().await.transpose()? {
                was_at_rest = false;
                self.after = followed.cursor;
                match followed.event {
                    Event::UserMessage { message_id, .. } if message_id == self.message_id => {
                        self.is_unread = false;
                    }
                    Event::MessageRejected { message_id, reason }
                        if message_id == self.message_id =>
                    {
                        let (cursor, loaded) = Cursor::open(&sessions, &id).await?;
                        let conversation = read_only(loaded.facts, cursor);
                        let outcome = Some(Outcome::Rejected { reason });
                        return Ok(Arc::new(Step::new(conversation, outcome, false)));
                    }
                    event @ (Event::Outcome { .. } | Event::Failed { .. }) => {
                        failure =
                            if let Event::Failed { kind } = event { Some(kind) } else { None };
                        if let Some(step) = self.look(&sessions, &id).await? {
                            return Ok(step);
                        }
                    }
                    _ => {}
                }
            }
            // Twice, since a run may have come and gone after the follower ended.
            let status = sessions.status(&id).await?;
            if was_at_rest && status != SessionStatus::Running {
                return Err(failure.map_or_else(|| not_taken(&status), |it| failed(&it, None)));
            }
            was_at_rest = status != SessionStatus::Running;
        }
    }

    /// The step at which the turn has ended, if it has.
    async fn look(&self, sessions: &Sessions, id: &SessionId) -> Result<Option<Arc<Step>>> {
        if self.is_unread {
            return Ok(None);
        }
        let message_id = self.message_id.as_deref();
        let begins = |fact: &Fact| message_id.is_none_or(|id| fact.brings(id));
        let (cursor, mut loaded) = Cursor::open(sessions, id).await?;
        let is_newest = |state: &RunState| message_id.is_none_or(|id| state.is_turn_of(id));
        let mut facts = std::mem::take(&mut loaded.facts);
        if !is_newest(&loaded.state) {
            let enough = |loaded: &Loaded| loaded.facts.iter().any(begins);
            loaded = Loaded::back_until(sessions.store(), id, usize::MAX, enough).await?;
            facts = standing(&loaded.facts).into_iter().map(|(_, fact)| fact).collect();
            let began = facts.iter().rposition(begins).ok_or_else(rewound)?;
            if let Some(end) = end_of_turn(&facts, began) {
                facts.truncate(end);
                loaded.writer = None;
            }
        }
        let conversation = read_only(facts, cursor);
        let state = conversation.state();
        match state.progress() {
            _ if loaded.is_held() => Ok(None),
            Progress::Failed { kind, message } => Err(failed(kind, message.as_deref())),
            Progress::UnderWay => Ok(None),
            _ => Ok(state.outcome().map(|_| Arc::new(Step::restored(conversation)))),
        }
    }
}

/// It has no agent, so going on from it is a conflict.
fn read_only(facts: Vec<Fact>, mut cursor: Cursor) -> Conversation {
    let mut conversation = Conversation::new(Arc::default());
    facts.into_iter().for_each(|fact| conversation.note(fact));
    conversation.open_batch(None, Abort::default());
    cursor.fall_behind();
    conversation.outlet = Outlet::Session(cursor);
    conversation
}

fn failed(kind: &str, message: Option<&str>) -> Error {
    let own = || format!("the run failed on its worker ({kind}), which has the error's text");
    let message = message.map_or_else(own, Into::into);
    Error::new(serde_json::from_value(kind.into()).unwrap_or(ErrorKind::NoAnswer), message)
}

fn not_taken(status: &SessionStatus) -> Error {
    let message = match status {
        SessionStatus::Waiting { .. } => "the message is stored, and waits behind calls that wait",
        _ => "the turn is not over, and no worker is coming; submit `Input::none()`",
    };
    Error::new(ErrorKind::NoAnswer, message)
}

fn rewound() -> Error {
    Error::new(ErrorKind::NotFound, "the turn has been rewound, or its session deleted")
}
