//! Stored sessions, on the in-memory store, SQLite and Postgres.
//!
//! The Postgres tests are ignored unless asked for:
//! `HAVERSACK_TEST_POSTGRES=$(.ci/postgres) cargo test --test sessions -- --include-ignored`

#[macro_use]
#[path = "sessions/backend.rs"]
mod backend;
#[path = "sessions/obedient.rs"]
mod obedient;
#[path = "sessions/relay.rs"]
mod relay;
#[path = "sessions/shop.rs"]
mod shop;
#[path = "sessions/worker.rs"]
mod worker;

#[path = "sessions/adk.rs"]
mod adk;
#[path = "sessions/agents.rs"]
mod agents;
#[path = "sessions/approval.rs"]
mod approval;
#[path = "sessions/artifacts.rs"]
mod artifacts;
#[path = "sessions/by_hand.rs"]
mod by_hand;
#[path = "sessions/database.rs"]
mod database;
#[path = "sessions/endings.rs"]
mod endings;
#[path = "sessions/following.rs"]
mod following;
#[path = "sessions/formats.rs"]
mod formats;
#[path = "sessions/history.rs"]
mod history;
#[path = "sessions/interruptions.rs"]
mod interruptions;
#[path = "sessions/kills.rs"]
mod kills;
#[path = "sessions/memory.rs"]
mod memory;
#[cfg(feature = "local")]
#[path = "sessions/minilm.rs"]
mod minilm;
#[cfg(feature = "object-store")]
#[path = "sessions/objects.rs"]
mod objects;
#[path = "sessions/outages.rs"]
mod outages;
#[path = "sessions/outside.rs"]
mod outside;
#[path = "sessions/own_store.rs"]
mod own_store;
#[path = "sessions/processes.rs"]
mod processes;
#[path = "sessions/racing.rs"]
mod racing;
#[path = "sessions/reaching.rs"]
mod reaching;
#[path = "sessions/readers.rs"]
mod readers;
#[path = "sessions/record.rs"]
mod record;
#[path = "sessions/rewinding.rs"]
mod rewinding;
#[path = "sessions/state.rs"]
mod state;
#[path = "sessions/stopping.rs"]
mod stopping;
#[path = "sessions/stores.rs"]
mod stores;
#[path = "sessions/talker.rs"]
mod talker;
#[path = "sessions/tree.rs"]
mod tree;
#[path = "sessions/turns.rs"]
mod turns;
