//! The words for a reply's end. Gateways pass on those of the model's own maker.

use crate::codec::{broken_off, lost_call};
use crate::error::Result;
use crate::reply::{FinishReason, ReplyBuilder};

const STOPS: &[&str] = &["stop", "complete", "eos", "eos_token", "end_turn", "stop_sequence"];
const CALLS: &[&str] = &["tool_calls", "function_call", "tool_use"];
const LIMITS: &[&str] = &[
    "length",
    "model_length",
    "max_tokens",
    "max_output_tokens",
    "model_context_window_exceeded",
    "continuation",
];
const FILTERS: &[&str] = &["content_filter", "sensitive", "refusal", "safety"];
const FAULTS: &[&str] = &[
    "error",
    "abort",
    "network_error",
    "insufficient_system_resource",
    "server_timeout",
    "schema_enforcement_failed",
    "malformed_function_call",
    "malformed_response",
    "malformed_tool_use",
    "malformed_model_output",
    "unexpected_tool_call",
    "too_many_tool_calls",
    "missing_thought_signature",
];

/// All that the chunks have said of the reply's end.
#[derive(Default)]
pub(super) struct Ending {
    reason: Option<FinishReason>,
    /// The word by which the server said that it broke off.
    fault: Option<String>,
    promises_calls: bool,
}

impl Ending {
    /// `native` is the maker's word, which OpenRouter adds. Its own word is `tool_calls` even for a
    /// call that the limit cut, and `stop` for one that Gemini could not read.
    pub(super) fn read(&mut self, word: &str, native: &str) {
        match (word, native) {
            ("", _) => {}
            ("stop" | "tool_calls", "") => {
                self.promises_calls |= word == "tool_calls";
                self.reason.get_or_insert(FinishReason::Stop);
            }
            _ => self.read_any(word, native),
        }
    }

    #[cold]
    fn read_any(&mut self, word: &str, native: &str) {
        // Google's own gateway says `function_call_filter: MALFORMED_FUNCTION_CALL`.
        let cause = word.rsplit(": ").next().unwrap_or(word);
        if let Some(fault) = [native, cause].into_iter().find(|word| is_among(word, FAULTS)) {
            self.fault = Some(fault.to_owned());
        }
        self.promises_calls |= is_among(word, CALLS) || is_among(native, CALLS);
        let reason = match word {
            _ if is_among(word, LIMITS) || is_among(native, LIMITS) => FinishReason::MaxTokens,
            _ if is_among(word, STOPS) || is_among(word, CALLS) => FinishReason::Stop,
            _ if is_among(cause, FILTERS) || word.starts_with("content_filter") => {
                FinishReason::Refusal
            }
            other => FinishReason::Other(other.to_owned()),
        };
        // A closing chunk that says `stop` does not undo a limit or a filter.
        if reason != FinishReason::Stop || self.reason.is_none() {
            self.reason = Some(reason);
        }
    }

    pub(super) fn has_come(&self) -> bool {
        self.reason.is_some()
    }

    /// Why the model stopped, unless the reply broke off or lost its call.
    pub(super) fn reason(&mut self, reply: &ReplyBuilder) -> Result<FinishReason> {
        let reason = self.reason.take().unwrap_or(FinishReason::Other(String::new()));
        match &self.fault {
            _ if matches!(reason, FinishReason::MaxTokens | FinishReason::Refusal) => Ok(reason),
            Some(fault) => Err(broken_off(fault)),
            None if self.promises_calls && !reply.has_calls() => Err(lost_call()),
            None => Ok(reason),
        }
    }
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}
