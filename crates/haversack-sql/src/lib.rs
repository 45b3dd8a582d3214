//! SQLite and Postgres for haversack: stored sessions and agent contexts.

// A library may leave the choice of database to its users. With none, `Database::connect` fails.
#![cfg_attr(not(any(feature = "sqlite", feature = "postgres")), allow(unused))]

pub mod contexts;
mod database;
mod store;

pub use database::Database;
pub use haversack_macros::agent_context;
/// The driver whose pools convert to a [`Database`]: an escape hatch, whose types follow sqlx's
/// version and not this crate's.
pub use sqlx;
pub use store::SqlStore;
