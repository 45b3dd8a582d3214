//! Following a session until it is at rest, and seeing to it that it gets there.

use haversack::{Event, EventCursor, Follower, SessionStatus};
use http::StatusCode;

use crate::intake::{PAUSES, is_race};
use crate::record::Record;
use crate::refusal::Refusal;
use crate::visit::Visit;
use crate::wish::{Answers, waits_only_for_browser};

pub(crate) enum Seen {
    Event(Event),
    /// No run is at work, and none is due.
    Rest(SessionStatus),
}

pub(crate) struct Watch {
    pub(crate) visit: Visit,
    follower: Follower,
    cursor: EventCursor,
    /// The id of the request's message, until a run has taken it.
    unread: Option<String>,
    /// Those that came while a run was at work.
    answers: Answers,
    restarts: usize,
}

impl Watch {
    pub(crate) fn new(
        visit: Visit,
        record: &Record,
        unread: Option<String>,
        answers: Answers,
    ) -> Self {
        let cursor = record.cursor.clone();
        let follower = visit.sessions.follow(visit.id(), Some(cursor.clone())).until_idle();
        Self { visit, follower, cursor, unread, answers, restarts: 0 }
    }

    pub(crate) fn is_unread(&self) -> bool {
        self.unread.is_some()
    }

    pub(crate) fn wait_for(&mut self, message_id: &str) {
        self.unread = Some(message_id.to_owned());
    }

    pub(crate) async fn next(&mut self) -> Result<Seen, Refusal> {
        loop {
            if let Some(followed) = self.follower.next_event().await {
                let followed = followed.map_err(|error| self.visit.hide(error))?;
                self.cursor = followed.cursor;
                self.note(&followed.event)?;
                return Ok(Seen::Event(followed.event));
            }
            let status = self.visit.sessions.status(self.visit.id()).await;
            let status = status.map_err(|error| self.visit.hide(error))?;
            if status != SessionStatus::Running && !self.restart(&status).await? {
                return Ok(Seen::Rest(status));
            }
            let cursor = Some(self.cursor.clone());
            self.follower = self.visit.sessions.follow(self.visit.id(), cursor).until_idle();
        }
    }

    fn note(&mut self, event: &Event) -> Result<(), Refusal> {
        match event {
            Event::UserMessage { message_id, .. } if *message_id == self.unread => {
                self.unread = None
            }
            Event::MessageRejected { message_id, reason, .. }
                if self.is_unread() && *message_id == self.unread =>
            {
                return Err(Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, reason));
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts the run that is due, if any is. Says whether there is more to follow.
    async fn restart(&mut self, status: &SessionStatus) -> Result<bool, Refusal> {
        let input = self.answers.input(status, &self.visit.settings, self.is_unread());
        if input.is_none() && !self.is_unread() {
            return Ok(false);
        }
        if input.is_none() && !waits_only_for_browser(status, &self.visit.settings) {
            let words = "Your message will be read once the last request has stopped waiting.";
            return Err(Refusal::new(StatusCode::CONFLICT, words));
        }
        let pause = *PAUSES.get(self.restarts).ok_or_else(Refusal::unavailable)?;
        self.restarts += 1;
        // Without one, a run has come and gone since the follower ended.
        let Some(input) = input else { return Ok(true) };
        match self.visit.start(input).await {
            Ok(()) => self.answers = Answers::default(),
            Err(error) if is_race(&error) => tokio::time::sleep(pause).await,
            Err(error) => return Err(self.visit.hide(error)),
        }
        Ok(true)
    }
}
