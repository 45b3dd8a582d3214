//! Give language models tools, with one typed context that they never see.
pub use haversack_wire::*;

pub mod store;

pub use store::{SessionId, Sessions};

#[cfg(feature = "local")]
#[doc(inline)]
pub use haversack_local as local;
