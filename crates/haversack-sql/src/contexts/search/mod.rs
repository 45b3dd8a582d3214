//! Hybrid search over one text column.
//!
//! An index is divided into scopes, one for each combination of values in the columns that a
//! FILTER or a BIND constrains. A search ranks within one scope and touches no other.

mod chunks;
mod entry;
mod erasure;
mod index;
mod keyword;
mod one_row;
mod query;
mod rank;
mod step;
mod storage;
mod vector;
mod words;

pub(super) use erasure::erase;
pub use index::IndexProgress;
pub(super) use query::Query;
pub(super) use step::{Indexing, Step};
pub(super) use storage::create_tables;
pub(super) use vector::Unit;
