//! The chat format: what the model is shown, what it may write, and what its writing means.

pub(crate) mod grammar;
pub(crate) mod prompt;
pub(crate) mod reader;
mod task;

pub(crate) use reader::Event;
pub(crate) use task::Task;
