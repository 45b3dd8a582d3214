//! Servers and tools that misbehave, on every protocol, plain and streamed.
//!
//! Each fault ends in the right answer or in an error that names its cause, and the conversation
//! can go on.

#[path = "faults/calls.rs"]
mod calls;
#[path = "faults/capped.rs"]
mod capped;
#[path = "faults/compressed.rs"]
mod compressed;
#[path = "faults/hoards.rs"]
mod hoards;
#[path = "faults/limits.rs"]
mod limits;
#[path = "faults/network.rs"]
mod network;
#[path = "faults/statuses.rs"]
mod statuses;
#[path = "faults/trial.rs"]
mod trial;
