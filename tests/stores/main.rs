//! What the stores promise under outages, load, erasure and other people's databases.
//!
//! The Postgres tests are ignored unless asked for:
//!
//! ```sh
//! export HAVERSACK_TEST_POSTGRES=$(.ci/postgres) HAVERSACK_TEST_PGBOUNCER=$(.ci/postgres pgbouncer)
//! cargo test --test stores -- --include-ignored
//! ```
#![cfg(feature = "sql")]

#[macro_use]
#[allow(dead_code, reason = "shared with other suites")]
#[path = "../sessions/backend.rs"]
mod backend;
mod relay;
mod workshop;

mod clashes;
mod deployments;
mod erasure;
mod following;
mod load;
mod outages;
