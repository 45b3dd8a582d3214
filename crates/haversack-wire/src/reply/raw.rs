//! A reply as its server sent it.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

use crate::error::Error;

/// The headers and the body of a reply, kept if [`Params::keep_raw`](crate::Params::keep_raw) asks
/// for them. They are never stored, recorded or traced. Cheap to clone.
#[derive(Clone, PartialEq)]
pub struct RawReply(Arc<(HeaderMap, Bytes)>);

impl RawReply {
    /// For a provider of your own.
    pub fn new(headers: HeaderMap, body: impl Into<Bytes>) -> Self {
        Self(Arc::new((headers, body.into())))
    }

    /// The headers, with such things as the request's id and what is left of a rate limit.
    pub fn headers(&self) -> &HeaderMap {
        &self.0.0
    }

    /// The body, decompressed: JSON, or the events of a stream up to the one that ended the reply.
    /// A long plain call is [streamed underneath](crate::Connection::total_timeout) too. Of a reply
    /// in several segments, it is the last.
    pub fn body(&self) -> &[u8] {
        &self.0.1
    }
}

// The headers may hold a cookie.
impl fmt::Debug for RawReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawReply({} bytes)", self.body().len())
    }
}

impl Error {
    /// The response that caused the failure, as far as it came, if
    /// [`Params::keep_raw`](crate::Params::keep_raw) was set. Unlike in the message, a key that the
    /// server quotes is not blanked in it. Printing the error does not show it.
    pub fn raw(&self) -> Option<&RawReply> {
        let mut causes = std::iter::successors(self.source(), |&cause| cause.source());
        causes.find_map(|cause| Some(&cause.downcast_ref::<FailedReply>()?.raw))
    }

    pub(crate) fn with_raw(self, raw: RawReply) -> Self {
        self.clone().with_source(FailedReply { raw, error: self })
    }
}

/// Stands between an error and that error's own cause, so that it is found through any wrapping.
#[derive(Debug)]
struct FailedReply {
    raw: RawReply,
    error: Error,
}

impl fmt::Display for FailedReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a response of {} bytes, which `Error::raw` has", self.raw.body().len())
    }
}

impl StdError for FailedReply {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.error.source()
    }
}
