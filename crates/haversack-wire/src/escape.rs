//! Escaping text for JSON, many bytes at a time.

use memchr::memchr3_iter;

/// Whether any of `bytes` passes `test`. Blocks of a fixed size, without an early exit inside, let
/// the compiler use vector instructions even on a short id.
#[inline]
fn any_byte(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    #[inline]
    fn in_blocks<const N: usize>(bytes: &[u8], test: impl Fn(u8) -> bool) -> Option<bool> {
        let in_block = |block: &[u8; N]| block.iter().fold(false, |found, &b| found | test(b));
        Some(in_block(bytes.last_chunk()?) || bytes.as_chunks().0.iter().any(in_block))
    }
    in_blocks::<16>(bytes, &test)
        .or_else(|| in_blocks::<8>(bytes, &test))
        .unwrap_or_else(|| bytes.iter().any(|&byte| test(byte)))
}

#[inline]
pub(crate) fn needs_escape(text: &str) -> bool {
    any_byte(text.as_bytes(), |byte| (byte < 0x20) | (byte == b'"') | (byte == b'\\'))
}

/// `text` as serde_json writes it, with the quotes.
pub(crate) fn literal(text: &str) -> String {
    if any_byte(text.as_bytes(), |byte| (byte < 0x20) & (byte != b'\n')) {
        return serde_json::to_string(text).expect("a string is valid JSON");
    }
    let mut literal = String::with_capacity(text.len() + text.len() / 8 + 16);
    let mut start = 0;
    literal.push('"');
    for at in memchr3_iter(b'"', b'\\', b'\n', text.as_bytes()) {
        literal.push_str(&text[start..at]);
        literal.push_str(match text.as_bytes()[at] {
            b'"' => r#"\""#,
            b'\\' => r"\\",
            _ => r"\n",
        });
        start = at + 1;
    }
    literal.push_str(&text[start..]);
    literal.push('"');
    literal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_character_at_any_place_is_written_as_serde_json_writes_it() {
        for character in ('\0'..='\u{80}').chain(['é', '🌊']) {
            for (before, after) in (0..35).flat_map(|before| [0, 1, 9, 17].map(|n| (before, n))) {
                let text = format!("{}{character}{}", "a".repeat(before), "z".repeat(after));
                let expected = serde_json::to_string(&text).unwrap();
                assert_eq!(literal(&text), expected);
                assert_eq!(needs_escape(&text), expected.len() > text.len() + 2, "{expected}");
            }
        }
    }
}
