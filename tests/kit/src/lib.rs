//! What the tests and benchmarks of haversack's crates share.

#[cfg(feature = "sql")]
pub mod backend;
pub mod child;
pub mod counter;
#[cfg(feature = "sql")]
pub mod link;
pub mod property;
pub mod replies;
pub mod requests;
pub mod server;
