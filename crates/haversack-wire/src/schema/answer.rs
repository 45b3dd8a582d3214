//! Finding the JSON in an answer that has other text around it.

use std::cmp::Reverse;

/// More than any real answer has, and a bound on what a strange one makes us keep and parse.
const MAX_PIECES: usize = 1000;

/// The pieces of `text` that may be the answer, likeliest first. Never empty.
///
/// A piece in a code fence goes before one in prose, and a long one before a short one. Only pieces
/// of the likeliest one's kind are given, so that a stray `[1]` or `{}` cannot stand in for an
/// answer that is merely invalid.
pub(super) fn candidates(text: &str) -> Vec<&str> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let after_thoughts = text.strip_prefix("<think>").and_then(|rest| rest.split_once("</think>"));
    let text = after_thoughts.map_or(text, |(_, answer)| answer.trim());

    let (mut found, mut start) = (Vec::new(), 0);
    while let Some(offset) = text[start..].find(['{', '[']) {
        let (before, rest) = (&text[start..start + offset], &text[start + offset..]);
        let mut length = 1;
        if opens_json(rest) {
            length = balanced_length(rest);
            found.push((opens_fence(before), &rest[..length]));
        }
        if found.len() == 2 * MAX_PIECES {
            keep_likeliest(&mut found);
        }
        start += offset + length;
    }
    keep_likeliest(&mut found);
    let Some(&(fenced, best)) = found.first() else { return vec![inside_fence(text)] };
    let is_rival = |&&(is_fenced, json): &&(bool, &str)| {
        is_fenced == fenced && json[..1] == best[..1] && json.contains(char::is_alphanumeric)
    };
    [best].into_iter().chain(found[1..].iter().filter(is_rival).map(|&(_, json)| json)).collect()
}

/// Each piece comes with whether it is in a fence.
fn keep_likeliest(pieces: &mut Vec<(bool, &str)>) {
    pieces.sort_by_key(|&(fenced, json)| Reverse((fenced, json.starts_with('{'), json.len())));
    pieces.truncate(MAX_PIECES);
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
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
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

fn opens_fence(before: &str) -> bool {
    before.trim_end().trim_end_matches(char::is_alphanumeric).ends_with("```")
}

/// What the first code fence holds, or all of `text` if it has none.
fn inside_fence(text: &str) -> &str {
    let Some(block) = text.split("```").nth(1) else { return text };
    block.split_once('\n').map_or(block, |(_language, code)| code).trim()
}
