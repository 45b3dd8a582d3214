//! Joining characters that a server cut in two.
//!
//! JSON escapes a character such as an emoji as two halves. A server that counts in UTF-16 may end
//! one delta with the first half and begin a later one with the second, and no parser takes either.

use std::borrow::Cow;
use std::cell::LazyCell;

use memchr::{memchr, memchr_iter};

use super::{Decoder, Event, Flow};
use crate::error::Result;
use crate::reply::ReplyBuilder;

const ESCAPE_BYTES: usize = r"\ud83d".len();
const REPLACEMENT: &str = r"\ufffd";
/// More than the texts that a reply writes at once.
const MOST_WAITING: usize = 16;
/// More than any name of a field, or run of indexes, in a real event.
const MOST_PLACE_BYTES: usize = 32;

/// A decoder that is given only whole characters. A half without its other becomes U+FFFD, or is
/// left out if it ends a delta.
pub(crate) struct WholeCharacters<D> {
    decoder: D,
    waiting: Vec<Half>,
}

/// The first half of a character, and which text it ended.
struct Half {
    escape: String,
    field: String,
    indexes: String,
}

impl<D> WholeCharacters<D> {
    pub(crate) fn new(decoder: D) -> Self {
        Self { decoder, waiting: Vec::new() }
    }

    fn mend<'j>(&mut self, json: &'j str, is_delta: bool) -> Cow<'j, str> {
        let mut escapes = memchr_iter(b'\\', json.as_bytes());
        let may_have_half = escapes.any(|at| json.as_bytes().get(at + 1) == Some(&b'u'));
        if may_have_half { self.mend_halves(json, is_delta) } else { json.into() }
    }

    #[cold]
    fn mend_halves<'j>(&mut self, json: &'j str, is_delta: bool) -> Cow<'j, str> {
        let mut mended = String::new();
        let mut copied = 0;
        let mut next = 0;
        let mut ended = Vec::new();
        let indexes = LazyCell::new(|| indexes(json));
        while let Some(at) = find_escape(json, next) {
            next = at + ESCAPE_BYTES;
            let Some(unit @ 0xD800..=0xDFFF) = code_unit(json, at) else {
                next = at + 2;
                continue;
            };
            let is_first = unit < 0xDC00;
            if is_first && matches!(code_unit(json, next), Some(0xDC00..=0xDFFF)) {
                next += ESCAPE_BYTES;
                continue;
            }
            let before = &json[..at];
            let escape = &json[at..next];
            let after = &json[next..];
            mended.push_str(&json[copied..at]);
            copied = next;
            if is_first && is_delta && after.starts_with('"') && ended.len() < MOST_WAITING {
                let field = field_of(before).to_owned();
                ended.push(Half { escape: escape.to_owned(), field, indexes: indexes.clone() });
            } else if !is_first && let Some(first) = self.first_half(before, &indexes) {
                mended.extend([&self.waiting.remove(first).escape, escape]);
            } else {
                mended.push_str(REPLACEMENT);
            }
        }
        if copied == 0 {
            return json.into();
        }
        self.waiting.append(&mut ended);
        self.waiting.drain(..self.waiting.len().saturating_sub(MOST_WAITING));
        (mended + &json[copied..]).into()
    }

    /// Which of the waiting halves belongs before the string that `before` has just opened.
    fn first_half(&self, before: &str, indexes: &str) -> Option<usize> {
        if self.waiting.is_empty() || !before.ends_with('"') || before.ends_with("\\\"") {
            return None;
        }
        let field = field_of(before);
        let mut halves = self.waiting.iter();
        let same_text = halves.clone().rposition(|h| h.field == field && h.indexes == indexes);
        same_text.or_else(|| halves.position(|half| half.field == field))
    }
}

fn find_escape(json: &str, from: usize) -> Option<usize> {
    memchr(b'\\', json.as_bytes().get(from..)?).map(|found| from + found)
}

/// The value of the `\uXXXX` at `at`.
fn code_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + ESCAPE_BYTES)?.strip_prefix(r"\u")?, 16).ok()
}

/// The name of the field whose string is open at the end of `json`.
fn field_of(json: &str) -> &str {
    let is_bare = |at: &usize| !json[..*at].ends_with('\\');
    let mut quotes = json.rmatch_indices('"').map(|(at, _)| at).filter(is_bare).skip(1);
    match (quotes.next(), quotes.next()) {
        (Some(end), Some(start)) if end - start <= MOST_PLACE_BYTES => &json[start + 1..end],
        _ => "",
    }
}

/// The event's numbers of choice, block or call, which tell apart calls that are written at once.
fn indexes(event: &str) -> String {
    let numbers = event
        .split("index\":")
        .skip(1)
        .flat_map(|rest| rest.trim_start().chars().take_while(char::is_ascii_digit).chain([',']));
    numbers.take(MOST_PLACE_BYTES).collect()
}

impl<D: Decoder> Decoder for WholeCharacters<D> {
    fn plain(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<()> {
        let body = self.mend(body, false);
        self.decoder.plain(&body, reply)
    }

    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow> {
        let data = self.mend(event.data, true);
        self.decoder.event(Event { name: event.name, data: &data }, reply)
    }

    fn held(&self) -> usize {
        self.decoder.held()
    }

    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()> {
        self.decoder.finish(reply)
    }
}
