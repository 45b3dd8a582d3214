//! One way to talk to both databases.
//!
//! Statements number their parameters `$1`, `$2`, … and take a slice of [`Value`], which
//! [`params!`] builds. [`Database::sql`] fills in the table prefix and the few words that differ.

mod attempts;
#[cfg(feature = "postgres")]
mod connections;
mod dialect;
mod error;
mod handle;
#[cfg(feature = "postgres")]
mod listener;
mod migrate;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "sqlite")]
mod sqlite;
mod timeout;
mod transaction;
mod value;

pub(crate) use attempts::Attempts;
pub(crate) use dialect::{Dialect, quote_identifier};
pub(crate) use error::{is_bad_value, is_not_permitted};
pub use handle::Database;
pub(crate) use migrate::Migrations;
pub(crate) use timeout::DEFAULT_TIMEOUT;
pub(crate) use transaction::Transaction;
pub(crate) use value::{Row, Value, params};
