//! What the application has chosen for an endpoint.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use haversack::{Error, SessionId};

pub(crate) type Names = BTreeSet<String>;
type Reporter = dyn Fn(&SessionId, &Error) + Send + Sync;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) browser_tools: Names,
    pub(crate) client_tools: Names,
    pub(crate) browser_approves: Names,
    pub(crate) shown_state: Names,
    pub(crate) accepted_state: Names,
    pub(crate) max_request_bytes: usize,
    pub(crate) keep_alive: Duration,
    pub(crate) is_ai_sdk_6: bool,
    pub(crate) on_error: Arc<Reporter>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            browser_tools: Names::new(),
            client_tools: Names::new(),
            browser_approves: Names::new(),
            shown_state: Names::new(),
            accepted_state: Names::new(),
            max_request_bytes: 8 << 20,
            keep_alive: Duration::from_secs(15),
            is_ai_sdk_6: false,
            // The error's words may hold what a user or a context put there.
            on_error: Arc::new(|_, error| tracing::warn!(kind = ?error.kind(), "a chat failed")),
        }
    }
}

impl Settings {
    pub(crate) fn runs_in_browser(&self, tool: &str) -> bool {
        self.browser_tools.contains(tool) || self.client_tools.contains(tool)
    }

    pub(crate) fn is_approved_in_browser(&self, tool: &str) -> bool {
        self.browser_approves.contains(tool)
    }
}
