//! The one loop behind calls, streams, agents and the blocking API.
//!
//! A [`Plan`] is opened into a [`Driver`], which takes the input, asks the model, and for an agent
//! runs the tools and asks again. It gives back a [`Step`]. Nothing here is generic over deps.

mod ask;
mod batch;
mod conversation;
mod driver;
mod execute;
mod handoff;
mod intake;
mod invoke;
mod keys;
mod merge;
mod plan;
mod profile;
mod restore;
mod spans;

pub(crate) use batch::Batch;
pub(crate) use conversation::Step;
pub(crate) use execute::execute_alone;
pub(crate) use plan::{Plan, Source};
pub(crate) use profile::{Instructions, Profile, Target, tool_name_of};
