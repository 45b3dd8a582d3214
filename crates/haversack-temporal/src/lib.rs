//! Durable [`haversack`] runs on [Temporal](https://temporal.io): a worker dies and another goes on,
//! an approval comes after three days, a deploy loses nothing.
//!
//! Agents and tools run unchanged. A [`Temporal`] starts a turn with a small seed, and a [`Worker`]
//! builds the turn's context from that, so deps are never serialized.
//!
//! ```no_run
//! use haversack::{Agent, CancelToken, Context, SessionId, Sessions};
//! use haversack_sql::SqlStore;
//! use haversack_temporal::{Temporal, Worker};
//!
//! struct Shop { tenant: u32 }
//!
//! #[tokio::main]
//! async fn main() -> haversack::Result<()> {
//!     let sessions = Sessions::new(SqlStore::connect("postgres://localhost/shop").await?);
//!     let temporal = Temporal::connect(&sessions, "shop", "support").await?;
//!     let clerk = Agent::<Shop>::new("clerk").model("openai/gpt-6-luna");
//!
//!     // On any number of machines:
//!     let context = async |tenant, _session| Ok(Context::new(Shop { tenant }));
//!     let worker = Worker::new(&temporal, context).agent(clerk.clone());
//!     tokio::spawn(async { worker.run(&CancelToken::new()).await });
//!
//!     // In a request's handler:
//!     let id = SessionId::new("shop", "u1", "chat-1");
//!     let turn = temporal.start(&clerk, &id, &7, "Where is my order?").await?;
//!     println!("{}", turn.await?.text());
//!     Ok(())
//! }
//! ```
//!
//! `temporal server start-dev` starts a server, and `TEMPORAL_ADDRESS` names another.
//!
//! # What Temporal sees
//!
//! The session's journal holds the data, and Temporal does the scheduling. A session has one workflow
//! for as long as it has work or waits. Its activity takes the turn some steps further, and reports
//! whether there is more. Temporal's history holds the session's app, user and id, those reports and
//! the kinds of errors, and nothing else: even the seed is kept in the store, and is erased with the
//! session.
//!
//! | in Temporal | does |
//! |---|---|
//! | cancelling the workflow | stops the turn, as [`Sessions::stop`](haversack::Sessions::stop) does |
//! | terminating it | the workers start another for a turn that is running. One that waits loses its deadline's timer until its next input. |
//!
//! # Features
//!
//! The feature `temporalio-client-1` adds `Temporal::with_client_1`, for a client of your own.

#![cfg_attr(docsrs, feature(doc_cfg))]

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
