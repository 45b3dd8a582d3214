//! Why a request gets no answer, in words for the user.

use http::{Response, StatusCode};

use crate::ending::{FAILED, INTERRUPTED};
use crate::response::{self, ChatBody};

#[derive(Debug)]
pub(crate) struct Refusal {
    status: StatusCode,
    pub(crate) words: String,
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, words: impl Into<String>) -> Self {
        Self { status, words: words.into() }
    }

    pub(crate) fn invalid(words: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, words)
    }

    pub(crate) fn internal() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, FAILED)
    }

    pub(crate) fn no_route() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is nothing at this address.")
    }

    pub(crate) fn out_of_date() -> Self {
        Self::new(StatusCode::CONFLICT, "The conversation has changed. Reload it and try again.")
    }

    pub(crate) fn still_waiting() -> Self {
        let words = "The last request is still waiting for something. Wait for it, or stop it.";
        Self::new(StatusCode::CONFLICT, words)
    }

    /// The session stays taken, or this process is shutting down.
    pub(crate) fn unavailable() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, INTERRUPTED)
    }

    pub(crate) fn into_response(self) -> Response<ChatBody> {
        response::whole(self.status, "text/plain; charset=utf-8", self.words)
    }
}
