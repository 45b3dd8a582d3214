use std::any::Any;
use std::borrow::Cow;
use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack_wire::{BoxError, Schema};

use crate::machine::Asked;

/// Why a tool failed.
///
/// An error that was written for the model, with [`ToolError::new`] or as a string, is shown to it.
/// Any other error converts with `?` and is hidden from it, since it may hold a connection string;
/// the caller reads it whole on [`ToolOutput::error`](crate::ToolOutput::error).
///
/// It converts from every error type, and so cannot itself implement [`std::error::Error`].
///
/// ```
/// use haversack::{ToolError, tool};
///
/// /// Double a number.
/// #[tool]
/// fn double(digits: &str) -> Result<u32, ToolError> {
///     let number: u32 = digits.parse()?;
///     number.checked_mul(2).ok_or_else(|| ToolError::new("That is too large."))
/// }
///
/// assert_eq!(double("4000000000").unwrap_err().shown(), "That is too large.");
/// assert_eq!(double("x").unwrap_err().shown(), "The tool failed with an internal error.");
/// ```
#[derive(Clone)]
pub struct ToolError {
    shown: Option<String>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    fatal: bool,
}

/// Travels as the source of an error, and is none: the tool has left its result for later.
#[derive(Debug)]
pub(crate) struct Deferred {
    pub(crate) schema: Schema,
    pub(crate) deadline: Option<Duration>,
    pub(crate) question: Option<Arc<Asked>>,
}

impl fmt::Display for Deferred {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the result is to come from outside")
    }
}

impl StdError for Deferred {}

impl ToolError {
    /// A failure that the model is told about in these words.
    pub fn new(message: impl Into<String>) -> Self {
        Self { shown: Some(message.into()), source: None, fatal: false }
    }

    /// A failure of the whole run: the other tools are cancelled, and `resume` returns an error.
    pub fn fatal(error: impl Into<BoxError>) -> Self {
        Self { shown: None, source: Some(error.into().into()), fatal: true }
    }

    /// Adds a cause, which the caller sees and the model does not.
    #[must_use]
    pub fn with_source(self, source: impl Into<BoxError>) -> Self {
        Self { source: Some(source.into().into()), ..self }
    }

    /// What the model is told.
    pub fn shown(&self) -> &str {
        self.shown.as_deref().unwrap_or("The tool failed with an internal error.")
    }

    /// The error that is hidden from the model.
    pub fn source(&self) -> Option<&(dyn StdError + Send + Sync + 'static)> {
        self.source.as_deref()
    }

    /// Whether it fails the run.
    pub fn is_fatal(&self) -> bool {
        self.fatal
    }

    /// The size of the words that the tool wrote for the model.
    pub(crate) fn shown_len(&self) -> usize {
        self.shown.as_ref().map_or(0, String::len)
    }

    pub(crate) fn is_for_the_model(&self) -> bool {
        self.shown.is_some()
    }

    pub(crate) fn deferred(&self) -> Option<&Deferred> {
        self.source.as_deref()?.downcast_ref()
    }

    pub(crate) fn shared_source(&self) -> Option<Arc<dyn StdError + Send + Sync>> {
        self.source.clone()
    }
}

impl<E: Into<BoxError> + 'static> From<E> for ToolError {
    fn from(error: E) -> Self {
        let any: &dyn Any = &error;
        let text = (any.downcast_ref::<String>().map(String::as_str))
            .or_else(|| any.downcast_ref::<&str>().copied())
            .or_else(|| any.downcast_ref::<Cow<'_, str>>().map(AsRef::as_ref));
        match text {
            Some(text) => Self::new(text),
            None => Self { shown: None, source: Some(error.into().into()), fatal: false },
        }
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.shown, &self.source) {
            (Some(shown), Some(source)) => write!(f, "{shown} ({source})"),
            (None, Some(source)) => source.fmt(f),
            (_, None) => f.write_str(self.shown()),
        }
    }
}

impl fmt::Debug for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shown, source, fatal } = self;
        f.debug_struct("ToolError")
            .field("shown", shown)
            .field("source", source)
            .field("fatal", fatal)
            .finish()
    }
}
