//! Stored sessions, on the in-memory store, SQLite and Postgres.
//!
//! The Postgres tests are ignored unless asked for:
//! `HAVERSACK_TEST_POSTGRES=$(.ci/postgres) cargo test --test sessions -- --include-ignored`

mod obedient;
mod shop;
mod worker;

mod adk;
mod agents;
mod approval;
mod artifacts;
mod by_hand;
mod database;
mod endings;
mod following;
mod formats;
mod history;
mod interruptions;
mod kills;
mod memory;
#[cfg(feature = "local")]
mod minilm;
#[cfg(feature = "object-store")]
mod objects;
mod outages;
mod outside;
mod own_store;
mod processes;
mod racing;
mod reaching;
mod readers;
mod record;
mod rewinding;
mod state;
mod stopping;
mod stores;
mod talker;
mod tree;
mod turns;
