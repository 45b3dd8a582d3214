//! Options that depend on the context, agents in lists of tools, and hooks and events as values.

#![deny(warnings)]

mod calls;
mod checks;
mod events;
mod executions;
mod hooks;
mod listed_agents;
mod tenant;
mod tenants_agents;
