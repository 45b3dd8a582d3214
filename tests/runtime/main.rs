//! The tool loop, steering, hooks and agents, on a scripted model.

mod agents;
mod any_deps;
mod blocking;
mod by_hand;
mod deepagents;
mod design;
mod editing;
mod ending;
mod executing;
mod fixtures;
mod fragola;
mod handoffs;
mod hooks;
mod lasting;
mod mirascope;
mod nesting;
mod nudges;
mod paused_replies;
mod properties;
mod recovery;
mod responses;
mod resuming;
mod settling;
mod sharing;
mod steering;
mod tool_failures;
