//! SQLite and Postgres for haversack: stored sessions and agent contexts.

#[cfg(not(any(feature = "sqlite", feature = "postgres")))]
compile_error!("haversack-sql needs the feature `sqlite`, the feature `postgres`, or both");

pub mod contexts;
mod database;
mod store;

pub use database::Database;
pub use haversack_macros::agent_context;
pub use store::SqlStore;
