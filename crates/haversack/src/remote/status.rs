//! Where a session stands.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use haversack_wire::{Result, ToolCall};
use serde::{Deserialize, Serialize};

use crate::journal::{Loaded, Signals, keys, wait_for_dropped_runs};
use crate::machine::{Awaited, Progress, RunState};
use crate::store::{SessionId, Sessions};

/// Whether a session is being worked on, and if not, what it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum SessionStatus {
    /// Its last turn is over, or it has had none.
    Idle,
    /// A run has it, or a [scheduler](crate::Agent::submit) is to see to that. A run whose process
    /// has died counts until its lease runs out.
    Running,
    /// Calls wait for [`Decision`](crate::Decision)s.
    #[non_exhaustive]
    Waiting {
        /// Those that wait for approval, at any depth.
        approvals: Vec<ToolCall>,
        /// Those that wait for their results.
        results: Vec<ToolCall>,
        /// When the first of them stops waiting.
        deadline: Option<SystemTime>,
    },
    /// A turn is not over, or a message that was sent has had none, and no run is at work. Run the
    /// session with [`Input::none`](crate::Input::none).
    Interrupted,
    /// Its last run failed. [`Input::none`](crate::Input::none) tries again.
    #[non_exhaustive]
    Failed {
        /// The name of the [`ErrorKind`](crate::ErrorKind).
        error: String,
        /// The provider's words, if it was the provider that failed. They are not for end users.
        message: Option<String>,
    },
}

impl Sessions {
    /// Where a session stands, whichever process works on it.
    ///
    /// # Errors
    /// If the store fails, or the session was written by a newer haversack.
    pub async fn status(&self, session: &SessionId) -> Result<SessionStatus> {
        wait_for_dropped_runs(session, self.lease()).await;
        self.status_at(session, &Loaded::newest(self.store(), session).await?).await
    }

    /// The app's sessions that are [interrupted](SessionStatus::Interrupted), but for those of loops
    /// that the caller writes. Call it when a server starts, and then now and again.
    ///
    /// # Errors
    /// If the store fails. A session that cannot be read is left out, with a warning.
    pub async fn interrupted(&self, app: &str) -> Result<Vec<SessionId>> {
        let mut found = Vec::new();
        for id in self.store().list_sessions_with_keys(app, keys::INBOX, keys::STOP).await? {
            match self.status(&id).await {
                Ok(SessionStatus::Interrupted) => found.push(id),
                Ok(_) => {}
                Err(error) => {
                    // If the store answers, the fault is this journal's alone.
                    self.store().load_part(&id, usize::MAX, usize::MAX).await?;
                    tracing::warn!(kind = ?error.kind(), "passed over a session that cannot be read");
                }
            }
        }
        found.sort();
        Ok(found)
    }

    pub(super) async fn status_at(
        &self,
        session: &SessionId,
        loaded: &Loaded,
    ) -> Result<SessionStatus> {
        if loaded.is_held() {
            return Ok(SessionStatus::Running);
        }
        let signals = Signals::read(self, session, keys::DRAFT).await?;
        Ok(match at_rest(&loaded.state, &signals) {
            status if status.is_due() && signals.submitted.is_some() => SessionStatus::Running,
            status => status,
        })
    }
}

impl SessionStatus {
    /// Whether a run would have work to do.
    pub(crate) fn is_due(&self) -> bool {
        match self {
            Self::Waiting { deadline, .. } => deadline.is_some_and(|at| at <= SystemTime::now()),
            status => *status == Self::Interrupted,
        }
    }
}

pub(super) fn at_rest(state: &RunState, signals: &Signals) -> SessionStatus {
    // A worker that died with other calls running has left more than those that wait.
    let waits = state.open().filter(|_| state.waiting_outcome().is_some() && !signals.is_open);
    match (state.progress(), waits) {
        (_, Some(open)) => {
            let deadline = open.waiting().iter().filter_map(|call| call.wait.deadline).min();
            SessionStatus::Waiting {
                approvals: open.waiting_for(Awaited::Decision),
                results: open.waiting_for(Awaited::Result),
                deadline: deadline.and_then(|at| UNIX_EPOCH.checked_add(Duration::from_millis(at))),
            }
        }
        _ if !signals.inbox.is_empty() => SessionStatus::Interrupted,
        (Progress::Failed { kind, message }, _) => {
            SessionStatus::Failed { error: kind.clone(), message: message.clone() }
        }
        _ if state.outcome().is_none_or(|outcome| outcome.is_waiting()) => {
            SessionStatus::Interrupted
        }
        _ => SessionStatus::Idle,
    }
}
