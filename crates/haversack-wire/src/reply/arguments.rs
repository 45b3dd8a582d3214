//! A call's arguments, as servers that repeat themselves write them.

use std::borrow::Cow;

use serde_json::Value;
use serde_json::value::RawValue;

/// Longer arguments are compared as text, since their parsed form may be many times their size.
const MOST_PARSED_BYTES: usize = 64 * 1024;

/// Follows arguments as they arrive, to tell where their first object ends.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Progress {
    depth: u32,
    in_string: bool,
    is_escaped: bool,
    has_fields: bool,
    is_closed: bool,
}

impl Progress {
    /// Reads the next piece, and gives what of it is not past the end of an object with fields.
    pub(super) fn read<'t>(&mut self, piece: &'t str) -> &'t str {
        for (at, byte) in piece.bytes().enumerate() {
            if self.is_closed && self.has_fields {
                return &piece[..at];
            }
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.in_string => self.is_escaped = true,
                b'"' => {
                    self.in_string = !self.in_string;
                    self.has_fields |= self.depth > 0;
                }
                b'{' | b'[' if !self.in_string => {
                    self.depth = self.depth.saturating_add(1);
                    self.is_closed = false;
                }
                b'}' | b']' if !self.in_string => {
                    self.is_closed = self.depth == 1 && byte == b'}';
                    self.depth = self.depth.saturating_sub(1);
                }
                _ => {}
            }
        }
        piece
    }

    pub(super) fn is_closed(self) -> bool {
        self.is_closed
    }
}

/// `arguments` as one object: `{}` for none, and the object itself for several copies of it, beside
/// any number of `{}`. Anything else is in doubt, and is left as it is.
pub(super) fn once(arguments: &str) -> &str {
    if matches!(arguments.trim(), "" | "null") {
        return "{}";
    }
    let is_followed = |at: usize| arguments[at + 1..].trim_start().starts_with('{');
    if !memchr::memchr_iter(b'}', arguments.as_bytes()).any(is_followed) {
        return arguments;
    }
    let mut only: Option<(&str, Cow<'_, str>)> = None;
    for value in serde_json::Deserializer::from_str(arguments).into_iter::<&RawValue>() {
        let Ok(json) = value.map(RawValue::get) else { return arguments };
        let meant = meaning(json);
        match &only {
            _ if meant == "{}" => {}
            None if json.starts_with('{') => only = Some((json, meant)),
            Some((_, first)) if *first == meant => {}
            _ => return arguments,
        }
    }
    only.map_or("{}", |(json, _)| json)
}

/// A text that is equal for arguments that differ only in spacing, escapes or the order of fields.
pub(super) fn meaning(arguments: &str) -> Cow<'_, str> {
    let parsed = (arguments.len() <= MOST_PARSED_BYTES).then(|| serde_json::from_str(arguments));
    let Some(Ok::<Value, _>(mut value)) = parsed else { return arguments.trim().into() };
    value.sort_all_objects();
    value.to_string().into()
}
