//! Servers and tools that misbehave, on every protocol, plain and streamed.
//!
//! Each fault ends in the right answer or in an error that names its cause, and the conversation
//! can go on.

mod calls;
mod capped;
mod compressed;
mod hoards;
mod limits;
mod network;
mod statuses;
mod trial;
