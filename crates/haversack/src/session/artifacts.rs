//! `ctx.artifacts()`: versioned files.

use std::fmt;

use bytes::Bytes;
use haversack_wire::{Error, ErrorKind, Limits, Result};

use super::{fenced_store, writing_store};
use crate::context::{Context, Env, Scope};
use crate::store::{Artifact, ArtifactInfo, Owner, SessionId, Store};

const USER: &str = "user:";

impl<D: ?Sized> Context<D> {
    /// The files of the session and of its user.
    pub fn artifacts(&self) -> Artifacts<'_> {
        let (sessions, session) = self.env.session();
        let model = self.run().model().or_else(|| self.env.model.clone());
        let limits = model.map(|model| model.own_limits()).unwrap_or_default();
        Artifacts {
            env: &self.env,
            scope: self.scope.as_deref(),
            store: sessions.store(),
            session,
            most_bytes: limits.artifact_bytes,
        }
    }
}

/// Bytes with a MIME type, under a name, in numbered versions.
///
/// A name that starts with `user:` is shared by all of the user's sessions. Apart from that a name
/// is only a name, never a path. Writes are stored at once, and every method fails if the store does.
///
/// ```
/// use haversack::{Context, Sessions};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let ctx = Context::new(()).with_session(&Sessions::in_memory(), "shop", "u1", "chat-1");
/// assert_eq!(ctx.artifacts().save("list.txt", "text/plain", "tea").await?, 1);
/// let list = ctx.artifacts().load("list.txt").await?.unwrap();
/// assert_eq!(list.text(), Some("tea"));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy)]
pub struct Artifacts<'a> {
    env: &'a Env,
    scope: Option<&'a Scope>,
    store: &'a dyn Store,
    session: &'a SessionId,
    most_bytes: usize,
}

impl<'a> Artifacts<'a> {
    /// Saves a new version, and gives its number. The first is 1.
    ///
    /// # Errors
    /// If the name is empty, or the bytes are over [`Limits::artifact_bytes`] of the model in use.
    pub async fn save(self, name: &str, mime_type: &str, bytes: impl Into<Bytes>) -> Result<u64> {
        let (owner, name) = self.place(name);
        let bytes = bytes.into();
        if name.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "an artifact needs a name"));
        }
        if bytes.len() > self.most_bytes {
            let what = format!("the size of the artifact {name:?}");
            return Err(Limits::exceeded(&what, "artifact_bytes", self.most_bytes));
        }
        let store = fenced_store(self.env, self.scope).await?;
        store.save_artifact(owner, name, mime_type, bytes).await
    }

    /// The latest version.
    pub async fn load(self, name: &str) -> Result<Option<Artifact>> {
        self.find(name, None).await
    }

    /// The version with this number.
    pub async fn load_version(self, name: &str, version: u64) -> Result<Option<Artifact>> {
        self.find(name, Some(version)).await
    }

    /// The latest version of each artifact: the session's by name, then the user's.
    pub async fn list(self) -> Result<Vec<ArtifactInfo>> {
        let mut latest: Vec<ArtifactInfo> = Vec::new();
        for prefix in ["", USER] {
            for mut info in self.store.list_artifacts(self.place(prefix).0).await? {
                info.name.insert_str(0, prefix);
                latest.pop_if(|earlier| earlier.name == info.name);
                latest.push(info);
            }
        }
        Ok(latest)
    }

    /// Every version of one artifact, oldest first.
    pub async fn versions(self, name: &str) -> Result<Vec<ArtifactInfo>> {
        let (owner, stored_name) = self.place(name);
        let mut versions = self.store.list_artifacts(owner).await?;
        versions.retain(|info| info.name == stored_name);
        versions.iter_mut().for_each(|info| name.clone_into(&mut info.name));
        Ok(versions)
    }

    /// Removes every version, and says if there was one.
    pub async fn delete(self, name: &str) -> Result<bool> {
        let (owner, name) = self.place(name);
        writing_store(self.env, self.scope).delete_artifact(owner, name).await
    }

    async fn find(self, name: &str, version: Option<u64>) -> Result<Option<Artifact>> {
        let (owner, stored_name) = self.place(name);
        let mut found = self.store.load_artifact(owner, stored_name, version).await?;
        if let Some(artifact) = &mut found {
            name.clone_into(&mut artifact.info.name);
        }
        Ok(found)
    }

    fn place(self, name: &str) -> (Owner<'a>, &str) {
        let user = Owner::User { app: self.session.app(), user: self.session.user() };
        name.strip_prefix(USER).map_or((Owner::Session(self.session), name), |name| (user, name))
    }
}

impl fmt::Debug for Artifacts<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Artifacts").finish_non_exhaustive()
    }
}
