//! The body of a response, from either client.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Body as _;
use hyper::body::Incoming;
use tokio::task::coop;

use super::lanes::Lane;
use crate::error::BoxError;
use crate::http_client::AnyBody;

pub(super) enum Download {
    BuiltIn {
        body: Incoming,
        _lane: Lane,
    },
    Users(AnyBody),
    /// A body need not stand being polled after its end.
    Ended,
}

impl Download {
    /// The bytes that are still to come, if the server has told.
    pub(super) fn remaining(&self) -> Option<u64> {
        match self {
            Self::BuiltIn { body, .. } => body.size_hint().exact(),
            Self::Users(body) => body.size_hint().exact(),
            Self::Ended => Some(0),
        }
    }

    pub(super) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, BoxError>> {
        let frame = match self {
            Self::BuiltIn { body, .. } => ready!(Pin::new(body).poll_frame(cx)).transpose()?,
            Self::Users(body) => {
                // One that is always ready must not keep timers and other tasks from running.
                let turn = ready!(coop::poll_proceed(cx));
                let frame = ready!(body.as_mut().poll_frame(cx));
                turn.made_progress();
                frame.transpose()?
            }
            Self::Ended => None,
        };
        // Trailers come last, and say nothing of use.
        let chunk = frame.and_then(|frame| frame.into_data().ok());
        if chunk.is_none() {
            *self = Self::Ended;
        }
        Poll::Ready(Ok(chunk))
    }
}
