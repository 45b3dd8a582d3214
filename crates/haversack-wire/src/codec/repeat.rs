//! Skipping the part of an event that is the same as in the one before.

use std::borrow::Cow;
use std::ops::Range;

/// The JSON around one string of an event.
///
/// Most events of a stream differ from the last in a few letters of text. Comparing the rest costs
/// a small part of parsing it again.
#[derive(Default)]
pub(crate) struct Repeat {
    event: String,
    /// Where the next event may differ, from left to right, and whether that is the text.
    gaps: Vec<(Range<usize>, bool)>,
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
        self.gaps.push((place, true));
        true
    }

    /// Lets `value`, a counter or padding in the `event` just remembered, be any letters and digits.
    pub(crate) fn ignore(&mut self, event: &str, value: &str) {
        if let Some(place) = place(event, value.trim_matches('"')) {
            let index = self.gaps.partition_point(|(gap, _)| gap.start < place.start);
            self.gaps.insert(index, (place, false));
        }
    }

    /// The text of `event`, if all else in it is as remembered.
    pub(crate) fn text<'e>(&self, event: &'e str) -> Option<Cow<'e, str>> {
        let (mut rest, mut from, mut found) = (event, 0, None);
        for (gap, is_text) in &self.gaps {
            rest = rest.strip_prefix(self.event.get(from..gap.start)?)?;
            let len = if *is_text {
                let (len, is_plain) = string_len(rest)?;
                found = Some((event.len() - rest.len(), len, is_plain));
                len
            } else {
                rest.bytes().take_while(u8::is_ascii_alphanumeric).count()
            };
            (rest, from) = (&rest[len..], gap.end);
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
    let (mut len, mut is_plain) = (0, true);
    loop {
        match json.as_bytes().get(len)? {
            b'"' => return Some((len, is_plain)),
            b'\\' => (len, is_plain) = (len + 2, false),
            byte => (len, is_plain) = (len + 1, is_plain && *byte >= 0x20),
        }
    }
}
