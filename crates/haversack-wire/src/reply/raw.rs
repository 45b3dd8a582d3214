//! A reply as its server sent it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use http::HeaderMap;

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
