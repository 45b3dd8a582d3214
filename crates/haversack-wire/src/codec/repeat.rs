//! Skipping the part of an event that is the same as in the one before.

use std::borrow::Cow;

/// The JSON around one string of an event.
///
/// Most events of a stream differ from the last in a few letters of text. Comparing the rest costs
/// a small part of parsing it again.
#[derive(Default)]
pub(crate) struct Repeat {
    before: String,
    after: String,
}

impl Repeat {
    /// Remembers `event`, in which nothing mattered but `text`. It does so only if `text` is
    /// borrowed from `event`, which tells where it stands.
    pub(crate) fn remember(&mut self, event: &str, text: &str) {
        let start = text.as_ptr().addr().wrapping_sub(event.as_ptr().addr());
        if let Some((before, rest)) = event.split_at_checked(start)
            && let Some(after) = rest.get(text.len()..)
            && before.ends_with('"')
            && after.starts_with('"')
        {
            before.clone_into(&mut self.before);
            after.clone_into(&mut self.after);
        }
    }

    /// The text of `event`, if all else in it is as remembered.
    pub(crate) fn text<'e>(&self, event: &'e str) -> Option<Cow<'e, str>> {
        let quote = self.before.len().checked_sub(1)?;
        let text = event.strip_prefix(&self.before)?.strip_suffix(&self.after)?;
        if text.bytes().all(|b| b >= 0x20 && b != b'"' && b != b'\\') {
            return Some(text.into());
        }
        serde_json::from_str(&event[quote..quote + text.len() + 2]).ok().map(Cow::Owned)
    }
}
