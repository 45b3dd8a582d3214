//! Conversations that outgrow the model's window.

mod hooks;
mod large;
mod pieces;
mod properties;
mod providers;
mod reader;
mod record;
mod recordings;
mod refusals;
mod rewriting;
mod shrinking;
mod stored;
