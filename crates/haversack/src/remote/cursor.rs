//! A follower's place among a session's events.

use std::fmt;
use std::str::FromStr;

use haversack_wire::{Error, ErrorKind};
use serde::{Deserialize, Serialize};

use crate::digest;
use crate::event::Event;

/// A place among a session's events, also in the middle of a reply. It is good in any process, and
/// converts to and from a short string that is fit for a URL or the `id` of a server-sent event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct EventCursor {
    /// The line of the journal that is next.
    pub(super) line: usize,
    /// How many of that line's events have been given.
    pub(super) event: usize,
    /// What has been given of the reply's thoughts and of its text.
    pub(super) seen: [Seen; 2],
}

/// The start of a text, known by its length and its digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Seen {
    pub(super) bytes: usize,
    digest: u128,
}

impl Default for Seen {
    fn default() -> Self {
        Self { bytes: 0, digest: digest::stable(&[]) }
    }
}

impl Seen {
    pub(super) fn add(&mut self, more: &[u8]) {
        self.bytes += more.len();
        self.digest = digest::extended(self.digest, more);
    }
}

/// The text of a piece of a reply, and which of a cursor's `seen` it counts toward.
pub(super) fn piece_of(event: &Event) -> Option<(usize, &str)> {
    match event {
        Event::Thought { text } => Some((0, text)),
        Event::Text { text } => Some((1, text)),
        _ => None,
    }
}

impl EventCursor {
    pub(crate) fn at_line(line: usize) -> Self {
        Self { line, ..Self::default() }
    }

    pub(super) fn has_seen_text(&self) -> bool {
        self.seen.iter().any(|seen| seen.bytes > 0)
    }
}

impl fmt::Display for EventCursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}.{:x}", self.line, self.event)?;
        for seen in self.seen.iter().filter(|_| self.has_seen_text()) {
            write!(f, ".{:x}.{:x}", seen.bytes, seen.digest)?;
        }
        Ok(())
    }
}

impl FromStr for EventCursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers = text.split('.').take(7).map(|number| u128::from_str_radix(number, 16).ok());
        let read = |numbers: Vec<u128>| {
            let count =
                |number: u128| usize::try_from(number).ok().filter(|&it| it <= isize::MAX as usize);
            let seen = |bytes, digest| Some(Seen { bytes: count(bytes)?, digest });
            let (line, event, seen) = match numbers[..] {
                [line, event] => (line, event, Default::default()),
                [line, event, a, b, c, d] => (line, event, [seen(a, b)?, seen(c, d)?]),
                _ => return None,
            };
            Some(Self { line: count(line)?, event: count(event)?, seen })
        };
        let invalid =
            || Error::new(ErrorKind::InvalidInput, "this is no cursor that a follower gave");
        numbers.collect::<Option<_>>().and_then(read).ok_or_else(invalid)
    }
}

impl From<EventCursor> for String {
    fn from(cursor: EventCursor) -> Self {
        cursor.to_string()
    }
}

impl TryFrom<String> for EventCursor {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}
