//! `#[prompt]`, `#[call]` and `#[agent]`: functions whose body is run later, by a builder.

pub(crate) mod agent;
mod agent_tool;
mod body;
pub(crate) mod call;
mod function;
mod settings;
mod timing;
mod types;
mod version;
