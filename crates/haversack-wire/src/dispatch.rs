//! Sending one request, with retries.

use crate::error::Result;
use crate::provider::Provider;
use crate::reply::{ChunkSink, Reply, ReplyBuilder};
use crate::request::Request;

/// When a failed request is tried again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Retry {}

impl Retry {
    /// Never try again.
    pub fn none() -> Self {
        Self {}
    }
}

/// Sends `request` to `provider`, and passes the reply's pieces to `sink` as they arrive.
///
/// # Errors
/// The provider's last error.
pub async fn send(
    provider: &dyn Provider,
    request: &Request,
    _retry: &Retry,
    sink: Option<ChunkSink>,
) -> Result<Reply> {
    let mut reply = ReplyBuilder::new(request, sink);
    provider.send(request, &mut reply).await?;
    Ok(reply.build())
}
