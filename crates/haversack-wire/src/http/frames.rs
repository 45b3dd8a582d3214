//! Cutting a byte stream into the frames of AWS's event streams.

use aws_smithy_eventstream::frame::read_message_from;

use super::sse::{text, too_large};
use crate::codec::{Event, Flow, cut_stream};
use crate::error::{Error, ErrorKind, Result};

/// Gives the same events wherever the bytes are cut. An exception is an event of its name.
pub(super) struct Frames {
    limit: usize,
    /// The start of a frame whose end has not arrived.
    held: Vec<u8>,
}

impl Frames {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit, held: Vec::new() }
    }

    fn dispatch(
        &self,
        frame: &[u8],
        handle: &mut impl FnMut(Event<'_>) -> Result<Flow>,
    ) -> Result<Flow> {
        let message = read_message_from(frame).map_err(|why| {
            let message =
                format!("a frame of the reply is damaged ({why}); send the request again");
            Error::new(ErrorKind::Protocol, message).with_retryable(true)
        })?;
        let header = |name: &str| {
            let header = message.headers().iter().find(|header| header.name().as_str() == name)?;
            Some(header.value().as_string().ok()?.as_str())
        };
        if let Some(code) = header(":error-code") {
            let words = header(":error-message").unwrap_or(code);
            return Err(Error::new(ErrorKind::Server, words));
        }
        let name = header(":exception-type").or_else(|| header(":event-type"));
        let data = text(message.payload(), self.limit).ok_or_else(|| too_large(self.limit))?;
        handle(Event { name: name.unwrap_or_default(), data: &data })
    }
}

impl super::read::Framing for Frames {
    fn feed(
        &mut self,
        bytes: &[u8],
        handle: &mut impl FnMut(Event<'_>) -> Result<Flow>,
    ) -> Result<Flow> {
        self.held.extend_from_slice(bytes);
        let mut rest = &self.held[..];
        while let Some(len) = rest.first_chunk().map(|len| u32::from_be_bytes(*len) as usize) {
            if len > self.limit {
                return Err(too_large(self.limit));
            }
            let Some((frame, later)) = rest.split_at_checked(len) else { break };
            if self.dispatch(frame, handle)? == Flow::Done {
                return Ok(Flow::Done);
            }
            rest = later;
        }
        let read = self.held.len() - rest.len();
        self.held.drain(..read);
        Ok(Flow::More)
    }

    fn finish(&mut self, _: &mut impl FnMut(Event<'_>) -> Result<Flow>) -> Result<Flow> {
        if self.held.is_empty() { Ok(Flow::More) } else { Err(cut_stream()) }
    }
}
