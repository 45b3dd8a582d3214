//! Cuts long text into pieces that an embedder can take whole.

use std::ops::Range;

/// Ranges of at most `size` bytes that cover all but the white space of `text`.
///
/// A piece ends at a paragraph, a sentence or a word if it can. The next one starts a tenth of
/// `size` earlier, so that a phrase on the border is whole in one of them.
pub(super) fn chunks(text: &str, size: usize) -> Vec<Range<usize>> {
    let text = text.trim_end();
    let after_space = |at: usize| text.len() - text[at..].trim_start().len();
    let mut ranges = Vec::new();
    let mut start = after_space(0);
    while text.len() - start > size {
        let window = &text[start..text.floor_char_boundary(start + size)];
        let end = start + best_end(window);
        ranges.push(start..start + text[start..end].trim_end().len());
        let overlap = text.ceil_char_boundary(end - size / 10);
        start = after_space(
            text[overlap..end].find(char::is_whitespace).map_or(end, |at| overlap + at),
        );
    }
    ranges.extend((start < text.len()).then_some(start..text.len()));
    ranges
}

fn best_end(window: &str) -> usize {
    let breaks: [&[&str]; 3] = [&["\n\n", "\n\r\n"], &[". ", "? ", "! ", "\n", "。"], &[" ", "\t"]];
    let last = |marks: &[&str]| {
        marks.iter().filter_map(|mark| Some(window.rfind(mark)? + mark.len())).max()
    };
    breaks.into_iter().filter_map(last).find(|&end| end > window.len() / 2).unwrap_or(window.len())
}
