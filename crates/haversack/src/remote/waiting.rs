//! Finding the sessions whose calls wait, without reading all the others.

use std::time::SystemTime;

use haversack_wire::{Result, ToolCall, unique_id};
use serde::{Deserialize, Serialize};

use super::status::SessionStatus;
use crate::journal::{Loaded, keys, wait_for_dropped_runs};
use crate::store::{Commit, SessionId, Sessions};

/// A session whose calls wait for [`Decision`](crate::Decision)s.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WaitingSession {
    /// Its name.
    pub id: SessionId,
    /// The calls that wait for approval, at any depth.
    pub approvals: Vec<ToolCall>,
    /// Those that wait for their results.
    pub results: Vec<ToolCall>,
    /// When the first of them stops waiting.
    pub deadline: Option<SystemTime>,
}

impl Sessions {
    /// The app's sessions that are [waiting](SessionStatus::Waiting), by user and id: a reviewer's queue.
    /// It reads only those that wait, or did when it was last called.
    ///
    /// ```
    /// use haversack::{Agent, Context, Decision, Sessions, tool, tools};
    /// # use haversack::{serde_json::json, testing::ScriptedModel};
    ///
    /// /// Close the account.
    /// #[tool(approval)]
    /// fn close() {}
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// # let model = ScriptedModel::new().call("close", json!({})).text("It is closed.");
    /// let sessions = Sessions::in_memory();
    /// let clerk = Agent::new("clerk").model(model).tools(tools![close]);
    /// let ctx = Context::new(()).with_session(&sessions, "acme", "u1", "chat-1");
    /// clerk.run(&ctx, "Close it.").await?;
    ///
    /// for waiting in sessions.waiting("acme").await? {
    ///     let ctx = Context::new(()).with_session_id(&sessions, &waiting.id);
    ///     clerk.run(&ctx, Decision::approve(waiting.approvals[0].id())).await?;
    /// }
    /// assert!(sessions.waiting("acme").await?.is_empty());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the store fails. A session that cannot be read is left out, with a warning.
    pub async fn waiting(&self, app: &str) -> Result<Vec<WaitingSession>> {
        let mut marked =
            self.store().list_sessions_with_keys(app, keys::WAITING, keys::END).await?;
        marked.sort();
        let mut found = Vec::new();
        for id in marked {
            match self.if_waiting(&id).await {
                Ok(waiting) => found.extend(waiting),
                Err(error) => {
                    // If the store answers, the fault is this journal's alone.
                    self.store().load_part(&id, usize::MAX, usize::MAX).await?;
                    tracing::warn!(kind = ?error.kind(), "passed over a session that cannot be read");
                }
            }
        }
        Ok(found)
    }

    async fn if_waiting(&self, id: &SessionId) -> Result<Option<WaitingSession>> {
        wait_for_dropped_runs(id, self.lease()).await;
        let loaded = Loaded::newest(self.store(), id).await?;
        let waits = loaded.state.open().is_some_and(|open| !open.waiting().is_empty());
        if !waits && !loaded.is_held() && loaded.end > 0 {
            // Refused if a run has come between, and then left for the next time.
            let mut commit = Commit::new(loaded.revision, unique_id("writer_"));
            commit.state.push((keys::WAITING.into(), None));
            let _ = self.store().commit(id, commit).await;
            return Ok(None);
        }
        Ok(match self.status_at(id, &loaded).await? {
            SessionStatus::Waiting { approvals, results, deadline } => {
                Some(WaitingSession { id: id.clone(), approvals, results, deadline })
            }
            _ => None,
        })
    }
}
