//! Text files as editors save them.

use std::borrow::Cow;

/// Reads UTF-8, or UTF-16 that has a byte order mark. The error says what to do about any other.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(bytes);
    if is_garbled {
        return Err("it is not UTF-8 text; save it as UTF-8");
    }
    // UTF-16 without a mark passes for UTF-8 that is half zeros.
    if text.contains('\0') {
        return Err("it has NUL characters, as UTF-16 does; save it as UTF-8, without any");
    }
    Ok(text)
}
