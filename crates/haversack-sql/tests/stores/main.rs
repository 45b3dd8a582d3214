//! What the stores promise under outages, load, erasure and other people's databases.
//!
//! The Postgres tests are ignored unless asked for:
//!
//! ```sh
//! export HAVERSACK_TEST_POSTGRES=$(.ci/postgres) HAVERSACK_TEST_PGBOUNCER=$(.ci/postgres pgbouncer)
//! cargo test --workspace --test stores -- --include-ignored
//! ```

mod relay;
mod workshop;

mod clashes;
mod deployments;
mod erasure;
mod following;
mod load;
mod outages;
