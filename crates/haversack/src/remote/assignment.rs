//! Sessions whose turns a scheduler takes.
//!
//! Whoever submits work marks the session after storing it, and a worker that finds none looks again
//! after it has removed the mark. So work is never left without one.

use std::time::SystemTime;

use haversack_wire::{Error, Result, unique_id};

use super::status::{SessionStatus, at_rest};
use crate::journal::{Loaded, Signals, fact_entry, keys, wait_for_dropped_runs};
use crate::machine::{Fact, RunState};
use crate::store::{Commit, Owner, SessionId, Sessions};

/// What a scheduler is to do after [`Agent::advance`](crate::Agent::advance).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advanced {
    /// Advance the session again.
    More,
    /// Another run has the session, or has died and its lease has not run out. Try again shortly.
    Held,
    /// Nothing, until a decision is submitted or this deadline has passed.
    Waiting(Option<SystemTime>),
    /// Nothing, until more is submitted.
    Done,
}

/// A session at one moment, as its scheduler sees it.
pub(crate) struct Standing {
    pub(crate) loaded: Loaded,
    pub(crate) signals: Signals,
    /// What it would be if no run had it, and none were coming.
    pub(crate) status: SessionStatus,
}

impl Standing {
    /// Whether a turn is under way or waits, and so must keep its assignment.
    pub(crate) fn is_taken(&self) -> bool {
        self.loaded.is_held()
            || matches!(self.status, SessionStatus::Waiting { .. })
            || (self.signals.submitted.is_some() && self.status.is_due())
    }
}

impl Sessions {
    /// What [`Agent::submit`](crate::Agent::submit) was given for the session's newest turn.
    /// It is deleted with the session, and is in no fork or export.
    pub async fn assignment(&self, session: &SessionId) -> Result<Option<String>> {
        let json = self.store().get_state(Owner::Session(session), keys::ASSIGNMENT).await?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// The app's sessions that have [submitted](crate::Agent::submit) work, be it under way or not.
    /// A scheduler asks now and again, since a process may die between submitting and telling it.
    pub async fn submitted(&self, app: &str) -> Result<Vec<SessionId>> {
        let after = format!("{}~", keys::SUBMITTED);
        self.store().list_sessions_with_keys(app, keys::SUBMITTED, &after).await
    }

    /// Lets the submitted turn fail with `error`, which [`Agent::advance`](crate::Agent::advance)
    /// gave or which kept it from being called. A message that is unread gets one more try.
    pub async fn give_up(&self, session: &SessionId, error: &Error) -> Result<Advanced> {
        let Standing { loaded, signals, status } = self.standing(session).await?;
        if loaded.is_held() {
            return Ok(Advanced::Held);
        }
        if !status.is_due() {
            return self.rest(session, &signals).await;
        }
        let unread = signals.inbox.first().map(|(key, _)| serde_json::json!(key).to_string());
        let next_try = unread.filter(|unread| signals.submitted.as_ref() != Some(unread));
        let advanced = if next_try.is_some() { Advanced::More } else { Advanced::Done };
        let mut commit = Commit::new(loaded.revision, unique_id("writer_"));
        commit.state = vec![(keys::SUBMITTED.into(), next_try)];
        // The run has stored its own failure if it could, and another try may make this one void.
        if loaded.state.is_under_way() || advanced == Advanced::Done {
            commit.entries = failing(&loaded.state, error).map(|it| fact_entry(&it)).collect();
            commit.state.push((keys::OPEN.into(), None));
        }
        commit.is_followed = true;
        self.store().commit(session, commit).await?;
        self.hub().channel(session).committed.send_replace(());
        let inbox = Signals::read(self, session, keys::DRAFT).await?.inbox;
        if inbox.iter().any(|(key, _)| signals.inbox.iter().all(|(seen, _)| seen != key)) {
            return self.mark_submitted(session, true).await.map(|()| Advanced::More);
        }
        Ok(advanced)
    }

    pub(crate) async fn standing(&self, session: &SessionId) -> Result<Standing> {
        wait_for_dropped_runs(session, self.lease()).await;
        let loaded = Loaded::newest(self.store(), session).await?;
        let signals = Signals::read(self, session, keys::DRAFT).await?;
        Ok(Standing { status: at_rest(&loaded.state, &signals), loaded, signals })
    }

    /// Takes the mark off a session that was found to have no work, unless some has come.
    pub(crate) async fn rest(&self, session: &SessionId, found: &Signals) -> Result<Advanced> {
        let was_marked = found.submitted.is_some();
        if was_marked {
            self.mark_submitted(session, false).await?;
        }
        match self.standing(session).await?.status {
            status if was_marked && status.is_due() => {
                self.mark_submitted(session, true).await.map(|()| Advanced::More)
            }
            SessionStatus::Waiting { deadline, .. } => Ok(Advanced::Waiting(deadline)),
            _ => Ok(Advanced::Done),
        }
    }

    pub(crate) async fn mark_submitted(&self, session: &SessionId, is_so: bool) -> Result<()> {
        let mark = is_so.then_some("true");
        self.store().set_state(Owner::Session(session), keys::SUBMITTED, mark).await?;
        self.hub().channel(session).committed.send_replace(());
        Ok(())
    }
}

fn failing(state: &RunState, error: &Error) -> impl Iterator<Item = Fact> {
    let was_asking = error.provider().is_some() && state.is_under_way();
    let refused = state.refusal(error).filter(|_| was_asking);
    refused.into_iter().chain([Fact::failure(error)])
}
