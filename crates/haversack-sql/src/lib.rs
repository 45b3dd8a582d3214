//! SQLite and Postgres for haversack: stored sessions and agent contexts.

#[cfg(not(any(feature = "sqlite", feature = "postgres")))]
compile_error!("haversack-sql needs the feature `sqlite`, the feature `postgres`, or both");

#[allow(dead_code, unused_imports)]
mod database;
mod store;

pub use database::Database;
pub use store::SqlStore;
