//! Reaching a run from outside: with a message, a stop, or the end of its process.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use haversack_wire::{Error, ErrorKind, History, Message, Result, Role, unique_id};

use super::status::SessionStatus;
use crate::journal::{Loaded, Signals, fact_entry, keys, wait_for_dropped_runs};
use crate::store::{Commit, Owner, SessionId, Sessions};

/// The most messages that may wait for a run.
const INBOX_LIMIT: usize = 100;

impl Sessions {
    /// Leaves a user's message for the session's run, which takes it before its next request, through
    /// its `user_message` hooks. If the turn ends first, a spawned run gives it a turn of its own.
    /// While calls wait, it waits behind them. A message whose id the session knows is dropped.
    ///
    /// The status is that after the message was stored. If it is
    /// [`Interrupted`](SessionStatus::Interrupted), no run is there to take it: start one with
    /// [`Input::none`](crate::Input::none). A run that was not spawned learns of a message within a
    /// moment rather than at once, and leaves it to the next run if it ends first.
    ///
    /// ```
    /// use haversack::testing::ScriptedModel;
    /// use haversack::{Agent, Context, Input, Message, SessionStatus, Sessions};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let sessions = Sessions::in_memory();
    /// let ctx = Context::new(()).with_session(&sessions, "app", "u1", "chat-1");
    /// let guide = Agent::new("guide").model(ScriptedModel::new().text("Brest.").text("Cork."));
    /// guide.run(&ctx, "A port in France?").await?;
    ///
    /// let status = sessions.send(ctx.session(), Message::user("And in Ireland?")).await?;
    /// assert_eq!(status, SessionStatus::Interrupted);
    /// assert_eq!(guide.run(&ctx, Input::none()).await?.text(), "Cork.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if it is not a user's message, and [`ErrorKind::LimitExceeded`] if
    /// 100 are waiting already.
    pub async fn send(&self, session: &SessionId, message: Message) -> Result<SessionStatus> {
        if message.role() != Role::User {
            let message =
                "only a user's message can be sent to a run; make it with `Message::user`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        History::from(vec![message.clone()]).validate()?;
        let fenced = self.store().fence(session).await?;
        let waiting = Signals::read(self, session, keys::DRAFT).await?.inbox.len();
        let message =
            if message.id().is_some() { message } else { message.with_id(unique_id("msg_")) };
        let store = fenced.as_deref().unwrap_or(self.store());
        for (key, json) in as_mail(vec![message], waiting)? {
            store.set_state(Owner::Session(session), &key, json.as_deref()).await?;
        }
        self.hub().channel(session).signalled.send_replace(());
        self.status(session).await
    }

    /// Ends the session's turn as [`cancel_on`](crate::Call::cancel_on) does, wherever it runs. A
    /// turn that waits or is interrupted ends too, and its open calls are cancelled. It does not
    /// wait for a run to end. False if there was no turn to end.
    ///
    /// A result from outside that no run has taken yet is kept. It joins the history of the run that
    /// waited for it, through the `after_tool` hooks, when that goes on.
    ///
    /// ```
    /// use haversack::{Agent, Context, SessionStatus, Sessions, tool, tools};
    /// # use haversack::{serde_json::json, testing::ScriptedModel};
    ///
    /// /// Close the account.
    /// #[tool(approval)]
    /// fn close() {}
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// # let model = ScriptedModel::new().call("close", json!({}));
    /// let sessions = Sessions::in_memory();
    /// let ctx = Context::new(()).with_session(&sessions, "app", "u1", "chat-1");
    /// Agent::new("clerk").model(model).tools(tools![close]).run(&ctx, "Close it.").await?;
    /// assert!(matches!(sessions.status(ctx.session()).await?, SessionStatus::Waiting { .. }));
    ///
    /// assert!(sessions.stop(ctx.session()).await?);
    /// assert_eq!(sessions.status(ctx.session()).await?, SessionStatus::Idle);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the store fails.
    pub async fn stop(&self, session: &SessionId) -> Result<bool> {
        wait_for_dropped_runs(session, self.lease()).await;
        // A fence would leave a trace of a session that is not there, or has been erased.
        let journal = self.store().load_part(session, usize::MAX, usize::MAX).await?;
        let signals = Signals::read(self, session, keys::DRAFT).await?;
        let is_queued = signals.submitted.is_some() && !signals.inbox.is_empty();
        if journal.entries.is_empty() && journal.writer.is_none() && !is_queued {
            return Ok(false);
        }
        let fenced = self.store().fence(session).await?;
        let store = fenced.as_deref().unwrap_or(self.store());
        let mut has_asked = false;
        loop {
            let Loaded { state, revision, writer, end, .. } =
                Loaded::newest(store, session).await?;
            let is_over = state.outcome().is_some_and(|outcome| !outcome.is_waiting());
            // A worker that is yet to come ends the turn as soon as it has stored the message.
            if writer.is_some() || (is_queued && is_over) {
                if has_asked {
                    return Ok(true);
                }
                let ended = state.runs_ended().to_string();
                store.set_state(Owner::Session(session), keys::STOP, Some(&ended)).await?;
                self.hub().channel(session).signalled.send_replace(());
                // The run may have come to wait meanwhile.
                has_asked = true;
                continue;
            }
            if is_over {
                return Ok(has_asked);
            }
            let mut commit = Commit::new(revision, unique_id("writer_"));
            commit.entries = state.cancelling().iter().map(fact_entry).collect();
            let left =
                store.list_state_between(Owner::Session(session), keys::OPEN, keys::END).await?;
            commit.state = left.into_iter().map(|(key, _)| (key, None)).collect();
            commit.is_followed = true;
            match store.commit(session, commit).await {
                // A run has come between.
                Err(error) if error.kind() == ErrorKind::Conflict && end > 0 => {}
                committed => {
                    self.hub().channel(session).committed.send_replace(());
                    return committed.map(|_| true);
                }
            }
        }
    }

    /// Has the runs that were spawned through these `Sessions`, or a clone, leave off, and waits until
    /// they have. A reply or a tool that is under way finishes and is stored, and nothing else
    /// begins. Their sessions are then [`interrupted`](Self::interrupted), and free at once.
    ///
    /// A tool may take long, so put a timeout around it. No run can be spawned afterwards.
    pub async fn shut_down(&self) {
        self.hub().shutdown.cancel();
        let _ = self.hub().spawned.subscribe().wait_for(|count| *count == 0).await;
    }
}

/// The keys that leave `messages` behind so many that are `waiting`.
pub(crate) fn as_mail(
    messages: Vec<Message>,
    waiting: usize,
) -> Result<Vec<(String, Option<String>)>> {
    if !messages.is_empty() && waiting + messages.len() > INBOX_LIMIT {
        let message = format!("{INBOX_LIMIT} messages wait for this session's run already");
        return Err(Error::new(ErrorKind::LimitExceeded, message));
    }
    // As a history, which has a version.
    let json = |message| History::from(vec![message]).to_json();
    Ok(messages.into_iter().map(|message| (inbox_key(), Some(json(message)))).collect())
}

/// Later than any that this process has made, and as far as clocks agree, than any other's.
fn inbox_key() -> String {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64;
    LAST.fetch_max(now, Ordering::Relaxed);
    format!("{}{:020}{}", keys::INBOX, LAST.fetch_add(1, Ordering::Relaxed), unique_id("-"))
}
