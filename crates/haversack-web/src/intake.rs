//! Doing what a request wishes, once, whatever other requests do meanwhile.

use std::time::Duration;

use haversack::{Error, ErrorKind, Event, Input, Message, Outcome, Part, SessionStatus};
use http::StatusCode;
use serde_json::Value;
use tracing::Instrument;

use crate::record::{Record, Turn};
use crate::refusal::Refusal;
use crate::visit::Visit;
use crate::watch::Watch;
use crate::wish::{Answers, Intent, Wish, waits_only_for_browser};

/// The pauses before a session is looked at again, when another writer came between.
pub(crate) const PAUSES: [Duration; 5] = [
    Duration::from_millis(10),
    Duration::from_millis(50),
    Duration::from_millis(150),
    Duration::from_millis(400),
    Duration::from_millis(1000),
];

enum Setback {
    Refused(Refusal),
    Failed(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Whether another request has taken the session, or the call that was to be decided.
pub(crate) fn is_race(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Conflict | ErrorKind::NotFound)
}

/// Gives the conversation as it was before any run began, and all that follows.
pub(crate) async fn take(visit: Visit, wish: Wish) -> Result<(Record, Watch), Refusal> {
    // In a task, so that a tab that closes cannot leave a session rewound and without its message.
    let task = tokio::spawn(Intake { visit, wish }.persist().in_current_span());
    task.await.unwrap_or_else(|_| Err(Refusal::internal()))
}

struct Intake {
    visit: Visit,
    wish: Wish,
}

impl Intake {
    async fn persist(mut self) -> Result<(Record, Watch), Refusal> {
        for pause in PAUSES {
            match self.attempt().await {
                Ok(record) => {
                    let id = self.wish.message.as_ref().and_then(Message::id);
                    let unread = id.filter(|id| record.position(id).is_none()).map(str::to_owned);
                    let watch = Watch::new(self.visit, &record, unread, self.wish.answers);
                    return Ok((record, watch));
                }
                Err(Setback::Refused(refusal)) => return Err(refusal),
                Err(Setback::Failed(error)) if is_race(&error) => tokio::time::sleep(pause).await,
                Err(Setback::Failed(error)) => return Err(self.visit.hide(error)),
            }
        }
        Err(Refusal::unavailable())
    }

    async fn attempt(&mut self) -> Result<Record, Setback> {
        let record = self.visit.record().await?;
        let Some(message) = self.wish.message.clone() else { return self.go_on(record).await };
        if let Some(sent) = record.unread.iter().find(|sent| Some(&*sent.id) == message.id()) {
            if !says(sent, &message) {
                let words = "This message cannot be changed until it has been read.";
                return Err(Setback::Refused(Refusal::new(StatusCode::CONFLICT, words)));
            }
            return Ok(record);
        }
        let Some(at) = record.position(message.id().unwrap_or_default()) else {
            self.say(message, &record.status).await?;
            return Ok(record);
        };
        let turn = &record.turns[at];
        let is_last = at + 1 == record.turns.len();
        let is_over =
            matches!(record.status_of(at), SessionStatus::Idle | SessionStatus::Waiting { .. });
        match self.wish.intent {
            Intent::Edit if is_last && says(turn, &message) => self.go_on(record).await,
            Intent::Replace if is_over && turn.has_acted && says(turn, &message) => {
                self.regenerate(record, at).await
            }
            Intent::Edit | Intent::Replace => self.redo(&record, &turn.id, message.into()).await,
            Intent::RegenerateLast if !is_last => Err(Setback::Refused(Refusal::out_of_date())),
            Intent::Regenerate | Intent::RegenerateLast if is_over => {
                self.regenerate(record, at).await
            }
            _ if is_last => self.go_on(record).await,
            _ => Ok(record),
        }
    }

    async fn say(&mut self, message: Message, status: &SessionStatus) -> Result<(), Setback> {
        let is_blocked = !waits_only_for_browser(status, &self.visit.settings);
        if is_blocked && self.wish.answers.input(status, &self.visit.settings, false).is_none() {
            return Err(Setback::Refused(Refusal::still_waiting()));
        }
        self.store_state().await?;
        if !matches!(status, SessionStatus::Running | SessionStatus::Waiting { .. }) {
            return Ok(self.visit.start(message.into()).await?);
        }
        let status = match self.visit.sessions.send(self.visit.id(), message).await {
            Err(error) if error.kind() == ErrorKind::LimitExceeded => {
                let words = "Too many messages are waiting. Please try again later.";
                return Err(Setback::Refused(Refusal::new(StatusCode::TOO_MANY_REQUESTS, words)));
            }
            sent => sent?,
        };
        let Some(input) = self.wish.answers.input(&status, &self.visit.settings, true) else {
            return Ok(());
        };
        match self.answer(input).await {
            // The message is stored, and the run that came between takes it.
            Err(Setback::Failed(error)) if is_race(&error) => Ok(()),
            answered => answered,
        }
    }

    /// Takes the last turn further.
    async fn go_on(&mut self, record: Record) -> Result<Record, Setback> {
        if let Some(input) = self.wish.answers.input(&record.status, &self.visit.settings, false) {
            self.store_state().await?;
            self.answer(input).await?;
            return Ok(record);
        }
        let has_failed = matches!(record.status, SessionStatus::Failed { .. });
        match record.turns.last().filter(|_| has_failed && self.wish.intent != Intent::Watch) {
            // A message that the provider refused has left the model's view, so it is said again.
            Some(turn) if !turn.has_reply() && turn.question.is_some() => {
                return self.answer_anew(&record, turn).await;
            }
            Some(_) => self.visit.start(Input::none()).await?,
            None if self.wish.intent != Intent::Watch && is_out_of_budget(&record) => {
                self.visit.start(Input::none()).await?;
            }
            None => {}
        }
        Ok(record)
    }

    async fn answer(&mut self, input: Input) -> Result<(), Setback> {
        match self.visit.start(input).await {
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                self.visit.hide(error);
                Err(Setback::Refused(Refusal::invalid("The result does not fit its tool.")))
            }
            started => {
                started?;
                // A call that comes to wait again needs an answer of its own.
                self.wish.answers = Answers::default();
                Ok(())
            }
        }
    }

    /// Keeps the steps whose tools have run, or the model would run them again without knowing.
    async fn regenerate(&mut self, record: Record, at: usize) -> Result<Record, Setback> {
        let turn = &record.turns[at];
        if !turn.has_acted || turn.undoable_reply.is_some() {
            return self.answer_anew(&record, turn).await;
        }
        if let Some(next) = record.turns.get(at + 1) {
            return self.redo(&record, &next.id, Input::none()).await;
        }
        if record.status == SessionStatus::Idle {
            self.store_state().await?;
            self.visit.start(Input::none()).await?;
        }
        Ok(record)
    }

    async fn answer_anew(&mut self, record: &Record, turn: &Turn) -> Result<Record, Setback> {
        match (&turn.undoable_reply, turn.message()) {
            (Some(reply), _) => self.redo(record, reply, Input::none()).await,
            (None, Some(message)) => {
                // Should it take another attempt, the stored words count and not the client's.
                self.wish.message = Some(message.clone());
                self.redo(record, &turn.id, message.into()).await
            }
            (None, None) => Err(Setback::Refused(Refusal::out_of_date())),
        }
    }

    async fn redo(&self, record: &Record, from: &str, input: Input) -> Result<Record, Setback> {
        if record.status == SessionStatus::Running {
            self.visit.stop_and_wait().await?;
        }
        match self.visit.sessions.rewind(self.visit.id(), from).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let words = "This message cannot be changed or answered again.";
                return Err(Setback::Refused(Refusal::new(StatusCode::CONFLICT, words)));
            }
            rewound => rewound?,
        };
        self.store_state().await?;
        let record = self.visit.record().await?;
        self.visit.start(input).await?;
        Ok(record)
    }

    async fn store_state(&self) -> Result<(), Error> {
        let state = self.visit.ctx.state();
        for (key, value) in &self.wish.state {
            if state.get::<Value>(key.as_str()).await?.as_ref() != Some(value) {
                state.set(key.as_str(), value.clone()).await?;
            }
        }
        Ok(())
    }
}

/// Whether a budget has ended the last turn, which may have been raised or renewed since.
fn is_out_of_budget(record: &Record) -> bool {
    let events = record.turns.last().into_iter().flat_map(|turn| turn.events.iter().rev());
    let mut outcomes = events.filter_map(|event| match event {
        Event::Outcome { outcome, .. } => Some(outcome),
        _ => None,
    });
    record.status == SessionStatus::Idle
        && matches!(outcomes.next(), Some(Outcome::CostLimit { budget: Some(_), .. }))
}

fn says(turn: &Turn, message: &Message) -> bool {
    let files = |message: &Message| -> Vec<Part> {
        message.parts().iter().filter(|part| part.as_text().is_none()).cloned().collect()
    };
    turn.message()
        .is_some_and(|said| said.text() == message.text() && files(&said) == files(message))
}
