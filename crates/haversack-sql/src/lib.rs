//! SQLite and Postgres for haversack: stored sessions and agent contexts.
//!
//! | feature | adds |
//! |---|---|
//! | `sqlite`, `postgres` (default) | that database |
//! | `sqlx-0-9` | your own `SqlitePool` or `PgPool` wherever a [`Database`] is taken |
//! | `object-store-0-14` | artifacts in a folder or a bucket, with `SqlStore::with_object_store_0_14` |

// A library may leave the choice of database to its users. With none, `Database::connect` fails.
#![cfg_attr(not(any(feature = "sqlite", feature = "postgres")), allow(unused))]

pub mod contexts;
mod database;
mod store;

pub use database::Database;
pub use haversack_macros::agent_context;
pub use store::SqlStore;
