//! Stored sessions, on the in-memory store, SQLite and Postgres.
//!
//! The Postgres tests are ignored unless asked for:
//! `HAVERSACK_TEST_POSTGRES=$(.ci/postgres) cargo test --test sessions -- --include-ignored`

#[macro_use]
mod backend;

mod database;
#[cfg(feature = "object-store")]
mod objects;
mod stores;
