//! Where sessions, state, memories and artifacts are kept.
//!
//! Applications use [`Sessions`], over the [`InMemoryStore`] or the `SqlStore` of haversack-sql.
//! The rest of this module is for those who implement a [`Store`] of their own.

mod artifact;
#[cfg(feature = "conformance")]
pub mod conformance;
mod contract;
mod export;
mod forward;
mod id;
mod in_memory;
mod journal;
mod memory;
mod pages;
pub mod ranking;
mod sessions;

pub use artifact::{Artifact, ArtifactInfo};
#[doc(no_inline)]
pub use bytes::Bytes;
pub(crate) use contract::if_kept;
pub use contract::{Fenced, Store, Wakeups, erased};
pub use id::{Owner, SessionId};
pub use in_memory::InMemoryStore;
pub use journal::{Commit, Journal, SessionInfo};
pub use memory::{Embedding, Memory, MemoryMatches, MemoryQuery};
pub use pages::SessionPage;
pub use sessions::Sessions;
pub(crate) use sessions::no_such_session;
