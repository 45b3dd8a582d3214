//! Where tokens are kept, and in what form.

use std::collections::HashMap;
use std::sync::Mutex;

use haversack::{BoxError, BoxFuture};
use rmcp::transport::auth::{AuthorizationMetadata, StoredAuthorizationState, StoredCredentials};
use serde::{Deserialize, Serialize};

use crate::client::lock;

/// Keeps a text for each key, which names a server and a user. The text holds the user's tokens, so
/// keep it as you would a password. It is read before each request.
pub trait TokenStore: Send + Sync + 'static {
    /// What was last saved under `key`.
    fn load(&self, key: &str) -> impl Future<Output = Result<Option<String>, BoxError>> + Send;

    /// Replaces it.
    fn save(&self, key: &str, text: String) -> impl Future<Output = Result<(), BoxError>> + Send;
}

pub(super) trait Erased: Send + Sync {
    fn get<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>, BoxError>>;
    fn set<'a>(&'a self, key: &'a str, text: String) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl<S: TokenStore> Erased for S {
    fn get<'a>(&'a self, key: &'a str) -> BoxFuture<'a, Result<Option<String>, BoxError>> {
        Box::pin(self.load(key))
    }

    fn set<'a>(&'a self, key: &'a str, text: String) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(self.save(key, text))
    }
}

#[derive(Default)]
pub(super) struct InMemory(Mutex<HashMap<String, String>>);

impl TokenStore for InMemory {
    async fn load(&self, key: &str) -> Result<Option<String>, BoxError> {
        Ok(lock(&self.0).get(key).cloned())
    }

    async fn save(&self, key: &str, text: String) -> Result<(), BoxError> {
        lock(&self.0).insert(key.to_owned(), text);
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "format")]
pub(super) enum Stored {
    #[serde(rename = "1")]
    First(Record),
}

/// All that is known of one user at one server.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub(super) grant: Option<(Registration, StoredCredentials)>,
    pub(super) signing_in: Option<(Registration, StoredAuthorizationState)>,
    /// The server's last `WWW-Authenticate`.
    pub(super) challenge: Option<String>,
}

/// Kept with the tokens, so that they only ever go back to whoever gave them.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registration {
    pub(super) metadata: AuthorizationMetadata,
    pub(super) resource: String,
    pub(super) client_id: String,
    /// One that was given on registering. The program's own is not stored.
    pub(super) client_secret: Option<String>,
}
