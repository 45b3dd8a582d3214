//! The body of a response, from either client.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Body as _;
use tokio::task::coop;

use super::lanes::Lane;
use crate::error::BoxError;
use crate::http_client::AnyBody;

pub(super) struct Download {
    body: Source,
    _lane: Option<Lane>,
}

enum Source {
    BuiltIn(reqwest::Body),
    Users(AnyBody),
    /// A body need not stand being polled after its end.
    Ended,
}

impl Download {
    pub(super) fn new(body: AnyBody) -> Self {
        Self { body: Source::Users(body), _lane: None }
    }

    pub(super) fn over(lane: Lane, body: reqwest::Body) -> Self {
        Self { body: Source::BuiltIn(body), _lane: Some(lane) }
    }

    /// The bytes that are still to come, if the server has told.
    pub(super) fn remaining(&self) -> Option<u64> {
        match &self.body {
            Source::BuiltIn(body) => body.size_hint().exact(),
            Source::Users(body) => body.size_hint().exact(),
            Source::Ended => Some(0),
        }
    }

    pub(super) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, BoxError>> {
        // One that is always ready, as while it inflates, must not keep other tasks from running.
        let turn = ready!(coop::poll_proceed(cx));
        let frame = ready!(match &mut self.body {
            Source::BuiltIn(body) => Pin::new(body).poll_frame(cx).map_err(Into::into),
            Source::Users(body) => body.as_mut().poll_frame(cx),
            Source::Ended => Poll::Ready(None),
        });
        turn.made_progress();
        // Trailers come last, and say nothing of use.
        let chunk = frame.transpose()?.and_then(|frame| frame.into_data().ok());
        if chunk.is_none() {
            self.body = Source::Ended;
        }
        Poll::Ready(Ok(chunk))
    }
}
