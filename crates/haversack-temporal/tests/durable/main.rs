//! Runs on a real Temporal server and Postgres, which `.ci/run temporal` sets up.

mod crashes;
mod failures;
mod front_end;
mod rig;
mod server;
mod shop;
mod turns;
mod waits;
