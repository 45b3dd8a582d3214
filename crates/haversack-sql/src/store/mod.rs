//! The session store on SQLite and Postgres.

mod artifacts;
mod commits;
mod contract;
mod erasure;
mod journal;
mod memories;
mod objects;
mod operations;
mod places;
mod queue;
mod receipts;
mod rows;
mod schema;
mod signals;
mod state;
mod tables;
mod text;
mod transact;
mod vectors;
mod watchers;
mod write;

pub use contract::SqlStore;
