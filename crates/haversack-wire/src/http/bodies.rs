//! The bodies of a request and of its response, as the HTTP client handles them.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use hyper::body::Incoming;
use tokio::task::coop;

use crate::codec::Body;
use crate::error::BoxError;
use crate::http_client::AnyBody;

/// A body that lets go of each piece once it is written.
pub(super) struct Upload(pub(super) Body);

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.len() as u64)
    }
}

pub(super) enum Download {
    BuiltIn(Incoming),
    Users(AnyBody),
    /// A body need not stand being polled after its end.
    Ended,
}

impl Download {
    /// The bytes that are still to come, if the server has told.
    pub(super) fn remaining(&self) -> Option<u64> {
        match self {
            Self::BuiltIn(body) => body.size_hint().exact(),
            Self::Users(body) => body.size_hint().exact(),
            Self::Ended => Some(0),
        }
    }

    pub(super) fn poll_chunk(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Option<Bytes>, BoxError>> {
        let frame = match self {
            Self::BuiltIn(body) => ready!(Pin::new(body).poll_frame(cx)).transpose()?,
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
