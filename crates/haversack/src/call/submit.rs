//! Storing a turn's input for a scheduler, without the agent or its deps.

use haversack_wire::{Error, ErrorKind, History, Message, Result, Role, unique_id};

use super::RunHandle;
use super::waiting::Awaited;
use crate::context::Context;
use crate::driver::{decisions_as_facts, refuse_waiting};
use crate::format::Format;
use crate::input::{Input, InputKind};
use crate::journal::{fact_entry, keys};
use crate::machine::{Fact, Progress};
use crate::outcome::Outcome;
use crate::remote::{EventCursor, SessionStatus, Standing, as_mail};
use crate::store::{Commit, Owner, SessionId, Sessions};

impl Sessions {
    /// Like [`Agent::submit`](crate::Agent::submit), under the assignment that the session has. It is
    /// for whoever decides on a call, or has its result, and knows nothing else of the run.
    ///
    /// # Errors
    /// As there, and [`ErrorKind::NotFound`] if the session has no assignment.
    pub async fn submit(&self, session: &SessionId, input: impl Into<Input>) -> Result<RunHandle> {
        if self.assignment(session).await?.is_none() {
            let message = format!("no turn of {session} has been given to a scheduler");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        self.submit_as(session, input.into(), None, Format::text()).await
    }

    pub(crate) async fn submit_as<F>(
        &self,
        session: &SessionId,
        input: Input,
        assignment: Option<&str>,
        format: Format<F>,
    ) -> Result<RunHandle<F>> {
        let fenced = self.store().fence(session).await?;
        let store = fenced.as_deref().unwrap_or(self.store());
        let standing = self.standing(session).await?;
        let Work { messages, facts, mut awaited } = Work::of(input, &standing)?;
        let cursor = EventCursor::at_line(standing.loaded.end);

        let mut marks = Vec::new();
        let earlier = self.assignment(session).await?;
        if let Some(new) = assignment.filter(|&new| earlier.as_deref() != Some(new)) {
            let is_kept = earlier.is_some() && standing.is_taken();
            if is_kept && !messages.is_empty() {
                let message = "the session's turn is under way with another agent or seed, which \
                               would get this message; start it when that turn has ended";
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            let has_work = !messages.is_empty() || !facts.is_empty() || standing.status.is_due();
            if earlier.is_none() || (has_work && !is_kept) {
                marks.push((keys::ASSIGNMENT.into(), Some(serde_json::json!(new).to_string())));
            }
        }
        // A new message overrules a stop that no run has heard.
        if !messages.is_empty() && !standing.loaded.is_held() && standing.signals.stop.is_some() {
            marks.push((keys::STOP.into(), None));
        }
        let submitted = (keys::SUBMITTED.to_owned(), Some("true".to_owned()));
        if facts.is_empty() {
            let owner = Owner::Session(session);
            marks.extend(as_mail(messages, standing.signals.inbox.len())?);
            for (key, value) in marks.into_iter().chain([submitted]) {
                store.set_state(owner, &key, value.as_deref()).await?;
            }
        } else {
            let mut commit = Commit::new(standing.loaded.revision, unique_id("writer_"));
            commit.entries = facts.iter().map(fact_entry).collect();
            commit.state = marks;
            commit.state.extend([submitted, (keys::OPEN.into(), Some("true".into()))]);
            commit.is_followed = true;
            store.commit(session, commit).await?;
        }
        let channel = self.hub().channel(session);
        channel.signalled.send_replace(());
        channel.committed.send_replace(());

        awaited.after = cursor.clone();
        let ending = Box::pin(awaited.end(self.clone(), session.clone()));
        let ctx = Context::new(()).with_session_id(self, session).erased();
        Ok(RunHandle::new(ending, cursor, ctx, format))
    }
}

/// What an input comes to.
#[derive(Default)]
struct Work {
    /// For the worker, whose hooks have yet to see them.
    messages: Vec<Message>,
    facts: Vec<Fact>,
    awaited: Awaited,
}

impl Work {
    fn of(input: Input, standing: &Standing) -> Result<Self> {
        let state = &standing.loaded.state;
        let began = Fact::Began { is_limited: false };
        let mut work = Self { awaited: Awaited::taken(state.turn_id()), ..Self::default() };
        match input.0 {
            InputKind::Messages(given) => return Self::of_messages(&given, standing),
            InputKind::Decisions(decisions) if !decisions.is_empty() => {
                work.facts = [vec![began], decisions_as_facts(state, &decisions)?].concat();
            }
            InputKind::None | InputKind::Again | InputKind::Decisions(_) => {
                let is_stopped = match state.progress() {
                    Progress::Ended(outcome) => *outcome != Outcome::Finished,
                    progress => matches!(progress, Progress::Failed { .. }),
                };
                let is_at_rest =
                    matches!(standing.status, SessionStatus::Idle | SessionStatus::Failed { .. });
                if is_stopped && is_at_rest && !standing.loaded.is_held() {
                    let reopens = standing.signals.inbox.is_empty() && state.can_reopen();
                    work.facts = reopens.then_some(Fact::Reopened).into_iter().collect();
                    work.facts.push(began);
                }
                if let Some((_, unread)) = standing.signals.inbox.last() {
                    work.awaited = Awaited::unread(unread.id());
                }
            }
            InputKind::Outputs(_) | InputKind::Saved(_) => return Err(not_for_a_scheduler()),
        }
        Ok(work)
    }

    fn of_messages(given: &History, standing: &Standing) -> Result<Self> {
        let state = &standing.loaded.state;
        if given.is_empty() || given.iter().any(|message| message.role() != Role::User) {
            return Err(not_for_a_scheduler());
        }
        given.validate()?;
        let id = given.last().and_then(Message::id);
        if id.is_some_and(|id| state.knows_message(id)) {
            // A second try of a turn that failed goes on with it.
            let has_failed = matches!(standing.status, SessionStatus::Failed { .. });
            let goes_on = has_failed && id.is_some_and(|id| state.is_turn_of(id));
            let facts = Vec::from_iter(goes_on.then_some(Fact::Began { is_limited: false }));
            return Ok(Self { facts, awaited: Awaited::taken(id), ..Self::default() });
        }
        if state.outcome().is_none() && state.is_sent_again(given, false) {
            return Self::of(Input::none(), standing);
        }
        let is_same = |sent: &Message| match id {
            Some(id) => sent.id() == Some(id),
            None => given.len() == 1 && given.last() == Some(sent),
        };
        if let Some((_, sent)) = standing.signals.inbox.iter().find(|(_, sent)| is_same(sent)) {
            return Ok(Self { awaited: Awaited::unread(sent.id()), ..Self::default() });
        }
        if !standing.status.is_due() {
            state.open().map_or(Ok(()), refuse_waiting)?;
        }
        let named = |message: &Message| match message.id() {
            Some(_) => message.clone(),
            None => message.clone().with_id(unique_id("msg_")),
        };
        let messages: Vec<_> = given.iter().map(named).collect();
        let awaited = Awaited::unread(messages.last().and_then(Message::id));
        Ok(Self { messages, awaited, facts: Vec::new() })
    }
}

fn not_for_a_scheduler() -> Error {
    let message = "only a user's messages, decisions and `Input::none()` can be submitted";
    Error::new(ErrorKind::InvalidInput, message)
}
