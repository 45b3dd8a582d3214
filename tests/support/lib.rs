//! What the end-to-end tests share.

#[path = "../../crates/haversack-wire/tests/support/server.rs"]
pub mod server;
