//! Measuring JSON without parsing it.

use memchr::memchr2;

/// The most that parsing makes of an object or an array, and of any other value.
pub(crate) const PARSED_OBJECT_BYTES: usize = 1024;
pub(crate) const PARSED_VALUE_BYTES: usize = 128;

/// The brackets, braces and commas of `json` that are outside its strings.
fn punctuation(json: &str) -> impl Iterator<Item = u8> {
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

/// Whether `json` has so many small values that it might take more than `room` once parsed.
pub(crate) fn outgrows(json: &str, room: usize) -> bool {
    let mut needed = 0_usize;
    let overflows = |mark| {
        needed = needed.saturating_add(match mark {
            b'{' | b'[' => PARSED_OBJECT_BYTES,
            b',' => PARSED_VALUE_BYTES,
            _ => 0,
        });
        needed > room
    };
    json.len() > room / PARSED_OBJECT_BYTES && punctuation(json).any(overflows)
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
