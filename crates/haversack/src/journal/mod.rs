//! Appending a run's facts, and reading them back.
//!
//! Facts leave a run through its [`Outlet`]: to a stored session, to the call that it is nested in,
//! or nowhere.

mod checkpoint;
mod committer;
mod cursor;
mod entry;
mod family;
mod fork;
mod format_1;
mod history;
mod hub;
mod json;
pub(crate) mod keys;
mod lease;
mod outlet;
mod reading;
mod results;
mod rewind;
mod signals;
mod tail;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use cursor::Cursor;
pub(crate) use entry::{Entry, fact_entry, undo_entry};
pub(crate) use family::{Family, Nest};
pub(crate) use hub::{Channel, Counted, Hub};
pub(crate) use lease::{Lease, wait_for_dropped_runs};
pub(crate) use outlet::{Outlet, Owed};
pub(crate) use reading::Loaded;
pub use rewind::Rewound;
pub(crate) use signals::{Signals, Watcher};
pub(crate) use tail::Tail;
