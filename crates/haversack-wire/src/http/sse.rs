//! Cutting a byte stream into server-sent events.

use std::borrow::Cow;

use memchr::memchr2;

use super::read::Framing;
use crate::codec::{Event, Flow};
use crate::error::{Error, Result};
use crate::limits::Limits;

/// Gives the same events wherever the bytes are cut. An event that lies within one piece is not
/// copied.
pub(super) struct Framer {
    limit: usize,
    /// Each line of JSON is an event by itself, as in Ollama's streams.
    in_lines: bool,
    /// The start of a line whose end has not arrived.
    line: Vec<u8>,
    name: Vec<u8>,
    /// The open event's data lines, each with a line feed after it.
    data: Vec<u8>,
    /// The last piece ended with CR, so an LF at the start of the next belongs to it.
    after_cr: bool,
    /// The open event is JSON without `data:`, which is how Gemini reports a failure in mid-stream.
    is_bare: bool,
}

impl Framer {
    pub(super) fn new(limit: usize, in_lines: bool) -> Self {
        Self {
            limit,
            in_lines,
            line: Vec::new(),
            name: Vec::new(),
            data: Vec::new(),
            after_cr: false,
            is_bare: false,
        }
    }

    fn past_line_end<'b>(&mut self, bytes: &'b [u8]) -> &'b [u8] {
        self.after_cr = bytes == b"\r";
        bytes.strip_prefix(b"\r\n").unwrap_or(&bytes[1..])
    }

    fn read_line(
        &mut self,
        line: &[u8],
        handle: &mut impl FnMut(Event<'_>) -> Result<Flow>,
    ) -> Result<Flow> {
        if line.is_empty() {
            self.is_bare = false;
            self.data.pop();
            let flow = dispatch(&mut self.name, &self.data, self.limit, handle);
            self.data.clear();
            return flow;
        }
        if self.in_lines && line.starts_with(b"{") {
            return dispatch(&mut self.name, line, self.limit, handle);
        }
        if let Some(data) = field(line, b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if let Some(name) = field(line, b"event:") {
            name.clone_into(&mut self.name);
        } else if self.is_bare || (self.data.is_empty() && line.starts_with(b"{")) {
            self.is_bare = true;
            self.data.extend_from_slice(line);
            self.data.push(b'\n');
        }
        Ok(Flow::More)
    }

    fn check(&self, more: usize) -> Result<()> {
        if self.line.len() + self.data.len() + more > self.limit {
            return Err(too_large(self.limit));
        }
        Ok(())
    }
}

impl Framing for Framer {
    fn feed(
        &mut self,
        mut bytes: &[u8],
        handle: &mut impl FnMut(Event<'_>) -> Result<Flow>,
    ) -> Result<Flow> {
        if !bytes.is_empty() && std::mem::take(&mut self.after_cr) {
            bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
        }
        while let Some(end) = memchr2(b'\n', b'\r', bytes) {
            self.check(end)?;
            let line = &bytes[..end];
            bytes = self.past_line_end(&bytes[end..]);
            let flow = if !self.line.is_empty() {
                let mut whole = std::mem::take(&mut self.line);
                whole.extend_from_slice(line);
                self.read_line(&whole, handle)?
            } else if let (Some(data), [], [b'\n' | b'\r', ..]) =
                (field(line, b"data:"), &self.data[..], bytes)
            {
                bytes = self.past_line_end(bytes);
                dispatch(&mut self.name, data, self.limit, handle)?
            } else {
                self.read_line(line, handle)?
            };
            if flow == Flow::Done {
                return Ok(flow);
            }
        }
        self.check(bytes.len())?;
        self.line.extend_from_slice(bytes);
        Ok(Flow::More)
    }

    /// Passes on the last event, which some servers do not end with a blank line.
    fn finish(&mut self, handle: &mut impl FnMut(Event<'_>) -> Result<Flow>) -> Result<Flow> {
        self.after_cr = false;
        self.feed(b"\n\n", handle)
    }
}

fn field<'l>(line: &'l [u8], name: &[u8]) -> Option<&'l [u8]> {
    line.strip_prefix(name).map(|value| value.strip_prefix(b" ").unwrap_or(value))
}

fn dispatch(
    name: &mut Vec<u8>,
    data: &[u8],
    limit: usize,
    handle: &mut impl FnMut(Event<'_>) -> Result<Flow>,
) -> Result<Flow> {
    let text = |bytes| text(bytes, limit).ok_or_else(|| too_large(limit));
    let flow = match data.trim_ascii() {
        [] => Ok(Flow::More),
        data => handle(Event { name: &text(name.trim_ascii())?, data: &text(data)? }),
    };
    name.clear();
    flow
}

pub(super) fn too_large(limit: usize) -> Error {
    Limits::exceeded("the size of one event", "event_bytes", limit)
}

/// As `String::from_utf8_lossy`, which is several times slower on valid text. `None` if the
/// replacements, which can triple the size, take it over `limit`.
pub(super) fn text(bytes: &[u8], limit: usize) -> Option<Cow<'_, str>> {
    str::from_utf8(bytes).map_or_else(|_| with_replacements(bytes, limit), |text| Some(text.into()))
}

#[cold]
fn with_replacements(bytes: &[u8], limit: usize) -> Option<Cow<'_, str>> {
    let mut len = 0;
    let fits = bytes.utf8_chunks().all(|chunk| {
        len += chunk.valid().len();
        len += if chunk.invalid().is_empty() { 0 } else { char::REPLACEMENT_CHARACTER.len_utf8() };
        len <= limit
    });
    fits.then(|| String::from_utf8_lossy(bytes))
}
