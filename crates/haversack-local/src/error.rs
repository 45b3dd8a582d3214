//! The errors that several modules give.

use haversack_wire::{Error, ErrorKind};
use std::io;
use std::path::Path;

pub(crate) fn setup(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message)
}

pub(crate) fn not_found(message: String) -> Error {
    Error::new(ErrorKind::NotFound, message)
}

pub(crate) fn unsupported(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, message)
}

pub(crate) fn disk(path: &Path, error: &io::Error) -> Error {
    let advice = "make room, or set HF_HOME to a folder that can be written";
    setup(format!("cannot write {}: {error}; {advice}", path.display()))
}

/// The files of `model` are not those of a model that runs here.
pub(crate) fn unusable(model: &str, error: &candle_core::Error) -> Error {
    setup(format!("cannot use the model `{model}`: {}", without_backtrace(error)))
}

fn without_backtrace(error: &candle_core::Error) -> String {
    use candle_core::Error::{Context, WithBacktrace};
    match error {
        WithBacktrace { inner, .. } => without_backtrace(inner),
        Context { inner, context } => format!("{context} ({})", without_backtrace(inner)),
        other => other.to_string(),
    }
}

/// Ends work that nobody waits for, so nobody reads it either.
pub(crate) fn cancelled() -> Error {
    Error::new(ErrorKind::CutStream, "the request was dropped").with_retryable(false)
}

pub(crate) fn crashed() -> Error {
    let message = "the model's thread panicked; check that the model's files are sound";
    Error::new(ErrorKind::Server, message).with_retryable(false)
}
