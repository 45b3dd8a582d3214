//! The session store on SQLite and Postgres.

mod artifacts;
mod contract;
mod journal;
mod memories;
mod objects;
mod schema;
mod state;
mod tables;
mod text;
mod vectors;

pub use contract::SqlStore;
