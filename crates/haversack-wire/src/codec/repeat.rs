//! Skipping the part of an event that is the same as in the one before.

use std::borrow::Cow;
use std::ops::Range;

/// More than any real event has, and a bound on what a strange one makes us keep.
const MAX_NUMBERS: usize = 32;

/// The JSON around one string of an event.
///
/// Most events of a stream differ from the last in a few letters of text. Comparing the rest costs
/// a small part of parsing it again.
#[derive(Default)]
pub(crate) struct Repeat {
    event: String,
    /// Where the next event may differ, from left to right, and in what.
    gaps: Vec<(Range<usize>, Gap)>,
}

#[derive(Clone, Copy)]
enum Gap {
    Text,
    Alphanumerics,
    WholeNumber,
    Spaces,
}

impl Repeat {
    /// Remembers `event`, in which nothing mattered but `text`. It does so only if `text` is
    /// borrowed from `event`, which tells where it stands, and says whether it did.
    pub(crate) fn remember(&mut self, event: &str, text: &str) -> bool {
        let is_quoted = |at: &Range<usize>| {
            event[..at.start].ends_with('"') && event[at.end..].starts_with('"')
        };
        let Some(place) = place(event, text).filter(is_quoted) else { return false };
        event.clone_into(&mut self.event);
        self.gaps.clear();
        self.gaps.push((place, Gap::Text));
        true
    }

    /// Lets `value`, a counter or padding in the `event` just remembered, be any letters and digits.
    pub(crate) fn ignore(&mut self, event: &str, value: &str) {
        if let Some(place) = place(event, value.trim_matches('"')) {
            self.open(place, Gap::Alphanumerics);
        }
    }

    /// Lets each number in `json`, a value in the `event` just remembered, be another.
    pub(crate) fn ignore_numbers(&mut self, event: &str, json: &str) {
        let numbers = json.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
        for place in numbers.take(MAX_NUMBERS).filter_map(|digits| place(event, digits)) {
            self.open(place, Gap::WholeNumber);
        }
    }

    /// Lets the event just remembered have any number of spaces before its last brace.
    pub(crate) fn ignore_padding(&mut self) {
        if let Some(padded) = self.event.strip_suffix('}') {
            self.open(padded.trim_end_matches(' ').len()..padded.len(), Gap::Spaces);
        }
    }

    fn open(&mut self, place: Range<usize>, gap: Gap) {
        let index = self.gaps.partition_point(|(other, _)| other.start < place.start);
        self.gaps.insert(index, (place, gap));
    }

    /// The text of `event`, if all else in it is as remembered.
    pub(crate) fn text<'e>(&self, event: &'e str) -> Option<Cow<'e, str>> {
        let mut rest = event;
        let mut from = 0;
        let mut found = None;
        for (place, gap) in &self.gaps {
            rest = rest.strip_prefix(self.event.get(from..place.start)?)?;
            let len = match gap {
                Gap::Text => {
                    let (len, is_plain) = string_len(rest)?;
                    found = Some((event.len() - rest.len(), len, is_plain));
                    len
                }
                Gap::Alphanumerics => rest.bytes().take_while(u8::is_ascii_alphanumeric).count(),
                Gap::WholeNumber => match rest.as_bytes().first()? {
                    b'0' => 1,
                    b'1'..=b'9' => rest.bytes().take_while(u8::is_ascii_digit).count(),
                    _ => return None,
                },
                Gap::Spaces => rest.bytes().take_while(|byte| *byte == b' ').count(),
            };
            rest = &rest[len..];
            from = place.end;
        }
        let (start, len, is_plain) = found.filter(|_| rest == &self.event[from..])?;
        if is_plain {
            return Some(event[start..start + len].into());
        }
        serde_json::from_str(&event[start - 1..=start + len]).ok().map(Cow::Owned)
    }
}

/// Where `piece` stands in `event`, if it is borrowed from it.
fn place(event: &str, piece: &str) -> Option<Range<usize>> {
    let start = piece.as_ptr().addr().wrapping_sub(event.as_ptr().addr());
    let place = start..start.checked_add(piece.len())?;
    event.get(place.clone()).map(|_| place)
}

/// The bytes before the quote that closes a string, and whether they need no decoding.
fn string_len(json: &str) -> Option<(usize, bool)> {
    let mut len = 0;
    let mut is_plain = true;
    loop {
        match json.as_bytes().get(len)? {
            b'"' => return Some((len, is_plain)),
            b'\\' => {
                len += 2;
                is_plain = false;
            }
            byte => {
                len += 1;
                is_plain &= *byte >= 0x20;
            }
        }
    }
}
