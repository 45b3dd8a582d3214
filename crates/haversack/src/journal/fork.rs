//! Copying a session.

use std::collections::HashMap;

use haversack_wire::{Error, ErrorKind, History, Message, Result};

use super::Entry;
use crate::store::{Commit, Owner, SessionId, Sessions, if_kept, no_such_session};
use crate::tool::{ToolOutput, ToolStatus};

impl Sessions {
    /// Copies a session's history, state and artifacts to a new session of the same user.
    ///
    /// Calls that have no result yet stay with `session` and are closed in the copy, so that no
    /// decision holds for both.
    ///
    /// It is a conflict if `new_id` is in use, or if a run is writing to `session`.
    pub async fn fork(&self, session: &SessionId, new_id: &str) -> Result<SessionId> {
        let fork = SessionId::new(session.app(), session.user(), new_id);
        let existing = self.store().list_sessions(session.app(), Some(session.user())).await?;
        let exists = |id: &SessionId| existing.iter().any(|info| info.id == *id);
        if !exists(session) {
            return Err(no_such_session(session));
        }
        // A run that stored nothing leaves a revision, and no session.
        let target = self.store().load(&fork).await?;
        if exists(&fork) || !target.entries.is_empty() {
            let message = format!("{fork} already exists; fork to another id, or delete it first");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let (journal, state) = self.snapshot(session).await?;
        if journal.writer.is_some() {
            let message = format!("a run is writing to {session}; fork it when that has finished");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let mut commit = Commit::new(target.revision, "fork");
        let closing = close_open_calls(&journal.entries)?;
        commit.entries = journal.entries.into_iter().chain(closing).collect();
        commit.state = state.into_iter().map(|(key, value)| (key, Some(value))).collect();
        self.store().commit(&fork, commit).await?;
        if let Err(error) = self.copy_artifacts(session, &fork).await {
            // Half a fork would block a second try. If this fails too, the first error says why.
            let _ = self.store().delete_session(&fork).await;
            return Err(error);
        }
        Ok(fork)
    }

    async fn copy_artifacts(&self, from: &SessionId, to: &SessionId) -> Result<()> {
        let (from, to) = (Owner::Session(from), Owner::Session(to));
        for info in if_kept(self.store().list_artifacts(from).await)? {
            let loaded = self.store().load_artifact(from, &info.name, Some(info.version)).await?;
            if let Some(artifact) = loaded {
                self.store().save_artifact(to, &info.name, &info.mime_type, artifact.bytes).await?;
            }
        }
        Ok(())
    }
}

/// The entries that give each open call of a journal a result.
fn close_open_calls(journal: &[String]) -> Result<Vec<String>> {
    let (mut history, mut latest) = (History::new(), HashMap::new());
    for json in journal {
        let entry = Entry::from_json(json)?;
        entry.apply_to(&mut history);
        if let Some(id) = entry.call_id() {
            latest.insert(id.to_owned(), entry);
        }
    }
    let closed = history.last().into_iter().flat_map(Message::tool_calls).filter_map(|call| {
        let status = match latest.get(call.id()) {
            Some(Entry::Finished { .. }) => return None,
            Some(Entry::Started { .. }) => ToolStatus::Unknown,
            _ => ToolStatus::Cancelled,
        };
        Some(Entry::finished(&ToolOutput::without_result(call, status)).to_json())
    });
    Ok(closed.collect())
}
