//! Measuring JSON without parsing it.

use memchr::memchr2;

/// The brackets, braces and commas of `json` that are outside its strings.
pub(crate) fn punctuation(json: &str) -> impl Iterator<Item = u8> {
    let mut rest = json.as_bytes();
    std::iter::from_fn(move || {
        loop {
            match *rest.split_off_first()? {
                mark @ (b'{' | b'}' | b'[' | b']' | b',') => return Some(mark),
                b'"' => rest = past_string(rest)?,
                _ => {}
            }
        }
    })
}

pub(crate) fn is_deeper_than(json: &str, levels: usize) -> bool {
    let mut depth = 0_usize;
    punctuation(json).any(|mark| {
        match mark {
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > levels
    })
}

fn past_string(mut bytes: &[u8]) -> Option<&[u8]> {
    loop {
        match &bytes[memchr2(b'"', b'\\', bytes)?..] {
            [b'"', rest @ ..] => return Some(rest),
            escape => bytes = escape.get(2..)?,
        }
    }
}
