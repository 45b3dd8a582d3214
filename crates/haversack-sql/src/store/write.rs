//! Every change that the store makes, as a value that can be queued and tried again.

use std::sync::Arc;

use haversack::store::{Commit, Memory, SessionId, erased};
use haversack_wire::Result;

use super::commits::Entering;
use super::tables::{OwnedOwner, Tables, User};
use crate::database::{Dialect, Transaction, Value};

/// Each comes to a number, which is 0 unless it says otherwise.
pub(super) enum Write {
    /// Makes the session's row if there is none. Gives its id.
    Open(SessionId),
    /// Gives the revision.
    Commit(SessionId, Commit),
    /// One statement on an owner's state. Gives how many rows it changed.
    State {
        owner: OwnedOwner,
        sql: String,
        values: Vec<Value>,
        is_followed: bool,
    },
    /// Gives how many were new.
    AddMemories(User, Vec<Memory>),
    SetEmbeddings(User, Vec<Memory>),
    /// The one with this id, or all. Gives how many.
    DeleteMemories(User, Option<String>),
    /// Gives the version.
    SaveArtifact(OwnedOwner, String, Vec<Value>),
    /// Gives how many versions.
    DeleteArtifact(OwnedOwner, String),
    DeleteSession(SessionId),
    DeleteUser(User),
    /// One statement on the list of loose objects, which no fence stops.
    ListObject(&'static str, Vec<Value>),
}

impl Write {
    /// Whether making it twice is as good as once.
    pub(super) fn can_be_repeated(&self) -> bool {
        matches!(
            self,
            Self::Open(_) | Self::DeleteSession(_) | Self::DeleteUser(_) | Self::ListObject(..)
        )
    }

    /// The session whose watchers it wakes.
    pub(super) fn followed(&self) -> Option<&SessionId> {
        match self {
            Self::Commit(session, Commit { is_followed: true, .. })
            | Self::State { owner: OwnedOwner::Session(session), is_followed: true, .. } => {
                Some(session)
            }
            _ => None,
        }
    }

    /// Roughly, where it may be large.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Commit(_, commit) => {
                let values = commit.state.iter().filter_map(|(_, value)| value.as_ref());
                commit.entries.iter().chain(values).map(String::len).sum()
            }
            Self::State { values, .. } | Self::SaveArtifact(.., values) => {
                let bytes = |value: &Value| match value {
                    Value::Text(text) => text.len(),
                    Value::Bytes(bytes) => bytes.len(),
                    _ => 0,
                };
                values.iter().map(bytes).sum()
            }
            _ => 0,
        }
    }
}

/// A write, and the handle that it was made through.
pub(super) struct Request {
    pub(super) tables: Arc<Tables>,
    pub(super) write: Write,
}

/// What became of a write in a shared transaction.
pub(super) enum Outcome {
    Done(Result<u64>),
    /// It was not made, and needs a transaction of its own.
    Alone,
}

impl Request {
    /// The commit, if it is one to the session of its own fence, whose row is therefore known.
    pub(super) fn as_runs_commit(&self) -> Option<Entering<'_>> {
        let fence = self.tables.fence.as_ref()?;
        match &self.write {
            Write::Commit(session, commit) if *session == fence.session => {
                Some(Entering { row: fence.row, session, commit })
            }
            _ => None,
        }
    }

    /// The inner error is a refusal, which leaves the transaction fit for other writes.
    pub(super) async fn apply(&self, open: &mut Transaction) -> Result<Result<u64>> {
        let tables = &*self.tables;
        if !matches!(self.write, Write::ListObject(..)) && !tables.passes_fence(open).await? {
            return Ok(Err(erased()));
        }
        Ok(Ok(match &self.write {
            Write::Open(session) => tables.lock_head(open, session).await?.row as u64,
            Write::Commit(session, commit) => {
                return tables.commit_waiting(open, session, commit).await;
            }
            Write::State { owner, sql, values, .. } => {
                // A commit checks its expected values under this lock.
                if let (OwnedOwner::Session(session), Dialect::Postgres) =
                    (owner, tables.database.dialect())
                {
                    tables.lock_head(open, session).await?;
                }
                if let Some(session) = self.write.followed() {
                    tables.signal(open, session).await?;
                }
                open.execute(&tables.sql(sql), values).await?
            }
            Write::AddMemories(user, memories) => tables.add_memories(open, user, memories).await?,
            Write::SetEmbeddings(user, memories) => {
                tables.set_embeddings(open, user, memories).await.map(|()| 0)?
            }
            Write::DeleteMemories(user, id) => {
                tables.delete_memories(open, user, id.as_deref()).await?
            }
            Write::SaveArtifact(owner, name, values) => {
                tables.insert_artifact(open, owner.get(), name, values).await?
            }
            Write::DeleteArtifact(owner, name) => {
                tables.delete_artifact(open, owner.get(), name).await?
            }
            Write::DeleteSession(session) => {
                tables.delete_session(open, session).await.map(|()| 0)?
            }
            Write::DeleteUser(user) => tables.delete_user(open, user).await.map(|()| 0)?,
            Write::ListObject(sql, values) => open.execute(&tables.sql(sql), values).await?,
        }))
    }
}
