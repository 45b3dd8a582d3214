//! The words for a reply's end. Gateways pass on those of the model's own maker.

use crate::reply::FinishReason;

const STOPS: &[&str] = &[
    "stop",
    "tool_calls",
    "function_call",
    "complete",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
    "tool_use",
];
const LIMITS: &[&str] =
    &["length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded"];
const FILTERS: &[&str] = &["content_filter", "sensitive", "refusal", "safety"];
const FAULTS: &[&str] = &["error", "abort", "network_error", "insufficient_system_resource"];

/// `native` is the maker's word, which OpenRouter adds. It says `tool_calls` even of a call that the
/// limit cut.
pub(super) fn reason(word: &str, native: &str) -> FinishReason {
    match word {
        _ if is_among(word, LIMITS) || is_among(native, LIMITS) => FinishReason::MaxTokens,
        _ if is_among(word, STOPS) => FinishReason::Stop,
        _ if is_among(word, FILTERS) => FinishReason::Refusal,
        other => FinishReason::Other(other.to_owned()),
    }
}

/// Whether the server broke off, so that a call may be unfinished.
pub(super) fn is_fault(word: &str) -> bool {
    is_among(word, FAULTS)
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}
