//! What every connector can be told.

use std::sync::Arc;
use std::time::Duration;

use haversack::Limits;

use super::exchange::Held;
use super::link::DEFAULT_TIMEOUT;

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) startup_timeout: Duration,
    pub(super) limits: Limits,
    pub(super) takes_questions: bool,
    /// Shared by a connector's clients, since a user's token may change while a question waits.
    pub(super) held: Arc<Held>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            startup_timeout: DEFAULT_TIMEOUT,
            limits: Limits::default(),
            takes_questions: false,
            held: Arc::default(),
        }
    }
}

/// The methods of a connector that has the field `settings`.
macro_rules! setters {
    () => {
        /// How long the server may take to start or to answer at first, and to give a list, a resource
        /// or a prompt. Default: a minute. Calls have
        /// [`Listing::call_timeout`](crate::Listing::call_timeout).
        pub fn startup_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.settings.startup_timeout = timeout;
            self
        }

        /// Refuses a message from the server that is over [`event_bytes`](haversack::Limits::event_bytes),
        /// or has too many values for [`reply_bytes`](haversack::Limits::reply_bytes). The limits on
        /// arguments and results stay those of the model in use.
        pub fn limits(mut self, limits: haversack::Limits) -> Self {
            self.settings.limits = limits;
            self
        }

        /// Lets the server ask the user in the middle of a call; see [`Elicitation`](crate::Elicitation).
        pub fn elicitation(mut self) -> Self {
            self.settings.takes_questions = true;
            self
        }
    };
}
pub(super) use setters;
