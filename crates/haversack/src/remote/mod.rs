//! A session's runs as any process sees them: following, asking after, sending to and stopping.
//!
//! The store is all that the processes share. What a run has done is in its journal, and all else
//! is in a few [state keys](crate::journal::keys).

mod assignment;
mod control;
mod cursor;
mod feed;
mod follower;
mod status;
mod transcript;
mod waiting;

pub use assignment::Advanced;
pub(crate) use assignment::Standing;
pub(crate) use control::as_mail;
pub use cursor::EventCursor;
pub use follower::{Followed, Follower};
pub use status::SessionStatus;
pub use transcript::{Transcript, TranscriptPage};
pub use waiting::WaitingSession;
