//! A session, or all of a user's data, as JSON.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use haversack_wire::Result;
use serde_json::{Value, json};

use super::contract::if_kept;
use super::id::{Owner, SessionId};
use super::journal::Journal;
use super::sessions::{Sessions, no_such_session};
use crate::journal::keys;

const FORMAT_VERSION: u32 = 1;

impl Sessions {
    /// A session's journal, state and every version of its artifacts, as one JSON object. Its `version`
    /// is 1, and each line of the journal has its own.
    pub async fn export(&self, session: &SessionId) -> Result<Value> {
        self.export_if_any(session).await?.ok_or_else(|| no_such_session(session))
    }

    /// All that [`Sessions::delete_user`] would remove, as one JSON object.
    pub async fn export_user(&self, app: &str, user: &str) -> Result<Value> {
        let owner = Owner::User { app, user };
        let mut sessions = Vec::new();
        for info in self.list(app, user).await? {
            sessions.extend(self.export_if_any(&info.id).await?);
        }
        let memories = if_kept(self.store().list_memories(app, user).await)?.into_iter().map(|memory| {
            json!({ "id": memory.id, "text": memory.text, "created_ms": millis(memory.created) })
        });
        let memories: Value = memories.collect();
        let state = state_object(self.store().list_state(owner).await?);
        let artifacts = self.export_artifacts(owner).await?;
        Ok(json!({
            "version": FORMAT_VERSION,
            "app": app,
            "user": user,
            "state": state,
            "memories": memories,
            "artifacts": artifacts,
            "sessions": sessions,
        }))
    }

    async fn export_if_any(&self, session: &SessionId) -> Result<Option<Value>> {
        let (mut journal, mut state) = self.snapshot(session).await?;
        journal.entries.retain(|entry| Journal::checkpoint_line(entry).is_none());
        state.retain(|(key, _)| !key.starts_with(keys::PREFIX) || key.starts_with(keys::INBOX));
        let artifacts = self.export_artifacts(Owner::Session(session)).await?;
        if journal.entries.is_empty() && state.is_empty() && artifacts.is_empty() {
            return Ok(None);
        }
        Ok(Some(json!({
            "version": FORMAT_VERSION,
            "app": session.app(),
            "user": session.user(),
            "id": session.id(),
            "revision": journal.revision,
            "journal": journal.entries.into_iter().map(parsed).collect::<Value>(),
            "state": state_object(state),
            "artifacts": artifacts,
        })))
    }

    async fn export_artifacts(&self, owner: Owner<'_>) -> Result<Vec<Value>> {
        let mut artifacts = Vec::new();
        for info in if_kept(self.store().list_artifacts(owner).await)? {
            let loaded = self.store().load_artifact(owner, &info.name, Some(info.version)).await?;
            artifacts.extend(loaded.map(|artifact| {
                json!({
                    "name": info.name,
                    "version": info.version,
                    "mime_type": info.mime_type,
                    "created_ms": millis(info.created),
                    "base64": STANDARD.encode(artifact.bytes),
                })
            }));
        }
        Ok(artifacts)
    }
}

fn state_object(state: Vec<(String, String)>) -> Value {
    Value::Object(state.into_iter().map(|(key, value)| (key, parsed(value))).collect())
}

/// What does not parse is exported as a string rather than left out.
fn parsed(text: String) -> Value {
    serde_json::from_str(&text).unwrap_or(Value::String(text))
}

fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}
