//! The chat format: what the model is shown, what it may write, and what its writing means.

mod chatml;
mod format;
pub(crate) mod grammar;
mod json;
mod prompt;
pub(crate) mod reader;
mod task;
mod template;

pub(crate) use format::Format;
pub(crate) use prompt::Piece;
pub(crate) use reader::Event;
pub(crate) use task::Task;
