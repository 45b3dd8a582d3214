//! Feeding a response's body to a decoder, within the limits.

use bytes::{Buf, Bytes};
use memchr::memchr2_iter;

use super::exchange::Exchange;
use super::sse::{Framer, text};
use crate::codec::{Decoder, Event, Flow, cut_stream, unreadable};
use crate::error::{Error, ErrorKind, Result};
use crate::future::out_of_line;
use crate::limits::Limits;
use crate::punctuation::{PARSED_OBJECT_BYTES, outgrows};
use crate::reply::ReplyBuilder;

/// Most of a stream is framing, so its bytes may be this many times the limit on the reply.
const FRAMING: usize = 8;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// A way of cutting a stream into events.
pub(super) trait Framing {
    /// Passes each event that `bytes` completes to `handle`, until that says it is done.
    fn feed(
        &mut self,
        bytes: &[u8],
        handle: &mut impl FnMut(Event<'_>) -> Result<Flow>,
    ) -> Result<Flow>;

    /// Deals with what is left at the end of the stream.
    fn finish(&mut self, handle: &mut impl FnMut(Event<'_>) -> Result<Flow>) -> Result<Flow>;
}

/// Reads the body as JSON or as events, whichever it is; content types are often wrong or missing.
/// With `in_lines`, JSON is a stream too, of one event a line.
pub(super) async fn reply(
    exchange: &mut Exchange<'_>,
    decoder: &mut dyn Decoder,
    reply: &mut ReplyBuilder,
    limits: &Limits,
    in_lines: bool,
) -> Result<()> {
    let start = start(exchange, limits).await?;
    if is_json(&start) && !in_lines {
        let bytes = rest(exchange, start, limits).await?;
        let body = text(&bytes, limits.reply_bytes).ok_or_else(|| too_large(limits))?;
        return check_values(&body, limits).and_then(|()| decoder.plain(&body, reply));
    }
    out_of_line(|| streamed(exchange, start, decoder, reply, limits, in_lines)).await
}

async fn streamed(
    exchange: &mut Exchange<'_>,
    start: Bytes,
    decoder: &mut dyn Decoder,
    reply: &mut ReplyBuilder,
    limits: &Limits,
    in_lines: bool,
) -> Result<()> {
    let mut handle = |event: Event<'_>| {
        check_values(event.data, limits)?;
        let flow = decoder.event(event, reply)?;
        if decoder.held() > limits.reply_bytes { Err(too_large(limits)) } else { Ok(flow) }
    };
    // A frame begins with its length.
    #[cfg(feature = "bedrock")]
    if start[0] < 8 && exchange.endpoint().protocol == crate::codec::Protocol::Bedrock {
        let frames = super::frames::Frames::new(limits.event_bytes);
        events(exchange, start, frames, &mut handle, limits).await?;
        return decoder.finish(reply);
    }
    let fields: [&[u8]; 5] = [b"data:", b"event:", b":", b"id:", b"retry:"];
    if !is_json(&start)
        && !fields.iter().any(|field| start.starts_with(field) || field.starts_with(&start))
    {
        return Err(unreadable(&"it is neither JSON nor events", &String::from_utf8_lossy(&start)));
    }
    let framer = Framer::new(limits.event_bytes, in_lines);
    events(exchange, start, framer, &mut handle, limits).await?;
    decoder.finish(reply)
}

fn is_json(start: &[u8]) -> bool {
    matches!(start, [b'{' | b'[', ..])
}

/// Reads a body that is not a stream, and is mostly numbers. They take little room once parsed, so
/// only its objects and arrays are counted.
pub(crate) async fn whole_body<T>(
    exchange: &mut Exchange<'_>,
    limits: &Limits,
    decode: impl FnOnce(&str) -> Result<T>,
) -> Result<T> {
    let start = start(exchange, limits).await?;
    let bytes = rest(exchange, start, limits).await?;
    if memchr2_iter(b'{', b'[', &bytes).count() > limits.parsed_bytes() / PARSED_OBJECT_BYTES {
        return Err(too_many_values(limits));
    }
    decode(&text(&bytes, limits.reply_bytes).ok_or_else(|| too_large(limits))?)
}

/// Enough of the body to tell its form, without the blank lines that gateways send while they wait.
async fn start(exchange: &mut Exchange<'_>, limits: &Limits) -> Result<Bytes> {
    let mut start = Bytes::new();
    let mut read = 0;
    while start.len() < "retry:".len() {
        let Some(chunk) = exchange.chunk().await? else { break };
        read += chunk.len();
        if start.is_empty() {
            start = chunk;
        } else {
            start = [start, chunk].concat().into();
        }
        let mut content = start.trim_ascii_start();
        while let Some(rest) = content.strip_prefix(BYTE_ORDER_MARK) {
            content = rest.trim_ascii_start();
        }
        start.advance(start.len() - content.len());
        if start.is_empty() && read > limits.reply_bytes {
            return Err(too_large(limits));
        }
    }
    if start.is_empty() {
        return Err(cut_stream());
    }
    exchange.check_coding(&start)?;
    Ok(start)
}

async fn rest(exchange: &mut Exchange<'_>, start: Bytes, limits: &Limits) -> Result<Bytes> {
    let announced = exchange.remaining().unwrap_or(0);
    if announced.saturating_add(start.len() as u64) > limits.reply_bytes as u64 {
        return Err(too_large(limits));
    }
    let mut body = Vec::new();
    while let Some(chunk) = exchange.chunk().await? {
        if body.is_empty() {
            body.extend_from_slice(&start);
        }
        if body.len() + chunk.len() > limits.reply_bytes {
            return Err(too_large(limits));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(if body.is_empty() { start } else { body.into() })
}

async fn events(
    exchange: &mut Exchange<'_>,
    start: Bytes,
    mut framer: impl Framing,
    handle: &mut impl FnMut(Event<'_>) -> Result<Flow>,
    limits: &Limits,
) -> Result<()> {
    let mut next = Some(start);
    let mut read = 0_usize;
    while let Some(chunk) = next {
        read = read.saturating_add(chunk.len());
        let flow = framer.feed(&chunk, handle)?;
        // The client can reuse its read buffer only once no piece of it is held.
        drop(chunk);
        if flow == Flow::Done {
            exchange.release().await;
            return Ok(());
        }
        if read / FRAMING > limits.reply_bytes {
            return Err(too_large(limits));
        }
        next = exchange.chunk().await?;
    }
    match framer.finish(handle) {
        Err(error) if error.kind() == ErrorKind::Protocol => Err(cut_stream()),
        last => last.map(drop),
    }
}

/// Refuses JSON of so many small values that it would fill the memory once parsed.
fn check_values(json: &str, limits: &Limits) -> Result<()> {
    if outgrows(json, limits.parsed_bytes()) { Err(too_many_values(limits)) } else { Ok(()) }
}

#[cold]
fn too_many_values(limits: &Limits) -> Error {
    Limits::exceeded("the size of the reply once parsed", "reply_bytes", limits.parsed_bytes())
}

#[cold]
fn too_large(limits: &Limits) -> Error {
    Limits::exceeded("the size of the reply", "reply_bytes", limits.reply_bytes)
}
