//! A model's thinking and its `max_tokens`, in this protocol's terms.

use crate::codec::{Call, Think};
use crate::error::Result;
use crate::request::Thinking;

const LEAST_BUDGET: u32 = 1024;

/// How a model is told to think.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// It is left to its default.
    Unset,
    /// Off, by the `type` that this model knows.
    Off(&'static str),
    Budget(u32),
    Effort(&'static str),
}

/// The API demands `max_tokens`.
pub(crate) fn default_max_tokens(call: &Call<'_>) -> u32 {
    let defaults = call.family().max_tokens;
    match call.request.params.thinking {
        None => defaults.unset,
        Some(Thinking::Off) => defaults.off,
        Some(Thinking::Max) => defaults.max,
        Some(_) => defaults.thinking,
    }
}

pub(super) fn mode(call: &Call<'_>, max_tokens: u32) -> Result<Mode> {
    Ok(match call.think()? {
        None | Some(Think::AsServed) => Mode::Unset,
        Some(Think::Off) => Mode::Off("disabled"),
        Some(Think::BetweenTools) => Mode::Off("between_tools"),
        Some(Think::Effort(effort)) => Mode::Effort(effort),
        Some(Think::Budget(_)) if max_tokens <= LEAST_BUDGET => {
            let what = "`thinking` with a `max_tokens` of 1,024 or less";
            return Err(call.unsupported(what, "raise `max_tokens`"));
        }
        // The budget is part of `max_tokens`, so a quarter is kept for the answer.
        Some(Think::Budget(budget)) => {
            Mode::Budget(budget.min(max_tokens / 4 * 3).max(LEAST_BUDGET))
        }
    })
}
