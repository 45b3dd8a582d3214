//! Where sessions, state, memories and artifacts are kept.
//!
//! Applications use [`Sessions`], over the [`InMemoryStore`] or the `SqlStore` of haversack-sql.
//! The rest of this module is for those who implement a [`Store`] of their own.

mod artifact;
#[cfg(feature = "conformance")]
pub mod conformance;
mod contract;
mod export;
mod id;
mod in_memory;
mod journal;
mod memory;
#[doc(hidden)]
pub mod ranking;
mod sessions;

pub use artifact::{Artifact, ArtifactInfo};
pub use contract::Store;
pub use id::{SessionId, StateScope};
pub use in_memory::InMemoryStore;
pub use journal::{Commit, Journal, SessionInfo};
pub use memory::{Embedding, Memory, MemoryMatches, MemoryQuery};
pub use sessions::Sessions;
pub(crate) use sessions::no_such_session;
