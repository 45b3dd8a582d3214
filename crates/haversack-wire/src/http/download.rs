//! The body of a response, from either client.

use std::task::{Context, Poll, ready};

use bytes::Bytes;
use tokio::task::coop;

use super::lanes::Lane;
use crate::error::BoxError;
use crate::http_client::AnyBody;

pub(super) struct Download {
    /// `None` after its end, when a body need not stand being polled.
    body: Option<AnyBody>,
    _lane: Option<Lane>,
}

impl Download {
    pub(super) fn new(body: AnyBody, lane: Option<Lane>) -> Self {
        Self { body: Some(body), _lane: lane }
    }

    /// The bytes that are still to come, if the server has told.
    pub(super) fn remaining(&self) -> Option<u64> {
        self.body.as_ref().map_or(Some(0), |body| body.size_hint().exact())
    }

    pub(super) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, BoxError>> {
        let Some(body) = &mut self.body else { return Poll::Ready(Ok(None)) };
        // One that is always ready, as while it inflates, must not keep other tasks from running.
        let turn = ready!(coop::poll_proceed(cx));
        let frame = ready!(body.as_mut().poll_frame(cx));
        turn.made_progress();
        // Trailers come last, and say nothing of use.
        let chunk = frame.transpose()?.and_then(|frame| frame.into_data().ok());
        if chunk.is_none() {
            self.body = None;
        }
        Poll::Ready(Ok(chunk))
    }
}
