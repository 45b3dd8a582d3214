//! Durable [`haversack`] runs on [Temporal](https://temporal.io): a worker dies and another goes on,
//! an approval comes after three days, a deploy loses nothing.
//!
//! Agents and tools run unchanged. A [`Temporal`] starts a turn with a small seed, and a [`Worker`]
//! builds the turn's context from that, so deps are never serialized.
//!
//! The session's journal holds the data, and Temporal does the scheduling. A session has one workflow
//! for as long as it has work or waits. Its activity takes the turn some steps further, and reports
//! whether there is more. Temporal's history holds the session's id, those reports and the kinds of
//! errors, and nothing else: even the seed is kept in the store, and is erased with the session.
//!
//! | in Temporal | does |
//! |---|---|
//! | cancelling the workflow | stops the turn, as [`Sessions::stop`](haversack::Sessions::stop) does |
//! | terminating it | nothing for long: the workers start another for a turn that is open |
//!
//! The feature `temporalio-client-1` adds `Temporal::with_client_1`, for a client of your own.

mod activities;
mod client;
mod sweep;
mod worker;
mod workflow;

pub use client::Temporal;
pub use worker::Worker;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/temporal.md")]
mod manual {}
