//! Agent contexts: one suite, on SQLite and on Postgres.
//!
//! The Postgres tests are ignored unless asked for:
//! `HAVERSACK_TEST_POSTGRES=$(.ci/postgres) cargo test --test agent_contexts -- --include-ignored`

mod binds;
mod capped;
mod catalog;
mod chinook;
mod compiling;
mod conversions;
mod deployments;
mod desk;
mod evidence;
mod formats;
mod indexing;
mod isolation;
mod logs;
#[cfg(feature = "local")]
mod minilm;
mod outages;
mod postgres_only;
mod proposals;
mod reading;
mod recordings;
mod retention;
mod saas;
mod search;
mod tables;
mod tenancy_property;
mod types;
