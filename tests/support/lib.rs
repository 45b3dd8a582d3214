//! What the end-to-end tests share.

#[path = "../../crates/haversack-wire/tests/support/server.rs"]
pub mod server;

#[path = "../../crates/haversack-wire/tests/support/random.rs"]
pub mod random;

pub mod child;
pub mod counter;
pub mod replies;
pub mod requests;

#[cfg(doctest)]
mod docs;
