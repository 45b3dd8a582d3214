//! Responses: whole, or as server-sent events.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Response, StatusCode};
use http_body::{Body, Frame, SizeHint};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use serde_json::Value;
use tokio::sync::mpsc;
use tracing::Instrument;

/// The body of a [`Chat`](crate::Chat)'s response. Dropping it does not stop the run.
pub struct ChatBody(UnsyncBoxBody<Bytes, Infallible>);

impl Body for ChatBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Pin::new(&mut self.0).poll_frame(cx)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl fmt::Debug for ChatBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatBody").finish_non_exhaustive()
    }
}

/// Where a stream's events are written. It waits for a slow reader.
pub(crate) struct Sink(mpsc::Sender<Bytes>);

impl Sink {
    pub(crate) async fn send(&self, events: Vec<Value>) {
        self.send_text(events.iter().map(|event| format!("data: {event}\n\n")).collect()).await;
    }

    pub(crate) async fn send_text(&self, text: String) {
        if !text.is_empty() {
            // The writer is dropped once the reader has gone.
            let _ = self.0.send(text.into()).await;
        }
    }
}

pub(crate) fn events<W: Future<Output = ()> + Send + 'static>(
    keep_alive: Duration,
    write: impl FnOnce(Sink) -> W,
) -> Response<ChatBody> {
    let (sender, receiver) = mpsc::channel(8);
    let writing = write(Sink(sender.clone()));
    let task = async move {
        tokio::select! {
            () = writing => {}
            () = sender.closed() => {}
        }
    };
    tokio::spawn(task.in_current_span());
    let frames = stream::unfold(receiver, move |mut receiver| async move {
        let next = tokio::time::timeout(keep_alive, receiver.recv()).await;
        let bytes = next.unwrap_or(Some(Bytes::from_static(b": keep-alive\n\n")))?;
        Some((Ok::<_, Infallible>(Frame::data(bytes)), receiver))
    });
    let mut response =
        with_headers("text/event-stream", StreamBody::new(frames.fuse()).boxed_unsync());
    // Or nginx holds the events back.
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

pub(crate) fn json(value: impl Into<Value>) -> Response<ChatBody> {
    whole(StatusCode::OK, "application/json", value.into().to_string())
}

pub(crate) fn nothing() -> Response<ChatBody> {
    whole(StatusCode::NO_CONTENT, "text/plain", String::new())
}

pub(crate) fn whole(
    status: StatusCode,
    mime_type: &'static str,
    text: String,
) -> Response<ChatBody> {
    let mut response = with_headers(mime_type, Full::<Bytes>::from(text).boxed_unsync());
    *response.status_mut() = status;
    response
}

fn with_headers(
    mime_type: &'static str,
    body: UnsyncBoxBody<Bytes, Infallible>,
) -> Response<ChatBody> {
    let mut response = Response::new(ChatBody(body));
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(mime_type));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store, no-transform"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
