//! Cancellation for HTTP clients of the protocols before 2026.
//!
//! A newer client closes the request. An older one keeps it open and names it in another, which rmcp
//! ignores unless it keeps sessions. So such a client is given a session id that stands for nothing
//! but tells its requests from those of others.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use haversack::CancelToken;
use http::HeaderValue;
use rmcp::model::RequestId;
use serde::Deserialize;

/// As much of a message as cancellation needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Envelope {
    pub(super) method: String,
    pub(super) id: Option<RequestId>,
    pub(super) params: Params,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params {
    pub(super) request_id: Option<RequestId>,
}

/// A session's id, and a request's.
type Key = (HeaderValue, RequestId);

/// The requests that are being answered.
#[derive(Default)]
pub(super) struct Running(Mutex<HashMap<Key, CancelToken>>);

impl Running {
    /// Until the guard is dropped, [`Running::cancel`] reaches `token`.
    pub(super) fn register(&self, key: Key, token: &CancelToken) -> Registered<'_> {
        self.lock().insert(key.clone(), token.clone());
        Registered(self, key)
    }

    pub(super) fn cancel(&self, key: &Key) {
        if let Some(token) = self.lock().get(key) {
            token.cancel();
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, CancelToken>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Registered<'a>(&'a Running, Key);

impl Drop for Registered<'_> {
    fn drop(&mut self) {
        self.0.lock().remove(&self.1);
    }
}
