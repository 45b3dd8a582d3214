//! What is said in the conversations. Like real text, it holds quotes, line breaks and letters
//! outside ASCII.

use std::sync::LazyLock;

pub const QUESTION: &str = "What do the tide tables say about the harbour?";
/// Begins every tool result, so that the server can count them in any protocol.
pub const RESULT_MARK: &str = "[page ";

const PARAGRAPH: &str = "The harbour dries at low water, and boats that draw more than two metres \
    should wait outside until half tide. The pilot book calls the entrance \"narrow but well \
    marked\", and advises against it in a strong westerly. Fuel and water are at the north quay, \
    beside the café.\n";
const HISTORY_MESSAGES: usize = 25;
const MESSAGE_BYTES: usize = 2048;

static PROSE: LazyLock<String> = LazyLock::new(|| PARAGRAPH.repeat(8));

fn prose(label: &str, bytes: usize) -> String {
    let end = PROSE.floor_char_boundary(bytes.saturating_sub(label.len()));
    [label, &PROSE[..end]].concat()
}

/// What every tool gives.
pub fn result(page: u32, bytes: u32) -> String {
    prose(&format!("{RESULT_MARK}{page}] "), bytes as usize)
}

/// 50 KB of messages that take turns, the user's first and last. No two conversations share one.
pub fn history(conversation: usize) -> Vec<String> {
    let message = |turn| prose(&format!("({conversation}.{turn}) "), MESSAGE_BYTES);
    (0..HISTORY_MESSAGES).map(message).collect()
}

/// The model's last word, once it has seen `results`.
pub fn answer(results: usize) -> String {
    format!("After {results} pages: the harbour dries at low water, so wait for half tide.")
}

/// A streamed answer, a word at a time.
pub fn deltas(count: usize) -> impl Iterator<Item = &'static str> {
    PARAGRAPH.split_inclusive(' ').cycle().take(count)
}

/// The number of items in a typed answer of about `bytes`.
pub fn typed_items(bytes: usize) -> usize {
    bytes / typed_item(0).len()
}

pub fn typed_answer(bytes: usize) -> String {
    let items: Vec<String> = (0..typed_items(bytes)).map(typed_item).collect();
    format!(r#"{{"tides":[{}]}}"#, items.join(","))
}

fn typed_item(index: usize) -> String {
    let minute = 100_000 + index;
    let note = "Wait outside until half tide.";
    format!(r#"{{"port":"Brest","minute":{minute},"is_high":true,"note":"{note}"}}"#)
}
