//! Noticing that Ollama has cut a prompt, on those of its APIs that cannot be told not to.
//!
//! The only sign is its count of the tokens that it read, cached ones included. That is held against
//! the fewest that the prompt can have, so a cut that leaves more than those goes unseen.

use crate::codec::{Call, Protocol};
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Message, Part, PartKind};

/// A prompt of fewer tokens fits any window, so a lower count of it is a mock's.
const SMALLEST_WINDOW: u64 = 512;
/// Far more than the tokens of any language have on average, also of one without spaces.
const BYTES_PER_TOKEN: u64 = 16;

/// Fails if `call` went to such an API, and has more than the tokens that were `read`.
pub(crate) fn check_prompt_was_read(call: &Call<'_>, read: u64) -> Result<()> {
    if call.vendor.protocol != Protocol::Ollama || call.protocol == Protocol::Ollama || read == 0 {
        return Ok(());
    }
    // Many templates leave out the text beside a call.
    let is_shown = |message: &&Message| message.tool_calls().next().is_none();
    let parts = call.request.conversation().filter(is_shown).flat_map(Message::parts);
    let system = call.request.system_prompt().map_or(0, |text| fewest_tokens(&text.to_text()));
    let fewest = system + parts.map(fewest_tokens_of).sum::<u64>();
    if fewest <= read.max(SMALLEST_WINDOW) {
        return Ok(());
    }
    let message = format!(
        "it has cut the prompt, and read {read} tokens of at least {fewest}; raise its window with \
         the server's OLLAMA_CONTEXT_LENGTH"
    );
    Err(Error::new(ErrorKind::ContextLength, message))
}

fn fewest_tokens_of(part: &Part) -> u64 {
    match part.kind() {
        PartKind::Text(text) => fewest_tokens(&text.to_text()),
        PartKind::ToolResult(result) => result.content().iter().map(fewest_tokens_of).sum(),
        PartKind::Media(file) if file.mime_type().starts_with("text/") => {
            fewest_tokens(&String::from_utf8_lossy(&file.to_bytes().unwrap_or_default()))
        }
        _ => 0,
    }
}

/// No token spans two words. A run of spaces or of punctuation may be one token, however long.
fn fewest_tokens(text: &str) -> u64 {
    let of_word = |word: &str| {
        let bytes: usize = word.matches(char::is_alphanumeric).map(str::len).sum();
        (bytes as u64).div_ceil(BYTES_PER_TOKEN)
    };
    text.split_whitespace().map(of_word).sum()
}
