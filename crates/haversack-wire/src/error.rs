//! The one error type.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// Any error, boxed.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A `Result` whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for code that must choose what to do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The key is missing or was refused.
    Auth,
    /// Too many requests for now.
    RateLimit,
    /// The account's credit or quota is spent; waiting a moment will not help.
    /// A spend limit and Gemini's daily quota count, even if the status is 429.
    Quota,
    /// The conversation does not fit the model's context window, or what the provider takes in one
    /// request or in a whole minute. Only a shorter one helps.
    ContextLength,
    /// The provider refused the request.
    BadRequest,
    /// The provider failed or is overloaded: a 5xx, an overload reported inside a stream, or a reply
    /// that broke off or lost its call.
    Server,
    /// The provider could not be reached.
    Connection,
    /// The provider took too long.
    Timeout,
    /// The reply ended before it was complete.
    CutStream,
    /// The reply does not follow the provider's protocol.
    Protocol,
    /// The provider cannot take a parameter or a kind of content.
    Unsupported,
    /// A model id, a variable or another setting is wrong, or the server redirects elsewhere. A
    /// `local/…` model that does not exist is `NotFound`.
    Config,
    /// The program passed something unusable, such as a history with an unanswered call.
    InvalidInput,
    /// Something is larger than its entry in [`Limits`](crate::Limits).
    LimitExceeded,
    /// The answer does not fit the format that was asked for.
    InvalidOutput,
    /// The model declined to answer, or the provider's policy or filter refused the prompt.
    Refusal,
    /// The answer was cut off at the token limit.
    MaxTokens,
    /// The run ended without an answer; its outcome says why.
    NoAnswer,
    /// A prompt or an agent's instructions returned an error.
    Prompt,
    /// A tool failed the run.
    Tool,
    /// A hook returned an error.
    Hook,
    /// Another writer has the session, or has changed it since it was read.
    Conflict,
    /// A store or database failed, or holds something unreadable.
    Store,
    /// What was asked for does not exist.
    NotFound,
    /// A budget has too little left for the request. A run ends with an outcome instead, and its
    /// `parse()` gives this; a nested run fails with it.
    CostLimit,
}

/// Any failure of a call, a run or a store.
///
/// ```
/// # use haversack_wire::{Error, ErrorKind};
/// fn advice(error: &Error) -> &'static str {
///     match error.kind() {
///         ErrorKind::Quota => "Top up the account.",
///         _ if error.is_retryable() => "Try again later.",
///         _ => "Call the operator.",
///     }
/// }
///
/// assert_eq!(advice(&Error::new(ErrorKind::RateLimit, "slow down")), "Try again later.");
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    provider: Option<String>,
    status: Option<u16>,
    request_id: Option<String>,
    retry_after: Option<Duration>,
    retryable: Option<bool>,
    is_models_fault: bool,
    /// It ended a long reply of which a part had been written, and so paid for.
    is_costly: bool,
    /// A `History`, whose module needs this one.
    history: Option<Arc<dyn Any + Send + Sync>>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of `kind`. The message should say what to do next.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            provider: None,
            status: None,
            request_id: None,
            retry_after: None,
            retryable: None,
            is_models_fault: false,
            is_costly: false,
            history: None,
            source: None,
        }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The message alone; for a provider's error, the provider's own words.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The provider that failed.
    pub fn provider(&self) -> Option<&str> {
        self.0.provider.as_deref()
    }

    /// The HTTP status; 200 for an error inside a stream.
    pub fn status(&self) -> Option<u16> {
        self.0.status
    }

    /// The provider's id of the request, for its support desk.
    pub fn request_id(&self) -> Option<&str> {
        self.0.request_id.as_deref()
    }

    /// How long the provider asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// Whether the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        use ErrorKind::{Connection, CutStream, RateLimit, Server, Timeout};
        let by_kind = matches!(self.0.kind, RateLimit | Server | Connection | Timeout | CutStream);
        self.0.retryable.unwrap_or(by_kind)
    }

    pub(crate) fn attached(&self) -> Option<&(dyn Any + Send + Sync)> {
        self.0.history.as_deref()
    }

    /// Sets [`Error::provider`].
    #[must_use]
    pub fn with_provider(mut self, provider: impl Into<String>) -> Self {
        self.0.provider = Some(provider.into());
        self
    }

    /// Sets [`Error::status`].
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = Some(status);
        self
    }

    /// Sets [`Error::request_id`].
    #[must_use]
    pub fn with_request_id(mut self, id: impl Into<String>) -> Self {
        self.0.request_id = Some(id.into());
        self
    }

    /// Sets [`Error::retry_after`].
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.0.retry_after = Some(wait);
        self
    }

    /// Overrules what the kind implies for [`Error::is_retryable`].
    #[must_use]
    pub fn with_retryable(mut self, retryable: bool) -> Self {
        self.0.retryable = Some(retryable);
        self
    }

    pub(crate) fn attach(mut self, history: Arc<dyn Any + Send + Sync>) -> Self {
        self.0.history = Some(history);
        self
    }

    /// Sets the error that caused this one.
    #[must_use]
    pub fn with_source(self, source: impl Into<BoxError>) -> Self {
        self.with_shared_source(source.into().into())
    }

    /// [`Error::with_source`] for an error that is held elsewhere too.
    #[must_use]
    pub fn with_shared_source(mut self, source: Arc<dyn std::error::Error + Send + Sync>) -> Self {
        self.0.source = Some(source);
        self
    }

    /// Whether the provider rejected what its own model wrote, which the model can correct if told.
    pub fn is_models_fault(&self) -> bool {
        self.0.is_models_fault
    }

    /// Sets [`Error::is_models_fault`], so that a retry shows the model the message.
    #[must_use]
    pub fn with_models_fault(mut self) -> Self {
        self.0.is_models_fault = true;
        self
    }

    pub(crate) fn is_costly(&self) -> bool {
        self.0.is_costly
    }

    pub(crate) fn costly(mut self) -> Self {
        self.0.is_costly = true;
        self
    }

    /// Rewrites all that a server may have put into the error.
    pub(crate) fn map_texts(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        self.0.message = rewrite(&self.0.message);
        self.0.request_id = self.0.request_id.as_deref().map(rewrite);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(provider) = &self.0.provider {
            write!(f, "{provider}: ")?;
        }
        f.write_str(&self.0.message)?;
        match (self.0.status, &self.0.request_id) {
            (Some(status), Some(id)) => write!(f, " (HTTP {status}, request {id})"),
            (Some(status), None) => write!(f, " (HTTP {status})"),
            (None, Some(id)) => write!(f, " (request {id})"),
            (None, None) => Ok(()),
        }
    }
}

// `main` prints its error with `Debug`, so this reads as prose. It leaves out the history, which
// does not belong in a log.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)?;
        let mut cause = std::error::Error::source(self);
        while let Some(error) = cause {
            write!(f, "\n  caused by: {error}")?;
            cause = error.source();
        }
        Ok(())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
