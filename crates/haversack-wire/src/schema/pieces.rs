//! Finding the pieces of JSON in a text that has other things around them.

/// The tags that models think in.
const THOUGHT_TAGS: [&str; 6] =
    ["think", "thinking", "thought", "reasoning", "reflection", "scratchpad"];
const FENCE: &str = "```";

/// Something in a text that is, or was meant to be, JSON.
#[derive(Clone, Copy)]
pub(super) struct Piece<'a> {
    pub(super) json: &'a str,
    /// All that follows it.
    pub(super) after: &'a str,
}

/// What a text says outside its thoughts.
pub(super) struct Said<'a> {
    /// Lists, objects, and scalars in fences.
    pub(super) pieces: Vec<Piece<'a>>,
    /// The text after the last piece or thought.
    pub(super) end: &'a str,
}

/// `None` if it has more than `most` pieces.
pub(super) fn scan(text: &str, most: usize) -> Option<Said<'_>> {
    let mut rest = text.trim_start_matches('\u{feff}');
    let mut said = Said { pieces: Vec::new(), end: rest };
    while let Some(start) = rest.find(['{', '[', '<', '`']) {
        rest = &rest[start..];
        if let Some(name) = thought_tag(rest, "<") {
            // A thought that never ends has no answer in it.
            rest = rest.split_once(&format!("</{name}>")).map_or("", |(_, after)| after);
        } else if let Some(name) = thought_tag(rest, "</") {
            // The chat template opened it.
            said.pieces.clear();
            rest = &rest[name.len() + "</>".len()..];
        } else if let Some(piece) = bracketed(rest).or_else(|| fenced_scalar(rest)) {
            let before = &text[..text.len() - rest.len()];
            said.pieces.extend(Some(piece).filter(|piece| !is_disowned(before, piece.after)));
            rest = piece.after;
        } else {
            rest = &rest[1..];
            continue;
        }
        said.end = rest;
        if said.pieces.len() > most {
            return None;
        }
    }
    Some(said)
}

/// The name of the tag of thoughts that `text` starts with, after `opening`.
pub(crate) fn thought_tag(text: &str, opening: &str) -> Option<&'static str> {
    let text = text.strip_prefix(opening)?;
    THOUGHT_TAGS
        .into_iter()
        .find(|name| text.strip_prefix(name).is_some_and(|rest| rest.starts_with('>')))
}

/// Whether a piece stands between "not" and "but".
fn is_disowned(before: &str, after: &str) -> bool {
    let last_word = before.trim_end().rsplit(|c: char| !c.is_alphabetic()).next();
    last_word.is_some_and(|word| word.eq_ignore_ascii_case("not"))
        && after.trim_start_matches([',', ' ']).starts_with("but")
}

fn bracketed(text: &str) -> Option<Piece<'_>> {
    (text.starts_with(['{', '[']) && opens_json(text)).then(|| {
        let (json, after) = text.split_at(balanced_length(text));
        Piece { json, after }
    })
}

fn fenced_scalar(text: &str) -> Option<Piece<'_>> {
    let (block, after) = text.strip_prefix(FENCE)?.split_once(FENCE)?;
    let json = block.split_once('\n').map_or(block, |(_language, code)| code).trim();
    is_scalar(json).then_some(Piece { json, after })
}

pub(super) fn is_scalar(text: &str) -> bool {
    !text.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Whether the bracket that `text` starts with begins JSON, and not `{name}` or `[a link]`.
fn opens_json(text: &str) -> bool {
    let inside = text[1..].trim_start();
    if text.starts_with('{') {
        // A key in the wrong quotes or in none is broken JSON, whose inner objects are no answer.
        let after_word = inside.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
        return inside.starts_with(['"', '\'', '}']) || after_word.starts_with(':');
    }
    inside.starts_with(|c: char| c.is_ascii_digit() || "\"{[]-".contains(c))
        || ["true", "false", "null"].iter().any(|word| inside.starts_with(word))
}

/// The length of `text` up to the bracket that closes its first, or all of it.
fn balanced_length(text: &str) -> usize {
    let mut depth = 0_usize;
    let mut in_string = false;
    let mut escaped = false;
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string && depth == 1 => return index + 1,
            b'}' | b']' if !in_string => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
