//! The names of sessions, and of those who own data.

use std::fmt;
use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

// Together these fit one entry of a Postgres index.
const LONGEST_ID: usize = 255;
const LONGEST_NAME: usize = 512;

/// The name of a session: an application, one of its users, and one of that user's conversations.
///
/// Each part is any text of up to 255 bytes. With serde it is `{"app": …, "user": …, "id": …}`.
///
/// ```
/// use haversack::{Context, SessionId, Sessions};
///
/// let id = SessionId::new("shop", "u1", "chat-1");
/// let ctx = Context::new(()).with_session_id(Sessions::in_memory(), &id);
/// assert_eq!(ctx.session().user(), "u1");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId {
    app: Arc<str>,
    user: Arc<str>,
    id: Arc<str>,
}

impl SessionId {
    /// Names a session, which need not exist yet.
    pub fn new(app: impl AsRef<str>, user: impl AsRef<str>, id: impl AsRef<str>) -> Self {
        Self { app: app.as_ref().into(), user: user.as_ref().into(), id: id.as_ref().into() }
    }

    /// The application.
    pub fn app(&self) -> &str {
        &self.app
    }

    /// The user, within the application.
    pub fn user(&self) -> &str {
        &self.user
    }

    /// The conversation, among the user's.
    pub fn id(&self) -> &str {
        &self.id
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "session {:?} of user {:?} in {:?}", self.id, self.user, self.app)
    }
}

/// Who owns a state key or an artifact. Owners are separate: none inherits from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Owner<'a> {
    /// Every user of an application.
    App(&'a str),
    /// Every session of one user.
    User {
        /// The application.
        app: &'a str,
        /// The user.
        user: &'a str,
    },
    /// One session.
    Session(&'a SessionId),
}

impl<'a> Owner<'a> {
    /// `"app"`, `"user"` or `"session"`. With the three names it identifies the owner, also where a
    /// store writes an absent name as an empty one.
    pub fn kind(self) -> &'static str {
        match self {
            Self::App(_) => "app",
            Self::User { .. } => "user",
            Self::Session(_) => "session",
        }
    }

    /// The application.
    pub fn app(self) -> &'a str {
        match self {
            Self::App(app) | Self::User { app, .. } => app,
            Self::Session(id) => id.app(),
        }
    }

    /// The user, unless the owner is the application.
    pub fn user(self) -> Option<&'a str> {
        match self {
            Self::App(_) => None,
            Self::User { user, .. } => Some(user),
            Self::Session(id) => Some(id.user()),
        }
    }

    /// The session's id among its user's, if the owner is a session.
    pub fn session(self) -> Option<&'a str> {
        match self {
            Self::App(_) | Self::User { .. } => None,
            Self::Session(id) => Some(id.id()),
        }
    }

    /// Refuses an app, user or session id over 255 bytes, and a key or name over 512.
    ///
    /// A store calls this before it writes, so that what works on one store works on all.
    pub fn check_name(self, name: &str) -> Result<()> {
        let limits = [
            ("app name", self.app(), LONGEST_ID),
            ("user id", self.user().unwrap_or_default(), LONGEST_ID),
            ("session id", self.session().unwrap_or_default(), LONGEST_ID),
            ("key or name", name, LONGEST_NAME),
        ];
        match limits.into_iter().find(|(_, text, limit)| text.len() > *limit) {
            None => Ok(()),
            Some((what, text, limit)) => {
                let start: String = text.chars().take(24).collect();
                let message = format!(
                    "the {what} that starts {start:?} has {} bytes, and at most {limit} can be \
                     stored; use a shorter one",
                    text.len()
                );
                Err(Error::new(ErrorKind::LimitExceeded, message))
            }
        }
    }
}
