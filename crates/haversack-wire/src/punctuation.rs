//! Measuring and repairing JSON without parsing it.

use memchr::memchr2;

/// The most that parsing makes of an object or an array, and of any other value.
pub(crate) const PARSED_OBJECT_BYTES: usize = 1024;
pub(crate) const PARSED_VALUE_BYTES: usize = 128;

/// A server's parser may stop at 128 levels, and a request puts a few around what it sends back.
pub(crate) const DEEPEST_ECHO: usize = 120;

/// The brackets, braces, commas and colons of `json` that are outside its strings.
fn punctuation(json: &str) -> impl Iterator<Item = u8> {
    let mut rest = json.as_bytes();
    std::iter::from_fn(move || {
        loop {
            match *rest.split_off_first()? {
                mark @ (b'{' | b'}' | b'[' | b']' | b',' | b':') => return Some(mark),
                b'"' => rest = past_string(rest)?,
                _ => {}
            }
        }
    })
}

/// The most that `json` takes once parsed, unless that is over `room`.
pub(crate) fn parsed_size(json: &str, room: usize) -> Option<usize> {
    punctuation(json).try_fold(0_usize, |needed, mark| {
        let more = match mark {
            b'{' | b'[' => PARSED_OBJECT_BYTES,
            b',' => PARSED_VALUE_BYTES,
            _ => 0,
        };
        Some(needed.saturating_add(more)).filter(|needed| *needed <= room)
    })
}

/// Whether `json` has so many small values that it might take more than `room` once parsed.
pub(crate) fn outgrows(json: &str, room: usize) -> bool {
    json.len() > room / PARSED_OBJECT_BYTES && parsed_size(json, room).is_none()
}

/// Whether those of `jsons` that each fit in `room` outgrow it together.
pub(crate) fn outgrow_together<'a>(
    jsons: impl Iterator<Item = &'a str> + Clone,
    room: usize,
) -> bool {
    jsons.clone().map(str::len).sum::<usize>() > room / PARSED_OBJECT_BYTES
        && jsons
            .filter_map(|json| parsed_size(json, room))
            .try_fold(room, usize::checked_sub)
            .is_none()
}

/// Whether `json` is nested more than so many `levels` deep. It is not parsed.
pub fn is_deeper_than(json: &str, levels: usize) -> bool {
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

/// The fields in all of `json`'s objects, repeated ones too.
pub(crate) fn count_fields(json: &str) -> usize {
    punctuation(json).filter(|&mark| mark == b':').count()
}

/// `json` with the control characters in its strings escaped and without trailing commas, if it has
/// any of those.
pub(crate) fn repaired(json: &str) -> Option<String> {
    let mut out = String::new();
    let mut copied = 0;
    let mut replace = |at: usize, with: &str| {
        out.extend([&json[copied..at], with]);
        copied = at + 1;
    };
    let mut in_string = false;
    let mut is_escaped = false;
    for (at, byte) in json.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' if in_string => is_escaped = true,
            b'"' => in_string = !in_string,
            ..b' ' if in_string => {
                let quoted = serde_json::Value::from(&json[at..=at]).to_string();
                replace(at, quoted.trim_matches('"'));
            }
            b',' if !in_string
                && json[at + 1..].trim_start().starts_with(['}', ']'])
                && !json[..at].trim_end().ends_with(['{', '[', ',']) =>
            {
                replace(at, "");
            }
            _ => {}
        }
    }
    (copied > 0).then(|| out + &json[copied..])
}

fn past_string(mut bytes: &[u8]) -> Option<&[u8]> {
    loop {
        match &bytes[memchr2(b'"', b'\\', bytes)?..] {
            [b'"', rest @ ..] => return Some(rest),
            escape => bytes = escape.get(2..)?,
        }
    }
}
